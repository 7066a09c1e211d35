/* Encoding TMA descriptors, with a driver function that is reached without linking the driver. */
#ifndef HONE_CUDA_TENSOR_MAP_H
#define HONE_CUDA_TENSOR_MAP_H

#include <cuda.h>

#include "codegen/backend.h"

/* All zeros is ready for use. */
typedef struct {
    __typeof__(cuTensorMapEncodeTiled) *encode;
} TensorMapEncoder;

/* Describes `map` at a call's pointers and sizes. Reads outside the tensor give 0. */
bool tensor_map_encode(TensorMapEncoder *encoder, const TensorMap *map, const Call *call,
                       CUtensorMap *encoded, hone_error *error);

#endif
