/* See losses.h. */
#include "ops/losses.h"

#include "ops/activations.h"
#include "ops/index.h"
#include "ops/pointwise.h"
#include "ops/reduce.h"
#include "ops/views.h"

static Value finish(Graph *graph, Value losses, LossReduction reduction, DType dtype)
{
    if (reduction == LOSS_MEAN)
        losses = ops_mean(graph, losses, ALL_AXES);
    else if (reduction == LOSS_SUM)
        losses = ops_reduce(graph, REDUCE_SUM, losses, ALL_AXES);
    return ops_cast(graph, losses, dtype);
}

static Value in_type_of(Graph *graph, Value x, Value like)
{
    return ops_cast(graph, x, ops_dtype(graph, like));
}

static DType common_type(const Graph *graph, Value x, Value target)
{
    return ops_result_type(graph, (Operand[]){operand_tensor(graph, x), operand_tensor(graph, target)}, 2);
}

static Value difference(Graph *graph, Value x, Value target)
{
    x = ops_widen(graph, ops_cast(graph, x, common_type(graph, x, target)));
    return ops_sub(graph, x, in_type_of(graph, target, x));
}

Value ops_squared_loss(Graph *graph, Value x, Value target, LossReduction reduction)
{
    return finish(graph, ops_square(graph, difference(graph, x, target)), reduction,
                  common_type(graph, x, target));
}

Value ops_distance_loss(Graph *graph, Value x, Value target, double beta, LossReduction reduction)
{
    Value losses = ops_unary(graph, SCALAR_ABS, difference(graph, x, target));
    if (beta > 0) {
        Value is_near = ops_with_constant(graph, SCALAR_LT, losses, beta);
        Value near = ops_with_constant(graph, SCALAR_MUL, ops_square(graph, losses), 0.5 / beta);
        losses = ops_select(graph, is_near, near, ops_with_constant(graph, SCALAR_SUB, losses, beta / 2));
    }
    return finish(graph, losses, reduction, common_type(graph, x, target));
}

/* (1 - smoothing) * exact + smoothing * evenly / classes */
static Value smoothed(Graph *graph, Value exact, Value evenly, Sym classes, double smoothing)
{
    Value share =
        ops_with_size(graph, SCALAR_DIV, ops_with_constant(graph, SCALAR_MUL, evenly, smoothing), classes);
    return ops_add(graph, ops_with_constant(graph, SCALAR_MUL, exact, 1 - smoothing), share);
}

/* `costs` are the weighted negative logarithms. A mean is over the weights of the labels that count. */
static Value label_loss(Graph *graph, Value costs, int axis, Value labels, Classes classes)
{
    Sym count = ops_size(graph, costs, axis);
    labels = ops_cast(graph, labels, HONE_I64);
    Value counts = ops_with_size(graph, SCALAR_NE, labels, classes.ignored),
          zero = ops_constant(graph, costs, 0);
    labels = ops_checked_index(graph, ops_select(graph, counts, labels, ops_constant(graph, labels, 0)),
                               count, false);
    Value losses = ops_pick(graph, ops_gather(graph, costs, axis, ops_unsqueeze(graph, labels, axis)), axis,
                            sym_const(0));
    if (classes.smoothing != 0)
        losses = smoothed(graph, losses, ops_reduce(graph, REDUCE_SUM, costs, axes_between(axis, axis + 1)),
                          count, classes.smoothing);
    losses = ops_select(graph, counts, losses, zero);
    if (classes.reduction != LOSS_MEAN)
        return finish(graph, losses, classes.reduction, ops_dtype(graph, costs));
    Value weights =
        classes.weights ? ops_take(graph, classes.weights, 0, labels) : ops_constant(graph, costs, 1);
    Value total = ops_reduce(graph, REDUCE_SUM, ops_select(graph, counts, weights, zero), ALL_AXES);
    return ops_div(graph, ops_reduce(graph, REDUCE_SUM, losses, ALL_AXES), total);
}

Value ops_class_loss(Graph *graph, Value x, bool are_logits, Value target, Classes classes)
{
    int rank = ops_rank(graph, x), axis = rank > 1;
    bool has_labels = !dtype_is_float(ops_dtype(graph, target));
    if (rank == 0 || ops_rank(graph, target) != rank - has_labels)
        fail("%s is not a target for %s", ops_describe(graph, target), ops_describe(graph, x));
    Value wide = ops_widen(graph, x);
    Value costs =
        ops_unary(graph, SCALAR_NEG, are_logits ? ops_softmax(graph, wide, axis, SOFTMAX_LOG) : wide);
    if (classes.weights) {
        classes.weights = in_type_of(graph, classes.weights, wide);
        costs = ops_mul(graph, costs, ops_along(graph, classes.weights, axis, rank));
    }
    if (has_labels)
        return in_type_of(graph, label_loss(graph, costs, axis, target, classes), x);
    target = in_type_of(graph, target, wide);
    if (classes.smoothing != 0)
        target = smoothed(graph, target, ops_constant(graph, wide, 1), ops_size(graph, x, axis),
                          classes.smoothing);
    Value losses = ops_reduce(graph, REDUCE_SUM, ops_mul(graph, costs, target), axes_between(axis, axis + 1));
    return finish(graph, losses, classes.reduction, ops_dtype(graph, x));
}

Value ops_binary_logit_loss(Graph *graph, Value x, Value target, Value weights, Value positive_weights,
                            LossReduction reduction)
{
    Value wide = ops_widen(graph, x), one = ops_constant(graph, wide, 1),
          likely = ops_log_sigmoid(graph, wide);
    Value truth = in_type_of(graph, target, wide);
    if (positive_weights) {
        Value extra = ops_mul(graph, ops_sub(graph, in_type_of(graph, positive_weights, wide), one), truth);
        likely = ops_mul(graph, likely, ops_add(graph, extra, one));
    }
    Value losses = ops_sub(graph, ops_mul(graph, ops_sub(graph, one, truth), wide), likely);
    if (weights)
        losses = ops_mul(graph, losses, in_type_of(graph, weights, wide));
    return finish(graph, losses, reduction, ops_dtype(graph, target));
}
