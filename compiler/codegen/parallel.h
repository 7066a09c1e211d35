/* Running independent jobs, such as compilations, on threads that last only for the call. */
#ifndef HONE_CODEGEN_PARALLEL_H
#define HONE_CODEGEN_PARALLEL_H

#include "base/arena.h"

/* Calls `body` for each job from 0 to count - 1, in that order, on up to `threads` threads, of which the
 * caller is one. Each call has an arena of its own that ends with it. If one fails, no more are begun,
 * and this fails with its message once the others have returned. */
void parallel_run(Arena *arena, int threads, int count, void (*body)(Arena *arena, void *data, int job),
                  void *data);

#endif
