/* See template_check.h. */
#include "support/template_check.h"

#include <assert.h>
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "cpu/processor.h"

enum { THREADS = 3, MOST_INPUTS = 4, MOST_SETTINGS = 16 };

typedef struct {
    Arena *arena;
    TemplateCheck check;
    hone_error error;
    hone_model *model;
    hone_target *target;
    int count;
    const char *settings[MOST_SETTINGS];
    hone_program *programs[MOST_SETTINGS];
} Trial;

static hone_program *compile(Trial *trial, const char *key, const char *value)
{
    hone_plan *plan = hone_plan_create(&trial->error);
    cr_assert(plan && (!key || hone_plan_set(plan, key, value, &trial->error)), "%s", trial->error.message);
    hone_program *program = hone_compile(trial->model, trial->target, NULL, plan, &trial->error);
    hone_plan_free(plan);
    cr_assert(program, "%s\n%s", trial->error.message, trial->check.graph);
    return program;
}

static bool has_word(Arena *arena, const char *text, const char *word)
{
    return strstr(arena_printf(arena, " %s ", text), arena_printf(arena, " %s ", word));
}

static bool has_new_word(Trial *trial, const char *setting)
{
    char *rest;
    for (char *word = strtok_r(arena_printf(trial->arena, "%s", setting), " ", &rest); word;
         word = strtok_r(NULL, " ", &rest)) {
        bool seen = false;
        for (int i = 0; i < trial->count; i++)
            seen |= has_word(trial->arena, trial->settings[i], word);
        if (!seen)
            return true;
    }
    return false;
}

static void consider(Trial *trial, const char *key, const char *setting)
{
    const TemplateCheck *check = &trial->check;
    if (!has_word(trial->arena, setting, check->template) ||
        (check->setting && !has_word(trial->arena, setting, check->setting)) ||
        (trial->count && !(check->every_value && has_new_word(trial, setting))))
        return;
    cr_assert_lt(trial->count, MOST_SETTINGS);
    trial->settings[trial->count] = arena_printf(trial->arena, "%s", setting);
    trial->programs[trial->count++] = compile(trial, key, setting);
}

static void choose_settings(Trial *trial)
{
    hone_program *program = compile(trial, NULL, NULL);
    int choice_count, count;
    const hone_choice *choices = hone_program_choices(program, &choice_count);
    for (int i = 0; i < choice_count; i++) {
        if (choices[i].tier != HONE_TIER_KERNEL)
            continue;
        consider(trial, choices[i].key, choices[i].value);
        const char *const *candidates = hone_program_candidates(program, i, &count, &trial->error);
        for (int j = 0; j < count; j++)
            consider(trial, choices[i].key, candidates[j]);
    }
    hone_program_free(program);
    cr_assert(trial->count, "%s does not apply to\n%s", trial->check.template, trial->check.graph);
}

static hone_tensor make_input(Trial *trial, hone_tensor tensor, int64_t size, int seed)
{
    for (int axis = 0; axis < tensor.rank; axis++)
        if (tensor.sizes[axis] == trial->check.hint)
            tensor.sizes[axis] = size;
    tensor.data = arena_allocate(trial->arena, hone_tensor_bytes(&tensor), 1);
    hone_tensor_randomize(&tensor, (uint64_t)seed);
    static const double SPECIAL[] = {INFINITY, NAN, -INFINITY, INFINITY};
    for (int i = 0; trial->check.special && i < COUNT_OF(SPECIAL); i++)
        hone_tensor_set(&tensor, (hone_tensor_count(&tensor) - 1) * i / (COUNT_OF(SPECIAL) - 1), 1,
                        &SPECIAL[i]);
    return tensor;
}

/* NaN if the two differ where either is not finite, or if nothing is finite. */
static double distance(const hone_tensor *got, const hone_tensor *exact)
{
    double error = 0, norm = 0;
    for (int64_t i = 0; i < hone_tensor_count(exact); i++) {
        double a = ((const float *)got->data)[i], b = ((const double *)exact->data)[i];
        if (isfinite(b)) {
            error += (a - b) * (a - b);
            norm += b * b;
        } else if (a != b && !(isnan(a) && isnan(b))) {
            return NAN;
        }
    }
    return sqrt(error / norm);
}

