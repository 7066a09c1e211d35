/* hone.h: running programs, on their device or exactly. */
#include "api/train.h"
#include "runtime/reference.h"
#include "runtime/runner.h"

struct hone_runner {
    Arena *arena;
    hone_program *program;
    Runner *runner;   /* NULL for the interpreter */
    StepRunner *step; /* in its place, for a training step */
    Arena *results;   /* the interpreter's last outputs */
    void **own;       /* where each of those lies, if it is in `results` */
};

typedef struct {
    hone_program *program;
    hone_runner *runner;
    const hone_tensor *inputs;
    hone_tensor *outputs;
} Request;

hone_runner *program_runner(Arena *arena, hone_program *program)
{
    hone_runner *runner = NEW(arena, hone_runner);
    *runner = (hone_runner){arena, program, .own = NEW_ARRAY(arena, void *, program->outputs.count)};
    program_build(program);
    if (program->compiled)
        runner->runner = runner_create(arena, program->target->device, &program->compiled->program);
    else if (program->step)
        runner->step = step_runner_create(arena, program);
    return runner;
}

static void *create_runner(Arena *arena, void *program)
{
    return program_runner(arena, program);
}

hone_runner *hone_runner_create(hone_program *program, hone_error *error)
{
    return arena_construct(create_runner, program, error);
}

void hone_runner_free(hone_runner *runner)
{
    arena_destroy(runner ? runner->arena : NULL);
}

static Arena *renew(Arena **arena, Arena *parent)
{
    arena_destroy(*arena);
    *arena = NULL;
    return *arena = arena_create(parent);
}

static void interpret(void *data)
{
    const Request *request = data;
    hone_runner *runner = request->runner;
    int count = runner->program->outputs.count;
    for (int i = 0; i < count; i++)
        if (request->outputs[i].data == runner->own[i])
            request->outputs[i].data = NULL;
    Arena *results = renew(&runner->results, runner->arena);
    /* A refused call must leave the caller no pointer into `results` that `own` does not know. */
    hone_tensor *outputs = COPY_ARRAY(results, request->outputs, count);
    reference_run(results, runner->program->source, request->inputs, outputs, false);
    for (int i = 0; i < count; i++) {
        runner->own[i] = request->outputs[i].data ? NULL : outputs[i].data;
        request->outputs[i] = outputs[i];
    }
}

bool hone_run(hone_runner *runner, const hone_tensor *inputs, hone_tensor *outputs, void *stream,
              hone_error *error)
{
    if (runner->step)
        return step_run(runner->step, inputs, outputs, stream, error);
    if (runner->runner)
        return runner_run(runner->runner, inputs, outputs, stream, error);
    return fail_protect(interpret, &(Request){NULL, runner, inputs, outputs}, error);
}

static void compute_exactly(void *data)
{
    const Request *request = data;
    hone_program *program = request->program;
    Arena *results = renew(&program->exact, program->arena);
    for (int i = 0; i < program->outputs.count; i++)
        request->outputs[i].data = NULL;
    if (program->compiled && program->compiled->is_piece)
        reference_run_piece(results, program->compiled, request->inputs, request->outputs);
    else
        reference_run(results, program->source, request->inputs, request->outputs, true);
}

bool hone_program_exact(hone_program *program, const hone_tensor *inputs, hone_tensor *outputs,
                        hone_error *error)
{
    return fail_protect(compute_exactly, &(Request){program, NULL, inputs, outputs}, error);
}
