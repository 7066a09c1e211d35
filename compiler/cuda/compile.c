/* See compile.h. A cache entry is ptxas's report, a NUL, and the cubin. */
#include "cuda/compile.h"

#include <dlfcn.h>
#include <nvrtc.h>
#include <stdlib.h>
#include <string.h>

#include "base/map.h"
#include "codegen/cache.h"
#include "codegen/parallel.h"
#include "cpu/processor.h"

#define NVRTC_FUNCTIONS(X)       \
    X(nvrtcVersion)              \
    X(nvrtcGetErrorString)       \
    X(nvrtcGetNumSupportedArchs) \
    X(nvrtcGetSupportedArchs)    \
    X(nvrtcCreateProgram)        \
    X(nvrtcCompileProgram)       \
    X(nvrtcGetProgramLogSize)    \
    X(nvrtcGetProgramLog)        \
    X(nvrtcGetCUBINSize)         \
    X(nvrtcGetCUBIN)             \
    X(nvrtcDestroyProgram)
#define AS_MEMBER(name) __typeof__(name) *(name);
#define AS_LOOKUP(name) compiler->name = find_function(library, #name);

typedef LIST(const char *) Words;

struct CudaCompiler {
    NVRTC_FUNCTIONS(AS_MEMBER)
    const char *name;
    Words options, header_paths, header_texts;
    const char *identity; /* all that shapes a binary, besides its source */
};

/* ---- Opening ---- */

/* Linking NVRTC would add some 10 ms to the start of every program, so it is loaded here. It stays
 * loaded, as it has exit handlers and thread-local state. */
static void *load_nvrtc(void)
{
    void *library = dlopen(HONE_NVRTC_NAME, RTLD_LAZY);
    if (!library)
        library = dlopen(HONE_NVRTC_FOLDER "/" HONE_NVRTC_NAME, RTLD_LAZY);
    if (!library)
        fail("could not load NVRTC, the CUDA compiler: %s", dlerror());
    return library;
}

static void *find_function(void *library, const char *name)
{
    void *function = dlsym(library, name);
    if (!function)
        fail("%s has no function %s", HONE_NVRTC_NAME, name);
    return function;
}

static void require(const CudaCompiler *compiler, nvrtcResult status)
{
    if (status != NVRTC_SUCCESS)
        fail("NVRTC failed: %s", compiler->nvrtcGetErrorString(status));
}

static void require_capability(const CudaCompiler *compiler, Arena *arena, int capability)
{
    int count = 0;
    require(compiler, compiler->nvrtcGetNumSupportedArchs(&count));
    int *known = NEW_ARRAY(arena, int, count);
    require(compiler, compiler->nvrtcGetSupportedArchs(known));
    for (int i = 0; i < count; i++)
        if (known[i] == capability)
            return;
    fail("%s does not know the architecture sm_%d", compiler->name, capability);
}

static void choose_options(CudaCompiler *compiler, Arena *arena, const char *architecture, bool has_cache)
{
    LIST_PUSH(arena, compiler->options, arena_printf(arena, "--gpu-architecture=%s", architecture));
    LIST_PUSH(arena, compiler->options, "--std=c++17");
    LIST_PUSH(arena, compiler->options, "--fmad=false");
    LIST_PUSH(arena, compiler->options, "--ptxas-options=-v");
    LIST_PUSH(arena, compiler->options, "--diag-suppress=177,550"); /* unused functions and variables */
    if (has_cache) /* a hit in NVRTC's own cache comes without ptxas's report */
        LIST_PUSH(arena, compiler->options, "--no-cache");
}

CudaCompiler *cuda_compiler_open(Arena *arena, const char *architecture, int capability)
{
    CudaCompiler *compiler = NEW(arena, CudaCompiler);
    void *library = load_nvrtc();
    NVRTC_FUNCTIONS(AS_LOOKUP)
    int major = 0, minor = 0;
    require(compiler, compiler->nvrtcVersion(&major, &minor));
    compiler->name = arena_printf(arena, "NVRTC %d.%d", major, minor);
    require_capability(compiler, arena, capability);
    choose_options(compiler, arena, architecture, major > 12 || minor >= 9);

    int count = 0;
    const KernelFile *files = kernel_files(&count);
    for (int i = 0; i < count; i++) {
        LIST_PUSH(arena, compiler->header_paths, files[i].path);
        LIST_PUSH(arena, compiler->header_texts, files[i].text);
    }
    Text identity = {arena};
    text_add(&identity, "%s %s", compiler->name, kernel_files_digest());
    LIST_EACH (option, compiler->options)
        text_add(&identity, " %s", *option);
    compiler->identity = text_string(&identity);
    return compiler;
}

const char *cuda_compiler_name(const CudaCompiler *compiler)
{
    return compiler->name;
}

/* ---- One source ---- */

typedef struct {
    const CudaCompiler *compiler;
    const Cache *cache;
    Arena *arena; /* its own, as it runs in a thread */
    const char *source, *key;
    nvrtcProgram program;
    const char *log;
    Bytes cubin; /* empty if the source does not compile */
} Job;

