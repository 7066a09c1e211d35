/* See find_attention.h.
 *
 * Each matcher takes a value, which may be 0 for a match that has already failed, and notes the nodes that
 * it passes. At the end, those nodes must account for every use of one another. Every reshape on the way
 * keeps the keys as the last axis, so rows stay rows. */
#include "passes/find_attention.h"

#include <math.h>

enum { MOST_NODES = 64 };

typedef struct {
    const Graph *graph;
    Sym keys;
    const Node *nodes[MOST_NODES];
    int count;
} Match;

static const Value NO_OPERANDS[MAX_ARITY];

/* Passes the node of `x` if it is `op`, and returns its operands. */
static const Value *take(Match *match, Value x, OpKind op)
{
    const Node *node = x ? graph_node(match->graph, x) : NULL;
    if (!node || node->op != op || match->count == MOST_NODES)
        return NO_OPERANDS;
    match->nodes[match->count++] = node;
    return node->operands;
}

static bool is_map(const Graph *graph, Value x, ScalarOp op)
{
    return x && graph_node(graph, x)->op == OP_MAP && graph_node(graph, x)->at.scalar == op;
}

static const Value *take_map(Match *match, Value x, ScalarOp op)
{
    return take(match, is_map(match->graph, x, op) ? x : 0, OP_MAP);
}

static bool find_number(const Graph *graph, Value x, double *number)
{
    const Node *node = x ? graph_node(graph, x) : NULL;
    while (node && (node->op == OP_EXPAND || node->op == OP_RESHAPE))
        node = graph_node(graph, node->operands[0]);
    if (!node || node->op != OP_LITERAL || !dtype_is_float(node->at.dtype))
        return false;
    *number = node->at.value.real;
    return true;
}

static bool is_number(const Match *match, Value x, double wanted)
{
    double number;
    return find_number(match->graph, x, &number) && number == wanted;
}

static bool ends_with(const Match *match, Value x, Sym size)
{
    Type type = graph_type(match->graph, x);
    return type.rank && type.sizes[type.rank - 1] == size;
}

static bool holds_scores(const Match *match, Value x)
{
    Type type = graph_type(match->graph, x);
    return type.rank >= 2 && ends_with(match, x, match->keys) &&
           (type.dtype == HONE_F32 || dtype_is_half(type.dtype));
}

/* Passes casts and reshapes, and notes a half type on the way in `narrowest`, if that is not NULL. */
static Value beneath_conversions(Match *match, Value x, DType *narrowest)
{
    while (x && holds_scores(match, x)) {
        DType dtype = graph_type(match->graph, x).dtype;
        if (narrowest && dtype_is_half(dtype))
            *narrowest = dtype;
        Value source = take(match, x, is_map(match->graph, x, SCALAR_CAST) ? OP_MAP : OP_RESHAPE)[0];
        if (!source)
            return x;
        x = source;
    }
    return 0;
}

/* ---- The softmax ---- */

/* From a value that is repeated along each row to its column. */
static Value take_column(Match *match, Value x)
{
    Value column = take(match, x, OP_EXPAND)[0];
    return column && ends_with(match, column, sym_const(1)) ? column : 0;
}

/* From a column to the rows that were reduced to make it. */
static Value take_reduction(Match *match, Value column, Reducer reducer)
{
    Value reduced = take(match, column, OP_RESHAPE)[0], rows = take(match, reduced, OP_REDUCE)[0];
    if (!rows)
        return 0;
    const Attributes *at = &graph_node(match->graph, reduced)->at;
    Type from = graph_type(match->graph, rows), to = graph_type(match->graph, column);
    bool fits = at->reducer == reducer && at->axes.count == 1 && sym_is(at->axes.items[0], from.rank - 1) &&
                from.rank == to.rank;
    for (int axis = 0; fits && axis < from.rank - 1; axis++)
        fits = from.sizes[axis] == to.sizes[axis];
    return fits ? rows : 0;
}

/* From `x == old ? new : x` to x. */
static Value take_replacement(Match *match, Value value, double old, double new)
{
    const Value *select = take_map(match, value, SCALAR_SELECT),
                *equal = take_map(match, select[0], SCALAR_EQ);
    bool fits = equal[0] == select[2] && is_number(match, equal[1], old) && is_number(match, select[1], new);
    return fits ? select[2] : 0;
}

/* From powers / total, or powers * (1 / total), to the powers and the column of totals. */
static Value take_quotient(Match *match, Value x, Value *total)
{
    bool divides = is_map(match->graph, x, SCALAR_DIV);
    const Value *operands = take_map(match, x, divides ? SCALAR_DIV : SCALAR_MUL);
    *total = take_column(match, operands[1]);
    if (!divides) {
        const Value *reciprocal = take_map(match, *total, SCALAR_DIV);
        *total = is_number(match, reciprocal[0], 1) ? reciprocal[1] : 0;
    }
    return *total ? operands[0] : 0;
}

/* From the weights to the scores. */
static Value take_softmax(Match *match, Value weights, bool *zeroes)
{
    Value total, powers = take_quotient(match, weights, &total);
    const Value *difference = take_map(match, take_map(match, powers, SCALAR_EXP)[0], SCALAR_SUB);
    Value scores = difference[0], peak = take_column(match, difference[1]);
    *zeroes = is_map(match->graph, total, SCALAR_SELECT);
    if (*zeroes) {
        total = take_replacement(match, total, 0, 1);
        peak = take_replacement(match, peak, -INFINITY, 0);
    }
    bool fits = take_reduction(match, total, REDUCE_SUM) == powers &&
                take_reduction(match, peak, REDUCE_MAX) == scores;
    return fits ? scores : 0;
}

