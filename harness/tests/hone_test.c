/* The `hone` program from the outside, with each kind of bad input. */
#include "support/programs.h"

#include <unistd.h>

TestSuite(hone, .timeout = 120);

static const char MODEL[] = "hone 1\n"
                            "graph sums {\n"
                            "    size n in [1, 6] hint 4\n"
                            "    input a: f32[n]\n"
                            "    input b: f32[n]\n"
                            "    output aten.sub(a, b), aten.sum(a)\n"
                            "}\n";

#define RUN "hone run m.hone --inputs in.safetensors --outputs out.safetensors "

/* Two inputs, of which the file has the second first. */
static void write_inputs(Scratch *scratch, const char *second_name, hone_dtype dtype, int64_t size)
{
    float a[] = {10, 20, 30, 40, 50, 60, 70}, b[] = {1, 2, 3, 4, 5, 6, 7};
    hone_named_tensor tensors[] = {{second_name, {b, dtype, 1, {size}}}, {"a", {a, HONE_F32, 1, {size}}}};
    hone_error error;
    cr_assert(hone_tensor_file_save(scratch_path(scratch, "in.safetensors"), tensors, 2, &error), "%s",
              error.message);
}

static Scratch *with_model(void)
{
    Scratch *scratch = scratch_create();
    scratch_write(scratch, "m.hone", MODEL, -1);
    write_inputs(scratch, "b", HONE_F32, 3);
    return scratch;
}

static void expect_outputs(Scratch *scratch, const char *line)
{
    const char *path = scratch_path(scratch, "out.safetensors");
    Finished finished = run_program(scratch, line);
    cr_assert_eq(finished.status, 0, "%s", finished.err);
    expect_words(finished.err, scratch_path(scratch, "store"));
    expect_words(finished.err, "plan default");
    hone_error error;
    g_autoptr(hone_tensor_file) file = hone_tensor_file_open(path, &error);
    cr_assert(file, "%s", error.message);
    int count;
    const hone_named_tensor *outputs = hone_tensor_file_entries(file, &count);
    cr_assert(count == 2 && outputs[0].tensor.sizes[0] == 3 && outputs[1].tensor.rank == 0);
    cr_expect_str_eq(outputs[0].name, "output_0");
    cr_expect_arr_eq(outputs[0].tensor.data, ((float[]){9, 18, 27}), 3 * sizeof(float));
    cr_expect_eq(*(const float *)outputs[1].tensor.data, 60);
    unlink(path);
}

static void expect_no_outputs(Scratch *scratch, const char *line, const char *words)
{
    expect_refusal(scratch, line, 1, words);
    cr_expect(access(scratch_path(scratch, "out.safetensors"), F_OK) != 0, "%s wrote a file", line);
}

Test(hone, runs_with_inputs_matched_by_name)
{
    g_autoptr(Scratch) scratch = with_model();
    expect_outputs(scratch, RUN);
    expect_outputs(scratch, RUN "--device reference");
    expect_outputs(scratch, RUN "--device cpu --threads 2 --repeat 3");
    cr_expect(access(scratch_path(scratch, "store"), F_OK) != 0, "only bench creates a store");
    json_auto_t *summary = run_for_json(scratch, RUN "--repeat 3 --json");
    cr_expect(number_at(summary, "calls") == 3 && number_at(summary, "call_us") > 0);
}

Test(hone, refuses_wrong_tensors)
{
    g_autoptr(Scratch) scratch = with_model();
    write_inputs(scratch, "c", HONE_F32, 3);
    expect_no_outputs(scratch, RUN, "missing: b; unknown: c; the model takes: a, b");
    write_inputs(scratch, "b", HONE_I32, 3);
    expect_no_outputs(scratch, RUN, "i32");
    write_inputs(scratch, "b", HONE_F32, 7);
    expect_no_outputs(scratch, RUN, "Expected input at a.shape[0] to be <= 6, but got 7");
    expect_no_outputs(scratch, "hone run m.hone --outputs out.safetensors", "--inputs");
}

Test(hone, refuses_bad_files)
{
    g_autoptr(Scratch) scratch = with_model();
    expect_no_outputs(scratch, RUN "--plan absent.plan", "absent.plan");
    expect_no_outputs(scratch, RUN "--outputs absent/out.safetensors", "absent/out.safetensors");
    cr_assert(truncate(scratch_path(scratch, "in.safetensors"), 20) == 0);
    expect_no_outputs(scratch, RUN, "in.safetensors");
    scratch_write(scratch, "m.hone", MODEL, sizeof MODEL / 2);
    expect_no_outputs(scratch, RUN, "m.hone");
    scratch_write(scratch, "m.hone", "hone 1\ngraph g {\ninput x: f32[2]\noutput aten.no_such_op(x)\n}\n",
                  -1);
    expect_no_outputs(scratch, RUN, "no_such_op");
    scratch_write(scratch, "m.pt2", "\x89PNG", -1);
    expect_refusal(scratch, "hone show m.pt2 --stage facts", 1, "m.pt2");
    expect_refusal(scratch, "hone show absent.pt2 --stage facts", 1, "No such file");
}

