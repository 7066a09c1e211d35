/* The CPU back end: the device, its memory and its batches. */
#include "codegen/backend.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "cpu/build.h"
#include "cpu/library.h"
#include "cpu/pool.h"
#include "cpu/templates/templates.h"

enum { ALIGNMENT = 256, PAGE_BYTES = 4096, HUGE_PAGE_BYTES = 2 << 20 };

typedef struct {
    Device device;
    Arena *arena;
    const Architecture *architecture;
    bool can_run;
    Pool *pool;
    CpuBuilder builder;
    bool can_build;
    hone_error obstacle; /* why not; it is reported only when something must be built */
} Cpu;

/* ---- Kernels ---- */

static void build(Device *device, Unit *const *units, Arena *const *arenas, int count)
{
    const Cpu *cpu = (Cpu *)device;
    if (count > 0 && !cpu->can_build)
        fail("%s", cpu->obstacle.message);
    cpu_build(&cpu->builder, units, arenas, count);
}

static void *load(Device *device, Arena *arena, const Unit *unit, int entry)
{
    const Cpu *cpu = (Cpu *)device;
    if (!cpu->can_run)
        fail("this processor, %s, cannot run code for %s", device->machine.info.name,
             cpu->architecture->name);
    return library_function(unit->binary, arena, unit->entries.items[entry].name);
}

/* ---- Memory ---- */

static size_t round_up(size_t bytes, size_t step)
{
    return (bytes + step - 1) / step * step;
}

/* Huge pages spare large arrays most of their page faults and TLB misses. A block that fills at least
 * half of one is rounded up to whole ones. */
static void *allocate(__attribute__((unused)) Device *device, size_t bytes, hone_error *error)
{
    size_t alignment = bytes >= HUGE_PAGE_BYTES / 2 ? HUGE_PAGE_BYTES : ALIGNMENT;
    size_t size = alignment == HUGE_PAGE_BYTES ? round_up(bytes, alignment) : MAX(bytes, 1);
    void *memory = NULL;
    if (bytes > (size_t)1 << 46 || posix_memalign(&memory, alignment, size) != 0) {
        error_set(error, "out of memory: could not allocate %zu bytes", bytes);
        return NULL;
    }
    if (alignment == HUGE_PAGE_BYTES)
        madvise(memory, size, MADV_HUGEPAGE);
    return memory;
}

static void release(__attribute__((unused)) Device *device, void *memory)
{
    free(memory);
}

static bool copy(__attribute__((unused)) Device *device, void *to, const void *from, size_t bytes,
                 __attribute__((unused)) hone_error *error)
{
    if (bytes)
        memmove(to, from, bytes);
    return true;
}

/* A batch has finished by the time that `run` returns. */
static bool synchronize(__attribute__((unused)) Device *device, __attribute__((unused)) hone_error *error)
{
    return true;
}

/* ---- Batches ---- */

/* Each has its own scratch memory, so one that needs no workers runs without taking a lock. */
struct Batch {
    Cpu *cpu;
    PoolLaunch *launches;
    int count;
    PoolScratch scratch;
    size_t scratch_capacity;
};

static void release_scratch(void *batch)
{
    free(((Batch *)batch)->scratch.memory);
}

static Batch *create_batch(Device *device, Arena *arena, int count, bool at_load)
{
    (void)at_load; /* launches never overlap here */
    Batch *batch = NEW(arena, Batch);
    *batch = (Batch){(Cpu *)device, NEW_ARRAY(arena, PoolLaunch, count), count};
    arena_defer(arena, release_scratch, batch);
    return batch;
}

/* Threads' parts are whole pages apart, since prefetchers run ahead within a page. */
static bool reserve_scratch(Batch *batch, int64_t bytes_per_thread, int threads, hone_error *error)
{
    size_t stride = round_up((size_t)bytes_per_thread, PAGE_BYTES), bytes;
    if (__builtin_mul_overflow(stride, threads, &bytes))
        bytes = SIZE_MAX;
    if (bytes > batch->scratch_capacity) {
        char *memory = allocate(&batch->cpu->device, bytes, error);
        if (!memory)
            return false;
        release_scratch(batch);
        batch->scratch.memory = memory;
        batch->scratch_capacity = bytes;
    }
    batch->scratch.stride = stride;
    return true;
}

static bool prepare(Batch *batch, const Call *calls, hone_error *error)
{
    int available = batch->cpu->device.machine.info.threads, most_threads = 1;
    int64_t most_scratch = 0;
    for (int i = 0; i < batch->count; i++) {
        const Geometry *geometry = calls[i].geometry;
        int64_t tasks = sym_evaluate(geometry->tasks, calls[i].sizes);
        int threads = geometry->threads > 0 ? MIN(geometry->threads, available) : available;
        threads = (int)MAX(1, MIN(threads, tasks));
        batch->launches[i] = (PoolLaunch){(TaskFunction *)calls[i].function, calls[i].arguments, tasks,
                                          threads, geometry->whole_shares};
        int64_t scratch =
            geometry->scratch_bytes && tasks > 0 ? sym_evaluate(geometry->scratch_bytes, calls[i].sizes) : 0;
        most_scratch = MAX(most_scratch, scratch);
        most_threads = MAX(most_threads, threads);
    }
    return reserve_scratch(batch, most_scratch, most_threads, error);
}

static bool run(Batch *batch, __attribute__((unused)) void *stream, __attribute__((unused)) hone_error *error)
{
    pool_run(batch->cpu->pool, batch->launches, batch->count, batch->scratch);
    return true;
}

static void each_thread(Device *device, void (*function)(void *data, int thread), void *data)
{
    pool_each_thread(((Cpu *)device)->pool, function, data);
}

/* ---- The device ---- */

static const Backend CPU_BACKEND = {
    .templates = cpu_templates,
    .build = build,
    .load = load,
    .allocate = allocate,
    .release = release,
    .write = copy,
    .read = copy,
    .synchronize = synchronize,
    .create_batch = create_batch,
    .prepare = prepare,
    .run = run,
    .each_thread = each_thread,
};

static void open_builder(void *data)
{
    Cpu *cpu = data;
    cpu->builder.cache = cache_open(cpu->arena);
    cpu->builder.toolchain =
        toolchain_find(cpu->arena, cpu->builder.cache, cpu->architecture, cpu->device.machine.bf16_dot);
}

Device *cpu_open(Arena *arena, const char *architecture, int threads)
{
    if (threads < 0 || threads > POOL_MAX_THREADS)
        fail("the number of threads must be from 1 to %d, not %d", POOL_MAX_THREADS, threads);
    Cpu *cpu = NEW(arena, Cpu);
    cpu->arena = arena;
    cpu->architecture = processor_architecture(architecture);
    cpu->can_run = cpu->architecture->is_present();
    cpu->device = (Device){&CPU_BACKEND, processor_describe(arena, cpu->architecture, !architecture)};
    int cores = processor_count_cores(arena);
    cpu->builder.cores = MIN(cores, POOL_MAX_THREADS);
    cpu->can_build = fail_protect(open_builder, cpu, &cpu->obstacle);

    hone_target_info *info = &cpu->device.machine.info;
    info->compiler = cpu->can_build ? cpu->builder.toolchain.version : "none";
    info->threads = threads ? threads : cpu->builder.cores;
    cpu->pool = pool_create(arena, info->threads, cores);
    return &cpu->device;
}
