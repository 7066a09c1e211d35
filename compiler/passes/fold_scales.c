/* Folds constant per-channel scales into the weights of the product before them.
 *
 * A chain starts at a product with a constant operand, and runs through values that have one user:
 * reshapes, the product's own rounding to a half type and back, and additions of and multiplications
 * by per-channel constants. Each of its values is `product * scale + shift`. From its first scale on,
 * a value is built in that form instead of being copied; simplifying then removes the earlier ones. */
#include "passes/passes.h"
#include "passes/rewrite.h"

typedef struct {
    const Node *product;          /* in the old graph; NULL for a value that is in no chain */
    int weight, weight_axis;      /* the constant operand, and its axis of channels */
    int axis;                     /* the product's axis of channels */
    Value scale, shift;           /* in the new graph, with one element per channel; 0 for none yet */
    bool narrow, passed_rounding; /* the value is the rounded one; it is that, or comes after it */
} Chain;

typedef struct {
    bool *constant; /* by old value: whether it depends on weights and literals alone */
    Chain *chains;  /* by old value */
} Folder;

/* ---- Building ---- */

static Value resize(Graph *graph, OpKind op, Value x, const Sym *sizes, int rank)
{
    return graph_add(graph, op, &x, 1, &(Attributes){.sizes = {sizes, rank}});
}

/* `a op b`, where `a` may be none yet. */
static Value combine(Graph *graph, ScalarOp op, Value a, Value b)
{
    return a ? graph_add(graph, OP_MAP, (Value[]){a, b}, 2, &(Attributes){.scalar = op}) : b;
}

/* One element per channel, spread along an axis of `x`. */
static Value spread(Graph *graph, Value channels, Value x, int axis)
{
    Type type = graph_type(graph, x);
    Sym sizes[MAX_RANK];
    for (int i = 0; i < type.rank; i++)
        sizes[i] = i == axis ? type.sizes[i] : sym_const(1);
    return resize(graph, OP_EXPAND, resize(graph, OP_RESHAPE, channels, sizes, type.rank), type.sizes,
                  type.rank);
}

static DType factor_dtype(const Rewriter *rewriter, const Chain *chain)
{
    return graph_type(rewriter->from, chain->product->operands[0]).dtype;
}

/* Scaled half-precision weights would be rounded again, so there the scale follows the product. */
static Value scale_sums(Rewriter *rewriter, const Chain *chain)
{
    Graph *graph = rewriter->to;
    Value sums = rewriter->map[chain->product->result],
          scale = spread(graph, chain->scale, sums, chain->axis);
    if (!chain->shift)
        return combine(graph, SCALAR_MUL, sums, scale);
    Value operands[] = {sums, scale, spread(graph, chain->shift, sums, chain->axis)};
    return graph_add(graph, OP_MAP, operands, 3, &(Attributes){.scalar = SCALAR_FMA});
}

static Value scale_weights(Rewriter *rewriter, const Chain *chain)
{
    Graph *graph = rewriter->to;
    const Node *product = chain->product;
    Value *operands = rewrite_operands(rewriter, product), *weight = &operands[chain->weight];
    *weight = combine(graph, SCALAR_MUL, *weight, spread(graph, chain->scale, *weight, chain->weight_axis));
    const char *origin = graph->origin;
    graph->origin = product->origin;
    Value sums = graph_add(graph, product->op, operands, 2, &product->at);
    graph->origin = origin;
    return chain->shift ? combine(graph, SCALAR_ADD, sums, spread(graph, chain->shift, sums, chain->axis))
                        : sums;
}

static Value build_folded(Rewriter *rewriter, const Chain *chain, Type type)
{
    bool half = dtype_is_half(factor_dtype(rewriter, chain));
    Value value = half ? scale_sums(rewriter, chain) : scale_weights(rewriter, chain);
    return resize(rewriter->to, OP_RESHAPE, value, type.sizes, type.rank);
}

/* ---- Recognising ---- */

static bool is_constant(const Rewriter *rewriter, const Node *node)
{
    const Folder *folder = rewriter->data;
    if (node->op == OP_INPUT || node->op == OP_SIZE || node->regions[0] || !node->result_count)
        return false;
    for (int i = 0; i < node->operand_count; i++)
        if (!folder->constant[node->operands[i]])
            return false;
    return sym_is_const(type_count(graph_type(rewriter->from, node->result)));
}

