/* Fusion without measurements. */
#ifndef HONE_FUSE_DEFAULT_H
#define HONE_FUSE_DEFAULT_H

#include "fuse/kernel.h"

typedef LIST(const Kernel *) KernelList;

/* Fills in `fusion->is_member`, and returns the kernels in the order that they run. */
KernelList fuse_by_default(Arena *arena, Fusion *fusion);

#endif
