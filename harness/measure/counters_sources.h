/* The libraries behind counters.h. Each leaves every counter with either a value or a reason, and
 * fails only if the request's call does. */
#ifndef HONE_MEASURE_COUNTERS_SOURCES_H
#define HONE_MEASURE_COUNTERS_SOURCES_H

#include "measure/counters.h"

#define KERNEL_TIME_METRIC "gpu__time_duration.sum"

bool papi_count(hone_target *target, const CounterRequest *request, Counters *counters, hone_error *error);
bool cupti_count(hone_target *target, const CounterRequest *request, Counters *counters, hone_error *error);

/* Counters with no values yet. NULL `names` are the device's defaults. NULL if memory runs out. */
Counters *counters_create(hone_device device, const char *const *names);

/* Gives `reason` to each counter that has neither a value nor a reason yet. */
void counters_explain_absence(Counters *counters, const char *reason);

#endif
