/* Stands in for cupti.c where the build found no CUPTI. */
#include "measure/counters_sources.h"

bool cupti_count(hone_target *target, const CounterRequest *request, Counters *counters, hone_error *error)
{
    (void)target, (void)request, (void)error;
    counters_explain_absence(counters, "Hone was built without CUPTI");
    return true;
}
