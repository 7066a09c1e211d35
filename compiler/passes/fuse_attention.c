/* Builds an OP_ATTENTION for what find_attention.c recognises.
 *
 * All that is done to the scores is folded into the primitive's one scale, bias, keep and diagonal. Masks
 * are combined at the sizes that they had before they were broadcast. The expansion is copied as usual, and
 * simplifying removes it afterwards, together with whatever an abandoned attempt built. */
#include <math.h>

#include "graph/primitives.h"
#include "ops/views.h"
#include "passes/find_attention.h"
#include "passes/passes.h"
#include "passes/rewrite.h"
#include "passes/triangle.h"

enum { BATCH, HEAD, ROW, COLUMN, MOST_DEPTH = 12 };

typedef struct {
    AttentionFilter *wanted;
    const void *data;
    Value *results; /* by old value: the new [B,M,H,E] whose elements it has, or 0 */
    bool fused;
} Fuser;

/* The primitive so far. Its values are new ones. */
typedef struct {
    Rewriter *rewriter;
    Shape scores; /* [B,H,M,N] */
    Value bias, keep;
    Sym diagonal;
    double scale, fill;
} Draft;

static bool is_cast(const Node *node)
{
    return node->op == OP_MAP && node->at.scalar == SCALAR_CAST;
}

/* ---- Masks ---- */

static bool only_enlarges(const Graph *graph, const Node *node)
{
    return node->op == OP_EXPAND || (is_cast(node) && node->at.dtype == HONE_F32 &&
                                     dtype_is_half(ops_dtype(graph, node->operands[0])));
}

/* An old mask, as the primitive takes it. */
static Value compact_mask(const Draft *draft, Value old)
{
    Graph *graph = draft->rewriter->to;
    Value full = draft->rewriter->map[old], mask = full;
    while (only_enlarges(graph, graph_node(graph, mask)))
        mask = graph_node(graph, mask)->operands[0];
    Shape from = ops_shape(graph, full), small = ops_shape(graph, mask);
    int row = from.count - 2;
    if (from.items[row] != draft->scores.items[ROW])
        return ops_reshape(graph, full, draft->scores);
    if (row == ROW && from.items[HEAD] == draft->scores.items[HEAD])
        return mask;
    Shape matrix = shape_part(small, row, from.count);
    if (sym_is(shape_product(shape_part(small, 0, row)), 1))
        return ops_reshape(graph, mask, shape_join(shape_filled(ROW, 1), matrix));
    mask = ops_broadcast(graph, mask, shape_join(shape_part(from, 0, row), matrix));
    return ops_reshape(graph, mask, shape_join(shape_part(draft->scores, 0, ROW), matrix));
}

/* Whether the step only hides the keys past a diagonal, and if so takes it. */
static bool take_as_causal(Draft *draft, ScoreStep step)
{
    const Graph *from = draft->rewriter->from;
    Triangle triangle;
    if (ops_size(from, step.mask, ops_rank(from, step.mask) - 2) != draft->scores.items[ROW] ||
        !triangle_find(from, step.mask, &triangle) || !sym_proves_at_most(sym_const(0), triangle.diagonal))
        return false;
    bool keeps = step.kind == SCORES_KEEP;
    bool hides = step.kind == SCORES_ADD ? triangle.lower.real == 0 && triangle.upper.real == -INFINITY
                                         : triangle.lower.integer == keeps &&
                                               triangle.upper.integer != keeps && step.number == -INFINITY;
    if (hides)
        draft->diagonal = draft->diagonal ? sym_min(draft->diagonal, triangle.diagonal) : triangle.diagonal;
    return hides;
}

static void scale_scores(Draft *draft, double factor)
{
    Graph *graph = draft->rewriter->to;
    draft->scale *= factor;
    draft->fill *= factor;
    if (draft->bias)
        draft->bias = ops_with_constant(graph, SCALAR_MUL, ops_widen(graph, draft->bias), factor);
}

static void add_bias(Draft *draft, Value bias)
{
    Graph *graph = draft->rewriter->to;
    draft->bias = draft->bias ? ops_add(graph, ops_widen(graph, draft->bias), ops_widen(graph, bias)) : bias;
}

/* There is only one fill, and it cannot uncover what the diagonal hides. */
static bool keep_scores(Draft *draft, Value keep, double fill)
{
    Graph *graph = draft->rewriter->to;
    if ((draft->keep && fill != draft->fill) || (draft->diagonal && fill != -INFINITY) || isnan(fill))
        return false;
    draft->keep = draft->keep ? ops_binary(graph, SCALAR_AND, draft->keep, keep) : keep;
    draft->fill = fill;
    if (draft->bias)
        draft->bias = ops_select(graph, keep, draft->bias, ops_constant(graph, draft->bias, 0));
    return true;
}

static bool apply_step(Draft *draft, ScoreStep step)
{
    if (step.kind == SCORES_SCALE) {
        scale_scores(draft, step.number);
        return true;
    }
    if (take_as_causal(draft, step))
        return true;
    Value mask = compact_mask(draft, step.mask);
    if (step.kind == SCORES_ADD) {
        add_bias(draft, mask);
        return true;
    }
    return keep_scores(draft,
                       step.kind == SCORES_KEEP ? mask : ops_unary(draft->rewriter->to, SCALAR_NOT, mask),
                       step.number);
}

/* ---- Queries, keys and values ---- */

/* The new value of an old factor as `dtype`, or 0 if it would have to be rounded to that. A scale beneath its
 * views goes to the scores instead, and with it go the widening and rounding that it was done between. */
