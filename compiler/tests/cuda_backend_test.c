/* The CUDA back end below the code generator: opening, compiling and launching hand-written units. */
#include <string.h>

#include "codegen/backend.h"
#include "support/gpu.h"
#include "support/protect.h"

#ifdef HONE_WITH_CUDA
#include <cuda_runtime_api.h>
#endif

#define PRELUDE                      \
    "#include \"cuda/vector.cuh\"\n" \
    "struct Args { f32 *x, *y; };\n" \
    "#define KERNEL extern \"C\" __global__ void\n"

/* y = 2 x + 1, after a pause that makes a missing wait show. */
static const char AFFINE[] = PRELUDE "KERNEL kernel(const __grid_constant__ Args args) {\n"
                                     "    wait_for_inputs();\n"
                                     "    f32 x = args.x[blockIdx.x];\n"
                                     "    __nanosleep(20000);\n"
                                     "    args.y[blockIdx.x] = 2 * x + 1;\n"
                                     "}\n";

/* 1,024 threads have 64 registers each, which cannot hold 100 values. */
static const char CANARY[] =
    PRELUDE "KERNEL __launch_bounds__(1024) kernel(const __grid_constant__ Args args) {\n"
            "    f32 held[100];\n"
            "    UNROLLED(i, 100) held[i] = ((volatile f32 *)args.x)[threadIdx.x + i];\n"
            "    UNROLLED(i, 100) ((volatile f32 *)args.y)[threadIdx.x] = held[99 - i];\n"
            "}\n";

/* Copies the box at (4, 1) of a tensor map to y, through the far end of much shared memory. */
static const char BOX[] =
    PRELUDE "KERNEL kernel(const __grid_constant__ Args args, const __grid_constant__ TensorMap map) {\n"
            "    extern __shared__ __align__(128) f32 shared[];\n"
            "    u32 barrier = __cvta_generic_to_shared(shared), box = barrier + 65536;\n"
            "    wait_for_inputs();\n"
            "    asm volatile(\"{ .reg .pred done; mbarrier.init.shared.b64 [%0], 1; fence.proxy.async;\"\n"
            "        \"mbarrier.arrive.expect_tx.shared.b64 _, [%0], 64;\"\n"
            "        \"cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes\"\n"
            "        \" [%1], [%2, {4, 1}], [%0];\"\n"
            "        \"AGAIN: mbarrier.try_wait.parity.shared.b64 done, [%0], 0; @!done bra AGAIN; }\"\n"
            "        :: \"r\"(barrier), \"r\"(box), \"l\"(&map) : \"memory\");\n"
            "    UNROLLED(i, 16) args.y[i] = shared[16384 + i];\n"
            "}\n";

static Unit *unit_of(Arena *arena, const char *source, const char *entry)
{
    Unit *unit = NEW(arena, Unit);
    unit->source = source;
    LIST_PUSH(arena, unit->entries, (Entry){entry, -1, -1});
    return unit;
}

static Unit *built(Device *device, Arena *arena, const char *source, const char *entry)
{
    Unit *unit = unit_of(arena, source, entry);
    device->backend->build(device, &unit, &arena, 1);
    return unit;
}

static void open_named(Arena *arena, void *architecture)
{
    cuda_open(arena, architecture);
}

/* ---- Without a GPU ---- */

#ifdef HONE_WITH_CUDA

Test(cuda_backend, refuses_what_it_cannot_open)
{
    expect_failure(open_named, "sm_75", "sm_80 or later, not sm_75");
    expect_failure(open_named, "sm_97", "does not know the architecture sm_97");
    const char *malformed[] = {"", "sm_", "avx2", "sm_80a", "sm_90 -G", "sm_-90", "sm_99999999999999999999"};
    for (int i = 0; i < COUNT_OF(malformed); i++)
        expect_failure(open_named, (void *)malformed[i], "is not a CUDA architecture");
    int gpus = 0;
    if (cudaGetDeviceCount(&gpus) != cudaSuccess)
        expect_failure(open_named, NULL, "could not open a CUDA GPU");
}

#else

