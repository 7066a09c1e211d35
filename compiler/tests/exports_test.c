/* Real exports, on the interpreter, against what eager PyTorch returned for them.
 * harness/python/record_exports.py makes the files. */
#include <float.h>
#include <glob.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "import/safetensors.h"
#include "support/difference.h"
#include "support/protect.h"

static const double TOLERANCES[DTYPE_COUNT] = {
    [HONE_F16] = 2e-3, [HONE_BF16] = 2e-2, [HONE_F32] = 5e-5, [HONE_F64] = 1e-12};

typedef struct {
    const char *path;
    const hone_named_tensor *items;
    int count;
} Recording;

static const hone_tensor *recorded(Arena *arena, const Recording *recording, int call, const char *side,
                                   const char *name)
{
    const char *key = arena_printf(arena, "%d/%s/%s", call, side, name);
    LIST_EACH (entry, *recording)
        if (strcmp(entry->name, key) == 0)
            return &entry->tensor;
    return NULL;
}

static Tensor dense(const hone_tensor *tensor)
{
    return tensor_dense(tensor->data, tensor->dtype, tensor->rank, tensor->sizes);
}

/* Compares element by element, each relative to its own magnitude where that is above 1. */
static const char *relative_difference(Arena *arena, const Tensor *got, const Tensor *wanted)
{
    const char *difference = tensor_difference(arena, got, wanted, DBL_MAX);
    if (difference || !dtype_is_float(wanted->dtype))
        return difference;
    for (int64_t i = 0; i < tensor_count(wanted); i++) {
        double ours = tensor_element(got, i).real, theirs = tensor_element(wanted, i).real;
        if (isfinite(theirs) && !(fabs(ours - theirs) <= TOLERANCES[wanted->dtype] * fmax(fabs(theirs), 1)))
            return arena_printf(arena, "element %d is %.9g, not %.9g", (int)i, ours, theirs);
    }
    return NULL;
}

/* Returns how many of the recording's tensors the call used; 0 if it has no such call. */
static int check_call(Arena *arena, hone_program *program, hone_runner *runner, const Recording *recording,
                      int call)
{
    int input_count, output_count, given = 0;
    const hone_named_tensor *input_names = hone_program_inputs(program, &input_count);
    const hone_named_tensor *output_names = hone_program_outputs(program, &output_count);
    hone_tensor *inputs = NEW_ARRAY(arena, hone_tensor, input_count),
                *outputs = NEW_ARRAY(arena, hone_tensor, output_count);
    for (int i = 0; i < input_count; i++) {
        const hone_tensor *input = recorded(arena, recording, call, "in", input_names[i].name);
        if (!input && !input_names[i].tensor.data)
            return 0;
        inputs[i] = input ? *input : input_names[i].tensor;
        given += input != NULL;
    }
    hone_error error;
    cr_assert(hone_run(runner, inputs, outputs, NULL, &error), "%s: %s", recording->path, error.message);
    for (int i = 0; i < output_count; i++) {
        const hone_tensor *expected = recorded(arena, recording, call, "out", output_names[i].name);
        if (!expected)
            fail("%s: PyTorch has no %s", recording->path, output_names[i].name);
        Tensor got = dense(&outputs[i]), wanted = dense(expected);
        const char *difference = relative_difference(arena, &got, &wanted);
        cr_expect(!difference, "%s, call %d, %s: %s", recording->path, call, output_names[i].name,
                  difference);
    }
    return given + output_count;
}

static void check_export(Arena *arena, hone_target *target, const char *path)
{
    Recording recording = {path};
    recording.items = safetensors_read(arena, path, &recording.count);
    hone_error error;
    hone_model *model = hone_model_load(
        arena_printf(arena, "%.*s.pt2", (int)(strrchr(path, '.') - path), path), NULL, &error);
    hone_program *program = model ? hone_compile(model, target, NULL, NULL, &error) : NULL;
    hone_runner *runner = program ? hone_runner_create(program, &error) : NULL;
    cr_assert(runner, "%s: %s", path, error.message);
    int used = 0;
    for (int call = 0, count = 1; count > 0; call++, used += count)
        count = check_call(arena, program, runner, &recording, call);
    cr_expect_eq(used, recording.count, "%s: some recorded tensors were not compared", path);
    hone_runner_free(runner);
    hone_program_free(program);
    hone_model_free(model);
}

ARENA_TEST(exports, give_what_pytorch_gave)
{
    hone_error error;
    hone_target *target = hone_target_open(HONE_REFERENCE, NULL, 1, &error);
    cr_assert(target, "%s", error.message);
    char *folder = arena_printf(arena, "%s/compiler/tests/exports", HONE_SOURCE_DIR);
    cr_assert_eq(chdir(folder), 0); /* the checkout's path may hold characters that glob would read */
    glob_t found;
    cr_assert_eq(glob("*.safetensors", 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++)
        check_export(arena, target, found.gl_pathv[i]);
    globfree(&found);
    hone_target_free(target);
}
