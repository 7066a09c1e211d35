/* ATen's reductions, and softmax. */
#include "import/aten_table.h"
#include "ops/gradients.h"
#include "ops/order.h"
#include "ops/reduce.h"
#include "ops/views.h"

static Value finish(const Call *call, Value reduced)
{
    if (!call_flag(call, "keepdim"))
        return reduced;
    return ops_keep_axes(call->graph, reduced, call_self(call), call_axes(call, "dim"));
}

/* The first argument, in the type that the call asks for. */
static Value converted(const Call *call)
{
    Value x = call_self(call);
    DType dtype = call_flag(call, "half_to_float") ? HONE_F32 : ops_dtype(call->graph, x);
    return ops_cast(call->graph, x, call_dtype(call, dtype));
}

static Value summands(const Call *call)
{
    Value x = converted(call);
    bool keeps = call_has(call, "dtype") || dtype_is_float(ops_dtype(call->graph, x));
    return keeps ? x : ops_cast(call->graph, x, HONE_I64);
}

static Value accumulate(const Call *call)
{
    return finish(call, ops_reduce(call->graph, call->variant, summands(call), call_axes(call, "dim")));
}

static Value running_total(const Call *call)
{
    return ops_scan(call->graph, call->variant, summands(call), call_axis(call, "dim"));
}

static Value mean(const Call *call)
{
    return finish(call, ops_mean(call->graph, converted(call), call_axes(call, "dim")));
}

static Axes nonempty_axes(const Call *call)
{
    Axes axes = call_axes(call, "dim");
    ops_require_elements(call->graph, call_self(call), axes);
    return axes;
}

static Value extreme(const Call *call)
{
    return finish(call, ops_reduce(call->graph, call->variant, call_self(call), nonempty_axes(call)));
}

static Value position_of_extreme(const Call *call)
{
    Reducer reducer = call->variant == REDUCE_MAX ? REDUCE_ARGMAX : REDUCE_ARGMIN;
    return finish(call, ops_find_extreme(call->graph, reducer, call_self(call), nonempty_axes(call)));
}

static Argument extreme_with_position(const Call *call)
{
    Value values =
        finish(call, ops_pick_extreme(call->graph, call->variant, call_self(call), 0, nonempty_axes(call)));
    return argument_tensors(call->graph, (Value[]){values, position_of_extreme(call)}, 2);
}

/* Unlike the others, these reduce nothing when given an empty list, and keep u8 as it is. */
static Value any_or_all(const Call *call)
{
    Graph *graph = call->graph;
    Value x = call_self(call), truth = ops_cast(graph, x, HONE_BOOL);
    if (call_list(call, "dim").list.count > 0)
        truth = finish(call, ops_reduce(graph, call->variant, truth, call_axes(call, "dim")));
    return ops_dtype(graph, x) == HONE_U8 ? ops_cast(graph, truth, HONE_U8) : truth;
}

enum { VARIANCE, DEVIATION };

static Argument spread_with_mean(const Call *call)
{
    Graph *graph = call->graph;
    double correction = call_has(call, "unbiased") ? call_flag(call, "unbiased") : 1;
    if (call_has(call, "correction"))
        correction = call_real(call, "correction");
    Value x = call_self(call);
    Axes axes = call_axes(call, "dim");
    Moments moments = ops_moments(graph, x, axes, correction);
    Value results[] = {moments.variance, moments.mean};
    if (call->variant == DEVIATION)
        results[0] = ops_unary(graph, SCALAR_SQRT, ops_flat_at_zero(graph, results[0]));
    for (int i = 0; i < 2; i++)
        results[i] = ops_squeeze(graph, ops_cast(graph, results[i], ops_dtype(graph, x)),
                                 call_flag(call, "keepdim") ? 0 : axes);
    return argument_tensors(graph, results, 2);
}

static Value spread(const Call *call)
{
    return spread_with_mean(call).list.items[0].tensor;
}

static Value log_sum_exp(const Call *call)
{
    return finish(call, ops_log_sum_exp(call->graph, call_self(call), call_axes(call, "dim")));
}

static Value vector_norm(const Call *call)
{
    const char *order = call->arguments[1].keyword;
    double exponent = call_has(call, order) ? call_real(call, order) : 2;
    return finish(call, ops_vector_norm(call->graph, converted(call), call_axes(call, "dim"), exponent));
}

static Value softmax(const Call *call)
{
    return ops_softmax(call->graph, converted(call), call_axis(call, "dim"), call->variant);
}

#define OVER "self, dim=None, keepdim=False"
#define SPREAD(name, ...)                                                                \
    {name, "correction", "self, dim=None, correction=None, keepdim=False", __VA_ARGS__}, \
        {name, "dim", "self, dim, unbiased=True, keepdim=False", __VA_ARGS__},           \
    {                                                                                    \
        name, "default", "self, unbiased=True", __VA_ARGS__                              \
    }

const AtenOp ATEN_REDUCTIONS[] = {
    {"sum", "default dim_IntList", OVER ", dtype=None", accumulate, REDUCE_SUM},
    {"prod", "default dim_int", OVER ", dtype=None", accumulate, REDUCE_PROD},
    {"cumsum", "default", "self, dim, dtype=None", running_total, REDUCE_SUM},
    {"cumprod", "default", "self, dim, dtype=None", running_total, REDUCE_PROD},
    {"mean", "default dim", OVER ", dtype=None", mean},
    {"amin", "default", OVER, extreme, REDUCE_MIN},
    {"amax", "default", OVER, extreme, REDUCE_MAX},
    {"min", "default", "self", extreme, REDUCE_MIN},
    {"max", "default", "self", extreme, REDUCE_MAX},
    {"min", "dim", "self, dim, keepdim=False", .general = extreme_with_position, .variant = REDUCE_MIN},
    {"max", "dim", "self, dim, keepdim=False", .general = extreme_with_position, .variant = REDUCE_MAX},
    {"argmin", "default", OVER, position_of_extreme, REDUCE_MIN},
    {"argmax", "default", OVER, position_of_extreme, REDUCE_MAX},
    {"all", "default dim dims", OVER, any_or_all, REDUCE_MIN},
    {"any", "default dim dims", OVER, any_or_all, REDUCE_MAX},
    SPREAD("var", spread, VARIANCE),
    SPREAD("std", spread, DEVIATION),
    SPREAD("var_mean", .general = spread_with_mean, .variant = VARIANCE),
    SPREAD("std_mean", .general = spread_with_mean, .variant = DEVIATION),
    {"logsumexp", "default", "self, dim, keepdim=False", log_sum_exp},
    {"linalg_vector_norm", "default", "self, ord=2, dim=None, keepdim=False, dtype=None", vector_norm},
    {"norm", "Scalar ScalarOpt_dim", "self, p=2, dim=None, keepdim=False", vector_norm},

    {"softmax", "int", "self, dim, dtype=None", softmax, SOFTMAX_PLAIN},
    {"log_softmax", "int", "self, dim, dtype=None", softmax, SOFTMAX_LOG},
    {"_softmax", "default", "self, dim, half_to_float", softmax, SOFTMAX_PLAIN},
    {"_log_softmax", "default", "self, dim, half_to_float", softmax, SOFTMAX_LOG},
    {"_safe_softmax", "default", "self, dim, dtype=None", softmax, SOFTMAX_MASKED},
    {0},
};
