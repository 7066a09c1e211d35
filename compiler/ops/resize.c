/* See resize.h. Axes are resampled one at a time. Positions are computed in PyTorch's types and order,
 * since rounding decides which element is nearest. */
#include "ops/resize.h"

#include <math.h>

#include "ops/index.h"
#include "ops/views.h"

enum { EXACT_DENOMINATOR = 1024 };
static const double CUBIC_SLOPE = -0.75;

Sym ops_scaled_size(Graph *graph, Sym size, double factor)
{
    double example = floor((double)sym_hint(size) * factor), numerator = factor * EXACT_DENOMINATOR;
    if (!(factor > 0 && numerator < 0x1p40 && example < 0x1p60))
        fail("cannot resize by a factor of %g", factor);
    if (numerator == floor(numerator))
        return sym_div(sym_scale(size, (int64_t)numerator), sym_const(EXACT_DENOMINATOR));
    ops_fix_size(graph, size); /* the algebra cannot follow the rounding */
    return sym_const((int64_t)example);
}

/* Source elements per result element, on resized axis i. */
static Value source_step(Graph *graph, const Resize *resize, int i, Sym source, DType dtype)
{
    Sym result = resize->sizes.items[i];
    if (resize->align_corners) {
        source = sym_offset(source, -1);
        result = sym_max(sym_offset(result, -1), sym_const(1));
    } else if (resize->factors[i] > 0) {
        return ops_literal(graph, dtype, (Scalar){.real = 1 / resize->factors[i]}, HONE_F64);
    }
    return ops_with_size(graph, SCALAR_DIV, ops_from_size(graph, source, dtype), result);
}

static Value source_positions(Graph *graph, const Resize *resize, int i, Sym source, DType dtype)
{
    Value position = ops_cast(graph, ops_iota(graph, resize->sizes.items[i]), dtype);
    bool centered = !resize->align_corners && resize->mode != RESIZE_NEAREST;
    if (centered)
        position = ops_with_constant(graph, SCALAR_ADD, position, 0.5);
    position = ops_mul(graph, position, source_step(graph, resize, i, source, dtype));
    if (centered && resize->mode != RESIZE_NEAREST_EXACT)
        position = ops_with_constant(graph, SCALAR_SUB, position, 0.5);
    return resize->mode == RESIZE_LINEAR ? ops_with_constant(graph, SCALAR_MAX, position, 0) : position;
}

/* x at whole-numbered positions, where one past an edge reads the edge. */
static Value sample(Graph *graph, Value x, int axis, Value position)
{
    Value index = ops_with_constant(graph, SCALAR_MAX, ops_cast(graph, position, HONE_I64), 0);
    Sym last = sym_offset(ops_size(graph, x, axis), -1);
    return ops_take(graph, x, axis, ops_with_size(graph, SCALAR_MIN, index, last));
}

static Value nearest(Graph *graph, Value x, int axis, const Resize *resize, int i)
{
    Sym source = ops_size(graph, x, axis);
    /* Only powers of two make the floating-point positions exact, and the result a view. */
    for (int64_t times = 1; times <= EXACT_DENOMINATOR; times *= 2)
        if (sym_scale(source, times) == resize->sizes.items[i] &&
            (resize->factors[i] == 0 || resize->factors[i] == (double)times))
            return ops_repeat_each(graph, x, axis, sym_const(times));
    return sample(graph, x, axis, source_positions(graph, resize, i, source, HONE_F32));
}

static Value cubic_polynomial(Graph *graph, Value x, const double coefficients[4])
{
    Value sum = ops_constant(graph, x, coefficients[0]);
    for (int i = 1; i < 4; i++)
        sum = ops_with_constant(graph, SCALAR_ADD, ops_mul(graph, sum, x), coefficients[i]);
    return sum;
}

/* The weight of the element `tap` places after the one that a position is `fraction` past. */
static Value tap_weight(Graph *graph, ResizeMode mode, Value fraction, int tap)
{
    Value distance = ops_unary(graph, SCALAR_ABS, ops_with_constant(graph, SCALAR_SUB, fraction, tap));
    if (mode == RESIZE_LINEAR)
        return tap ? fraction : ops_sub(graph, ops_constant(graph, distance, 1), distance);
    double a = CUBIC_SLOPE;
    if (tap == 0 || tap == 1)
        return cubic_polynomial(graph, distance, (double[]){a + 2, -(a + 3), 0, 1});
    return cubic_polynomial(graph, distance, (double[]){a, -5 * a, 8 * a, -4 * a});
}

static Value interpolate(Graph *graph, Value x, int axis, const Resize *resize, int i)
{
    Sym source = ops_size(graph, x, axis);
    if (resize->mode == RESIZE_LINEAR && source == resize->sizes.items[i])
        return x;
    Value position = source_positions(graph, resize, i, source, ops_dtype(graph, x));
    Value whole = ops_unary(graph, SCALAR_FLOOR, position), fraction = ops_sub(graph, position, whole),
          sum = 0;
    int reach = resize->mode == RESIZE_CUBIC ? 2 : 1;
    for (int tap = 1 - reach; tap <= reach; tap++) {
        Value weight =
            ops_along(graph, tap_weight(graph, resize->mode, fraction, tap), axis, ops_rank(graph, x));
        Value term =
            ops_mul(graph, sample(graph, x, axis, ops_with_constant(graph, SCALAR_ADD, whole, tap)), weight);
        sum = sum ? ops_add(graph, sum, term) : term;
    }
    return sum;
}

Value ops_resize(Graph *graph, Value x, const Resize *resize)
{
    DType dtype = ops_dtype(graph, x);
    bool blends = resize->mode == RESIZE_LINEAR || resize->mode == RESIZE_CUBIC;
    if (blends && !dtype_is_float(dtype))
        fail("interpolating between the integers of %s is not supported", ops_describe(graph, x));
    int first = ops_rank(graph, x) - resize->sizes.count;
    for (int i = resize->sizes.count - 1; i >= 0; i--) {
        if (!ops_assume_at_most(graph, sym_const(1), ops_size(graph, x, first + i)))
            fail("cannot resize the empty %s", ops_describe(graph, x));
        x = blends ? interpolate(graph, ops_widen(graph, x), first + i, resize, i)
                   : nearest(graph, x, first + i, resize, i);
    }
    return ops_cast(graph, x, dtype);
}