/* PyTorch decomposes its safe softmax to where(not(any(not(scores == -inf))), 0, softmax(scores)). */
static Value take_safe_softmax(Match *match, Value weights)
{
    const Value *select = take_map(match, weights, SCALAR_SELECT);
    Value sees = take_map(match, take_column(match, select[0]), SCALAR_NOT)[0];
    Value hidden = take_map(match, take_reduction(match, sees, REDUCE_MAX), SCALAR_NOT)[0];
    const Value *equal = take_map(match, hidden, SCALAR_EQ);
    bool zeroes;
    Value scores = take_softmax(match, beneath_conversions(match, select[2], NULL), &zeroes);
    bool fits = is_number(match, select[1], 0) && is_number(match, equal[1], -INFINITY) && equal[0] == scores;
    return fits ? scores : 0;
}

/* ---- The scores ---- */

Value scaled_operand(const Graph *graph, const Node *node, double *factor)
{
    bool divides = is_map(graph, node->result, SCALAR_DIV);
    if (!divides && !is_map(graph, node->result, SCALAR_MUL))
        return 0;
    for (int i = divides; i < 2; i++) {
        if (find_number(graph, node->operands[i], factor) && *factor > 0 && isfinite(*factor)) {
            *factor = divides ? 1 / *factor : *factor;
            return node->operands[1 - i];
        }
    }
    return 0;
}

static bool take_scores(Match *match, Value x, FoundAttention *found);

/* Goes on from a node to its operand `source`, and undoes that if it leads to no product. */
static bool take_step(Match *match, const Node *node, Value source, ScoreStep step, FoundAttention *found)
{
    int passed = match->count, steps = found->step_count;
    if (steps == MAX_SCORE_STEPS || !take(match, node->result, OP_MAP)[0])
        return false;
    found->steps[found->step_count++] = step;
    if (take_scores(match, source, found))
        return true;
    match->count = passed;
    found->step_count = steps;
    return false;
}

static bool take_scores(Match *match, Value x, FoundAttention *found)
{
    const Graph *graph = match->graph;
    x = beneath_conversions(match, x, found->step_count ? NULL : &found->rounding);
    if (!x)
        return false;
    const Node *node = found->first = graph_node(graph, x);
    const Value *operands = node->operands;
    double number;
    Value scaled = scaled_operand(graph, node, &number);
    if (scaled)
        return take_step(match, node, scaled, (ScoreStep){SCORES_SCALE, 0, number}, found);
    if (is_map(graph, x, SCALAR_ADD))
        return take_step(match, node, operands[0], (ScoreStep){SCORES_ADD, operands[1]}, found) ||
               take_step(match, node, operands[1], (ScoreStep){SCORES_ADD, operands[0]}, found);
    if (is_map(graph, x, SCALAR_SELECT) && find_number(graph, operands[2], &number))
        return take_step(match, node, operands[1], (ScoreStep){SCORES_KEEP, operands[0], number}, found);
    if (is_map(graph, x, SCALAR_SELECT) && find_number(graph, operands[1], &number))
        return take_step(match, node, operands[2], (ScoreStep){SCORES_DROP, operands[0], number}, found);
    return take(match, x, OP_CONTRACT)[0];
}

/* ---- The whole ---- */

static bool was_passed(const Match *match, const Node *node, int before)
{
    for (int i = 0; i < before; i++)
        if (match->nodes[i] == node)
            return true;
    return false;
}

/* The first node is the second product, which anything may use. */
static bool is_private(const Match *match, const Uses *uses)
{
    for (int i = 1; i < match->count; i++) {
        Value value = match->nodes[i]->result;
        int inside = 0;
        for (int j = 0; j < match->count; j++)
            for (int k = 0; k < match->nodes[j]->operand_count; k++)
                inside += match->nodes[j]->operands[k] == value && !was_passed(match, match->nodes[j], j);
        if (inside != uses->counts[value])
            return false;
    }
    return true;
}

/* Whether the values or a mask are themselves among the intermediates. */
static bool feeds_itself(const Match *match, const FoundAttention *found)
{
    for (int i = 0; i < found->step_count; i++)
        if (found->steps[i].mask &&
            was_passed(match, graph_node(match->graph, found->steps[i].mask), match->count))
            return true;
    return was_passed(match, graph_node(match->graph, found->second->operands[1]), match->count);
}

bool attention_find(const Graph *graph, const Uses *uses, const Node *product, FoundAttention *found)
{
    if (product->op != OP_CONTRACT)
        return false;
    *found = (FoundAttention){.second = product, .rounding = HONE_F32, .zeroes = true};
    Match match = {graph, graph_type(graph, product->operands[0]).sizes[2], {product}, 1};
    Value weights = beneath_conversions(&match, product->operands[0], NULL);
    Value scores = is_map(graph, weights, SCALAR_SELECT) ? take_safe_softmax(&match, weights)
                                                         : take_softmax(&match, weights, &found->zeroes);
    if (!take_scores(&match, scores, found))
        return false;
    found->scores = graph_type(graph, scores);
    return is_private(&match, uses) && !feeds_itself(&match, found);
}
