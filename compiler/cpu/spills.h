/* Counting a kernel's spills in the assembly that GCC or Clang writes with -fverbose-asm. */
#ifndef HONE_CPU_SPILLS_H
#define HONE_CPU_SPILLS_H

#include "base/arena.h"

typedef struct Assembly Assembly;

Assembly *spills_read_assembly(Arena *arena, const char *text);

/* The vector instructions that use a spill slot inside an innermost loop, in a function and in those of
 * the same file that it calls. -1 if the file has no such function. */
int spills_count(Assembly *assembly, const char *function);

#endif
