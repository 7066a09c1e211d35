/* See scatter.h. OP_SCATTER moves whole rows, so the work here is to find the axes on which an index only
 * counts along the source: those become its batches and its rows' elements. */
#include "ops/scatter.h"

#include "ops/index.h"
#include "ops/pointwise.h"
#include "ops/views.h"

/* The roles of axes, in OP_SCATTER's order. */
typedef enum { BATCH, INDEXED, ROW, ROLE_COUNT } Role;

typedef struct {
    Shape sizes;              /* of the result */
    Shape target[ROLE_COUNT]; /* the result's axes */
    Shape source[ROLE_COUNT]; /* the source's */
} Roles;

/* What a broadcast index repeats. */
static Value unexpanded(const Graph *graph, Value index)
{
    const Node *node = graph_node(graph, index);
    return node->op == OP_EXPAND ? node->operands[0] : index;
}

static Axes varying_axes(const Graph *graph, Value index)
{
    Shape sizes = ops_shape(graph, unexpanded(graph, index));
    Axes axes = 0;
    for (int i = 0; i < sizes.count; i++)
        axes |= sym_is(sizes.items[i], 1) ? 0 : axes_between(i, i + 1);
    return axes;
}

/* The axis along which an index is 0, 1, ..., size - 1, if it is nothing else; otherwise -1. */
static int counted_axis(const Graph *graph, Value index, Sym size)
{
    Axes axes = varying_axes(graph, index);
    const Node *node = graph_node(graph, unexpanded(graph, index));
    while (node->op == OP_RESHAPE)
        node = graph_node(graph, node->operands[0]);
    bool counts = node->op == OP_IOTA && node->at.sizes.items[0] == size && __builtin_popcount(axes) == 1;
    return counts && ops_size(graph, index, __builtin_ctz(axes)) == size ? __builtin_ctz(axes) : -1;
}

static Roles find_roles(const Graph *graph, Shape sizes, const Value *indices, int source_rank)
{
    int counted[MAX_RANK], first_row = 0;
    Axes kept = 0, varying = 0;
    for (int i = 0; i < sizes.count; i++) {
        counted[i] = counted_axis(graph, indices[i], sizes.items[i]);
        if (counted[i] >= 0 && !axes_have(kept, counted[i])) {
            kept |= varying_axes(graph, indices[i]);
            continue;
        }
        counted[i] = -1;
        varying |= varying_axes(graph, indices[i]);
        first_row = sym_is(sizes.items[i], 1) ? first_row : i + 1;
    }
    Roles roles = {sizes};
    for (int i = 0; i < sizes.count; i++) {
        Role role = counted[i] < 0 ? INDEXED : i < first_row || axes_have(varying, counted[i]) ? BATCH : ROW;
        shape_push(&roles.target[role], sym_const(i));
        if (role != INDEXED)
            shape_push(&roles.source[role], sym_const(counted[i]));
    }
    for (int i = 0; i < source_rank; i++)
        if (!axes_have(kept, i))
            shape_push(&roles.source[INDEXED], sym_const(i));
    return roles;
}

static Shape sizes_at(Shape sizes, Shape axes)
{
    for (int i = 0; i < axes.count; i++)
        axes.items[i] = sizes.items[sym_value(axes.items[i])];
    return axes;
}

static Shape all_axes(const Shape *by_role)
{
    return shape_join(shape_join(by_role[BATCH], by_role[INDEXED]), by_role[ROW]);
}

/* A tensor of the source's rank, with one axis for each role. */
static Value by_roles(Graph *graph, const Roles *roles, Value x)
{
    Shape sizes = {0};
    for (Role role = 0; role < ROLE_COUNT; role++)
        shape_push(&sizes, shape_product(sizes_at(ops_shape(graph, x), roles->source[role])));
    return ops_reshape(graph, ops_permute(graph, x, all_axes(roles->source)), sizes);
}

/* The opposite, for the result. */
static Value from_roles(Graph *graph, const Roles *roles, Value x)
{
    Shape order = all_axes(roles->target), places = {0};
    for (int i = 0; i < order.count; i++)
        shape_push(&places, sym_const(i));
    return ops_move_axes(graph, ops_reshape(graph, x, sizes_at(roles->sizes, order)), places, order);
}