Test(cuda_backend, says_that_it_is_absent)
{
    expect_failure(open_named, "sm_80", "has no CUDA");
}

#endif

ARENA_TEST(cuda_backend, describes_named_architectures)
{
    need_cuda_build();
    Machine hopper = cuda_open(arena, "sm_90a")->machine, ampere = cuda_open(arena, "sm_86")->machine;
    cr_assert(hopper.hopper && hopper.capability == 90 && hopper.shared_bytes_per_block == 227 * 1024);
    cr_assert(!ampere.hopper && ampere.capability == 86 && ampere.shared_bytes_per_block == 99 * 1024);
    cr_assert(!cuda_open(arena, "sm_90")->machine.hopper);
}

ARENA_TEST(cuda_backend, reports_spills_from_the_compiler_and_from_the_cache)
{
    need_cuda_build();
    const char *architectures[] = {"sm_80", "sm_80", "sm_90a", "sm_90a"};
    for (int i = 0; i < COUNT_OF(architectures); i++) {
        Device *device = cuda_open(arena, architectures[i]);
        Entry clean = built(device, arena, AFFINE, "kernel")->entries.items[0];
        Entry canary = built(device, arena, CANARY, "kernel")->entries.items[0];
        cr_assert(clean.spills == 0 && clean.registers > 0 && clean.registers < 32);
        cr_assert(canary.spills >= 36 * 4 && canary.registers > 0 && canary.registers <= 64);
    }
}

ARENA_TEST(cuda_backend, a_bad_unit_fails_alone)
{
    need_cuda_build();
    Device *device = cuda_open(arena, "sm_90a");
    Unit *units[] = {unit_of(arena, "no such type;", "kernel"), unit_of(arena, BOX, "kernel"),
                     unit_of(arena, BOX, "kernel"), unit_of(arena, BOX, "kern")};
    Arena *arenas[] = {arena, arena, arena, arena};
    device->backend->build(device, units, arenas, COUNT_OF(units));
    cr_assert(!units[0]->binary && strstr(units[0]->failure, "no such type"));
    cr_assert(units[1]->binary && units[2]->binary, "%s", units[1]->failure);
    cr_assert(!units[3]->binary && strstr(units[3]->failure, "no report on kern"));
}

ARENA_TEST(cuda_backend, skips_no_tasks_and_refuses_too_many)
{
    need_cuda_build();
    Device *device = cuda_open(arena, "sm_80");
    Batch *batch = device->backend->create_batch(device, arena, 1, false);
    Geometry geometry = {.tasks = sym_const(0), .threads = 1};
    Call call = {.geometry = &geometry};
    hone_error error;
    cr_assert(device->backend->prepare(batch, &call, &error) && device->backend->run(batch, NULL, &error));
    geometry.tasks = sym_const((int64_t)INT32_MAX + 1);
    cr_assert(!device->backend->prepare(batch, &call, &error) && strstr(error.message, "2147483648 blocks"));
}

/* ---- With a GPU ---- */

#ifdef HONE_WITH_CUDA

enum { COUNT = 64, LINKS = 4 };

/* A kernel, and two arrays for it that start as 0, 1, 2, ... */
typedef struct {
    Device *device;
    void *function, *arrays[2];
} Bench;

static void release_arrays(void *object)
{
    Bench *bench = object;
    for (int i = 0; i < 2; i++)
        bench->device->backend->release(bench->device, bench->arrays[i]);
}

static void reset(const Bench *bench)
{
    float values[COUNT];
    for (int i = 0; i < COUNT; i++)
        values[i] = (float)i;
    hone_error error;
    for (int i = 0; i < 2; i++)
        cr_assert(
            bench->device->backend->write(bench->device, bench->arrays[i], values, sizeof values, &error),
            "%s", error.message);
}

