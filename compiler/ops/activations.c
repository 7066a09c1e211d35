/* See activations.h. */
#include "ops/activations.h"

#include <math.h>

#include "ops/gradients.h"
#include "ops/views.h"

static Value widened(Graph *graph, Value x)
{
    return ops_cast(graph, x, dtype_arithmetic(dtype_floating(ops_dtype(graph, x))));
}

static Value rounded(Graph *graph, Value result, Value x)
{
    return ops_cast(graph, result, dtype_floating(ops_dtype(graph, x)));
}

static Value plus(Graph *graph, Value x, double constant)
{
    return ops_with_constant(graph, SCALAR_ADD, x, constant);
}

static Value times(Graph *graph, Value x, double constant)
{
    return constant == 1 ? x : ops_with_constant(graph, SCALAR_MUL, x, constant);
}

static Value above(Graph *graph, Value x, double constant)
{
    return ops_binary(graph, SCALAR_LT, ops_constant(graph, x, constant), x);
}

static Value exp_of_negative(Graph *graph, Value x)
{
    return ops_unary(graph, SCALAR_EXP, ops_unary(graph, SCALAR_NEG, x));
}

static Value log_one_plus_exp(Graph *graph, Value x)
{
    Value y = ops_unary(graph, SCALAR_LOG1P, ops_unary(graph, SCALAR_EXP, x));
    return ops_derive_by_slope(graph, y, x, ops_sigmoid(graph, x));
}

Value ops_relu(Graph *graph, Value x)
{
    Value y = ops_with_constant(graph, SCALAR_MAX, x, 0);
    return ops_derive_unless(graph, y, x, ops_with_constant(graph, SCALAR_LE, y, 0));
}

Value ops_relu6(Graph *graph, Value x)
{
    return ops_hard_tanh(graph, x, operand_known(HONE_I64, (Scalar){0}),
                         operand_known(HONE_I64, (Scalar){.integer = 6}));
}

/* Unlike a clamp, it has no gradient at the bounds themselves. */
Value ops_hard_tanh(Graph *graph, Value x, Operand low, Operand high)
{
    Operand self = operand_tensor(graph, x);
    Value y = ops_cast(graph, ops_clamp(graph, x, &low, &high), ops_dtype(graph, x));
    Value below = ops_compare(graph, SCALAR_LE, self, low),
          beyond = ops_compare(graph, SCALAR_LE, high, self);
    return ops_derive_unless(graph, y, x, ops_binary(graph, SCALAR_OR, below, beyond));
}

Value ops_sigmoid(Graph *graph, Value x)
{
    Value wide = widened(graph, x), y = ops_reciprocal(graph, plus(graph, exp_of_negative(graph, wide), 1));
    Value slope = ops_mul(graph, y, ops_sub(graph, ops_constant(graph, y, 1), y));
    return rounded(graph, ops_derive_by_slope(graph, y, wide, slope), x);
}

Value ops_log_sigmoid(Graph *graph, Value x)
{
    Value wide = widened(graph, x);
    Value tail = ops_unary(graph, SCALAR_LOG1P, exp_of_negative(graph, ops_unary(graph, SCALAR_ABS, wide)));
    return rounded(graph, ops_sub(graph, ops_with_constant(graph, SCALAR_MIN, wide, 0), tail), x);
}

Value ops_hard_sigmoid(Graph *graph, Value x)
{
    Value gate = ops_relu6(graph, plus(graph, widened(graph, x), 3));
    return rounded(graph, ops_with_constant(graph, SCALAR_DIV, gate, 6), x);
}

Value ops_hard_swish(Graph *graph, Value x)
{
    Value wide = widened(graph, x), gated = ops_mul(graph, wide, ops_relu6(graph, plus(graph, wide, 3)));
    return rounded(graph, ops_with_constant(graph, SCALAR_DIV, gated, 6), x);
}

Value ops_silu(Graph *graph, Value x)
{
    Value wide = widened(graph, x);
    return rounded(graph, ops_mul(graph, wide, ops_sigmoid(graph, wide)), x);
}

Value ops_mish(Graph *graph, Value x)
{
    Value wide = widened(graph, x);
    return rounded(graph, ops_mul(graph, wide, ops_unary(graph, SCALAR_TANH, log_one_plus_exp(graph, wide))),
                   x);
}

/* x * (1 + step) / 2, for a smooth step from -1 to 1. */
static Value gate_by_step(Graph *graph, Value x, Value step)
{
    Value half = times(graph, x, 0.5);
    return ops_mul(graph, half, plus(graph, step, 1));
}

Value ops_gelu(Graph *graph, Value x)
{
    Value wide = widened(graph, x), step = ops_unary(graph, SCALAR_ERF, times(graph, wide, M_SQRT1_2));
    return rounded(graph, gate_by_step(graph, wide, step), x);
}

Value ops_gelu_tanh(Graph *graph, Value x)
{
    Value wide = widened(graph, x), cube = ops_mul(graph, ops_mul(graph, wide, wide), wide);
    Value inner = times(graph, ops_add(graph, wide, times(graph, cube, 0.044715)), sqrt(2 / M_PI));
    return rounded(graph, gate_by_step(graph, wide, ops_unary(graph, SCALAR_TANH, inner)), x);
}

Value ops_softplus(Graph *graph, Value x, double beta, double threshold)
{
    Value wide = widened(graph, x), scaled = times(graph, wide, beta);
    Value curve = ops_with_constant(graph, SCALAR_DIV, log_one_plus_exp(graph, scaled), beta);
    return rounded(graph, ops_select(graph, above(graph, scaled, threshold), wide, curve), x);
}

Value ops_glu(Graph *graph, Value x, int axis)
{
    Value halves =
        ops_reshape_axes(graph, widened(graph, x), axis, axis + 1, (Shape){2, {sym_const(2), sym_const(-1)}});
    Value gate = ops_sigmoid(graph, ops_pick(graph, halves, axis, sym_const(1)));
    return rounded(graph, ops_mul(graph, ops_pick(graph, halves, axis, sym_const(0)), gate), x);
}

Value ops_leaky_relu(Graph *graph, Value x, Value slope)
{
    Value wide = widened(graph, x), leak = ops_mul(graph, wide, widened(graph, slope));
    return rounded(graph, ops_select(graph, above(graph, wide, 0), wide, leak), x);
}

Value ops_elu(Graph *graph, Value x, double alpha, double scale, double input_scale)
{
    Value wide = widened(graph, x), line = times(graph, wide, scale);
    Value positive = above(graph, wide, 0), exponent = times(graph, wide, input_scale);
    exponent = ops_derive_unless(graph, exponent, exponent, positive); /* where the unused curve overflows */
    Value curve = times(graph, ops_unary(graph, SCALAR_EXPM1, exponent), alpha * scale);
    return rounded(graph, ops_select(graph, positive, line, curve), x);
}
