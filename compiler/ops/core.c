/* See core.h. */
#include "ops/core.h"

#include <inttypes.h>

#include "graph/primitives.h"
#include "ops/views.h"

void shape_push(Shape *shape, Sym item)
{
    if (shape->count == MAX_RANK)
        fail("a tensor would have more than %d axes", MAX_RANK);
    shape->items[shape->count++] = item;
}

Shape shape_filled(int count, int64_t item)
{
    Shape shape = {0};
    for (int i = 0; i < count; i++)
        shape_push(&shape, sym_const(item));
    return shape;
}

Shape shape_part(Shape shape, int first, int end)
{
    Shape part = {0};
    for (int i = first; i < end; i++)
        shape_push(&part, shape.items[i]);
    return part;
}

Shape shape_join(Shape a, Shape b)
{
    for (int i = 0; i < b.count; i++)
        shape_push(&a, b.items[i]);
    return a;
}

Sym shape_product(Shape shape)
{
    return sym_product(shape.items, shape.count);
}

Syms shape_syms(const Shape *shape)
{
    return (Syms){shape->items, shape->count};
}

Axes axes_between(int first, int end)
{
    return ((Axes)1 << end) - ((Axes)1 << first);
}

bool axes_have(Axes axes, int axis)
{
    return axes >> axis & 1;
}

DType ops_dtype(const Graph *graph, Value x)
{
    return graph_type(graph, x).dtype;
}

int ops_rank(const Graph *graph, Value x)
{
    return graph_type(graph, x).rank;
}

Shape ops_shape(const Graph *graph, Value x)
{
    Type type = graph_type(graph, x);
    Shape shape = {0};
    for (int i = 0; i < type.rank; i++)
        shape_push(&shape, type.sizes[i]);
    return shape;
}

Sym ops_size(const Graph *graph, Value x, int axis)
{
    if (axis < 0 || axis >= ops_rank(graph, x))
        fail("%s has too few axes", ops_describe(graph, x));
    return graph_type(graph, x).sizes[axis];
}

const char *ops_describe(const Graph *graph, Value x)
{
    return type_string(graph->arena, graph_type(graph, x));
}

int ops_axis(int64_t axis, int rank)
{
    int limit = MAX(rank, 1);
    if (axis < -limit || axis >= limit)
        fail("axis %" PRId64 " is outside the range [%d, %d]", axis, -limit, limit - 1);
    return (int)(axis < 0 ? axis + limit : axis);
}

static void guard(Graph *graph, Sym holds, Sym a, const char *relation, Sym b)
{
    Arena *arena = graph->arena;
    graph_add_guard(graph, holds,
                    arena_printf(arena, "%s %s %s", sym_string(arena, a), relation, sym_string(arena, b)));
}

static bool may_be_at_most(Sym a, Sym b)
{
    return sym_epoch(a) || sym_epoch(b) ? !sym_proves_at_most(sym_offset(b, 1), a)
                                        : sym_hint(a) <= sym_hint(b);
}

bool ops_assume_equal(Graph *graph, Sym a, Sym b)
{
    if (!may_be_at_most(a, b) || !may_be_at_most(b, a))
        return false;
    if (a != b)
        guard(graph, sym_equal(a, b), a, "==", b);
    return true;
}

bool ops_assume_at_most(Graph *graph, Sym a, Sym b)
{
    if (!may_be_at_most(a, b))
        return false;
    if (!sym_proves_at_most(a, b))
        guard(graph, sym_less(a, sym_offset(b, 1)), a, "<=", b);
    return true;
}

int64_t ops_fix_size(Graph *graph, Sym size)
{
    if (sym_epoch(size))
        fail("%s depends on data, but must be known when the model is compiled",
             sym_string(graph->arena, size));
    ops_assume_equal(graph, size, sym_const(sym_hint(size)));
    return sym_hint(size);
}

Value ops_literal(Graph *graph, DType dtype, Scalar value, DType from)
{
    return graph_add(graph, OP_LITERAL, NULL, 0,
                     &(Attributes){.dtype = dtype, .value = scalar_cast(value, from, dtype)});
}

Value ops_constant(Graph *graph, Value like, double value)
{
    return ops_literal(graph, ops_dtype(graph, like), (Scalar){.real = value}, HONE_F64);
}

Value ops_from_size(Graph *graph, Sym size, DType dtype)
{
    if (sym_is_const(size))
        return ops_literal(graph, dtype, (Scalar){.integer = sym_value(size)}, HONE_I64);
    return ops_cast(graph, graph_add(graph, OP_SIZE, NULL, 0, &(Attributes){.sizes = {&size, 1}}), dtype);
}

