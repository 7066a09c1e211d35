/* Which kernels a graph gets: by default, under plans that fit or do not, and among the candidates. */
#include <string.h>

#include "support/protect.h"
#include "support/text_program.h"

#define MATRIX "input x: f32[32, 48]\n"
#define LINEAR(name) "weight " name ": f32[48, 48] = normal(0, 0.1)\n"

static const char SOFTMAX[] = MATRIX "output aten.softmax(x, -1)";
static const char JOINED_PRODUCTS[] =
    MATRIX LINEAR("v") LINEAR("w") "output aten.cat([aten.relu(aten.linear(x, v)), aten.linear(x, w)], 1)";

static int count_words(const char *text, const char *words)
{
    int count = 0;
    for (; (text = strstr(text, words)); text++)
        count++;
    return count;
}

static hone_program *compile_default(Arena *arena, const char *statements)
{
    Subject subject = subject_create(arena, NULL, statements, "");
    return subject_compile(&subject, NULL);
}

/* Without building it, and whatever launches a template adds. */
static int kernels_of(hone_program *program)
{
    const char *loops = program_text(program, HONE_STAGE_LOOPS);
    return count_words(loops, "for [") - count_words(loops, "# at load");
}

/* Of the first choice, which is a region. */
static const char *const *candidates_of(hone_program *program, int *count)
{
    hone_error error;
    const char *const *values = hone_program_candidates(program, 0, count, &error);
    cr_assert(values, "%s", error.message);
    return values;
}

static hone_program *compile_value(const Subject *subject, hone_program *program, const char *value)
{
    return subject_compile(subject,
                           subject_plan(subject, program_choice(program, HONE_TIER_REGION)->key, value));
}

ARENA_TEST(fusion, defaults_have_few_kernels)
{
    const struct {
        int kernels;
        const char *statements;
    } cases[] = {
        {1, SOFTMAX},
        {1, MATRIX "input g: f32[48]; output aten.gelu(aten.layer_norm(aten.add(x, 1), [48], g, g))"},
        {1, MATRIX LINEAR("w") "output aten.add(aten.relu(aten.linear(x, w)), x)"},
        {1, MATRIX LINEAR("w") "output aten.linear(x, aten.tanh(aten.mul(w, 2)))"},
        {2, MATRIX LINEAR("w") "output aten.linear(aten.relu(aten.linear(x, w)), w)"},
        {2, MATRIX LINEAR("w") "output aten.softmax(aten.linear(x, w), -1)"},
        {1, MATRIX "output aten.exp(aten.cat([aten.neg(x), x], 1))"},
        {1, MATRIX "input y: f32[32, 48]; output aten.exp(x), aten.tanh(y)"},
        {1, MATRIX "output aten.sum.dim_IntList(x, [1]), aten.amax(x, [1])"},
        {2, "input x: f32[48, 48]; output aten.sum.dim_IntList(x, [1]), aten.amax(x, [0])"},
        {2, JOINED_PRODUCTS},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        int kernels = kernels_of(compile_default(arena, cases[i].statements));
        cr_expect_eq(kernels, cases[i].kernels, "%d kernels for %s", kernels, cases[i].statements);
    }
}

ARENA_TEST(fusion, constants_are_computed_at_load)
{
    hone_program *program =
        compile_default(arena, MATRIX "weight w: f32[48] = normal(0, 1); output aten.mul(x, aten.exp(w))");
    cr_expect_eq(count_words(program_text(program, HONE_STAGE_LOOPS), "# at load"), 1);
    cr_expect_eq(program_facts(program)->kernel_count, 1);
    program_check(arena, program, 0, "default");
}

ARENA_TEST(fusion, a_reshaped_output_is_stored_once)
{
    hone_program *program = compile_default(
        arena, MATRIX LINEAR("w") "y = aten.exp(x); output aten.reshape(y, [-1]), aten.linear(y, w)");
    cr_expect_eq(count_words(program_text(program, HONE_STAGE_LOOPS), "store "), 2);
    program_check(arena, program, 0, "default");
}

