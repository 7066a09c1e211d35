/* See reduce.h. */
#include "ops/reduce.h"

#include <math.h>

#include "ops/gradients.h"
#include "ops/pointwise.h"
#include "ops/views.h"

/* x's sizes, with 1 in place of those on `axes`. */
static Shape collapsed(const Graph *graph, Value x, Axes axes)
{
    Shape sizes = ops_shape(graph, x);
    for (int i = 0; i < sizes.count; i++)
        if (axes_have(axes, i))
            sizes.items[i] = sym_const(1);
    return sizes;
}

static Sym reduced_count(const Graph *graph, Value x, Axes axes)
{
    return shape_product(collapsed(graph, x, ~axes));
}

Value ops_keep_axes(Graph *graph, Value reduced, Value source, Axes axes)
{
    return ops_reshape(graph, reduced, collapsed(graph, source, axes));
}

/* Returns the last member of the reduced tuple. */
static Value reduce_tuple(Graph *graph, Reducer reducer, const Value *tuple, Axes axes)
{
    Shape listed = {0};
    for (int i = 0; i < ops_rank(graph, tuple[0]); i++)
        if (axes_have(axes, i))
            shape_push(&listed, sym_const(i));
    int width = reducer_info(reducer)->width;
    if (listed.count == 0)
        return tuple[width - 1];
    Attributes at = {.reducer = reducer, .axes = shape_syms(&listed)};
    return graph_add(graph, OP_REDUCE, tuple, width, &at) + (Value)width - 1;
}

Value ops_reduce(Graph *graph, Reducer reducer, Value x, Axes axes)
{
    DType dtype = ops_dtype(graph, x);
    if (!(axes & axes_between(0, ops_rank(graph, x))))
        return x;
    if (reducer == REDUCE_SUM || reducer == REDUCE_PROD)
        x = ops_cast(graph, x, dtype == HONE_BOOL ? HONE_I64 : dtype_arithmetic(dtype));
    return ops_cast(graph, reduce_tuple(graph, reducer, &x, axes), dtype);
}

static Value reduce_keeping(Graph *graph, Reducer reducer, Value x, Axes axes)
{
    return ops_keep_axes(graph, ops_reduce(graph, reducer, x, axes), x, axes);
}

Value ops_reduce_positions(Graph *graph, Reducer reducer, Value x, Value positions, Axes axes)
{
    return reduce_tuple(graph, reducer, (Value[]){x, ops_broadcast(graph, positions, ops_shape(graph, x))},
                        axes);
}

static Value row_major_positions(Graph *graph, Value x, Axes axes)
{
    return ops_reshape(graph, ops_iota(graph, reduced_count(graph, x, axes)), collapsed(graph, x, ~axes));
}

Value ops_find_extreme(Graph *graph, Reducer reducer, Value x, Axes axes)
{
    return ops_reduce_positions(graph, reducer, x, row_major_positions(graph, x, axes), axes);
}

Value ops_pick_extreme(Graph *graph, Reducer reducer, Value x, Value positions, Axes axes)
{
    Value extreme = ops_reduce(graph, reducer, x, axes);
    if (extreme == x)
        return x;
    Value place = ops_reduce_positions(graph, reducer == REDUCE_MAX ? REDUCE_ARGMAX : REDUCE_ARGMIN, x,
                                       positions ? positions : row_major_positions(graph, x, axes), axes);
    return ops_derive_as(graph, extreme, graph_node(graph, place)->result);
}

void ops_require_elements(Graph *graph, Value x, Axes axes)
{
    if (!ops_assume_at_most(graph, sym_const(1), reduced_count(graph, x, axes)))
        fail("%s has no elements on the reduced axes", ops_describe(graph, x));
}

static Value widen_floating(Graph *graph, Value x)
{
    if (!dtype_is_float(ops_dtype(graph, x)))
        fail("expected a floating-point tensor, but got %s", ops_describe(graph, x));
    return ops_widen(graph, x);
}

Value ops_mean(Graph *graph, Value x, Axes axes)
{
    Value sum = ops_reduce(graph, REDUCE_SUM, widen_floating(graph, x), axes);
    Value mean = ops_with_size(graph, SCALAR_DIV, sum, reduced_count(graph, x, axes));
    return ops_cast(graph, mean, ops_dtype(graph, x));
}

