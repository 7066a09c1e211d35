/* See views.h. A view's nodes always lead back to the very value that it was given, never past it:
 * ops/update.c depends on that. */
#include "ops/views.h"

#include <string.h>

static bool has_shape(const Graph *graph, Value x, Shape sizes)
{
    return type_same_sizes(graph_type(graph, x), (Type){.rank = sizes.count, .sizes = sizes.items});
}

static const char *shape_string(const Graph *graph, Shape shape)
{
    return strchr(type_string(graph->arena, (Type){.rank = shape.count, .sizes = shape.items}), '[');
}

/* Cancels equal factors first, because the algebra cannot divide by a size that may be 0. */
static Sym missing_size(Shape whole, Shape known)
{
    for (int i = 0; i < known.count; i++)
        for (int j = 0; j < whole.count; j++)
            if (known.items[i] == whole.items[j] && !sym_is(known.items[i], 0))
                known.items[i] = whole.items[j] = sym_const(1);
    return sym_div(shape_product(whole), shape_product(known));
}

static Shape infer_size(Shape whole, Shape sizes)
{
    for (int i = 0; i < sizes.count; i++) {
        if (sym_is(sizes.items[i], -1)) {
            sizes.items[i] = sym_const(1);
            sizes.items[i] = missing_size(whole, sizes);
            break;
        }
    }
    return sizes;
}

Value ops_reshape(Graph *graph, Value x, Shape sizes)
{
    return ops_reshape_axes(graph, x, 0, ops_rank(graph, x), sizes);
}

Value ops_reshape_axes(Graph *graph, Value x, int first, int end, Shape sizes)
{
    Shape old = ops_shape(graph, x);
    if (first < 0 || first > end || end > old.count)
        fail("%s has too few axes", ops_describe(graph, x));
    Shape replaced = shape_part(old, first, end), inferred = infer_size(replaced, sizes);
    bool fits = ops_assume_equal(graph, shape_product(replaced), shape_product(inferred));
    for (int i = 0; i < inferred.count; i++)
        fits &= sym_hint(inferred.items[i]) >= 0;
    if (!fits)
        fail("cannot reshape %s to %s", shape_string(graph, replaced), shape_string(graph, sizes));
    Shape all = shape_join(shape_join(shape_part(old, 0, first), inferred), shape_part(old, end, old.count));
    if (has_shape(graph, x, all))
        return x;
    return graph_add(graph, OP_RESHAPE, &x, 1, &(Attributes){.sizes = shape_syms(&all)});
}

Value ops_flatten(Graph *graph, Value x, int first, int end)
{
    return ops_reshape_axes(graph, x, first, end, shape_filled(1, -1));
}

Value ops_unsqueeze(Graph *graph, Value x, int axis)
{
    return ops_reshape_axes(graph, x, axis, axis, shape_filled(1, 1));
}

Value ops_squeeze(Graph *graph, Value x, Axes axes)
{
    Shape old = ops_shape(graph, x), kept = {0};
    for (int i = 0; i < old.count; i++) {
        Sym size = old.items[i], one = sym_const(1);
        if (axes_have(axes, i) && !sym_epoch(size) && ops_assume_equal(graph, size, one))
            continue;
        if (axes_have(axes, i)) /* the rank must not depend on a dynamic size */
            graph_add_guard(graph, sym_sub(one, sym_equal(size, one)),
                            arena_printf(graph->arena, "%s != 1", sym_string(graph->arena, size)));
        shape_push(&kept, old.items[i]);
    }
    return ops_reshape(graph, x, kept);
}

Value ops_along(Graph *graph, Value vector, int axis, int rank)
{
    Shape sizes = shape_filled(rank, 1);
    sizes.items[axis] = type_count(graph_type(graph, vector));
    return ops_reshape(graph, vector, sizes);
}

static Shape identity_order(int rank)
{
    Shape order = {0};
    for (int i = 0; i < rank; i++)
        shape_push(&order, sym_const(i));
    return order;
}

Value ops_permute(Graph *graph, Value x, Shape order)
{
    bool moves = order.count != ops_rank(graph, x);
    for (int i = 0; i < order.count; i++)
        moves |= !sym_is(order.items[i], i);
    return moves ? graph_add(graph, OP_PERMUTE, &x, 1, &(Attributes){.axes = shape_syms(&order)}) : x;
}