Value ops_iota(Graph *graph, Sym count)
{
    return graph_add(graph, OP_IOTA, NULL, 0, &(Attributes){.sizes = {&count, 1}});
}

Value ops_cast(Graph *graph, Value x, DType dtype)
{
    if (ops_dtype(graph, x) == dtype)
        return x;
    return graph_add(graph, OP_MAP, &x, 1, &(Attributes){.scalar = SCALAR_CAST, .dtype = dtype});
}

Value ops_widen(Graph *graph, Value x)
{
    return dtype_is_half(ops_dtype(graph, x)) ? ops_cast(graph, x, HONE_F32) : x;
}

Value ops_to_arithmetic(Graph *graph, Value x)
{
    DType dtype = ops_dtype(graph, x);
    return ops_cast(graph, x, dtype == HONE_BOOL ? HONE_I32 : dtype_arithmetic(dtype));
}

static Value map(Graph *graph, ScalarOp op, Value *operands, int count)
{
    ops_broadcast_together(graph, operands, count);
    return graph_add(graph, OP_MAP, operands, count, &(Attributes){.scalar = op});
}

Value ops_unary(Graph *graph, ScalarOp op, Value x)
{
    return map(graph, op, &x, 1);
}

Value ops_binary(Graph *graph, ScalarOp op, Value a, Value b)
{
    return map(graph, op, (Value[]){a, b}, 2);
}

Value ops_with_constant(Graph *graph, ScalarOp op, Value a, double b)
{
    return ops_binary(graph, op, a, ops_constant(graph, a, b));
}

Value ops_with_size(Graph *graph, ScalarOp op, Value a, Sym b)
{
    return ops_binary(graph, op, a, ops_from_size(graph, b, ops_dtype(graph, a)));
}

Value ops_select(Graph *graph, Value condition, Value a, Value b)
{
    return map(graph, SCALAR_SELECT, (Value[]){condition, a, b}, 3);
}

Value ops_add(Graph *graph, Value a, Value b)
{
    return ops_binary(graph, SCALAR_ADD, a, b);
}

Value ops_sub(Graph *graph, Value a, Value b)
{
    return ops_binary(graph, SCALAR_SUB, a, b);
}

Value ops_mul(Graph *graph, Value a, Value b)
{
    return ops_binary(graph, SCALAR_MUL, a, b);
}

Value ops_div(Graph *graph, Value a, Value b)
{
    return ops_binary(graph, SCALAR_DIV, a, b);
}

void ops_assert(Graph *graph, const char *message, const Value *operands, int count)
{
    graph_add(graph, OP_ASSERT, operands, count, &(Attributes){.text = message});
}

static Interval range_of_weight(const Graph *graph, const Tensor *weight)
{
    Arena *scratch = arena_create(graph->arena);
    Tensor wide = tensor_allocate(scratch, HONE_I64, weight->rank, weight->sizes);
    tensor_copy(&wide, weight);
    Interval range = {INT64_MAX, INT64_MIN};
    const int64_t *values = wide.data;
    for (int64_t i = 0, count = tensor_count(&wide); i < count; i++)
        range = (Interval){MIN(range.low, values[i]), MAX(range.high, values[i])};
    arena_destroy(scratch);
    return range;
}

static bool keeps_values(const Graph *graph, const Node *node)
{
    if (node->op == OP_MAP && node->at.scalar == SCALAR_CAST)
        return node->at.dtype == HONE_I64 && !dtype_is_float(ops_dtype(graph, node->operands[0]));
    return primitive_of(node->op)->is_view && node->op != OP_PAD;
}

Interval ops_known_range(const Graph *graph, Value x)
{
    const Node *node = graph_node(graph, x);
    while (keeps_values(graph, node))
        node = graph_node(graph, node->operands[0]);
    if (node->op == OP_LITERAL)
        return (Interval){node->at.value.integer, node->at.value.integer};
    if (node->op == OP_SIZE)
        return sym_bounds(node->at.sizes.items[0]);
    if (node->op == OP_IOTA)
        return (Interval){0, sym_bounds(sym_offset(node->at.sizes.items[0], -1)).high};
    if (node->op == OP_WEIGHT && node->at.weight->tensor.data)
        return range_of_weight(graph, &node->at.weight->tensor);
    return (Interval){INT64_MIN, INT64_MAX};
}
