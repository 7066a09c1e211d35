/* The partitions of a region that a search should try. Moves propose freely, and partition_form judges. */
#include <stdlib.h>
#include <string.h>

#include "fuse/partition.h"
#include "fuse/siblings.h"

enum {
    MAX_ENUMERATED_STAGES = 6, /* which have 877 partitions, legal or not */
    MAX_STEPPED_STAGES = 160,
    MAX_STEPS = 32,
};

typedef struct {
    const char *value;
    double seconds;
} Candidate;

typedef struct {
    Arena *arena;
    const Fusion *fusion;
    const FusionRegion *region;
    const int *current;
    int count; /* of stages; group numbers from here on are unused in `current` */
    Map seen;
    LIST(Candidate) found;
} Proposer;

static int *copy_current(const Proposer *proposer)
{
    return COPY_ARRAY(proposer->arena, proposer->current, proposer->count);
}

static bool propose(Proposer *proposer, const int *groups)
{
    Arena *trial = arena_create(proposer->arena);
    KernelList kernels;
    bool legal = !partition_form(trial, proposer->fusion, proposer->region, groups, &kernels);
    if (legal) {
        Candidate candidate = {region_value(proposer->arena, proposer->region, kernels)};
        void **place = map_place_text(&proposer->seen, candidate.value);
        if (!*place) {
            LIST_EACH (kernel, kernels)
                candidate.seconds += kernel_seconds(trial, *kernel, &proposer->fusion->rates);
            LIST_PUSH(proposer->arena, proposer->found, candidate);
        }
        *place = proposer;
    }
    arena_destroy(trial);
    return legal;
}

/* ---- Every partition ---- */

static void enumerate(Proposer *proposer, int *groups, int place, int groups_used)
{
    if (place == proposer->count) {
        propose(proposer, groups);
        return;
    }
    for (int group = INLINED; group <= groups_used; group++) {
        groups[place] = group;
        enumerate(proposer, groups, place + 1, MAX(groups_used, group + 1));
    }
}

/* ---- Single steps ---- */

/* Moves stages [first, end) of group `from` to group `to`. */
static void propose_move(Proposer *proposer, int first, int end, int from, int to)
{
    int *groups = copy_current(proposer);
    for (int i = first; i < end; i++)
        groups[i] = groups[i] == from ? to : groups[i];
    propose(proposer, groups);
}

static void propose_steps(Proposer *proposer, int kernel_count)
{
    int fresh = proposer->count;
    for (int i = 0; i < proposer->count; i++) {
        int group = proposer->current[i];
        propose_move(proposer, i, i + 1, group, fresh); /* store it, in a kernel of its own */
        if (group != INLINED) {
            propose_move(proposer, i, i + 1, group, INLINED);
            propose_move(proposer, 0, i + 1, group, fresh); /* split its kernel after it */
        }
    }
    for (int a = 0; a < kernel_count; a++)
        for (int b = a + 1; b < kernel_count; b++)
            propose_move(proposer, 0, proposer->count, a, b);
}

/* ---- The other form of a concatenation ---- */

/* The place of the stage that a part only copies, if nothing else needs that stage; otherwise -1. */
static int source_of(const Proposer *proposer, const Stage *part)
{
    const Stage *source = part->reads.count == 1 ? part->reads.items[0] : NULL;
    return source && source->users.count == 1 ? region_place(proposer->region, source) : -1;
}

/* With `joined`, a part is written by the kernel that stores its source now. */
static bool propose_slices(Proposer *proposer, int whole, bool joined)
{
    int *groups = copy_current(proposer);
    groups[whole] = INLINED;
    LIST_EACH (part, proposer->region->stages.items[whole]->reads) {
        int place = region_place(proposer->region, *part), source = source_of(proposer, *part);
        groups[place] =
            joined && source >= 0 && groups[source] != INLINED ? groups[source] : proposer->count + place;
    }
    return propose(proposer, groups);
}

