/* Simplification that changes no bit of any result, NaNs' payloads aside.
 *
 * Nodes are rebuilt in order, so a rule sees operands that are already simple and one walk is enough.
 * A rule returns a value equal to its node's, or 0. What the rules leave unused is swept afterwards. */
#include <string.h>

#include "graph/primitives.h"
#include "passes/passes.h"
#include "passes/rewrite.h"
#include "passes/sweep.h"

typedef struct {
    Arena *scratch;
    Graph *graph; /* the new one */
    Map nodes;    /* its latest node with each key */
} Simplifier;

static Value build(Simplifier *simplifier, const Node *draft);

static Value build_view(Simplifier *simplifier, OpKind op, Value x, Attributes at)
{
    return build(simplifier, &(Node){op, at, &x, 1});
}

static Value build_sized(Simplifier *simplifier, OpKind op, Value x, const Sym *sizes, int rank)
{
    return build_view(simplifier, op, x, (Attributes){.sizes = {sizes, rank}});
}

/* ---- Merging equal nodes ---- */

typedef LIST(uint64_t) Key;

static void add_to_key(Arena *arena, Key *key, const Attributes *at, const Field *field)
{
    if (field->kind == FIELD_SYMS) {
        const Syms *list = field_of(at, field);
        LIST_PUSH(arena, *key, (uint64_t)list->count);
        LIST_EACH (item, *list)
            LIST_PUSH(arena, *key, (uintptr_t)*item);
    } else if (field->kind == FIELD_TEXT) {
        for (const char *letter = *(const char *const *)field_of(at, field); *letter; letter++)
            LIST_PUSH(arena, *key, (unsigned char)*letter);
        LIST_PUSH(arena, *key, 0);
    } else {
        uint64_t bits = 0;
        memcpy(&bits, field_of(at, field), field_bytes(field));
        LIST_PUSH(arena, *key, bits);
    }
}

/* Adds the node as it is, unless an equal one is in sight. */
static Value intern(Simplifier *simplifier, const Node *draft)
{
    Key key = {0};
    LIST_PUSH(simplifier->scratch, key, draft->op);
    for (const Field *const *field = primitive_of(draft->op)->fields; *field; field++)
        add_to_key(simplifier->scratch, &key, &draft->at, *field);
    for (int i = 0; i < draft->operand_count; i++)
        LIST_PUSH(simplifier->scratch, key, draft->operands[i]);

    Graph *graph = simplifier->graph;
    const Node **equal =
        (const Node **)map_place(&simplifier->nodes, key.items, key.count * sizeof *key.items);
    if (!*equal || !graph_sees(graph, (*equal)->result))
        *equal =
            graph_node(graph, graph_add(graph, draft->op, draft->operands, draft->operand_count, &draft->at));
    return (*equal)->result;
}

/* ---- Uniform tensors: a literal, reshaped to sizes of 1 and then expanded ---- */

static const Node *uniform_literal(const Graph *graph, Value value)
{
    const Node *node = graph_node(graph, value);
    if (node->op == OP_EXPAND)
        node = graph_node(graph, node->operands[0]);
    if (node->op == OP_RESHAPE)
        node = graph_node(graph, node->operands[0]);
    return node->op == OP_LITERAL ? node : NULL;
}

static Value build_uniform(Simplifier *simplifier, Type type, Scalar value)
{
    Sym ones[MAX_RANK];
    for (int axis = 0; axis < type.rank; axis++)
        ones[axis] = sym_const(1);
    Value x = intern(simplifier, &(Node){OP_LITERAL, {.dtype = type.dtype, .value = value}});
    if (type.rank)
        x = intern(simplifier, &(Node){OP_RESHAPE, {.sizes = {ones, type.rank}}, &x, 1});
    if (type_same_sizes(type, graph_type(simplifier->graph, x)))
        return x;
    return intern(simplifier, &(Node){OP_EXPAND, {.sizes = {type.sizes, type.rank}}, &x, 1});
}

/* Folds a map or a view whose operands are all uniform. */
static Value fold_uniform(Simplifier *simplifier, const Node *node, Type type)
{
    if (node->op != OP_MAP && (!primitive_of(node->op)->is_view || node->op == OP_PAD))
        return 0;
    Scalar values[MAX_ARITY] = {0};
    DType last = type.dtype;
    for (int i = 0; i < node->operand_count; i++) {
        const Node *literal = uniform_literal(simplifier->graph, node->operands[i]);
        if (!literal)
            return 0;
        values[i] = literal->at.value;
        last = literal->at.dtype;
    }
    if (node->op == OP_MAP)
        values[0] = scalar_evaluate(node->at.scalar, last, type.dtype, values);
    return build_uniform(simplifier, type, values[0]);
}

