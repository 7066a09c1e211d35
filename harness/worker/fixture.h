/* The tensors on which all the candidates of one choice, or all whole programs, are checked and timed. */
#ifndef HONE_WORKER_FIXTURE_H
#define HONE_WORKER_FIXTURE_H

#include "measure/accuracy.h"

typedef struct Fixture Fixture;

/* Runs the oracle on the inputs in `path`, or, if that is NULL, on random floats and zero integers.
 * It touches no target, so any thread may call it. The program is not kept. `oracle` is NULL for
 * hone_program_exact, or else a runner of the same model on the reference device. */
Fixture *fixture_create(hone_program *program, hone_runner *oracle, const char *path, hone_error *error);

/* Puts it in a target's memory, as what follows needs. */
bool fixture_place(Fixture *fixture, hone_target *target, hone_error *error);
void fixture_free(Fixture *fixture);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Fixture, fixture_free)

/* Queues one call. */
bool fixture_call(Fixture *fixture, hone_runner *runner, void *stream, hone_error *error);

typedef struct {
    Accuracy accuracy;
    const char *damage; /* what was written that must not be, or NULL; the fixture is then useless */
} Findings;

/* Makes calls on poisoned outputs, and worsens `findings` by what they show. Fails if a call does. */
bool fixture_check(Fixture *fixture, hone_runner *runner, Findings *findings, hone_error *error);

#endif
