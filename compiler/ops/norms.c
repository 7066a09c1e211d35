/* See norms.h. */
#include "ops/norms.h"

#include "ops/gradients.h"
#include "ops/pointwise.h"
#include "ops/reduce.h"
#include "ops/views.h"

/* Parameters may be f32 where x is a half type. */
static Value in_type_of(Graph *graph, Value parameter, Value x)
{
    return parameter ? ops_cast(graph, parameter, dtype_arithmetic(ops_dtype(graph, x))) : 0;
}

Value ops_per_channel(Graph *graph, Value vector, Value x)
{
    if (!vector)
        return 0;
    if (!ops_assume_equal(graph, type_count(graph_type(graph, vector)), ops_size(graph, x, 1)))
        fail("%s does not have one value for each channel of %s", ops_describe(graph, vector),
             ops_describe(graph, x));
    return ops_along(graph, in_type_of(graph, vector, x), 1, ops_rank(graph, x));
}

static Value scale_and_shift(Graph *graph, Value x, Value scale, Value shift, DType result)
{
    if (scale)
        x = ops_mul(graph, x, in_type_of(graph, scale, x));
    if (shift)
        x = ops_add(graph, x, in_type_of(graph, shift, x));
    return ops_cast(graph, x, result);
}

static Value scale_and_shift_channels(Graph *graph, Value x, Value scale, Value shift, DType result)
{
    scale = ops_per_channel(graph, scale, x);
    return scale_and_shift(graph, x, scale, ops_per_channel(graph, shift, x), result);
}

static Value inverse_deviation(Graph *graph, Value variance, double epsilon)
{
    return ops_rsqrt(graph, ops_with_constant(graph, SCALAR_ADD, variance, epsilon));
}

static Value mean_keeping(Graph *graph, Value x, Axes axes)
{
    return ops_keep_axes(graph, ops_mean(graph, x, axes), x, axes);
}

/* The change of y with x. Its gradient takes two independent sums, where the derived one takes a chain. */
static Value standard_tangent(Graph *graph, Value x, Value y, Value inverse, Axes axes)
{
    y = ops_detach(graph, y);
    Value scaled = ops_mul(graph, ops_widen(graph, x), ops_detach(graph, inverse));
    Value along_y = ops_mul(graph, y, mean_keeping(graph, ops_mul(graph, y, scaled), axes));
    return ops_sub(graph, ops_sub(graph, scaled, mean_keeping(graph, scaled, axes)), along_y);
}

static Normalized standardize(Graph *graph, Value x, Axes axes, double epsilon)
{
    Moments moments = ops_moments(graph, x, axes, 0);
    Value inverse = inverse_deviation(graph, moments.variance, epsilon);
    Value y = ops_mul(graph, moments.centered, inverse);
    return (Normalized){ops_derive_as(graph, y, standard_tangent(graph, x, y, inverse, axes)), moments.mean,
                        inverse};
}

Value ops_batch_norm(Graph *graph, Value x, Value mean, Value variance, Norm norm)
{
    Value scale = inverse_deviation(graph, in_type_of(graph, variance, x), norm.epsilon);
    if (norm.weight)
        scale = ops_mul(graph, scale, in_type_of(graph, norm.weight, x));
    Value offset = ops_mul(graph, in_type_of(graph, mean, x), scale);
    Value shift = norm.bias ? ops_sub(graph, in_type_of(graph, norm.bias, x), offset)
                            : ops_unary(graph, SCALAR_NEG, offset);
    return scale_and_shift_channels(graph, ops_widen(graph, x), scale, shift, ops_dtype(graph, x));
}

Value ops_channel_norm(Graph *graph, Value x, Axes axes, Norm norm)
{
    Value standard = standardize(graph, x, axes, norm.epsilon).result;
    return scale_and_shift_channels(graph, standard, norm.weight, norm.bias, ops_dtype(graph, x));
}

void ops_update_statistics(Graph *graph, Value x, double momentum, Value running[2])
{
    Moments moments = ops_moments(graph, x, ~axes_between(1, 2), 1);
    const Value batch[] = {moments.mean, moments.variance};
    for (int i = 0; i < COUNT_OF(batch); i++) {
        Value kept =
            ops_with_constant(graph, SCALAR_MUL, ops_per_channel(graph, running[i], x), 1 - momentum);
        Value blend = ops_add(graph, kept, ops_with_constant(graph, SCALAR_MUL, batch[i], momentum));
        blend = ops_cast(graph, ops_reshape(graph, blend, ops_shape(graph, running[i])),
                         ops_dtype(graph, running[i]));
        running[i] = ops_detach(graph, blend);
    }
}

static Axes last_axes(Graph *graph, Value x, Shape sizes)
{
    int rank = ops_rank(graph, x), first = rank - sizes.count;
    for (int i = 0; i < sizes.count; i++)
        if (!ops_assume_equal(graph, ops_size(graph, x, first + i), sizes.items[i]))
            fail("%s does not end with the normalised sizes", ops_describe(graph, x));
    return axes_between(first, rank);
}

Normalized ops_layer_norm(Graph *graph, Value x, Shape sizes, Norm norm)
{
    Normalized layer = standardize(graph, x, last_axes(graph, x, sizes), norm.epsilon);
    layer.result = scale_and_shift(graph, layer.result, norm.weight, norm.bias, ops_dtype(graph, x));
    return layer;
}

Value ops_rms_norm(Graph *graph, Value x, Shape sizes, Norm norm)
{
    Axes axes = last_axes(graph, x, sizes);
    Value wide = ops_widen(graph, x);
    Value power = mean_keeping(graph, ops_mul(graph, wide, wide), axes);
    Value unit = ops_mul(graph, wide, inverse_deviation(graph, power, norm.epsilon));
    return scale_and_shift(graph, unit, norm.weight, norm.bias, ops_dtype(graph, x));
}

Normalized ops_group_norm(Graph *graph, Value x, Sym groups, Norm norm)
{
    Value grouped = ops_reshape_axes(graph, x, 1, 2, (Shape){2, {groups, sym_const(-1)}});
    int rank = ops_rank(graph, grouped);
    Normalized group = standardize(graph, grouped, axes_between(2, rank), norm.epsilon);
    Value standard = ops_reshape(graph, group.result, ops_shape(graph, x));
    group.result = scale_and_shift_channels(graph, standard, norm.weight, norm.bias, ops_dtype(graph, x));
    return group;
}

Value ops_weight_norm(Graph *graph, Value direction, Value length, Axes axes)
{
    Value wide = ops_widen(graph, direction);
    Value norm = ops_keep_axes(graph, ops_vector_norm(graph, wide, axes, 2), wide, axes);
    return scale_and_shift(graph, wide, ops_div(graph, in_type_of(graph, length, wide), norm), 0,
                           ops_dtype(graph, direction));
}