Moments ops_moments(Graph *graph, Value x, Axes axes, double correction)
{
    x = widen_floating(graph, x);
    Value mean = ops_keep_axes(graph, ops_mean(graph, x, axes), x, axes);
    Value centered = ops_sub(graph, x, mean);
    Value squares = ops_reduce(graph, REDUCE_SUM, ops_mul(graph, centered, centered), axes);
    Value count = ops_from_size(graph, reduced_count(graph, x, axes), ops_dtype(graph, x));
    if (correction != 0)
        count =
            ops_with_constant(graph, SCALAR_MAX, ops_with_constant(graph, SCALAR_SUB, count, correction), 0);
    return (Moments){mean, centered, ops_keep_axes(graph, ops_div(graph, squares, count), x, axes)};
}

Value ops_log_sum_exp(Graph *graph, Value x, Axes axes)
{
    DType result = dtype_floating(ops_dtype(graph, x));
    x = ops_widen(graph, ops_cast(graph, x, result));
    Value peak = ops_detach(graph, ops_reduce(graph, REDUCE_MAX, x, axes)), zero = ops_constant(graph, x, 0);
    peak = ops_select(graph, ops_is_infinite(graph, peak), zero, peak);
    Value powers = ops_unary(graph, SCALAR_EXP, ops_sub(graph, x, ops_keep_axes(graph, peak, x, axes)));
    Value logarithm = ops_unary(graph, SCALAR_LOG, ops_reduce(graph, REDUCE_SUM, powers, axes));
    return ops_cast(graph, ops_add(graph, logarithm, peak), result);
}

static Value raise(Graph *graph, Value x, double exponent)
{
    return ops_power(graph, operand_tensor(graph, x), operand_known(HONE_F64, (Scalar){.real = exponent}));
}

Value ops_vector_norm(Graph *graph, Value x, Axes axes, double order)
{
    Value size = ops_unary(graph, SCALAR_ABS, widen_floating(graph, x)), norm;
    if (isinf(order)) {
        ops_require_elements(graph, x, axes);
        norm = ops_reduce(graph, order > 0 ? REDUCE_MAX : REDUCE_MIN, size, axes);
    } else if (order == 0) {
        Value nonzero = ops_with_constant(graph, SCALAR_NE, size, 0);
        norm = ops_reduce(graph, REDUCE_SUM, ops_cast(graph, nonzero, HONE_I64), axes);
    } else {
        Value sum = ops_reduce(graph, REDUCE_SUM, raise(graph, ops_flat_at_zero(graph, size), order), axes);
        norm = raise(graph, ops_flat_at_zero(graph, sum), 1 / order);
    }
    return ops_cast(graph, norm, ops_dtype(graph, x));
}

static Value replace(Graph *graph, Value x, double old, double new)
{
    Value found = ops_with_constant(graph, SCALAR_EQ, x, old);
    return ops_select(graph, found, ops_constant(graph, x, new), x);
}

/* The change of y with x, in terms of y alone, so that the backward pass needs nothing else. */
static Value softmax_tangent(Graph *graph, Value x, Value y, Axes axes, SoftmaxForm form)
{
    Value shares = ops_detach(graph, form == SOFTMAX_LOG ? ops_unary(graph, SCALAR_EXP, y) : y);
    Value centered = ops_sub(graph, x, reduce_keeping(graph, REDUCE_SUM, ops_mul(graph, shares, x), axes));
    return form == SOFTMAX_LOG ? centered : ops_mul(graph, shares, centered);
}

Value ops_softmax(Graph *graph, Value x, int axis, SoftmaxForm form)
{
    Axes axes = axes_between(axis, axis + 1);
    Value wide = widen_floating(graph, x), peak = reduce_keeping(graph, REDUCE_MAX, wide, axes);
    if (form == SOFTMAX_MASKED)
        peak = replace(graph, peak, -INFINITY, 0);
    Value shifted = ops_sub(graph, wide, peak), powers = ops_unary(graph, SCALAR_EXP, shifted);
    Value sum = reduce_keeping(graph, REDUCE_SUM, powers, axes);
    if (form == SOFTMAX_MASKED)
        sum = replace(graph, sum, 0, 1);
    Value result = form == SOFTMAX_LOG ? ops_sub(graph, shifted, ops_unary(graph, SCALAR_LOG, sum))
                                       : ops_mul(graph, powers, ops_reciprocal(graph, sum));
    result = ops_derive_as(graph, result, softmax_tangent(graph, wide, result, axes, form));
    return ops_cast(graph, result, ops_dtype(graph, x));
}
