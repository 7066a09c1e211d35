/* The reference values of scalar ops, at the edges where C and hardware disagree. */
#include "graph/scalar.h"

#include <math.h>

#include "support/protect.h"

Test(scalar, integers_wrap_and_every_op_is_total)
{
    static const struct {
        ScalarOp op;
        DType dtype;
        int64_t a, b, result;
    } CASES[] = {
        {SCALAR_ADD, HONE_I8, 127, 1, -128},
        {SCALAR_ADD, HONE_I64, INT64_MAX, 1, INT64_MIN},
        {SCALAR_SUB, HONE_U8, 0, 1, 255},
        {SCALAR_MUL, HONE_I32, 65536, 65537, 65536},
        {SCALAR_NEG, HONE_I64, INT64_MIN, 0, INT64_MIN},
        {SCALAR_ABS, HONE_I16, -32768, 0, -32768},
        {SCALAR_DIV, HONE_I32, -7, 2, -3},
        {SCALAR_DIV, HONE_I32, 7, 0, 0},
        {SCALAR_DIV, HONE_I64, INT64_MIN, -1, INT64_MIN},
        {SCALAR_REM, HONE_I32, -7, 2, -1},
        {SCALAR_REM, HONE_I32, 7, 0, 0},
        {SCALAR_REM, HONE_I64, INT64_MIN, -1, 0},
        {SCALAR_POW, HONE_I32, 3, 4, 81},
        {SCALAR_POW, HONE_I32, 0, 0, 1},
        {SCALAR_POW, HONE_U8, 3, 6, 217},
        {SCALAR_POW, HONE_I32, 2, -1, 0},
        {SCALAR_POW, HONE_I32, -1, -3, -1},
        {SCALAR_POW, HONE_I32, -1, -4, 1},
        {SCALAR_SHL, HONE_I32, 1, 31, INT32_MIN},
        {SCALAR_SHL, HONE_I32, 1, 32, 0},
        {SCALAR_SHL, HONE_I64, 1, 64, 0},
        {SCALAR_SHL, HONE_I64, 8, -1, 0},
        {SCALAR_SHR, HONE_I8, -8, 1, -4},
        {SCALAR_SHR, HONE_I64, -8, 100, -1},
        {SCALAR_SHR, HONE_U8, 200, 8, 0},
        {SCALAR_SHR, HONE_I32, 8, -1, 0},
        {SCALAR_NOT, HONE_U8, 1, 0, 254},
        {SCALAR_NOT, HONE_BOOL, 1, 0, 0},
        {SCALAR_NOT, HONE_BOOL, 0, 0, 1},
        {SCALAR_AND, HONE_I8, 12, 10, 8},
        {SCALAR_OR, HONE_I8, 12, 10, 14},
        {SCALAR_XOR, HONE_I8, 12, 10, 6},
        {SCALAR_MIN, HONE_I64, INT64_MAX, INT64_MAX - 1, INT64_MAX - 1},
        {SCALAR_MAX, HONE_BOOL, 0, 1, 1},
    };
    for (int i = 0; i < COUNT_OF(CASES); i++) {
        Scalar operands[] = {{.integer = CASES[i].a}, {.integer = CASES[i].b}};
        cr_expect_eq(scalar_evaluate(CASES[i].op, CASES[i].dtype, CASES[i].dtype, operands).integer,
                     CASES[i].result, "case %d, %s", i, scalar_info(CASES[i].op)->name);
    }
}

