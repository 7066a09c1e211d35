/* ATen's operators that make, copy or convert a tensor, or ask about one. */
#include <math.h>

#include "import/aten_table.h"
#include "ops/dropout.h"
#include "ops/gradients.h"
#include "ops/update.h"
#include "ops/views.h"

/* A row's variant is the value that it fills with, or this where an argument gives the value. */
enum { FILL_GIVEN = -1 };

static Operand fill_value(const Call *call)
{
    if (call->variant != FILL_GIVEN)
        return operand_known(HONE_F64, (Scalar){.real = call->variant});
    return call_operand(call, call_has(call, "fill_value") ? "fill_value" : "value");
}

static Value full(const Call *call)
{
    Operand value = fill_value(call);
    DType dtype = call_dtype(call, ops_result_type(call->graph, &value, 1));
    return ops_full(call->graph, call_shape(call, "size"), value, dtype);
}

static Value full_like(const Call *call)
{
    Value x = call_self(call);
    Shape sizes = call_has(call, "size") ? call_shape(call, "size") : ops_shape(call->graph, x);
    return ops_full(call->graph, sizes, fill_value(call), call_dtype(call, ops_dtype(call->graph, x)));
}

static Value scalar_tensor(const Call *call)
{
    return ops_convert(call->graph, call_operand(call, "s"), call_dtype(call, HONE_F32));
}

static Sym range_length(Argument start, Argument end, Argument step, const Operand *operands)
{
    if (start.kind == ARGUMENT_INTEGER && end.kind == ARGUMENT_INTEGER && step.kind == ARGUMENT_INTEGER &&
        !sym_is(step.integer, 0))
        return sym_ceil_div(sym_sub(end.integer, start.integer), step.integer);
    double reals[3];
    for (int i = 0; i < 3; i++) {
        if (operands[i].value)
            fail("a range whose length depends on data, or on fractions of dynamic sizes, is not supported");
        reals[i] = scalar_cast(operands[i].known, operands[i].dtype, HONE_F64).real;
    }
    double length = ceil((reals[1] - reals[0]) / reals[2]);
    if (!(length >= 0 && length < 0x1p60))
        fail("a range from %g to %g cannot have the step %g", reals[0], reals[1], reals[2]);
    return sym_const((int64_t)length);
}

static Value arange(const Call *call)
{
    Graph *graph = call->graph;
    Argument start = call_argument(call, "start"), end = call_argument(call, "end");
    Argument step = call_argument(call, "step");
    if (end.kind == ARGUMENT_NONE) { /* a lone argument is the end */
        end = start;
        start = (Argument){ARGUMENT_INTEGER, .integer = sym_const(0)};
    }
    Operand operands[] = {argument_operand(graph, start), argument_operand(graph, end),
                          argument_operand(graph, step)};
    DType dtype = call_dtype(call, ops_result_type(graph, operands, 3));
    return ops_range(graph, range_length(start, end, step, operands), operands[0], operands[2], dtype);
}

static Value linspace(const Call *call)
{
    int64_t steps = call_integer(call, "steps");
    double start = call_real(call, "start"),
           step = (call_real(call, "end") - start) / (double)MAX(steps - 1, 1);
    DType dtype = call_dtype(call, HONE_F32);
    if (!dtype_is_float(dtype))
        fail("linspace of an integer type is not supported");
    return ops_range(call->graph, sym_const(steps), operand_known(HONE_F64, (Scalar){.real = start}),
                     operand_known(HONE_F64, (Scalar){.real = step}), dtype);
}

static Value eye(const Call *call)
{
    Graph *graph = call->graph;
    Value rows = ops_along(graph, ops_iota(graph, call_size(call, "n")), 0, 2);
    Value columns = ops_iota(graph, call_size(call, call_has(call, "m") ? "m" : "n"));
    return ops_cast(graph, ops_binary(graph, SCALAR_EQ, rows, columns), call_dtype(call, HONE_F32));
}

static Value convert(const Call *call)
{
    Value x = call_self(call), like = call_has(call, "other") ? call_tensor(call, "other") : x;
    return ops_cast(call->graph, x, call_dtype(call, ops_dtype(call->graph, like)));
}

