/* Training steps through hone.h: what is saved, and that every cut gives the joint graph's results. */
#include <string.h>

#include "api/train.h"
#include "support/difference.h"
#include "support/protect.h"
#include "support/random_graph.h"
#include "support/snippet.h"

#define CHECKED(call) cr_assert(call, "%s", error.message)

static const char COS_COS[] = "input a: f32[64]; input b: f32[64]; output aten.cos(aten.cos(aten.add(a, b)))";

static void free_target(void *target)
{
    hone_target_free(target);
}

static hone_target *open_target(Arena *arena, hone_device device)
{
    hone_error error;
    hone_target *target = hone_target_open(device, NULL, 0, &error);
    if (!target)
        cr_skip_test("%s", error.message);
    arena_defer(arena, free_target, target);
    return target;
}

/* `key` may be NULL. */
static hone_program *step_of(Arena *arena, hone_target *target, const Graph *graph, const char *key,
                             const char *value)
{
    Options options = options_default();
    options_set(&options, "conv_precision", "highest");
    if (key)
        options_set(&options, key, value);
    return step_compile(arena, target, training_prepare(arena, graph, &options), NULL);
}

/* The names of the backward pass's inputs, before the gradient's. */
static const char *saved_by(Arena *arena, const char *statements, const char *key, const char *value)
{
    hone_program *step =
        step_of(arena, open_target(arena, HONE_REFERENCE), snippet_graph(arena, statements), key, value);
    const hone_program *backward = hone_program_pass(step, HONE_BACKWARD);
    Text names = {arena};
    for (int i = 0; i < backward->inputs.count - 1; i++)
        text_add(&names, "%s%s", i ? " " : "", backward->inputs.items[i].name);
    return text_string(&names);
}

ARENA_TEST(train, saves_the_cheapest_set)
{
    cr_expect_str_eq(saved_by(arena, COS_COS, NULL, NULL), "saved_0_add");
    cr_expect_str_eq(saved_by(arena, COS_COS, "static_lifetime_input_indices", "0,1"), "a b");
    cr_expect_str_eq(saved_by(arena, COS_COS, "activation_memory_budget", "0"), "a b");
    cr_expect_str_eq(saved_by(arena, COS_COS, "activation_memory_budget", "256"), "saved_0_add");
    cr_expect_str_eq(saved_by(arena, "input x: f32[4, 64]; output aten.softmax(x, 1)", NULL, NULL),
                     "output_0");
}

ARENA_TEST(train, saves_a_copy_of_an_input_that_is_overwritten)
{
    const char *statements = "input x: f32[8]; output map.sin(x); output \"x\" = map.neg(x)";
    cr_expect_str_eq(saved_by(arena, statements, "activation_memory_budget", "0"), "saved_0_input");
}

static void compile_with_setting(Arena *arena, void *data)
{
    const char *const *setting = data;
    saved_by(arena, COS_COS, setting[0], setting[1]);
}

static void compile_with_cut(Arena *arena, void *value)
{
    hone_target *target = open_target(arena, HONE_REFERENCE);
    hone_program *step =
        step_of(arena, target, snippet_graph(arena, COS_COS), "activation_memory_budget", "300");
    step_piece(arena, step, 0, value);
}

Test(train, refuses_what_cannot_be_met, .timeout = 60)
{
    expect_failure(compile_with_setting, (const char *[]){"activation_memory_budget", "255"},
                   "would do is 256");
    expect_failure(compile_with_setting, (const char *[]){"activation_memory_budget", "1.5"},
                   "a share from 0 to 1");
    expect_failure(compile_with_setting, (const char *[]){"static_lifetime_input_indices", "2"},
                   "has 2 inputs");
    expect_failure(compile_with_setting, (const char *[]){"static_lifetime_input_indices", "0;1"},
                   "such as 0,1");
    expect_failure(compile_with_cut, "values=1,2", "saves 512 bytes");
    expect_failure(compile_with_cut, "values=3", "values of the forward pass"); /* the seed */
    expect_failure(compile_with_cut, "values=x", "values of the forward pass");
}

/* ---- Results ---- */

