/* See index.h. */
#include "ops/index.h"

#include "ops/reduce.h"
#include "ops/views.h"

static void assert_in_range(Graph *graph, Value index, Sym low, Sym size)
{
    Value least = ops_reduce(graph, REDUCE_MIN, index, ALL_AXES);
    Value greatest = ops_reduce(graph, REDUCE_MAX, index, ALL_AXES);
    Value above = ops_binary(graph, SCALAR_LE, ops_from_size(graph, low, HONE_I64), least);
    Value limit = ops_from_size(graph, size, HONE_I64), below = ops_binary(graph, SCALAR_LT, greatest, limit);
    Value holds = ops_binary(graph, SCALAR_AND, above, below),
          offender = ops_select(graph, below, least, greatest);
    ops_assert(graph, "index {} is out of bounds for an axis of size {}", (Value[]){holds, offender, limit},
               3);
}

Value ops_checked_index(Graph *graph, Value index, Sym size, bool from_end)
{
    DType dtype = ops_dtype(graph, index);
    if (dtype == HONE_BOOL || dtype == HONE_U8 || dtype_is_float(dtype))
        fail("indices must be signed integers, not %s", ops_describe(graph, index));
    index = ops_cast(graph, index, HONE_I64);
    Interval known = ops_known_range(graph, index);
    int64_t least_size = sym_bounds(size).low;
    if (known.high >= least_size || known.low < (from_end ? -least_size : 0))
        assert_in_range(graph, index, sym_scale(size, from_end ? -1 : 0), size);
    if (!from_end || known.low >= 0)
        return index;
    Value wrapped = ops_with_size(graph, SCALAR_ADD, index, size);
    return ops_select(graph, ops_with_constant(graph, SCALAR_LT, index, 0), wrapped, index);
}

/* Each element's position on one axis of a tensor of `sizes`. */
static Value coordinate(Graph *graph, Shape sizes, int axis)
{
    return ops_broadcast(graph, ops_along(graph, ops_iota(graph, sizes.items[axis]), axis, sizes.count),
                         sizes);
}

void ops_gather_indices(Graph *graph, Value x, int axis, Value index, Value *by_axis)
{
    Shape sizes = ops_shape(graph, index);
    bool fits = sizes.count == ops_rank(graph, x);
    for (int i = 0; i < sizes.count && fits; i++) {
        fits = i == axis || ops_assume_at_most(graph, sizes.items[i], ops_size(graph, x, i));
        by_axis[i] = i == axis ? index : coordinate(graph, sizes, i);
    }
    if (!fits)
        fail("cannot index %s at %s", ops_describe(graph, x), ops_describe(graph, index));
}

Value ops_gather(Graph *graph, Value x, int axis, Value index)
{
    Value operands[1 + MAX_RANK] = {x};
    ops_gather_indices(graph, x, axis, index, operands + 1);
    return graph_add(graph, OP_GATHER, operands, 1 + ops_rank(graph, x), NULL);
}

/* Where the indices' axes go: in the place of the indexed ones if those are neighbours, else first. */
static int place_of_indices(const Value *indices, int count)
{
    int first = -1;
    for (int i = 0; i < count; i++) {
        if (indices[i] && first >= 0 && !indices[i - 1])
            return 0;
        if (indices[i] && first < 0)
            first = i;
    }
    return MAX(first, 0);
}

Shape ops_index_indices(Graph *graph, Value x, const Value *indices, int count, Value *by_axis)
{
    Shape source = ops_shape(graph, x), picked = {0}, whole = {0};
    if (count > source.count || source.count == 0)
        fail("too many indices for %s", ops_describe(graph, x));
    for (int i = 0; i < source.count; i++) {
        if (i < count && indices[i])
            picked = ops_common_shape(graph, picked, ops_shape(graph, indices[i]));
        else
            shape_push(&whole, source.items[i]);
    }
    int place = place_of_indices(indices, count);
    Shape sizes =
        shape_join(shape_join(shape_part(whole, 0, place), picked), shape_part(whole, place, whole.count));
    for (int i = 0, next = 0; i < source.count; i++) {
        if (i < count && indices[i]) {
            int rank = ops_rank(graph, indices[i]);
            Value aligned =
                ops_reshape_axes(graph, indices[i], rank, rank, shape_filled(whole.count - place, 1));
            by_axis[i] = ops_broadcast(graph, aligned, sizes);
        } else {
            by_axis[i] = coordinate(graph, sizes, next < place ? next : next + picked.count);
            next++;
        }
    }
    return sizes;
}

Value ops_index(Graph *graph, Value x, const Value *indices, int count)
{
    Value operands[1 + MAX_RANK] = {x};
    ops_index_indices(graph, x, indices, count, operands + 1);
    return graph_add(graph, OP_GATHER, operands, 1 + ops_rank(graph, x), NULL);
}

Value ops_take(Graph *graph, Value x, int axis, Value index)
{
    Value indices[MAX_RANK] = {0};
    indices[axis] = index;
    return ops_index(graph, x, indices, axis + 1);
}

/* Brings positions on either side of [0, size) into it. */
static Value fold_inside(Graph *graph, Value position, Sym size, Edge edge)
{
    Sym last = sym_offset(size, -1);
    if (edge == EDGE_CIRCULAR)
        return ops_with_size(graph, SCALAR_REM, ops_with_size(graph, SCALAR_ADD, position, size), size);
    if (edge == EDGE_REPLICATE)
        return ops_with_size(graph, SCALAR_MIN, ops_with_constant(graph, SCALAR_MAX, position, 0), last);
    Value outward = ops_unary(graph, SCALAR_ABS, position);
    return ops_binary(graph, SCALAR_MIN, outward,
                      ops_sub(graph, ops_from_size(graph, sym_scale(last, 2), HONE_I64), outward));
}

Value ops_pad_edges(Graph *graph, Value x, Shape before, Shape after, Edge edge)
{
    for (int i = 0; i < before.count; i++) {
        int axis = ops_rank(graph, x) - before.count + i;
        Sym size = ops_size(graph, x, axis), widest = sym_max(before.items[i], after.items[i]);
        if (sym_is(before.items[i], 0) && sym_is(after.items[i], 0))
            continue;
        Sym needed = edge == EDGE_REPLICATE ? sym_const(1) : sym_offset(widest, edge == EDGE_REFLECT);
        if (!ops_assume_at_most(graph, needed, size))
            fail("axis %d of %s is too short for its padding", axis, ops_describe(graph, x));
        Value padded = ops_iota(graph, sym_add(size, sym_add(before.items[i], after.items[i])));
        Value position = ops_with_size(graph, SCALAR_SUB, padded, before.items[i]);
        x = ops_take(graph, x, axis, fold_inside(graph, position, size, edge));
    }
    return x;
}
