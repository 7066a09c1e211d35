/* ATen's operators that write to positions that tensors hold, and indexing by tensors and masks. */
#include "import/aten_table.h"
#include "ops/index.h"
#include "ops/order.h"
#include "ops/reduce.h"
#include "ops/scatter.h"
#include "ops/views.h"

/* A row's variant, unless the call has a `reduce`. */
enum { WRITE_REPLACES, WRITE_ADDS };

static Value write_at(const Call *call, Value x, const Value *indices, Value source)
{
    static const char *const WORDS[] = {"mean", "sum", "add", "prod", "multiply", "amin", "amax", NULL};
    static const Reducer REDUCERS[] = {REDUCE_SUM,  REDUCE_SUM, REDUCE_SUM, REDUCE_PROD,
                                       REDUCE_PROD, REDUCE_MIN, REDUCE_MAX};
    Graph *graph = call->graph;
    source = ops_cast(graph, source, ops_dtype(graph, x));
    if (call_has(call, "reduce")) {
        int choice = call_choice(call, "reduce", WORDS);
        bool alone = call_has(call, "include_self") && !call_flag(call, "include_self");
        return ops_scatter_into(graph, (Merge){REDUCERS[choice], choice == 0, alone}, x, indices, source);
    }
    if (call->variant == WRITE_ADDS || call_flag(call, "accumulate"))
        return ops_scatter_into(graph, (Merge){REDUCE_SUM}, x, indices, source);
    return ops_put(graph, x, indices, source);
}

static Value at_least_1d(Graph *graph, Value x)
{
    return ops_rank(graph, x) ? x : ops_unsqueeze(graph, x, 0);
}

static Value index_on_axis(const Call *call, Value x, bool from_end)
{
    Graph *graph = call->graph;
    Sym size = ops_size(graph, x, call_axis(call, "dim"));
    return ops_checked_index(graph, at_least_1d(graph, call_tensor(call, "index")), size, from_end);
}

/* The tensor or number to be written, of x's dtype. */
static Value written(const Call *call)
{
    const char *name = call_has(call, "src") ? "src" : call_has(call, "source") ? "source" : "value";
    return ops_convert(call->graph, call_operand(call, name), ops_dtype(call->graph, call_self(call)));
}

static Value scatter(const Call *call)
{
    Graph *graph = call->graph;
    Value x = at_least_1d(graph, call_self(call)), indices[MAX_RANK], source = written(call);
    if (sym_is(type_count(graph_type(graph, call_tensor(call, "index"))), 0))
        return call_self(call);
    Value index = index_on_axis(call, x, false);
    ops_gather_indices(graph, x, call_axis(call, "dim"), index, indices);
    for (int axis = 0; axis < ops_rank(graph, source); axis++)
        source = ops_narrow(graph, source, axis, sym_const(0), ops_size(graph, index, axis));
    Value result = write_at(call, x, indices, ops_broadcast(graph, source, ops_shape(graph, index)));
    return ops_reshape(graph, result, ops_shape(graph, call_self(call)));
}

/* index_add and its kin. Only index_fill counts from the end. */
static Value write_slices(const Call *call)
{
    Graph *graph = call->graph;
    int axis = call_axis(call, "dim");
    Value x = at_least_1d(graph, call_self(call)), given[MAX_RANK] = {0}, indices[MAX_RANK],
          source = written(call);
    given[axis] = index_on_axis(call, x, call_has(call, "value"));
    if (call_has(call, "alpha") && !operand_is(call_operand(call, "alpha"), 1))
        source =
            ops_arithmetic(graph, SCALAR_MUL, operand_tensor(graph, source), call_operand(call, "alpha"));
    Shape sizes = ops_index_indices(graph, x, given, axis + 1, indices);
    return ops_reshape(graph, write_at(call, x, indices, ops_broadcast(graph, source, sizes)),
                       ops_shape(graph, call_self(call)));
}

/* ---- NumPy's indexing ---- */

typedef struct {
    Value items[MAX_RANK]; /* checked, and 0 for a whole axis */
    int count;
} Subscripts;

static bool is_mask(const Graph *graph, Value index)
{
    return index && (ops_dtype(graph, index) == HONE_BOOL || ops_dtype(graph, index) == HONE_U8);
}

static void check_mask(Graph *graph, Value x, int first, Value mask)
{
    bool fits = ops_rank(graph, mask) > 0;
    for (int i = 0; fits && i < ops_rank(graph, mask); i++)
        fits = ops_assume_equal(graph, ops_size(graph, mask, i), ops_size(graph, x, first + i));
    if (!fits)
        fail("the mask %s does not fit %s from axis %d", ops_describe(graph, mask), ops_describe(graph, x),
             first);
}

