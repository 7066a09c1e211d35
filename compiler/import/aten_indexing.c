/* ATen's operators that read or replace part of a tensor. */
#include "import/aten_table.h"
#include "ops/gradients.h"
#include "ops/index.h"
#include "ops/order.h"
#include "ops/reduce.h"
#include "ops/update.h"
#include "ops/views.h"

static Sym indexed_size(const Call *call)
{
    return ops_size(call->graph, call_self(call), call_axis(call, "dim"));
}

static Sym slice_bound(const Call *call, const char *name, Sym absent)
{
    Argument bound = call_argument(call, name);
    if (bound.kind == ARGUMENT_LARGE)
        return bound.large > 0 ? indexed_size(call) : sym_const(0);
    return bound.kind == ARGUMENT_NONE ? absent : argument_size(bound);
}

static Value slice(const Call *call)
{
    Sym start = slice_bound(call, "start", sym_const(0)), end = slice_bound(call, "end", indexed_size(call));
    return ops_slice(call->graph, call_self(call), call_axis(call, "dim"), start, end,
                     call_size(call, "step"));
}

/* A view's bounds are guards, which would also refuse the calls that take another branch. */
static Value pick(const Call *call)
{
    Graph *graph = call->graph;
    Sym index = call_size(call, "index");
    if (!sym_epoch(index) || graph_can_guard(graph, index))
        return ops_pick(graph, call_self(call), call_axis(call, "dim"), index);
    Value checked = ops_checked_index(graph, ops_from_size(graph, index, HONE_I64), indexed_size(call), true);
    return ops_take(graph, call_self(call), call_axis(call, "dim"), checked);
}

static Value narrow(const Call *call)
{
    Sym start = ops_position(call->graph, call_size(call, "start"), indexed_size(call));
    return ops_narrow(call->graph, call_self(call), call_axis(call, "dim"), start, call_size(call, "length"));
}

static Value diagonal(const Call *call)
{
    return ops_diagonal(call->graph, call_self(call), call_axis(call, "dim1"), call_axis(call, "dim2"),
                        call_size(call, "offset"));
}

static Value diagonal_scatter(const Call *call)
{
    return ops_write_view(call->graph, call_self(call), diagonal(call), call_tensor(call, "src"));
}

static Value slice_scatter(const Call *call)
{
    return ops_write_view(call->graph, call_self(call), slice(call), call_tensor(call, "src"));
}

static Value select_scatter(const Call *call)
{
    return ops_write_view(call->graph, call_self(call), pick(call), call_tensor(call, "src"));
}

static Value embedding(const Call *call)
{
    Graph *graph = call->graph;
    Value table = call_self(call);
    Value indices = ops_checked_index(graph, call_tensor(call, "indices"), ops_size(graph, table, 0), false);
    Value rows = ops_take(graph, table, 0, indices);
    if (call_flag(call, "scale_grad_by_freq"))
        graph->underivable = "an embedding has scale_grad_by_freq";
    Sym padding = call_size(call, "padding_idx");
    if (sym_is(padding, -1))
        return rows;
    Value is_padding = ops_with_size(graph, SCALAR_EQ, indices, padding);
    return ops_derive_unless(graph, rows, rows, ops_unsqueeze(graph, is_padding, ops_rank(graph, indices)));
}

static Value checked_index(const Call *call)
{
    return ops_checked_index(call->graph, call_tensor(call, "index"), indexed_size(call), false);
}

static Value index_select(const Call *call)
{
    Value index = ops_along(call->graph, checked_index(call), 0, 1);
    return ops_take(call->graph, call_self(call), call_axis(call, "dim"), index);
}

static Value gather(const Call *call)
{
    return ops_gather(call->graph, call_self(call), call_axis(call, "dim"), checked_index(call));
}

static Value one_hot(const Call *call)
{
    Graph *graph = call->graph;
    Sym classes = call_size(call, "num_classes");
    if (sym_is(classes, -1)) {
        Value last = ops_reduce(graph, REDUCE_MAX, ops_cast(graph, call_self(call), HONE_I64), ALL_AXES);
        classes = ops_item(graph, ops_with_constant(graph, SCALAR_ADD, last, 1), (Interval){1, INT64_MAX});
    }
    Value index = ops_checked_index(graph, call_self(call), classes, false);
    index = ops_unsqueeze(graph, index, ops_rank(graph, index));
    return ops_cast(graph, ops_binary(graph, SCALAR_EQ, index, ops_iota(graph, classes)), HONE_I64);
}

const AtenOp ATEN_INDEXING[] = {
    {"slice", "Tensor", "self, dim=0, start=None, end=None, step=1", slice, .aliasing = ALIAS_ALWAYS},
    {"select", "int", "self, dim, index", pick, .aliasing = ALIAS_ALWAYS},
    {"narrow", "default", "self, dim, start, length", narrow, .aliasing = ALIAS_ALWAYS},
    {"diagonal", "default", "self, offset=0, dim1=0, dim2=1", diagonal, .aliasing = ALIAS_ALWAYS},
    {"diagonal_scatter", "default", "self, src, offset=0, dim1=0, dim2=1", diagonal_scatter},
    {"slice_scatter", "default", "self, src, dim=0, start=None, end=None, step=1", slice_scatter},
    {"select_scatter", "default", "self, src, dim, index", select_scatter},
    {"embedding", "default", "weight, indices, padding_idx=-1, scale_grad_by_freq=False, sparse=False",
     embedding},
    {"index_select", "default", "self, dim, index", index_select},
    {"gather", "default", "self, dim, index, sparse_grad=False", gather},
    {"one_hot", "default", "self, num_classes=-1", one_hot},
    {0},
};
