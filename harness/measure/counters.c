/* Chooses the counters and the library that reads them. Every counter starts without a value. */
#include "measure/counters.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "measure/counters_sources.h"

static const char *const cpu_defaults[] = {
    "PAPI_TOT_CYC", "PAPI_TOT_INS", "PAPI_L1_DCM",      "perf::CACHE-MISSES",
    "PAPI_FP_OPS",  "PAPI_SP_OPS",  "perf::TASK-CLOCK", NULL,
};

static const char *const cuda_defaults[] = {
    KERNEL_TIME_METRIC,
    "dram__bytes_read.sum",
    "dram__bytes_write.sum",
    "lts__t_sector_hit_rate.pct",
    "sm__warps_active.avg.pct_of_peak_sustained_active",
    "sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_active",
    "l1tex__t_sectors_pipe_lsu_mem_local_op_ld.sum",
    "l1tex__t_sectors_pipe_lsu_mem_local_op_st.sum",
    NULL,
};

void counters_explain_absence(Counters *counters, const char *reason)
{
    for (int i = 0; i < counters->count; i++) {
        Counter *counter = &counters->items[i];
        if (isnan(counter->value) && !counter->absent[0])
            snprintf(counter->absent, sizeof counter->absent, "%s", reason);
    }
}

Counters *counters_create(hone_device device, const char *const *names)
{
    if (!names)
        names = device == HONE_CUDA ? cuda_defaults : cpu_defaults;
    int count = 0;
    while (names[count])
        count++;
    Counters *counters = calloc(1, sizeof *counters + count * sizeof(Counter));
    if (!counters)
        return NULL;
    *counters = (Counters){.items = (Counter *)(counters + 1), .count = count};
    for (int i = 0; i < count; i++)
        counters->items[i] = (Counter){.name = names[i], .value = NAN};
    return counters;
}

Counters *counters_collect(hone_target *target, const CounterRequest *request, hone_error *error)
{
    hone_device device = hone_target_describe(target)->device;
    Counters *counters = counters_create(device, request->names);
    if (!counters) {
        snprintf(error->message, sizeof error->message, "out of memory for counters");
        return NULL;
    }
    bool called = true;
    if (device == HONE_CPU)
        called = papi_count(target, request, counters, error);
    else if (device == HONE_CUDA)
        called = cupti_count(target, request, counters, error);
    else
        counters_explain_absence(counters, "the interpreter has no counters");
    if (called)
        return counters;
    counters_free(counters);
    return NULL;
}

void counters_free(Counters *counters)
{
    for (int i = 0; counters && i < counters->count; i++)
        free(counters->items[i].per_kernel);
    free(counters);
}
