/* See launch.h.
 *
 * A batch launches its kernels one by one the first time after its calls have changed, and as a CUDA
 * graph from then on. Either way each kernel may start before the one ahead has finished, where
 * the GPU allows it. That is safe after a caller's kernel too, as ours wait before touching its data. */
#include "cuda/launch.h"

#include <assert.h>
#include <inttypes.h>
#include <stdalign.h>

#include "cuda/status.h"
#include "cuda/tensor_map.h"

enum {
    PORTABLE_CLUSTER = 8,
    /* A kernel with this much shared memory gets the largest share of the L1 cache for it. Kernels
     * can overlap on a multiprocessor only if they agree on that share. */
    MUCH_SHARED_MEMORY = 16 * 1024,
};

typedef struct {
    const char *name;
    cudaLibrary_t library;
    cudaKernel_t kernel;
    int shared_bytes, cluster; /* the most that it has been allowed so far */
} Function;

typedef struct {
    const Function *function;
    cudaLaunchConfig_t config;
    cudaLaunchAttribute attributes[2];
    void *parameters[1 + MAX_TENSOR_MAPS];
    char tensor_maps[(MAX_TENSOR_MAPS + 1) * sizeof(CUtensorMap)]; /* with room to align them */
} Launch;

struct Batch {
    int call_count, launch_count; /* calls without tasks have no launch */
    Launch *launches;
    bool overlaps;
    int multiprocessors;
    const Launch *even_since; /* see may_start_early */
    TensorMapEncoder encoder;
    bool has_run;        /* since it was prepared */
    bool graph_is_fresh; /* likewise */
    cudaGraphExec_t graph;
};

/* ---- Loading ---- */

static void unload(void *object)
{
    Function *function = object;
    if (!function->library)
        return;
    cudaDeviceSynchronize(); /* it may still be running */
    cudaLibraryUnload(function->library);
}

void *cuda_load(Device *device, Arena *arena, const Unit *unit, int entry)
{
    Function *function = NEW(arena, Function);
    function->name = arena_printf(arena, "%s", unit->entries.items[entry].name);
    function->cluster = PORTABLE_CLUSTER;
    arena_defer(arena, unload, function);
    cudaError_t status = cudaLibraryLoadData(&function->library, unit->binary, NULL, NULL, 0, NULL, NULL, 0);
    if (status == cudaSuccess)
        status = cudaLibraryGetKernel(&function->kernel, function->library, function->name);
    struct cudaFuncAttributes attributes;
    if (status == cudaSuccess) /* loading is lazy, and this makes it happen now */
        status = cudaFuncGetAttributes(&attributes, function->kernel);
    hone_error error;
    if (!cuda_succeeded(status, &error, "load a kernel for %s", device->machine.info.architecture))
        fail("%s", error.message);
    return function;
}

/* ---- Preparing ---- */

static void destroy_graph(void *object)
{
    Batch *batch = object;
    if (batch->graph)
        cudaGraphExecDestroy(batch->graph);
    batch->graph = NULL;
}

Batch *cuda_create_batch(Device *device, Arena *arena, int count, bool at_load)
{
    Batch *batch = NEW(arena, Batch);
    batch->call_count = count;
    batch->launches = NEW_ARRAY(arena, Launch, count);
    batch->multiprocessors = device->machine.multiprocessors;
    batch->overlaps = device->machine.capability >= 90 && !at_load;
    arena_defer(arena, destroy_graph, batch);
    return batch;
}

static bool allow_resources(Function *function, int shared_bytes, int cluster, hone_error *error)
{
    const void *kernel = function->kernel;
    cudaError_t status = cudaSuccess;
    if (shared_bytes > function->shared_bytes && shared_bytes >= MUCH_SHARED_MEMORY) {
        status = cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes);
        if (status == cudaSuccess)
            status = cudaFuncSetAttribute(kernel, cudaFuncAttributePreferredSharedMemoryCarveout,
                                          cudaSharedmemCarveoutMaxShared);
    }
    if (status == cudaSuccess && cluster > function->cluster)
        status = cudaFuncSetAttribute(kernel, cudaFuncAttributeNonPortableClusterSizeAllowed, 1);
    if (!cuda_succeeded(status, error, "give %s %d bytes of shared memory, in clusters of %d", function->name,
                        shared_bytes, MAX(cluster, 1)))
        return false;
    function->shared_bytes = MAX(function->shared_bytes, shared_bytes);
    function->cluster = MAX(function->cluster, cluster);
    return true;
}

static bool set_parameters(Batch *batch, Launch *launch, const Call *call, hone_error *error)
{
    assert(call->geometry->tensor_map_count <= MAX_TENSOR_MAPS);
    launch->parameters[0] = (void *)call->arguments;
    size_t padding = -(uintptr_t)launch->tensor_maps % alignof(CUtensorMap);
    CUtensorMap *maps = (CUtensorMap *)(launch->tensor_maps + padding);
    for (int i = 0; i < call->geometry->tensor_map_count; i++) {
        launch->parameters[1 + i] = &maps[i];
        if (!tensor_map_encode(&batch->encoder, &call->geometry->tensor_maps[i], call, &maps[i], error))
            return false;
    }
    return true;
}