static Value copy(const Call *call)
{
    Value x = call_self(call),
          source = ops_convert(call->graph, call_operand(call, "src"), ops_dtype(call->graph, x));
    return ops_write_view(call->graph, x, x, source);
}

enum { DROPS_ELEMENTS, DROPS_CHANNELS, DROPS_TO_ALPHA };

static Value dropout(const Call *call)
{
    Value x = call_self(call);
    double p = call_real(call, "p");
    if (!call_flag(call, "train") || p == 0)
        return x;
    if (call->variant == DROPS_TO_ALPHA)
        fail("alpha dropout in training mode is not supported: call model.eval() before exporting");
    Shape sizes = ops_shape(call->graph, x);
    for (int i = 2; call->variant == DROPS_CHANNELS && i < sizes.count; i++)
        sizes.items[i] = sym_const(1);
    return ops_dropout(call->graph, x, ops_dropout_mask(call->graph, sizes, p), p);
}

/* It also gives its mask. A `train` of None means true. */
static Argument native_dropout(const Call *call)
{
    Graph *graph = call->graph;
    double p = call_has(call, "train") && !call_flag(call, "train") ? 0 : call_real(call, "p");
    Value x = call_self(call), yes = ops_literal(graph, HONE_BOOL, (Scalar){.integer = 1}, HONE_BOOL);
    Value mask = p == 0 ? ops_broadcast(graph, yes, ops_shape(graph, x))
                        : ops_dropout_mask(graph, ops_shape(graph, x), p);
    return argument_tensors(graph, (Value[]){ops_dropout(graph, x, mask, p), mask}, 2);
}

static Argument size(const Call *call)
{
    return (Argument){ARGUMENT_INTEGER,
                      .integer = ops_size(call->graph, call_self(call), call_axis(call, "dim"))};
}

static Argument element_count(const Call *call)
{
    return (Argument){ARGUMENT_INTEGER, .integer = type_count(graph_type(call->graph, call_self(call)))};
}

static Value only_element(const Call *call)
{
    return ops_reshape(call->graph, call_self(call), (Shape){0});
}

static Argument item(const Call *call)
{
    Value x = only_element(call);
    DType dtype = ops_dtype(call->graph, x);
    if (dtype != HONE_BOOL)
        x = ops_cast(call->graph, x, dtype_is_float(dtype) ? HONE_F64 : HONE_I64);
    return argument_number(call->graph, x);
}

/* The message is the model's, and must not seem to have a place for a detail. */
static const char *assertion_text(const Call *call)
{
    char *text = arena_printf(call->graph->arena, "%s", call_text(call, "assert_msg"));
    for (char *at = text; *at; at++)
        if (*at == '{' || *at == '}')
            *at = *at == '{' ? '(' : ')';
    return text;
}

static Argument assertion(const Call *call)
{
    Graph *graph = call->graph;
    Argument holds = call->arguments[0];
    /* A condition on sizes is checked before anything runs, unless only one branch requires it. */
    if (holds.kind == ARGUMENT_INTEGER && graph_can_guard(graph, holds.integer)) {
        graph_add_guard(graph, sym_sub(sym_const(1), sym_equal(holds.integer, sym_const(0))),
                        assertion_text(call));
    } else {
        Value truth = ops_convert(graph, argument_operand(graph, holds), HONE_BOOL);
        ops_assert(graph, assertion_text(call), (Value[]){ops_reshape(graph, truth, (Shape){0})}, 1);
    }
    return (Argument){ARGUMENT_NONE};
}

/* For what tracing has already checked, and the importer's own checks repeat. */
static Argument nothing(const Call *call)
{
    (void)call;
    return (Argument){ARGUMENT_NONE};
}

#define LIKE PLACEMENT ", memory_format=None"
#define TO_OPTIONS "non_blocking=False, copy=False, memory_format=None"
#define DROPOUT(name, kind)                                                      \
    {                                                                            \
        name, "default", "input, p, train", dropout, kind, ALIAS_UNLESS_DROPPING \
    }

