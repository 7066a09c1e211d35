/* Reductions. Each drops the reduced axes, which ops_keep_axes restores. Axes past the rank are ignored. */
#ifndef HONE_OPS_REDUCE_H
#define HONE_OPS_REDUCE_H

#include "ops/core.h"

#define ALL_AXES ((Axes)UINT32_MAX)

/* Gives a reduction of `source` the source's rank again, with sizes of 1. */
Value ops_keep_axes(Graph *graph, Value reduced, Value source, Axes axes);

/* A sum, product, minimum or maximum, of x's dtype. */
Value ops_reduce(Graph *graph, Reducer reducer, Value x, Axes axes);

/* Of `positions`, which broadcasts to x, the one where x is least or greatest. */
Value ops_reduce_positions(Graph *graph, Reducer reducer, Value x, Value positions, Axes axes);

/* REDUCE_ARGMIN or REDUCE_ARGMAX: the row-major position within the reduced axes. */
Value ops_find_extreme(Graph *graph, Reducer reducer, Value x, Axes axes);

/* The minimum or maximum. Its gradient goes to one element, where ops_reduce's is shared among ties: the
 * one lowest in `positions`, which broadcasts to x; or, if that is 0, the first. */
Value ops_pick_extreme(Graph *graph, Reducer reducer, Value x, Value positions, Axes axes);

/* Fails, or adds a guard, unless there is an element to take the extreme of. */
void ops_require_elements(Graph *graph, Value x, Axes axes);

Value ops_mean(Graph *graph, Value x, Axes axes);
Value ops_log_sum_exp(Graph *graph, Value x, Axes axes);
Value ops_vector_norm(Graph *graph, Value x, Axes axes, double order);

/* In two passes, and in the widened type. `mean` and `variance` keep their axes. */
typedef struct {
    Value mean, centered, variance;
} Moments;
Moments ops_moments(Graph *graph, Value x, Axes axes, double correction);

typedef enum {
    SOFTMAX_PLAIN,
    SOFTMAX_LOG,
    SOFTMAX_MASKED, /* a row that is all -infinity gives zeros, not NaN */
} SoftmaxForm;
Value ops_softmax(Graph *graph, Value x, int axis, SoftmaxForm form);

#endif