Test(scalar, reals_round_to_their_type_and_keep_nan_and_signs)
{
    static const struct {
        ScalarOp op;
        DType dtype;
        double a, b, c, result;
    } CASES[] = {
        {SCALAR_ADD, HONE_F16, 2048, 1, 0, 2048},
        {SCALAR_ADD, HONE_BF16, 258, 1, 0, 260},
        {SCALAR_ADD, HONE_F32, 0x1p24, 1, 0, 0x1p24},
        {SCALAR_ADD, HONE_F64, 0x1p24, 1, 0, 0x1p24 + 1},
        {SCALAR_MUL, HONE_F16, 256, 256, 0, INFINITY},
        {SCALAR_NEG, HONE_F32, 0, 0, 0, -0.0},
        {SCALAR_DIV, HONE_F32, 1, -0.0, 0, -INFINITY},
        {SCALAR_REM, HONE_F32, -7, 2, 0, -1},
        {SCALAR_POW, HONE_F32, -2, 3, 0, -8},
        {SCALAR_MIN, HONE_F32, NAN, 1, 0, NAN},
        {SCALAR_MIN, HONE_F32, 1, NAN, 0, NAN},
        {SCALAR_MAX, HONE_F32, NAN, 1, 0, NAN},
        {SCALAR_MAX, HONE_F32, 1, NAN, 0, NAN},
        {SCALAR_FMA, HONE_F64, 1 + 0x1p-30, 1 - 0x1p-30, -1, -0x1p-60},
        {SCALAR_ROUND, HONE_F32, 2.5, 0, 0, 2},
        {SCALAR_ROUND, HONE_F32, -0.5, 0, 0, -0.0},
        {SCALAR_FLOOR, HONE_F32, -1.5, 0, 0, -2},
        {SCALAR_CEIL, HONE_F32, 1.25, 0, 0, 2},
        {SCALAR_TRUNC, HONE_F32, -1.75, 0, 0, -1},
        {SCALAR_COPYSIGN, HONE_F32, 3, -0.0, 0, -3},
        {SCALAR_SQRT, HONE_F32, -1, 0, 0, NAN},
        {SCALAR_LOG, HONE_F32, 0, 0, 0, -INFINITY},
        {SCALAR_ATAN2, HONE_F64, 0, -1, 0, M_PI},
    };
    for (int i = 0; i < COUNT_OF(CASES); i++) {
        Scalar operands[] = {{CASES[i].a}, {CASES[i].b}, {CASES[i].c}}, wanted = {CASES[i].result};
        Scalar got = scalar_evaluate(CASES[i].op, CASES[i].dtype, CASES[i].dtype, operands);
        cr_expect(isnan(wanted.real) ? isnan(got.real) : got.integer == wanted.integer, "case %d, %s: %a", i,
                  scalar_info(CASES[i].op)->name, got.real);
    }
}

Test(scalar, comparisons_casts_and_select_change_the_kind_of_value)
{
    Scalar nans[] = {{NAN}, {NAN}}, large[] = {{.integer = INT64_MAX - 1}, {.integer = INT64_MAX}};
    cr_expect_eq(scalar_evaluate(SCALAR_EQ, HONE_F32, HONE_BOOL, nans).integer, 0);
    cr_expect_eq(scalar_evaluate(SCALAR_NE, HONE_F32, HONE_BOOL, nans).integer, 1);
    cr_expect_eq(scalar_evaluate(SCALAR_LE, HONE_F32, HONE_BOOL, nans).integer, 0);
    cr_expect_eq(scalar_evaluate(SCALAR_LT, HONE_I64, HONE_BOOL, large).integer, 1);
    cr_expect_eq(scalar_evaluate(SCALAR_CAST, HONE_F32, HONE_BOOL, &(Scalar){0.25}).integer, 1);
    cr_expect_eq(scalar_evaluate(SCALAR_CAST, HONE_F32, HONE_I32, &(Scalar){-2.75}).integer, -2);
    cr_expect_eq(scalar_evaluate(SCALAR_CAST, HONE_I32, HONE_BOOL, &(Scalar){.integer = 256}).integer, 1);
    cr_expect_eq(scalar_evaluate(SCALAR_CAST, HONE_I32, HONE_F16, &(Scalar){.integer = 2049}).real, 2048);
    Scalar choice[] = {{.integer = 0}, {NAN}, {2}};
    cr_expect_eq(scalar_evaluate(SCALAR_SELECT, HONE_F32, HONE_F32, choice).real, 2);
}

Test(scalar, every_op_has_a_value_for_each_kind_that_it_takes)
{
    for (int op = SCALAR_CAST + 1; op < SCALAR_OP_COUNT; op++) {
        const ScalarInfo *info = scalar_info((ScalarOp)op);
        cr_assert(info->name && info->cost > 0, "op %d has no row", op);
        cr_expect_eq(!info->reals, !(info->takes & TAKES_FLOAT), "%s", info->name);
        cr_expect_eq(!info->integers, !(info->takes & TAKES_INTEGER), "%s", info->name);
    }
}

Test(scalar, reducers_start_from_their_identities)
{
    cr_expect_eq(reducer_identity(REDUCE_SUM, 0, HONE_F32).integer, 0);
    cr_expect_eq(reducer_identity(REDUCE_PROD, 0, HONE_F32).real, 1);
    cr_expect_eq(reducer_identity(REDUCE_PROD, 0, HONE_I32).integer, 1);
    cr_expect_eq(reducer_identity(REDUCE_MIN, 0, HONE_BOOL).integer, 1);
    cr_expect_eq(reducer_identity(REDUCE_MAX, 0, HONE_I8).integer, -128);
    cr_expect_eq(reducer_identity(REDUCE_ARGMAX, 0, HONE_F16).real, -INFINITY);
    cr_expect_eq(reducer_identity(REDUCE_ARGMIN, 1, HONE_I64).integer, INT64_MAX);
}
