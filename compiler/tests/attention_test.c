/* Fused attention, through hone.h: which forms are fused, and that each keeps its meaning on both devices. */
#include <math.h>
#include <string.h>

#include "base/map.h"
#include "cpu/processor.h"
#include "support/gpu.h"
#include "support/protect.h"

/* `seen` hides about a third of the keys, and all of them from some rows. `spike` plants a few values. */
static const char DEFINITIONS[] =
    "hone 1\n"
    "def sdpa(q, k, v, mask) { return aten.scaled_dot_product_attention(q, k, v, mask) }\n"
    "def causal(q, k, v) { return aten.scaled_dot_product_attention(q, k, v, is_causal=true) }\n"
    "def scores(q, k) { return aten.matmul(q, aten.transpose(k, -1, -2)) }\n"
    "def mix(s, v) { return aten.matmul(aten.softmax(s, -1), v) }\n"
    "def seen(q, k) {\n"
    "    rows = aten.gt(aten.slice(aten.slice(q, 3, 0, 1), 1, 0, 1), -1)\n"
    "    return aten.logical_and(rows, aten.gt(aten.transpose(aten.slice(k, 3, 0, 1), 2, 3), -0.5))\n"
    "}\n"
    "def padding(k) { return aten.transpose(aten.slice(aten.slice(k, 3, 0, 1), 1, 0, 1), 2, 3) }\n"
    "def ones(q, k) { return aten.ones([shape(q)[2], shape(k)[2]], dtype=bool) }\n"
    "def wide(x) { return map.cast(x, dtype=f32) }\n"
    "def spike(x, value) { return aten.masked_fill(x, aten.gt(x, 3.3), value) }\n";

enum { HINT = 37, MAX_SETTINGS = 12, INPUTS = 3 };

typedef struct {
    const char *type;
    const char *queries, *keys, *values; /* their sizes; `n` is dynamic */
    const char *output;                  /* or statements that end with one */
    bool every_value;                    /* of each of the template's parameters */
} Case;

#define USUAL "2, 3, 50, 32", "2, 3, 71, 32", "2, 3, 71, 32"

static const char PRIMITIVE[] = "output attention(q, k, v, padding(k), seen(q, k), scale=0.2, fill=-inf, "
                                "dtype=f32, diagonal=[5], zeroes=1)";

static const Case SHAPES[] = {
    {"bf16", "1, 2, 150, 64", "1, 2, 150, 64", "1, 2, 150, 64", "output causal(q, k, v)", true},
    {"f32", "2, 1, 77, 40", "2, 1, 301, 40", "2, 1, 301, 24", "output sdpa(q, k, v, none)", true},
    {"f16", "2, 2, n, 21", "2, 2, n, 21", "2, 2, n, 7", "output sdpa(q, k, v, seen(q, k))"},
    {"bf16", "1, 2, n, 19", "1, 2, n, 19", "1, 2, n, 70", "output causal(q, k, v)"},
    {"f32", "1, 3, n, 128", "1, 3, n, 128", "1, 3, n, 128", "output causal(q, k, v)"},
    {"bf16", "1, 2, 33, 256", "1, 2, 20, 256", "1, 2, 20, 256", "output causal(q, k, v)"},
    {"f16", "n, 40, 80", "n, 45, 80", "n, 45, 80", "output sdpa(q, k, v, none)"},
    {"f32", "1, 4, 35, 16", "1, 1, 39, 16", "1, 1, 39, 16", "output causal(q, k, v)"},
    {"bf16", "2, 6, 40, 32", "2, 2, 40, 32", "2, 2, 40, 32",
     "output aten.scaled_dot_product_attention(q, k, v, enable_gqa=true)"},
};

static const Case DECODING[] = {
    {"f16", "2, 3, 1, 64", "2, 3, 300, 64", "2, 3, 300, 64", "output sdpa(q, k, v, padding(k))", true},
    {"bf16", "1, 3, 1, 64", "1, 3, n, 64", "1, 3, n, 64", "output sdpa(q, k, v, none)"},
};

