/* The gradients of matrix products and convolutions, as more of the same, so that the templates run them.
 * With half operands the gradient is rounded to their type first, as it is in PyTorch. */
#include "ops/products.h"

#include "grad/rules.h"
#include "ops/views.h"

static Value narrow_gradient(const Derivation *in)
{
    return ops_cast(in->graph, in->gradient, ops_dtype(in->graph, derivation_operand(in)));
}

static Value contract(Graph *graph, Value a, Value b)
{
    return ops_cast(graph, graph_add(graph, OP_CONTRACT, (Value[]){a, b}, 2, NULL), ops_dtype(graph, a));
}

static Value transposed(Graph *graph, Value matrices)
{
    return ops_transpose(graph, matrices, 1, 2);
}

/* Whether it shows another tensor with the last two axes swapped, as a linear layer does its weight. */
static bool is_transposition(const Graph *graph, Value x)
{
    const Node *node = graph_node(graph, x);
    while (node->op == OP_RESHAPE || node->op == OP_EXPAND)
        node = graph_node(graph, node->operands[0]);
    Syms axes = node->at.axes;
    return node->op == OP_PERMUTE && axes.count >= 2 && sym_is(axes.items[axes.count - 2], axes.count - 1);
}

/* A transposition's gradient is computed transposed, so that it is stored as it is made. */
Value gradient_of_contract(const Derivation *in)
{
    Graph *graph = in->graph;
    Value factors[2] = {in->node->operands[0], in->node->operands[1]};
    factors[in->operand] = narrow_gradient(in);
    factors[!in->operand] = transposed(graph, factors[!in->operand]);
    Value left = factors[0], right = factors[1];
    if (!is_transposition(graph, derivation_operand(in)))
        return contract(graph, left, right);
    left = transposed(graph, left);
    right = transposed(graph, right);
    return transposed(graph, contract(graph, right, left));
}

static Shape shape_of(Syms list)
{
    Shape shape = {0};
    LIST_EACH (item, list)
        shape_push(&shape, *item);
    return shape;
}

/* A transposed convolution, cropped or padded to the input's size. */
static Value input_gradient(const Derivation *in)
{
    Graph *graph = in->graph;
    const Attributes *at = &in->node->at;
    Value weight = in->node->operands[1];
    Convolution back = {shape_of(at->step), shape_of(at->before), .dilation = shape_of(at->dilation),
                        .groups = at->groups};
    for (int i = 0; i < back.step.count; i++) {
        Sym last_start = sym_mul(sym_offset(ops_size(graph, in->gradient, 2 + i), -1), back.step.items[i]);
        Sym last_tap = sym_mul(sym_offset(ops_size(graph, weight, 2 + i), -1), back.dilation.items[i]);
        Sym wanted = sym_add(back.before.items[i], ops_size(graph, in->node->operands[0], 2 + i));
        shape_push(&back.after, sym_sub(sym_offset(sym_add(last_start, last_tap), 1), wanted));
    }
    return ops_transposed_convolution(graph, narrow_gradient(in), weight, 0, &back);
}

/* [N, groups * C, positions..., taps...] to [groups, N * positions, taps * C]: channels stay last. */
static Value by_group(Graph *graph, Value x, int groups, int spatial)
{
    int rank = ops_rank(graph, x) + 1;
    x = ops_reshape_axes(graph, x, 1, 2, (Shape){2, {sym_const(groups), sym_const(-1)}});
    x = ops_move_axes(graph, x, (Shape){2, {sym_const(1), sym_const(2)}},
                      (Shape){2, {sym_const(0), sym_const(rank - 1)}});
    return ops_flatten(graph, ops_flatten(graph, x, 2 + spatial, rank), 1, 2 + spatial);
}

/* For each group, a product of the gradient and the input's patches, over all images and positions. */
static Value weight_gradient(const Derivation *in)
{
    Graph *graph = in->graph;
    const Attributes *at = &in->node->at;
    int spatial = at->step.count;
    Shape sizes = ops_shape(graph, in->node->operands[1]), taps = shape_part(sizes, 2, sizes.count);
    Value padded =
        ops_pad(graph, in->node->operands[0], shape_of(at->before), shape_of(at->after), (Scalar){0});
    Value patches = ops_window(graph, padded, 2, taps, shape_of(at->step), shape_of(at->dilation));
    Value left = transposed(graph, by_group(graph, narrow_gradient(in), at->groups, spatial));
    Value sums = contract(graph, left, by_group(graph, patches, at->groups, spatial));
    sums = ops_reshape(graph, sums,
                       shape_join(shape_join(shape_part(sizes, 0, 1), taps), shape_part(sizes, 1, 2)));
    return ops_move_axes(graph, sums, shape_filled(1, 1 + spatial), shape_filled(1, 1));
}

Value gradient_of_conv(const Derivation *in)
{
    return in->operand ? weight_gradient(in) : input_gradient(in);
}
