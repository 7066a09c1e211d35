/* The CUDA templates, through hone.h: free of spills anywhere, and right on a GPU. */
#include <math.h>
#include <string.h>

#include "base/map.h"
#include "support/gpu.h"
#include "support/protect.h"

/* `convolve` takes channels first and `convolve_last` channels last, which templates read in place. The
 * latter and `multiply` add a bias and a residual. `n` is dynamic. */
static const char DEFINITIONS[] =
    "hone 1\n"
    "def convolve(x, filter, step, before, after, dilation, groups) {\n"
    "    t = dtype(x)\n"
    "    count = 1\n"
    "    for extent in filter { count = count * extent }\n"
    "    weight flat: t[count] = normal(0, 1, fan=count // filter[0])\n"
    "    return conv(x, reshape(flat, sizes=filter), step=step, before=before, after=after, "
    "dilation=dilation,\n"
    "                groups=groups)\n"
    "}\n"
    "def finish(y) {\n"
    "    s = shape(y)\n"
    "    input residual: f32[s[-2], s[-1]]\n"
    "    weight bias: f32[s[-1]] = normal(0, 0.3)\n"
    "    return aten.add(aten.add(y, bias), aten.mul(residual, 0.3))\n"
    "}\n"
    "def convolve_last(x, filters, taps, step, pad, dilation, groups) {\n"
    "    y = convolve(permute(x, axes=[0, 3, 1, 2]), [filters, shape(x)[3] // groups, taps, taps], [step, "
    "step],\n"
    "                 [pad, pad], [pad, pad], [dilation, dilation], groups)\n"
    "    return finish(permute(y, axes=[0, 2, 3, 1]))\n"
    "}\n"
    "def pool(x, filters, taps, step, window, stride, pad) {\n"
    "    y = convolve(x, [filters, shape(x)[1], taps, taps], [step, step], [taps // 2, taps // 2],\n"
    "                 [taps // 2, taps // 2], [1, 1], 1)\n"
    "    weight bias: f32[filters, 1, 1] = normal(0, 0.3)\n"
    "    y = aten.max_pool2d(aten.add(y, bias), [window, window], [stride, stride], [pad, pad], "
    "ceil_mode=true)\n"
    "    return finish(permute(y, axes=[0, 2, 3, 1]))\n"
    "}\n"
    "def spike(x) { return aten.masked_fill(x, aten.gt(x, 3), inf) }\n"
    "def multiply(x, columns) {\n"
    "    t = dtype(x)\n"
    "    weight w: t[shape(x)[0], shape(x)[2], columns] = normal(0, 1, fan=shape(x)[2])\n"
    "    return finish(contract(x, w))\n"
    "}\n";

enum { HINT = 13, MAX_SETTINGS = 16, MAX_INPUTS = 3 };

typedef struct {
    const char *type, *precision;
    double tolerance; /* of any element, over the root mean square. Truncating to TF32 would exceed it */
} Arithmetic;

static const Arithmetic TF32 = {"f32", "high", 2e-3}, FLOAT32 = {"f32", "highest", 3e-5};
static const Arithmetic F16 = {"f16", "highest", 1e-4}, BF16 = {"bf16", "highest", 1e-4};

typedef struct {
    const Arithmetic *arithmetic;
    const char *template; /* that must be on offer */
    const char *sizes;    /* of the input x */
    const char *output;   /* or statements that end with one */
} Case;