static Value bare_factor(Draft *draft, Value old, DType dtype, int depth)
{
    const Rewriter *rewriter = draft->rewriter;
    const Node *node = graph_node(rewriter->from, old);
    DType own = ops_dtype(rewriter->from, old);
    if (depth == MOST_DEPTH || (own != dtype && own != HONE_F32))
        return own == dtype ? rewriter->map[old] : 0;
    double factor = 1;
    bool is_view = primitive_of(node->op)->is_view && node->op != OP_PAD;
    Value source =
        is_view || is_cast(node) ? node->operands[0] : scaled_operand(rewriter->from, node, &factor);
    Value bare = source ? bare_factor(draft, source, dtype, depth + 1) : 0;
    if (!bare)
        return own == dtype ? rewriter->map[old] : 0;
    draft->scale *= factor;
    return is_view ? graph_add(rewriter->to, node->op, &bare, 1, &node->at) : bare;
}

/* A product has one matrix on its right for each head, or one for all. */
static bool serves_each_head(const Draft *draft, const Node *product)
{
    Sym batches = ops_size(draft->rewriter->from, product->operands[1], 0);
    return sym_is(batches, 1) || batches == sym_mul(draft->scores.items[BATCH], draft->scores.items[HEAD]);
}

static Value split_heads(const Draft *draft, Value stack)
{
    Graph *graph = draft->rewriter->to;
    Shape heads = shape_part(draft->scores, 0, ROW), matrix = shape_part(ops_shape(graph, stack), 1, 3);
    stack = ops_broadcast(graph, stack, shape_join((Shape){1, {shape_product(heads)}}, matrix));
    return ops_reshape(graph, stack, shape_join(heads, matrix));
}

/* The axis before the rows counts as the heads, and all before that as the batch. */
static Shape scores_shape(Type scores)
{
    int row = scores.rank - 2;
    return (Shape){4,
                   {sym_product(scores.sizes, MAX(row - 1, 0)), row ? scores.sizes[row - 1] : sym_const(1),
                    scores.sizes[row], scores.sizes[row + 1]}};
}

static bool is_wanted(const Rewriter *rewriter, const Value *operands)
{
    const Fuser *fuser = rewriter->data;
    Type types[3];
    for (int i = 0; i < 3; i++) {
        types[i] = graph_type(rewriter->to, operands[i]);
        if (sym_is(type_count(types[i]), 0))
            return false;
    }
    return sym_bounds(types[1].sizes[ROW]).low > 0 && sym_bounds(types[1].sizes[COLUMN]).low > 0 &&
           fuser->wanted(types, fuser->data);
}

/* Returns 0 if the primitive cannot express it, or is not wanted. */
static Value build_attention(Rewriter *rewriter, const FoundAttention *found)
{
    Graph *graph = rewriter->to;
    Draft draft = {rewriter, scores_shape(found->scores), .scale = 1};
    DType dtype = ops_dtype(rewriter->from, found->second->operands[1]);
    Value query = bare_factor(&draft, found->first->operands[0], dtype, 0);
    Value key = bare_factor(&draft, found->first->operands[1], dtype, 0);
    if (!query || !key || !serves_each_head(&draft, found->first) || !serves_each_head(&draft, found->second))
        return 0;
    Shape query_shape = draft.scores;
    query_shape.items[COLUMN] = ops_size(graph, key, 1);
    Value operands[5] = {ops_reshape(graph, query, query_shape),
                         ops_transpose(graph, split_heads(&draft, key), ROW, COLUMN),
                         split_heads(&draft, rewriter->map[found->second->operands[1]])};
    for (int i = found->step_count - 1; i >= 0; i--)
        if (!apply_step(&draft, found->steps[i]))
            return 0;
    if (!isnormal((float)draft.scale) || !is_wanted(rewriter, operands))
        return 0;
    int count = 3;
    if (draft.bias)
        operands[count++] = draft.bias;
    if (draft.keep)
        operands[count++] = draft.keep;
    Attributes at = {.scale = draft.scale,
                     .fill = draft.fill,
                     .dtype = draft.bias ? found->rounding : HONE_F32,
                     .diagonal = {&draft.diagonal, draft.diagonal != NULL},
                     .zeroes = found->zeroes};
    return graph_add(graph, OP_ATTENTION, operands, count, &at);
}

/* ---- The walk ---- */

/* The result's rounding is done before its heads are moved, so that it too is stored with them inside. */
static Value result_of(Rewriter *rewriter, const Node *node)
{
    Fuser *fuser = rewriter->data;
    FoundAttention found;
    if (attention_find(rewriter->from, &rewriter->uses, node, &found))
        return build_attention(rewriter, &found);
    Value source = is_cast(node) || node->op == OP_RESHAPE ? fuser->results[node->operands[0]] : 0;
    return source && is_cast(node) ? ops_cast(rewriter->to, source, node->at.dtype) : source;
}

static void fuse_node(Rewriter *rewriter, const Node *node)
{
    Fuser *fuser = rewriter->data;
    Value result = result_of(rewriter, node);
    if (!result) {
        rewrite_copy(rewriter, node);
        return;
    }
    fuser->fused = true;
    fuser->results[node->result] = result;
    rewriter->map[node->result] = ops_reshape(rewriter->to, ops_transpose(rewriter->to, result, HEAD, ROW),
                                              ops_shape(rewriter->from, node->result));
}

const Graph *pass_fuse_attention(Arena *arena, const Graph *graph, AttentionFilter *wanted, const void *data)
{
    Arena *scratch = arena_create(arena);
    Fuser fuser = {wanted, data, NEW_ARRAY(scratch, Value, graph->values.count)};
    Rewriter rewriter = rewrite_start(scratch, graph, fuse_node, &fuser);
    const Graph *rewritten = rewrite_finish(&rewriter);
    if (fuser.fused)
        graph = pass_simplify(arena, rewritten);
    arena_destroy(scratch);
    return graph;
}
