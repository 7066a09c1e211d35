/* The CPU loop forms and parameters that only suit shapes larger than random graphs have. */
#include <math.h>

#include "support/protect.h"
#include "support/text_program.h"

typedef struct {
    const char *schedule, *statements;
} Case;

static const Case CASES[] = {
    {"tiles",
     "input x: f32[2, 37, 5, 61]; input b: f32[37]; output aten.add(aten.permute(x, [0, 2, 3, 1]), b)"},
    {"tiles",
     "input x: bf16[300, 32]; input y: f64[300, 32]; output aten.t(x), aten.t(y), aten.t(aten.gt(y, 0))"},
    {"tiles", "size n in [1, 99] hint 19; input x: f32[n, 40]; output aten.t(aten.constant_pad_nd(x, [1, 2, "
              "3, 0], 7))"},
    {"across axis=0", "input x: f32[2, 3, 9, 71]; output aten.max_pool2d(x, [3, 3], [2, 2], [1, 1])"},
    {"across axis=0",
     "input x: bf16[5, 200]; output aten.slice(aten.constant_pad_nd(x, [7, 50], 2), 1, 0, 257, 3)"},
    {"columns width=2", "input x: f32[300, 70]; output aten.sum.dim_IntList(x, [0]), aten.argmax(x, 0)"},
    {"columns width=4", "input x: f32[2, 33, 150]; output aten.log_softmax(x, 1)"},
    {"columns", "size n in [0, 999] hint 40; input x: f32[n, 3, 64]; output aten.var.dim(aten.slice(x, 1, 0, "
                "2), [0, 1])"},
    {"rows keep=1 prefetch=1 stream=1", "input x: f32[700, 1021]; output aten.softmax(x, -1)"},
    {"across stream=1", "input x: f32[530001]; output aten.neg(x), map.cast(x, dtype=bf16)"},
    {"rows together=8", "output for i in range(6) { input x: f32[5, 70]; yield aten.amax(x, [1]) }"},
};

static hone_program *compile_with(const Subject *subject, const char *schedule)
{
    hone_program *program = subject_compile(subject, NULL);
    return subject_compile(subject,
                           subject_plan(subject, program_choice(program, HONE_TIER_KERNEL)->key, schedule));
}

static void check_cases(Arena *arena, const char *architecture, int count)
{
    for (const Case *each = CASES; each < CASES + count; each++) {
        Subject subject = subject_create(arena, architecture, each->statements, "");
        hone_program *program = compile_with(&subject, each->schedule);
        for (int misalignment = 0; misalignment <= 8; misalignment += 8)
            program_check(arena, program, misalignment, each->statements);
    }
}

ARENA_TEST(loop_forms, agree_on_this_processor)
{
    check_cases(arena, NULL, COUNT_OF(CASES));
}

ARENA_TEST(loop_forms, agree_in_the_portable_form)
{
    check_cases(arena, "portable", 6);
}

ARENA_TEST(loop_forms, the_error_of_a_sum_does_not_grow_with_its_length)
{
    enum { LENGTH = 1 << 23, COLUMNS = 32 };
    const char *const schedules[] = {"rows unroll=1", "across", "columns"};
    for (int i = 0; i < COUNT_OF(schedules); i++) {
        const char *statements =
            arena_printf(arena, "input x: f32[1, %d]; output reduce.sum(expand(x, sizes=[%d, %d]), axes=[0])",
                         COLUMNS, LENGTH, COLUMNS);
        Subject subject = subject_create(arena, NULL, statements, "");
        float terms[COLUMNS], sums[COLUMNS] = {0};
        for (int k = 0; k < COLUMNS; k++)
            terms[k] = 0.1F;
        hone_error error;
        hone_runner *runner = hone_runner_create(compile_with(&subject, schedules[i]), &error);
        cr_assert(runner, "%s", error.message);
        cr_assert(hone_run(runner, &(hone_tensor){terms, HONE_F32, 2, {1, COLUMNS}},
                           &(hone_tensor){sums, HONE_F32, 1, {COLUMNS}}, NULL, &error));
        cr_expect(fabs(sums[COLUMNS - 1] / (LENGTH * (double)terms[0]) - 1) < 2e-6, "%s gives %.9g",
                  schedules[i], sums[COLUMNS - 1]);
        hone_runner_free(runner);
    }
}
