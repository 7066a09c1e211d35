/* Finding regions and naming them. A region starts as the stages of one default kernel, and grows along
 * the edges that another plan might fuse, while it stays small enough to search. */
#include "fuse/region.h"

#include <assert.h>

#include "fuse/siblings.h"

enum { MAX_REGION_PRODUCTS = 2, MAX_REGION_STAGES = 64 };

/* Union-find over stage ids. */
typedef struct {
    int parent, stages, products;
    int region; /* of a root: its place in the list, plus 1 */
} Set;

static Set *root_of(Set *sets, const Stage *stage)
{
    int id = stage->id;
    while (sets[id].parent != id)
        id = sets[id].parent = sets[sets[id].parent].parent;
    return &sets[id];
}

static void unite(Set *a, Set *b)
{
    if (a == b)
        return;
    a->parent = b->parent;
    b->stages += a->stages;
    b->products += a->products;
}

static bool feeds_product(const Stage *stage)
{
    LIST_EACH (user, stage->users)
        if ((*user)->kind == STAGE_PRODUCT)
            return true;
    return false;
}

static void unite_if_small(Set *a, Set *b)
{
    if (a->products + b->products <= MAX_REGION_PRODUCTS && a->stages + b->stages <= MAX_REGION_STAGES)
        unite(a, b);
}

static void grow_along_reads(Set *sets, const Kernel *kernel)
{
    const Stage *last = kernel_last(kernel);
    LIST_EACH (each, kernel->reads) {
        const Stage *read = *each;
        if (read->constant || read->kind == STAGE_INPUT || read->branch != last->branch ||
            feeds_product(read))
            continue;
        unite_if_small(root_of(sets, read), root_of(sets, last));
    }
}

/* How many of the region's stages come before stage `id`. */
static int count_before(const FusionRegion *region, int id)
{
    int low = 0, high = region->stages.count;
    while (low < high) {
        int middle = (low + high) / 2;
        if (region->stages.items[middle]->id < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

int region_place(const FusionRegion *region, const Stage *stage)
{
    int place = count_before(region, stage->id);
    return place < region->stages.count && region->stages.items[place] == stage ? place : -1;
}

/* The first stage outside the region that needs this one; -1 if nothing outside does. */
static int needed_at(const FusionRegion *region, const Stage *stage)
{
    LIST_EACH (user, stage->users)
        if (region_place(region, *user) < 0)
            return MIN((*user)->id, stage->deadline);
    return stage->exposed ? stage->deadline : -1;
}

StageList region_results(Arena *arena, const FusionRegion *region)
{
    StageList results = {0};
    LIST_EACH (stage, region->stages)
        if (needed_at(region, *stage) >= 0)
            LIST_PUSH(arena, results, *stage);
    return results;
}

static const char *key_of(Arena *arena, const FusionRegion *region)
{
    Describer *describer = describer_create(arena_create(arena));
    text_line(&describer->text, "region 1");
    LIST_EACH (stage, region->stages) {
        describe_definition(describer, *stage);
        if ((*stage)->whole)
            text_line(&describer->text, "part");
        int needed = needed_at(region, *stage);
        if (needed >= 0)
            text_line(&describer->text, "needed after %d", count_before(region, needed));
    }
    const char *key = describer_digest(describer, arena);
    arena_destroy(describer->text.arena);
    return key;
}

static Set *group_stages(Arena *arena, const Loops *loops, KernelList kernels)
{
    Set *sets = NEW_ARRAY(arena, Set, loops->stages.count);
    LIST_EACH (stage, loops->stages)
        sets[(*stage)->id] = (Set){(*stage)->id, 1, (*stage)->kind == STAGE_PRODUCT};
    LIST_EACH (kernel, kernels) {
        LIST_EACH (stage, (*kernel)->computed) {
            if (!(*stage)->constant)
                unite(root_of(sets, *stage), root_of(sets, kernel_last(*kernel)));
            if (!(*stage)->constant && (*stage)->whole)
                unite(root_of(sets, *stage), root_of(sets, (*stage)->whole));
        }
    }
    Map offered = {arena};
    LIST_EACH (kernel, kernels) {
        grow_along_reads(sets, *kernel);
        const Kernel *sibling = siblings_offer(&offered, *kernel);
        if (sibling)
            unite_if_small(root_of(sets, kernel_last(sibling)), root_of(sets, kernel_last(*kernel)));
    }
    return sets;
}

RegionList regions_find(Arena *arena, const Fusion *fusion, KernelList kernels)
{
    const Loops *loops = fusion->loops;
    Set *sets = group_stages(arena, loops, kernels);
    RegionList regions = {0};
    LIST_EACH (kernel, kernels) {
        if (kernel_last(*kernel)->constant)
            continue;
        Set *set = root_of(sets, kernel_last(*kernel));
        if (!set->region) {
            LIST_PUSH(arena, regions, (FusionRegion){0});
            set->region = regions.count;
        }
        assert(regions.items);
        LIST_PUSH(arena, regions.items[set->region - 1].kernels, *kernel);
    }
    LIST_EACH (stage, loops->stages) {
        int place = root_of(sets, *stage)->region;
        if (place && regions.items)
            LIST_PUSH(arena, regions.items[place - 1].stages, *stage);
    }
    LIST_EACH (region, regions)
        region->key = key_of(arena, region);
    return regions;
}
