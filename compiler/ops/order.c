/* See order.h. */
#include "ops/order.h"

#include "ops/index.h"
#include "ops/pointwise.h"
#include "ops/reduce.h"
#include "ops/scatter.h"
#include "ops/views.h"

/* [what comes before the axis, the axis, what comes after it]. A 0-d tensor is a line of one. */
static Value as_lines(Graph *graph, Value x, int axis)
{
    Shape sizes = shape_join(ops_shape(graph, x), shape_filled(ops_rank(graph, x) == 0, 1));
    return ops_reshape(graph, x,
                       (Shape){3,
                               {shape_product(shape_part(sizes, 0, axis)), sizes.items[axis],
                                shape_product(shape_part(sizes, axis + 1, sizes.count))}});
}

Value ops_scan(Graph *graph, Reducer reducer, Value x, int axis)
{
    Value lines = as_lines(graph, ops_to_arithmetic(graph, x), axis);
    Value totals = graph_add(graph, OP_SCAN, &lines, 1, &(Attributes){.reducer = reducer});
    return ops_cast(graph, ops_reshape(graph, totals, ops_shape(graph, x)), ops_dtype(graph, x));
}

Value ops_scan_positions(Graph *graph, Value x, Value running, int axis)
{
    Value leads =
        ops_binary(graph, SCALAR_OR, ops_binary(graph, SCALAR_EQ, x, running), ops_is_nan(graph, x));
    leads = as_lines(graph, leads, axis);
    Value positions = ops_along(graph, ops_iota(graph, ops_size(graph, leads, 1)), 1, 3);
    positions = ops_select(graph, leads, positions, ops_constant(graph, positions, 0));
    return ops_reshape(graph, ops_scan(graph, REDUCE_MAX, positions, 1), ops_shape(graph, x));
}

/* A descending order is the reverse of the reversed line's, which keeps equals as they were. */
Value ops_sort_order(Graph *graph, Value x, int axis, bool descending)
{
    int rank = ops_rank(graph, x);
    if (rank == 0)
        return ops_from_size(graph, sym_const(0), HONE_I64);
    Value moved = ops_transpose(graph, ops_dtype(graph, x) == HONE_BOOL ? ops_cast(graph, x, HONE_U8) : x,
                                axis, rank - 1);
    Shape sizes = ops_shape(graph, moved);
    Sym length = sizes.items[rank - 1];
    Axes reversed = descending ? axes_between(1, 2) : 0;
    Value lines =
        ops_reshape(graph, moved, (Shape){2, {shape_product(shape_part(sizes, 0, rank - 1)), length}});
    lines = ops_flip(graph, lines, reversed);
    Value order = ops_flip(graph, graph_add(graph, OP_SORT, &lines, 1, NULL), reversed);
    if (descending)
        order = ops_sub(graph, ops_from_size(graph, sym_offset(length, -1), HONE_I64), order);
    return ops_transpose(graph, ops_reshape(graph, order, sizes), axis, rank - 1);
}

/* A binary search, unrolled for the longest that the axis may be. */
Value ops_search(Graph *graph, Value sorted, Value values, bool right)
{
    int last = ops_rank(graph, sorted) - 1;
    Sym length = ops_size(graph, sorted, last);
    int64_t longest = MIN(sym_bounds(length).high, INT32_MAX);
    if (!ops_assume_at_most(graph, length, sym_const(longest)))
        fail("%s is too long to search", ops_describe(graph, sorted));
    Value found =
        ops_broadcast(graph, ops_from_size(graph, sym_const(0), HONE_I64), ops_shape(graph, values));
    for (int64_t step = (int64_t)1 << 30; step; step /= 2) {
        if (step > longest)
            continue;
        Value probe = ops_with_size(graph, SCALAR_ADD, found, sym_const(step - 1));
        Value element = last ? ops_gather(graph, sorted, last, probe) : ops_take(graph, sorted, 0, probe);
        Value stays =
            ops_binary(graph, SCALAR_OR, ops_binary(graph, right ? SCALAR_LT : SCALAR_LE, values, element),
                       ops_binary(graph, SCALAR_LE, ops_from_size(graph, length, HONE_I64), probe));
        found = ops_select(graph, stays, found, ops_with_constant(graph, SCALAR_ADD, probe, 1));
    }
    return found;
}

