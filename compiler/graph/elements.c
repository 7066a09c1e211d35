/* Maps, reductions and gathers, in runs of wide values. See elements.h. */
#include "graph/elements.h"

#include <math.h>
#include <stdalign.h>
#include <string.h>

Tensor elements_merge_axes(const Tensor *tensor)
{
    Tensor merged = {tensor->data, tensor->dtype, 1, {1}, {1}};
    for (int axis = 0; axis < tensor->rank; axis++) {
        int64_t size = tensor->sizes[axis], stride = tensor->strides[axis];
        int last = merged.rank - 1;
        if (size == 1)
            continue;
        if (merged.sizes[last] == 1 || merged.strides[last] == size * stride)
            size *= merged.sizes[last];
        else
            last = merged.rank++;
        merged.sizes[last] = size;
        merged.strides[last] = stride;
    }
    return merged;
}

void *elements_at(const Tensor *tensor, int64_t offset)
{
    return (char *)tensor->data + offset * dtype_bytes(tensor->dtype);
}

/* Inlined for each width, so that the copies are single moves. Zero bits are 0 in every type. */
__attribute__((always_inline)) static inline void pick_bytes(char *to, const char *from, int64_t base,
                                                             const int64_t *offsets, int count, int64_t bytes)
{
    for (int i = 0; i < count; i++) {
        if (offsets[i] == NO_ELEMENT)
            memset(to + i * bytes, 0, (size_t)bytes);
        else
            memcpy(to + i * bytes, from + (base + offsets[i]) * bytes, (size_t)bytes);
    }
}

void elements_pick(const Tensor *tensor, int64_t base, const int64_t *offsets, int count, Scalar *values)
{
    char narrow[ELEMENT_RUN * sizeof(float)];
    switch (dtype_bytes(tensor->dtype)) {
    case 1: pick_bytes(narrow, tensor->data, base, offsets, count, 1); break;
    case 2: pick_bytes(narrow, tensor->data, base, offsets, count, 2); break;
    case 4: pick_bytes(narrow, tensor->data, base, offsets, count, 4); break;
    default: pick_bytes((char *)values, tensor->data, base, offsets, count, 8); return;
    }
    dtype_load(tensor->dtype, narrow, 1, count, values);
}

/* ---- Reading a tensor in row-major order ---- */

typedef struct {
    Tensor tensor;
    int64_t index[MAX_RANK], offset; /* of the next element */
    Scalar buffer[ELEMENT_RUN];
} Reader;

/* Whether elements that are adjacent in memory can serve as an array of Scalar. */
static bool is_wide(const Tensor *tensor)
{
    return dtype_bytes(tensor->dtype) == sizeof(Scalar) && (uintptr_t)tensor->data % alignof(Scalar) == 0;
}

static void reader_start(Reader *reader, const Tensor *tensor)
{
    reader->tensor = elements_merge_axes(tensor);
    memset(reader->index, 0, sizeof reader->index);
    reader->offset = 0;
}

/* Moves on by `count` elements, at most to the start of the next row. */
static void reader_advance(Reader *reader, int64_t count)
{
    const Tensor *tensor = &reader->tensor;
    for (int axis = tensor->rank - 1; axis >= 0; axis--, count = 1) {
        reader->index[axis] += count;
        reader->offset += count * tensor->strides[axis];
        if (reader->index[axis] < tensor->sizes[axis])
            return;
        reader->offset -= reader->index[axis] * tensor->strides[axis];
        reader->index[axis] = 0;
    }
}

/* The next `count` values, valid until the next call. */
static const Scalar *reader_next(Reader *reader, int64_t count)
{
    const Tensor *tensor = &reader->tensor;
    int last = tensor->rank - 1;
    for (int64_t done = 0, run; done < count; done += run) {
        const void *row = elements_at(tensor, reader->offset);
        run = MIN(count - done, tensor->sizes[last] - reader->index[last]);
        reader_advance(reader, run);
        if (run == count && tensor->strides[last] == 1 && is_wide(tensor))
            return row;
        dtype_load(tensor->dtype, row, tensor->strides[last], run, reader->buffer + done);
    }
    return reader->buffer;
}

