/* See pointwise.h. */
#include "ops/pointwise.h"

#include <float.h>
#include <math.h>

#include "ops/gradients.h"
#include "ops/reduce.h"
#include "ops/views.h"

Operand operand_tensor(const Graph *graph, Value tensor)
{
    return (Operand){.value = tensor, .dtype = ops_dtype(graph, tensor)};
}

Operand operand_number(const Graph *graph, Value number)
{
    return (Operand){.value = number, .is_number = true, .dtype = ops_dtype(graph, number)};
}

Operand operand_known(DType dtype, Scalar number)
{
    return (Operand){.is_number = true, .dtype = dtype, .known = number};
}

bool operand_is(Operand operand, double number)
{
    return !operand.value && scalar_cast(operand.known, operand.dtype, HONE_F64).real == number;
}

DType dtype_promote(DType a, DType b)
{
    DType narrow = MIN(a, b), wide = MAX(a, b);
    if (narrow == HONE_U8 && wide == HONE_I8)
        return HONE_I16;
    return narrow == HONE_F16 && wide == HONE_BF16 ? HONE_F32 : wide;
}

DType dtype_floating(DType dtype)
{
    return dtype_is_float(dtype) ? dtype : HONE_F32;
}

static int kind_of(DType dtype)
{
    return dtype_is_float(dtype) ? 2 : dtype != HONE_BOOL;
}

/* Tensors with axes outrank 0-d ones, which outrank numbers. A lower rank counts only if it is of a
 * higher kind. Bool is the neutral start, since it is of the lowest. */
DType ops_result_type(const Graph *graph, const Operand *operands, int count)
{
    DType tensors = HONE_BOOL, scalars = HONE_BOOL, numbers = HONE_BOOL;
    for (int i = 0; i < count; i++) {
        DType dtype = operands[i].dtype;
        if (operands[i].is_number)
            numbers = dtype_promote(numbers, dtype_is_float(dtype) ? HONE_F32 : dtype);
        else if (ops_rank(graph, operands[i].value) == 0)
            scalars = dtype_promote(scalars, dtype);
        else
            tensors = dtype_promote(tensors, dtype);
    }
    DType lower = kind_of(numbers) > kind_of(scalars) ? numbers : scalars;
    return kind_of(lower) > kind_of(tensors) ? lower : tensors;
}

Value ops_convert(Graph *graph, Operand operand, DType dtype)
{
    if (operand.value)
        return ops_cast(graph, operand.value, dtype);
    return ops_literal(graph, dtype, operand.known, operand.dtype);
}

Value ops_full(Graph *graph, Shape sizes, Operand value, DType dtype)
{
    return ops_broadcast(graph, ops_convert(graph, value, dtype), sizes);
}

Value ops_range(Graph *graph, Sym count, Operand start, Operand step, DType dtype)
{
    bool fractional = dtype_is_float(dtype) && (dtype_is_float(start.dtype) || dtype_is_float(step.dtype));
    DType wide = fractional ? HONE_F64 : HONE_I64;
    Value x = ops_cast(graph, ops_iota(graph, count), wide);
    if (!operand_is(step, 1))
        x = ops_mul(graph, x, ops_convert(graph, step, wide));
    if (!operand_is(start, 0))
        x = ops_add(graph, x, ops_convert(graph, start, wide));
    return ops_cast(graph, x, dtype);
}

/* Two operands in the type that they are combined in, and the type of the result. */
typedef struct {
    Value a, b;
    DType result;
} Pair;

static Value widen_operand(Graph *graph, Operand operand, DType result)
{
    if (operand.is_number && dtype_is_half(result))
        return ops_convert(graph, operand, HONE_F32);
    return ops_widen(graph, ops_convert(graph, operand, result));
}

static Pair widen_pair(Graph *graph, Operand a, Operand b, DType result)
{
    Value first = widen_operand(graph, a, result);
    return (Pair){first, widen_operand(graph, b, result), result};
}

static Pair convert_pair(Graph *graph, Operand a, Operand b, DType result)
{
    Value first = ops_convert(graph, a, result);
    return (Pair){first, ops_convert(graph, b, result), result};
}

static DType pair_type(const Graph *graph, Operand a, Operand b)
{
    return ops_result_type(graph, (Operand[]){a, b}, 2);
}

