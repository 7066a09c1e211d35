/* Compiling so that the defaults keep to max_spills.
 *
 * Only the C or CUDA compiler can count spills, so this builds kernels, but it times nothing and the result
 * is still a function of the inputs alone. What a plan sets is left as it is. */
#ifndef HONE_RUNTIME_SPILL_LIMIT_H
#define HONE_RUNTIME_SPILL_LIMIT_H

#include "runtime/compile.h"

/* As compile_whole and compile_piece. */
Compiled *spill_limit_compile_whole(Arena *arena, const Lowered *lowered, const Plan *plan);
Compiled *spill_limit_compile_piece(Arena *arena, const Compiled *whole, const Choice *choice,
                                    const char *value);

#endif
