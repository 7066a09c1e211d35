/* GPU counters through CUPTI's range profiler. Each launch is a range, and CUPTI itself replays a
 * kernel, restoring memory, as often as the metrics need. So the program is called only once. */
#include <cudaTypedefs.h>
#include <cuda_runtime_api.h>
#include <stdlib.h>

#include "measure/counters_sources.h"
#include "measure/cupti_metrics.h"

typedef struct {
    Cupti cupti;
    bool initialized;
    CUcontext context;
    Image availability;
    Metrics metrics;
    CUpti_RangeProfiler_Object *profiler;
    Image data;
} Session;

static bool find_context(Session *session)
{
    void *function = NULL;
    if (cudaGetDriverEntryPointByVersion("cuCtxGetCurrent", &function, 12000, cudaEnableDefault, NULL) ==
            cudaSuccess &&
        function)
        ((PFN_cuCtxGetCurrent_v4000)function)(&session->context);
    return session->context || cupti_fail(&session->cupti, "this thread has no CUDA context to profile");
}

static bool initialize(Session *session)
{
    Cupti *cupti = &session->cupti;
    CUpti_Profiler_Initialize_Params parameters = {CUpti_Profiler_Initialize_Params_STRUCT_SIZE};
    session->initialized = cupti_check(cupti, cupti->cuptiProfilerInitialize(&parameters), "start");
    return session->initialized;
}

static bool read_availability(Session *session)
{
    Cupti *cupti = &session->cupti;
    const char *action = "list the GPU's counters";
    CUpti_Profiler_GetCounterAvailability_Params query = {
        CUpti_Profiler_GetCounterAvailability_Params_STRUCT_SIZE, .ctx = session->context};
    if (!cupti_check(cupti, cupti->cuptiProfilerGetCounterAvailability(&query), action) ||
        !image_allocate(cupti, &session->availability, query.counterAvailabilityImageSize))
        return false;
    query.pCounterAvailabilityImage = session->availability.data;
    return cupti_check(cupti, cupti->cuptiProfilerGetCounterAvailability(&query), action);
}

static bool choose_metrics(Session *session, Counters *counters)
{
    Cupti *cupti = &session->cupti;
    int device = 0;
    cudaGetDevice(&device);
    CUpti_Device_GetChipName_Params chip = {CUpti_Device_GetChipName_Params_STRUCT_SIZE,
                                            .deviceIndex = device};
    if (!cupti_check(cupti, cupti->cuptiDeviceGetChipName(&chip), "name the chip"))
        return false;
    session->metrics = (Metrics){chip.pChipName, session->availability.data};
    return metrics_configure(cupti, &session->metrics, counters);
}

static bool enable_profiler(Session *session)
{
    Cupti *cupti = &session->cupti;
    CUpti_RangeProfiler_Enable_Params enable = {CUpti_RangeProfiler_Enable_Params_STRUCT_SIZE,
                                                .ctx = session->context};
    if (!cupti_check(cupti, cupti->cuptiRangeProfilerEnable(&enable), "enable the range profiler"))
        return false;
    session->profiler = enable.pRangeProfilerObject;
    return true;
}

static bool prepare_data(Session *session, int ranges)
{
    Cupti *cupti = &session->cupti;
    CUpti_RangeProfiler_GetCounterDataSize_Params size = {
        CUpti_RangeProfiler_GetCounterDataSize_Params_STRUCT_SIZE,
        .pRangeProfilerObject = session->profiler,
        .pMetricNames = session->metrics.names,
        .numMetrics = session->metrics.count,
        .maxNumOfRanges = ranges,
        .maxNumRangeTreeNodes = ranges};
    if (!cupti_check(cupti, cupti->cuptiRangeProfilerGetCounterDataSize(&size), "size its data") ||
        !image_allocate(cupti, &session->data, size.counterDataSize))
        return false;
    CUpti_RangeProfiler_CounterDataImage_Initialize_Params image = {
        CUpti_RangeProfiler_CounterDataImage_Initialize_Params_STRUCT_SIZE,
        .pRangeProfilerObject = session->profiler, .counterDataSize = session->data.size,
        .pCounterData = session->data.data};
    return cupti_check(cupti, cupti->cuptiRangeProfilerCounterDataImageInitialize(&image),
                       "prepare its data");
}

