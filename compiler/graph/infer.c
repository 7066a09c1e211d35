/* The primitives' type rules. See infer.h. */
#include "graph/infer.h"

#include <math.h>
#include <string.h>

#include "graph/require.h"

/* ---- Operands, attributes and results ---- */

static Type operand(const Inference *in, int index)
{
    return graph_type(in->graph, in->node->operands[index]);
}

static void check_dtype(const Inference *in, int index, DType dtype)
{
    if (operand(in, index).dtype != dtype)
        node_refuse(in, "operand %d must be %s", index, dtype_name(dtype));
}

static void check_rank(const Inference *in, int index, int rank)
{
    if (operand(in, index).rank != rank)
        node_refuse(in, "operand %d must have rank %d", index, rank);
}

static void check_takes(const Inference *in, DType dtype, int takes)
{
    if (dtype_is_float8(dtype))
        node_refuse(in, "%s is only stored, moved and cast", dtype_name(dtype));
    if (!(takes & scalar_kind(dtype)))
        node_refuse(in, "it does not take %s", dtype_name(dtype));
}

static void check_operand_count(const Inference *in, int count)
{
    if (in->node->operand_count != count)
        node_refuse(in, "it takes %d operand%s, not %d", count, count == 1 ? "" : "s",
                    in->node->operand_count);
}

/* The operands from `first` on have equal sizes, but along `free_axis`, which may be -1. */
static void check_same_sizes(Inference *in, int first, int free_axis)
{
    Type model = operand(in, first);
    for (int i = first + 1; i < in->node->operand_count; i++) {
        check_rank(in, i, model.rank);
        for (int axis = 0; axis < model.rank; axis++)
            if (axis != free_axis)
                require_equal(in, "the operands' sizes", model.sizes[axis], operand(in, i).sizes[axis]);
    }
}

static void check_length(const Inference *in, const char *name, Syms list, int count)
{
    if (list.count != count)
        node_refuse(in, "%s must have %d entr%s, not %d", name, count, count == 1 ? "y" : "ies", list.count);
}

static void check_amounts(Inference *in, const char *name, Syms list, int count, int least)
{
    check_length(in, name, list, count);
    LIST_EACH (amount, list) {
        require_at_least(in, name, *amount, least);
        require_at_most(in, name, *amount, sym_const(MAX_ELEMENTS));
    }
}

static void check_constants(const Inference *in, const char *name, Syms list)
{
    LIST_EACH (item, list)
        if (!sym_is_const(*item))
            node_refuse(in, "%s must be constant, but has %s", name, sym_string(in->arena, *item));
}

static void check_axis(const Inference *in, int64_t axis, int rank)
{
    if (axis < 0 || axis >= rank)
        node_refuse(in, "axis %lld is out of range for rank %d", (long long)axis, rank);
}

/* The `axes` attribute names distinct axes of the first operand. Returns their set. */
static AxisSet check_axes(const Inference *in)
{
    AxisSet seen = 0;
    check_constants(in, "axes", in->node->at.axes);
    LIST_EACH (item, in->node->at.axes) {
        int64_t axis = sym_value(*item);
        check_axis(in, axis, operand(in, 0).rank);
        if (seen & AXIS_BIT(axis))
            node_refuse(in, "axis %d is repeated", (int)axis);
        seen |= AXIS_BIT(axis);
    }
    return seen;
}

static void check_result_rank(const Inference *in, int rank)
{
    if (rank > MAX_RANK)
        node_refuse(in, "rank %d is over the limit of %d", rank, MAX_RANK);
}