static bool read_from_cache(Job *job)
{
    Bytes entry = cache_get(job->cache, job->arena, job->key);
    const char *end = entry.data ? memchr(entry.data, 0, entry.size) : NULL;
    if (!end)
        return false;
    job->log = entry.data;
    job->cubin = (Bytes){end + 1, entry.size - (size_t)(end + 1 - job->log)};
    return true;
}

static void compile_source(Job *job)
{
    const CudaCompiler *compiler = job->compiler;
    require(compiler,
            compiler->nvrtcCreateProgram(&job->program, job->source, "unit.cu", compiler->header_paths.count,
                                         compiler->header_texts.items, compiler->header_paths.items));
    nvrtcResult status =
        compiler->nvrtcCompileProgram(job->program, compiler->options.count, compiler->options.items);
    size_t size = 0;
    require(compiler, compiler->nvrtcGetProgramLogSize(job->program, &size));
    char *log = arena_allocate(job->arena, size + 1, 1);
    require(compiler, compiler->nvrtcGetProgramLog(job->program, log));
    job->log = log;
    if (status == NVRTC_ERROR_COMPILATION)
        return;
    if (status != NVRTC_SUCCESS)
        fail("NVRTC failed: %s: %s", compiler->nvrtcGetErrorString(status), log);

    require(compiler, compiler->nvrtcGetCUBINSize(job->program, &size));
    char *cubin = arena_allocate(job->arena, size, 1);
    require(compiler, compiler->nvrtcGetCUBIN(job->program, cubin));
    job->cubin = (Bytes){cubin, size};
    Bytes pieces[] = {{log, strlen(log) + 1}, job->cubin};
    cache_put(job->cache, job->arena, job->key, pieces, COUNT_OF(pieces));
}

/* ---- ptxas's report ---- */

/* Reads the number that follows the first `label` in `text`. */
static bool read_after(const char *text, const char *label, int *number)
{
    const char *start = text ? strstr(text, label) : NULL;
    if (!start)
        return false;
    start += strlen(label);
    char *end = NULL;
    *number = (int)strtol(start, &end, 10);
    return end > start;
}

/*     Function properties for NAME
 *         0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads
 *     Used 39 registers, ... */
static bool read_report(const Job *job, Entry *entry)
{
    const char *report =
        strstr(job->log, arena_printf(job->arena, "Function properties for %s\n", entry->name));
    return read_after(report, "bytes stack frame, ", &entry->spills) &&
           read_after(report, "Used ", &entry->registers);
}

static void deliver(const Job *job, Unit *unit, Arena *arena)
{
    if (!job->cubin.size) {
        unit->failure = arena_printf(arena, "%s", job->log);
        return;
    }
    LIST_EACH (entry, unit->entries) {
        if (!read_report(job, entry)) {
            unit->failure = arena_printf(arena, "ptxas gave no report on %s:\n%s", entry->name, job->log);
            return;
        }
    }
    unit->binary = arena_copy(arena, job->cubin.data, job->cubin.size, 1);
}

/* ---- Many sources ---- */

static void destroy_program(void *object)
{
    Job *job = object;
    if (job->program)
        job->compiler->nvrtcDestroyProgram(&job->program);
}

static void run_job(Arena *arena, void *jobs, int index)
{
    Job *job = ((Job **)jobs)[index];
    arena_defer(arena, destroy_program, job);
    compile_source(job);
}

typedef LIST(Job *) Queue;

/* Answers from the cache, or else joins the queue. */
static Job *start_job(const CudaCompiler *compiler, const Cache *cache, Arena *arena, const char *source,
                      Queue *queue)
{
    const char *inputs = arena_printf(arena, "%s\n%s", compiler->identity, source);
    Job *job = NEW(arena, Job);
    *job = (Job){compiler, cache, arena_create(arena), source, text_digest(arena, inputs, strlen(inputs))};
    if (!read_from_cache(job))
        LIST_PUSH(arena, *queue, job);
    return job;
}

static bool is_built(const Unit *unit)
{
    return unit->binary || unit->failure;
}

void cuda_compiler_build(const CudaCompiler *compiler, Unit *const *units, Arena *const *arenas, int count)
{
    if (count == 0)
        return;
    Arena *scratch = arena_create(arenas[0]);
    const Cache *cache = cache_open(scratch);
    Map job_of_source = {scratch};
    Queue queue = {0};
    for (int i = 0; i < count; i++) {
        void **job = is_built(units[i]) ? NULL : map_place_text(&job_of_source, units[i]->source);
        if (job && !*job)
            *job = start_job(compiler, cache, scratch, units[i]->source, &queue);
    }
    if (queue.count) {
        parallel_run(scratch, processor_count_cores(scratch), queue.count, run_job, queue.items);
        cache_trim(cache, scratch);
    }
    for (int i = 0; i < count; i++)
        if (!is_built(units[i]))
            deliver(map_find_text(&job_of_source, units[i]->source), units[i], arenas[i]);
    arena_destroy(scratch);
}