/* Memory that PyTorch leaves uninitialised is zero here. */
const AtenOp ATEN_FACTORIES[] = {
    {"full", "default", "size, fill_value, " PLACEMENT, full, FILL_GIVEN},
    {"zeros", "default", "size, " PLACEMENT, full, 0},
    {"ones", "default", "size, " PLACEMENT, full, 1},
    {"empty", "memory_format", "size, " LIKE, full, 0},
    {"empty_strided", "default", "size, stride, " PLACEMENT, full, 0},
    {"empty_permuted", "default", "size, physical_layout, " PLACEMENT, full, 0},
    {"full_like", "default", "self, fill_value, " LIKE, full_like, FILL_GIVEN},
    {"zeros_like", "default", "self, " LIKE, full_like, 0},
    {"ones_like", "default", "self, " LIKE, full_like, 1},
    {"empty_like", "default", "self, " LIKE, full_like, 0},
    {"new_full", "default", "self, size, fill_value, " PLACEMENT, full_like, FILL_GIVEN},
    {"new_zeros", "default", "self, size, " PLACEMENT, full_like, 0},
    {"new_ones", "default", "self, size, " PLACEMENT, full_like, 1},
    {"new_empty", "default", "self, size, " PLACEMENT, full_like, 0},
    {"fill", "Scalar Tensor", "self, value", full_like, FILL_GIVEN},
    {"zero", "default", "self", full_like, 0},
    {"scalar_tensor", "default", "s, " PLACEMENT, scalar_tensor},
    {"arange", "default start start_step", "start, end=None, step=1, " PLACEMENT, arange},
    {"linspace", "default", "start, end, steps, " PLACEMENT, linspace},
    {"eye", "default m", "n, m=None, " PLACEMENT, eye},

    {"to", "dtype", "self, dtype, " TO_OPTIONS, convert, .aliasing = ALIAS_UNLESS_COPIED},
    {"to", "device", "self, device, dtype, " TO_OPTIONS, convert, .aliasing = ALIAS_UNLESS_COPIED},
    {"to", "dtype_layout", "self, " PLACEMENT ", " TO_OPTIONS, convert, .aliasing = ALIAS_UNLESS_COPIED},
    {"to", "other", "self, other, " TO_OPTIONS, convert, .aliasing = ALIAS_UNLESS_COPIED},
    {"type_as", "default", "self, other", convert, .aliasing = ALIAS_UNLESS_COPIED},
    {"_to_copy", "default", "self, " PLACEMENT ", non_blocking=False, memory_format=None", convert},
    {"copy", "default", "self, src, non_blocking=False", copy},
    {"clone", "default", "self, memory_format=None", call_self},
    {"lift_fresh_copy", "default", "self", call_self},
    {"contiguous", "default", "self, memory_format=None", call_self, .aliasing = ALIAS_UNLESS_COPIED},
    {"alias", "default", "self", call_self, .aliasing = ALIAS_ALWAYS},
    {"detach", "default", "self", .unary = ops_detach, .aliasing = ALIAS_ALWAYS},
    DROPOUT("dropout", DROPS_ELEMENTS),
    {"native_dropout", "default", "input, p, train", .general = native_dropout},
    DROPOUT("feature_dropout", DROPS_CHANNELS),
    DROPOUT("alpha_dropout", DROPS_TO_ALPHA),
    DROPOUT("feature_alpha_dropout", DROPS_TO_ALPHA),

    {"sym_size", "int", "self, dim", .general = size},
    {"sym_numel", "default", "self", .general = element_count},
    {"item", "default", "self", .general = item},
    {"_assert_scalar", "default", "self, assert_msg", .general = assertion},
    {"_assert_async", "msg", "self, assert_msg", .general = assertion},
    {"_assert_tensor_metadata", "default", "a, size=None, stride=None, dtype=None, device=None, layout=None",
     .general = nothing},
    {"sym_constrain_range_for_size", "default", "size, min=None, max=None", .general = nothing},
    {0},
};
