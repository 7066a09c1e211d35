/* A strided array in host memory: a weight, or a value of the interpreter. */
#ifndef HONE_BASE_TENSOR_H
#define HONE_BASE_TENSOR_H

#include "base/arena.h"
#include "base/dtype.h"

enum { MAX_RANK = HONE_MAX_RANK };

typedef struct {
    void *data; /* element [0, ..., 0] */
    DType dtype;
    int rank;
    int64_t sizes[MAX_RANK], strides[MAX_RANK]; /* strides count elements */
} Tensor;

/* A dense, row-major tensor over `data`. */
Tensor tensor_dense(void *data, DType dtype, int rank, const int64_t *sizes);

/* The same, over new zeroed memory. */
Tensor tensor_allocate(Arena *arena, DType dtype, int rank, const int64_t *sizes);

int64_t tensor_count(const Tensor *tensor);

/* Elements from the first to the last, gaps included. The strides must not be negative. */
int64_t tensor_span(const Tensor *tensor);

/* Copies between tensors of equal sizes, converting as scalar_cast does. */
void tensor_copy(const Tensor *to, const Tensor *from);

/* Seeded values for a dense floating-point tensor. Element i depends only on the seed and i, and is
 * drawn in float32 and then rounded, so one seed gives the same weights in every type. */
typedef enum { RANDOM_NORMAL, RANDOM_UNIFORM } Distribution;

/* `a` and `b` are the mean and deviation, or the two bounds. */
void tensor_randomize(const Tensor *tensor, Distribution distribution, double a, double b, uint64_t seed);

#endif