/* With `stored`, the kernel that writes a part now stores its source instead. */
static void propose_mask(Proposer *proposer, int whole, bool stored)
{
    int *groups = copy_current(proposer);
    groups[whole] = proposer->count;
    LIST_EACH (part, proposer->region->stages.items[whole]->reads) {
        int place = region_place(proposer->region, *part), source = source_of(proposer, *part);
        if (stored && source >= 0 && groups[source] == INLINED &&
            !stage_is_concatenation(proposer->region->stages.items[source]))
            groups[source] = groups[place];
        groups[place] = INLINED;
    }
    propose(proposer, groups);
}

static void propose_concatenations(Proposer *proposer)
{
    for (int i = 0; i < proposer->count; i++) {
        const Stage *stage = proposer->region->stages.items[i];
        if (!stage_is_concatenation(stage))
            continue;
        if (proposer->current[region_place(proposer->region, stage->reads.items[0])] != INLINED) {
            propose_mask(proposer, i, true);
            propose_mask(proposer, i, false);
        } else if (!propose_slices(proposer, i, true)) {
            propose_slices(proposer, i, false);
        }
    }
}

/* ---- Like siblings, in groups of one width ---- */

typedef LIST(int) Places;

static void propose_widths(Proposer *proposer, Places siblings)
{
    for (int width = 1; width < 2 * siblings.count; width *= 2) {
        int *groups = copy_current(proposer);
        for (int i = 0; i < siblings.count; i++)
            groups[siblings.items[i]] = proposer->count + i / width;
        propose(proposer, groups);
    }
}

static void propose_sibling_groups(Proposer *proposer)
{
    Arena *arena = proposer->arena;
    Map by_likeness = {arena};
    LIST(Places *) families = {0};
    for (int i = 0; i < proposer->count; i++) {
        const Stage *stage = proposer->region->stages.items[i];
        if (stage->kind != STAGE_COMPUTED || (proposer->current[i] == INLINED && !stage_reduces(stage)))
            continue;
        void **place = map_place_text(&by_likeness, siblings_likeness(arena, stage));
        if (!*place) {
            *place = NEW(arena, Places);
            LIST_PUSH(arena, families, *place);
        }
        LIST_PUSH(arena, *(Places *)*place, i);
    }
    LIST_EACH (family, families)
        if ((*family)->count > 1)
            propose_widths(proposer, **family);
}

/* ---- The list ---- */

static int by_estimate(const void *a, const void *b)
{
    const Candidate *x = a, *y = b;
    return x->seconds != y->seconds ? (x->seconds > y->seconds ? 1 : -1) : strcmp(x->value, y->value);
}

/* Lists at most `limit` of the candidates found since the last call, the best first. */
static void take_best(Proposer *proposer, Arena *arena, int limit, StringList *values)
{
    if (proposer->found.count)
        qsort(proposer->found.items, (size_t)proposer->found.count, sizeof(Candidate), by_estimate);
    for (int i = 0; i < MIN(proposer->found.count, limit); i++)
        LIST_PUSH(arena, *values, arena_printf(arena, "%s", proposer->found.items[i].value));
    proposer->found.count = 0;
}

StringList region_candidates(Arena *arena, const Fusion *fusion, const FusionRegion *region,
                             KernelList kernels)
{
    Arena *work = arena_create(arena);
    Proposer proposer = {
        work, fusion, region, partition_of_kernels(work, region, kernels), region->stages.count, {work}};
    *map_place_text(&proposer.seen, region_value(work, region, kernels)) = &proposer;
    StringList values = {0};
    if (proposer.count <= MAX_ENUMERATED_STAGES) {
        enumerate(&proposer, copy_current(&proposer), 0, 0);
    } else {
        /* The estimate knows nothing of registers or streams, so it must not crowd these out. */
        propose_concatenations(&proposer);
        propose_sibling_groups(&proposer);
    }
    take_best(&proposer, arena, INT32_MAX, &values);
    if (proposer.count <= MAX_STEPPED_STAGES)
        propose_steps(&proposer, kernels.count);
    take_best(&proposer, arena, MAX_STEPS, &values);
    arena_destroy(work);
    return values;
}
