/* ATen's elementwise operators and activations. */
#include <math.h>

#include "import/aten_table.h"
#include "ops/activations.h"
#include "ops/views.h"

static const double SELU_ALPHA = 1.6732632423543772848, SELU_SCALE = 1.0507009873554804934;

static Operand first(const Call *call)
{
    return argument_operand(call->graph, call->arguments[0]);
}

static Operand second(const Call *call)
{
    return argument_operand(call->graph, call->arguments[1]);
}

static Operand real(double value)
{
    return operand_known(HONE_F64, (Scalar){.real = value});
}

static Value function(const Call *call)
{
    return ops_function(call->graph, call->variant, call_self(call));
}

static Value arithmetic(const Call *call)
{
    return ops_arithmetic(call->graph, call->variant, first(call), second(call));
}

static Value scaled_sum(const Call *call)
{
    return ops_scaled_sum(call->graph, call->variant, first(call), second(call), call_operand(call, "alpha"));
}

static Value reversed_difference(const Call *call)
{
    return ops_scaled_sum(call->graph, SCALAR_SUB, second(call), first(call), call_operand(call, "alpha"));
}

static Value divide(const Call *call)
{
    if (!call_has(call, "rounding_mode"))
        return ops_arithmetic(call->graph, SCALAR_DIV, first(call), second(call));
    Rounding rounding = call_choice(call, "rounding_mode", (const char *[]){"trunc", "floor", NULL});
    return ops_divide(call->graph, first(call), second(call), rounding);
}

static Value floor_divide(const Call *call)
{
    return ops_divide(call->graph, first(call), second(call), ROUND_DOWN);
}

static Value leftover(const Call *call)
{
    return ops_remainder(call->graph, first(call), second(call), call->variant);
}

static Value power(const Call *call)
{
    return ops_power(call->graph, first(call), second(call));
}

static Value power_of_two(const Call *call)
{
    return ops_power(call->graph, real(2), first(call));
}

static Value compare(const Call *call)
{
    return ops_compare(call->graph, call->variant, first(call), second(call));
}

static Value compare_reversed(const Call *call)
{
    return ops_compare(call->graph, call->variant, second(call), first(call));
}

static Value logical(const Call *call)
{
    Value a = ops_convert(call->graph, first(call), HONE_BOOL);
    return ops_binary(call->graph, call->variant, a, ops_convert(call->graph, second(call), HONE_BOOL));
}

static Value where(const Call *call)
{
    return ops_where(call->graph, call_self(call), call_operand(call, "self"), call_operand(call, "other"));
}

static Value masked_fill(const Call *call)
{
    Value x = call_self(call),
          value = ops_convert(call->graph, call_operand(call, "value"), ops_dtype(call->graph, x));
    return ops_select(call->graph, call_tensor(call, "mask"), value, x);
}

static Value clamp(const Call *call)
{
    Operand low, high;
    return ops_clamp(call->graph, call_self(call), call_optional_operand(call, "min", &low),
                     call_optional_operand(call, "max", &high));
}

static Value hardtanh(const Call *call)
{
    Operand low = call_operand(call, "min_val"), high = call_operand(call, "max_val");
    Value x = call_self(call);
    return ops_hard_tanh(call->graph, x, low, high);
}

static Value threshold(const Call *call)
{
    Value x = call_self(call), low = ops_compare(call->graph, SCALAR_LE, first(call), second(call));
    return ops_select(call->graph, low,
                      ops_convert(call->graph, call_operand(call, "value"), ops_dtype(call->graph, x)), x);
}

static Value lerp(const Call *call)
{
    return ops_lerp(call->graph, call_self(call), call_tensor(call, "end"), call_operand(call, "weight"));
}

static Value add_combination(const Call *call)
{
    Operand operands[] = {first(call), second(call), call_operand(call, "tensor2")};
    return ops_add_combination(call->graph, call->variant, operands, call_operand(call, "value"));
}

static Value nan_to_num(const Call *call)
{
    const char *const names[] = {"nan", "posinf", "neginf"};
    double replacements[] = {0, NAN, NAN};
    for (int i = 0; i < COUNT_OF(names); i++)
        if (call_has(call, names[i]))
            replacements[i] = call_real(call, names[i]);
    return ops_make_finite(call->graph, call_self(call), replacements[0], replacements[1], replacements[2]);
}

static Value triangle(const Call *call)
{
    return ops_triangle(call->graph, call_self(call), call_size(call, "diagonal"), call->variant);
}

