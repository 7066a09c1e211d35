/* ATen's operators that sort, search, keep running totals, or give sizes that depend on data. */
#include "import/aten_table.h"
#include "ops/index.h"
#include "ops/order.h"
#include "ops/reduce.h"
#include "ops/views.h"

static int sorted_axis(const Call *call)
{
    return call_has(call, "dim") ? call_axis(call, "dim") : 0;
}

static Argument values_and_positions(const Call *call, Value positions)
{
    Value values = ops_gather(call->graph, call_self(call), sorted_axis(call), positions);
    return argument_tensors(call->graph, (Value[]){values, positions}, 2);
}

static Value argsort(const Call *call)
{
    bool descending = call_flag(call, "descending") || call_flag(call, "largest");
    return ops_sort_order(call->graph, call_self(call), sorted_axis(call), descending);
}

static Argument sort(const Call *call)
{
    return values_and_positions(call, argsort(call));
}

static Value msort(const Call *call)
{
    return sort(call).list.items[0].tensor;
}

/* `count` of the positions in sorted order. A 0-d tensor has one. */
static Value ranked(const Call *call, Sym first, Sym count)
{
    Graph *graph = call->graph;
    Value order = argsort(call);
    return ops_rank(graph, order) ? ops_narrow(graph, order, sorted_axis(call), first, count) : order;
}

static Argument topk(const Call *call)
{
    return values_and_positions(call, ranked(call, sym_const(0), call_size(call, "k")));
}

/* `position` has size 1 on the axis. */
static Argument one_of_each_line(const Call *call, Value position)
{
    int axis = sorted_axis(call);
    Value results[] = {ops_gather(call->graph, call_self(call), axis, position), position};
    for (int i = 0; i < COUNT_OF(results) && !call_flag(call, "keepdim"); i++)
        results[i] = ops_squeeze(call->graph, results[i], axes_between(axis, axis + 1));
    return argument_tensors(call->graph, results, COUNT_OF(results));
}

static Argument kthvalue(const Call *call)
{
    return one_of_each_line(call, ranked(call, sym_offset(call_size(call, "k"), -1), sym_const(1)));
}

/* The lower of two middle elements, or the first NaN. */
static Value median_position(Graph *graph, Value x, int axis)
{
    Axes axes = axes_between(axis, axis + 1);
    Value order = ops_sort_order(graph, x, axis, false), nan = ops_is_nan(graph, x);
    if (ops_rank(graph, x) == 0)
        return order;
    Sym middle = sym_div(sym_offset(ops_size(graph, x, axis), -1), sym_const(2));
    return ops_select(graph, ops_keep_axes(graph, ops_reduce(graph, REDUCE_MAX, nan, axes), x, axes),
                      ops_keep_axes(graph, ops_find_extreme(graph, REDUCE_ARGMAX, nan, axes), x, axes),
                      ops_narrow(graph, order, axis, middle, sym_const(1)));
}

static Argument median_along(const Call *call)
{
    return one_of_each_line(call, median_position(call->graph, call_self(call), sorted_axis(call)));
}

static Value median(Graph *graph, Value x)
{
    x = ops_flatten(graph, x, 0, ops_rank(graph, x));
    return ops_reshape(graph, ops_gather(graph, x, 0, median_position(graph, x, 0)), (Shape){0});
}

static Argument running_extreme(const Call *call)
{
    int axis = call_axis(call, "dim");
    Value x = call_self(call), running = ops_scan(call->graph, call->variant, x, axis);
    return argument_tensors(call->graph,
                            (Value[]){running, ops_scan_positions(call->graph, x, running, axis)}, 2);
}

static Value search(const Call *call)
{
    Graph *graph = call->graph;
    Value sorted = call_tensor(call, "sorted_sequence");
    if (call_has(call, "sorter")) {
        int last = ops_rank(graph, sorted) - 1;
        Value order =
            ops_checked_index(graph, call_tensor(call, "sorter"), ops_size(graph, sorted, last), false);
        sorted = ops_gather(graph, sorted, last, order);
    }
    Operand operands[] = {operand_tensor(graph, sorted), call_operand(call, "self")};
    DType dtype = ops_result_type(graph, operands, 2);
    bool right =
        call_flag(call, "right") ||
        (call_has(call, "side") && call_choice(call, "side", (const char *[]){"left", "right", NULL}));
    Value found =
        ops_search(graph, ops_cast(graph, sorted, dtype), ops_convert(graph, operands[1], dtype), right);
    return ops_cast(graph, found, call_flag(call, "out_int32") ? HONE_I32 : HONE_I64);
}

