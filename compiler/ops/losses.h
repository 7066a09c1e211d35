/* Loss functions, with torch.nn.functional's definitions. */
#ifndef HONE_OPS_LOSSES_H
#define HONE_OPS_LOSSES_H

#include "ops/core.h"

typedef enum { LOSS_EACH, LOSS_MEAN, LOSS_SUM } LossReduction;

Value ops_squared_loss(Graph *graph, Value x, Value target, LossReduction reduction);

/* The distance, but its square over 2 * beta where it is below `beta`, which may be 0. */
Value ops_distance_loss(Graph *graph, Value x, Value target, double beta, LossReduction reduction);

typedef struct {
    Value weights; /* one for each class; or 0 */
    LossReduction reduction;
    Sym ignored;      /* a label that counts for nothing */
    double smoothing; /* the share of each target that goes to all classes alike */
} Classes;

/* The classes are on axis 1 of x, or its only one. `target` has a label in place of that axis, or, with x's
 * sizes, a probability for each class. x holds logits if `are_logits`, else logarithms of probabilities. */
Value ops_class_loss(Graph *graph, Value x, bool are_logits, Value target, Classes classes);

/* Either of the weights may be 0. They broadcast. */
Value ops_binary_logit_loss(Graph *graph, Value x, Value target, Value weights, Value positive_weights,
                            LossReduction reduction);

#endif
