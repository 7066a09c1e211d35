/* Loads a built Program onto its device and calls it. A call that repeats the last one's sizes and
 * pointers checks them and launches; it allocates nothing. */
#ifndef HONE_RUNTIME_RUNNER_H
#define HONE_RUNTIME_RUNNER_H

#include "runtime/program.h"

typedef struct Runner Runner;

/* Runs the program's set-up. The runner lives as long as the arena. */
Runner *runner_create(Arena *arena, Device *device, const Program *program);

/* See hone_run. */
bool runner_run(Runner *runner, const hone_tensor *inputs, hone_tensor *outputs, void *stream,
                hone_error *error);

#endif