Value ops_arithmetic(Graph *graph, ScalarOp op, Operand a, Operand b)
{
    DType result = pair_type(graph, a, b);
    if (op == SCALAR_DIV || scalar_info(op)->takes == TAKES_FLOAT)
        result = dtype_floating(result);
    if (result == HONE_BOOL && (op == SCALAR_ADD || op == SCALAR_MUL))
        op = op == SCALAR_ADD ? SCALAR_OR : SCALAR_AND;
    Pair pair = (a.is_number || b.is_number ? widen_pair : convert_pair)(graph, a, b, result);
    return ops_cast(graph, ops_binary(graph, op, pair.a, pair.b), result);
}

Value ops_compare(Graph *graph, ScalarOp op, Operand a, Operand b)
{
    Pair pair = convert_pair(graph, a, b, pair_type(graph, a, b));
    return ops_binary(graph, op, pair.a, pair.b);
}

Value ops_scaled_sum(Graph *graph, ScalarOp op, Operand a, Operand b, Operand scale)
{
    if (operand_is(scale, 1))
        return ops_arithmetic(graph, op, a, b);
    Pair pair = widen_pair(graph, a, b, pair_type(graph, a, b));
    Value scaled = ops_mul(graph, pair.b, widen_operand(graph, scale, pair.result));
    return ops_cast(graph, ops_binary(graph, op, pair.a, scaled), pair.result);
}

Value ops_add_combination(Graph *graph, ScalarOp op, const Operand operands[3], Operand scale)
{
    DType result = ops_result_type(graph, operands, 3);
    Pair pair = widen_pair(graph, operands[1], operands[2], result);
    Value term = ops_binary(graph, op, ops_mul(graph, pair.a, widen_operand(graph, scale, result)), pair.b);
    return ops_cast(graph, ops_add(graph, widen_operand(graph, operands[0], result), term), result);
}

static Pair division_pair(Graph *graph, Operand a, Operand b)
{
    Pair pair = widen_pair(graph, a, b, pair_type(graph, a, b));
    if (dtype_is_float(pair.result))
        return pair;
    Interval divisors = ops_known_range(graph, pair.b);
    if (divisors.low <= 0 && divisors.high >= 0) {
        Value nonzero = ops_with_constant(graph, SCALAR_NE, pair.b, 0);
        Value holds = ops_reduce(graph, REDUCE_MIN, nonzero, ALL_AXES);
        ops_assert(graph, "integer division by zero", &holds, 1);
    }
    return pair;
}

/* Where rounding down differs from rounding to zero, which left `remainder`. */
static Value rounds_further(Graph *graph, Value remainder, Value divisor)
{
    Value inexact = ops_with_constant(graph, SCALAR_NE, remainder, 0);
    Value negative = ops_with_constant(graph, SCALAR_LT, remainder, 0);
    Value opposed = ops_binary(graph, SCALAR_NE, negative, ops_with_constant(graph, SCALAR_LT, divisor, 0));
    return ops_binary(graph, SCALAR_AND, inexact, opposed);
}

/* Python's a // b. The floor of the rounded quotient would give 10 for 1 // 0.1, where 9 is right. */
static Value floor_quotient(Graph *graph, Value a, Value b, Value quotient)
{
    DType dtype = ops_dtype(graph, a);
    Value remainder = ops_binary(graph, SCALAR_REM, a, b);
    Value further = ops_cast(graph, rounds_further(graph, remainder, b), dtype);
    if (!dtype_is_float(dtype))
        return ops_sub(graph, quotient, further);
    Value nearly_whole = ops_sub(graph, ops_div(graph, ops_sub(graph, a, remainder), b), further);
    Value whole = ops_unary(graph, SCALAR_CEIL, ops_with_constant(graph, SCALAR_SUB, nearly_whole, 0.5));
    Value large = ops_binary(graph, SCALAR_EQ, ops_unary(graph, SCALAR_FLOOR, nearly_whole), nearly_whole);
    whole = ops_binary(graph, SCALAR_COPYSIGN, ops_select(graph, large, nearly_whole, whole), quotient);
    return ops_select(graph, ops_with_constant(graph, SCALAR_EQ, b, 0), quotient, whole);
}

