/* See ordered.h. Each works on dense copies of wide values. */
#include "graph/ordered.h"

#include <math.h>
#include <stdlib.h>

static Scalar *widened(Arena *scratch, const Tensor *x)
{
    Tensor wide = tensor_allocate(scratch, dtype_is_float(x->dtype) ? HONE_F64 : HONE_I64, x->rank, x->sizes);
    if (tensor_count(x))
        tensor_copy(&wide, x);
    return wide.data;
}

static void combine(Reducer reducer, DType dtype, Scalar *into, const Scalar *next, int64_t count)
{
    scalar_apply(reducer_info(reducer)->scalar, dtype, dtype, (const Scalar *[]){into, next}, count, into);
}

void ordered_scan(Arena *scratch, Reducer reducer, const Tensor *x, const Tensor *result)
{
    Scalar *totals = widened(scratch, x);
    int64_t length = x->sizes[1], width = x->sizes[2];
    for (int64_t row = 0; row < x->sizes[0] * length; row++)
        if (row % length)
            combine(reducer, result->dtype, totals + row * width, totals + (row - 1) * width, width);
    dtype_store(result->dtype, result->data, 1, tensor_count(result), totals);
}

void ordered_scatter(Arena *scratch, Reducer reducer, const Tensor *index, const Tensor *x,
                     const Tensor *result)
{
    const Scalar *places = widened(scratch, index), *values = widened(scratch, x);
    int64_t count = tensor_count(result), length = result->sizes[1], width = result->sizes[2];
    Scalar *totals = NEW_ARRAY(scratch, Scalar, count);
    for (int64_t i = 0; i < count; i++)
        totals[i] = reducer_identity(reducer, 0, result->dtype);
    for (int64_t row = 0; row < x->sizes[0] * x->sizes[1]; row++) {
        int64_t batch = row / x->sizes[1], place = places[row].integer;
        if (place >= 0 && place < length)
            combine(reducer, result->dtype, totals + (batch * length + place) * width, values + row * width,
                    width);
    }
    dtype_store(result->dtype, result->data, 1, count, totals);
}

typedef struct {
    Scalar value;
    int64_t position;
} Ranked;

static int compare_integers(int64_t a, int64_t b)
{
    return (a > b) - (a < b);
}

static int by_integer(const void *first, const void *second)
{
    const Ranked *a = first, *b = second;
    int order = compare_integers(a->value.integer, b->value.integer);
    return order ? order : compare_integers(a->position, b->position);
}

static int by_real(const void *first, const void *second)
{
    const Ranked *a = first, *b = second;
    double x = a->value.real, y = b->value.real;
    int order = isnan(x) || isnan(y) ? !isnan(y) - !isnan(x) : (x > y) - (x < y);
    return order ? order : compare_integers(a->position, b->position);
}

void ordered_sort(Arena *scratch, const Tensor *x, const Tensor *result)
{
    const Scalar *values = widened(scratch, x);
    int64_t length = x->sizes[1], *positions = result->data;
    Ranked *line = NEW_ARRAY(scratch, Ranked, length);
    for (int64_t start = 0; start < x->sizes[0] * length; start += length) {
        for (int64_t i = 0; i < length; i++)
            line[i] = (Ranked){values[start + i], i};
        qsort(line, (size_t)length, sizeof *line, dtype_is_float(x->dtype) ? by_real : by_integer);
        for (int64_t i = 0; i < length; i++)
            positions[start + i] = line[i].position;
    }
}
