/* Times calls on a GPU with CUDA events. A lap is one launch of a CUDA graph of several calls. */
#ifndef HONE_WORKER_DEVICE_TIMER_H
#define HONE_WORKER_DEVICE_TIMER_H

#include "worker/fixture.h"

enum { CALLS_PER_DEVICE_LAP = 20 };

typedef struct DeviceTimer DeviceTimer;

DeviceTimer *device_timer_create(hone_runner *runner, Fixture *fixture, hone_error *error);
void device_timer_free(DeviceTimer *timer);

/* The mean time of `laps` laps in a row, after one more if it `warms_up`. */
bool device_timer_lap(DeviceTimer *timer, bool warms_up, int laps, double *seconds, hone_error *error);

#endif