/* ---- Maps and gathers ---- */

void elements_map(ScalarOp op, const Tensor *operands, const Tensor *result)
{
    int arity = scalar_info(op)->arity;
    Reader readers[MAX_ARITY];
    for (int i = 0; i < arity; i++)
        reader_start(&readers[i], &operands[i]);
    for (int64_t done = 0, count = tensor_count(result); done < count; done += ELEMENT_RUN) {
        int64_t run = MIN(ELEMENT_RUN, count - done);
        const Scalar *values[MAX_ARITY];
        for (int i = 0; i < arity; i++)
            values[i] = reader_next(&readers[i], run);
        Scalar buffer[ELEMENT_RUN], *target = is_wide(result) ? elements_at(result, done) : buffer;
        scalar_apply(op, operands[arity - 1].dtype, result->dtype, values, run, target);
        if (target == buffer)
            dtype_store(result->dtype, elements_at(result, done), 1, run, buffer);
    }
}

void elements_gather(const Tensor *x, const Tensor *indices, const Tensor *result)
{
    Reader readers[MAX_RANK];
    for (int axis = 0; axis < x->rank; axis++)
        reader_start(&readers[axis], &indices[axis]);
    for (int64_t done = 0, count = tensor_count(result); done < count; done += ELEMENT_RUN) {
        int run = (int)MIN(ELEMENT_RUN, count - done);
        int64_t offsets[ELEMENT_RUN] = {0};
        for (int axis = 0; axis < x->rank; axis++) {
            const Scalar *index = reader_next(&readers[axis], run);
            for (int i = 0; i < run; i++) {
                bool inside =
                    offsets[i] != NO_ELEMENT && index[i].integer >= 0 && index[i].integer < x->sizes[axis];
                offsets[i] = inside ? offsets[i] + index[i].integer * x->strides[axis] : NO_ELEMENT;
            }
        }
        Scalar values[ELEMENT_RUN];
        elements_pick(x, 0, offsets, run, values);
        dtype_store(result->dtype, elements_at(result, done), 1, run, values);
    }
}

/* ---- Reductions ---- */

/* A run of accumulators, or lanes, for each member of the tuple. */
typedef struct {
    Reducer reducer;
    int width;
    const Tensor *results;
    Reader readers[MAX_TUPLE];
    Scalar lanes[MAX_TUPLE][ELEMENT_RUN];
} Reduction;

/* Negative, zero or positive as `a` is a worse, an equal or a better extreme than `b`. */
static int compare_extremes(Reducer reducer, bool real, Scalar a, Scalar b)
{
    if (real && (isnan(a.real) || isnan(b.real)))
        return !isnan(b.real) - !isnan(a.real);
    int order =
        real ? (a.real > b.real) - (a.real < b.real) : (a.integer > b.integer) - (a.integer < b.integer);
    return reducer == REDUCE_ARGMAX ? order : -order;
}

/* Combines `count` tuples into as many lanes. */
static void combine(Reduction *reduction, const Scalar *values, const Scalar *positions, int64_t count)
{
    DType dtype = reduction->results[0].dtype;
    Scalar *best = reduction->lanes[0], *best_positions = reduction->lanes[1];
    if (!positions) {
        scalar_apply(reducer_info(reduction->reducer)->scalar, dtype, dtype, (const Scalar *[]){best, values},
                     count, best);
        return;
    }
    bool real = dtype_is_float(dtype);
    for (int64_t i = 0; i < count; i++) {
        int order = compare_extremes(reduction->reducer, real, values[i], best[i]);
        if (order > 0 || (order == 0 && positions[i].integer < best_positions[i].integer)) {
            best[i] = values[i];
            best_positions[i] = positions[i];
        }
    }
}

static void combine_next(Reduction *reduction, int64_t count)
{
    combine(reduction, reader_next(&reduction->readers[0], count),
            reduction->width == 2 ? reader_next(&reduction->readers[1], count) : NULL, count);
}

static void clear_lanes(Reduction *reduction)
{
    for (int member = 0; member < reduction->width; member++) {
        Scalar identity = reducer_identity(reduction->reducer, member, reduction->results[member].dtype);
        for (int i = 0; i < ELEMENT_RUN; i++)
            reduction->lanes[member][i] = identity;
    }
}