Value ops_transpose(Graph *graph, Value x, int a, int b)
{
    Shape order = identity_order(ops_rank(graph, x));
    order.items[a] = sym_const(b);
    order.items[b] = sym_const(a);
    return ops_permute(graph, x, order);
}

Value ops_move_axes(Graph *graph, Value x, Shape from, Shape to)
{
    if (from.count != to.count)
        fail("each axis that moves needs one place to go");
    Shape order = {.count = ops_rank(graph, x)};
    Axes moved = 0;
    for (int i = 0; i < from.count; i++) {
        order.items[sym_value(to.items[i])] = from.items[i];
        moved |= (Axes)1 << sym_value(from.items[i]);
    }
    for (int i = 0, next = 0; i < order.count; i++) {
        while (axes_have(moved, next))
            next++;
        if (!order.items[i])
            order.items[i] = sym_const(next++);
    }
    return ops_permute(graph, x, order);
}

/* Gives an axis a size that is written differently from its own, but must be equal to it. */
static Value restate_size(Graph *graph, Value x, int axis, Sym size)
{
    if (!ops_assume_equal(graph, ops_size(graph, x, axis), size))
        fail("%s should have size %s on axis %d", ops_describe(graph, x), sym_string(graph->arena, size),
             axis);
    return ops_strided(graph, x, axis, sym_const(0), sym_const(1), size);
}

Value ops_broadcast(Graph *graph, Value x, Shape sizes)
{
    int added = sizes.count - ops_rank(graph, x);
    if (added < 0)
        fail("cannot broadcast %s to %s", ops_describe(graph, x), shape_string(graph, sizes));
    x = ops_reshape_axes(graph, x, 0, 0, shape_filled(added, 1));
    for (int i = 0; i < sizes.count; i++)
        if (!sym_is(ops_size(graph, x, i), 1))
            x = restate_size(graph, x, i, sizes.items[i]);
    if (has_shape(graph, x, sizes))
        return x;
    return graph_add(graph, OP_EXPAND, &x, 1, &(Attributes){.sizes = shape_syms(&sizes)});
}

Shape ops_common_shape(Graph *graph, Shape a, Shape b)
{
    int rank = MAX(a.count, b.count);
    Shape common = shape_join(shape_filled(rank - a.count, 1), a);
    for (int i = 0; i < b.count; i++) {
        Sym *size = &common.items[rank - b.count + i], other = b.items[i];
        if (sym_is(other, 1))
            continue;
        if (!sym_is(*size, 1) && !ops_assume_equal(graph, *size, other))
            fail("sizes %s and %s do not broadcast", shape_string(graph, a), shape_string(graph, b));
        if (sym_is(*size, 1) || sym_is_const(other))
            *size = other;
    }
    return common;
}

void ops_broadcast_together(Graph *graph, Value *values, int count)
{
    Shape common = {0};
    for (int i = 0; i < count; i++)
        common = ops_common_shape(graph, common, ops_shape(graph, values[i]));
    for (int i = 0; i < count; i++)
        values[i] = ops_broadcast(graph, values[i], common);
}

Value ops_strided(Graph *graph, Value x, int axis, Sym start, Sym step, Sym size)
{
    if (size == ops_size(graph, x, axis) && sym_is(start, 0) && sym_is(step, 1))
        return x;
    Shape sizes = ops_shape(graph, x), starts = shape_filled(sizes.count, 0);
    Shape steps = shape_filled(sizes.count, 1);
    sizes.items[axis] = size;
    starts.items[axis] = start;
    steps.items[axis] = step;
    Attributes at = {.start = shape_syms(&starts), .step = shape_syms(&steps), .sizes = shape_syms(&sizes)};
    return graph_add(graph, OP_SLICE, &x, 1, &at);
}

Value ops_narrow(Graph *graph, Value x, int axis, Sym start, Sym size)
{
    if (!ops_assume_at_most(graph, sym_const(0), start) || !ops_assume_at_most(graph, sym_const(0), size) ||
        !ops_assume_at_most(graph, sym_add(start, size), ops_size(graph, x, axis)))
        fail("%s elements from position %s are outside axis %d of %s", sym_string(graph->arena, size),
             sym_string(graph->arena, start), axis, ops_describe(graph, x));
    return ops_strided(graph, x, axis, start, sym_const(1), size);
}

