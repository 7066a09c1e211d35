/* A training step: a program that is two others, run one after the other. Its first choice is the cut, and
 * the rest are its passes'. The calls of hone.h hand a step to the functions here. */
#ifndef HONE_API_TRAIN_H
#define HONE_API_TRAIN_H

#include "api/objects.h"
#include "runtime/training.h"

enum { PASS_COUNT = HONE_BACKWARD + 1 };

/* `plan` may be NULL. */
hone_program *step_compile(Arena *arena, hone_target *target, const Training *training, const Plan *plan);

void step_print(Text *text, const hone_program *program, hone_stage stage);
hone_facts step_facts(hone_program *program);
StringList step_candidates(hone_program *program, int choice);
hone_program *step_piece(Arena *arena, const hone_program *program, int choice, const char *value);

typedef struct StepRunner StepRunner;
StepRunner *step_runner_create(Arena *arena, const hone_program *program);
bool step_run(StepRunner *runner, const hone_tensor *inputs, hone_tensor *outputs, void *stream,
              hone_error *error);

#endif
