/* Making, copying and seeding host tensors. */
#include "base/tensor.h"

#include <math.h>

enum { RUN = 256 }; /* elements converted at a time */

Tensor tensor_dense(void *data, DType dtype, int rank, const int64_t *sizes)
{
    Tensor tensor = {.data = data, .dtype = dtype, .rank = rank};
    int64_t stride = 1;
    for (int i = rank - 1; i >= 0; i--) {
        tensor.sizes[i] = sizes[i];
        tensor.strides[i] = stride;
        if (__builtin_mul_overflow(stride, sizes[i], &stride))
            fail("a tensor has more than 2^63 elements");
    }
    return tensor;
}

Tensor tensor_allocate(Arena *arena, DType dtype, int rank, const int64_t *sizes)
{
    Tensor tensor = tensor_dense(NULL, dtype, rank, sizes);
    tensor.data = arena_allocate(arena, (size_t)tensor_count(&tensor), (size_t)dtype_bytes(dtype));
    return tensor;
}

int64_t tensor_count(const Tensor *tensor)
{
    uint64_t count = 1; /* unsigned, as huge sizes may come before a zero */
    for (int i = 0; i < tensor->rank; i++)
        count *= (uint64_t)tensor->sizes[i];
    return (int64_t)count;
}

int64_t tensor_span(const Tensor *tensor)
{
    if (tensor_count(tensor) == 0)
        return 0;
    int64_t last = 0;
    for (int i = 0; i < tensor->rank; i++)
        last += (tensor->sizes[i] - 1) * tensor->strides[i];
    return last + 1;
}

static char *advance(const Tensor *tensor, char *at, int64_t elements)
{
    return at + elements * dtype_bytes(tensor->dtype);
}

static void copy_row(const Tensor *to, char *target, const Tensor *from, char *source)
{
    int last = to->rank - 1;
    int64_t count = last < 0 ? 1 : to->sizes[last];
    int64_t to_stride = last < 0 ? 0 : to->strides[last], from_stride = last < 0 ? 0 : from->strides[last];
    for (int64_t done = 0; done < count; done += RUN) {
        Scalar values[RUN];
        int64_t run = MIN(RUN, count - done);
        dtype_load(from->dtype, advance(from, source, done * from_stride), from_stride, run, values);
        if (dtype_is_float(from->dtype) != dtype_is_float(to->dtype))
            for (int64_t i = 0; i < run; i++)
                values[i] = scalar_cast(values[i], from->dtype, to->dtype);
        dtype_store(to->dtype, advance(to, target, done * to_stride), to_stride, run, values);
    }
}

static void copy_from_axis(const Tensor *to, char *target, const Tensor *from, char *source, int axis)
{
    if (axis >= to->rank - 1) {
        copy_row(to, target, from, source);
        return;
    }
    for (int64_t i = 0; i < to->sizes[axis]; i++)
        copy_from_axis(to, advance(to, target, i * to->strides[axis]), from,
                       advance(from, source, i * from->strides[axis]), axis + 1);
}

void tensor_copy(const Tensor *to, const Tensor *from)
{
    if (tensor_count(to))
        copy_from_axis(to, to->data, from, from->data, 0);
}

/* SplitMix64's output function. */
static uint64_t scramble(uint64_t x)
{
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return x ^ x >> 31;
}

/* Two values from 64 random bits; normal ones by the Box-Muller transform. */
static void draw_pair(Distribution distribution, float a, float b, uint64_t bits, Scalar *pair)
{
    float u = (float)(bits >> 40) * 0x1p-24F, v = (float)(bits & 0xffffff) * 0x1p-24F;
    if (distribution == RANDOM_UNIFORM) {
        pair[0].real = a + (b - a) * u;
        pair[1].real = a + (b - a) * v;
        return;
    }
    float radius = b * sqrtf(-2 * logf(1 - u)), angle = 2 * (float)M_PI * v;
    pair[0].real = a + radius * cosf(angle);
    pair[1].real = a + radius * sinf(angle);
}

void tensor_randomize(const Tensor *tensor, Distribution distribution, double a, double b, uint64_t seed)
{
    uint64_t stream = scramble(seed);
    int64_t count = tensor_count(tensor);
    for (int64_t done = 0; done < count; done += RUN) {
        Scalar values[RUN];
        int64_t run = MIN(RUN, count - done);
        for (int64_t i = 0; i < run; i += 2)
            draw_pair(distribution, (float)a, (float)b,
                      scramble(stream + (uint64_t)(done + i + 1) * 0x9e3779b97f4a7c15), values + i);
        dtype_store(tensor->dtype, advance(tensor, tensor->data, done), 1, run, values);
    }
}
