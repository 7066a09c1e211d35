/* Compares outputs with the oracle's, a block at a time. docs/tuning.md lists the tolerances. */
#include "measure/accuracy.h"

#include <float.h>
#include <math.h>

enum { BLOCK = 2048 };

typedef struct {
    double smallest, largest; /* normal numbers */
    Accuracy tolerance;
} FloatType;

static FloatType float_type(hone_dtype dtype)
{
    switch (dtype) {
    case HONE_F16: return (FloatType){0x1p-14, 65504, {4e-3, 4e-2}};
    case HONE_BF16: return (FloatType){FLT_MIN, 0x1.fep127, {3e-2, 2e-1}};
    case HONE_F64: return (FloatType){DBL_MIN, DBL_MAX, {1e-12, 1e-10}};
    default: return (FloatType){FLT_MIN, FLT_MAX, {1e-5, 2e-4}};
    }
}

Accuracy accuracy_tolerance(hone_dtype precision, bool tf32)
{
    Accuracy tolerance = float_type(precision).tolerance;
    /* TF32 has float16's significand. */
    return tf32 ? accuracy_looser(tolerance, float_type(HONE_F16).tolerance) : tolerance;
}

Accuracy accuracy_looser(Accuracy a, Accuracy b)
{
    return (Accuracy){MAX(a.overall, b.overall), MAX(a.worst, b.worst)};
}

bool accuracy_is_within(Accuracy accuracy, Accuracy tolerance)
{
    return accuracy.overall <= tolerance.overall && accuracy.worst <= tolerance.worst;
}

/* Of the elements that the output's type can hold. */
static double root_mean_square(const double *exact, int64_t count, double largest)
{
    double biggest = 0, sum = 0;
    for (int64_t i = 0; i < count; i++)
        if (fabs(exact[i]) <= largest && fabs(exact[i]) > biggest)
            biggest = fabs(exact[i]);
    double unit = MAX(biggest, DBL_MIN), inverse = 1 / unit; /* squares of float64 can overflow */
    for (int64_t i = 0; i < count; i++)
        if (fabs(exact[i]) <= largest)
            sum += (exact[i] * inverse) * (exact[i] * inverse);
    return unit * sqrt(sum / (double)count);
}

/* For a pair of which one is not finite. A value beyond the output's type may round to infinity. */
static bool agree_out_of_range(double got, double exact, double largest)
{
    if (isnan(got) || isnan(exact))
        return isnan(got) && isnan(exact);
    return isinf(got) && fabs(exact) > largest && (got > 0) == (exact > 0);
}

static Accuracy measure_floats(const hone_tensor *output, const double *exact, int64_t count)
{
    FloatType type = float_type(output->dtype);
    double scale = fmax(root_mean_square(exact, count, type.largest), type.smallest), inverse = 1 / scale;
    double squares = 0, worst = 0, got[BLOCK];
    for (int64_t first = 0; first < count; first += BLOCK) {
        int64_t length = MIN(BLOCK, count - first);
        hone_tensor_get(output, first, length, got);
        for (int64_t i = 0; i < length; i++) {
            double wanted = exact[first + i], difference = fabs(got[i] - wanted);
            if (!isfinite(difference)) {
                if (!agree_out_of_range(got[i], wanted, type.largest))
                    return (Accuracy){INFINITY, INFINITY};
                continue;
            }
            squares += (difference * inverse) * (difference * inverse);
            if (difference > worst * (fabs(wanted) + scale))
                worst = difference / (fabs(wanted) + scale);
        }
    }
    return (Accuracy){sqrt(squares / (double)count), worst};
}

/* By their bytes, since a double cannot hold every 64-bit integer. */
static Accuracy measure_integers(const hone_tensor *output, const char *exact, int64_t count)
{
    size_t size = hone_tensor_bytes(output) / (size_t)count;
    int64_t differing = 0;
    for (int64_t i = 0; i < count; i++)
        differing += memcmp((const char *)output->data + i * size, exact + i * size, size) != 0;
    double share = (double)differing / (double)count;
    /* One wrong integer among millions is still wrong, so the element's bound gets all or nothing. */
    return (Accuracy){share, differing > 0};
}

Accuracy accuracy_measure(const hone_tensor *outputs, const hone_tensor *exact, int count)
{
    Accuracy all = {0, 0};
    for (int i = 0; i < count; i++) {
        int64_t elements = hone_tensor_count(&outputs[i]);
        if (elements > 0)
            all = accuracy_looser(all, hone_dtype_is_float(outputs[i].dtype)
                                           ? measure_floats(&outputs[i], exact[i].data, elements)
                                           : measure_integers(&outputs[i], exact[i].data, elements));
    }
    return all;
}

void accuracy_poison(const hone_tensor *output, const hone_tensor *exact)
{
    size_t bytes = hone_tensor_bytes(output);
    if (!hone_dtype_is_float(output->dtype)) {
        for (size_t i = 0; i < bytes; i++)
            ((uint8_t *)output->data)[i] = ~((const uint8_t *)exact->data)[i];
        return;
    }
    memset(output->data, 0xff, bytes); /* a NaN in every floating-point type */
    for (int64_t i = 0, count = hone_tensor_count(output); i < count; i++)
        if (isnan(((const double *)exact->data)[i]))
            hone_tensor_set(output, i, 1, &(double){0});
}