/* A launch that starts early puts its blocks wherever there is room. So one that has a block for each
 * multiprocessor may get two on some and none on others, which doubles its time and hands the same
 * pattern to the next. Blocks stay evenly spread along a chain of equal launches that pair, if the first
 * of them started on an empty GPU. */
static bool may_start_early(Batch *batch, const Launch *launch, const Geometry *geometry)
{
    unsigned tasks = launch->config.gridDim.x;
    const Launch *first = batch->even_since;
    bool single_wave = geometry->pairing != PAIRS_NOT && tasks <= (unsigned)batch->multiprocessors;
    if (single_wave && first && first->config.gridDim.x == tasks)
        return true;
    bool restarts = single_wave && geometry->pairing == PAIRS_AND_MUST_SPREAD && batch->call_count > 1;
    batch->even_since = restarts ? launch : NULL;
    return !restarts;
}

static bool add_launch(Batch *batch, const Call *call, unsigned tasks, hone_error *error)
{
    const Geometry *geometry = call->geometry;
    int64_t wanted = geometry->scratch_bytes ? sym_evaluate(geometry->scratch_bytes, call->sizes) : 0;
    int shared_bytes = (int)MIN(wanted, INT32_MAX);
    Launch *launch = &batch->launches[batch->launch_count++];
    launch->function = call->function;
    launch->config = (cudaLaunchConfig_t){.gridDim = {tasks, 1, 1},
                                          .blockDim = {geometry->threads, 1, 1},
                                          .dynamicSmemBytes = shared_bytes,
                                          .attrs = launch->attributes};
    if (batch->overlaps && may_start_early(batch, launch, geometry))
        launch->attributes[launch->config.numAttrs++] =
            (cudaLaunchAttribute){.id = cudaLaunchAttributeProgrammaticStreamSerialization,
                                  .val.programmaticStreamSerializationAllowed = 1};
    if (geometry->cluster > 0)
        launch->attributes[launch->config.numAttrs++] = (cudaLaunchAttribute){
            .id = cudaLaunchAttributeClusterDimension, .val.clusterDim = {geometry->cluster, 1, 1}};
    return allow_resources(call->function, shared_bytes, geometry->cluster, error) &&
           set_parameters(batch, launch, call, error);
}

bool cuda_prepare(Batch *batch, const Call *calls, hone_error *error)
{
    batch->launch_count = 0;
    batch->even_since = NULL;
    batch->has_run = batch->graph_is_fresh = false;
    for (const Call *call = calls; call < calls + batch->call_count; call++) {
        int64_t tasks = sym_evaluate(call->geometry->tasks, call->sizes);
        if (tasks > INT32_MAX)
            return error_set(error,
                             "the sizes are too large: a kernel needs %" PRId64 " blocks, and CUDA allows %d",
                             tasks, INT32_MAX);
        if (tasks > 0 && !add_launch(batch, call, (unsigned)tasks, error))
            return false;
    }
    return true;
}

/* ---- Running ---- */

static bool launch_each(Batch *batch, cudaStream_t stream, hone_error *error)
{
    for (Launch *launch = batch->launches; launch < batch->launches + batch->launch_count; launch++) {
        launch->config.stream = stream;
        cudaError_t status =
            cudaLaunchKernelExC(&launch->config, launch->function->kernel, launch->parameters);
        if (!cuda_succeeded(status, error, "launch %s", launch->function->name))
            return false;
    }
    return true;
}

/* Leaves a graph for the caller to destroy, or NULL, whether or not it succeeds. */
static bool capture(Batch *batch, cudaStream_t stream, cudaGraph_t *graph, hone_error *error)
{
    if (!cuda_succeeded(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed), error,
                        "begin a capture"))
        return false;
    bool launched = launch_each(batch, stream, error);
    cudaError_t status = cudaStreamEndCapture(stream, graph);
    return cuda_succeeded(status, launched ? error : NULL, "end a capture") && launched;
}

/* It captures on a stream of its own, as the caller's may be the default one, which cannot capture. */
static bool record_graph(Batch *batch, hone_error *error)
{
    destroy_graph(batch);
    cudaStream_t stream = NULL;
    if (!cuda_succeeded(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), error, "create a stream"))
        return false;
    cudaGraph_t graph = NULL;
    batch->graph_is_fresh =
        capture(batch, stream, &graph, error) &&
        cuda_succeeded(cudaGraphInstantiate(&batch->graph, graph, 0), error, "instantiate a CUDA graph");
    if (graph)
        cudaGraphDestroy(graph);
    cudaStreamDestroy(stream);
    return batch->graph_is_fresh;
}

bool cuda_run(Batch *batch, void *stream, hone_error *error)
{
    if (!batch->has_run || batch->launch_count <= 1) {
        batch->has_run = true;
        return launch_each(batch, stream, error);
    }
    enum cudaStreamCaptureStatus capturing = cudaStreamCaptureStatusNone;
    if (!cuda_succeeded(cudaStreamIsCapturing(stream, &capturing), error, "use the stream"))
        return false;
    if (capturing != cudaStreamCaptureStatusNone)
        return launch_each(batch, stream, error);
    return (batch->graph_is_fresh || record_graph(batch, error)) &&
           cuda_succeeded(cudaGraphLaunch(batch->graph, stream), error, "launch a CUDA graph");
}