static const Case FORMS[] = {
    {"f32", USUAL, "output sdpa(q, k, v, seen(q, k))"},
    {"f32", USUAL, "output mix(aten.masked_fill(aten.mul(scores(q, k), 0.2), seen(q, k), -inf), v)"},
    {"bf16", USUAL, "output mix(aten.add(aten.div(scores(q, k), 5.6), padding(k)), v)"},
    {"f16", USUAL, "output mix(scores(aten.mul(q, 0.2), k), v)"},
    {"f16", USUAL,
     "output aten.matmul(map.cast(aten.softmax(aten.div(scores(wide(q), wide(k)), 6), -1), dtype=f16), v)"},
    {"f32", USUAL,
     "s = aten.where(seen(q, k), aten.mul(scores(q, k), 0.2), -3e38); output mix(aten.add(padding(k), s), "
     "v)"},
    {"f32", USUAL,
     "s = aten.masked_fill(aten.add(scores(q, k), padding(k)), seen(q, k), -1e30); output mix(aten.div(s, "
     "6), v)"},
    {"f32", USUAL, "output sdpa(q, k, v, aten.tril(ones(q, k), 21))"},
    {"f32", USUAL, "output sdpa(q, k, v, aten.tril(ones(q, k), -3))"},
    {"f32", USUAL, "output sdpa(q, k, v, aten.triu(ones(q, k), 2))"},
    {"f32", USUAL,
     "output mix(aten.add(aten.mul(scores(q, k), 0.2), aten.triu(aten.full([50, 71], -inf), 1)), v)"},
    {"f32", USUAL,
     "s = aten.masked_fill(aten.mul(scores(q, k), 0.2), seen(q, k), -inf)\n"
     "blind = aten.logical_not(aten.any(aten.logical_not(aten.eq(s, -inf)), -1, true))\n"
     "output aten.matmul(aten.where(blind, 0.0, aten.softmax(s, -1)), v)"},
    {"f32", USUAL, "output sdpa(spike(q, nan), k, spike(v, inf), none)"},
    {"bf16", USUAL, "output sdpa(q, spike(k, -inf), v, seen(q, k))"},
    /* The interpreter evaluates the primitive itself here, as it does for a piece. */
    {"f32", USUAL, PRIMITIVE},
};

static const Case NOT_ATTENTION[] = {
    {"f32", USUAL,
     "p = aten.softmax(scores(q, k), -1); output aten.add(aten.matmul(p, v), aten.amax(p, [-1], true))"},
    {"f32", USUAL, "s = scores(q, k); output aten.add(mix(s, v), aten.sum(s, [-1], true))"},
    {"f32", USUAL, "s = scores(q, k); output mix(aten.add(s, s), v)"},
    {"f32", USUAL, "output aten.matmul(aten.softmax(scores(q, k), -2), v)"},
    {"f32", USUAL, "output aten.matmul(aten.log_softmax(scores(q, k), -1), v)"},
    {"f32", USUAL, "output mix(aten.tanh(scores(q, k)), v)"},
    {"f32", USUAL, "output mix(aten.mul(scores(q, k), -0.2), v)"},
    {"f32", USUAL,
     "output mix(aten.masked_fill(aten.masked_fill(scores(q, k), seen(q, k), -1), aten.gt(padding(k), 1), "
     "2), v)"},
    {"f32", "2, 3, 50, 32", "2, 3, 50, 32", "2, 3, 50, 32",
     "output mix(aten.transpose(scores(q, k), 2, 3), v)"},
    {"f64", USUAL, "output causal(q, k, v)"},
};

#define MUST(call) cr_assert(call, "%s: %s", trial->label, trial->error.message)

typedef struct {
    Arena *arena;
    const char *label;
    hone_target *target;
    hone_model *model;
    hone_options *options;
    hone_program *programs[MAX_SETTINGS];
    const char *settings[MAX_SETTINGS];
    int count;
    hone_error error;
} Trial;

static void close_trial(void *object)
{
    Trial *trial = object;
    for (int i = 0; i < trial->count; i++)
        hone_program_free(trial->programs[i]);
    hone_options_free(trial->options);
    hone_model_free(trial->model);
    hone_target_free(trial->target);
}

static void add_program(Trial *trial, const char *key, const char *setting)
{
    hone_plan *plan = hone_plan_create(&trial->error);
    MUST(plan && (!key || hone_plan_set(plan, key, setting, &trial->error)));
    trial->settings[trial->count] = setting;
    MUST(trial->programs[trial->count++] =
             hone_compile(trial->model, trial->target, trial->options, plan, &trial->error));
    hone_plan_free(plan);
}