/* ---- Sizes that depend on data ---- */

Sym ops_item(Graph *graph, Value number, Interval range)
{
    enum { GUESS = 64 };
    return graph_add_item(graph, number, range, GUESS);
}

Sym ops_nonzero(Graph *graph, Value x, Value *coordinates)
{
    Shape sizes = ops_shape(graph, x);
    Sym elements = shape_product(sizes);
    Value mask = ops_cast(graph, ops_reshape(graph, x, (Shape){1, {elements}}), HONE_BOOL);
    Value order = ops_sort_order(graph, ops_unary(graph, SCALAR_NOT, mask), 0, false);
    Value found = ops_reduce(graph, REDUCE_SUM, ops_cast(graph, mask, HONE_I64), ALL_AXES);
    Sym count = graph_add_item(graph, found, (Interval){0, sym_bounds(elements).high},
                               MAX(sym_hint(elements) / 2, 2));
    Value rest = ops_narrow(graph, order, 0, sym_const(0), count);
    for (int axis = sizes.count - 1; axis >= 0; axis--) {
        coordinates[axis] = axis ? ops_with_size(graph, SCALAR_REM, rest, sizes.items[axis]) : rest;
        rest = ops_with_size(graph, SCALAR_DIV, rest, sizes.items[axis]);
    }
    return count;
}

/* A vector of integers as i64, asserting that none is negative. */
static Value natural_numbers(Graph *graph, Value x, const char *what)
{
    if (ops_rank(graph, x) != 1 || scalar_kind(ops_dtype(graph, x)) != TAKES_INTEGER)
        fail("%s must be a vector of integers, not %s", what, ops_describe(graph, x));
    x = ops_cast(graph, x, HONE_I64);
    Value least = ops_reduce(graph, REDUCE_MIN, x, ALL_AXES);
    ops_assert(graph, arena_printf(graph->arena, "%s must not be negative, but one is {}", what),
               (Value[]){ops_binary(graph, SCALAR_LE, ops_constant(graph, x, 0), least), least}, 2);
    return x;
}

static Value ones_like(Graph *graph, Value x)
{
    return ops_broadcast(graph, ops_constant(graph, x, 1), ops_shape(graph, x));
}

/* A position is the number of runs that have ended. */
Value ops_repeat_positions(Graph *graph, Value times, Sym total)
{
    times = natural_numbers(graph, times, "the repeats");
    Value sum = ops_reduce(graph, REDUCE_SUM, times, ALL_AXES);
    if (total) {
        Value stated = ops_from_size(graph, total, HONE_I64);
        ops_assert(graph, "the repeats add up to {}, but output_size is {}",
                   (Value[]){ops_binary(graph, SCALAR_EQ, sum, stated), sum, stated}, 3);
    } else {
        total = ops_item(graph, sum, (Interval){0, INT64_MAX});
    }
    Value ends = ops_scan(graph, REDUCE_SUM, times, 0);
    Value ending = ops_scatter(graph, REDUCE_SUM, (Shape){1, {total}}, &ends, ones_like(graph, ends));
    return ops_scan(graph, REDUCE_SUM, ending, 0);
}

Value ops_count_values(Graph *graph, Value x, Value weights, Sym least_length)
{
    x = natural_numbers(graph, x, "the numbers to count");
    Value needed = ops_with_constant(graph, SCALAR_ADD, ops_reduce(graph, REDUCE_MAX, x, ALL_AXES), 1);
    needed = ops_with_size(graph, SCALAR_MAX, needed, sym_max(least_length, sym_const(0)));
    Shape length = {1, {ops_item(graph, needed, (Interval){0, INT64_MAX})}};
    return ops_scatter(graph, REDUCE_SUM, length, &x,
                       weights ? ops_broadcast(graph, weights, ops_shape(graph, x)) : ones_like(graph, x));
}