static Chain start_chain(const Rewriter *rewriter, const Node *node)
{
    const bool *constant = ((const Folder *)rewriter->data)->constant;
    if (!dtype_is_float(graph_type(rewriter->from, node->result).dtype))
        return (Chain){0};
    if (node->op == OP_CONV && constant[node->operands[1]])
        return (Chain){node, .weight = 1, .weight_axis = 0, .axis = 1};
    if (node->op == OP_CONTRACT && constant[node->operands[1]])
        return (Chain){node, .weight = 1, .weight_axis = 2, .axis = 2};
    if (node->op == OP_CONTRACT && constant[node->operands[0]])
        return (Chain){node, .weight = 0, .weight_axis = 1, .axis = 1};
    return (Chain){0};
}

/* How many elements lie between neighbours along an axis, in row-major order. */
static Sym dense_stride(Type type, int axis)
{
    return sym_product(type.sizes + axis + 1, type.rank - axis - 1);
}

/* If an old value is a constant that varies along the chain's channels alone, returns the new value
 * with one element per channel. Size and stride identify the channels, whatever reshapes came between. */
static Value per_channel(Rewriter *rewriter, const Chain *chain, Value broadcast)
{
    const Graph *from = rewriter->from;
    const Node *node = graph_node(from, broadcast);
    Value source = node->op == OP_EXPAND ? node->operands[0] : broadcast;
    Type small = graph_type(from, source), full = graph_type(from, broadcast);
    Type product = graph_type(from, chain->product->result);
    Sym channels = product.sizes[chain->axis];
    if (!((const Folder *)rewriter->data)->constant[source] || type_count(small) != channels ||
        !sym_is_const(channels) || sym_is(channels, 0))
        return 0;
    for (int axis = 0; axis < small.rank; axis++)
        if (!sym_is(small.sizes[axis], 1) &&
            (small.sizes[axis] != channels || dense_stride(full, axis) != dense_stride(product, chain->axis)))
            return 0;
    return resize(rewriter->to, OP_RESHAPE, rewriter->map[source], &channels, 1);
}

static bool cross_cast(const Rewriter *rewriter, Chain *chain, DType to)
{
    if (chain->narrow) {
        chain->narrow = false;
        return to == HONE_F32;
    }
    bool is_own_rounding =
        dtype_is_half(to) && to == factor_dtype(rewriter, chain) && !chain->passed_rounding && !chain->scale;
    chain->narrow = chain->passed_rounding = true;
    return is_own_rounding;
}

/* Carries a chain over a node, from the operand numbered `position`, if it can. */
static bool cross_node(Rewriter *rewriter, Chain *chain, const Node *node, int position)
{
    if (node->op != OP_MAP)
        return node->op == OP_RESHAPE;
    ScalarOp op = node->at.scalar;
    if (op == SCALAR_CAST)
        return cross_cast(rewriter, chain, node->at.dtype);
    if (chain->narrow || (op != SCALAR_ADD && op != SCALAR_MUL))
        return false;
    Value channels = per_channel(rewriter, chain, node->operands[1 - position]);
    if (!channels)
        return false;
    if (op == SCALAR_MUL)
        chain->scale = combine(rewriter->to, op, chain->scale, channels);
    if (op == SCALAR_ADD || chain->shift)
        chain->shift = combine(rewriter->to, op, chain->shift, channels);
    return true;
}

static Chain find_chain(Rewriter *rewriter, const Node *node)
{
    const Folder *folder = rewriter->data;
    for (int i = 0; i < node->operand_count; i++) {
        Chain chain = folder->chains[node->operands[i]];
        if (chain.product && rewriter->uses.counts[node->operands[i]] == 1 &&
            cross_node(rewriter, &chain, node, i))
            return chain;
    }
    return start_chain(rewriter, node);
}

static void fold_node(Rewriter *rewriter, const Node *node)
{
    Folder *folder = rewriter->data;
    bool constant = is_constant(rewriter, node);
    for (int i = 0; i < node->result_count; i++)
        folder->constant[node->result + (Value)i] = constant;
    Chain chain = node->result_count && !constant ? find_chain(rewriter, node) : (Chain){0};
    folder->chains[node->result] = chain;
    if (chain.scale)
        rewriter->map[node->result] =
            build_folded(rewriter, &chain, graph_type(rewriter->from, node->result));
    else
        rewrite_copy(rewriter, node);
}

Graph *pass_fold_scales(Arena *arena, const Graph *graph)
{
    Arena *scratch = arena_create(arena);
    Folder folder = {NEW_ARRAY(scratch, bool, graph->values.count),
                     NEW_ARRAY(scratch, Chain, graph->values.count)};
    Rewriter rewriter = rewrite_start(scratch, graph, fold_node, &folder);
    Graph *folded = pass_simplify(arena, rewrite_finish(&rewriter));
    arena_destroy(scratch);
    return folded;
}
