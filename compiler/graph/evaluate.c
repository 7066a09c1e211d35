/* See evaluate.h. */
#include "graph/evaluate.h"

#include <assert.h>

#include "graph/attention.h"
#include "graph/elements.h"
#include "graph/ordered.h"
#include "graph/product.h"

int64_t evaluate_size(const Interpretation *request, Sym size)
{
    if (sym_is_const(size))
        return sym_value(size);
    if (!request->sizes)
        fail("the graph has dynamic sizes, but none were given");
    return sym_evaluate(size, request->sizes);
}

static int64_t entry(const Evaluation *evaluation, Syms list, int index)
{
    return evaluate_size(evaluation->request, list.items[index]);
}

/* ---- Views ---- */

/* The stride of every `step`th element. Where there is only one, the step may be too large to use. */
static int64_t stepped(int64_t stride, int64_t step, int64_t count)
{
    return count > 1 ? stride * step : 0;
}

/* Succeeds if each evenly spaced run of `x` splits into whole axes of the view. */
static bool view_reshape(const Tensor *x, Tensor *view)
{
    Tensor runs = elements_merge_axes(x), split = *view;
    int run = runs.rank - 1;
    for (int axis = view->rank - 1; axis >= 0; axis--) {
        if (runs.sizes[run] == 1 && run > 0)
            run--;
        if (runs.sizes[run] % view->sizes[axis])
            return false;
        split.strides[axis] = runs.strides[run];
        runs.strides[run] *= view->sizes[axis];
        runs.sizes[run] /= view->sizes[axis];
    }
    *view = split;
    return true;
}

/* Returns the offset of the slice's first element. */
static int64_t view_slice(const Evaluation *evaluation, Tensor *view)
{
    const Attributes *at = &evaluation->node->at;
    const Tensor *x = evaluation->operands;
    int64_t offset = 0;
    for (int axis = 0; axis < x->rank; axis++) {
        offset += entry(evaluation, at->start, axis) * x->strides[axis];
        view->strides[axis] = stepped(x->strides[axis], entry(evaluation, at->step, axis), view->sizes[axis]);
    }
    return offset;
}

static void view_window(const Evaluation *evaluation, Tensor *view)
{
    const Attributes *at = &evaluation->node->at;
    const Tensor *x = evaluation->operands;
    for (int axis = 0; axis < x->rank; axis++)
        view->strides[axis] = x->strides[axis];
    for (int i = 0; i < at->axes.count; i++) {
        int64_t axis = entry(evaluation, at->axes, i), inner = x->rank + i;
        view->strides[axis] = stepped(x->strides[axis], entry(evaluation, at->step, i), view->sizes[axis]);
        view->strides[inner] =
            stepped(x->strides[axis], entry(evaluation, at->dilation, i), view->sizes[inner]);
    }
}

bool evaluate_as_view(Evaluation *evaluation)
{
    const Attributes *at = &evaluation->node->at;
    const Tensor *x = evaluation->operands;
    Tensor *view = evaluation->results;
    int64_t offset = 0;
    switch (evaluation->node->op) {
    case OP_WEIGHT:
        if (!at->weight->tensor.data)
            fail("weight '%s' is declared without values", at->text);
        *view = at->weight->tensor;
        return true;
    case OP_MAP: /* readers widen as they go, so a cast from floating point to f64 has nothing to do */
        if (at->scalar != SCALAR_CAST || view->dtype != HONE_F64 || !dtype_is_float(x->dtype))
            return false;
        *view = *x;
        return true;
    case OP_RESHAPE:
        if (!view_reshape(x, view))
            return false;
        break;
    case OP_PERMUTE:
        for (int axis = 0; axis < x->rank; axis++)
            view->strides[axis] = x->strides[entry(evaluation, at->axes, axis)];
        break;
    case OP_EXPAND:
        for (int axis = 0; axis < x->rank; axis++)
            view->strides[axis] = x->sizes[axis] == 1 ? 0 : x->strides[axis];
        break;
    case OP_SLICE: offset = view_slice(evaluation, view); break;
    case OP_WINDOW: view_window(evaluation, view); break;
    default: return false;
    }
    view->data = elements_at(x, offset);
    view->dtype = x->dtype;
    return true;
}

