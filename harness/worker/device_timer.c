/* The harness's only use of the CUDA runtime, beside counters and peak rates.
 *
 * A model with assertions or branches waits for the device in mid-call, which a graph cannot
 * capture. Its laps are plain calls between the same events. */
#include "worker/device_timer.h"

#ifdef HONE_WITH_CUDA

#include <cuda_runtime_api.h>

struct DeviceTimer {
    hone_runner *runner;
    Fixture *fixture;
    const Evictor *evictor;
    cudaStream_t stream;
    cudaEvent_t start, stop;
    cudaGraphExec_t lap; /* NULL if the calls cannot be captured */
};

static bool succeeded(cudaError_t status, hone_error *error)
{
    return status == cudaSuccess ||
           refuse(error, "CUDA failed during a timing: %s", cudaGetErrorString(status));
}

static bool queue_calls(const DeviceTimer *timer, hone_error *error)
{
    for (int call = 0; call < (timer->evictor ? 1 : CALLS_PER_DEVICE_LAP); call++)
        if (!fixture_call(timer->fixture, timer->runner, timer->stream, error))
            return false;
    return true;
}

static bool capture_lap(DeviceTimer *timer, hone_error *error)
{
    if (!succeeded(cudaStreamBeginCapture(timer->stream, cudaStreamCaptureModeRelaxed), error))
        return false;
    bool queued = queue_calls(timer, error);
    cudaGraph_t graph = NULL;
    bool captured = cudaStreamEndCapture(timer->stream, &graph) == cudaSuccess && queued;
    bool ready = !captured || (succeeded(cudaGraphInstantiate(&timer->lap, graph, 0), error) &&
                               succeeded(cudaGraphUpload(timer->lap, timer->stream), error));
    if (graph)
        cudaGraphDestroy(graph);
    cudaGetLastError(); /* forgets a refused capture, which a later launch would be blamed for */
    return ready;
}

DeviceTimer *device_timer_create(hone_runner *runner, Fixture *fixture, const Evictor *evictor,
                                 hone_error *error)
{
    DeviceTimer *timer = g_new(DeviceTimer, 1);
    *timer = (DeviceTimer){runner, fixture, evictor};
    if (succeeded(cudaStreamCreate(&timer->stream), error) &&
        succeeded(cudaEventCreate(&timer->start), error) && succeeded(cudaEventCreate(&timer->stop), error) &&
        capture_lap(timer, error))
        return timer;
    device_timer_free(timer);
    return NULL;
}

void device_timer_free(DeviceTimer *timer)
{
    if (!timer)
        return;
    if (timer->lap)
        cudaGraphExecDestroy(timer->lap);
    if (timer->start)
        cudaEventDestroy(timer->start);
    if (timer->stop)
        cudaEventDestroy(timer->stop);
    if (timer->stream)
        cudaStreamDestroy(timer->stream);
    g_free(timer);
}

static bool queue_laps(const DeviceTimer *timer, int laps, hone_error *error)
{
    for (int lap = 0; lap < laps; lap++)
        if (timer->lap ? !succeeded(cudaGraphLaunch(timer->lap, timer->stream), error)
                       : !queue_calls(timer, error))
            return false;
    return true;
}

static bool queue_eviction(const DeviceTimer *timer, hone_error *error)
{
    const Evictor *evictor = timer->evictor;
    return !evictor || succeeded(cudaMemsetAsync(evictor->memory, 0, evictor->bytes, timer->stream), error);
}

bool device_timer_lap(DeviceTimer *timer, bool warms_up, int laps, double *seconds, hone_error *error)
{
    float milliseconds = 0;
    bool timed = queue_laps(timer, warms_up, error) && queue_eviction(timer, error) &&
                 succeeded(cudaEventRecord(timer->start, timer->stream), error) &&
                 queue_laps(timer, laps, error) &&
                 succeeded(cudaEventRecord(timer->stop, timer->stream), error) &&
                 succeeded(cudaEventSynchronize(timer->stop), error) &&
                 succeeded(cudaEventElapsedTime(&milliseconds, timer->start, timer->stop), error);
    *seconds = 1e-3 * milliseconds / laps;
    return timed;
}

#else /* a build without CUDA opens no target that would lead here */

DeviceTimer *device_timer_create(hone_runner *runner G_GNUC_UNUSED, Fixture *fixture G_GNUC_UNUSED,
                                 const Evictor *evictor G_GNUC_UNUSED, hone_error *error G_GNUC_UNUSED)
{
    g_assert_not_reached();
}

void device_timer_free(DeviceTimer *timer)
{
    g_assert(!timer);
}

bool device_timer_lap(DeviceTimer *timer G_GNUC_UNUSED, bool warms_up G_GNUC_UNUSED, int laps G_GNUC_UNUSED,
                      double *seconds G_GNUC_UNUSED, hone_error *error G_GNUC_UNUSED)
{
    g_assert_not_reached();
}

#endif