static Value gelu(const Call *call)
{
    bool approximate = call_choice(call, "approximate", (const char *[]){"none", "tanh", NULL});
    return (approximate ? ops_gelu_tanh : ops_gelu)(call->graph, call_self(call));
}

static Value leaky_relu(const Call *call)
{
    Value x = call_self(call);
    DType wide = dtype_arithmetic(ops_dtype(call->graph, x));
    return ops_leaky_relu(call->graph, x, ops_convert(call->graph, second(call), wide));
}

static Value prelu(const Call *call)
{
    Value x = call_self(call), slopes = call_tensor(call, "weight");
    int rank = ops_rank(call->graph, x);
    slopes =
        rank > 1 ? ops_along(call->graph, slopes, 1, rank) : ops_reshape(call->graph, slopes, (Shape){0});
    return ops_leaky_relu(call->graph, x, slopes);
}

static Value elu(const Call *call)
{
    return ops_elu(call->graph, call_self(call), call_real(call, "alpha"), call_real(call, "scale"),
                   call_real(call, "input_scale"));
}

static Value selu(const Call *call)
{
    return ops_elu(call->graph, call_self(call), SELU_ALPHA, SELU_SCALE, 1);
}

static Value celu(const Call *call)
{
    double alpha = call_real(call, "alpha");
    return ops_elu(call->graph, call_self(call), alpha, 1, 1 / alpha);
}

static Value softplus(const Call *call)
{
    return ops_softplus(call->graph, call_self(call), call_real(call, "beta"), call_real(call, "threshold"));
}

static Value glu(const Call *call)
{
    return ops_glu(call->graph, call_self(call), call_axis(call, "dim"));
}

#define FUNCTION(name, op)                    \
    {                                         \
        name, "default", "self", function, op \
    }
#define UNARY(name, builder)                        \
    {                                               \
        name, "default", "self", .unary = (builder) \
    }
#define BINARY(name, overloads, adapter, op)        \
    {                                               \
        name, overloads, "self, other", adapter, op \
    }