static Bench *bench_of(Arena *arena, Device *device, const char *source)
{
    Bench *bench = NEW(arena, Bench);
    bench->device = device;
    Unit *unit = built(device, arena, source, "kernel");
    cr_assert(unit->binary, "%s", unit->failure);
    bench->function = device->backend->load(device, arena, unit, 0);
    hone_error error;
    for (int i = 0; i < 2; i++)
        cr_assert(bench->arrays[i] = device->backend->allocate(device, COUNT * sizeof(float), &error));
    arena_defer(arena, release_arrays, bench);
    reset(bench);
    return bench;
}

static void read_array(const Bench *bench, int array, float values[COUNT])
{
    hone_error error;
    cr_assert(bench->device->backend->read(bench->device, values, bench->arrays[array], COUNT * sizeof(float),
                                           &error),
              "%s", error.message);
}

/* The chain has run once, over the first `count` elements. */
static void expect_chain(const Bench *bench, int count)
{
    float values[COUNT];
    read_array(bench, 0, values);
    for (int i = 0; i < COUNT; i++)
        cr_assert_eq(values[i], i < count ? ((i + 1) << LINKS) - 1 : i, "element %d is %g", i, values[i]);
    reset(bench);
}

static void run_captured(const Bench *bench, Batch *batch)
{
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t replay;
    hone_error error;
    cr_assert(!cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    cr_assert(!cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    cr_assert(bench->device->backend->run(batch, stream, &error), "%s", error.message);
    cr_assert(!cudaStreamEndCapture(stream, &graph) && !cudaGraphInstantiate(&replay, graph, 0));
    expect_chain(bench, 0);
    cr_assert(!cudaGraphLaunch(replay, stream) && !cudaStreamSynchronize(stream));
    cr_assert(!cudaGraphExecDestroy(replay) && !cudaGraphDestroy(graph) && !cudaStreamDestroy(stream));
}

ARENA_TEST(cuda_backend, runs_a_chain_directly_replayed_and_captured)
{
    need_gpu();
    Bench *bench = bench_of(arena, cuda_open(arena, NULL), AFFINE);
    const Backend *backend = bench->device->backend;
    void *arguments[] = {bench->arrays[0], bench->arrays[1], bench->arrays[0]};
    Geometry geometry = {.threads = 1};
    Call calls[LINKS];
    for (int i = 0; i < LINKS; i++)
        calls[i] = (Call){bench->function, &geometry, NULL, arguments + i % 2, 2};
    Batch *batch = backend->create_batch(bench->device, arena, LINKS, false);
    hone_error error;
    for (int count = COUNT; count > 0; count -= 40) {
        geometry.tasks = sym_const(count);
        cr_assert(backend->prepare(batch, calls, &error), "%s", error.message);
        for (int run = 0; run < 3; run++) {
            cr_assert(backend->run(batch, NULL, &error), "%s", error.message);
            expect_chain(bench, count);
        }
        run_captured(bench, batch);
        expect_chain(bench, count);
    }
}

ARENA_TEST(cuda_backend, passes_tensor_maps)
{
    need_gpu();
    Device *device = cuda_open(arena, NULL);
    if (device->machine.capability < 90)
        cr_skip_test("needs a GPU with TMA");
    Bench *bench = bench_of(arena, device, BOX);
    TensorMap map = {.dtype = HONE_F32,
                     .rank = 2,
                     .offset = sym_const(4),
                     .sizes = {sym_const(10), sym_const(3)},
                     .strides = {sym_const(1), sym_const(16)},
                     .box = {8, 2}};
    Geometry geometry = {sym_const(1), sym_const(65536 + 64), .threads = 1, .tensor_maps = &map, 1};
    Call call = {bench->function, &geometry, NULL, bench->arrays, 2};
    Batch *batch = device->backend->create_batch(device, arena, 1, false);
    hone_error error;
    cr_assert(device->backend->prepare(batch, &call, &error) && device->backend->run(batch, NULL, &error),
              "%s", error.message);
    float values[COUNT], wanted[] = {24, 25, 26, 27, 28, 29, 0, 0, 40, 41, 42, 43, 44, 45, 0, 0};
    read_array(bench, 1, values);
    for (int i = 0; i < COUNT_OF(wanted); i++)
        cr_assert_eq(values[i], wanted[i], "element %d is %g", i, values[i]);
}

#endif
