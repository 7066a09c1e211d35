/* The threads that run kernels. The caller is thread 0, and an idle pool uses no processor time.
 *
 * Callers that need workers take turns. In the child of a fork, where the workers no longer exist,
 * the caller does everything itself. */
#ifndef HONE_CPU_POOL_H
#define HONE_CPU_POOL_H

#include "base/arena.h"

enum { POOL_MAX_THREADS = 1024 };

typedef struct Pool Pool;

typedef void TaskFunction(const void *arguments, int64_t first, int64_t end, void *scratch);

typedef struct {
    TaskFunction *function;
    const void *arguments;
    int64_t tasks;
    int threads;       /* at most the pool's and at most `tasks` */
    bool whole_shares; /* see Geometry */
} PoolLaunch;

/* Thread t's scratch memory is at `memory + t * stride`. */
typedef struct {
    char *memory;
    size_t stride;
} PoolScratch;

/* `cores` is how many threads can run at once. The workers live as long as the arena. */
Pool *pool_create(Arena *arena, int threads, int cores);

/* Runs the launches in order, each in the caller's floating-point modes. Each thread starts on the same
 * contiguous share of a launch every time, and then helps with the far ends of unfinished shares. */
void pool_run(Pool *pool, const PoolLaunch *launches, int count, PoolScratch scratch);

void pool_each_thread(Pool *pool, void (*function)(void *data, int thread), void *data);

#endif
