/* See tensor_map.h. */
#include "cuda/tensor_map.h"

#include "cuda/status.h"

/* A plain copy only moves bits, so any type of the right width serves. */
static const CUtensorMapDataType TYPE_OF_WIDTH[] = {
    [1] = CU_TENSOR_MAP_DATA_TYPE_UINT8,
    [2] = CU_TENSOR_MAP_DATA_TYPE_UINT16,
    [4] = CU_TENSOR_MAP_DATA_TYPE_UINT32,
    [8] = CU_TENSOR_MAP_DATA_TYPE_UINT64,
};

static CUtensorMapSwizzle swizzle_of(int bytes)
{
    switch (bytes) {
    case 32: return CU_TENSOR_MAP_SWIZZLE_32B;
    case 64: return CU_TENSOR_MAP_SWIZZLE_64B;
    case 128: return CU_TENSOR_MAP_SWIZZLE_128B;
    default: return CU_TENSOR_MAP_SWIZZLE_NONE;
    }
}

static bool find_encoder(TensorMapEncoder *encoder, hone_error *error)
{
    void *function = NULL;
    cudaError_t status =
        cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &function, 12000, cudaEnableDefault, NULL);
    encoder->encode = function;
    return cuda_succeeded(status, error, "look up cuTensorMapEncodeTiled") &&
           (function || error_set(error, "the NVIDIA driver has no cuTensorMapEncodeTiled"));
}

bool tensor_map_encode(TensorMapEncoder *encoder, const TensorMap *map, const Call *call,
                       CUtensorMap *encoded, hone_error *error)
{
    if (!encoder->encode && !find_encoder(encoder, error))
        return false;
    int width = dtype_bytes(map->dtype);
    cuuint64_t sizes[TENSOR_MAP_RANK] = {0}, strides[TENSOR_MAP_RANK] = {0};
    cuuint32_t box[TENSOR_MAP_RANK] = {0}, steps[TENSOR_MAP_RANK] = {0};
    for (int axis = 0; axis < map->rank; axis++) {
        sizes[axis] = sym_evaluate(map->sizes[axis], call->sizes);
        strides[axis] = axis ? sym_evaluate(map->strides[axis], call->sizes) * width : width;
        box[axis] = map->box[axis];
        steps[axis] = MAX(map->steps[axis], 1);
    }
    char *first = (char *)call->arguments[map->pointer] + sym_evaluate(map->offset, call->sizes) * width;
    CUtensorMapDataType type = map->tf32 ? CU_TENSOR_MAP_DATA_TYPE_TFLOAT32 : TYPE_OF_WIDTH[width];
    CUresult status = encoder->encode(encoded, type, map->rank, first, sizes, strides + 1, box, steps,
                                      CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle_of(map->swizzle_bytes),
                                      CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    /* The driver and the runtime number their errors alike. */
    return cuda_succeeded((cudaError_t)status, error, "encode a tensor map");
}
