/* Gives a kernel one set of axes, and puts each of its stores in terms of them. */
#ifndef HONE_FUSE_ALIGN_H
#define HONE_FUSE_ALIGN_H

#include "fuse/kernel.h"

/* The stores come over their own stages' axes. Returns NULL, or the reason why they share none. */
const char *kernel_align(Arena *arena, ExprPool *pool, Kernel *kernel);

#endif