Value ops_divide(Graph *graph, Operand a, Operand b, Rounding rounding)
{
    Pair pair = division_pair(graph, a, b);
    Value quotient = ops_div(graph, pair.a, pair.b);
    if (rounding == ROUND_TO_ZERO)
        return ops_function(graph, SCALAR_TRUNC, ops_cast(graph, quotient, pair.result));
    return ops_cast(graph, floor_quotient(graph, pair.a, pair.b, quotient), pair.result);
}

Value ops_remainder(Graph *graph, Operand a, Operand b, Rounding rounding)
{
    Pair pair = division_pair(graph, a, b);
    Value remainder = ops_binary(graph, SCALAR_REM, pair.a, pair.b);
    if (rounding == ROUND_DOWN) {
        Value further = rounds_further(graph, remainder, pair.b);
        remainder = ops_select(graph, further, ops_add(graph, remainder, pair.b), remainder);
    }
    return ops_cast(graph, remainder, pair.result);
}

/* The powers that PyTorch computes without pow, which is slower and differs at -0 and -infinity. */
static Value simple_power(Graph *graph, Value x, Operand exponent)
{
    if (operand_is(exponent, 1))
        return x;
    if (operand_is(exponent, 2))
        return ops_mul(graph, x, x);
    if (operand_is(exponent, 3))
        return ops_mul(graph, ops_mul(graph, x, x), x);
    if (!dtype_is_float(ops_dtype(graph, x)))
        return 0;
    if (operand_is(exponent, 0.5))
        return ops_unary(graph, SCALAR_SQRT, x);
    if (operand_is(exponent, -0.5))
        return ops_rsqrt(graph, x);
    if (operand_is(exponent, -1))
        return ops_reciprocal(graph, x);
    return operand_is(exponent, -2) ? ops_reciprocal(graph, ops_mul(graph, x, x)) : 0;
}

Value ops_power(Graph *graph, Operand base, Operand exponent)
{
    DType result = pair_type(graph, base, exponent);
    Value x = widen_operand(graph, base, result), power = simple_power(graph, x, exponent);
    if (!power)
        power = ops_binary(graph, SCALAR_POW, x, widen_operand(graph, exponent, result));
    return ops_cast(graph, power, result);
}

Value ops_where(Graph *graph, Value condition, Operand a, Operand b)
{
    Pair pair = convert_pair(graph, a, b, pair_type(graph, a, b));
    return ops_select(graph, ops_cast(graph, condition, HONE_BOOL), pair.a, pair.b);
}

/* Steps from the nearer end, so that both ends are exact. */
Value ops_lerp(Graph *graph, Value from, Value to, Operand weight)
{
    Pair ends =
        widen_pair(graph, operand_tensor(graph, from), operand_tensor(graph, to), ops_dtype(graph, from));
    Value share = widen_operand(graph, weight, ends.result);
    Value near = ops_with_constant(graph, SCALAR_LT, ops_unary(graph, SCALAR_ABS, share), 0.5);
    share = ops_select(graph, near, share, ops_with_constant(graph, SCALAR_SUB, share, 1));
    Value step = ops_mul(graph, share, ops_sub(graph, ends.b, ends.a));
    return ops_cast(graph, ops_add(graph, ops_select(graph, near, ends.a, ends.b), step), ends.result);
}

/* At a tie the whole gradient goes to x, where SCALAR_MIN and SCALAR_MAX would share it. */
static Value bounded(Graph *graph, ScalarOp op, Value x, Value bound)
{
    Value y = ops_binary(graph, op, x, bound);
    return ops_derive_as(graph, y, ops_select(graph, ops_binary(graph, SCALAR_EQ, y, x), x, bound));
}

Value ops_clamp(Graph *graph, Value x, const Operand *low, const Operand *high)
{
    Operand self = operand_tensor(graph, x);
    DType result = ops_result_type(graph, (Operand[]){self, low ? *low : self, high ? *high : self}, 3);
    x = ops_cast(graph, x, result);
    if (low)
        x = bounded(graph, SCALAR_MAX, x, ops_convert(graph, *low, result));
    return high ? bounded(graph, SCALAR_MIN, x, ops_convert(graph, *high, result)) : x;
}