Test(hone, refuses_what_the_machine_lacks)
{
    g_autoptr(Scratch) scratch = with_model();
    if (!have_gpu())
        expect_no_outputs(scratch, RUN "--device cuda", "CUDA");
    g_setenv("HONE_CC", "no-such-compiler", true);
    expect_no_outputs(scratch, RUN "--device cpu", "no-such-compiler");
}

Test(hone, tells_wrong_usage_from_refusal)
{
    g_autoptr(Scratch) scratch = with_model();
    expect_refusal(scratch, "hone", 2, "name a command");
    expect_refusal(scratch, "hone walk", 2, "unknown command 'walk'");
    expect_refusal(scratch, "hone run", 2, "name a model");
    expect_refusal(scratch, "hone run m.hone", 2, "--outputs FILE is required");
    expect_refusal(scratch, RUN "extra", 2, "unexpected argument 'extra'");
    expect_refusal(scratch, RUN "--fast", 2, "unknown option --fast");
    expect_refusal(scratch, RUN "-xy", 2, "unknown option -x");
    expect_refusal(scratch, RUN "--repeat", 2, "--repeat needs a value");
    expect_refusal(scratch, RUN "--repeat 0", 2, "a whole number from 1");
    expect_refusal(scratch, RUN "--device tpu", 2, "cpu|cuda|reference");
    expect_refusal(scratch, RUN "--stage graph", 2, "does not take --stage");
    expect_refusal(scratch, RUN "--set max_spills", 2, "KEY=VALUE");
    expect_no_outputs(scratch, RUN "--set max_spils=1", "max_spills");
}

Test(hone, has_help_and_a_version)
{
    g_autoptr(Scratch) scratch = scratch_create();
    expect_words(run_program(scratch, "hone --version").out, hone_version());
    Finished help = run_program(scratch, "hone show --help");
    cr_expect(help.status == 0 && !strstr(help.out, "--repeat"));
    expect_words(help.out, "Examples:\n  hone show");
}

Test(hone, shows_every_stage)
{
    g_autoptr(Scratch) scratch = with_model();
    json_auto_t *facts = run_for_json(scratch, "hone show m.hone --stage facts --json");
    cr_expect_str_eq(text_at(facts, "plan"), "default");
    cr_expect(number_at(facts, "views") == 0 && number_at(facts, "spills") == 0 &&
              number_at(facts, "peak_bytes") > 0);
    const json_t *launches = json_object_get(facts, "launches");
    cr_assert(json_array_size(launches) > 0 && json_array_size(launches) == number_at(facts, "kernels"));
    const char *kernel = text_at(json_array_get(launches, 0), "name");
    expect_words(run_program(scratch, "hone show m.hone --stage facts").out, kernel);
    expect_words(run_program(scratch, "hone show m.hone --stage program").out, kernel);
    expect_words(run_program(scratch, "hone show m.hone --stage source").out, kernel);
    expect_words(run_program(scratch, "hone show m.hone --stage loops").out, "sum");
    expect_words(run_program(scratch, "hone show m.hone --stage graph").out, "input a: f32[n]");
}

Test(hone, shows_a_gpus_source_without_one)
{
#ifndef HONE_WITH_CUDA
    cr_skip_test("this build has no CUDA");
#endif
    g_autoptr(Scratch) scratch = with_model();
    expect_words(run_program(scratch, "hone show m.hone --stage source --target sm_80").out, "__global__");
    json_auto_t *facts = run_for_json(scratch, "hone show m.hone --stage facts --target sm_80 --json");
    cr_expect_gt(number_at(json_array_get(json_object_get(facts, "launches"), 0), "registers"), 0);
}

Test(hone, applies_passes_in_turn)
{
    g_autoptr(Scratch) scratch = with_model();
    Finished split = run_program(scratch, "hone pass m.hone --apply 'split=reduce.*'");
    cr_assert_eq(split.status, 0, "%s", split.err);
    cr_expect(strstr(split.out, "call(text=\"part_1\")"), "%s", split.out);
    scratch_write(scratch, "split.hone", split.out, -1);
    cr_expect_str_eq(run_program(scratch, "hone pass split.hone --apply inline").out,
                     run_program(scratch, "hone pass m.hone --apply inline").out);
    Finished parts = run_program(scratch, "hone pass m.hone --apply simplify --apply 'partition=aten.sum*'");
    cr_expect(strstr(parts.out, "part_0") && !strstr(parts.out, "part_1"), "%s", parts.out);
    expect_refusal(scratch, "hone pass m.hone --apply split", 2, "split=PATTERNS");
}
