/* See update.h. Both functions follow the view's nodes back to its base, so they serve any view that
 * the builder can make. */
#include "ops/update.h"

#include "ops/gradients.h"
#include "ops/views.h"

Value ops_unpermute(Graph *graph, Value x, Syms axes)
{
    Shape inverse = {.count = axes.count};
    for (int i = 0; i < axes.count; i++)
        inverse.items[sym_value(axes.items[i])] = sym_const(i);
    return ops_permute(graph, x, inverse);
}

Value ops_unslice(Graph *graph, Value part, const Attributes *slice, Shape whole)
{
    Shape before = {0}, after = {0};
    for (int i = 0; i < whole.count; i++) {
        Sym start = slice->start.items[i], step = slice->step.items[i];
        if (sym_hint(step) < 0) {
            start = sym_add(start, sym_mul(step, sym_offset(ops_size(graph, part, i), -1)));
            step = sym_scale(step, -1);
            part = ops_flip(graph, part, axes_between(i, i + 1));
        }
        part = ops_spread(graph, part, i, step);
        shape_push(&before, start);
        shape_push(&after, sym_sub(whole.items[i], sym_add(before.items[i], ops_size(graph, part, i))));
    }
    return ops_pad(graph, part, before, after, (Scalar){0});
}

static Value write_slice(Graph *graph, Value whole, const Attributes *slice, Value part)
{
    Shape sizes = ops_shape(graph, whole);
    Value yes = ops_literal(graph, HONE_BOOL, (Scalar){.integer = 1}, HONE_BOOL);
    Value written = ops_unslice(graph, ops_broadcast(graph, yes, ops_shape(graph, part)), slice, sizes);
    return ops_select(graph, written, ops_unslice(graph, part, slice, sizes), whole);
}

Value ops_write_view(Graph *graph, Value base, Value view, Value source)
{
    source = ops_broadcast(graph, ops_cast(graph, source, ops_dtype(graph, view)), ops_shape(graph, view));
    while (view != base) {
        const Node *node = graph_node(graph, view);
        view = node->operands[0];
        if (node->op == OP_RESHAPE)
            source = ops_reshape(graph, source, ops_shape(graph, view));
        else if (node->op == OP_PERMUTE)
            source = ops_unpermute(graph, source, node->at.axes);
        else if (node->op == OP_SLICE)
            source = write_slice(graph, view, &node->at, source);
        else if (node->op == OP_DETACH)
            source = ops_derive_as(graph, source, view);
        else
            fail("writing through a view that repeats elements, or whose place depends on data, is not "
                 "supported");
    }
    return source;
}

Value ops_repeat_view(Graph *graph, Value base, Value view, Value other)
{
    if (other == base)
        return view;
    LIST(const Node *) steps = {0};
    for (; view != base; view = graph_node(graph, view)->operands[0])
        LIST_PUSH(graph->arena, steps, graph_node(graph, view));
    for (int i = steps.count - 1; i >= 0; i--) {
        const Node *step = steps.items[i];
        Value *operands = COPY_ARRAY(graph->arena, step->operands, step->operand_count);
        operands[0] = other;
        other = graph_add(graph, step->op, operands, step->operand_count, &step->at);
    }
    return other;
}