/* Sizes of 0 are left out of the count, as the other sizes still make strides. */
static void check_sizes(Inference *in, const Sym *sizes, int rank)
{
    check_result_rank(in, rank);
    int64_t known = 1;
    Sym unknown = sym_const(1);
    for (int i = 0; i < rank; i++) {
        require_at_least(in, "a size", sizes[i], 0);
        if (!sym_is_const(sizes[i]))
            unknown = sym_mul(unknown, sizes[i]);
        else if (__builtin_mul_overflow(known, MAX(sym_value(sizes[i]), 1), &known) || known > MAX_ELEMENTS)
            node_refuse(in, "a tensor may have at most 2^56 elements");
    }
    require_at_most(in, "the number of elements", sym_scale(unknown, known), sym_const(MAX_ELEMENTS));
}

/* For sizes that an operand has already. */
static void give_like(Inference *in, DType dtype, Type like)
{
    LIST_PUSH(in->arena, in->results, (Type){dtype, like.rank, like.sizes});
}

static void give(Inference *in, DType dtype, const Sym *sizes, int rank)
{
    check_sizes(in, sizes, rank);
    LIST_PUSH(in->arena, in->results, (Type){dtype, rank, COPY_ARRAY(in->arena, sizes, rank)});
}

/* ---- Sources ---- */

void infer_input(Inference *in)
{
    const Attributes *at = &in->node->at;
    if (!at->text[0])
        node_refuse(in, "it needs a name");
    if (syms_epoch(at->sizes.items, at->sizes.count))
        node_refuse(in, "the sizes of '%s' cannot depend on data", at->text);
    give(in, at->dtype, at->sizes.items, at->sizes.count);
}

void infer_weight(Inference *in)
{
    const Attributes *at = &in->node->at;
    infer_input(in);
    check_constants(in, "sizes", at->sizes);
    if (!at->weight)
        node_refuse(in, "'%s' has no tensor", at->text);
    const Tensor *tensor = &at->weight->tensor;
    bool fits = tensor->dtype == at->dtype && tensor->rank == at->sizes.count;
    for (int i = 0; fits && i < tensor->rank; i++)
        fits = sym_is(at->sizes.items[i], tensor->sizes[i]);
    if (tensor->data && !fits)
        node_refuse(in, "the values of '%s' are not %s", at->text,
                    type_string(in->arena, in->results.items[0]));
}

void infer_literal(Inference *in)
{
    give(in, in->node->at.dtype, NULL, 0);
}

void infer_size(Inference *in)
{
    check_length(in, "sizes", in->node->at.sizes, 1);
    give(in, HONE_I64, NULL, 0);
}

void infer_iota(Inference *in)
{
    check_length(in, "sizes", in->node->at.sizes, 1);
    give(in, HONE_I64, in->node->at.sizes.items, 1);
}

/* ---- Arithmetic ---- */

void infer_map(Inference *in)
{
    ScalarOp op = in->node->at.scalar;
    const ScalarInfo *info = scalar_info(op);
    check_operand_count(in, info->arity);
    DType dtype = operand(in, op == SCALAR_SELECT).dtype;
    for (int i = 0; i < info->arity; i++)
        check_dtype(in, i, op == SCALAR_SELECT && i == 0 ? HONE_BOOL : dtype);
    if (op != SCALAR_CAST && op != SCALAR_SELECT)
        check_takes(in, dtype, info->takes);
    check_same_sizes(in, 0, -1);
    if (op == SCALAR_CAST)
        dtype = in->node->at.dtype;
    give_like(in, info->compares ? HONE_BOOL : dtype, operand(in, 0));
}

void infer_reduce(Inference *in)
{
    const Attributes *at = &in->node->at;
    const ReducerInfo *info = reducer_info(at->reducer);
    check_operand_count(in, info->width);
    Type x = operand(in, 0);
    check_takes(in, x.dtype, TAKES_ANY);
    bool accumulates = at->reducer == REDUCE_SUM || at->reducer == REDUCE_PROD;
    if (accumulates && (x.dtype == HONE_BOOL || dtype_arithmetic(x.dtype) != x.dtype))
        node_refuse(in, "%s takes i32, i64, f32 or f64", info->name);
    if (info->width == 2)
        check_dtype(in, 1, HONE_I64);
    check_same_sizes(in, 0, -1);
    AxisSet reduced = check_axes(in);
    for (int i = 1; i < at->axes.count; i++)
        if (sym_value(at->axes.items[i]) < sym_value(at->axes.items[i - 1]))
            node_refuse(in, "axes must ascend");

    Sym sizes[MAX_RANK];
    int rank = 0;
    for (int axis = 0; axis < x.rank; axis++)
        if (!(reduced & AXIS_BIT(axis)))
            sizes[rank++] = x.sizes[axis];
    for (int i = 0; i < info->width; i++)
        give(in, operand(in, i).dtype, sizes, rank);
}

