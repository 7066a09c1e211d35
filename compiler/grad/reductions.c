/* The gradients of reductions, scatters and scans. The first two differ only in which elements they combine.
 */
#include "grad/rules.h"
#include "ops/index.h"
#include "ops/reduce.h"
#include "ops/scatter.h"
#include "ops/views.h"

static Axes reduced_axes(const Node *node)
{
    Axes axes = 0;
    LIST_EACH (axis, node->at.axes)
        axes |= (Axes)1 << sym_value(*axis);
    return axes;
}

/* Combines the same elements as the node does, but of `x` and by `reducer`. */
static Value combined(const Derivation *in, Reducer reducer, Value x)
{
    Attributes at = in->node->at;
    at.reducer = reducer;
    if (in->node->op == OP_SCATTER)
        return graph_add(in->graph, OP_SCATTER, (Value[]){in->node->operands[0], x}, 2, &at);
    return graph_add(in->graph, in->node->op, &x, 1, &at);
}

/* Gives each element of the operand what `result` has where that element went. */
static Value returned(const Derivation *in, Value result)
{
    Graph *graph = in->graph;
    Value x = derivation_operand(in);
    if (in->node->op == OP_REDUCE)
        return ops_broadcast(graph, ops_keep_axes(graph, result, x, reduced_axes(in->node)),
                             ops_shape(graph, x));
    Value index = ops_unsqueeze(graph, in->node->operands[0], 2);
    return ops_gather(graph, result, 1, ops_broadcast(graph, index, ops_shape(graph, x)));
}

static Value ones_where(Graph *graph, Value condition, Value x)
{
    return ops_select(graph, condition, ops_constant(graph, x, 1), x);
}

static Value only_where(Graph *graph, Value condition, Value x)
{
    return ops_select(graph, condition, x, ops_constant(graph, x, 0));
}

/* The gradient times the product of the other elements, which dividing alone would not give at a 0. */
static Value gradient_of_product(const Derivation *in)
{
    Graph *graph = in->graph;
    Value is_zero = ops_with_constant(graph, SCALAR_EQ, derivation_operand(in), 0);
    Value zeros = ops_cast(graph, is_zero, HONE_I64),
          nonzero = ones_where(graph, is_zero, derivation_operand(in));
    Value no_other_zero = ops_binary(graph, SCALAR_EQ, zeros, returned(in, combined(in, REDUCE_SUM, zeros)));
    Value scaled = ops_mul(graph, in->gradient, combined(in, REDUCE_PROD, nonzero));
    return only_where(graph, no_other_zero, ops_div(graph, returned(in, scaled), nonzero));
}

/* Ties share it. A NaN equals no element, so that all get NaN, as from PyTorch's amax. */
static Value gradient_of_extreme(const Derivation *in)
{
    Graph *graph = in->graph;
    Value x = derivation_operand(in), wide = ops_widen(graph, in->gradient);
    Value ties = ops_binary(graph, SCALAR_EQ, x, returned(in, in->node->result));
    Value count =
        ops_cast(graph, combined(in, REDUCE_SUM, ops_cast(graph, ties, HONE_I64)), ops_dtype(graph, wide));
    Value share = returned(in, ops_div(graph, wide, count));
    return ops_cast(graph, ops_mul(graph, share, ops_cast(graph, ties, ops_dtype(graph, wide))),
                    ops_dtype(graph, x));
}

Value gradient_of_reduction(const Derivation *in)
{
    const Node *node = in->node;
    switch (node->at.reducer) {
    case REDUCE_SUM: return returned(in, in->gradient);
    case REDUCE_PROD: return gradient_of_product(in);
    case REDUCE_MIN:
    case REDUCE_MAX: return gradient_of_extreme(in);
    default: break;
    }
    Value chosen = ops_binary(in->graph, SCALAR_EQ, node->operands[1], returned(in, node->result + 1));
    return only_where(in->graph, chosen, returned(in, in->gradient));
}

/* ---- Scans, which run along axis 1 ---- */

static Value sums_to_the_end(const Derivation *in, Value x)
{
    Axes scanned = axes_between(1, 2);
    return ops_flip(in->graph, combined(in, REDUCE_SUM, ops_flip(in->graph, x, scanned)), scanned);
}

/* Before the first 0, dividing takes an element out of the products. The first 0 is taken out by replacing
 * it. Every product of a later element has that 0 in it. */
static Value gradient_of_running_product(const Derivation *in)
{
    Graph *graph = in->graph;
    Value x = derivation_operand(in), is_zero = ops_with_constant(graph, SCALAR_EQ, x, 0);
    Value zeros = combined(in, REDUCE_SUM, ops_cast(graph, is_zero, HONE_I64));
    Value is_first = ops_binary(graph, SCALAR_AND, is_zero, ops_with_constant(graph, SCALAR_EQ, zeros, 1));
    Value without = combined(in, REDUCE_PROD, ones_where(graph, is_first, x));
    Value at_first = only_where(graph, is_first, sums_to_the_end(in, ops_mul(graph, in->gradient, without)));
    Value before = ops_div(graph, sums_to_the_end(in, ops_mul(graph, in->gradient, in->node->result)), x);
    return ops_select(graph, ops_with_constant(graph, SCALAR_EQ, zeros, 0), before, at_first);
}

/* Each result's gradient goes to the latest element that equals it, as with PyTorch's cummax. */
static Value gradient_of_running_extreme(const Derivation *in)
{
    Graph *graph = in->graph;
    Value x = derivation_operand(in), indices[3];
    Shape sizes = ops_shape(graph, x);
    for (int i = 0; i < COUNT_OF(indices); i++)
        indices[i] =
            ops_broadcast(graph, ops_along(graph, ops_iota(graph, sizes.items[i]), i, sizes.count), sizes);
    Value leads = ops_binary(graph, SCALAR_EQ, x, in->node->result);
    indices[1] = combined(in, REDUCE_MAX, only_where(graph, leads, indices[1]));
    return ops_scatter(graph, REDUCE_SUM, sizes, indices, in->gradient);
}

Value gradient_of_scan(const Derivation *in)
{
    if (in->node->at.reducer == REDUCE_SUM)
        return sums_to_the_end(in, in->gradient);
    return in->node->at.reducer == REDUCE_PROD ? gradient_of_running_product(in)
                                               : gradient_of_running_extreme(in);
}
