/* A region's partitions: as text, as kernels, and the neighbours of one. */
#include <stdlib.h>
#include <string.h>

#include "fuse/region.h"

enum { INLINED = -1, MAX_SEARCHED_STAGES = 160, MAX_NEIGHBOURS = 32 };

/* A partition is an array that gives each of the region's stages a group number, or INLINED. */
static int *blank_partition(Arena *arena, const FusionRegion *region)
{
    int *groups = NEW_ARRAY(arena, int, region->stages.count);
    for (int i = 0; i < region->stages.count; i++)
        groups[i] = INLINED;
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

static const char *check_members(const FusionRegion *region, StageList results, const int *groups)
{
    for (int i = 0; i < region->stages.count; i++)
        if (groups[i] == INLINED && stage_must_be_member(region->stages.items[i]))
            return "it inlines a stage that must be a kernel's member";
    LIST_EACH (result, results)
        if (groups[region_place(region, *result)] == INLINED)
            return "it inlines a stage that another region reads";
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
    StageList *members = NEW_ARRAY(arena, StageList, count + 1);
    for (int i = 0; i < count; i++) {
        fusion->is_member[region->stages.items[i]->id] = groups[i] != INLINED;
        if (groups[i] != INLINED)
            LIST_PUSH(arena, members[groups[i]], region->stages.items[i]);
    }
    const char *reason = NULL;
    *kernels = (KernelList){0};
    for (int group = 0; group <= count && !reason; group++)
        if (members[group].count)
            LIST_PUSH(arena, *kernels, kernel_form(arena, fusion, members[group], &reason));
    if (!reason && kernels->count)
        qsort(kernels->items, (size_t)kernels->count, sizeof *kernels->items, by_last_member);
    return reason;
}

/* Only the region's own entries of `is_member` are written, and each call writes them all: whatever
 * another region reads of this one is a member under every value. */
static const char *form(Arena *arena, const Fusion *fusion, const FusionRegion *region, const int *groups,
                        KernelList *kernels)
{
    const char *reason = check_members(region, region_results(arena, region), groups);
    return reason ? reason : form_groups(arena, fusion, region, groups, kernels);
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
    int *groups = blank_partition(arena, region);
    *reason = parse(region, value, groups);
    if (!*reason)
        *reason = form(arena, fusion, region, groups, kernels);
    return !*reason;
}

typedef struct {
    const char *value;
    double seconds;
} Neighbour;

typedef struct {
    Arena *arena;
    const Fusion *fusion;
    const FusionRegion *region;
    const int *current;
    Map seen;
    LIST(Neighbour) found;
} Neighbourhood;

/* Tries the current partition with stages [first, end) of group `from` moved to group `to`. */
static void try_move(Neighbourhood *around, int first, int end, int from, int to)
{
    Arena *trial = arena_create(around->arena);
    int *groups = COPY_ARRAY(trial, around->current, around->region->stages.count);
    for (int i = first; i < end; i++)
        groups[i] = groups[i] == from ? to : groups[i];
    KernelList kernels;
    if (!form(trial, around->fusion, around->region, groups, &kernels)) {
        Neighbour neighbour = {region_value(around->arena, around->region, kernels)};
        LIST_EACH (kernel, kernels)
            neighbour.seconds += kernel_seconds(trial, *kernel, &around->fusion->rates);
        void **place = map_place_text(&around->seen, neighbour.value);
        if (!*place)
            LIST_PUSH(around->arena, around->found, neighbour);
        *place = around;
    }
    arena_destroy(trial);
}

static int by_estimate(const void *a, const void *b)
{
    const Neighbour *x = a, *y = b;
    return x->seconds != y->seconds ? (x->seconds > y->seconds ? 1 : -1) : strcmp(x->value, y->value);
}

StringList region_neighbours(Arena *arena, const Fusion *fusion, const FusionRegion *region,
                             KernelList kernels)
{
    int count = region->stages.count, fresh = kernels.count, *current = blank_partition(arena, region);
    StringList values = {0};
    if (count > MAX_SEARCHED_STAGES)
        return values;
    for (int group = 0; group < kernels.count; group++)
        LIST_EACH (member, kernels.items[group]->members)
            current[region_place(region, *member)] = group;
    Neighbourhood around = {arena, fusion, region, current, {arena}};
    *map_place_text(&around.seen, region_value(arena, region, kernels)) = &around;
    for (int i = 0; i < count; i++) {
        try_move(&around, i, i + 1, current[i], fresh); /* store it, in a kernel of its own */
        if (current[i] != INLINED) {
            try_move(&around, i, i + 1, current[i], INLINED);
            try_move(&around, 0, i + 1, current[i], fresh); /* split its kernel after it */
        }
    }
    for (int a = 0; a < kernels.count; a++)
        for (int b = a + 1; b < kernels.count; b++)
            try_move(&around, 0, count, a, b);
    if (around.found.count)
        qsort(around.found.items, (size_t)around.found.count, sizeof(Neighbour), by_estimate);
    for (int i = 0; i < MIN(around.found.count, MAX_NEIGHBOURS); i++)
        LIST_PUSH(arena, values, around.found.items[i].value);
    return values;
}
