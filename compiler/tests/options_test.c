/* For each option that concerns fusion or kernels, a program that it alone changes. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "support/protect.h"
#include "support/text_program.h"

#define TWO_VECTORS "input a: f32[1024]; input b: f32[1024]\n"
#define ROW_SUMS(count)                                                                             \
    "ys = for i in range(" #count                                                                   \
    ") { input x: f32[512, 2560]; yield aten.sum.dim_IntList(aten.add(aten.mul(x, 2), 1), [1]) }\n" \
    "total = ys[0]; for i in range(" #count " - 1) { total = aten.add(total, ys[i + 1]) }\noutput ys, total"

static const char CHAIN[] = TWO_VECTORS "first = aten.add(a, 1); third = aten.add(aten.add(first, 2), 3)\n"
                                        "output first, third, aten.add(third, b)";

/* All the inputs are live until the last output has been computed. */
static const char CROWDED[] = "xs = for i in range(40) { input x: f32[256]; yield x }\n"
                              "total = xs[0]; for i in range(39) { total = aten.add(total, xs[i + 1]) }\n"
                              "output for x in xs { yield aten.mul(x, total) }";

static hone_program *compile(Arena *arena, const char *architecture, const char *statements,
                             const char *options)
{
    Subject subject = subject_create(arena, architecture, statements, options);
    return subject_compile(&subject, NULL);
}

static void expect_change(Arena *arena, const char *architecture, const char *statements, const char *option,
                          hone_stage stage)
{
    cr_expect_str_neq(program_text(compile(arena, architecture, statements, ""), stage),
                      program_text(compile(arena, architecture, statements, option), stage),
                      "%s changes nothing", option);
}

static int most_spills(hone_program *program, bool *flagged)
{
    const hone_facts *facts = program_facts(program);
    int most = 0;
    *flagged = false;
    for (int i = 0; i < facts->kernel_count; i++) {
        most = MAX(most, facts->kernels[i].spills);
        *flagged |= facts->kernels[i].over_limit;
    }
    return most;
}

ARENA_TEST(options, max_fusion_size)
{
    const char *const settings[] = {
        "", "max_fusion_size=2", "max_fusion_size=1",
        "max_fusion_size=1 realize_reads_threshold=1 realize_opcount_threshold=1 inplace_buffers=false"};
    const int kernels[] = {1, 2, 3, 3};
    for (int i = 0; i < COUNT_OF(settings); i++) {
        hone_program *program = compile(arena, NULL, CHAIN, settings[i]);
        cr_expect_eq(program_facts(program)->kernel_count, kernels[i], "with '%s'", settings[i]);
        program_check(arena, program, 0, settings[i]);
    }
}

ARENA_TEST(options, realize_thresholds)
{
    const char shared[] =
        TWO_VECTORS "y = aten.neg(aten.add(a, b))\n"
                    "output aten.abs(aten.slice(y, 0, 0, 100)), aten.abs(aten.slice(y, 0, 100, 1024))";
    cr_expect_eq(program_facts(compile(arena, NULL, shared, ""))->kernel_count, 2);
    const char *const settings[] = {"realize_reads_threshold=1", "realize_opcount_threshold=1"};
    for (int i = 0; i < COUNT_OF(settings); i++) {
        hone_program *program = compile(arena, NULL, shared, settings[i]);
        cr_expect_eq(program_facts(program)->kernel_count, 3, "with %s", settings[i]);
        program_check(arena, program, 0, settings[i]);
    }
}

ARENA_TEST(options, force_pointwise_cat)
{
    const char joined[] = TWO_VECTORS "output aten.cat([aten.add(a, 1), aten.add(b, 2)])";
    hone_program *masked = compile(arena, NULL, joined, "force_pointwise_cat=true");
    hone_program *sliced = compile(arena, NULL, joined, "force_pointwise_cat=false");
    cr_expect_eq(program_facts(masked)->views, 0);
    cr_expect_eq(program_facts(sliced)->views, 2);
    program_check(arena, masked, 0, "masked");
    program_check(arena, sliced, 0, "in slices");
}

ARENA_TEST(options, inplace_buffers)
{
    const char residual[] = "input x: f32[32, 48]; weight w: f32[48, 48] = normal(0, 0.1)\n"
                            "y = aten.linear(x, w); y = aten.add(y, aten.linear(aten.linear(y, w), w))\n"
                            "output aten.linear(y, w)";
    hone_program *reusing = compile(arena, NULL, residual, "");
    cr_expect(strstr(program_text(reusing, HONE_STAGE_PROGRAM), "in place of"));
    cr_expect_lt(program_facts(reusing)->peak_bytes,
                 program_facts(compile(arena, NULL, residual, "inplace_buffers=false"))->peak_bytes);
    program_check(arena, reusing, 0, "in place");
}

ARENA_TEST(options, inplace_buffers_spares_what_is_read_elsewhere)
{
    const char *const steps[] = {"aten.add(y, aten.linear(y, w))", "aten.add(aten.linear(x, w), aten.t(y))"};
    for (int i = 0; i < COUNT_OF(steps); i++) {
        const char *statements = arena_printf(arena,
                                              "input x: f32[48, 48]; weight w: f32[48, 48] = normal(0, 0.1)\n"
                                              "y = aten.linear(aten.neg(x), w); output aten.linear(%s, w)",
                                              steps[i]);
        hone_program *program = compile(arena, NULL, statements, "");
        cr_expect_null(strstr(program_text(program, HONE_STAGE_PROGRAM), "in place of"), "%s", steps[i]);
    }
}