static Value floating(Graph *graph, Value x)
{
    return ops_cast(graph, x, dtype_floating(ops_dtype(graph, x)));
}

Value ops_function(Graph *graph, ScalarOp op, Value x)
{
    bool rounds = op == SCALAR_FLOOR || op == SCALAR_CEIL || op == SCALAR_TRUNC || op == SCALAR_ROUND;
    if (rounds && !dtype_is_float(ops_dtype(graph, x)))
        return x;
    return ops_unary(graph, op, scalar_info(op)->takes == TAKES_FLOAT ? floating(graph, x) : x);
}

Value ops_reciprocal(Graph *graph, Value x)
{
    x = floating(graph, x);
    return ops_div(graph, ops_constant(graph, x, 1), x);
}

Value ops_rsqrt(Graph *graph, Value x)
{
    Value root = ops_function(graph, SCALAR_SQRT, ops_widen(graph, x));
    return ops_cast(graph, ops_reciprocal(graph, root), dtype_floating(ops_dtype(graph, x)));
}

Value ops_square(Graph *graph, Value x)
{
    return ops_power(graph, operand_tensor(graph, x), operand_known(HONE_I64, (Scalar){.integer = 2}));
}

Value ops_sign(Graph *graph, Value x)
{
    DType dtype = ops_dtype(graph, x);
    if (dtype == HONE_BOOL)
        return x;
    Value zero = ops_constant(graph, x, 0);
    Value positive = ops_cast(graph, ops_binary(graph, SCALAR_LT, zero, x), dtype);
    return ops_sub(graph, positive, ops_cast(graph, ops_binary(graph, SCALAR_LT, x, zero), dtype));
}

Value ops_logical_not(Graph *graph, Value x)
{
    return ops_unary(graph, SCALAR_NOT, ops_cast(graph, x, HONE_BOOL));
}

Value ops_is_nan(Graph *graph, Value x)
{
    return ops_binary(graph, SCALAR_NE, x, x);
}

Value ops_is_infinite(Graph *graph, Value x)
{
    return ops_with_constant(graph, SCALAR_EQ, ops_unary(graph, SCALAR_ABS, floating(graph, x)), INFINITY);
}

Value ops_is_finite(Graph *graph, Value x)
{
    return ops_with_constant(graph, SCALAR_LT, ops_unary(graph, SCALAR_ABS, floating(graph, x)), INFINITY);
}

static Value replace_infinity(Graph *graph, Value x, double infinity, double replacement)
{
    static const double LARGEST[DTYPE_COUNT] = {
        [HONE_F16] = 0x1.ffcp15, [HONE_BF16] = 0x1.fep127, [HONE_F32] = FLT_MAX, [HONE_F64] = DBL_MAX};
    if (isnan(replacement))
        replacement = copysign(LARGEST[ops_dtype(graph, x)], infinity);
    Value found = ops_with_constant(graph, SCALAR_EQ, x, infinity);
    return ops_select(graph, found, ops_constant(graph, x, replacement), x);
}

Value ops_make_finite(Graph *graph, Value x, double nan, double positive, double negative)
{
    if (!dtype_is_float(ops_dtype(graph, x)))
        return x;
    Value bounded =
        replace_infinity(graph, replace_infinity(graph, x, INFINITY, positive), -INFINITY, negative);
    Value missing = ops_is_nan(graph, x);
    return ops_select(graph, missing, ops_constant(graph, x, nan), bounded);
}

Value ops_triangle_mask(Graph *graph, Sym rows, Sym columns, Sym diagonal, bool upper)
{
    Value edge = ops_along(graph, ops_with_size(graph, SCALAR_ADD, ops_iota(graph, rows), diagonal), 0, 2);
    Value column = ops_iota(graph, columns);
    return upper ? ops_binary(graph, SCALAR_LE, edge, column) : ops_binary(graph, SCALAR_LE, column, edge);
}

Value ops_triangle(Graph *graph, Value x, Sym diagonal, bool upper)
{
    int rank = ops_rank(graph, x);
    Value kept =
        ops_triangle_mask(graph, ops_size(graph, x, rank - 2), ops_size(graph, x, rank - 1), diagonal, upper);
    return ops_select(graph, kept, x, ops_constant(graph, x, 0));
}