const AtenOp ATEN_POINTWISE[] = {
    {"add", "Tensor Scalar", "self, other, alpha=1", scaled_sum, SCALAR_ADD},
    {"sub", "Tensor Scalar", "self, other, alpha=1", scaled_sum, SCALAR_SUB},
    {"rsub", "Tensor Scalar", "self, other, alpha=1", reversed_difference},
    {"div", "Tensor Scalar Tensor_mode Scalar_mode", "self, other, rounding_mode=None", divide},
    {"pow", "Tensor_Scalar Tensor_Tensor Scalar", "self, exponent", power},
    BINARY("mul", "Tensor Scalar", arithmetic, SCALAR_MUL),
    BINARY("floor_divide", "default Scalar", floor_divide, 0),
    BINARY("remainder", "Tensor Scalar Scalar_Tensor", leftover, ROUND_DOWN),
    BINARY("fmod", "Tensor Scalar", leftover, ROUND_TO_ZERO),
    BINARY("minimum", "default", arithmetic, SCALAR_MIN),
    BINARY("maximum", "default", arithmetic, SCALAR_MAX),
    BINARY("min", "other", arithmetic, SCALAR_MIN),
    BINARY("max", "other", arithmetic, SCALAR_MAX),
    BINARY("atan2", "default", arithmetic, SCALAR_ATAN2),
    BINARY("copysign", "Tensor Scalar", arithmetic, SCALAR_COPYSIGN),

    BINARY("eq", "Tensor Scalar", compare, SCALAR_EQ),
    BINARY("ne", "Tensor Scalar", compare, SCALAR_NE),
    BINARY("lt", "Tensor Scalar", compare, SCALAR_LT),
    BINARY("le", "Tensor Scalar", compare, SCALAR_LE),
    BINARY("gt", "Tensor Scalar", compare_reversed, SCALAR_LT),
    BINARY("ge", "Tensor Scalar", compare_reversed, SCALAR_LE),
    BINARY("logical_and", "default", logical, SCALAR_AND),
    BINARY("logical_or", "default", logical, SCALAR_OR),
    BINARY("logical_xor", "default", logical, SCALAR_XOR),
    UNARY("logical_not", ops_logical_not),
    UNARY("isnan", ops_is_nan),
    UNARY("isinf", ops_is_infinite),
    UNARY("isfinite", ops_is_finite),

    BINARY("bitwise_and", "Tensor Scalar Scalar_Tensor", arithmetic, SCALAR_AND),
    BINARY("bitwise_or", "Tensor Scalar Scalar_Tensor", arithmetic, SCALAR_OR),
    BINARY("bitwise_xor", "Tensor Scalar Scalar_Tensor", arithmetic, SCALAR_XOR),
    BINARY("bitwise_left_shift", "Tensor Tensor_Scalar Scalar_Tensor", arithmetic, SCALAR_SHL),
    BINARY("bitwise_right_shift", "Tensor Tensor_Scalar Scalar_Tensor", arithmetic, SCALAR_SHR),
    BINARY("__lshift__", "Tensor Scalar", arithmetic, SCALAR_SHL),
    BINARY("__rshift__", "Tensor Scalar", arithmetic, SCALAR_SHR),
    FUNCTION("bitwise_not", SCALAR_NOT),

    {"where", "self ScalarSelf ScalarOther Scalar", "condition, self, other", where},
    {"masked_fill", "Scalar Tensor", "self, mask, value", masked_fill},
    {"clamp", "default Tensor", "self, min=None, max=None", clamp},
    {"clamp_min", "default Tensor", "self, min", clamp},
    {"clamp_max", "default Tensor", "self, max", clamp},
    {"lerp", "Scalar Tensor", "self, end, weight", lerp},
    {"addcmul", "default", "self, tensor1, tensor2, value=1", add_combination, SCALAR_MUL},
    {"addcdiv", "default", "self, tensor1, tensor2, value=1", add_combination, SCALAR_DIV},
    {"nan_to_num", "default", "self, nan=None, posinf=None, neginf=None", nan_to_num},
    {"tril", "default", "self, diagonal=0", triangle, false},
    {"triu", "default", "self, diagonal=0", triangle, true},

    FUNCTION("neg", SCALAR_NEG),
    FUNCTION("abs", SCALAR_ABS),
    FUNCTION("floor", SCALAR_FLOOR),
    FUNCTION("ceil", SCALAR_CEIL),
    FUNCTION("trunc", SCALAR_TRUNC),
    FUNCTION("round", SCALAR_ROUND),
    FUNCTION("sqrt", SCALAR_SQRT),
    FUNCTION("exp", SCALAR_EXP),
    FUNCTION("expm1", SCALAR_EXPM1),
    FUNCTION("log", SCALAR_LOG),
    FUNCTION("log1p", SCALAR_LOG1P),
    FUNCTION("log2", SCALAR_LOG2),
    FUNCTION("log10", SCALAR_LOG10),
    FUNCTION("sin", SCALAR_SIN),
    FUNCTION("cos", SCALAR_COS),
    FUNCTION("tan", SCALAR_TAN),
    FUNCTION("asin", SCALAR_ASIN),
    FUNCTION("acos", SCALAR_ACOS),
    FUNCTION("atan", SCALAR_ATAN),
    FUNCTION("sinh", SCALAR_SINH),
    FUNCTION("cosh", SCALAR_COSH),
    FUNCTION("tanh", SCALAR_TANH),
    FUNCTION("asinh", SCALAR_ASINH),
    FUNCTION("acosh", SCALAR_ACOSH),
    FUNCTION("atanh", SCALAR_ATANH),
    FUNCTION("erf", SCALAR_ERF),
    FUNCTION("erfc", SCALAR_ERFC),
    UNARY("reciprocal", ops_reciprocal),
    UNARY("rsqrt", ops_rsqrt),
    UNARY("square", ops_square),
    UNARY("sign", ops_sign),
    {"exp2", "default", "self", power_of_two},

    UNARY("relu", ops_relu),
    UNARY("relu6", ops_relu6),
    UNARY("sigmoid", ops_sigmoid),
    UNARY("log_sigmoid", ops_log_sigmoid),
    UNARY("hardsigmoid", ops_hard_sigmoid),
    UNARY("hardswish", ops_hard_swish),
    UNARY("silu", ops_silu),
    UNARY("mish", ops_mish),
    {"gelu", "default", "self, approximate=none", gelu},
    {"hardtanh", "default", "self, min_val=-1, max_val=1", hardtanh},
    {"threshold", "default", "self, threshold, value", threshold},
    {"leaky_relu", "default", "self, negative_slope=0.01", leaky_relu},
    {"prelu", "default", "self, weight", prelu},
    {"elu", "default", "self, alpha=1, scale=1, input_scale=1", elu},
    {"selu", "default", "self", selu},
    {"celu", "default", "self, alpha=1.0", celu},
    {"softplus", "default", "self, beta=1, threshold=20", softplus},
    {"glu", "default", "self, dim=-1", glu},
    {0},
};
