/* Operations that move elements and compute none. One that changes nothing adds no node. */
#ifndef HONE_OPS_VIEWS_H
#define HONE_OPS_VIEWS_H

#include "ops/core.h"

/* One size may be -1, and is then inferred. */
Value ops_reshape(Graph *graph, Value x, Shape sizes);

/* Replaces the axes [first, end) with `sizes`. */
Value ops_reshape_axes(Graph *graph, Value x, int first, int end, Shape sizes);
Value ops_flatten(Graph *graph, Value x, int first, int end);
Value ops_unsqueeze(Graph *graph, Value x, int axis);

/* Drops those of `axes` whose size is 1. */
Value ops_squeeze(Graph *graph, Value x, Axes axes);

/* Makes a vector the axis `axis` of a tensor of `rank` axes, whose other sizes are 1. */
Value ops_along(Graph *graph, Value vector, int axis, int rank);

Value ops_permute(Graph *graph, Value x, Shape order);
Value ops_transpose(Graph *graph, Value x, int a, int b);

/* Moves some axes to new places; the others keep their order. */
Value ops_move_axes(Graph *graph, Value x, Shape from, Shape to);

/* Sizes are matched from the last. */
Value ops_broadcast(Graph *graph, Value x, Shape sizes);
Shape ops_common_shape(Graph *graph, Shape a, Shape b);
void ops_broadcast_together(Graph *graph, Value *values, int count);

/* x[start + step * i] for i < size, which must all be inside x. */
Value ops_strided(Graph *graph, Value x, int axis, Sym start, Sym step, Sym size);
Value ops_narrow(Graph *graph, Value x, int axis, Sym start, Sym size);

/* Python's x[start:end:step] and x[index]: positions may count from the end. */
Value ops_slice(Graph *graph, Value x, int axis, Sym start, Sym end, Sym step);
Value ops_pick(Graph *graph, Value x, int axis, Sym index);
Sym ops_position(Graph *graph, Sym position, Sym size);

/* Drops the two axes, and appends one along their diagonal, `offset` columns to the right. */
Value ops_diagonal(Graph *graph, Value x, int row_axis, int column_axis, Sym offset);

Value ops_flip(Graph *graph, Value x, Axes axes);
Value ops_roll(Graph *graph, Value x, int axis, Sym shift);
Value ops_repeat(Graph *graph, Value x, Shape times);
Value ops_repeat_each(Graph *graph, Value x, int axis, Sym times);

/* Pads the last axes; a negative amount crops. `value` is of x's dtype. */
Value ops_pad(Graph *graph, Value x, Shape before, Shape after, Scalar value);

/* Puts step - 1 zeros between neighbours. */
Value ops_spread(Graph *graph, Value x, int axis, Sym step);

/* OP_WINDOW over the axes from `first`. */
Value ops_window(Graph *graph, Value x, int first, Shape sizes, Shape step, Shape dilation);

/* [..., C * f0 * f1, H, W] to [..., C, H * f0, W * f1], for any number of factors, and back. */
Value ops_depth_to_space(Graph *graph, Value x, Shape factors);
Value ops_space_to_depth(Graph *graph, Value x, Shape factors);

/* The parts have one dtype. */
Value ops_concat(Graph *graph, const Value *parts, int count, int axis);

#endif