/* ---- Maps ---- */

/* Whether every value of type `narrow` comes back from `wide` as it was. */
static bool survives(DType narrow, DType wide)
{
    if (dtype_is_float(narrow))
        return dtype_is_float(wide) && !dtype_is_float8(narrow) && dtype_bytes(wide) > dtype_bytes(narrow);
    Scalar extremes[] = {dtype_lowest(narrow), dtype_highest(narrow)};
    for (int i = 0; i < COUNT_OF(extremes); i++)
        if (scalar_cast(scalar_cast(extremes[i], narrow, wide), wide, narrow).integer != extremes[i].integer)
            return false;
    return true;
}

static Value simplify_cast(const Graph *graph, Value x, DType to)
{
    DType from = graph_type(graph, x).dtype;
    const Node *inner = graph_node(graph, x);
    if (from == to)
        return x;
    bool undoes = inner->op == OP_MAP && inner->at.scalar == SCALAR_CAST &&
                  graph_type(graph, inner->operands[0]).dtype == to;
    return undoes && survives(to, from) ? inner->operands[0] : 0;
}

/* Whether `x op y` is always x. Zeros differ: -0 + 0 is 0, so it is -0 that can be added. */
static bool is_neutral(const Graph *graph, ScalarOp op, Value y)
{
    const Node *literal = uniform_literal(graph, y);
    if (!literal)
        return false;
    DType dtype = literal->at.dtype;
    Scalar neutral;
    switch (op) {
    case SCALAR_ADD: neutral.real = -0.0; break;
    case SCALAR_SUB: neutral.real = 0; break;
    case SCALAR_MUL:
    case SCALAR_DIV: neutral.real = 1; break;
    default: return false;
    }
    return scalar_cast(neutral, HONE_F64, dtype).integer == literal->at.value.integer; /* as bits */
}

static Value simplify_map(const Graph *graph, const Node *node)
{
    ScalarOp op = node->at.scalar;
    const Value *operands = node->operands;
    if (op == SCALAR_CAST)
        return simplify_cast(graph, operands[0], node->at.dtype);
    if (op == SCALAR_SELECT) {
        const Node *condition = uniform_literal(graph, operands[0]);
        return condition ? operands[condition->at.value.integer ? 1 : 2] : 0;
    }
    if (node->operand_count == 2 && is_neutral(graph, op, operands[1]))
        return operands[0];
    return (op == SCALAR_ADD || op == SCALAR_MUL) && is_neutral(graph, op, operands[0]) ? operands[1] : 0;
}

/* ---- Views and concatenation ---- */

static bool all_are(Syms list, int64_t value)
{
    LIST_EACH (item, list)
        if (!sym_is(*item, value))
            return false;
    return true;
}

/* For reshape and expand alike: only the last of two matters. */
static Value simplify_resize(Simplifier *simplifier, const Node *node)
{
    Value x = node->operands[0];
    Syms sizes = node->at.sizes;
    const Node *inner = graph_node(simplifier->graph, x);
    if (type_same_sizes(graph_type(simplifier->graph, x), (Type){.rank = sizes.count, .sizes = sizes.items}))
        return x;
    return inner->op == node->op ? build_view(simplifier, node->op, inner->operands[0], node->at) : 0;
}

static Value simplify_permute(Simplifier *simplifier, const Node *node)
{
    Value x = node->operands[0];
    Type type = graph_type(simplifier->graph, x);
    const Node *inner = graph_node(simplifier->graph, x);
    Sym axes[MAX_RANK], sizes[MAX_RANK];
    bool keeps_order = true; /* of the axes that have more than one element */
    for (int64_t i = 0, previous = -1; i < type.rank; i++) {
        int64_t axis = sym_value(node->at.axes.items[i]);
        sizes[i] = type.sizes[axis];
        axes[i] = inner->op == OP_PERMUTE ? inner->at.axes.items[axis] : NULL;
        if (!sym_is(sizes[i], 1)) {
            keeps_order = keeps_order && axis > previous;
            previous = axis;
        }
    }
    if (inner->op == OP_PERMUTE)
        return build_view(simplifier, OP_PERMUTE, inner->operands[0],
                          (Attributes){.axes = {axes, type.rank}});
    return keeps_order ? build_sized(simplifier, OP_RESHAPE, x, sizes, type.rank) : 0;
}

