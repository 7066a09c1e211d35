/* See text_program.h. */
#include "support/text_program.h"

#include <criterion/criterion.h>
#include <math.h>
#include <string.h>

#define CHECKED(call) cr_assert(call, "%s", error.message)

static void free_subject(void *object)
{
    const Subject *subject = object;
    hone_options_free(subject->options);
    hone_model_free(subject->model);
    hone_target_free(subject->target);
}

static void free_program(void *program)
{
    hone_program_free(program);
}

static void free_plan(void *plan)
{
    hone_plan_free(plan);
}

Subject subject_create(Arena *arena, const char *architecture, const char *statements, const char *options)
{
    hone_error error;
    bool cuda = architecture && strncmp(architecture, "sm_", 3) == 0;
    Subject *subject = NEW(arena, Subject);
    subject->arena = arena;
    subject->target = hone_target_open(cuda ? HONE_CUDA : HONE_CPU, architecture, cuda ? 0 : 2, &error);
    if (!subject->target)
        cr_skip_test("%s", error.message);
    arena_defer(arena, free_subject, subject);
    const char *text = arena_printf(arena, "hone 1\ngraph main {\n%s\n}\n", statements);
    CHECKED(subject->model = hone_model_parse(text, "test", NULL, &error));
    CHECKED(subject->options = hone_options_create(&error));
    for (char *rest = arena_printf(arena, "%s", options); rest && *rest;) {
        char *value = strsep(&rest, " "), *key = strsep(&value, "=");
        CHECKED(hone_options_set(subject->options, key, value, &error));
    }
    return *subject;
}

hone_program *subject_compile(const Subject *subject, const hone_plan *plan)
{
    hone_error error;
    hone_program *program = hone_compile(subject->model, subject->target, subject->options, plan, &error);
    CHECKED(program);
    arena_defer(subject->arena, free_program, program);
    return program;
}

const hone_plan *subject_plan(const Subject *subject, const char *key, const char *value)
{
    hone_error error;
    hone_plan *plan = hone_plan_create(&error);
    CHECKED(plan);
    arena_defer(subject->arena, free_plan, plan);
    CHECKED(hone_plan_set(plan, key, value, &error));
    return plan;
}

const hone_facts *program_facts(hone_program *program)
{
    hone_error error;
    const hone_facts *facts = hone_program_facts(program, &error);
    CHECKED(facts);
    return facts;
}

const char *program_text(hone_program *program, hone_stage stage)
{
    hone_error error;
    const char *text = hone_program_text(program, stage, &error);
    CHECKED(text);
    return text;
}

const hone_choice *program_choice(const hone_program *program, hone_tier tier)
{
    int count, place = 0;
    const hone_choice *choices = hone_program_choices(program, &count);
    while (place < count && choices[place].tier != tier)
        place++;
    cr_assert_lt(place, count, "the program has no choice of tier %d", tier);
    return &choices[place];
}

/* Every byte is 0xff, which is NaN in each floating-point type. */
static hone_tensor *allocate_like(Arena *arena, const hone_named_tensor *ports, int count, int misalignment)
{
    hone_tensor *tensors = NEW_ARRAY(arena, hone_tensor, count);
    for (int i = 0; i < count; i++) {
        tensors[i] = ports[i].tensor;
        size_t bytes = hone_tensor_bytes(&tensors[i]) + 128;
        char *memory = memset(arena_allocate(arena, bytes, 1), 0xff, bytes);
        tensors[i].data = memory + -(uintptr_t)memory % 64 + misalignment;
    }
    return tensors;
}

static int64_t first_difference(const hone_tensor *got, const hone_tensor *wanted)
{
    double tolerance = got->dtype == HONE_BF16 || got->dtype == HONE_F16 ? 1e-2 : 5e-5;
    for (int64_t i = 0; i < hone_tensor_count(got); i++) {
        double a, b;
        hone_tensor_get(got, i, 1, &a);
        hone_tensor_get(wanted, i, 1, &b);
        if (!(fabs(a - b) <= tolerance * (1 + fabs(b))))
            return i;
    }
    return -1;
}

void program_check(Arena *arena, hone_program *program, int misalignment, const char *label)
{
    hone_error error;
    Arena *work = arena_create(arena);
    int input_count, output_count;
    const hone_named_tensor *ports = hone_program_inputs(program, &input_count);
    hone_tensor *inputs = allocate_like(work, ports, input_count, 0);
    for (int i = 0; i < input_count; i++)
        hone_tensor_randomize(&inputs[i], (uint64_t)i);
    ports = hone_program_outputs(program, &output_count);
    hone_tensor *got = allocate_like(work, ports, output_count, misalignment);
    hone_tensor *wanted = NEW_ARRAY(work, hone_tensor, output_count);
    hone_runner *runner = hone_runner_create(program, &error);
    CHECKED(runner);
    CHECKED(hone_run(runner, inputs, got, NULL, &error));
    CHECKED(hone_program_exact(program, inputs, wanted, &error));
    for (int i = 0; i < output_count; i++) {
        long place = first_difference(&got[i], &wanted[i]);
        cr_expect_eq(place, -1, "%s: output %d is wrong at element %ld", label, i, place);
    }
    hone_runner_free(runner);
    arena_destroy(work);
}
