/* The table of rules, and those for views and moves. Where an element was read many times, its gradient is
 * gathered from all those places and summed, so nothing needs atomics. */
#include "grad/rules.h"

#include <assert.h>

#include "ops/reduce.h"
#include "ops/scatter.h"
#include "ops/update.h"
#include "ops/views.h"

static Shape operand_shape(const Derivation *in)
{
    return ops_shape(in->graph, derivation_operand(in));
}

/* ---- Views ---- */

/* For reshape, copy and detach: gradient_of_operand restores the sizes. */
static Value gradient_unchanged(const Derivation *in)
{
    return in->gradient;
}

static Value gradient_of_permute(const Derivation *in)
{
    return ops_unpermute(in->graph, in->gradient, in->node->at.axes);
}

static Value gradient_of_expand(const Derivation *in)
{
    Shape sizes = operand_shape(in);
    Axes repeated = 0;
    for (int i = 0; i < sizes.count; i++)
        if (sym_is(sizes.items[i], 1) && !sym_is(ops_size(in->graph, in->gradient, i), 1))
            repeated |= (Axes)1 << i;
    return ops_reduce(in->graph, REDUCE_SUM, in->gradient, repeated);
}

static Value gradient_of_slice(const Derivation *in)
{
    return ops_unslice(in->graph, in->gradient, &in->node->at, operand_shape(in));
}

static Value gradient_of_pad(const Derivation *in)
{
    Shape sizes = operand_shape(in), steps = shape_filled(sizes.count, 1);
    Attributes at = {.start = in->node->at.before, .step = shape_syms(&steps), .sizes = shape_syms(&sizes)};
    return graph_add(in->graph, OP_SLICE, &in->gradient, 1, &at);
}

/* For each element j of a windowed axis, the windows that may hold it and its tap in each: i64[j, turn].
 * A window or a tap that does not exist is out of range. */
typedef struct {
    Value window, tap;
} Overlaps;

static Overlaps find_overlaps(Graph *graph, Sym length, Sym taps, Sym step, Sym dilation)
{
    Value element = ops_along(graph, ops_iota(graph, length), 0, 2);
    if (sym_is(dilation, 1)) { /* only every step-th tap can fall on a given element */
        Value turn = ops_along(graph, ops_iota(graph, sym_ceil_div(taps, step)), 1, 2);
        Value window = ops_sub(graph, ops_with_size(graph, SCALAR_DIV, element, step), turn);
        return (Overlaps){window, ops_sub(graph, element, ops_with_size(graph, SCALAR_MUL, window, step))};
    }
    Value tap = ops_along(graph, ops_iota(graph, taps), 1, 2);
    Value start = ops_sub(graph, element, ops_with_size(graph, SCALAR_MUL, tap, dilation));
    Value aligned = ops_with_constant(graph, SCALAR_EQ, ops_with_size(graph, SCALAR_REM, start, step), 0);
    Value window = ops_with_size(graph, SCALAR_DIV, start, step);
    window = ops_select(graph, aligned, window, ops_constant(graph, window, -1));
    return (Overlaps){window, ops_broadcast(graph, tap, ops_shape(graph, window))};
}

/* Makes a matrix's two axes those numbered `first` and `second` of `rank`. */
static Value placed(Graph *graph, Value matrix, int first, int second, int rank)
{
    Shape sizes = shape_filled(rank, 1);
    sizes.items[first] = ops_size(graph, matrix, 0);
    sizes.items[second] = ops_size(graph, matrix, 1);
    return ops_reshape(graph, matrix, sizes);
}

static Value gradient_of_window(const Derivation *in)
{
    Graph *graph = in->graph;
    const Attributes *at = &in->node->at;
    Shape sizes = operand_shape(in);
    int rank = sizes.count, full = rank + at->axes.count;
    Value operands[1 + MAX_RANK] = {in->gradient}, *indices = operands + 1;
    for (int i = 0; i < rank; i++)
        indices[i] = ops_along(graph, ops_iota(graph, sizes.items[i]), i, full);
    for (int k = 0; k < at->axes.count; k++) {
        int axis = (int)sym_value(at->axes.items[k]);
        Overlaps overlaps = find_overlaps(graph, sizes.items[axis], at->sizes.items[k], at->step.items[k],
                                          at->dilation.items[k]);
        indices[axis] = placed(graph, overlaps.window, axis, rank + k, full);
        indices[rank + k] = placed(graph, overlaps.tap, axis, rank + k, full);
        shape_push(&sizes, ops_size(graph, overlaps.tap, 1));
    }
    for (int i = 0; i < full; i++)
        indices[i] = ops_broadcast(graph, indices[i], sizes);
    return ops_reduce(graph, REDUCE_SUM, graph_add(graph, OP_GATHER, operands, 1 + full, NULL),
                      axes_between(rank, full));
}

/* ---- Moving data ---- */

static Value gradient_of_concat(const Derivation *in)
{
    int axis = in->node->at.axis;
    Sym start = sym_const(0);
    for (int i = 0; i < in->operand; i++)
        start = sym_add(start, ops_size(in->graph, in->node->operands[i], axis));
    return ops_strided(in->graph, in->gradient, axis, start, sym_const(1), operand_shape(in).items[axis]);
}

static Value gradient_of_gather(const Derivation *in)
{
    Value sums = ops_scatter(in->graph, REDUCE_SUM, operand_shape(in), in->node->operands + 1, in->gradient);
    return ops_cast(in->graph, sums, ops_dtype(in->graph, in->gradient));
}

static GradientRule *const RULES[OP_COUNT] = {
    [OP_MAP] = gradient_of_map,           [OP_REDUCE] = gradient_of_reduction,
    [OP_CONTRACT] = gradient_of_contract, [OP_CONV] = gradient_of_conv,
    [OP_RESHAPE] = gradient_unchanged,    [OP_PERMUTE] = gradient_of_permute,
    [OP_EXPAND] = gradient_of_expand,     [OP_SLICE] = gradient_of_slice,
    [OP_PAD] = gradient_of_pad,           [OP_WINDOW] = gradient_of_window,
    [OP_CONCAT] = gradient_of_concat,     [OP_GATHER] = gradient_of_gather,
    [OP_SCAN] = gradient_of_scan,         [OP_SCATTER] = gradient_of_reduction,
    [OP_DETACH] = gradient_unchanged,     [OP_COPY] = gradient_unchanged,
};

Value gradient_of_operand(const Derivation *in)
{
    Graph *graph = in->graph;
    if (in->node->op == OP_ATTENTION)
        fail("the primitive attention has no gradient: use aten.scaled_dot_product_attention");
    assert(RULES[in->node->op] && "each primitive from floats to floats has a rule");
    Type type = graph_type(graph, derivation_operand(in));
    if (sym_is(type_count(type), 0) || sym_is(type_count(graph_type(graph, in->gradient)), 0))
        return 0;
    Value gradient = RULES[in->node->op](in);
    if (!gradient || type_same_sizes(type, graph_type(graph, gradient)))
        return gradient;
    return graph_add(graph, OP_RESHAPE, &gradient, 1, &(Attributes){.sizes = {type.sizes, type.rank}});
}
