/* See triangle.h. It follows a value back to its iotas and literals, through maps and broadcasts. */
#include "passes/triangle.h"

enum { MOST_VISITS = 256, MOST_SLOPE = 1 << 20 };

/* What is known of a tensor, in terms of the line `offset + sum of slopes[axis] * coordinate`. */
typedef struct {
    enum { UNKNOWN, UNIFORM, LINE, STEP } kind;
    int slopes[MAX_RANK];
    Sym offset;
    Scalar sides[2]; /* of a step, where the line is at most 0 and elsewhere; both, if uniform */
} Form;

typedef struct {
    const Graph *graph;
    int visits;
} Search;

static Form form_of(Search *search, Value x);

/* Only sizes of 1 may come and go. */
static Form reshaped(Form form, Type from, Type to)
{
    Form old = form;
    for (int axis = 0, source = 0; form.kind > UNIFORM && axis < MAX_RANK; axis++) {
        form.slopes[axis] = 0;
        if (axis >= to.rank || sym_is(to.sizes[axis], 1))
            continue;
        while (source < from.rank && sym_is(from.sizes[source], 1))
            source++;
        if (source == from.rank || from.sizes[source] != to.sizes[axis])
            return (Form){UNKNOWN};
        form.slopes[axis] = old.slopes[source++];
    }
    return form;
}

static Form as_line(Form form)
{
    bool small = form.sides[0].integer > -MOST_SLOPE && form.sides[0].integer < MOST_SLOPE;
    return form.kind == UNIFORM && small ? (Form){LINE, .offset = sym_const(form.sides[0].integer)} : form;
}

static Form map_lines(ScalarOp op, Form a, Form b)
{
    bool compares = op == SCALAR_LE || op == SCALAR_LT;
    if (a.kind != LINE || b.kind != LINE || (!compares && op != SCALAR_ADD && op != SCALAR_SUB))
        return (Form){UNKNOWN};
    int sign = op == SCALAR_ADD ? 1 : -1;
    Form form = {compares ? STEP : LINE, .sides = {{.integer = 1}, {.integer = 0}}};
    for (int axis = 0; axis < MAX_RANK; axis++)
        form.slopes[axis] = a.slopes[axis] + sign * b.slopes[axis];
    form.offset = sym_offset(sym_add(a.offset, sym_scale(b.offset, sign)), op == SCALAR_LT);
    return form;
}

/* A map of one step and of uniform tensors is a step in the same place. */
static Form map_sides(const Graph *graph, const Node *node, const Form *operands)
{
    Form form = {UNIFORM};
    Scalar sides[2][MAX_ARITY] = {0};
    for (int i = 0; i < node->operand_count; i++) {
        if (operands[i].kind == STEP && form.kind == UNIFORM)
            form = operands[i];
        else if (operands[i].kind != UNIFORM)
            return (Form){UNKNOWN};
        sides[0][i] = operands[i].sides[0];
        sides[1][i] = operands[i].sides[1];
    }
    DType last = graph_type(graph, node->operands[node->operand_count - 1]).dtype;
    for (int i = 0; i < 2; i++)
        form.sides[i] =
            scalar_evaluate(node->at.scalar, last, graph_type(graph, node->result).dtype, sides[i]);
    return form;
}

static Form form_of_map(Search *search, const Node *node)
{
    Form operands[MAX_ARITY] = {0};
    for (int i = 0; i < node->operand_count; i++)
        operands[i] = form_of(search, node->operands[i]);
    if (operands[0].kind == LINE || operands[1].kind == LINE)
        return map_lines(node->at.scalar, as_line(operands[0]), as_line(operands[1]));
    return map_sides(search->graph, node, operands);
}

static Form form_of(Search *search, Value x)
{
    const Graph *graph = search->graph;
    const Node *node = graph_node(graph, x);
    if (++search->visits > MOST_VISITS)
        return (Form){UNKNOWN};
    switch (node->op) {
    case OP_LITERAL: return (Form){UNIFORM, .sides = {node->at.value, node->at.value}};
    case OP_SIZE: return (Form){LINE, .offset = node->at.sizes.items[0]};
    case OP_IOTA: return (Form){LINE, {!sym_is(node->at.sizes.items[0], 1)}, sym_const(0)};
    case OP_MAP: return form_of_map(search, node);
    case OP_EXPAND: return form_of(search, node->operands[0]);
    case OP_RESHAPE:
        return reshaped(form_of(search, node->operands[0]), graph_type(graph, node->operands[0]),
                        graph_type(graph, x));
    default: return (Form){UNKNOWN};
    }
}

bool triangle_find(const Graph *graph, Value x, Triangle *triangle)
{
    Form form = form_of(&(Search){graph}, x);
    Type type = graph_type(graph, x);
    int row = type.rank - 2, sign = form.slopes[row + 1];
    if (form.kind != STEP || (sign != 1 && sign != -1))
        return false;
    for (int axis = 0; axis <= row; axis++)
        if (!sym_is(type.sizes[axis], 1) && form.slopes[axis] != (axis == row ? -sign : 0))
            return false;
    if (sign == 1)
        *triangle = (Triangle){sym_scale(form.offset, -1), form.sides[0], form.sides[1]};
    else
        *triangle = (Triangle){sym_offset(form.offset, -1), form.sides[1], form.sides[0]};
    return true;
}
