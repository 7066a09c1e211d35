/* A sample is some laps in a row. On a CPU a lap is a call; on a GPU it is a graph of several.
 *
 * An untimed lap comes first. It warms the caches and wakes the threads after another contestant's
 * turn, and on a GPU it hides the launch of the first timed lap. For cold caches, an eviction takes its
 * place. */
#include "worker/stopwatch.h"

#include "worker/device_timer.h"

#include <math.h>

/* Laps longer than this gain too little from a warm-up to be worth one. */
static const double LONG_CPU_LAP_SECONDS = 20e-3, LONG_GPU_LAP_SECONDS = 2e-3;
enum { MOST_LAPS = 1 << 20 };

struct Stopwatch {
    hone_runner *runner;
    Fixture *fixture;
    Evictor *evictor;
    DeviceTimer *device; /* NULL on a CPU */
    int laps;
    bool warms_up;
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Stopwatch, stopwatch_free)

static bool time_lap(const Stopwatch *stopwatch, double *seconds, hone_error *error)
{
    if (stopwatch->device)
        return device_timer_lap(stopwatch->device, stopwatch->warms_up, stopwatch->laps, seconds, error);
    if (stopwatch->warms_up && !fixture_call(stopwatch->fixture, stopwatch->runner, NULL, error))
        return false;
    if (stopwatch->evictor)
        evictor_sweep(stopwatch->evictor);
    double start = clock_seconds();
    for (int lap = 0; lap < stopwatch->laps; lap++)
        if (!fixture_call(stopwatch->fixture, stopwatch->runner, NULL, error))
            return false;
    *seconds = (clock_seconds() - start) / stopwatch->laps;
    return true;
}

Stopwatch *stopwatch_create(hone_target *target, hone_runner *runner, Fixture *fixture, Evictor *evictor,
                            double sample_seconds, hone_error *error)
{
    g_autoptr(Stopwatch) stopwatch = g_new(Stopwatch, 1);
    *stopwatch = (Stopwatch){runner, fixture, evictor, .laps = 1};
    bool on_gpu = hone_target_describe(target)->device == HONE_CUDA;
    if (on_gpu && !(stopwatch->device = device_timer_create(runner, fixture, evictor, error)))
        return NULL;
    if (evictor)
        return g_steal_pointer(&stopwatch);
    double lap_seconds;
    if (!time_lap(stopwatch, &lap_seconds, error))
        return NULL;
    stopwatch->warms_up = lap_seconds < (on_gpu ? LONG_GPU_LAP_SECONDS : LONG_CPU_LAP_SECONDS);
    /* A cold lap can take many times a warm one's time. */
    if (stopwatch->warms_up && !time_lap(stopwatch, &lap_seconds, error))
        return NULL;
    stopwatch->laps = (int)fmax(1, fmin(round(sample_seconds / lap_seconds), MOST_LAPS));
    return g_steal_pointer(&stopwatch);
}

void stopwatch_free(Stopwatch *stopwatch)
{
    if (stopwatch)
        device_timer_free(stopwatch->device);
    g_free(stopwatch);
}

bool stopwatch_sample(Stopwatch *stopwatch, double *us, hone_error *error)
{
    double seconds;
    if (!time_lap(stopwatch, &seconds, error))
        return false;
    *us = 1e6 * seconds / (stopwatch->device && !stopwatch->evictor ? CALLS_PER_DEVICE_LAP : 1);
    return true;
}