static const Case CONVOLUTIONS[] = {
    {&TF32, "gemm", "2, 3, 45, 51", "output convolve(x, [64, 3, 7, 7], [2, 2], [3, 3], [3, 3], [1, 1], 1)"},
    {&F16, "gemm", "n, 3, 29, 31", "output convolve(x, [40, 3, 7, 7], [2, 2], [3, 3], [3, 3], [1, 1], 1)"},
    {&BF16, "gemm", "1, 1, 30, 33", "output convolve(x, [9, 1, 5, 6], [1, 4], [2, 1], [0, 3], [2, 1], 1)"},
    {&FLOAT32, "gemm", "3, 5, 300", "output convolve(x, [21, 5, 40], [3], [17], [2], [2], 1)"},
    {&TF32, "gemm", "2, 10, 6, 7, 8",
     "output convolve(x, [14, 5, 3, 2, 3], [1, 2, 1], [1, 0, 2], [1, 1, 0], [1, 1, 2], 2)"},
    {&F16, "gemm", "1, 8, 5, n, 6",
     "output convolve(x, [8, 8, 4, 3, 3], [1, 1, 1], [2, 1, 1], [1, 1, 1], [1, 1, 1], 1)"},
    {&TF32, "gemm", "1, 7, 7, 256", "output convolve_last(x, 200, 3, 1, 1, 1, 1)"},
    {&TF32, "gemm", "5, 55, 47, 32", "output convolve_last(x, 130, 3, 1, 1, 1, 1)"},
    {&BF16, "gemm", "n, 15, 14, 72", "output convolve_last(x, 99, 3, 2, 2, 2, 3)"},
    {&F16, "gemm", "3, 28, 28, 128", "output convolve_last(x, 256, 1, 2, 0, 1, 1)"},
    {&FLOAT32, "gemm", "2, 19, 23, 36", "output convolve_last(x, 70, 3, 1, 1, 1, 1)"},
    {&BF16, "depthwise", "n, 15, 17, 44", "output convolve_last(x, 44, 7, 1, 3, 1, 44)"},
    {&FLOAT32, "depthwise", "2, 21, 19, 27", "output convolve_last(spike(x), 27, 3, 2, 2, 2, 27)"},
    {&F16, "depthwise", "3, 50, 16",
     "output convolve(permute(x, axes=[0, 2, 1]), [16, 1, 4], [3], [3], [0], [1], 16)"},
    {&F16, "skinny", "3, 1, 1, 576", "output convolve_last(x, 146, 1, 1, 0, 1, 2)"},
};

static const Case PRODUCTS[] = {
    {&TF32, "gemm", "3, 67, 131", "output multiply(x, 45)"},
    {&FLOAT32, "gemm", "1, 33, 4100", "output multiply(x, 31)"},
    {&FLOAT32, "gemm", "1, 1500, 72", "output multiply(x, 1100)"},
    {&F16, "gemm", "1, 1300, 200", "output multiply(x, 1410)"},
    {&BF16, "gemm", "2, n, 520", "output multiply(map.abs(x), 264)"},
    {&TF32, "gemm", "4, 70, 64", "input y: t[4, n, 64]; output contract(x, permute(y, axes=[0, 2, 1]))"},
    {&BF16, "gemm", "4, 70, n", "input y: t[4, n, 50]; output permute(contract(x, y), axes=[0, 2, 1])"},
    {&F16, "gemm", "3, 40, 96", "input y: t[1, 96, 24]; output contract(x, expand(y, sizes=[3, 96, 24]))"},
    {&FLOAT32, "skinny", "1, 1, 2052", "output multiply(x, 1001)"},
    {&BF16, "skinny", "2, n, 4104", "output multiply(x, 37)"},
    {&F16, "skinny", "5, 3, 64", "input y: t[5, 100, 64]; output contract(x, permute(y, axes=[0, 2, 1]))"},
};

