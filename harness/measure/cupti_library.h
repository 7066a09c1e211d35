/* libcupti, loaded on first use, so that programs start without it and pay nothing for it. */
#ifndef HONE_MEASURE_CUPTI_LIBRARY_H
#define HONE_MEASURE_CUPTI_LIBRARY_H

#include <cupti_profiler_host.h>
#include <cupti_range_profiler.h>
#include <cupti_target.h>
#include <stdbool.h>

#define CUPTI_FUNCTIONS(X)                          \
    X(cuptiGetResultString)                         \
    X(cuptiDeviceGetChipName)                       \
    X(cuptiProfilerInitialize)                      \
    X(cuptiProfilerDeInitialize)                    \
    X(cuptiProfilerGetCounterAvailability)          \
    X(cuptiProfilerHostInitialize)                  \
    X(cuptiProfilerHostDeinitialize)                \
    X(cuptiProfilerHostConfigAddMetrics)            \
    X(cuptiProfilerHostGetConfigImageSize)          \
    X(cuptiProfilerHostGetConfigImage)              \
    X(cuptiProfilerHostEvaluateToGpuValues)         \
    X(cuptiRangeProfilerEnable)                     \
    X(cuptiRangeProfilerDisable)                    \
    X(cuptiRangeProfilerGetCounterDataSize)         \
    X(cuptiRangeProfilerCounterDataImageInitialize) \
    X(cuptiRangeProfilerSetConfig)                  \
    X(cuptiRangeProfilerStart)                      \
    X(cuptiRangeProfilerStop)                       \
    X(cuptiRangeProfilerDecodeData)                 \
    X(cuptiRangeProfilerGetCounterDataInfo)

typedef struct {
#define MEMBER(name) __typeof__(name) *name; /* NOLINT(bugprone-macro-parentheses) */
    CUPTI_FUNCTIONS(MEMBER)
#undef MEMBER
    char failure[256]; /* the first thing that went wrong, or "" */
} Cupti;

bool cupti_load(Cupti *cupti);

/* Records a failure, unless there is an earlier one. Returns false. */
bool cupti_fail(Cupti *cupti, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Whether `result` is success. If not, records that CUPTI could not do `action`. */
bool cupti_check(Cupti *cupti, CUptiResult result, const char *action);

#endif
