/* Times one runner on one fixture. */
#ifndef HONE_WORKER_STOPWATCH_H
#define HONE_WORKER_STOPWATCH_H

#include "worker/evictor.h"
#include "worker/fixture.h"

typedef struct Stopwatch Stopwatch;

/* The runner must have made a call. A sample lasts about `sample_seconds`, or one lap if that is longer.
 * With an `evictor`, it is one call on cold caches. */
Stopwatch *stopwatch_create(hone_target *target, hone_runner *runner, Fixture *fixture, Evictor *evictor,
                            double sample_seconds, hone_error *error);
void stopwatch_free(Stopwatch *stopwatch);

/* Microseconds a call: by the clock on a CPU, and device time on a GPU. */
bool stopwatch_sample(Stopwatch *stopwatch, double *us, hone_error *error);

#endif
