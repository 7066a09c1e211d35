/* The main function of a kernel that times itself. The LAUNCH_ macros describe the launch. */
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>

namespace standalone
{

struct Map {
    int pointer;
    i64 offset_bytes;
    int width, tf32, swizzle_bytes, rank;
    struct {
        u64 size, stride_bytes;
        u32 box, step;
    } axes[5];
};

static void require(int status)
{
    if (status == 0)
        return;
    fprintf(stderr, "%s\n", cudaGetErrorString((cudaError_t)status));
    exit(1);
}

static void encode(CUtensorMap *encoded, const Map &map, const i64 *arguments)
{
    decltype(&cuTensorMapEncodeTiled) function;
    require(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", (void **)&function, 12000,
                                             cudaEnableDefault, nullptr));
    cuuint64_t sizes[5], strides[5];
    cuuint32_t box[5], steps[5];
    for (int i = 0; i < map.rank; i++) {
        sizes[i] = map.axes[i].size;
        strides[i] = map.axes[i].stride_bytes;
        box[i] = map.axes[i].box;
        steps[i] = map.axes[i].step;
    }
    CUtensorMapDataType type = map.tf32         ? CU_TENSOR_MAP_DATA_TYPE_TFLOAT32
                               : map.width == 2 ? CU_TENSOR_MAP_DATA_TYPE_UINT16
                                                : CU_TENSOR_MAP_DATA_TYPE_UINT32;
    auto swizzle = (CUtensorMapSwizzle)(map.swizzle_bytes ? __builtin_ctz(map.swizzle_bytes / 16) : 0);
    require(function(encoded, type, map.rank, (char *)arguments[map.pointer] + map.offset_bytes, sizes,
                     strides + 1, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle,
                     CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
}

static float milliseconds_for(int calls, void **parameters)
{
    cudaLaunchAttribute cluster = {cudaLaunchAttributeClusterDimension};
    cluster.val.clusterDim = {LAUNCH_CLUSTER, 1, 1};
    cudaLaunchConfig_t config = {dim3(LAUNCH_TASKS), dim3(LAUNCH_THREADS), LAUNCH_SCRATCH, nullptr,
                                 &cluster,           LAUNCH_CLUSTER > 0};
    cudaEvent_t start, stop;
    require(cudaEventCreate(&start));
    require(cudaEventCreate(&stop));
    require(cudaEventRecord(start));
    for (int i = 0; i < calls; i++)
        require(cudaLaunchKernelExC(&config, (const void *)LAUNCH_FUNCTION, parameters));
    require(cudaEventRecord(stop));
    require(cudaEventSynchronize(stop));
    float milliseconds;
    require(cudaEventElapsedTime(&milliseconds, start, stop));
    return milliseconds;
}

} // namespace standalone

int main()
{
    using standalone::require;
    i64 arguments[] = {LAUNCH_ARGUMENTS};
    for (int i = 0; i < LAUNCH_POINTERS; i++) {
        size_t bytes = arguments[i] + 1;
        require(cudaMalloc((void **)&arguments[i], bytes));
        require(cudaMemset((void *)arguments[i], 0, bytes));
    }
    const standalone::Map maps[] = {LAUNCH_MAPS{}};
    const int map_count = sizeof maps / sizeof *maps - 1;
    CUtensorMap encoded[map_count + 1];
    void *parameters[map_count + 1] = {arguments};
    for (int i = 0; i < map_count; i++) {
        standalone::encode(&encoded[i], maps[i], arguments);
        parameters[i + 1] = &encoded[i];
    }
    require(
        cudaFuncSetAttribute(LAUNCH_FUNCTION, cudaFuncAttributeMaxDynamicSharedMemorySize, LAUNCH_SCRATCH));
    if (LAUNCH_CLUSTER > 8)
        require(cudaFuncSetAttribute(LAUNCH_FUNCTION, cudaFuncAttributeNonPortableClusterSizeAllowed, 1));
    const int calls = 100;
    standalone::milliseconds_for(1, parameters);
    printf("%s: %.3f us\n", LAUNCH_NAME, 1000 * standalone::milliseconds_for(calls, parameters) / calls);
}
