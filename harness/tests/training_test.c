/* Training from the outside: gradients from `hone run`, and the search for the saved set. */
#include "support/programs.h"

TestSuite(training, .timeout = 300);

static const char MODEL[] = "hone 1\n"
                            "graph scaled {\n"
                            "    size n in [1, 64] hint 8\n"
                            "    input x: f32[n]\n"
                            "    parameter w: f32[] = [3]\n"
                            "    output aten.mul(aten.mul(x, x), w), aten.detach(x)\n"
                            "}\n"
                            "graph waves {\n"
                            "    input a: f32[512]\n"
                            "    input b: f32[512]\n"
                            "    output aten.cos(aten.cos(aten.add(a, b)))\n"
                            "}\n";

#define RUN \
    "hone run m.hone --case scaled --device cpu --grad --inputs in.safetensors --outputs out.safetensors"
#define WAVES "m.hone --case waves --device cpu --threads 1 --train "

/* The first `count` of: the input, a gradient for each output, and another value for the parameter. */
static void write_inputs(Scratch *scratch, int count)
{
    float x[] = {1, 2}, gradient[] = {10, 100}, w = 5;
    const hone_named_tensor tensors[] = {{"x", {x, HONE_F32, 1, {2}}},
                                         {"grad_output_0", {gradient, HONE_F32, 1, {2}}},
                                         {"grad_output_1", {gradient, HONE_F32, 1, {2}}},
                                         {"w", {&w, HONE_F32}}};
    hone_error error;
    cr_assert(hone_tensor_file_save(scratch_path(scratch, "in.safetensors"), tensors, count, &error));
}

static float first_element(Scratch *scratch, const char *name)
{
    hone_error error;
    g_autoptr(hone_tensor_file) file =
        hone_tensor_file_open(scratch_path(scratch, "out.safetensors"), &error);
    cr_assert(file, "%s", error.message);
    int count, i = 0;
    const hone_named_tensor *outputs = hone_tensor_file_entries(file, &count);
    while (i < count && strcmp(outputs[i].name, name) != 0)
        i++;
    cr_assert_lt(i, count, "there is no %s", name);
    return *(const float *)outputs[i].tensor.data;
}

Test(training, run_gives_gradients)
{
    g_autoptr(Scratch) scratch = scratch_create();
    scratch_write(scratch, "m.hone", MODEL, -1);
    write_inputs(scratch, 1);
    expect_refusal(scratch, RUN, 1, "missing: grad_output_0");
    for (int count = 2; count <= 4; count++) {
        write_inputs(scratch, count);
        cr_assert_eq(run_program(scratch, RUN).status, 0);
        cr_expect_eq(first_element(scratch, "grad_x"), count == 4 ? 100 : 60);
        cr_expect_eq(first_element(scratch, "grad_w"), 410);
    }
}

Test(training, bench_makes_up_gradients_of_the_right_size)
{
    g_autoptr(Scratch) scratch = scratch_create();
    scratch_write(scratch, "m.hone", MODEL, -1);
    write_inputs(scratch, 1);
    json_auto_t *result =
        run_for_json(scratch, "bench --model m.hone --case scaled --device cpu --threads 1 --train "
                              "--inputs in.safetensors --no-tune --counters none --json");
    cr_expect_lt(number_at(result, "error"), 1e-6);
}

Test(training, bench_measures_cuts_and_a_budget_picks_among_them)
{
    g_autoptr(Scratch) scratch = scratch_create();
    scratch_write(scratch, "m.hone", MODEL, -1);
    Finished search = run_program(scratch, "bench --model " WAVES
                                           "--budget 60 --counters none --set benchmark_fusion=false");
    cr_assert_eq(search.status, 0, "%s", search.err);
    const char *front =
        run_program(scratch, "bench explain --model " WAVES "--set benchmark_fusion=false").out;
    expect_words(front, "2048 bytes");
    expect_words(front, "4096 bytes");
    json_auto_t *facts =
        run_for_json(scratch, "hone show " WAVES "--stage facts --json --set benchmark_fusion=false "
                              "--set activation_memory_budget=3000");
    cr_expect_str_eq(text_at(facts, "plan"), "tuned");
    cr_expect_eq(number_at(facts, "saved_bytes"), 2048);
    cr_expect_eq(json_array_size(json_object_get(facts, "saved")), 1);
}