static Trial *open_trial(Arena *arena, hone_device device, const char *architecture, const Case *problem)
{
    Trial *trial = NEW(arena, Trial);
    const char *type = problem->type;
    *trial = (Trial){arena, arena_printf(arena, "input q: %s[%s]; input k: %s[%s]; input v: %s[%s]\n%s", type,
                                         problem->queries, type, problem->keys, type, problem->values,
                                         problem->output)};
    const char *size =
        strchr(problem->keys, 'n') ? arena_printf(arena, "size n in [1, 999] hint %d", HINT) : "";
    const char *text = arena_printf(arena, "%sgraph test {\n%s\n%s\n}\n", DEFINITIONS, size, trial->label);
    arena_defer(arena, close_trial, trial);
    MUST(trial->target = hone_target_open(device, architecture, 0, &trial->error));
    MUST(trial->model = hone_model_parse(text, "case", NULL, &trial->error));
    MUST(trial->options = hone_options_create(&trial->error));
    MUST(hone_options_set(trial->options, "matmul_precision", "high", &trial->error));
    add_program(trial, NULL, "the default");
    return trial;
}

/* The number of the choice of attention's parameters, or -1. */
static int attention_choice(const Trial *trial)
{
    int count;
    const hone_choice *choices = hone_program_choices(trial->programs[0], &count);
    while (count-- && strncmp(choices[count].value, "attention", strlen("attention")) != 0)
        continue;
    return count;
}

static void add_settings(Trial *trial, int choice)
{
    int count;
    const char *key = hone_program_choices(trial->programs[0], &count)[choice].key;
    const char *const *settings = hone_program_candidates(trial->programs[0], choice, &count, &trial->error);
    Map seen = {trial->arena};
    for (int i = 0; i < count && trial->count < MAX_SETTINGS; i++) {
        size_t known = seen.count;
        for (const char *word = settings[i]; word; word = strchr(word + 1, ' '))
            map_place(&seen, word, strcspn(word + 1, " ") + 1);
        if (seen.count > known)
            add_program(trial, key, settings[i]);
    }
}

/* ---- Results ---- */

static double *values_of(Arena *arena, const hone_tensor *tensor)
{
    double *values = NEW_ARRAY(arena, double, hone_tensor_count(tensor));
    hone_tensor_get(tensor, 0, hone_tensor_count(tensor), values);
    return values;
}

/* The largest error over the root mean square. NaN if nothing is finite, or if what is not finite differs. */
static double worst_error(Arena *arena, const hone_tensor *got, const hone_tensor *exact)
{
    const double *a = values_of(arena, got), *b = values_of(arena, exact);
    double worst = 0, squares = 0, finite = 0;
    for (int64_t i = 0; i < hone_tensor_count(exact); i++) {
        if (isfinite(a[i]) && isfinite(b[i])) {
            worst = fmax(worst, fabs(a[i] - b[i]));
            squares += b[i] * b[i];
            finite++;
        } else if (a[i] != b[i] && !(isnan(a[i]) && isnan(b[i]))) {
            return NAN;
        }
    }
    return worst == 0 && finite ? 0 : worst / sqrt(squares / finite);
}

static double error_of(Trial *trial, hone_program *program, const hone_tensor *inputs,
                       const hone_tensor *exact)
{
    hone_tensor on_device[INPUTS], output = {0};
    for (int i = 0; i < INPUTS; i++) {
        size_t bytes = hone_tensor_bytes(&inputs[i]);
        on_device[i] = inputs[i];
        MUST(on_device[i].data = hone_memory_allocate(trial->target, bytes, &trial->error));
        MUST(hone_memory_write(trial->target, on_device[i].data, inputs[i].data, bytes, &trial->error));
    }
    hone_runner *runner = hone_runner_create(program, &trial->error);
    MUST(runner && hone_run(runner, on_device, &output, NULL, &trial->error));
    hone_tensor got = output;
    got.data = arena_allocate(trial->arena, hone_tensor_bytes(&got), 1);
    MUST(hone_memory_read(trial->target, got.data, output.data, hone_tensor_bytes(&got), &trial->error));
    hone_runner_free(runner);
    for (int i = 0; i < INPUTS; i++)
        hone_memory_free(trial->target, on_device[i].data);
    return worst_error(trial->arena, &got, exact);
}

static void expect_right(Trial *trial, int64_t n)
{
    int count;
    const hone_named_tensor *declared = hone_program_inputs(trial->programs[0], &count);
    hone_tensor inputs[INPUTS], exact = {0};
    for (int i = 0; i < INPUTS; i++) {
        inputs[i] = declared[i].tensor;
        for (int axis = 0; axis < inputs[i].rank; axis++)
            inputs[i].sizes[axis] = inputs[i].sizes[axis] == HINT ? n : inputs[i].sizes[axis];
        inputs[i].data = arena_allocate(trial->arena, hone_tensor_bytes(&inputs[i]), 1);
        hone_tensor_randomize(&inputs[i], i);
    }
    MUST(hone_program_exact(trial->programs[0], inputs, &exact, &trial->error));
    bool true_f32 = inputs->dtype == HONE_F32 && hone_target_describe(trial->target)->device == HONE_CPU;
    double allowed = true_f32 ? 2e-5 : inputs->dtype == HONE_BF16 ? 0.1 : 0.015;
    for (int i = 0; i < trial->count; i++) {
        double error = error_of(trial, trial->programs[i], inputs, &exact);
        cr_expect(error <= allowed, "%s\nwith %s and n = %d is off by %g", trial->label, trial->settings[i],
                  (int)n, error);
    }
}