static const Case ON_HOPPER[] = {
    {&F16, "halo", "5, 14, 14, 128", "output convolve_last(x, 136, 3, 1, 1, 1, 1)"},
    {&TF32, "halo", "3, 7, 7, 256", "output convolve_last(x, 200, 3, 1, 1, 1, 1)"},
    {&BF16, "halo", "n, 29, 27, 72", "output convolve_last(x, 99, 3, 2, 1, 1, 1)"},
    {&F16, "halo", "2, 28, 28, 128", "output convolve_last(x, 64, 1, 2, 0, 1, 1)"},
    {&TF32, "halo", "1, 9, 301, 24", "output convolve_last(x, 72, 5, 1, 3, 2, 3)"},
    {&F16, "halo", "n, 3, 45, 51", "output convolve(x, [64, 3, 7, 7], [2, 2], [3, 3], [3, 3], [1, 1], 1)"},
    {&TF32, "halo", "2, 3, 45, 51", "output convolve(x, [40, 3, 7, 7], [2, 2], [3, 3], [3, 3], [1, 1], 1)"},
    {&BF16, "halo", "2, 10, 21, 19", "output convolve(x, [50, 5, 4, 2], [3, 1], [0, 2], [3, 0], [1, 1], 2)"},
    {&F16, "halo", "3, 40, 300", "output convolve(x, [33, 40, 9], [4], [7], [2], [1], 1)"},
    {&F16, "patch", "n, 3, 45, 51", "output convolve(x, [72, 3, 7, 7], [2, 2], [3, 3], [3, 3], [1, 1], 1)"},
    {&TF32, "patch", "2, 3, 21, 300", "output convolve(x, [27, 3, 3, 5], [1, 3], [0, 2], [2, 0], [1, 1], 1)"},
    {&BF16, "patch", "2, 1, 40, 64", "output convolve(x, [32, 1, 4, 4], [4, 4], [0, 0], [0, 0], [1, 1], 1)"},
    {&F16, "patch", "3, 3, 64, 72", "output pool(x, 64, 7, 2, 3, 2, 1)"},
    {&TF32, "patch", "n, 3, 37, 301", "output pool(x, 70, 7, 2, 3, 2, 1)"},
    {&BF16, "patch", "2, 7, 31, 150", "output pool(x, 20, 3, 1, 2, 2, 0)"},
    {&F16, "patch", "2, 3, 64, 72",
     "output convolve(spike(x), [64, 3, 7, 7], [2, 2], [3, 3], [3, 3], [1, 1], 1)"},
    {&TF32, "patch", "2, 3, 64, 72", "output pool(spike(x), 64, 7, 2, 3, 2, 1)"},
    {&F16, "halo", "2, 3, 64, 72",
     "output convolve(spike(x), [64, 3, 7, 7], [2, 2], [3, 3], [3, 3], [1, 1], 1)"},
    {&BF16, "halo", "3, 14, 14, 24", "output convolve_last(spike(x), 64, 3, 1, 1, 1, 1)"},
    {&TF32, "halo", "3, 67, 131", "output multiply(x, 45)"},
    {&BF16, "halo", "2, n, 512", "output multiply(map.abs(x), 264)"},
    {&F16, "halo", "1, 1300, 200", "output multiply(x, 1410)"},
    {&TF32, "halo", "4, 70, 64", "input y: t[4, n + 30, 64]; output contract(x, permute(y, axes=[0, 2, 1]))"},
    {&F16, "halo", "3, 40, 96", "input y: t[1, 96, 24]; output contract(x, expand(y, sizes=[3, 96, 24]))"},
};

/* Large enough for the tiles that use the most registers. */
static const Case LARGE[] = {
    {&TF32, "gemm", "16, 28, 28, 128", "output convolve_last(x, 128, 3, 1, 1, 1, 1)"},
    {&F16, "gemm", "16, 3, 224, 224", "output convolve(x, [64, 3, 7, 7], [2, 2], [3, 3], [3, 3], [1, 1], 1)"},
    {&FLOAT32, "gemm", "1, 2000, 512", "output multiply(x, 1000)"},
    {&BF16, "depthwise", "16, 56, 56, 96", "output convolve_last(x, 96, 7, 1, 3, 1, 96)"},
    {&BF16, "skinny", "1, 8, 4096", "output multiply(x, 1000)"},
};

/* ---- Programs ---- */

#define MUST(call) cr_assert(call, "%s: %s", sweep->label, sweep->error.message)

/* One case under its default plan, and then under other settings of its template. */
typedef struct {
    Arena *arena;
    hone_target *target;
    const Case *problem;
    const char *label;
    hone_model *model;
    hone_options *options;
    hone_program *programs[MAX_SETTINGS];
    const char *settings[MAX_SETTINGS];
    int count;
    hone_error error;
} Sweep;

static void add_program(Sweep *sweep, const char *key, const char *setting)
{
    hone_plan *plan = hone_plan_create(&sweep->error);
    MUST(plan && (!key || hone_plan_set(plan, key, setting, &sweep->error)));
    sweep->settings[sweep->count] = setting;
    MUST(sweep->programs[sweep->count++] =
             hone_compile(sweep->model, sweep->target, sweep->options, plan, &sweep->error));
    hone_plan_free(plan);
}

/* Notes a setting's words, such as "rows=64", and says whether any was new. */
static bool has_new_word(Map *seen, const char *setting)
{
    size_t known = seen->count;
    while (*setting) {
        size_t length = strcspn(setting, " ,");
        map_place(seen, setting, length);
        setting += length + (setting[length] != 0);
    }
    return seen->count > known;
}