static void store_lanes(const Reduction *reduction, int64_t first, int64_t count)
{
    for (int member = 0; member < reduction->width; member++) {
        const Tensor *result = &reduction->results[member];
        dtype_store(result->dtype, elements_at(result, first), 1, count, reduction->lanes[member]);
    }
}

/* The axes of `tensor` that are in the set. */
static Tensor keep_axes(const Tensor *tensor, AxisSet axes)
{
    Tensor kept = {tensor->data, tensor->dtype};
    for (int axis = 0; axis < tensor->rank; axis++) {
        if (axes & AXIS_BIT(axis)) {
            kept.sizes[kept.rank] = tensor->sizes[axis];
            kept.strides[kept.rank++] = tensor->strides[axis];
        }
    }
    return kept;
}

/* Each result's terms are spread over all lanes, which are then combined pairwise. */
static void reduce_long(Reduction *reduction, AxisSet axes, const Tensor *operands, int64_t terms)
{
    for (int member = 0; member < reduction->width; member++) {
        Tensor ordered = keep_axes(&operands[member], ~axes), inner = keep_axes(&operands[member], axes);
        for (int i = 0; i < inner.rank; i++) {
            ordered.sizes[ordered.rank] = inner.sizes[i];
            ordered.strides[ordered.rank++] = inner.strides[i];
        }
        reader_start(&reduction->readers[member], &ordered);
    }
    for (int64_t result = 0, count = tensor_count(reduction->results); result < count; result++) {
        clear_lanes(reduction);
        for (int64_t done = 0; done < terms; done += ELEMENT_RUN)
            combine_next(reduction, MIN(ELEMENT_RUN, terms - done));
        for (int half = ELEMENT_RUN / 2; half; half /= 2)
            combine(reduction, reduction->lanes[0] + half,
                    reduction->width == 2 ? reduction->lanes[1] + half : NULL, half);
        store_lanes(reduction, result, 1);
    }
}

/* Writes the offsets of a reader's next `count` elements. */
static void next_offsets(Reader *reader, int64_t count, int64_t *offsets)
{
    for (int64_t i = 0; i < count; i++) {
        offsets[i] = reader->offset;
        reader_advance(reader, 1);
    }
}

/* Each lane holds one result, and takes its few terms in turn. */
static void reduce_short(Reduction *reduction, AxisSet axes, const Tensor *operands, int64_t terms)
{
    int64_t term_offsets[MAX_TUPLE][ELEMENT_RUN] = {0}, lane_offsets[MAX_TUPLE][ELEMENT_RUN] = {0};
    Reader *readers = reduction->readers;
    for (int member = 0; member < reduction->width; member++) {
        Tensor outer = keep_axes(&operands[member], ~axes), inner = keep_axes(&operands[member], axes);
        reader_start(&readers[member], &inner);
        next_offsets(&readers[member], terms, term_offsets[member]);
        reader_start(&readers[member], &outer);
    }
    for (int64_t done = 0, count = tensor_count(reduction->results); done < count; done += ELEMENT_RUN) {
        int run = (int)MIN(ELEMENT_RUN, count - done);
        clear_lanes(reduction);
        for (int member = 0; member < reduction->width; member++)
            next_offsets(&readers[member], run, lane_offsets[member]);
        for (int64_t term = 0; term < terms; term++) {
            for (int member = 0; member < reduction->width; member++)
                elements_pick(&operands[member], term_offsets[member][term], lane_offsets[member], run,
                              readers[member].buffer);
            combine(reduction, readers[0].buffer, reduction->width == 2 ? readers[1].buffer : NULL, run);
        }
        store_lanes(reduction, done, run);
    }
}

void elements_reduce(Reducer reducer, AxisSet axes, const Tensor *operands, const Tensor *results)
{
    Reduction reduction = {reducer, reducer_info(reducer)->width, results};
    int64_t terms = tensor_count(operands) / tensor_count(results);
    if (terms < ELEMENT_RUN)
        reduce_short(&reduction, axes, operands, terms);
    else
        reduce_long(&reduction, axes, operands, terms);
}