static void expect_fused_and_right(Arena *parent, hone_device device, const char *architecture,
                                   const Case *cases, int count)
{
    for (const Case *problem = cases; problem < cases + count; problem++) {
        Arena *arena = arena_create(parent);
        Trial *trial = open_trial(arena, device, architecture, problem);
        int choice = attention_choice(trial);
        cr_expect_geq(choice, 0, "%s\nis not fused", trial->label);
        if (choice >= 0 && problem->every_value)
            add_settings(trial, choice);
        MUST(hone_build(trial->programs, trial->count, &trial->error));
        const int64_t values_of_n[] = {HINT, 2, 133};
        for (int i = 0; i < (strchr(problem->keys, 'n') ? COUNT_OF(values_of_n) : 1); i++)
            expect_right(trial, values_of_n[i]);
        arena_destroy(arena);
    }
}

ARENA_TEST(attention, takes_awkward_shapes_on_a_cpu)
{
    expect_fused_and_right(arena, HONE_CPU, NULL, SHAPES, COUNT_OF(SHAPES));
}

ARENA_TEST(attention, takes_narrower_vectors)
{
    if (processor_architecture("avx2")->is_present())
        expect_fused_and_right(arena, HONE_CPU, "avx2", &SHAPES[2], 1);
    expect_fused_and_right(arena, HONE_CPU, "portable", &SHAPES[2], 1);
}

ARENA_TEST(attention, keeps_each_forms_meaning_on_a_cpu)
{
    expect_fused_and_right(arena, HONE_CPU, NULL, FORMS, COUNT_OF(FORMS));
}

ARENA_TEST(attention, takes_awkward_shapes_on_a_gpu)
{
    need_gpu();
    expect_fused_and_right(arena, HONE_CUDA, NULL, SHAPES, COUNT_OF(SHAPES));
    expect_fused_and_right(arena, HONE_CUDA, NULL, DECODING, COUNT_OF(DECODING));
}

ARENA_TEST(attention, keeps_each_forms_meaning_on_a_gpu)
{
    need_gpu();
    expect_fused_and_right(arena, HONE_CUDA, NULL, FORMS, COUNT_OF(FORMS));
}

ARENA_TEST(attention, leaves_other_graphs_alone)
{
    for (int i = 0; i < COUNT_OF(NOT_ATTENTION); i++) {
        Trial *trial = open_trial(arena, HONE_CPU, NULL, &NOT_ATTENTION[i]);
        cr_expect_lt(attention_choice(trial), 0, "%s\nis fused", trial->label);
    }
}

ARENA_TEST(attention, has_a_text_form)
{
    Trial *trial = open_trial(arena, HONE_CPU, NULL, &(Case){"f32", USUAL, PRIMITIVE});
    const char *text = hone_program_text(trial->programs[0], HONE_STAGE_GRAPH, &trial->error);
    hone_model_free(trial->model);
    MUST(text && (trial->model = hone_model_parse(text, "printed", NULL, &trial->error)));
    add_program(trial, NULL, "the default");
    cr_expect_str_eq(hone_program_key(trial->programs[0]), hone_program_key(trial->programs[1]));
}

ARENA_TEST(attention, reads_a_joint_projection_and_feeds_the_next_without_copies)
{
    Trial *trial = open_trial(
        arena, HONE_CPU, NULL,
        &(Case){"f32", "2, 20, 48", "144, 48", "48, 48",
                "weight w: f32[144, 48] = normal(0, 1); weight u: f32[48, 48] = normal(0, 1)\n"
                "a, b, c = aten.unbind(aten.permute(aten.view(aten.linear(q, w), [2, 20, 3, 3, 16]), [2, 0, "
                "3, 1, 4]))\n"
                "output aten.linear(aten.reshape(aten.transpose(causal(a, b, c), 1, 2), shape(q)), u)"});
    const hone_facts *facts = hone_program_facts(trial->programs[0], &trial->error);
    MUST(facts);
    cr_expect_eq(facts->kernel_count, 3);
}
