/* The tables of scalar ops and reducers. Integer arithmetic is done unsigned, so that it wraps. */
#include "graph/scalar.h"

#include <assert.h>
#include <math.h>

static int64_t wrapping_negate(int64_t a)
{
    return (int64_t)(0 - (uint64_t)a);
}

static int64_t integer_divide(int64_t a, int64_t b)
{
    if (b == -1) /* INT64_MIN / -1 traps */
        return wrapping_negate(a);
    return b ? a / b : 0;
}

static int64_t integer_power(int64_t base, int64_t exponent)
{
    if (exponent < 0 && base != 1 && base != -1)
        return 0;
    uint64_t power = 1, square = (uint64_t)base;
    for (uint64_t bits = (uint64_t)exponent; bits; bits >>= 1, square *= square)
        if (bits & 1)
            power *= square;
    return (int64_t)power;
}

/* A row's value is an expression in its operands: A, B and C as reals, or I, J and K as integers. */
#define A (operands[0][i].real)
#define B (operands[1][i].real)
#define C (operands[2][i].real)
#define I (operands[0][i].integer)
#define J (operands[1][i].integer)
#define K (operands[2][i].integer)

/* op, name, arity, cost, value on reals, value on integers */
#define NUMBER_OPS(X)                                             \
    X(NEG, neg, 1, 1, -A, wrapping_negate(I))                     \
    X(ABS, abs, 1, 1, fabs(A), I < 0 ? wrapping_negate(I) : I)    \
    X(ADD, add, 2, 1, A + B, (uint64_t)I + (uint64_t)J)           \
    X(SUB, sub, 2, 1, A - B, (uint64_t)I - (uint64_t)J)           \
    X(MUL, mul, 2, 1, (A) * (B), (uint64_t)(I) * (uint64_t)(J))   \
    X(DIV, div, 2, 6, A / B, integer_divide(I, J))                \
    X(REM, rem, 2, 40, fmod(A, B), J == 0 || J == -1 ? 0 : I % J) \
    X(POW, pow, 2, 60, pow(A, B), integer_power(I, J))

#define ANY_TYPE_OPS(X)                                         \
    X(SELECT, select, 3, 1, I ? B : C, I ? J : K)               \
    X(MIN, min, 2, 2, isnan(A) || A < B ? A : B, I < J ? I : J) \
    X(MAX, max, 2, 2, isnan(A) || A > B ? A : B, I > J ? I : J)

/* op, name, operator */
#define COMPARISONS(X) \
    X(EQ, eq, ==)      \
    X(NE, ne, !=)      \
    X(LT, lt, <)       \
    X(LE, le, <=)

/* op, name, arity, types, value */
#define BIT_OPS(X)                                                         \
    X(NOT, not, 1, TAKES_BOOL | TAKES_INTEGER, ~I)                         \
    X(AND, and, 2, TAKES_BOOL | TAKES_INTEGER, (I) & (J))                  \
    X(OR, or, 2, TAKES_BOOL | TAKES_INTEGER, I | J)                        \
    X(XOR, xor, 2, TAKES_BOOL | TAKES_INTEGER, I ^ J)                      \
    X(SHL, shl, 2, TAKES_INTEGER, (uint64_t)J < 64 ? (uint64_t)I << J : 0) \
    X(SHR, shr, 2, TAKES_INTEGER, I >> ((uint64_t)J < 64 ? J : 63))

/* op, name, arity, cost, value */
#define FLOAT_OPS(X)                            \
    X(FMA, fma, 3, 1, fma(A, B, C))             \
    X(FLOOR, floor, 1, 1, floor(A))             \
    X(CEIL, ceil, 1, 1, ceil(A))                \
    X(TRUNC, trunc, 1, 1, trunc(A))             \
    X(ROUND, round, 1, 1, nearbyint(A))         \
    X(COPYSIGN, copysign, 2, 2, copysign(A, B)) \
    X(SQRT, sqrt, 1, 8, sqrt(A))                \
    X(EXP, exp, 1, 14, exp(A))                  \
    X(EXPM1, expm1, 1, 20, expm1(A))            \
    X(LOG, log, 1, 20, log(A))                  \
    X(LOG1P, log1p, 1, 26, log1p(A))            \
    X(LOG2, log2, 1, 20, log2(A))               \
    X(LOG10, log10, 1, 20, log10(A))            \
    X(SIN, sin, 1, 24, sin(A))                  \
    X(COS, cos, 1, 24, cos(A))                  \
    X(TAN, tan, 1, 36, tan(A))                  \
    X(ASIN, asin, 1, 30, asin(A))               \
    X(ACOS, acos, 1, 30, acos(A))               \
    X(ATAN, atan, 1, 30, atan(A))               \
    X(ATAN2, atan2, 2, 40, atan2(A, B))         \
    X(SINH, sinh, 1, 30, sinh(A))               \
    X(COSH, cosh, 1, 24, cosh(A))               \
    X(TANH, tanh, 1, 24, tanh(A))               \
    X(ASINH, asinh, 1, 40, asinh(A))            \
    X(ACOSH, acosh, 1, 40, acosh(A))            \
    X(ATANH, atanh, 1, 36, atanh(A))            \
    X(ERF, erf, 1, 26, erf(A))                  \
    X(ERFC, erfc, 1, 36, erfc(A))