/* Takes settings, the most promising first, until each value of each parameter has had its turn. */
static void add_settings(Sweep *sweep, int most)
{
    const char *template = sweep->problem->template;
    int choice_count = 0, count = 0;
    const hone_choice *choices = hone_program_choices(sweep->programs[0], &choice_count);
    Map seen = {sweep->arena};
    for (int choice = 0; choice < choice_count; choice++) {
        const char *const *settings =
            hone_program_candidates(sweep->programs[0], choice, &count, &sweep->error);
        for (int i = 0; settings && i < count && sweep->count < most; i++)
            if (strncmp(settings[i], template, strlen(template)) == 0 && has_new_word(&seen, settings[i]))
                add_program(sweep, choices[choice].key, settings[i]);
    }
    cr_expect_gt(sweep->count, 1, "%s: %s is not on offer", sweep->label, template);
}

static bool is_dynamic(const Case *problem)
{
    return strchr(problem->sizes, 'n') || strstr(problem->output, " n,") || strstr(problem->output, " n ");
}

static void close_sweep(void *object)
{
    Sweep *sweep = object;
    for (int i = 0; i < sweep->count; i++)
        hone_program_free(sweep->programs[i]);
    hone_options_free(sweep->options);
    hone_model_free(sweep->model);
    hone_target_free(sweep->target);
}

static Sweep *open_sweep(Arena *arena, const char *architecture, const Case *problem, int most)
{
    const Arithmetic *arithmetic = problem->arithmetic;
    Sweep *sweep = NEW(arena, Sweep);
    *sweep = (Sweep){arena, .problem = problem};
    sweep->label =
        arena_printf(arena, "input x: %s[%s]; %s", arithmetic->type, problem->sizes, problem->output);
    const char *size = is_dynamic(problem) ? arena_printf(arena, "size n in [1, 99] hint %d", HINT) : "";
    const char *text = arena_printf(arena, "%sgraph test {\n%s\nt = %s\n%s\n}\n", DEFINITIONS, size,
                                    arithmetic->type, sweep->label);
    MUST(sweep->target = hone_target_open(HONE_CUDA, architecture, 0, &sweep->error));
    MUST(sweep->model = hone_model_parse(text, "case", NULL, &sweep->error));
    MUST(sweep->options = hone_options_create(&sweep->error));
    MUST(hone_options_set(sweep->options, "matmul_precision", arithmetic->precision, &sweep->error));
    MUST(hone_options_set(sweep->options, "conv_precision", arithmetic->precision, &sweep->error));
    arena_defer(arena, close_sweep, sweep);
    add_program(sweep, NULL, "the default");
    add_settings(sweep, most);
    MUST(hone_build(sweep->programs, sweep->count, &sweep->error));
    return sweep;
}

static void expect_no_spills(Arena *arena, const char *architecture)
{
    need_cuda_build();
    for (int i = 0; i < COUNT_OF(LARGE); i++) {
        Sweep *sweep = open_sweep(arena, architecture, &LARGE[i], 3);
        for (int j = 0; j < sweep->count; j++) {
            const hone_facts *facts = hone_program_facts(sweep->programs[j], &sweep->error);
            MUST(facts);
            cr_expect(facts->kernel_count > 0 && facts->spills == 0, "%s: %s spills %d bytes", sweep->label,
                      sweep->settings[j], facts->spills);
        }
    }
}

ARENA_TEST(cuda_templates, do_not_spill_on_sm_80)
{
    expect_no_spills(arena, "sm_80");
}

ARENA_TEST(cuda_templates, do_not_spill_on_sm_90a)
{
    expect_no_spills(arena, "sm_90a");
}

/* ---- Results ---- */

/* Random inputs on the GPU, the exact answer, and room for a program's. */
typedef struct {
    hone_tensor inputs[MAX_INPUTS], output, exact;
    int input_count;
} Trial;

static hone_tensor uploaded(Sweep *sweep, hone_tensor tensor)
{
    void *host = tensor.data;
    MUST(tensor.data = hone_memory_allocate(sweep->target, hone_tensor_bytes(&tensor), &sweep->error));
    MUST(hone_memory_write(sweep->target, tensor.data, host, hone_tensor_bytes(&tensor), &sweep->error));
    return tensor;
}

static Trial open_trial(Sweep *sweep, int64_t n)
{
    Trial trial = {0};
    hone_tensor host[MAX_INPUTS];
    const hone_named_tensor *inputs = hone_program_inputs(sweep->programs[0], &trial.input_count);
    for (int i = 0; i < trial.input_count; i++) {
        host[i] = inputs[i].tensor;
        for (int axis = 0; axis < host[i].rank; axis++)
            host[i].sizes[axis] = host[i].sizes[axis] == HINT ? n : host[i].sizes[axis];
        host[i].data = arena_allocate(sweep->arena, hone_tensor_bytes(&host[i]), 1);
        hone_tensor_randomize(&host[i], i);
        trial.inputs[i] = uploaded(sweep, host[i]);
    }
    MUST(hone_program_exact(sweep->programs[0], host, &trial.exact, &sweep->error));
    trial.output = trial.exact;
    trial.output.dtype = HONE_F32;
    trial.output = uploaded(sweep, trial.output);
    return trial;
}