/* Inputs for a step, at these values of its size symbols. */
static Tensor *draw_inputs(Arena *arena, const hone_program *step, const int64_t *sizes)
{
    Tensor *inputs = NEW_ARRAY(arena, Tensor, step->inputs.count);
    for (int i = 0; i < step->inputs.count; i++) {
        hone_tensor port =
            port_tensor(&(Port){"", graph_type(step->source, step->source->inputs.items[i])}, sizes);
        inputs[i] = tensor_allocate(arena, port.dtype, port.rank, port.sizes);
        if (dtype_is_float(port.dtype))
            tensor_randomize(&inputs[i], RANDOM_NORMAL, 0, 1, (uint64_t)i);
    }
    return inputs;
}

static void check_step(Arena *arena, hone_program *step, RandomCall call, double tolerance, const char *label)
{
    hone_error error;
    const Tensor *wanted = random_call_outputs(arena, step->source, call);
    hone_tensor *inputs = NEW_ARRAY(arena, hone_tensor, step->inputs.count);
    hone_tensor *outputs = NEW_ARRAY(arena, hone_tensor, step->outputs.count);
    for (int i = 0; i < step->inputs.count; i++) {
        inputs[i] = (hone_tensor){NULL, call.inputs[i].dtype, call.inputs[i].rank};
        memcpy(inputs[i].sizes, call.inputs[i].sizes, sizeof inputs[i].sizes);
        size_t bytes = hone_tensor_bytes(&inputs[i]);
        CHECKED(inputs[i].data = hone_memory_allocate(step->target, bytes, &error));
        CHECKED(hone_memory_write(step->target, inputs[i].data, call.inputs[i].data, bytes, &error));
    }
    cr_assert(hone_run(program_runner(arena, step), inputs, outputs, NULL, &error), "%s: %s", label,
              error.message);
    for (int i = 0; i < step->outputs.count; i++) {
        Tensor got = tensor_allocate(arena, outputs[i].dtype, outputs[i].rank, outputs[i].sizes);
        CHECKED(hone_memory_read(step->target, got.data, outputs[i].data, hone_tensor_bytes(&outputs[i]),
                                 &error));
        const char *difference = tensor_difference(arena, &got, &wanted[i], tolerance);
        cr_expect(!difference, "%s, %s: %s", label, step->outputs.items[i].name, difference);
    }
    for (int i = 0; i < step->inputs.count; i++)
        hone_memory_free(step->target, inputs[i].data);
}

static void derive(Arena *arena, void *graph)
{
    joint_derive(arena, graph);
}

static void check_random_graph(Arena *arena, hone_target *interpreter, int seed)
{
    RandomGraph random =
        random_graph(arena, (RandomGraphOptions){(uint64_t)seed, 6 + seed % 20, seed % 3 == 0});
    hone_error error;
    if (!arena_scope(derive, (void *)random.graph, &error)) {
        cr_expect(strstr(error.message, "depends on data"), "seed %d: %s", seed, error.message);
        return;
    }
    hone_program *step = step_of(arena, interpreter, random.graph, NULL, NULL);
    RandomCall call = random_call(arena, &random, 1);
    Tensor *inputs = draw_inputs(arena, step, call.sizes);
    memcpy(inputs, call.inputs, (size_t)random.graph->inputs.count * sizeof *inputs);
    call.inputs = inputs;
    const char *label = arena_printf(arena, "seed %d", seed);
    check_step(arena, step, call, SAME_BITS, label);
    StringList cuts = step_candidates(step, 0);
    LIST_EACH (cut, cuts)
        check_step(arena, step_piece(arena, step, 0, *cut), call, SAME_BITS, label);
}

ARENA_TEST(train, every_cut_of_a_random_graph_gives_the_same_bits)
{
    hone_target *interpreter = open_target(arena, HONE_REFERENCE);
    for (int seed = 0; seed < 80; seed++) {
        Arena *scratch = arena_create(arena);
        check_random_graph(scratch, interpreter, seed);
        arena_destroy(scratch);
    }
}