ARENA_TEST(fusion, a_long_chain_takes_few_kernels)
{
    hone_program *program =
        compile_default(arena, MATRIX "for i in range(3000) { x = aten.tanh(x) }\noutput x");
    cr_expect_leq(kernels_of(program), 3000 / 100);
}

ARENA_TEST(fusion, plans_that_do_not_fit_are_refused_with_the_reason)
{
    const char chain[] = MATRIX "y = map.exp(x); z = map.tanh(y); output y, z, map.neg(z)";
    const char joined[] = MATRIX "output concat(x, map.exp(x), axis=0)";
    const struct {
        const char *statements, *options, *value, *words;
    } cases[] = {
        {chain, "", "0,1;2", "not a list of kernels' members"},
        {chain, "", "0,1,3", "one that the region lacks"},
        {chain, "", "0,1|1,2", "names a stage twice"},
        {chain, "", "0,2", "inlines a stage that must be"},
        {chain, "", "0,2|1", "another kernel must run between its stages"},
        {chain, "max_fusion_size=2", "0,1,2", "max_fusion_size"},
        {"input a: f32[1, 8, 8]; input b: f32[1, 8, 8]; output map.add(contract(a, b), contract(b, a))", "",
         "0,1,2", "at most one product"},
        {"input a: f32[1, 8, 8]; output reduce.sum(contract(a, a), axes=[2])", "", "0,1",
         "the only reduction that an epilogue may hold"},
        {"input a: f32[1, 8, 8]; y = contract(a, a); output map.add(y, permute(y, axes=[0, 2, 1]))", "",
         "0,1", "exactly once"},
        {MATRIX "y = map.exp(x); output y, map.neg(slice(y, start=[0, 0], step=[1, 1], sizes=[5, 7]))", "",
         "0,1", "share no loops"},
        {MATRIX "y = map.exp(map.neg(x)); output map.tanh(y), map.abs(y)", "realize_opcount_threshold=1",
         "2|3", "recomputes"},
        {joined, "", "1|3", "either masked or"},
        {joined, "force_pointwise_cat=true", "1|2", "force_pointwise_cat"},
        {joined, "force_pointwise_cat=false", "3", "force_pointwise_cat"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        Subject subject = subject_create(arena, NULL, cases[i].statements, cases[i].options);
        const hone_plan *plan = subject_plan(
            &subject, program_choice(subject_compile(&subject, NULL), HONE_TIER_REGION)->key, cases[i].value);
        hone_error error = {""};
        cr_expect_null(hone_compile(subject.model, subject.target, subject.options, plan, &error));
        cr_expect(strstr(error.message, cases[i].words), "wanted '%s' in '%s'", cases[i].words,
                  error.message);
    }
}

ARENA_TEST(fusion, a_schedule_that_does_not_fit_is_refused_and_a_foreign_key_ignored)
{
    Subject subject = subject_create(arena, NULL, SOFTMAX, "");
    hone_program *program = subject_compile(&subject, NULL);
    const hone_plan *plan =
        subject_plan(&subject, program_choice(program, HONE_TIER_KERNEL)->key, "rows unroll=3");
    hone_error error = {""};
    cr_expect_null(hone_compile(subject.model, subject.target, NULL, plan, &error));
    cr_expect(strstr(error.message, "'rows unroll=3' does not fit kernel"), "%s", error.message);
    hone_program *other =
        subject_compile(&subject, subject_plan(&subject, "0123456789abcdef0123456789abcdef", "0|1"));
    cr_expect_str_eq(program_text(other, HONE_STAGE_SOURCE), program_text(program, HONE_STAGE_SOURCE));
}

ARENA_TEST(fusion, keys_ignore_names_and_surroundings)
{
    hone_program *alone = compile_default(arena, SOFTMAX);
    hone_program *among = compile_default(
        arena,
        "input other: f32[5]; input scores: f32[32, 48]\noutput aten.softmax(scores, -1), aten.exp(other)");
    for (hone_tier tier = HONE_TIER_REGION; tier <= HONE_TIER_KERNEL; tier++)
        cr_expect_str_eq(program_choice(alone, tier)->key, program_choice(among, tier)->key);
}

ARENA_TEST(fusion, a_small_region_offers_every_partition)
{
    /* A chain stores any subset of its three inner values; a fan has the five partitions of three outputs. */
    int count;
    candidates_of(compile_default(arena, MATRIX "output map.neg(map.tanh(map.exp(map.abs(x))))"), &count);
    cr_expect_eq(count + 1, 8);
    candidates_of(compile_default(arena, MATRIX "output map.neg(x), map.tanh(x), map.exp(x)"), &count);
    cr_expect_eq(count + 1, 5);
}

ARENA_TEST(fusion, siblings_come_in_every_width)
{
    Subject subject = subject_create(
        arena, NULL,
        "ys = for i in range(16) { input x: f32[32, 48]; yield aten.sum.dim_IntList(aten.exp(x), [1]) }\n"
        "total = ys[0]; for i in range(15) { total = aten.add(total, ys[i + 1]) }\noutput total",
        "");
    hone_program *program = subject_compile(&subject, NULL);
    cr_expect_eq(kernels_of(program), 1);
    int count;
    const char *const *values = candidates_of(program, &count);
    for (int i = 0; i < 5; i++)
        cr_expect_eq(kernels_of(compile_value(&subject, program, values[i])), (1 << i) + 1, "%s", values[i]);
    program_check(arena, compile_value(&subject, program, values[2]), 0, values[2]);
}

ARENA_TEST(fusion, the_search_can_flip_a_concatenation_either_way)
{
    const char *const graphs[] = {JOINED_PRODUCTS, MATRIX
                                  "output aten.tanh(aten.cat([aten.exp(x), aten.neg(x), aten.abs(x)], 1))"};
    const int parts[] = {2, 3};
    for (int g = 0; g < COUNT_OF(graphs); g++) {
        Subject subject = subject_create(arena, NULL, graphs[g], "");
        hone_program *program = subject_compile(&subject, NULL);
        int count;
        const char *const *values = candidates_of(program, &count);
        hone_program *flipped = program;
        for (int i = 0; i < count && program_facts(flipped)->views == program_facts(program)->views; i++)
            flipped = compile_value(&subject, program, values[i]);
        cr_expect_eq(program_facts(program)->views, g == 0 ? parts[g] : 0);
        cr_expect_eq(program_facts(flipped)->views, g == 0 ? 0 : parts[g]);
        program_check(arena, program, 0, "default");
        program_check(arena, flipped, 0, "flipped");
    }
}

ARENA_TEST(fusion, a_kernel_that_writes_a_slice_can_be_tried_alone)
{
    hone_program *program = compile_default(arena, JOINED_PRODUCTS);
    int count;
    const hone_choice *choices = hone_program_choices(program, &count);
    for (int i = 0; i < count; i++) {
        hone_error error;
        hone_program *piece = hone_program_piece(program, i, choices[i].value, &error);
        cr_assert(piece, "%s", error.message);
        program_check(arena, piece, 0, choices[i].summary);
        hone_program_free(piece);
    }
}

ARENA_TEST(fusion, a_masked_concatenation_branches_past_other_parts)
{
    hone_program *program = compile_default(
        arena, "output aten.cat(for i in range(9) { input x: f32[3, 5 + 7 * i]; yield aten.tanh(x) }, 1)");
    cr_expect_geq(count_words(program_text(program, HONE_STAGE_SOURCE), "if ("), 2 * 8);
    program_check(arena, program, 0, "default");
}

ARENA_TEST(fusion, the_report_says_why_neighbours_are_apart)
{
    hone_program *program = compile_default(
        arena, MATRIX LINEAR("w") "output aten.softmax(aten.linear(aten.linear(aten.exp(x), w), w), -1)");
    const char *report = program_text(program, HONE_STAGE_FUSION);
    const char *const reasons[] = {"not fused with launch 0: it would be a prologue", "at most one product",
                                   "the only reduction that an epilogue may hold"};
    for (int i = 0; i < COUNT_OF(reasons); i++)
        cr_expect_eq(count_words(report, reasons[i]), 1, "wanted '%s' in %s", reasons[i], report);
}
