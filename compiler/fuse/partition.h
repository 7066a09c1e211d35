/* A region's partition as an array, which gives each of its stages a group number or INLINED. Group
 * numbers are below twice the number of stages. A concatenation in slices counts as INLINED. */
#ifndef HONE_FUSE_PARTITION_H
#define HONE_FUSE_PARTITION_H

#include "fuse/region.h"

enum { INLINED = -1 };

int *partition_of_kernels(Arena *arena, const FusionRegion *region, KernelList kernels);

/* Returns NULL and the kernels in order, or the reason why the partition is illegal. */
const char *partition_form(Arena *arena, const Fusion *fusion, const FusionRegion *region, const int *groups,
                           KernelList *kernels);

#endif
