/* See evictor.h. */
#include "worker/evictor.h"

enum { LEAST_SHARE_BYTES = 8 << 20, LINE_BYTES = 64 };

Evictor *evictor_create(hone_target *target, hone_error *error)
{
    const hone_target_info *info = hone_target_describe(target);
    size_t bytes = MAX(2 * (size_t)info->cache_bytes, (size_t)info->threads * LEAST_SHARE_BYTES);
    Evictor evictor = {target, hone_memory_allocate(target, bytes, error), bytes};
    if (!evictor.memory)
        return NULL;
    if (info->device == HONE_CPU)
        memset(evictor.memory, 1, bytes); /* pages that were never written are all one page */
    return g_memdup2(&evictor, sizeof evictor);
}

static void read_share(void *data, int thread)
{
    const Evictor *evictor = data;
    size_t share = evictor->bytes / (size_t)hone_target_describe(evictor->target)->threads;
    const volatile char *start = evictor->memory + share * (size_t)thread;
    for (size_t at = 0; at < share; at += LINE_BYTES)
        (void)start[at];
}

void evictor_sweep(Evictor *evictor)
{
    hone_target_each_thread(evictor->target, read_share, evictor);
}
