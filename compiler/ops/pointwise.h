/* Elementwise operations that broadcast and promote as PyTorch does. */
#ifndef HONE_OPS_POINTWISE_H
#define HONE_OPS_POINTWISE_H

#include "ops/core.h"

/* A tensor, or a Python number. A number decides only the kind of a result (bool, integer or floating
 * point), and keeps f32 precision in arithmetic with a half tensor. */
typedef struct {
    Value value; /* 0 for a number that is known now */
    bool is_number;
    DType dtype;
    Scalar known;
} Operand;

Operand operand_tensor(const Graph *graph, Value tensor);
Operand operand_number(const Graph *graph, Value number); /* a 0-d bool, i64 or f64 */
Operand operand_known(DType dtype, Scalar number);
bool operand_is(Operand operand, double number);

DType dtype_promote(DType a, DType b);
DType dtype_floating(DType dtype); /* itself, or f32 for an integer or bool */
DType ops_result_type(const Graph *graph, const Operand *operands, int count);
Value ops_convert(Graph *graph, Operand operand, DType dtype);
Value ops_full(Graph *graph, Shape sizes, Operand value, DType dtype);
Value ops_range(Graph *graph, Sym count, Operand start, Operand step, DType dtype);

/* `op` is any binary scalar op but the comparisons. Integers become f32 where it takes none, and in
 * SCALAR_DIV; integer division is ops_divide's. */
Value ops_arithmetic(Graph *graph, ScalarOp op, Operand a, Operand b);
Value ops_compare(Graph *graph, ScalarOp op, Operand a, Operand b);

/* a + scale * b, or a - scale * b. */
Value ops_scaled_sum(Graph *graph, ScalarOp op, Operand a, Operand b, Operand scale);

/* a + scale * b * c, or a + scale * b / c. */
Value ops_add_combination(Graph *graph, ScalarOp op, const Operand operands[3], Operand scale);

/* On integers, each asserts that no divisor is zero. */
typedef enum { ROUND_TO_ZERO, ROUND_DOWN } Rounding;
Value ops_divide(Graph *graph, Operand a, Operand b, Rounding rounding);
Value ops_remainder(Graph *graph, Operand a, Operand b, Rounding rounding);

Value ops_power(Graph *graph, Operand base, Operand exponent);
Value ops_where(Graph *graph, Value condition, Operand a, Operand b);
Value ops_lerp(Graph *graph, Value from, Value to, Operand weight);

/* Either bound may be NULL. */
Value ops_clamp(Graph *graph, Value x, const Operand *low, const Operand *high);

/* Any unary scalar op. Roundings leave integers alone; other floating-point ops make them f32. */
Value ops_function(Graph *graph, ScalarOp op, Value x);

Value ops_reciprocal(Graph *graph, Value x);
Value ops_rsqrt(Graph *graph, Value x);
Value ops_square(Graph *graph, Value x);
Value ops_sign(Graph *graph, Value x);
Value ops_logical_not(Graph *graph, Value x);
Value ops_is_nan(Graph *graph, Value x);
Value ops_is_infinite(Graph *graph, Value x);
Value ops_is_finite(Graph *graph, Value x);

/* Replaces NaN and the infinities. NaN for an infinity stands for the type's finite extreme. */
Value ops_make_finite(Graph *graph, Value x, double nan, double positive, double negative);

/* Zeroes what lies above, or below, a diagonal of the last two axes. */
Value ops_triangle(Graph *graph, Value x, Sym diagonal, bool upper);

/* bool[rows, columns]: where column - row is at most `diagonal`, or at least that if `upper`. */
Value ops_triangle_mask(Graph *graph, Sym rows, Sym columns, Sym diagonal, bool upper);

#endif