Sym ops_position(Graph *graph, Sym position, Sym size)
{
    if (sym_epoch(position))
        return sym_add(position, sym_mul(size, sym_less(position, sym_const(0))));
    if (ops_assume_at_most(graph, sym_const(0), position))
        return position;
    ops_assume_at_most(graph, position, sym_const(-1));
    return sym_add(position, size);
}

Value ops_slice(Graph *graph, Value x, int axis, Sym start, Sym end, Sym step)
{
    if (!ops_assume_at_most(graph, sym_const(1), step))
        fail("a slice's step must be positive");
    Sym size = ops_size(graph, x, axis), zero = sym_const(0);
    start = sym_max(ops_position(graph, start, size), zero);
    end = sym_min(ops_position(graph, end, size), size);
    Sym count = sym_ceil_div(sym_max(sym_sub(end, start), zero), step);
    return ops_strided(graph, x, axis, sym_is(count, 0) ? zero : start, step, count);
}

Value ops_pick(Graph *graph, Value x, int axis, Sym index)
{
    Value one =
        ops_narrow(graph, x, axis, ops_position(graph, index, ops_size(graph, x, axis)), sym_const(1));
    return ops_reshape_axes(graph, one, axis, axis + 1, (Shape){0});
}

Value ops_diagonal(Graph *graph, Value x, int row_axis, int column_axis, Sym offset)
{
    int rank = ops_rank(graph, x);
    Sym rows = ops_size(graph, x, row_axis), columns = ops_size(graph, x, column_axis), zero = sym_const(0);
    if (row_axis == column_axis)
        fail("a diagonal needs two different axes");
    Sym row = sym_max(sym_scale(offset, -1), zero), column = sym_max(offset, zero);
    Sym count = sym_max(sym_min(sym_sub(rows, row), sym_sub(columns, column)), zero);
    x = ops_move_axes(graph, x, (Shape){2, {sym_const(row_axis), sym_const(column_axis)}},
                      (Shape){2, {sym_const(rank - 2), sym_const(rank - 1)}});
    Sym start = sym_is(count, 0) ? zero : sym_add(sym_mul(row, columns), column);
    return ops_strided(graph, ops_flatten(graph, x, rank - 2, rank), rank - 2, start, sym_offset(columns, 1),
                       count);
}

Value ops_flip(Graph *graph, Value x, Axes axes)
{
    for (int i = 0; i < ops_rank(graph, x); i++) {
        Sym size = ops_size(graph, x, i);
        if (axes_have(axes, i) && !sym_proves_at_most(size, sym_const(1)))
            x = ops_strided(graph, x, i, sym_offset(size, -1), sym_const(-1), size);
    }
    return x;
}

Value ops_roll(Graph *graph, Value x, int axis, Sym shift)
{
    Sym size = ops_size(graph, x, axis), moved = sym_mod(shift, size), rest = sym_sub(size, moved);
    if (sym_is(moved, 0))
        return x;
    Value tail = ops_narrow(graph, x, axis, rest, moved);
    Value head = ops_narrow(graph, x, axis, sym_const(0), rest);
    return ops_concat(graph, (Value[]){tail, head}, 2, axis);
}

/* Inserts an axis of `times` copies at `inserted`, and merges the two axes from `axis`. */
static Value repeat_axis(Graph *graph, Value x, int axis, int inserted, Sym times)
{
    if (sym_is(times, 1))
        return x;
    x = ops_unsqueeze(graph, x, inserted);
    Shape sizes = ops_shape(graph, x);
    sizes.items[inserted] = times;
    return ops_flatten(graph, ops_broadcast(graph, x, sizes), axis, axis + 2);
}

Value ops_repeat(Graph *graph, Value x, Shape times)
{
    if (times.count < ops_rank(graph, x))
        fail("%s needs a number of repeats for each axis", ops_describe(graph, x));
    x = ops_reshape_axes(graph, x, 0, 0, shape_filled(times.count - ops_rank(graph, x), 1));
    for (int i = 0; i < times.count; i++)
        x = repeat_axis(graph, x, i, i, times.items[i]);
    return x;
}

Value ops_repeat_each(Graph *graph, Value x, int axis, Sym times)
{
    return repeat_axis(graph, x, axis, axis + 1, times);
}