#define LOOP(function, field, value)                                                    \
    static void function(const Scalar *const *operands, int64_t count, Scalar *results) \
    {                                                                                   \
        for (int64_t i = 0; i < count; i++)                                             \
            results[i].field = (value);                                                 \
    }
#define BOTH_LOOPS(op, name, arity, cost, on_reals, on_integers) \
    LOOP(reals_##op, real, on_reals) LOOP(integers_##op, integer, (int64_t)(on_integers))
#define COMPARISON_LOOPS(op, name, is) LOOP(reals_##op, integer, A is B) LOOP(integers_##op, integer, I is J)
#define BIT_LOOP(op, name, arity, takes, value) LOOP(integers_##op, integer, (int64_t)(value))
#define FLOAT_LOOP(op, name, arity, cost, value) LOOP(reals_##op, real, value)

NUMBER_OPS(BOTH_LOOPS)
ANY_TYPE_OPS(BOTH_LOOPS)
COMPARISONS(COMPARISON_LOOPS)
BIT_OPS(BIT_LOOP)
FLOAT_OPS(FLOAT_LOOP)

#define NUMBER_ROW(op, name, arity, cost, ...) \
    [SCALAR_##op] = {#name, arity, TAKES_NUMBER, false, cost, reals_##op, integers_##op},
#define ANY_TYPE_ROW(op, name, arity, cost, ...) \
    [SCALAR_##op] = {#name, arity, TAKES_ANY, false, cost, reals_##op, integers_##op},
#define COMPARISON_ROW(op, name, is) \
    [SCALAR_##op] = {#name, 2, TAKES_ANY, true, 1, reals_##op, integers_##op},
#define BIT_ROW(op, name, arity, takes, value) \
    [SCALAR_##op] = {#name, arity, takes, false, 1, NULL, integers_##op},
#define FLOAT_ROW(op, name, arity, cost, value) \
    [SCALAR_##op] = {#name, arity, TAKES_FLOAT, false, cost, reals_##op, NULL},

const ScalarInfo *scalar_info(ScalarOp op)
{
    /* clang-format off */
    static const ScalarInfo OPS[SCALAR_OP_COUNT] = {
        [SCALAR_CAST] = {"cast", 1, TAKES_ANY, false, 1, NULL, NULL},
        NUMBER_OPS(NUMBER_ROW)
        ANY_TYPE_OPS(ANY_TYPE_ROW)
        COMPARISONS(COMPARISON_ROW)
        BIT_OPS(BIT_ROW)
        FLOAT_OPS(FLOAT_ROW)
    };
    /* clang-format on */
    return &OPS[op];
}

int scalar_kind(DType dtype)
{
    return dtype_is_float(dtype) ? TAKES_FLOAT : dtype == HONE_BOOL ? TAKES_BOOL : TAKES_INTEGER;
}

void scalar_apply(ScalarOp op, DType operand, DType result, const Scalar *const *operands, int64_t count,
                  Scalar *results)
{
    if (op == SCALAR_CAST) {
        bool only_rounds = dtype_is_float(operand) == dtype_is_float(result);
        for (int64_t i = 0; i < count; i++)
            results[i] = only_rounds ? operands[0][i] : scalar_cast(operands[0][i], operand, result);
    } else if (op == SCALAR_NOT && operand == HONE_BOOL) { /* ~1 would round to true */
        for (int64_t i = 0; i < count; i++)
            results[i].integer = !I;
    } else {
        ScalarLoop *loop = dtype_is_float(operand) ? scalar_info(op)->reals : scalar_info(op)->integers;
        assert(loop && "the op does not take this type");
        loop(operands, count, results);
    }
}

Scalar scalar_evaluate(ScalarOp op, DType operand, DType result, const Scalar *operands)
{
    const Scalar *each[MAX_ARITY];
    for (int i = 0; i < MAX_ARITY; i++)
        each[i] = i < scalar_info(op)->arity ? operands + i : operands;
    Scalar value;
    scalar_apply(op, operand, result, each, 1, &value);
    return scalar_cast(value, result, result);
}

const ReducerInfo *reducer_info(Reducer reducer)
{
    static const ReducerInfo REDUCERS[REDUCER_COUNT] = {
        [REDUCE_SUM] = {"sum", 1, SCALAR_ADD},       [REDUCE_PROD] = {"prod", 1, SCALAR_MUL},
        [REDUCE_MIN] = {"min", 1, SCALAR_MIN},       [REDUCE_MAX] = {"max", 1, SCALAR_MAX},
        [REDUCE_ARGMIN] = {"argmin", 2, SCALAR_MIN}, [REDUCE_ARGMAX] = {"argmax", 2, SCALAR_MAX},
    };
    return &REDUCERS[reducer];
}

Scalar reducer_identity(Reducer reducer, int member, DType dtype)
{
    if (member == 1) /* any real position wins a tie against it */
        return dtype_highest(HONE_I64);
    switch (reducer_info(reducer)->scalar) {
    case SCALAR_MIN: return dtype_highest(dtype);
    case SCALAR_MAX: return dtype_lowest(dtype);
    default: return scalar_cast((Scalar){.integer = reducer == REDUCE_PROD}, HONE_I64, dtype);
    }
}
