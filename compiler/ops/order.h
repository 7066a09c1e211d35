/* Operations that depend on the order of elements along an axis. Positions are i64. */
#ifndef HONE_OPS_ORDER_H
#define HONE_OPS_ORDER_H

#include "ops/core.h"

/* The running sum, product, minimum or maximum, of x's dtype. */
Value ops_scan(Graph *graph, Reducer reducer, Value x, int axis);

/* Where each element of a running minimum or maximum came from; the last place among equals. */
Value ops_scan_positions(Graph *graph, Value x, Value running, int axis);

/* The positions of x's elements in sorted order. Equals keep their order, and NaN is the greatest. */
Value ops_sort_order(Graph *graph, Value x, int axis, bool descending);

/* How many elements on the last axis of `sorted` are less than each value; or if `right`, not greater.
 * `sorted` is a vector, or has the other axes of `values`. Both have one dtype. */
Value ops_search(Graph *graph, Value sorted, Value values, bool right);

/* ---- Sizes that depend on data ---- */

/* The value of a 0-d i64 as a size, which must lie in `range`. */
Sym ops_item(Graph *graph, Value number, Interval range);

/* For each axis of x, a vector of the coordinates of its elements that are not zero, in row-major order.
 * Returns their length. */
Sym ops_nonzero(Graph *graph, Value x, Value *coordinates);

/* Each position of a vector, as many times as the vector says. `total` is their sum, or NULL. */
Value ops_repeat_positions(Graph *graph, Value times, Sym total);

/* How often each number occurs in a vector, or the sum of its `weights` there if those are not 0. */
Value ops_count_values(Graph *graph, Value x, Value weights, Sym least_length);

#endif
