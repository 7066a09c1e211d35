/* The CPU loop forms and parameters that only suit shapes larger than random graphs have. */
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
    {"columns width=2", "input x: f32[300, 70]; output aten.sum.dim_IntList(x, [0]), aten.argmax(x, 0)"},
    {"columns width=4", "input x: f32[2, 33, 150]; output aten.log_softmax(x, 1)"},
    {"columns", "size n in [0, 999] hint 40; input x: f32[n, 3, 64]; output aten.var.dim(aten.slice(x, 1, 0, "
                "2), [0, 1])"},
    {"rows keep=1 prefetch=1 stream=1", "input x: f32[700, 1021]; output aten.softmax(x, -1)"},
    {"across stream=1", "input x: f32[530001]; output aten.neg(x), map.cast(x, dtype=bf16)"},
    {"rows together=8", "output for i in range(6) { input x: f32[5, 70]; yield aten.amax(x, [1]) }"},
};

static void check_cases(Arena *arena, const char *architecture, int count)
{
    for (const Case *each = CASES; each < CASES + count; each++) {
        Subject subject = subject_create(arena, architecture, each->statements, "");
        hone_program *program = subject_compile(&subject, NULL);
        int choice_count;
        const char *key =
            hone_program_choices(program, &choice_count)[program_choice(program, HONE_TIER_KERNEL)].key;
        program = subject_compile(&subject, subject_plan(&subject, key, each->schedule));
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
    check_cases(arena, "portable", 4);
}
