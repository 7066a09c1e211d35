/* Performance counters for one call of a program: PAPI events on a CPU, CUPTI metrics on a GPU.
 *
 * A counter that cannot be read is absent and says why; it is never 0. Counting disturbs timing, so
 * it gets calls of its own, after the timed ones. One thread of a process counts at a time. */
#ifndef HONE_MEASURE_COUNTERS_H
#define HONE_MEASURE_COUNTERS_H

#include "hone.h"

typedef struct {
    const char *name;   /* points into the request's names, or at a literal */
    double value;       /* for one call, over all threads or kernels; NaN if absent */
    double *per_kernel; /* on a GPU, one value for each launch, in order; else NULL */
    char absent[320];   /* why it could not be read; "" if it was */
} Counter;

typedef struct {
    Counter *items; /* one for each name, in the request's order */
    int count;
    int kernel_count; /* the length of each `per_kernel` */
} Counters;

typedef struct {
    const char *const *names; /* ends with NULL; NULL asks for the device's defaults */

    /* Makes one call of the program, and nothing else.
     *
     * On a CPU it is called several times, on the caller's thread.
     *
     * On a GPU it is called at most once, and must launch its kernels directly, since the profiler
     * may not see into a CUDA graph. hone_run does so in a runner's first call, and when a pointer
     * differs from the call before. Create a fresh runner beforehand, or pass other outputs. */
    bool (*call)(void *data, hone_error *error);
    void *data;

    /* Launches in one call, as hone_facts gives them. If a GPU's profiler sees another number, its
     * values cannot be matched with kernels, and the counters are absent. */
    int kernel_count;
} CounterRequest;

/* Fails only if the call does or memory runs out: denied or unknown counters are merely absent.
 * On a GPU, expect a second to set up and a fifth of a second for each kernel. */
Counters *counters_collect(hone_target *target, const CounterRequest *request, hone_error *error);
void counters_free(Counters *counters);

#endif