/* Checks a product's two operands and returns the type of its sums. */
static DType check_factors(const Inference *in, int rank)
{
    DType dtype = operand(in, 0).dtype;
    check_rank(in, 0, rank);
    check_rank(in, 1, rank);
    check_dtype(in, 1, dtype);
    check_takes(in, dtype, TAKES_NUMBER);
    return dtype_is_half(dtype) ? HONE_F32 : dtype;
}

void infer_contract(Inference *in)
{
    DType dtype = check_factors(in, 3);
    const Sym *a = operand(in, 0).sizes, *b = operand(in, 1).sizes;
    require_equal(in, "the batch sizes", a[0], b[0]);
    require_equal(in, "the contracted sizes", a[2], b[1]);
    give(in, dtype, (Sym[]){a[0], a[1], b[2]}, 3);
}

static void check_attention_masks(Inference *in, const Sym *scores)
{
    int end = 3, count = in->node->operand_count;
    end += end < count && (operand(in, end).dtype == HONE_F32 || dtype_is_half(operand(in, end).dtype));
    end += end < count && operand(in, end).dtype == HONE_BOOL;
    if (end < count)
        node_refuse(in, "its masks are a bias in f32 or a half type, and then a bool");
    for (int i = 3; i < end; i++) {
        check_rank(in, i, 4);
        for (int axis = 0; axis < 4; axis++)
            if (!sym_is(operand(in, i).sizes[axis], 1))
                require_equal(in, "a mask's and the scores' sizes", operand(in, i).sizes[axis], scores[axis]);
    }
}

void infer_attention(Inference *in)
{
    const Attributes *at = &in->node->at;
    check_operand_count(in, MAX(3, in->node->operand_count));
    if (check_factors(in, 4) != HONE_F32 || (at->dtype != HONE_F32 && !dtype_is_half(at->dtype)))
        node_refuse(in, "it works in f32, f16 or bf16");
    if (!isnormal((float)at->scale) || at->scale < 0)
        node_refuse(in, "its scale must be positive and finite");
    check_rank(in, 2, 4);
    check_dtype(in, 2, operand(in, 0).dtype);
    const Sym *q = operand(in, 0).sizes, *k = operand(in, 1).sizes, *v = operand(in, 2).sizes;
    for (int axis = 0; axis < 4; axis++) {
        if (axis != 2)
            require_equal(in, "the queries' and keys' sizes", q[axis], k[axis]);
        if (axis != 3)
            require_equal(in, "the keys' and values' sizes", k[axis], v[axis]);
    }
    require_at_least(in, "the number of keys", k[2], 1);
    require_at_least(in, "the keys' width", k[3], 1);
    check_amounts(in, "diagonal", at->diagonal, MIN(1, at->diagonal.count), 0);
    check_attention_masks(in, (Sym[]){q[0], q[1], q[2], k[2]});
    give(in, HONE_F32, (Sym[]){q[0], q[2], q[1], v[3]}, 4);
}

/* In how many places the `index`th window fits along an axis. */
static Sym window_positions(Inference *in, int index, Sym window, Sym length)
{
    const Attributes *at = &in->node->at;
    Sym span = sym_offset(sym_mul(at->dilation.items[index], sym_offset(window, -1)), 1);
    require_at_most(in, "the window's span", span, length);
    return sym_offset(sym_div(sym_sub(length, span), at->step.items[index]), 1);
}

