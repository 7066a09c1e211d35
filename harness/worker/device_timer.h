/* Times calls on a GPU with CUDA events. A lap is one launch of a CUDA graph of several calls. */
#ifndef HONE_WORKER_DEVICE_TIMER_H
#define HONE_WORKER_DEVICE_TIMER_H

#include "worker/evictor.h"
#include "worker/fixture.h"

enum { CALLS_PER_DEVICE_LAP = 20 };

typedef struct DeviceTimer DeviceTimer;

/* With an `evictor`, a lap is one call, and the L2 cache is filled with other data before it. */
DeviceTimer *device_timer_create(hone_runner *runner, Fixture *fixture, const Evictor *evictor,
                                 hone_error *error);
void device_timer_free(DeviceTimer *timer);

/* The mean time of `laps` laps in a row, after one more if it `warms_up`. */
bool device_timer_lap(DeviceTimer *timer, bool warms_up, int laps, double *seconds, hone_error *error);

#endif