/* ---- New tensors ---- */

static void fill(const Tensor *result, Scalar value)
{
    DType wide = dtype_is_float(result->dtype) ? HONE_F64 : HONE_I64;
    Tensor flat = elements_merge_axes(result);
    tensor_copy(&flat, &(Tensor){&value, wide, 1, {flat.sizes[0]}, {0}});
}

/* Copies `part` into the box of `result` whose corner is at `offset`. */
static void place(const Tensor *result, int64_t offset, const Tensor *part)
{
    if (!tensor_count(part))
        return;
    Tensor box = *result;
    box.data = elements_at(result, offset);
    for (int axis = 0; axis < box.rank; axis++)
        box.sizes[axis] = part->sizes[axis];
    tensor_copy(&box, part);
}

static void evaluate_iota(const Tensor *result)
{
    int64_t *numbers = result->data;
    for (int64_t i = 0; i < result->sizes[0]; i++)
        numbers[i] = i;
}

static void evaluate_reduce(const Evaluation *evaluation)
{
    const Attributes *at = &evaluation->node->at;
    AxisSet axes = 0;
    LIST_EACH (axis, at->axes)
        axes |= AXIS_BIT(sym_value(*axis));
    elements_reduce(at->reducer, axes, evaluation->operands, evaluation->results);
}

static void evaluate_conv(Arena *scratch, const Evaluation *evaluation)
{
    const Attributes *at = &evaluation->node->at;
    ConvGeometry geometry = {.groups = at->groups};
    for (int i = 0; i < at->step.count; i++) {
        geometry.step[i] = entry(evaluation, at->step, i);
        geometry.before[i] = entry(evaluation, at->before, i);
        geometry.dilation[i] = entry(evaluation, at->dilation, i);
    }
    product_conv(scratch, &evaluation->operands[0], &evaluation->operands[1], &geometry, evaluation->results,
                 evaluation->request->threads);
}

static void evaluate_pad(const Evaluation *evaluation)
{
    const Attributes *at = &evaluation->node->at;
    const Tensor *result = evaluation->results;
    int64_t offset = 0;
    for (int axis = 0; axis < result->rank; axis++)
        offset += entry(evaluation, at->before, axis) * result->strides[axis];
    fill(result, at->value);
    place(result, offset, evaluation->operands);
}

static void evaluate_concat(const Evaluation *evaluation)
{
    const Tensor *result = evaluation->results;
    int axis = evaluation->node->at.axis;
    int64_t position = 0;
    for (int i = 0; i < evaluation->node->operand_count; i++) {
        place(result, position * result->strides[axis], &evaluation->operands[i]);
        position += evaluation->operands[i].sizes[axis];
    }
}

void evaluate_into(Arena *scratch, const Evaluation *evaluation)
{
    const Attributes *at = &evaluation->node->at;
    const Tensor *x = evaluation->operands, *result = evaluation->results;
    switch (evaluation->node->op) {
    case OP_LITERAL: fill(result, at->value); break;
    case OP_SIZE: fill(result, (Scalar){.integer = entry(evaluation, at->sizes, 0)}); break;
    case OP_IOTA: evaluate_iota(result); break;
    case OP_MAP: elements_map(at->scalar, x, result); break;
    case OP_REDUCE: evaluate_reduce(evaluation); break;
    case OP_CONTRACT: product_contract(scratch, x, x + 1, result, evaluation->request->threads); break;
    case OP_CONV: evaluate_conv(scratch, evaluation); break;
    case OP_ATTENTION: attention_evaluate(scratch, evaluation); break;
    case OP_COPY:
    case OP_RESHAPE: elements_map(SCALAR_CAST, x, result); break; /* a copy in row-major order */
    case OP_PAD: evaluate_pad(evaluation); break;
    case OP_CONCAT: evaluate_concat(evaluation); break;
    case OP_GATHER: elements_gather(x, x + 1, result); break;
    case OP_SCAN: ordered_scan(scratch, at->reducer, x, result); break;
    case OP_SCATTER: ordered_scatter(scratch, at->reducer, x, x + 1, result); break;
    case OP_SORT: ordered_sort(scratch, x, result); break;
    default: assert(!"this op is a view, or is run by the interpreter itself");
    }
}
