/* The tensors on which all the candidates of one choice, or all whole programs, are checked and timed. */
#ifndef HONE_WORKER_FIXTURE_H
#define HONE_WORKER_FIXTURE_H

#include "measure/accuracy.h"

typedef struct Fixture Fixture;

/* Runs the oracle on the inputs in `path`, or, if that is NULL, on random floats and zero integers.
 * It touches no target, so any thread may call it. The program is not kept. */
Fixture *fixture_create(hone_program *program, const char *path, hone_error *error);

/* Puts it in a target's memory, as what follows needs. */
bool fixture_place(Fixture *fixture, hone_target *target, hone_error *error);
void fixture_free(Fixture *fixture);

/* Queues one call. */
bool fixture_call(Fixture *fixture, hone_runner *runner, void *stream, hone_error *error);

typedef struct {
    Accuracy accuracy;
    const char *damage; /* what was written that must not be, or NULL; the fixture is then useless */
} Findings;

/* Makes calls on poisoned outputs, and worsens `findings` by what they show. Fails if a call does. */
bool fixture_check(Fixture *fixture, hone_runner *runner, Findings *findings, hone_error *error);

#endif