static void close_trial(Sweep *sweep, const Trial *trial)
{
    for (int i = 0; i < trial->input_count; i++)
        hone_memory_free(sweep->target, trial->inputs[i].data);
    hone_memory_free(sweep->target, trial->output.data);
}

/* The output starts as NaN. */
static float *run_once(Sweep *sweep, hone_runner *runner, Trial *trial, Arena *arena)
{
    size_t bytes = hone_tensor_bytes(&trial->output);
    float *found = memset(arena_allocate(arena, bytes, 1), 0xff, bytes);
    MUST(hone_memory_write(sweep->target, trial->output.data, found, bytes, &sweep->error));
    MUST(hone_run(runner, trial->inputs, &trial->output, NULL, &sweep->error));
    MUST(hone_memory_read(sweep->target, found, trial->output.data, bytes, &sweep->error));
    return found;
}

static void expect_right(Sweep *sweep, Trial *trial, int setting)
{
    Arena *arena = arena_create(sweep->arena);
    hone_runner *runner = hone_runner_create(sweep->programs[setting], &sweep->error);
    MUST(runner);
    const float *found = run_once(sweep, runner, trial, arena),
                *again = run_once(sweep, runner, trial, arena);
    hone_runner_free(runner);

    const double *exact = trial->exact.data;
    int64_t count = hone_tensor_count(&trial->exact), wrong = 0, varying = 0, first = 0;
    double squares = 0;
    for (int64_t i = 0; i < count; i++)
        squares += isfinite(exact[i]) ? exact[i] * exact[i] : 0;
    double allowed = sweep->problem->arithmetic->tolerance * sqrt(squares / (double)count);
    for (int64_t i = 0; i < count; i++) {
        bool same = found[i] == exact[i] || (isnan(found[i]) && isnan(exact[i]));
        if (!same && !(fabs(found[i] - exact[i]) <= allowed) && wrong++ == 0)
            first = i;
        varying += found[i] != again[i] && !(isnan(found[i]) && isnan(again[i]));
    }
    cr_expect(!wrong && !varying, "%s: with %s, %ld of %ld are wrong and %ld vary; [%ld] is %g, not %g",
              sweep->label, sweep->settings[setting], (long)wrong, (long)count, (long)varying, (long)first,
              found[first], exact[first]);
    arena_destroy(arena);
}

static void expect_all_right(Arena *parent, const Case *cases, int count)
{
    need_gpu();
    for (int i = 0; i < count; i++) {
        Arena *arena = arena_create(parent);
        Sweep *sweep = open_sweep(arena, NULL, &cases[i], MAX_SETTINGS);
        const int64_t values_of_n[] = {HINT, 1, 40};
        for (int j = 0; j < (is_dynamic(&cases[i]) ? COUNT_OF(values_of_n) : 1); j++) {
            Trial trial = open_trial(sweep, values_of_n[j]);
            for (int setting = 0; setting < sweep->count; setting++)
                expect_right(sweep, &trial, setting);
            close_trial(sweep, &trial);
        }
        arena_destroy(arena);
    }
}

ARENA_TEST(cuda_templates, convolve_rightly)
{
    expect_all_right(arena, CONVOLUTIONS, COUNT_OF(CONVOLUTIONS));
}

ARENA_TEST(cuda_templates, multiply_rightly)
{
    expect_all_right(arena, PRODUCTS, COUNT_OF(PRODUCTS));
}

ARENA_TEST(cuda_templates, are_right_on_hopper)
{
    need_gpu();
    hone_error error;
    hone_target *target = hone_target_open(HONE_CUDA, NULL, 0, &error);
    cr_assert(target, "%s", error.message);
    bool hopper = strcmp(hone_target_describe(target)->architecture, "sm_90a") == 0;
    hone_target_free(target);
    if (!hopper)
        cr_skip_test("this GPU has no wgmma");
    expect_all_right(arena, ON_HOPPER, COUNT_OF(ON_HOPPER));
}
