/* Counting on a GPU. CUPTI knows each chip's metrics without one, so only the last test needs a GPU. */
#include <criterion/criterion.h>
#include <math.h>
#include <string.h>

#include "measure/counters_sources.h"

TestSuite(cupti, .timeout = 120);

#ifdef HONE_WITH_CUPTI
#include "measure/cupti_metrics.h"

static void configure(const char *chip, Counters *counters)
{
    Cupti cupti;
    Metrics metrics = {chip};
    cr_assert(cupti_load(&cupti), "%s", cupti.failure);
    cr_assert(metrics_configure(&cupti, &metrics, counters), "%s", cupti.failure);
    cr_assert_gt(metrics.config.size, 0);
    metrics_free(&cupti, &metrics);
}

Test(cupti, the_default_metrics_exist_on_ampere_and_hopper)
{
    const char *chips[] = {"GA100", "GH100"};
    for (int chip = 0; chip < 2; chip++) {
        Counters *counters = counters_create(HONE_CUDA, NULL);
        configure(chips[chip], counters);
        for (int i = 0; i < counters->count; i++)
            cr_assert_str_empty(counters->items[i].absent, "%s on %s", counters->items[i].name, chips[chip]);
        counters_free(counters);
    }
}

Test(cupti, an_unknown_metric_is_absent_alone)
{
    const char *names[] = {"no__such_metric.sum", "dram__bytes_read", "dram__bytes_read.sum", NULL};
    Counters *counters = counters_create(HONE_CUDA, names);
    configure("GH100", counters);
    cr_assert_str_eq(counters->items[0].absent, "CUPTI offers no such metric on GH100");
    cr_assert_str_not_empty(counters->items[1].absent);
    cr_assert_str_empty(counters->items[2].absent);
    counters_free(counters);
}

Test(cupti, totals_add_up_and_shares_are_averaged_by_time)
{
    const double times[] = {1, 3, 4};
    cr_assert(metric_combine("dram__bytes_read.sum", (double[]){10, 50, 5}, times, 3) == 65);
    cr_assert(metric_combine("lts__t_sector_hit_rate.pct", (double[]){10, 50, NAN}, times, 3) == 40);
    cr_assert(isnan(metric_combine("dram__bytes_read.sum", (double[]){10, 50, NAN}, times, 3)));
    cr_assert(isnan(metric_combine("lts__t_sector_hit_rate.pct", (double[]){NAN}, times, 1)));
}
#else
Test(cupti, a_build_without_it_says_so)
{
    Counters *counters = counters_create(HONE_CUDA, NULL);
    cr_assert(cupti_count(NULL, NULL, counters, NULL));
    cr_assert(isnan(counters->items[0].value));
    cr_assert_str_eq(counters->items[0].absent, "Hone was built without CUPTI");
    counters_free(counters);
}
#endif

typedef struct {
    hone_runner *runner;
    hone_tensor input, output;
} Call;

static bool call_once(void *data, hone_error *error)
{
    Call *call = data;
    return hone_run(call->runner, &call->input, &call->output, NULL, error);
}

/* The input is several times the size of any L2 cache, so nearly all of it comes from DRAM. */
Test(cupti, counts_the_bytes_that_a_kernel_reads)
{
    hone_error error;
    hone_target *target = hone_target_open(HONE_CUDA, NULL, 0, &error);
    if (!target)
        cr_skip_test("%s", error.message);
    const char *text = "hone 1\ngraph negate { input x: f32[134217728]; output map.neg(x) }";
    hone_model *model = hone_model_parse(text, "negate", NULL, &error);
    hone_program *program = model ? hone_compile(model, target, NULL, NULL, &error) : NULL;
    Call call = {program ? hone_runner_create(program, &error) : NULL};
    cr_assert(call.runner, "%s", error.message);
    int input_count;
    call.input = hone_program_inputs(program, &input_count)->tensor;
    size_t bytes = hone_tensor_bytes(&call.input);
    call.input.data = hone_memory_allocate(target, bytes, &error);
    cr_assert(call.input.data, "%s", error.message);

    const char *names[] = {"dram__bytes_read.sum", NULL};
    Counters *counters = counters_collect(target, &(CounterRequest){names, call_once, &call, 1}, &error);
    cr_assert(counters, "%s", error.message);
    Counter read = counters->items[0];
    cr_expect(read.absent[0] || read.per_kernel[0] == read.value);
    counters_free(counters);
    hone_memory_free(target, call.input.data);
    hone_runner_free(call.runner);
    hone_program_free(program);
    hone_model_free(model);
    hone_target_free(target);
    if (strstr(read.absent, "PRIVILEGES") || strstr(read.absent, "without CUPTI"))
        cr_skip_test("%s", read.absent);
    cr_assert(fabs(read.value / (double)bytes - 1) < 0.25, "%g bytes %s", read.value, read.absent);
}
