/* The CUDA device: what the GPU is, and its memory.
 *
 * The GPU is the calling thread's current one. Opening a named architecture does not start CUDA, so
 * compiling for one works anywhere. */
#include <stdlib.h>
#include <string.h>

#include "cuda/compile.h"
#include "cuda/launch.h"
#include "cuda/status.h"
#include "cuda/templates/templates.h"

enum { OLDEST_CAPABILITY = 80, RESERVED_SHARED_BYTES = 1024 };

typedef struct {
    Device device;
    const CudaCompiler *compiler;
} CudaDevice;

/* ---- The Backend's functions ---- */

static void build(Device *device, Unit *const *units, Arena *const *arenas, int count)
{
    cuda_compiler_build(((CudaDevice *)device)->compiler, units, arenas, count);
}

static void *allocate(Device *device, size_t bytes, hone_error *error)
{
    (void)device;
    void *memory = NULL;
    cudaError_t status = cudaMalloc(&memory, MAX(bytes, 1));
    return cuda_succeeded(status, error, "allocate %zu bytes on the GPU", bytes) ? memory : NULL;
}

static void release(Device *device, void *memory)
{
    (void)device;
    if (memory)
        cudaFree(memory);
}

static bool synchronize(Device *device, hone_error *error)
{
    (void)device;
    return cuda_succeeded(cudaDeviceSynchronize(), error, "finish the work on the GPU");
}

/* cudaMemcpy alone would not wait for non-blocking streams, and may return before a write has landed. */
static bool copy(Device *device, void *to, const void *from, size_t bytes, hone_error *error)
{
    return synchronize(device, error) &&
           cuda_succeeded(cudaMemcpy(to, from, bytes, cudaMemcpyDefault), error, "copy %zu bytes", bytes) &&
           synchronize(device, error);
}

static void each_thread(Device *device, void (*function)(void *data, int thread), void *data)
{
    (void)device;
    function(data, 0);
}

static const Backend CUDA_BACKEND = {
    .templates = cuda_templates,
    .build = build,
    .load = cuda_load,
    .allocate = allocate,
    .release = release,
    .write = copy,
    .read = copy,
    .synchronize = synchronize,
    .create_batch = cuda_create_batch,
    .prepare = cuda_prepare,
    .run = cuda_run,
    .each_thread = each_thread,
};

/* ---- The machine ---- */

static Machine present_machine(Arena *arena)
{
    int ordinal = 0, driver = 0;
    struct cudaDeviceProp gpu = {0};
    cudaError_t status = cudaGetDevice(&ordinal);
    if (status == cudaSuccess)
        status = cudaGetDeviceProperties(&gpu, ordinal);
    if (status == cudaSuccess)
        status = cudaDriverGetVersion(&driver);
    if (status == cudaSuccess) /* a GPU that is full or taken fails here */
        status = cudaSetDevice(ordinal);
    hone_error error;
    if (!cuda_succeeded(status, &error, "open a CUDA GPU"))
        fail("%s", error.message);
    int capability = 10 * gpu.major + gpu.minor;
    return (Machine){
        .info = {.name = arena_printf(arena, "%s", gpu.name),
                 .architecture = arena_printf(arena, "sm_%d%s", capability, capability == 90 ? "a" : ""),
                 .driver = arena_printf(arena, "%d.%d", driver / 1000, driver % 1000 / 10)},
        .l2_bytes = gpu.l2CacheSize,
        .capability = capability,
        .multiprocessors = gpu.multiProcessorCount,
        .shared_bytes_per_block = (int)gpu.sharedMemPerBlockOptin,
        .shared_bytes_per_multiprocessor = (int)gpu.sharedMemPerMultiprocessor,
    };
}

/* A well-known GPU of each architecture. The last row has the least shared memory of any, so it also
 * stands for those that are not listed. */
static const struct {
    int capability, multiprocessors, shared_kib, l2_mib;
} TYPICAL[] = {
    {80, 108, 164, 40},   /* A100 */
    {89, 142, 100, 96},   /* L40S */
    {90, 132, 228, 50},   /* H100 */
    {100, 148, 228, 126}, /* B200 */
    {120, 170, 100, 96},  /* RTX 5090 */
    {86, 84, 100, 6},     /* A40 */
};

static int parse_capability(const char *architecture)
{
    if (strncmp(architecture, "sm_", 3) == 0 && architecture[3] >= '1' && architecture[3] <= '9') {
        char *suffix = NULL;
        long capability = strtol(architecture + 3, &suffix, 10);
        if (capability < 1000 && (!*suffix || (capability >= 90 && strcmp(suffix, "a") == 0)))
            return (int)capability;
    }
    fail("'%s' is not a CUDA architecture, such as sm_80, sm_86, sm_89 or sm_90a", architecture);
}

static Machine typical_machine(Arena *arena, const char *architecture)
{
    int capability = parse_capability(architecture);
    int row = 0;
    while (row < COUNT_OF(TYPICAL) - 1 && TYPICAL[row].capability != capability)
        row++;
    return (Machine){
        .info = {.name = arena_printf(arena, "any %s GPU", architecture),
                 .architecture = arena_printf(arena, "%s", architecture),
                 .driver = ""},
        .l2_bytes = (int64_t)TYPICAL[row].l2_mib << 20,
        .capability = capability,
        .multiprocessors = TYPICAL[row].multiprocessors,
        .shared_bytes_per_block = TYPICAL[row].shared_kib * 1024 - RESERVED_SHARED_BYTES,
        .shared_bytes_per_multiprocessor = TYPICAL[row].shared_kib * 1024,
    };
}

Device *cuda_open(Arena *arena, const char *architecture)
{
    Machine machine = architecture ? typical_machine(arena, architecture) : present_machine(arena);
    if (machine.capability < OLDEST_CAPABILITY)
        fail("Hone needs a GPU of architecture sm_%d or later, not %s", OLDEST_CAPABILITY,
             machine.info.architecture);
    CudaDevice *cuda = NEW(arena, CudaDevice);
    cuda->compiler = cuda_compiler_open(arena, machine.info.architecture, machine.capability);
    machine.hopper = strcmp(machine.info.architecture, "sm_90a") == 0;
    machine.info.device = HONE_CUDA;
    machine.info.compiler = cuda_compiler_name(cuda->compiler);
    machine.info.threads = 1;
    cuda->device = (Device){&CUDA_BACKEND, machine};
    return &cuda->device;
}