static void run_all(Trial *trial, int64_t size)
{
    int count;
    const hone_named_tensor *declared = hone_program_inputs(trial->programs[0], &count);
    cr_assert_leq(count, MOST_INPUTS);
    hone_tensor inputs[MOST_INPUTS], exact = {0};
    for (int i = 0; i < count; i++)
        inputs[i] = make_input(trial, declared[i].tensor, size, i + 1);
    cr_assert(hone_program_exact(trial->programs[0], inputs, &exact, &trial->error), "%s",
              trial->error.message);
    for (int i = 0; i < trial->count; i++) {
        hone_tensor got = exact;
        got.dtype = HONE_F32;
        got.data =
            memset(arena_allocate(trial->arena, hone_tensor_bytes(&got), 1), 0xff, hone_tensor_bytes(&got));
        hone_runner *runner = hone_runner_create(trial->programs[i], &trial->error);
        cr_assert(runner && hone_run(runner, inputs, &got, NULL, &trial->error), "%s", trial->error.message);
        hone_runner_free(runner);
        double error = distance(&got, &exact);
        cr_expect(error <= 1e-5, "%s on %s at size %d is off by %g for\n%s", trial->settings[i],
                  hone_target_describe(trial->target)->architecture, (int)size, error, trial->check.graph);
    }
}

void template_check(Arena *arena, TemplateCheck check)
{
    if (!processor_architecture(check.architecture)->is_present())
        return;
    Trial *trial = NEW(arena, Trial);
    *trial = (Trial){arena, check};
    const char *text = arena_printf(arena, "hone 1\ngraph check {\n%s\n}\n", check.graph);
    trial->model = hone_model_parse(text, check.template, NULL, &trial->error);
    cr_assert(trial->model, "%s", trial->error.message);
    trial->target = hone_target_open(HONE_CPU, check.architecture, THREADS, &trial->error);
    cr_assert(trial->target, "%s", trial->error.message);

    choose_settings(trial);
    cr_assert(hone_build(trial->programs, trial->count, &trial->error), "%s", trial->error.message);
    run_all(trial, check.hint);
    for (int i = 0; i < COUNT_OF(check.sizes) && check.sizes[i]; i++)
        run_all(trial, check.sizes[i]);

    for (int i = 0; i < trial->count; i++)
        hone_program_free(trial->programs[i]);
    hone_target_free(trial->target);
    hone_model_free(trial->model);
}

void template_check_everywhere(Arena *arena, const char *template, const char *graph)
{
    static const char *const ARCHITECTURES[] = {"avx512", "avx2", "portable"};
    for (int i = 0; i < COUNT_OF(ARCHITECTURES); i++)
        CHECK(template, graph, ARCHITECTURES[i]);
}

static const char *given(const char *text, const char *otherwise)
{
    return text ? text : otherwise;
}

const char *layer_text(Arena *arena, Layer layer)
{
    static const char *const ONES[] = {"1", "1, 1", "1, 1, 1"}, *const ZEROS[] = {"0", "0, 0", "0, 0, 0"};
    static const char *const INWARD[] = {"0, 2, 1", "0, 3, 1, 2", "0, 4, 1, 2, 3"};
    static const char *const OUTWARD[] = {"0, 2, 1", "0, 2, 3, 1", "0, 2, 3, 4, 1"};
    int last = -2; /* spatial axis */
    for (const char *c = layer.weights; *c; c++)
        last += *c == ',';
    assert(last >= 0 && last < COUNT_OF(ONES));
    const char *dtype = given(layer.dtype, "f32"), *before = given(layer.before, ZEROS[last]);
    Text text = {arena};
    text_line(&text, "%s\ninput x: %s[%s]", given(layer.sizes, ""), dtype, layer.input);
    text_line(&text, layer.weights_vary ? "input w: %s[%s]" : "weight w: %s[%s] = normal(0, 1)", dtype,
              layer.weights);
    text_line(&text, "weight bias: f32[shape(w)[0]] = normal(0, 1)");
    if (!layer.channels_first)
        text_line(&text, "x = permute(x, axes=[%s])", INWARD[last]);
    text_line(&text, "y = conv(x, w, step=[%s], before=[%s], after=[%s], dilation=[%s], groups=%d)",
              given(layer.step, ONES[last]), before, given(layer.after, before),
              given(layer.dilation, ONES[last]), MAX(1, layer.groups));
    text_line(&text, "y = aten.add(permute(y, axes=[%s]), bias)", OUTWARD[last]);
    text_line(&text, "output aten.%s(y)", given(layer.activation, "clone"));
    return text_string(&text);
}