static bool start_profiler(Session *session, int ranges)
{
    Cupti *cupti = &session->cupti;
    CUpti_RangeProfiler_SetConfig_Params config = {CUpti_RangeProfiler_SetConfig_Params_STRUCT_SIZE,
                                                   .pRangeProfilerObject = session->profiler,
                                                   .configSize = session->metrics.config.size,
                                                   .pConfig = session->metrics.config.data,
                                                   .counterDataImageSize = session->data.size,
                                                   .pCounterDataImage = session->data.data,
                                                   .range = CUPTI_AutoRange,
                                                   .replayMode = CUPTI_KernelReplay,
                                                   .maxRangesPerPass = ranges,
                                                   .numNestingLevels = 1,
                                                   .minNestingLevel = 1,
                                                   .targetNestingLevel = 1};
    CUpti_RangeProfiler_Start_Params start = {CUpti_RangeProfiler_Start_Params_STRUCT_SIZE,
                                              .pRangeProfilerObject = session->profiler};
    return cupti_check(cupti, cupti->cuptiRangeProfilerSetConfig(&config), "configure the range profiler") &&
           cupti_check(cupti, cupti->cuptiRangeProfilerStart(&start), "start the range profiler");
}

/* Leaves the data of exactly `kernel_count` launches in the session. */
static bool stop_profiler(Session *session, int kernel_count)
{
    Cupti *cupti = &session->cupti;
    CUpti_RangeProfiler_Stop_Params stop = {CUpti_RangeProfiler_Stop_Params_STRUCT_SIZE,
                                            .pRangeProfilerObject = session->profiler};
    CUpti_RangeProfiler_DecodeData_Params decode = {CUpti_RangeProfiler_DecodeData_Params_STRUCT_SIZE,
                                                    .pRangeProfilerObject = session->profiler};
    CUpti_RangeProfiler_GetCounterDataInfo_Params info = {
        CUpti_RangeProfiler_GetCounterDataInfo_Params_STRUCT_SIZE, .pCounterDataImage = session->data.data,
        .counterDataImageSize = session->data.size};
    if (!cupti_check(cupti, cupti->cuptiRangeProfilerStop(&stop), "stop the range profiler") ||
        !cupti_check(cupti, cupti->cuptiRangeProfilerDecodeData(&decode), "decode its data") ||
        !cupti_check(cupti, cupti->cuptiRangeProfilerGetCounterDataInfo(&info), "count the launches"))
        return false;
    return info.numTotalRanges == (size_t)kernel_count ||
           cupti_fail(cupti,
                      "CUPTI recorded %zu launches where the program has %d; was a CUDA graph replayed?",
                      info.numTotalRanges, kernel_count);
}

static void close_session(Session *session)
{
    CUpti_RangeProfiler_Disable_Params disable = {CUpti_RangeProfiler_Disable_Params_STRUCT_SIZE,
                                                  .pRangeProfilerObject = session->profiler};
    CUpti_Profiler_DeInitialize_Params finish = {CUpti_Profiler_DeInitialize_Params_STRUCT_SIZE};
    if (session->profiler)
        session->cupti.cuptiRangeProfilerDisable(&disable);
    metrics_free(&session->cupti, &session->metrics);
    if (session->initialized)
        session->cupti.cuptiProfilerDeInitialize(&finish);
    free(session->availability.data);
    free(session->data.data);
}

bool cupti_count(hone_target *target, const CounterRequest *request, Counters *counters, hone_error *error)
{
    if (request->kernel_count < 1) {
        counters_explain_absence(counters, "the program launches no kernel");
        return true;
    }
    /* This also makes the device's context current on this thread. */
    if (!hone_target_synchronize(target, error))
        return false;
    Session session = {0};
    int ranges = request->kernel_count + 1; /* the spare one shows a launch too many */
    bool called = true;
    if (cupti_load(&session.cupti) && find_context(&session) && initialize(&session) &&
        read_availability(&session) && choose_metrics(&session, counters) && enable_profiler(&session) &&
        prepare_data(&session, ranges) && start_profiler(&session, ranges)) {
        called = request->call(request->data, error) && hone_target_synchronize(target, error);
        if (stop_profiler(&session, request->kernel_count) && called) {
            counters->kernel_count = request->kernel_count;
            metrics_evaluate(&session.cupti, &session.metrics, session.data, counters);
        }
    }
    counters_explain_absence(counters, session.cupti.failure);
    close_session(&session);
    return called;
}