/* A mask stands for the coordinates of its true elements, on as many axes as it has. */
static Subscripts subscripts_of(const Call *call)
{
    Graph *graph = call->graph;
    int count;
    Value x = call_self(call), *given = call_tensors(call, "indices", true, &count);
    Subscripts subscripts = {0};
    for (int i = 0; i < count; i++) {
        Sym size = ops_size(graph, x, subscripts.count);
        if (is_mask(graph, given[i])) {
            check_mask(graph, x, subscripts.count, given[i]);
            ops_nonzero(graph, given[i], subscripts.items + subscripts.count);
            subscripts.count += ops_rank(graph, given[i]);
        } else {
            subscripts.items[subscripts.count++] =
                given[i] ? ops_checked_index(graph, given[i], size, true) : 0;
        }
    }
    return subscripts;
}

static Value index_by_tensors(const Call *call)
{
    Subscripts subscripts = subscripts_of(call);
    return ops_index(call->graph, call_self(call), subscripts.items, subscripts.count);
}

/* x[mask] = one value is a selection, and needs no count of the mask. Returns 0 for any other form. */
static Value fill_by_mask(const Call *call)
{
    Graph *graph = call->graph;
    int count;
    Value x = call_self(call), *indices = call_tensors(call, "indices", true, &count),
          mask = indices[count - 1];
    Value value = call_tensor(call, "values");
    bool selects = mask && ops_dtype(graph, mask) == HONE_BOOL && !call_flag(call, "accumulate") &&
                   sym_is(type_count(graph_type(graph, value)), 1);
    for (int i = 0; i < count - 1; i++)
        selects &= !indices[i];
    if (!selects)
        return 0;
    int rank = ops_rank(graph, mask);
    mask =
        ops_reshape_axes(graph, mask, rank, rank, shape_filled(ops_rank(graph, x) - (count - 1) - rank, 1));
    return ops_select(graph, mask,
                      ops_cast(graph, ops_reshape(graph, value, (Shape){0}), ops_dtype(graph, x)), x);
}

static Value index_put(const Call *call)
{
    Graph *graph = call->graph;
    Value filled = fill_by_mask(call), x = call_self(call), indices[MAX_RANK];
    if (filled)
        return filled;
    Subscripts subscripts = subscripts_of(call);
    Shape sizes = ops_index_indices(graph, x, subscripts.items, subscripts.count, indices);
    Value values = call_tensor(call, "values");
    values = ops_reshape_axes(graph, values, 0, MAX(ops_rank(graph, values) - sizes.count, 0), (Shape){0});
    return write_at(call, x, indices, ops_broadcast(graph, values, sizes));
}

/* The nth true element of the mask takes the source's nth. */
static Value masked_scatter(const Call *call)
{
    Graph *graph = call->graph;
    Value pair[] = {call_self(call), call_tensor(call, "mask")}, source = written(call);
    ops_broadcast_together(graph, pair, COUNT_OF(pair));
    source = ops_flatten(graph, source, 0, ops_rank(graph, source));
    Value taken = ops_cast(graph, ops_flatten(graph, pair[1], 0, ops_rank(graph, pair[1])), HONE_I64);
    Value needed = ops_reduce(graph, REDUCE_SUM, taken, ALL_AXES);
    Value available = ops_from_size(graph, ops_size(graph, source, 0), HONE_I64);
    ops_assert(graph, "the mask selects {} elements, but the source has only {}",
               (Value[]){ops_binary(graph, SCALAR_LE, needed, available), needed, available}, 3);
    Value positions = ops_with_constant(graph, SCALAR_SUB, ops_scan(graph, REDUCE_SUM, taken, 0), 1);
    positions = ops_reshape(graph, positions, ops_shape(graph, pair[0]));
    return ops_select(graph, pair[1], ops_take(graph, source, 0, positions), pair[0]);
}

const AtenOp ATEN_SCATTER[] = {
    {"index", "Tensor", "self, indices", index_by_tensors},
    {"index_put", "default", "self, indices, values, accumulate=False", index_put},
    {"scatter", "src reduce", "self, dim, index, src, reduce=None", scatter},
    {"scatter", "value value_reduce", "self, dim, index, value, reduce=None", scatter},
    {"scatter_add", "default", "self, dim, index, src", scatter, WRITE_ADDS},
    {"scatter_reduce", "two", "self, dim, index, src, reduce, include_self=True", scatter},
    {"index_add", "default", "self, dim, index, source, alpha=1", write_slices, WRITE_ADDS},
    {"index_reduce", "default", "self, dim, index, source, reduce, include_self=True", write_slices},
    {"index_copy", "default", "self, dim, index, source", write_slices},
    {"index_fill", "int_Scalar int_Tensor", "self, dim, index, value", write_slices},
    {"masked_scatter", "default", "self, mask, source", masked_scatter},
    {0},
};