ARENA_TEST(options, benchmark_fusion)
{
    int count;
    cr_expect_eq(hone_program_choices(compile(arena, NULL, CHAIN, ""), &count)->tier, HONE_TIER_REGION);
    cr_expect_eq(hone_program_choices(compile(arena, NULL, CHAIN, "benchmark_fusion=false"), &count)->tier,
                 HONE_TIER_KERNEL);
}

ARENA_TEST(options, dynamic_scale_rblock)
{
    expect_change(arena, "avx2", ROW_SUMS(4), "dynamic_scale_rblock=false", HONE_STAGE_SOURCE);
    expect_change(arena, "sm_80", ROW_SUMS(4), "dynamic_scale_rblock=false", HONE_STAGE_SOURCE);
}

ARENA_TEST(options, precisions)
{
    expect_change(arena, "sm_80", "input a: f32[256, 256]; output aten.mm(a, a)", "matmul_precision=high",
                  HONE_STAGE_SOURCE);
    expect_change(arena, "sm_80",
                  "input x: f32[2, 32, 16, 16]; input w: f32[32, 32, 3, 3]; output aten.conv2d(x, w)",
                  "conv_precision=highest", HONE_STAGE_SOURCE);
}

ARENA_TEST(options, benchmark_kernel)
{
    const char *listing = program_text(compile(arena, NULL, CHAIN, "benchmark_kernel=true max_fusion_size=2"),
                                       HONE_STAGE_SOURCE);
    const char *start = strstr(listing, "cc "), *end = strstr(listing, "-DLAUNCH=0 FILE");
    cr_assert(start && end);
    const char *command =
        arena_printf(arena, "cd '%s' && %.*s -DLAUNCH=1 - -lm && ./a.out | grep -q '^across_.*: [0-9.]* us'",
                     folder_create_temporary(arena), (int)(end - start), start);
    FILE *compiler = popen(command, "w"); /* NOLINT(cert-env33-c): the command is the test's own */
    cr_assert(compiler);
    cr_expect_geq(fputs(listing, compiler), 0);
    cr_expect_eq(pclose(compiler), 0);
}

ARENA_TEST(options, max_spills_splits_a_default_kernel)
{
    bool flagged;
    hone_program *unlimited = compile(arena, "avx2", CROWDED, "max_spills=-1");
    cr_expect_gt(most_spills(unlimited, &flagged), 0);
    cr_expect_not(flagged);
    hone_program *limited = compile(arena, "avx2", CROWDED, "max_spills=0 benchmark_fusion=false");
    cr_expect_eq(most_spills(limited, &flagged), 0);
    cr_expect_gt(program_facts(limited)->kernel_count, program_facts(unlimited)->kernel_count);
}

ARENA_TEST(options, max_spills_flags_what_no_form_avoids)
{
    /* Each output needs all forty inputs at once, so splitting does not help. */
    const char statements[] =
        "xs = for i in range(40) { input x: f32[256]; yield aten.exp(x) }\n"
        "y = xs[0]; for x in xs { y = aten.add(y, x) }; for x in xs { y = aten.mul(y, x) }; output y";
    bool flagged;
    hone_program *program = compile(arena, "avx2", statements, "max_spills=0");
    cr_expect_gt(most_spills(program, &flagged), 0);
    cr_expect(flagged);
}

static void expect_spilling_candidate(Arena *arena, const char *architecture, const char *value)
{
    Subject subject = subject_create(arena, architecture, ROW_SUMS(30), "max_spills=0");
    hone_program *program = subject_compile(&subject, NULL);
    const char *key = program_choice(program, HONE_TIER_KERNEL)->key;
    bool flagged;
    cr_expect_eq(most_spills(program, &flagged), 0);
    cr_expect_gt(most_spills(subject_compile(&subject, subject_plan(&subject, key, value)), &flagged), 0);
    cr_expect(flagged);
}

ARENA_TEST(options, row_sums_spill_when_all_are_in_one_pass)
{
    expect_spilling_candidate(arena, "avx2", "rows together=32");
}

ARENA_TEST(options, row_sums_spill_under_a_register_cap)
{
    expect_spilling_candidate(arena, "sm_90a", "rows registers=32");
}

Test(options, bad_settings_are_refused_with_the_cause)
{
    const char *const cases[][3] = {
        {"max_fusion_siz", "1", "the nearest is 'max_fusion_size'"},
        {"max_fusion_size", "0", "at least 1"},
        {"inplace_buffers", "auto", "must be false or true"},
        {"force_pointwise_cat", "1", "must be false, true or auto"},
    };
    hone_error error;
    hone_options *options = hone_options_create(&error);
    for (int i = 0; i < COUNT_OF(cases); i++) {
        cr_expect_not(hone_options_set(options, cases[i][0], cases[i][1], &error));
        cr_expect(strstr(error.message, cases[i][2]), "%s", error.message);
    }
    cr_expect_str_empty(hone_options_text(options));
    hone_options_free(options);
}
