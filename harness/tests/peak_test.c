/* Peak rates. Nothing here depends on how fast or how busy the machine is: the upper bounds are what
 * no core can reach, and catch a loop that the compiler removed. */
#include <criterion/criterion.h>
#include <math.h>

#include "measure/peak.h"

TestSuite(peak, .timeout = 120);

Test(peak, a_core_has_possible_rates)
{
    const char *architectures[] = {NULL, "portable"};
    for (int i = 0; i < 2; i++) {
        hone_error error;
        hone_target *target = hone_target_open(HONE_CPU, architectures[i], 1, &error);
        cr_assert(target, "%s", error.message);
        for (hone_dtype precision = HONE_F16; precision <= HONE_F64; precision++) {
            double flops = peak_flops(target, precision, false);
            cr_assert(flops > 0 && flops < 2e12, "%g for %s", flops, hone_dtype_name(precision));
        }
        double bandwidth = peak_bandwidth(target);
        cr_assert(bandwidth > 0 && bandwidth < 1e12, "%g", bandwidth);
        hone_target_free(target);
    }
}

Test(peak, the_interpreter_has_none)
{
    hone_error error;
    hone_target *target = hone_target_open(HONE_REFERENCE, NULL, 1, &error);
    cr_assert(target, "%s", error.message);
    cr_assert(isnan(peak_flops(target, HONE_F32, false)));
    cr_assert(isnan(peak_bandwidth(target)));
    hone_target_free(target);
}

Test(peak, a_gpu_is_faster_in_narrower_types)
{
    hone_error error;
    hone_target *target = hone_target_open(HONE_CUDA, NULL, 0, &error);
    if (!target)
        cr_skip_test("%s", error.message);
    double single = peak_flops(target, HONE_F32, false), tf32 = peak_flops(target, HONE_F32, true);
    cr_assert(single > 1e12 && tf32 >= single && peak_flops(target, HONE_BF16, true) > tf32);
    double bandwidth = peak_bandwidth(target);
    cr_assert(bandwidth > 1e11 && bandwidth < 2e13, "%g", bandwidth);
    hone_target_free(target);
}
