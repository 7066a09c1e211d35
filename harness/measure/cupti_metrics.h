/* The half of CUPTI that needs no GPU: from metric names to a counter configuration for one chip,
 * and from collected data back to values. */
#ifndef HONE_MEASURE_CUPTI_METRICS_H
#define HONE_MEASURE_CUPTI_METRICS_H

#include "measure/counters.h"
#include "measure/cupti_library.h"

/* One of CUPTI's opaque images. */
typedef struct {
    uint8_t *data;
    size_t size;
} Image;

bool image_allocate(Cupti *cupti, Image *image, size_t size);

typedef struct {
    const char *chip;
    const uint8_t *availability; /* which counters this device offers; may be NULL */
    CUpti_Profiler_Host_Object *host;
    const char **names; /* kernel time, then the counters that the chip has */
    size_t count;
    Image config;
} Metrics;

/* `metrics` starts with only its first two members set, and must be freed even after a failure. Marks
 * the counters that the chip lacks as absent. */
bool metrics_configure(Cupti *cupti, Metrics *metrics, Counters *counters);
void metrics_free(Cupti *cupti, Metrics *metrics);

/* Gives each counter that is not absent its values, from the data of `counters->kernel_count` kernels. */
bool metrics_evaluate(Cupti *cupti, const Metrics *metrics, Image data, Counters *counters);

/* A metric's value for a whole call. Totals add up; a rate or share is averaged by kernel time,
 * over the kernels for which it is defined. */
double metric_combine(const char *name, const double *values, const double *times, int kernel_count);

#endif
