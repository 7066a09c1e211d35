/* The builder: tensor operations with PyTorch's meaning, made of the Graph's primitives.
 *
 * This header holds what the rest of ops/ is written in: lists of sizes, conditions on them, literals,
 * and maps that broadcast but do not promote. No function in ops/ knows a file format's names, and each
 * fails with a message when its operands do not fit.
 *
 * A composite widens half types to f32 and rounds once, at its end. A broadcast is a reshape and an
 * expand. An axis is never negative here: ops_axis converts one that counts from the end. */
#ifndef HONE_OPS_CORE_H
#define HONE_OPS_CORE_H

#include "graph/graph.h"

/* One integer for each of some axes: sizes, steps, amounts, or the axes' own numbers. */
typedef struct {
    int count;
    Sym items[MAX_RANK];
} Shape;

void shape_push(Shape *shape, Sym item);
Shape shape_filled(int count, int64_t item);
Shape shape_part(Shape shape, int first, int end);
Shape shape_join(Shape a, Shape b);
Sym shape_product(Shape shape);
Syms shape_syms(const Shape *shape);

/* Bit i stands for axis i. */
typedef uint32_t Axes;
Axes axes_between(int first, int end);
bool axes_have(Axes axes, int axis);

DType ops_dtype(const Graph *graph, Value x);
int ops_rank(const Graph *graph, Value x);
Shape ops_shape(const Graph *graph, Value x);
Sym ops_size(const Graph *graph, Value x, int axis);
const char *ops_describe(const Graph *graph, Value x);

/* Checks an axis that may count from the end. A 0-d tensor takes 0 and -1. */
int ops_axis(int64_t axis, int rank);

/* Each returns whether the condition holds at the example sizes. If it does, and is not proven for
 * all sizes, it becomes a guard. Data has no example, so a condition on it holds unless it never can. */
bool ops_assume_equal(Graph *graph, Sym a, Sym b);
bool ops_assume_at_most(Graph *graph, Sym a, Sym b);

/* Holds a size to its example, and returns that. Fails if it depends on data. */
int64_t ops_fix_size(Graph *graph, Sym size);

/* ---- 0-d tensors and ranges ---- */

Value ops_literal(Graph *graph, DType dtype, Scalar value, DType from);
Value ops_constant(Graph *graph, Value like, double value); /* of `like`'s dtype */
Value ops_from_size(Graph *graph, Sym size, DType dtype);
Value ops_iota(Graph *graph, Sym count);

/* ---- Maps. Operands broadcast, and must have one dtype. ---- */

Value ops_cast(Graph *graph, Value x, DType dtype);
Value ops_widen(Graph *graph, Value x);         /* half types to f32; any other stays */
Value ops_to_arithmetic(Graph *graph, Value x); /* to i32, i64, f32 or f64, whichever holds it */
Value ops_unary(Graph *graph, ScalarOp op, Value x);
Value ops_binary(Graph *graph, ScalarOp op, Value a, Value b);
Value ops_with_constant(Graph *graph, ScalarOp op, Value a, double b);
Value ops_with_size(Graph *graph, ScalarOp op, Value a, Sym b);
Value ops_select(Graph *graph, Value condition, Value a, Value b);
Value ops_add(Graph *graph, Value a, Value b);
Value ops_sub(Graph *graph, Value a, Value b);
Value ops_mul(Graph *graph, Value a, Value b);
Value ops_div(Graph *graph, Value a, Value b);

/* ---- Run-time checks ---- */

/* `operands` are a 0-d bool, then a 0-d i64 for each {} in the message. */
void ops_assert(Graph *graph, const char *message, const Value *operands, int count);

/* Bounds on an integer tensor's elements, from the literals, ranges and weights that it views. */
Interval ops_known_range(const Graph *graph, Value x);

#endif
