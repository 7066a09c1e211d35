/* hone.h: targets and their memory. The interpreter's memory is the host's. */
#include <stdlib.h>
#include <string.h>

#include "api/objects.h"

static void *open_target(Arena *arena, void *data)
{
    const hone_target_info *request = data;
    hone_target *target = NEW(arena, hone_target);
    target->arena = arena;
    if (request->threads < 0)
        fail("the number of threads must not be negative");
    if (request->device == HONE_CPU)
        target->device = cpu_open(arena, request->architecture, request->threads);
    else if (request->device == HONE_CUDA)
        target->device = cuda_open(arena, request->architecture);
    else if (request->device != HONE_REFERENCE)
        fail("there is no device number %d", (int)request->device);
    target->info = target->device ? target->device->machine.info
                                  : (hone_target_info){HONE_REFERENCE, "interpreter", "reference", "", "", 1};
    if (target->device)
        target->info.cache_bytes = MAX(target->device->machine.l2_bytes, target->device->machine.l3_bytes);
    return target;
}

hone_target *hone_target_open(hone_device device, const char *architecture, int threads, hone_error *error)
{
    return arena_construct(
        open_target, &(hone_target_info){device, .architecture = architecture, .threads = threads}, error);
}

const hone_target_info *hone_target_describe(const hone_target *target)
{
    return &target->info;
}

void hone_target_free(hone_target *target)
{
    arena_destroy(target ? target->arena : NULL);
}

void *hone_memory_allocate(hone_target *target, size_t bytes, hone_error *error)
{
    bytes = MAX(bytes, 1);
    if (target->device)
        return target->device->backend->allocate(target->device, bytes, error);
    void *memory = malloc(bytes);
    if (!memory)
        error_set(error, "out of memory: could not allocate %zu bytes", bytes);
    return memory;
}

void hone_memory_free(hone_target *target, void *memory)
{
    if (!target->device)
        free(memory);
    else if (memory)
        target->device->backend->release(target->device, memory);
}

bool hone_memory_write(hone_target *target, void *to, const void *from, size_t bytes, hone_error *error)
{
    if (bytes && !target->device)
        memcpy(to, from, bytes);
    return !bytes || !target->device ||
           target->device->backend->write(target->device, to, from, bytes, error);
}

bool hone_memory_read(hone_target *target, void *to, const void *from, size_t bytes, hone_error *error)
{
    if (bytes && !target->device)
        memcpy(to, from, bytes);
    return !bytes || !target->device || target->device->backend->read(target->device, to, from, bytes, error);
}

bool hone_target_synchronize(hone_target *target, hone_error *error)
{
    return !target->device || target->device->backend->synchronize(target->device, error);
}

void hone_target_each_thread(hone_target *target, void (*function)(void *data, int thread), void *data)
{
    if (target->info.device == HONE_CPU)
        target->device->backend->each_thread(target->device, function, data);
    else
        function(data, 0);
}