static Sym padded_size(const Attributes *at, int index, Sym size)
{
    return sym_add(size, sym_add(at->before.items[index], at->after.items[index]));
}

static void check_groups(Inference *in, Type x, Type w)
{
    int groups = in->node->at.groups;
    require_at_least(in, "groups", sym_const(groups), 1);
    require_equal(in, "the input's channels and the weight's times groups", x.sizes[1],
                  sym_scale(w.sizes[1], groups));
    Sym divides = sym_equal(sym_mod(w.sizes[0], sym_const(groups)), sym_const(0));
    if (!sym_is(divides, 1))
        require_that(in, divides,
                     arena_printf(in->arena, "groups (%d) must divide the output channels (%s)", groups,
                                  sym_string(in->arena, w.sizes[0])));
}

void infer_conv(Inference *in)
{
    const Attributes *at = &in->node->at;
    Type x = operand(in, 0), w = operand(in, 1);
    int spatial = x.rank - 2;
    if (spatial < 1 || spatial > 3)
        node_refuse(in, "operand 0 must have rank 3, 4 or 5");
    DType dtype = check_factors(in, x.rank);
    check_groups(in, x, w);
    check_constants(in, "step", at->step);
    check_constants(in, "dilation", at->dilation);
    check_amounts(in, "step", at->step, spatial, 1);
    check_amounts(in, "dilation", at->dilation, spatial, 1);
    check_amounts(in, "before", at->before, spatial, 0);
    check_amounts(in, "after", at->after, spatial, 0);

    Sym sizes[MAX_RANK] = {x.sizes[0], w.sizes[0]};
    for (int i = 0; i < spatial; i++) {
        require_at_least(in, "the kernel's size", w.sizes[2 + i], 1);
        sizes[2 + i] = window_positions(in, i, w.sizes[2 + i], padded_size(at, i, x.sizes[2 + i]));
    }
    give(in, dtype, sizes, x.rank);
}

/* ---- Views ---- */

void infer_reshape(Inference *in)
{
    Syms sizes = in->node->at.sizes;
    Type x = operand(in, 0);
    give(in, x.dtype, sizes.items, sizes.count);
    require_equal(in, "the element counts", type_count(x), type_count(in->results.items[0]));
}

void infer_permute(Inference *in)
{
    Syms axes = in->node->at.axes;
    Type x = operand(in, 0);
    check_length(in, "axes", axes, x.rank);
    check_axes(in);
    Sym sizes[MAX_RANK];
    for (int i = 0; i < x.rank; i++)
        sizes[i] = x.sizes[sym_value(axes.items[i])];
    give(in, x.dtype, sizes, x.rank);
}

void infer_expand(Inference *in)
{
    Syms sizes = in->node->at.sizes;
    Type x = operand(in, 0);
    check_length(in, "sizes", sizes, x.rank);
    for (int i = 0; i < x.rank; i++)
        if (!sym_is(x.sizes[i], 1))
            require_equal(in, "a size other than 1 and its expansion", x.sizes[i], sizes.items[i]);
    give(in, x.dtype, sizes.items, x.rank);
}

/* A slice is empty, or has both of its ends inside the axis. */
static void check_slice(Inference *in, int axis, Sym length)
{
    const Attributes *at = &in->node->at;
    Sym first = at->start.items[axis], step = at->step.items[axis], size = at->sizes.items[axis];
    Sym zero = sym_const(0), last = sym_add(first, sym_mul(step, sym_offset(size, -1)));
    bool backward = sym_proves_at_most(step, sym_const(-1));
    if (sym_is(step, 0))
        node_refuse(in, "step must not be 0");
    if (!backward)
        require_at_least(in, "step", step, 1);
    Sym low = backward ? last : first, high = backward ? first : last;
    Sym inside = sym_min(condition_at_most(zero, low), condition_at_most(high, sym_offset(length, -1)));
    Sym holds = sym_is(inside, 1) ? inside : sym_max(inside, condition_at_most(size, zero));
    if (!sym_is(holds, 1))
        require_that(in, holds,
                     arena_printf(in->arena, "elements %s to %s must lie inside axis %d, of size %s",
                                  sym_string(in->arena, first), sym_string(in->arena, last), axis,
                                  sym_string(in->arena, length)));
}