static Value simplify_slice(const Graph *graph, const Node *node)
{
    const Attributes *at = &node->at;
    Type whole = graph_type(graph, node->operands[0]), part = {.rank = whole.rank, .sizes = at->sizes.items};
    return all_are(at->start, 0) && all_are(at->step, 1) && type_same_sizes(whole, part) ? node->operands[0]
                                                                                         : 0;
}

static Value simplify_concat(Simplifier *simplifier, const Node *node)
{
    Value *parts = NEW_ARRAY(simplifier->scratch, Value, node->operand_count);
    int count = 0;
    for (int i = 0; i < node->operand_count; i++)
        if (!sym_is(graph_type(simplifier->graph, node->operands[i]).sizes[node->at.axis], 0))
            parts[count++] = node->operands[i];
    if (count <= 1)
        return count ? parts[0] : node->operands[0];
    return intern(simplifier, &(Node){OP_CONCAT, node->at, parts, count});
}

/* ---- The walk ---- */

static Value apply_rule(Simplifier *simplifier, const Node *node)
{
    const Attributes *at = &node->at;
    switch (node->op) {
    case OP_SIZE:
        if (!sym_is_const(at->sizes.items[0]))
            return 0;
        return build_uniform(simplifier, (Type){HONE_I64},
                             (Scalar){.integer = sym_value(at->sizes.items[0])});
    case OP_MAP: return simplify_map(simplifier->graph, node);
    case OP_RESHAPE:
    case OP_EXPAND: return simplify_resize(simplifier, node);
    case OP_PERMUTE: return simplify_permute(simplifier, node);
    case OP_SLICE: return simplify_slice(simplifier->graph, node);
    case OP_PAD: return all_are(at->before, 0) && all_are(at->after, 0) ? node->operands[0] : 0;
    case OP_WINDOW: return at->axes.count ? 0 : node->operands[0];
    case OP_CONCAT: return simplify_concat(simplifier, node);
    default: return 0;
    }
}

/* A draft is a node of new operands that is in no graph yet. */
static Value build(Simplifier *simplifier, const Node *draft)
{
    Value simpler = apply_rule(simplifier, draft);
    return simpler ? simpler : intern(simplifier, draft);
}

static void simplify_computation(Rewriter *rewriter, const Node *node)
{
    Simplifier *simplifier = rewriter->data;
    Node draft = {node->op, node->at, rewrite_operands(rewriter, node), node->operand_count};
    Type type = graph_type(rewriter->from, node->result);
    Value value = fold_uniform(simplifier, &draft, type);
    if (!value)
        value = build(simplifier, &draft);
    /* Sizes that only a guard makes equal may be spelled differently, and users rely on the spelling. */
    if (!type_equal(type, graph_type(rewriter->to, value)))
        value = build_sized(simplifier, OP_RESHAPE, value, type.sizes, type.rank);
    for (int i = 0; i < node->result_count; i++)
        rewriter->map[node->result + (Value)i] = value + (Value)i;
}

static void simplify_node(Rewriter *rewriter, const Node *node)
{
    bool has_condition = node->op == OP_ASSERT || node->op == OP_COND;
    const Node *known =
        has_condition ? uniform_literal(rewriter->to, rewriter->map[node->operands[0]]) : NULL;
    if (node->op == OP_ASSERT && known && known->at.value.integer)
        return;
    if (node->op == OP_DETACH)
        rewriter->map[node->result] = rewriter->map[node->operands[0]];
    else if (node->op == OP_CALL)
        rewrite_inline(rewriter, node, node->regions[0]);
    else if (node->op == OP_COND && known)
        rewrite_inline(rewriter, node, node->regions[!known->at.value.integer]);
    else if (has_condition || node->op == OP_INPUT || node->op == OP_ITEM)
        rewrite_copy(rewriter, node);
    else
        simplify_computation(rewriter, node);
}

Graph *pass_simplify(Arena *arena, const Graph *graph)
{
    Arena *scratch = arena_create(arena);
    Simplifier simplifier = {scratch, .nodes = {scratch}};
    Rewriter rewriter = rewrite_start(scratch, graph, simplify_node, &simplifier);
    simplifier.graph = rewriter.to;
    Graph *simple = pass_sweep(arena, rewrite_finish(&rewriter));
    arena_destroy(scratch);
    return simple;
}
