/* The comparison with the oracle must catch each kind of wrong output, and pass rounding. */
#include "measure/accuracy.h"

#include <criterion/criterion.h>
#include <math.h>

TestSuite(accuracy, .timeout = 60);

enum { COUNT = 5000 };

typedef struct {
    double exact_values[COUNT], room[COUNT];
    hone_tensor exact, output;
} Pair;

/* An output that is the oracle's, rounded to `dtype`. */
static Pair *pair_create(hone_dtype dtype)
{
    Pair *pair = g_new0(Pair, 1);
    pair->exact = (hone_tensor){pair->exact_values, HONE_F64, 1, {COUNT}};
    pair->output = (hone_tensor){pair->room, dtype, 1, {COUNT}};
    hone_tensor_randomize(&pair->exact, 1);
    hone_tensor_set(&pair->output, 0, COUNT, pair->exact_values);
    return pair;
}

static bool passes(const Pair *pair)
{
    Accuracy accuracy = accuracy_measure(&pair->output, &pair->exact, 1);
    cr_assert(!isnan(accuracy.overall) && !isnan(accuracy.worst));
    return accuracy_is_within(accuracy, accuracy_tolerance(pair->output.dtype, false));
}

static bool passes_with_last(hone_dtype dtype, double got, double exact)
{
    g_autofree Pair *pair = pair_create(dtype);
    pair->exact_values[COUNT - 1] = exact;
    hone_tensor_set(&pair->output, COUNT - 1, 1, &got);
    return passes(pair);
}

static const hone_dtype float_types[] = {HONE_F16, HONE_BF16, HONE_F32, HONE_F64};

Test(accuracy, one_bad_element_fails_in_every_type)
{
    for (size_t i = 0; i < G_N_ELEMENTS(float_types); i++) {
        hone_dtype dtype = float_types[i];
        cr_expect(passes_with_last(dtype, 1, 1));
        cr_expect(passes_with_last(dtype, NAN, NAN) && passes_with_last(dtype, -INFINITY, -INFINITY));
        cr_expect_not(passes_with_last(dtype, 0, 1));
        cr_expect_not(passes_with_last(dtype, NAN, 1) || passes_with_last(dtype, 1, NAN));
        cr_expect_not(passes_with_last(dtype, INFINITY, 1) || passes_with_last(dtype, 1, INFINITY));
        cr_expect_not(passes_with_last(dtype, INFINITY, -INFINITY));
    }
}

Test(accuracy, a_value_beyond_the_type_may_overflow)
{
    cr_expect(passes_with_last(HONE_F16, INFINITY, 1e6));
    cr_expect_not(passes_with_last(HONE_F32, INFINITY, 1e6));
    cr_expect_not(passes_with_last(HONE_F64, -1e300, 1e300), "squares must not overflow");
}

Test(accuracy, is_the_relative_l2_distance)
{
    g_autofree Pair *pair = pair_create(HONE_F64);
    for (int i = 0; i < COUNT; i++)
        pair->room[i] *= 1.001;
    Accuracy accuracy = accuracy_measure(&pair->output, &pair->exact, 1);
    cr_expect_float_eq(accuracy.overall, 1e-3, 1e-12);
    cr_expect_not(accuracy_is_within(accuracy, accuracy_tolerance(HONE_F32, false)));
    cr_expect(accuracy_is_within(accuracy, accuracy_tolerance(HONE_F32, true)));
}

Test(accuracy, zeros_must_be_zeros)
{
    g_autofree Pair *pair = pair_create(HONE_F32);
    memset(pair->exact_values, 0, sizeof pair->exact_values);
    memset(pair->room, 0, sizeof pair->room);
    cr_expect(passes(pair));
    hone_tensor_set(&pair->output, 7, 1, &(double){1e-20});
    cr_expect_not(passes(pair));
}

Test(accuracy, integers_must_be_equal_beyond_what_a_double_holds)
{
    hone_tensor exact = {(int64_t[]){1, INT64_MAX}, HONE_I64, 1, {2}}, output = exact;
    Accuracy loosest = accuracy_tolerance(HONE_BF16, true);
    cr_expect(accuracy_is_within(accuracy_measure(&output, &exact, 1), loosest));
    output.data = (int64_t[]){1, INT64_MAX - 1};
    cr_expect_not(accuracy_is_within(accuracy_measure(&output, &exact, 1), loosest));
}

Test(accuracy, poison_fails_whatever_is_expected)
{
    const double expected[] = {0, 1, NAN, INFINITY};
    for (size_t type = 0; type < G_N_ELEMENTS(float_types); type++)
        for (size_t i = 0; i < G_N_ELEMENTS(expected); i++) {
            hone_tensor exact = {&(double){expected[i]}, HONE_F64},
                        output = {&(double){0}, float_types[type]};
            accuracy_poison(&output, &exact);
            cr_expect(isinf(accuracy_measure(&output, &exact, 1).worst));
        }
    hone_tensor exact = {&(int32_t){-1}, HONE_I32}, output = {&(int32_t){-1}, HONE_I32};
    accuracy_poison(&output, &exact);
    cr_expect_eq(accuracy_measure(&output, &exact, 1).overall, 1);
}
