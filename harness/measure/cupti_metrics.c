/* Configuring and evaluating GPU metrics. */
#include "measure/cupti_metrics.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "measure/counters_sources.h"

bool image_allocate(Cupti *cupti, Image *image, size_t size)
{
    *image = (Image){calloc(size, 1), size};
    return image->data || cupti_fail(cupti, "out of memory for CUPTI's %zu bytes", size);
}

static void close_host(Cupti *cupti, Metrics *metrics)
{
    CUpti_Profiler_Host_Deinitialize_Params host = {CUpti_Profiler_Host_Deinitialize_Params_STRUCT_SIZE,
                                                    .pHostObject = metrics->host};
    if (metrics->host)
        cupti->cuptiProfilerHostDeinitialize(&host);
    metrics->host = NULL;
}

/* Schedules the names on a new host object, since one that has refused a name refuses all others. */
static CUptiResult schedule(Cupti *cupti, Metrics *metrics, const char **names, size_t count)
{
    close_host(cupti, metrics);
    CUpti_Profiler_Host_Initialize_Params host = {
        CUpti_Profiler_Host_Initialize_Params_STRUCT_SIZE, .profilerType = CUPTI_PROFILER_TYPE_RANGE_PROFILER,
        .pChipName = metrics->chip, .pCounterAvailabilityImage = metrics->availability};
    CUptiResult result = cupti->cuptiProfilerHostInitialize(&host);
    if (!cupti_check(cupti, result, "load the chip's metrics"))
        return result;
    metrics->host = host.pHostObject;
    CUpti_Profiler_Host_ConfigAddMetrics_Params add = {
        CUpti_Profiler_Host_ConfigAddMetrics_Params_STRUCT_SIZE, .pHostObject = metrics->host,
        .ppMetricNames = names, .numMetrics = count};
    return cupti->cuptiProfilerHostConfigAddMetrics(&add);
}

/* Kernel time is always among the names, to weigh the kernels. */
static CUptiResult schedule_present(Cupti *cupti, Metrics *metrics, const Counters *counters)
{
    metrics->names[0] = KERNEL_TIME_METRIC;
    metrics->count = 1;
    for (int i = 0; i < counters->count; i++)
        if (!counters->items[i].absent[0] && strcmp(counters->items[i].name, KERNEL_TIME_METRIC) != 0)
            metrics->names[metrics->count++] = counters->items[i].name;
    return schedule(cupti, metrics, metrics->names, metrics->count);
}

static void mark_unknown(Cupti *cupti, Metrics *metrics, Counters *counters)
{
    for (int i = 0; i < counters->count; i++) {
        Counter *counter = &counters->items[i];
        if (schedule(cupti, metrics, &counter->name, 1) != CUPTI_SUCCESS && metrics->host)
            snprintf(counter->absent, sizeof counter->absent, "CUPTI offers no such metric on %s",
                     metrics->chip);
    }
}

static bool make_config(Cupti *cupti, Metrics *metrics)
{
    CUpti_Profiler_Host_GetConfigImageSize_Params size = {
        CUpti_Profiler_Host_GetConfigImageSize_Params_STRUCT_SIZE, .pHostObject = metrics->host};
    if (!cupti_check(cupti, cupti->cuptiProfilerHostGetConfigImageSize(&size), "size its configuration") ||
        !image_allocate(cupti, &metrics->config, size.configImageSize))
        return false;
    CUpti_Profiler_Host_GetConfigImage_Params image = {
        CUpti_Profiler_Host_GetConfigImage_Params_STRUCT_SIZE, .pHostObject = metrics->host,
        .configImageSize = metrics->config.size, .pConfigImage = metrics->config.data};
    return cupti_check(cupti, cupti->cuptiProfilerHostGetConfigImage(&image), "write its configuration");
}

bool metrics_configure(Cupti *cupti, Metrics *metrics, Counters *counters)
{
    metrics->names = calloc(counters->count + 1, sizeof *metrics->names);
    if (!metrics->names)
        return cupti_fail(cupti, "out of memory for metric names");
    CUptiResult result = schedule_present(cupti, metrics, counters);
    if (result != CUPTI_SUCCESS && metrics->host) {
        mark_unknown(cupti, metrics, counters);
        result = schedule_present(cupti, metrics, counters);
    }
    return cupti_check(cupti, result, "schedule the metrics") && make_config(cupti, metrics);
}

void metrics_free(Cupti *cupti, Metrics *metrics)
{
    close_host(cupti, metrics);
    free(metrics->names);
    free(metrics->config.data);
}

double metric_combine(const char *name, const double *values, const double *times, int kernel_count)
{
    const char *suffix = strrchr(name, '.');
    bool is_total = suffix && !strcmp(suffix, ".sum");
    double sum = 0, time = 0;
    for (int k = 0; k < kernel_count; k++) {
        if (is_total) {
            sum += values[k];
        } else if (!isnan(values[k])) {
            sum += values[k] * times[k];
            time += times[k];
        }
    }
    return is_total ? sum : sum / time;
}

/* Returns one value for each kernel, or NULL. */
static double *evaluate(Cupti *cupti, const Metrics *metrics, Image data, const char *name, int kernel_count)
{
    double *values = calloc(kernel_count, sizeof *values);
    bool good = values || cupti_fail(cupti, "out of memory for metric values");
    for (int k = 0; good && k < kernel_count; k++) {
        CUpti_Profiler_Host_EvaluateToGpuValues_Params range = {
            CUpti_Profiler_Host_EvaluateToGpuValues_Params_STRUCT_SIZE,
            .pHostObject = metrics->host,
            .pCounterDataImage = data.data,
            .counterDataImageSize = data.size,
            .rangeIndex = k,
            .ppMetricNames = &name,
            .numMetrics = 1,
            .pMetricValues = &values[k]};
        good = cupti_check(cupti, cupti->cuptiProfilerHostEvaluateToGpuValues(&range), "evaluate a metric");
    }
    if (good)
        return values;
    free(values);
    return NULL;
}

bool metrics_evaluate(Cupti *cupti, const Metrics *metrics, Image data, Counters *counters)
{
    double *times = evaluate(cupti, metrics, data, KERNEL_TIME_METRIC, counters->kernel_count);
    for (int i = 0; times && i < counters->count; i++) {
        Counter *counter = &counters->items[i];
        if (!counter->absent[0])
            counter->per_kernel = evaluate(cupti, metrics, data, counter->name, counters->kernel_count);
        if (!counter->per_kernel)
            continue;
        counter->value = metric_combine(counter->name, counter->per_kernel, times, counters->kernel_count);
        if (isnan(counter->value))
            snprintf(counter->absent, sizeof counter->absent, "CUPTI left it undefined for these kernels");
    }
    free(times);
    return !cupti->failure[0];
}