void infer_slice(Inference *in)
{
    const Attributes *at = &in->node->at;
    Type x = operand(in, 0);
    check_length(in, "start", at->start, x.rank);
    check_length(in, "step", at->step, x.rank);
    check_length(in, "sizes", at->sizes, x.rank);
    give(in, x.dtype, at->sizes.items, x.rank);
    for (int axis = 0; axis < x.rank; axis++)
        check_slice(in, axis, x.sizes[axis]);
}

void infer_pad(Inference *in)
{
    const Attributes *at = &in->node->at;
    Type x = operand(in, 0);
    check_amounts(in, "before", at->before, x.rank, 0);
    check_amounts(in, "after", at->after, x.rank, 0);
    Sym sizes[MAX_RANK];
    for (int i = 0; i < x.rank; i++)
        sizes[i] = padded_size(at, i, x.sizes[i]);
    give(in, x.dtype, sizes, x.rank);
}

void infer_window(Inference *in)
{
    const Attributes *at = &in->node->at;
    Type x = operand(in, 0);
    int count = at->axes.count;
    check_axes(in);
    check_result_rank(in, x.rank + count);
    check_amounts(in, "sizes", at->sizes, count, 0);
    check_amounts(in, "step", at->step, count, 1);
    check_amounts(in, "dilation", at->dilation, count, 1);
    Sym sizes[MAX_RANK];
    memcpy(sizes, x.sizes, (size_t)x.rank * sizeof *sizes);
    for (int i = 0; i < count; i++) {
        int64_t axis = sym_value(at->axes.items[i]);
        sizes[axis] = window_positions(in, i, at->sizes.items[i], x.sizes[axis]);
        sizes[x.rank + i] = at->sizes.items[i];
    }
    give(in, x.dtype, sizes, x.rank + count);
}

/* ---- Moving data ---- */

void infer_copy(Inference *in)
{
    give_like(in, operand(in, 0).dtype, operand(in, 0));
}

void infer_concat(Inference *in)
{
    int axis = in->node->at.axis;
    Type first = operand(in, 0);
    check_axis(in, axis, first.rank);
    check_same_sizes(in, 0, axis);
    Sym sizes[MAX_RANK];
    memcpy(sizes, first.sizes, (size_t)first.rank * sizeof *sizes);
    for (int i = 1; i < in->node->operand_count; i++) {
        check_dtype(in, i, first.dtype);
        sizes[axis] = sym_add(sizes[axis], operand(in, i).sizes[axis]);
    }
    give(in, first.dtype, sizes, first.rank);
}

void infer_gather(Inference *in)
{
    Type x = operand(in, 0);
    check_operand_count(in, 1 + x.rank);
    for (int i = 1; i <= x.rank; i++)
        check_dtype(in, i, HONE_I64);
    if (x.rank)
        check_same_sizes(in, 1, -1);
    give_like(in, x.dtype, x.rank ? operand(in, 1) : x);
}

/* ---- Along an axis, in order ---- */

static Type check_combined(const Inference *in, int index)
{
    Type x = operand(in, index);
    check_rank(in, index, 3);
    if (reducer_info(in->node->at.reducer)->width != 1)
        node_refuse(in, "it takes sum, prod, min or max");
    if (x.dtype == HONE_BOOL || dtype_arithmetic(x.dtype) != x.dtype)
        node_refuse(in, "it takes i32, i64, f32 or f64");
    return x;
}