/* The outputs of two dropouts of ones and the next state, and then the gradient of the first one's input. */
static hone_tensor *run_dropouts(Arena *arena, hone_program *step, int64_t state, int count)
{
    hone_error error;
    float *ones = NEW_ARRAY(arena, float, count);
    for (int i = 0; i < count; i++)
        ones[i] = 1;
    hone_tensor all = {ones, HONE_F32, 1, {count}},
                *outputs = NEW_ARRAY(arena, hone_tensor, step->outputs.count);
    CHECKED(hone_run(program_runner(arena, step), (hone_tensor[]){all, all, {&state, HONE_I64}, all, all},
                     outputs, NULL, &error));
    return outputs;
}

static double share_kept_by_both(const hone_tensor *a, const hone_tensor *b)
{
    double kept = 0;
    for (int64_t i = 0; i < a->sizes[0]; i++)
        kept += ((const float *)a->data)[i] == 4 && ((const float *)b->data)[i] == 4;
    return kept / (double)a->sizes[0];
}

ARENA_TEST(train, dropout_draws_independent_masks_and_recomputes_the_same)
{
    enum { COUNT = 1 << 16 };
    const Graph *graph =
        snippet_graph(arena, "input x: f32[65536]; input y: f32[65536]\n"
                             "output aten.dropout(x, 0.75, true), aten.dropout(y, 0.75, true)");
    hone_program *step = step_of(arena, open_target(arena, HONE_CPU), graph, "activation_memory_budget", "0");
    const hone_tensor *first = run_dropouts(arena, step, 0, COUNT);
    const hone_tensor *second = run_dropouts(arena, step, *(const int64_t *)first[2].data, COUNT);
    cr_expect_arr_eq(first[3].data, first[0].data, COUNT * sizeof(float));
    cr_expect_float_eq(share_kept_by_both(&first[0], &first[0]), 0.25, 0.01);
    cr_expect_float_eq(share_kept_by_both(&first[0], &first[1]), 0.0625, 0.005);
    cr_expect_float_eq(share_kept_by_both(&first[0], &second[0]), 0.0625, 0.005);
    cr_expect_eq(program_gather_facts(step)->saved_bytes, sizeof(int64_t));
    const hone_tensor *exact =
        run_dropouts(arena, step_of(arena, open_target(arena, HONE_REFERENCE), graph, NULL, NULL), 0, COUNT);
    cr_expect_arr_eq(exact[0].data, first[0].data, COUNT * sizeof(float));
}

static void check_small_network(Arena *arena, hone_device device)
{
    const Graph *graph =
        snippet_graph(arena, "size n in [1, 8] hint 2; input x: f32[n, 3, 8, 8]\n"
                             "parameter filter: f32[4, 3, 3, 3] = normal(0, 1)\n"
                             "parameter classes: f32[5, 16] = normal(0, 1)\n"
                             "x = aten.relu(aten.conv2d(x, filter, none, [2, 2], [1, 1]))\n"
                             "x = aten.flatten(aten.max_pool2d(x, [3, 3], [2, 2], [1, 1]), 1)\n"
                             "output aten.log_softmax(aten.linear(aten.layer_norm(x, [16]), classes), 1)");
    hone_program *step = step_of(arena, open_target(arena, device), graph, NULL, NULL);
    cr_expect(!step->inputs.items[0].tensor.data && step->inputs.items[1].tensor.data,
              "parameters have values");
    const int64_t sizes[] = {3};
    check_step(arena, step, (RandomCall){sizes, draw_inputs(arena, step, sizes)}, 1e-4, "the network");
    const hone_facts *facts = program_gather_facts(step);
    cr_expect_eq(facts->kernel_count,
                 program_gather_facts(hone_program_pass(step, HONE_FORWARD))->kernel_count +
                     program_gather_facts(hone_program_pass(step, HONE_BACKWARD))->kernel_count);
    cr_expect(facts->saved_count > 0 && facts->saved_bytes > 0);
}

ARENA_TEST(train, a_network_agrees_on_this_processor)
{
    check_small_network(arena, HONE_CPU);
}

ARENA_TEST(train, a_network_agrees_on_the_gpu)
{
    check_small_network(arena, HONE_CUDA);
}
