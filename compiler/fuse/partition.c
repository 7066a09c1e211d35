/* A region's partitions: as text, as arrays and as kernels, and the rules that they must keep to. */
#include "fuse/partition.h"

#include <stdlib.h>
#include <string.h>

int *partition_of_kernels(Arena *arena, const FusionRegion *region, KernelList kernels)
{
    int *groups = NEW_ARRAY(arena, int, region->stages.count);
    for (int i = 0; i < region->stages.count; i++)
        groups[i] = INLINED;
    for (int group = 0; group < kernels.count; group++)
        LIST_EACH (member, kernels.items[group]->members)
            groups[region_place(region, *member)] = group;
    return groups;
}

const char *region_value(Arena *arena, const FusionRegion *region, KernelList kernels)
{
    Text text = {arena};
    LIST_EACH (kernel, kernels)
        LIST_EACH (member, (*kernel)->members)
            text_add(&text, "%s%d",
                     member > (*kernel)->members.items ? ","
                     : text.length                     ? "|"
                                                       : "",
                     region_place(region, *member));
    return text_string(&text);
}

/* Only the region's own entries of `is_member` are written, and each call writes them all: whatever
 * another region reads of this one is a member under every value. */
static void mark_members(const Fusion *fusion, const FusionRegion *region, const int *groups)
{
    for (int i = 0; i < region->stages.count; i++) {
        const Stage *stage = region->stages.items[i];
        fusion->is_member[stage->id] = groups[i] != INLINED || (stage_is_concatenation(stage) &&
                                                                fusion->is_member[stage->reads.items[0]->id]);
    }
}

static const char *check_concatenation(const Fusion *fusion, const Stage *whole, int group)
{
    bool in_slices = fusion->is_member[whole->reads.items[0]->id];
    LIST_EACH (part, whole->reads)
        if (fusion->is_member[(*part)->id] != in_slices || (in_slices && group != INLINED))
            return "a concatenation is either masked or has all its parts written into slices";
    if (fusion->options->force_pointwise_cat == (in_slices ? CAT_MASKED : CAT_IN_SLICES))
        return "it has a form of concatenation that force_pointwise_cat forbids";
    return NULL;
}

static const char *check_members(Arena *arena, const Fusion *fusion, const FusionRegion *region,
                                 const int *groups)
{
    for (int i = 0; i < region->stages.count; i++) {
        const Stage *stage = region->stages.items[i];
        const char *reason =
            stage_is_concatenation(stage) ? check_concatenation(fusion, stage, groups[i]) : NULL;
        if (reason)
            return reason;
        if (!fusion->is_member[stage->id] && stage_must_be_member(stage))
            return "it inlines a stage that must be a kernel's member";
    }
    StageList results = region_results(arena, region);
    LIST_EACH (result, results)
        if (!fusion->is_member[(*result)->id])
            return "it inlines a stage that another region reads";
    return NULL;
}

static const char *check_recomputing(Arena *arena, const Fusion *fusion, KernelList kernels)
{
    Map computed = {arena};
    LIST_EACH (kernel, kernels) {
        LIST_EACH (stage, (*kernel)->computed) {
            void **place = map_place(&computed, stage, sizeof *stage);
            if (*place && fusion->is_costly[(*stage)->id])
                return "it recomputes a value above realize_reads_threshold or realize_opcount_threshold";
            *place = arena;
        }
    }
    return NULL;
}

static int by_last_member(const void *a, const void *b)
{
    return kernel_last(*(const Kernel *const *)a)->id - kernel_last(*(const Kernel *const *)b)->id;
}

static const char *form_groups(Arena *arena, const Fusion *fusion, const FusionRegion *region,
                               const int *groups, KernelList *kernels)
{
    int count = region->stages.count;
    StageList *members = NEW_ARRAY(arena, StageList, 2 * count);
    for (int i = 0; i < count; i++)
        if (groups[i] != INLINED)
            LIST_PUSH(arena, members[groups[i]], region->stages.items[i]);
    const char *reason = NULL;
    *kernels = (KernelList){0};
    for (int group = 0; group < 2 * count && !reason; group++)
        if (members[group].count)
            LIST_PUSH(arena, *kernels, kernel_form(arena, fusion, members[group], &reason));
    if (!reason && kernels->count)
        qsort(kernels->items, (size_t)kernels->count, sizeof *kernels->items, by_last_member);
    return reason;
}

const char *partition_form(Arena *arena, const Fusion *fusion, const FusionRegion *region, const int *groups,
                           KernelList *kernels)
{
    mark_members(fusion, region, groups);
    const char *reason = check_members(arena, fusion, region, groups);
    if (!reason)
        reason = form_groups(arena, fusion, region, groups, kernels);
    if (!reason && options_limit_recomputing(fusion->options))
        reason = check_recomputing(arena, fusion, *kernels);
    return reason;
}

static const char *parse(const FusionRegion *region, const char *value, int *groups)
{
    for (int group = 0;; value++) {
        char *end;
        long place = strtol(value, &end, 10);
        if (end == value || (*end && !strchr(",|", *end)))
            return "it is not a list of kernels' members, such as 0,2|5";
        if (place < 0 || place >= region->stages.count || groups[place] != INLINED)
            return "it names a stage twice, or one that the region lacks";
        groups[place] = group;
        if (!*end)
            return NULL;
        group += *end == '|';
        value = end;
    }
}

bool region_apply(Arena *arena, const Fusion *fusion, const FusionRegion *region, const char *value,
                  KernelList *kernels, const char **reason)
{
    int *groups = partition_of_kernels(arena, region, (KernelList){0});
    *reason = parse(region, value, groups);
    if (!*reason)
        *reason = partition_form(arena, fusion, region, groups, kernels);
    return !*reason;
}
