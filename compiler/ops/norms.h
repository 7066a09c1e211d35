/* Normalisation layers. Channels are on axis 1. */
#ifndef HONE_OPS_NORMS_H
#define HONE_OPS_NORMS_H

#include "ops/core.h"

typedef struct {
    Value weight, bias; /* either may be 0 */
    double epsilon;
} Norm;

/* The statistics are in the widened type, and keep the normalised axes with sizes of 1. */
typedef struct {
    Value result, mean, inverse_deviation;
} Normalized;

/* With stored statistics: x * scale + shift, both computed per channel, so that a pass can fold them. */
Value ops_batch_norm(Graph *graph, Value x, Value mean, Value variance, Norm norm);

/* With x's own statistics over `axes`, and a weight and bias per channel. */
Value ops_channel_norm(Graph *graph, Value x, Axes axes, Norm norm);

/* Over the last axes, whose sizes are `sizes`. */
Normalized ops_layer_norm(Graph *graph, Value x, Shape sizes, Norm norm);
Value ops_rms_norm(Graph *graph, Value x, Shape sizes, Norm norm);

/* The statistics are [N, groups, 1, ...]. */
Normalized ops_group_norm(Graph *graph, Value x, Sym groups, Norm norm);

/* Scales `direction` so that its Euclidean norm over `axes` is `length`, which broadcasts. */
Value ops_weight_norm(Graph *graph, Value direction, Value length, Axes axes);

/* A vector with a value per channel, widened and shaped to broadcast against x. 0 gives 0. */
Value ops_per_channel(Graph *graph, Value vector, Value x);

/* Replaces a batch norm's running mean and variance with those after this batch. They have no gradient. */
void ops_update_statistics(Graph *graph, Value x, double momentum, Value running[2]);

#endif