/* OP_SCATTER's index: a row-major position within the indexed axes. */
static Value flat_index(Graph *graph, const Roles *roles, const Value *indices, Shape source)
{
    Value flat = ops_from_size(graph, sym_const(0), HONE_I64);
    Value inside = ops_cast(graph, ops_constant(graph, flat, 1), HONE_BOOL);
    LIST_EACH (axis, roles->target[INDEXED]) {
        Value index = unexpanded(graph, indices[sym_value(*axis)]);
        Sym size = roles->sizes.items[sym_value(*axis)];
        flat = ops_add(graph, ops_with_size(graph, SCALAR_MUL, flat, size), index);
        Value above = ops_binary(graph, SCALAR_LE, ops_constant(graph, index, 0), index);
        inside = ops_binary(graph, SCALAR_AND, ops_binary(graph, SCALAR_AND, inside, above),
                            ops_with_size(graph, SCALAR_LT, index, size));
    }
    LIST_EACH (axis, roles->source[ROW])
        source.items[sym_value(*axis)] = sym_const(1);
    flat = ops_select(graph, inside, flat, ops_constant(graph, flat, -1));
    return ops_pick(graph, by_roles(graph, roles, ops_broadcast(graph, flat, source)), ROW, sym_const(0));
}

static Value scatter_rows(Graph *graph, const Roles *roles, Reducer reducer, Value index, Value rows)
{
    Sym length = shape_product(sizes_at(roles->sizes, roles->target[INDEXED]));
    return graph_add(graph, OP_SCATTER, (Value[]){index, rows}, 2,
                     &(Attributes){.reducer = reducer, .sizes = {&length, 1}});
}

Value ops_scatter(Graph *graph, Reducer reducer, Shape sizes, const Value *indices, Value source)
{
    Roles roles = find_roles(graph, sizes, indices, ops_rank(graph, source));
    Value index = flat_index(graph, &roles, indices, ops_shape(graph, source));
    Value rows = by_roles(graph, &roles, ops_to_arithmetic(graph, source));
    return from_roles(graph, &roles, scatter_rows(graph, &roles, reducer, index, rows));
}

Value ops_scatter_into(Graph *graph, Merge merge, Value x, const Value *indices, Value source)
{
    Shape sizes = ops_shape(graph, x);
    Value own = ops_to_arithmetic(graph, x),
          totals = ops_scatter(graph, merge.reducer, sizes, indices, source);
    Value ones = ops_broadcast(graph, ops_from_size(graph, sym_const(1), HONE_I64), ops_shape(graph, source));
    Value terms = merge.alone || merge.averages ? ops_scatter(graph, REDUCE_SUM, sizes, indices, ones) : 0;
    totals = merge.alone ? ops_select(graph, ops_with_constant(graph, SCALAR_EQ, terms, 0), own, totals)
                         : ops_binary(graph, reducer_info(merge.reducer)->scalar, own, totals);
    if (merge.averages) {
        terms = ops_with_constant(graph, merge.alone ? SCALAR_MAX : SCALAR_ADD, terms, 1);
        terms = ops_cast(graph, terms, ops_dtype(graph, totals));
        totals = dtype_is_float(ops_dtype(graph, x)) ? ops_div(graph, totals, terms)
                                                     : ops_divide(graph, operand_tensor(graph, totals),
                                                                  operand_tensor(graph, terms), ROUND_DOWN);
    }
    return ops_cast(graph, totals, ops_dtype(graph, x));
}

/* Finds the last row that goes to each place, and gathers it. */
Value ops_put(Graph *graph, Value x, const Value *indices, Value source)
{
    Roles roles = find_roles(graph, ops_shape(graph, x), indices, ops_rank(graph, source));
    Value index = flat_index(graph, &roles, indices, ops_shape(graph, source));
    Value rows = by_roles(graph, &roles, ops_cast(graph, source, ops_dtype(graph, x)));
    Value numbers =
        ops_broadcast(graph, ops_iota(graph, ops_size(graph, rows, INDEXED)), ops_shape(graph, index));
    Value last = scatter_rows(graph, &roles, REDUCE_MAX, index, ops_unsqueeze(graph, numbers, ROW));
    last = ops_with_constant(graph, SCALAR_MAX, last, -1);
    Shape sizes = ops_shape(graph, last);
    sizes.items[ROW] = ops_size(graph, rows, ROW);
    last = ops_broadcast(graph, last, sizes);
    Value untouched = from_roles(graph, &roles, ops_with_constant(graph, SCALAR_LT, last, 0));
    return ops_select(graph, untouched, x, from_roles(graph, &roles, ops_gather(graph, rows, INDEXED, last)));
}