void infer_scan(Inference *in)
{
    Type x = check_combined(in, 0);
    give_like(in, x.dtype, x);
}

void infer_scatter(Inference *in)
{
    Type index = operand(in, 0), x = check_combined(in, 1);
    check_dtype(in, 0, HONE_I64);
    check_rank(in, 0, 2);
    check_length(in, "sizes", in->node->at.sizes, 1);
    for (int axis = 0; axis < index.rank; axis++)
        require_equal(in, "the operands' sizes", index.sizes[axis], x.sizes[axis]);
    give(in, x.dtype, (Sym[]){x.sizes[0], in->node->at.sizes.items[0], x.sizes[2]}, 3);
}

void infer_sort(Inference *in)
{
    check_rank(in, 0, 2);
    check_takes(in, operand(in, 0).dtype, TAKES_NUMBER);
    give_like(in, HONE_I64, operand(in, 0));
}

/* ---- Control ---- */

static void check_condition(const Inference *in)
{
    check_dtype(in, 0, HONE_BOOL);
    check_rank(in, 0, 0);
}

void infer_item(Inference *in)
{
    Syms sizes = in->node->at.sizes;
    check_dtype(in, 0, HONE_I64);
    check_rank(in, 0, 0);
    check_length(in, "sizes", sizes, 1);
    if (sym_leaf(sizes.items[0]).kind != LEAF_SIZE || !sym_epoch(sizes.items[0]))
        node_refuse(in, "%s is no size that depends on data", sym_string(in->arena, sizes.items[0]));
}

void infer_assert(Inference *in)
{
    check_condition(in);
    const char *rest = in->node->at.text;
    for (int i = 1; i < in->node->operand_count; i++) {
        check_dtype(in, i, HONE_I64);
        check_rank(in, i, 0);
        const char *place = strstr(rest, "{}");
        if (!place)
            node_refuse(in, "the message has no {} for operand %d", i);
        rest = place + 2;
    }
}

void infer_detach(Inference *in)
{
    Type x = operand(in, 0);
    if (in->node->operand_count > 1) {
        check_operand_count(in, 2);
        check_dtype(in, 1, x.dtype);
        check_same_sizes(in, 0, -1);
    }
    give(in, x.dtype, x.sizes, x.rank);
}

void infer_call(Inference *in)
{
    LIST_EACH (result, in->node->regions[0]->results)
        LIST_PUSH(in->arena, in->results, graph_type(in->graph, *result));
}

void infer_cond(Inference *in)
{
    check_condition(in);
    infer_call(in);
    const Region *other = in->node->regions[1];
    if (other->results.count != in->results.count)
        node_refuse(in, "the branches give %d and %d results", in->results.count, other->results.count);
    for (int i = 0; i < in->results.count; i++) {
        Type a = in->results.items[i], b = graph_type(in->graph, other->results.items[i]);
        if (!type_equal(a, b))
            node_refuse(in, "the branches give %s and %s as result %d", type_string(in->arena, a),
                        type_string(in->arena, b), i);
    }
}

static void check_sizes_known(const Inference *in)
{
    for (const Field *const *field = primitive_of(in->node->op)->fields; *field; field++) {
        const Syms *list = field_of(&in->node->at, *field);
        if ((*field)->kind == FIELD_SYMS && syms_epoch(list->items, list->count) > in->graph->epoch)
            node_refuse(in, "its %s depend on data that has not been read yet", (*field)->name);
    }
}

Inference infer_node(Arena *arena, const Graph *graph, const Node *node)
{
    Inference in = {arena, graph, node};
    const Primitive *primitive = primitive_of(node->op);
    if (primitive->operand_count != SOME_OPERANDS)
        check_operand_count(&in, primitive->operand_count);
    else if (node->operand_count == 0)
        node_refuse(&in, "it needs an operand");
    if (node->op != OP_ITEM)
        check_sizes_known(&in);
    primitive->infer(&in);
    return in;
}