Value ops_pad(Graph *graph, Value x, Shape before, Shape after, Scalar value)
{
    int rank = ops_rank(graph, x);
    if (before.count > rank)
        fail("cannot pad %d axes of %s", before.count, ops_describe(graph, x));
    before = shape_join(shape_filled(rank - before.count, 0), before);
    after = shape_join(shape_filled(rank - after.count, 0), after);
    Shape sizes = ops_shape(graph, x), starts = {0};
    Sym zero = sym_const(0);
    bool grows = false;
    for (int i = 0; i < rank; i++) {
        sizes.items[i] = sym_add(sizes.items[i], sym_add(before.items[i], after.items[i]));
        shape_push(&starts, sym_max(sym_scale(before.items[i], -1), zero));
        before.items[i] = sym_max(before.items[i], zero);
        after.items[i] = sym_max(after.items[i], zero);
        grows |= before.items[i] != zero || after.items[i] != zero;
    }
    Attributes at = {.before = shape_syms(&before), .after = shape_syms(&after), .value = value};
    if (grows)
        x = graph_add(graph, OP_PAD, &x, 1, &at);
    for (int i = 0; i < rank; i++)
        x = ops_narrow(graph, x, i, starts.items[i], sizes.items[i]);
    return x;
}

Value ops_spread(Graph *graph, Value x, int axis, Sym step)
{
    if (sym_is(step, 1))
        return x;
    Sym size = sym_max(sym_offset(sym_mul(sym_offset(ops_size(graph, x, axis), -1), step), 1), sym_const(0));
    x = ops_unsqueeze(graph, x, axis + 1);
    Shape none = shape_filled(ops_rank(graph, x), 0), gaps = none;
    gaps.items[axis + 1] = sym_offset(step, -1);
    x = ops_flatten(graph, ops_pad(graph, x, none, gaps, (Scalar){0}), axis, axis + 2);
    return ops_narrow(graph, x, axis, sym_const(0), size);
}

Value ops_window(Graph *graph, Value x, int first, Shape sizes, Shape step, Shape dilation)
{
    Shape axes = {0};
    for (int i = 0; i < sizes.count; i++) {
        Sym reach = sym_offset(sym_mul(sym_offset(sizes.items[i], -1), dilation.items[i]), 1);
        if (!ops_assume_at_most(graph, reach, ops_size(graph, x, first + i)))
            fail("a window of %s is larger than %s", shape_string(graph, sizes), ops_describe(graph, x));
        shape_push(&axes, sym_const(first + i));
    }
    Attributes at = {.axes = shape_syms(&axes),
                     .sizes = shape_syms(&sizes),
                     .step = shape_syms(&step),
                     .dilation = shape_syms(&dilation)};
    return graph_add(graph, OP_WINDOW, &x, 1, &at);
}

Value ops_depth_to_space(Graph *graph, Value x, Shape factors)
{
    if (sym_is(shape_product(factors), 1))
        return x;
    int count = factors.count, first = ops_rank(graph, x) - count;
    x = ops_reshape_axes(graph, x, first - 1, first, shape_join(shape_filled(1, -1), factors));
    Shape order = identity_order(first), merged = {0};
    for (int i = 0; i < count; i++) {
        shape_push(&order, sym_const(first + count + i));
        shape_push(&order, sym_const(first + i));
        shape_push(&merged, sym_mul(ops_size(graph, x, first + count + i), factors.items[i]));
    }
    return ops_reshape_axes(graph, ops_permute(graph, x, order), first, order.count, merged);
}

Value ops_space_to_depth(Graph *graph, Value x, Shape factors)
{
    int count = factors.count, first = ops_rank(graph, x) - count;
    Shape order = identity_order(first), blocks = {0};
    for (int i = 0; i < count; i++) {
        int axis = first + 2 * i;
        x = ops_reshape_axes(graph, x, axis, axis + 1, (Shape){2, {sym_const(-1), factors.items[i]}});
        shape_push(&order, sym_const(axis + 1));
        shape_push(&blocks, sym_const(axis));
    }
    return ops_flatten(graph, ops_permute(graph, x, shape_join(order, blocks)), first - 1, first + count);
}

Value ops_concat(Graph *graph, const Value *parts, int count, int axis)
{
    if (count == 1)
        return parts[0];
    Shape sizes = ops_shape(graph, parts[0]);
    Value *matched = COPY_ARRAY(graph->arena, parts, count);
    for (int part = 1; part < count; part++)
        for (int i = 0; i < sizes.count; i++)
            if (i != axis)
                matched[part] = restate_size(graph, matched[part], i, sizes.items[i]);
    return graph_add(graph, OP_CONCAT, matched, count, &(Attributes){.axis = axis});
}
