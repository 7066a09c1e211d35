/* A reduction to few results leaves most of a machine idle. This pass does such a reduction in two steps:
 * first over many parts of its longest axis, then over the parts. */
#include "passes/passes.h"
#include "passes/rewrite.h"

enum { MAX_PARTS = 1024, MAX_LOOKBACK = 64 };

static int longest_axis(Type type, Syms axes)
{
    int longest = (int)sym_value(axes.items[0]);
    LIST_EACH (axis, axes)
        if (sym_hint(type.sizes[sym_value(*axis)]) > sym_hint(type.sizes[longest]))
            longest = (int)sym_value(*axis);
    return longest;
}

/* Foresees the layout: what is computed element by element from a convolution has its channels last. */
static int fastest_axis(const Graph *graph, Value value)
{
    const Node *node = graph_node(graph, value);
    for (int steps = 0; steps < MAX_LOOKBACK && (node->op == OP_MAP || node->op == OP_CONCAT); steps++) {
        int operand = 0;
        while (operand + 1 < node->operand_count &&
               graph_node(graph, node->operands[operand])->op == OP_EXPAND)
            operand++;
        node = graph_node(graph, node->operands[operand]);
    }
    return node->op == OP_CONV ? 1 : graph_type(graph, value).rank - 1;
}

/* Returns 1 if the reduction is better left whole. */
static int64_t part_count(const Graph *graph, const Node *node, int axis, const Parallelism *machine)
{
    Type type = graph_type(graph, node->operands[0]);
    int64_t results = sym_hint(type_count(graph_type(graph, node->result))),
            extent = sym_hint(type.sizes[axis]);
    if (results == 0 || type.rank == MAX_RANK)
        return 1;
    int64_t length = sym_hint(type_count(type)) / results;
    /* Where the fastest axis is reduced, a result keeps a whole worker busy; otherwise one lane of it. */
    bool along_rows = false;
    LIST_EACH (reduced, node->at.axes)
        along_rows |= sym_is(*reduced, fastest_axis(graph, node->operands[0]));
    int64_t wanted = machine->workers * (along_rows ? 1 : machine->lanes);
    int64_t least_length = along_rows ? machine->least_share : MAX(machine->least_share / machine->lanes, 32);
    if (results >= wanted)
        return 1;
    int64_t parts = MIN(MIN(4 * wanted / results, length / least_length), MIN(extent, MAX_PARTS));
    for (int64_t even = parts; even > parts / 2; even--)
        if (sym_divisor(type.sizes[axis]) % even == 0)
            return even;
    return MAX(parts, 1);
}

/* `x` with the axis padded by `fill`, and cut into [parts, length]. */
static Value cut(Graph *graph, Value x, int axis, int64_t parts, Scalar fill)
{
    Type type = graph_type(graph, x);
    Sym length = sym_ceil_div(type.sizes[axis], sym_const(parts)), before[MAX_RANK], after[MAX_RANK],
        sizes[MAX_RANK];
    for (int i = 0; i < type.rank; i++) {
        before[i] = after[i] = sym_const(0);
        sizes[i + (i > axis)] = type.sizes[i];
    }
    after[axis] = sym_sub(sym_scale(length, parts), type.sizes[axis]);
    sizes[axis] = sym_const(parts);
    sizes[axis + 1] = length;
    if (!sym_is(after[axis], 0))
        x = graph_add(
            graph, OP_PAD, &x, 1,
            &(Attributes){.before = {before, type.rank}, .after = {after, type.rank}, .value = fill});
    return graph_add(graph, OP_RESHAPE, &x, 1, &(Attributes){.sizes = {sizes, type.rank + 1}});
}

static void split(Rewriter *rewriter, const Node *node, int axis, int64_t parts)
{
    Graph *graph = rewriter->to;
    Value *tuple = rewrite_operands(rewriter, node);
    Attributes at = {.reducer = node->at.reducer};
    for (int i = 0; i < node->operand_count; i++)
        tuple[i] = cut(graph, tuple[i], axis, parts,
                       reducer_identity(at.reducer, i, graph_type(graph, tuple[i]).dtype));
    Sym axes[MAX_RANK];
    int place = axis; /* of the parts, among the axes that the first step leaves */
    for (int i = 0; i < node->at.axes.count; i++) {
        int64_t old = sym_value(node->at.axes.items[i]);
        axes[i] = sym_const(old + (old >= axis));
        place -= old < axis;
    }
    at.axes = (Syms){axes, node->at.axes.count};
    Value partial = graph_add(graph, OP_REDUCE, tuple, node->operand_count, &at);
    for (int i = 0; i < node->operand_count; i++)
        tuple[i] = partial + (Value)i;
    at.axes = (Syms){(Sym[]){sym_const(place)}, 1};
    Value whole = graph_add(graph, OP_REDUCE, tuple, node->operand_count, &at);
    for (int i = 0; i < node->result_count; i++)
        rewriter->map[node->result + (Value)i] = whole + (Value)i;
}

static void split_rule(Rewriter *rewriter, const Node *node)
{
    if (node->op == OP_REDUCE && node->at.axes.count) {
        int axis = longest_axis(graph_type(rewriter->from, node->operands[0]), node->at.axes);
        int64_t parts = part_count(rewriter->from, node, axis, rewriter->data);
        if (parts > 1) {
            split(rewriter, node, axis, parts);
            return;
        }
    }
    rewrite_copy(rewriter, node);
}

Graph *pass_split_reductions(Arena *arena, const Graph *graph, Parallelism machine)
{
    Rewriter rewriter = rewrite_start(arena, graph, split_rule, &machine);
    return rewrite_finish(&rewriter);
}
