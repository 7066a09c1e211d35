/* Regions: the parts of a program whose fusion is chosen independently.
 *
 * A region's value lists its kernels' members by their places in the region, such as "0,2|5". Every
 * other stage of the region is inlined, but for a concatenation whose parts are listed. Whether a value is
 * legal depends only on the options and what the key covers, so it carries over to any model. */
#ifndef HONE_FUSE_REGION_H
#define HONE_FUSE_REGION_H

#include "fuse/default.h"

typedef struct {
    StageList stages;   /* in order */
    KernelList kernels; /* the default's */
    const char *key;
} FusionRegion;

typedef LIST(FusionRegion) RegionList;
typedef LIST(const char *) StringList;

/* Divides the default's kernels among regions, but for those that run at load. */
RegionList regions_find(Arena *arena, const Fusion *fusion, KernelList kernels);

const char *region_value(Arena *arena, const FusionRegion *region, KernelList kernels);

/* The kernels that a value stands for. Returns false and the reason if it is malformed or illegal. */
bool region_apply(Arena *arena, const Fusion *fusion, const FusionRegion *region, const char *value,
                  KernelList *kernels, const char **reason);

/* Other legal values than that of `kernels`, the most promising first: all of them for a small region, and
 * otherwise other forms of concatenation, other widths for siblings, and the best single steps. */
StringList region_candidates(Arena *arena, const Fusion *fusion, const FusionRegion *region,
                             KernelList kernels);

/* The stages that the rest of the program needs from a region, whatever its value. */
StageList region_results(Arena *arena, const FusionRegion *region);

/* A stage's place in the region, or -1. */
int region_place(const FusionRegion *region, const Stage *stage);

#endif
