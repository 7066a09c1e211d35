/* Seeded random graphs, under default and random plans, against the interpreter.
 * HONE_TEST_SEEDS=FIRST:COUNT runs other seeds than the usual few. */
#include <stdlib.h>

#include "api/objects.h"
#include "support/difference.h"
#include "support/protect.h"
#include "support/random_graph.h"

#define CHECKED(call) cr_assert(call, "seed %d: %s", trial->seed, error.message)

typedef struct {
    Arena *arena;
    hone_target *target;
    int seed;
    unsigned state;
    RandomGraph random;
    hone_model model;
    hone_options *options;
    hone_program *programs[2]; /* under the default plan, and a random one */
} Trial;

static void free_program(void *program)
{
    hone_program_free(program);
}

static hone_program *compile(Trial *trial, const hone_plan *plan)
{
    hone_error error;
    hone_program *program = hone_compile(&trial->model, trial->target, trial->options, plan, &error);
    CHECKED(program);
    arena_defer(trial->arena, free_program, program);
    return program;
}

static void vary(Trial *trial, hone_program *program, hone_tier tier, hone_plan *plan)
{
    hone_error error;
    int choice_count, count;
    const hone_choice *choices = hone_program_choices(program, &choice_count);
    for (int i = 0; i < choice_count; i++) {
        if (choices[i].tier != tier)
            continue;
        const char *const *values = hone_program_candidates(program, i, &count, &error);
        CHECKED(values);
        if (count)
            CHECKED(hone_plan_set(plan, choices[i].key, values[rand_r(&trial->state) % count], &error));
    }
}

static void prepare(Trial *trial)
{
    hone_error error;
    int seed = trial->seed;
    trial->random =
        random_graph(trial->arena, (RandomGraphOptions){(uint64_t)seed, 6 + seed % 20, seed % 3 == 0});
    trial->model.graph = trial->random.graph;
    trial->programs[0] = trial->programs[1] = compile(trial, NULL);
    hone_plan *plan = hone_plan_create(&error);
    const hone_tier rounds[] = {HONE_TIER_REGION, HONE_TIER_REGION, HONE_TIER_KERNEL};
    for (int i = 0; i < COUNT_OF(rounds); i++) {
        vary(trial, trial->programs[1], rounds[i], plan);
        trial->programs[1] = compile(trial, plan);
    }
    hone_plan_free(plan);
}

static hone_tensor upload(Trial *trial, const Tensor *tensor)
{
    hone_error error;
    hone_tensor copy = {NULL, tensor->dtype, tensor->rank};
    for (int i = 0; i < tensor->rank; i++)
        copy.sizes[i] = tensor->sizes[i];
    CHECKED(copy.data = hone_memory_allocate(trial->target, hone_tensor_bytes(&copy), &error));
    CHECKED(hone_memory_write(trial->target, copy.data, tensor->data, hone_tensor_bytes(&copy), &error));
    return copy;
}

static void check_call(Trial *trial, hone_runner *runner, const char *plan, int call_seed)
{
    hone_error error;
    const Graph *graph = trial->random.graph;
    RandomCall call = random_call(trial->arena, &trial->random, (uint64_t)call_seed);
    const Tensor *wanted = random_call_outputs(trial->arena, graph, call);
    hone_tensor *inputs = NEW_ARRAY(trial->arena, hone_tensor, graph->inputs.count);
    hone_tensor *outputs = NEW_ARRAY(trial->arena, hone_tensor, graph->body->results.count);
    for (int i = 0; i < graph->inputs.count; i++)
        inputs[i] = upload(trial, &call.inputs[i]);
    CHECKED(hone_run(runner, inputs, outputs, NULL, &error));
    for (int i = 0; i < graph->body->results.count; i++) {
        Tensor got = tensor_allocate(trial->arena, outputs[i].dtype, outputs[i].rank, outputs[i].sizes);
        CHECKED(hone_memory_read(trial->target, got.data, outputs[i].data, hone_tensor_bytes(&outputs[i]),
                                 &error));
        const char *difference =
            tensor_difference(trial->arena, &got, &wanted[i], trial->random.tolerances[i]);
        cr_expect(!difference, "seed %d, %s plan, output %d: %s", trial->seed, plan, i, difference);
    }
    for (int i = 0; i < graph->inputs.count; i++)
        hone_memory_free(trial->target, inputs[i].data);
}

static void check(Trial *trial)
{
    hone_error error;
    for (int p = 0; p < 2; p++) {
        hone_runner *runner = hone_runner_create(trial->programs[p], &error);
        CHECKED(runner);
        for (int call = 0; call < 3; call++)
            check_call(trial, runner, p ? "random" : "default", call);
        hone_runner_free(runner);
    }
}

static void run_seeds(Arena *arena, hone_target *target, int first, int count, bool run)
{
    hone_error error;
    const char *seeds = getenv("HONE_TEST_SEEDS");
    if (seeds) {
        char *rest;
        first = (int)strtol(seeds, &rest, 10);
        count = (int)strtol(rest + (*rest == ':'), NULL, 10);
    }
    hone_options *options = hone_options_create(&error);
    cr_assert(hone_options_set(options, "conv_precision", "highest", &error));
    Arena *work = arena_create(arena);
    Trial *trials = NEW_ARRAY(work, Trial, count);
    LIST(hone_program *) programs = {0};
    for (int i = 0; i < count; i++) {
        trials[i] = (Trial){work, target, first + i, (unsigned)(first + i), .options = options};
        prepare(&trials[i]);
        LIST_PUSH(work, programs, trials[i].programs[0]);
        LIST_PUSH(work, programs, trials[i].programs[1]);
    }
    cr_expect(hone_build(programs.items, programs.count, &error), "%s", error.message);
    for (int i = 0; i < count && run; i++)
        check(&trials[i]);
    arena_destroy(work);
    hone_options_free(options);
    hone_target_free(target);
}

static hone_target *open_target(hone_device device, const char *architecture)
{
    hone_error error;
    hone_target *target = hone_target_open(device, architecture, 0, &error);
    if (!target)
        cr_skip_test("%s", error.message);
    return target;
}

ARENA_TEST(random_programs, agree_on_this_processor)
{
    run_seeds(arena, open_target(HONE_CPU, NULL), 0, 24, true);
}

ARENA_TEST(random_programs, agree_in_the_portable_form)
{
    run_seeds(arena, open_target(HONE_CPU, "portable"), 100, 8, true);
}

ARENA_TEST(random_programs, compile_for_cuda)
{
    run_seeds(arena, open_target(HONE_CUDA, "sm_80"), 200, 4, false);
}

ARENA_TEST(random_programs, agree_on_the_gpu)
{
    run_seeds(arena, open_target(HONE_CUDA, NULL), 300, 60, true);
}
