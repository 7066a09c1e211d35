/* Siblings: independent stages or kernels whose loops are alike, so that one kernel can run them together. */
#ifndef HONE_FUSE_SIBLINGS_H
#define HONE_FUSE_SIBLINGS_H

#include "fuse/kernel.h"

/* Equal for stages with the same sizes and layout, and the same reduction if any. */
const char *siblings_likeness(Arena *arena, const Stage *stage);

/* Offer kernels in the order that they run, to a map that starts empty. Returns the latest earlier one
 * that is alike, if nothing needs it before this one; otherwise NULL. */
const Kernel *siblings_offer(Map *offered, const Kernel *kernel);

#endif