static Value bucketize(const Call *call)
{
    Call searching = *call;
    searching.arguments[1].keyword = "sorted_sequence";
    return search(&searching);
}

/* ---- Sizes that depend on data ---- */

static Value nonzero(Graph *graph, Value x)
{
    int rank = ops_rank(graph, x);
    Value columns[MAX_RANK];
    Sym count = ops_nonzero(graph, x, columns);
    if (rank == 0)
        return ops_broadcast(graph, ops_from_size(graph, sym_const(0), HONE_I64),
                             (Shape){2, {count, sym_const(0)}});
    for (int axis = 0; axis < rank; axis++)
        columns[axis] = ops_unsqueeze(graph, columns[axis], 1);
    return ops_concat(graph, columns, rank, 1);
}

static Argument nonzero_by_axis(const Call *call)
{
    Graph *graph = call->graph;
    Value x = call_self(call), coordinates[MAX_RANK];
    x = ops_rank(graph, x) ? x : ops_unsqueeze(graph, x, 0);
    ops_nonzero(graph, x, coordinates);
    return argument_tensors(graph, coordinates, ops_rank(graph, x));
}

static Value masked_select(const Call *call)
{
    Graph *graph = call->graph;
    Value pair[] = {call_self(call), call_tensor(call, "mask")}, positions;
    ops_broadcast_together(graph, pair, COUNT_OF(pair));
    int rank = ops_rank(graph, pair[0]);
    ops_nonzero(graph, ops_flatten(graph, pair[1], 0, rank), &positions);
    return ops_take(graph, ops_flatten(graph, pair[0], 0, rank), 0, positions);
}

static Sym stated_total(const Call *call)
{
    return call_has(call, "output_size") ? call_size(call, "output_size") : NULL;
}

static Value repeated_positions(const Call *call)
{
    return ops_repeat_positions(call->graph, call_self(call), stated_total(call));
}

static Value repeat_by_tensor(const Call *call)
{
    Graph *graph = call->graph;
    Value x = call_self(call);
    int axis = sorted_axis(call);
    if (!call_has(call, "dim"))
        x = ops_flatten(graph, x, 0, ops_rank(graph, x));
    Value times = ops_broadcast(graph, call_tensor(call, "repeats"), (Shape){1, {ops_size(graph, x, axis)}});
    return ops_take(graph, x, axis, ops_repeat_positions(graph, times, stated_total(call)));
}

static Value bincount(const Call *call)
{
    Value weights = call_optional_tensor(call, "weights");
    if (weights && ops_dtype(call->graph, weights) != HONE_F32)
        weights = ops_cast(call->graph, weights, HONE_F64);
    return ops_count_values(call->graph, call_self(call), weights, call_size(call, "minlength"));
}

const AtenOp ATEN_ORDER[] = {
    {"sort", "default stable", "self, dim=-1, descending=False, stable=None", .general = sort},
    {"argsort", "default stable", "self, dim=-1, descending=False, stable=None", argsort},
    {"msort", "default", "self", msort},
    {"topk", "default", "self, k, dim=-1, largest=True, sorted=True", .general = topk},
    {"kthvalue", "default", "self, k, dim=-1, keepdim=False", .general = kthvalue},
    {"median", "default", "self", .unary = median},
    {"median", "dim", "self, dim, keepdim=False", .general = median_along},
    {"cummax", "default", "self, dim", .variant = REDUCE_MAX, .general = running_extreme},
    {"cummin", "default", "self, dim", .variant = REDUCE_MIN, .general = running_extreme},
    {"searchsorted", "Tensor Scalar",
     "sorted_sequence, self, out_int32=False, right=False, side=None, sorter=None", search},
    {"bucketize", "Tensor Scalar", "self, boundaries, out_int32=False, right=False", bucketize},

    {"nonzero", "default", "self", .unary = nonzero},
    {"argwhere", "default", "self", .unary = nonzero},
    {"nonzero_numpy", "default", "self", .general = nonzero_by_axis},
    {"where", "default", "condition", .general = nonzero_by_axis},
    {"masked_select", "default", "self, mask", masked_select},
    {"repeat_interleave", "Tensor", "repeats, output_size=None", repeated_positions},
    {"repeat_interleave", "self_Tensor", "self, repeats, dim=None, output_size=None", repeat_by_tensor},
    {"bincount", "default", "self, weights=None, minlength=0", bincount},
    {0},
};
