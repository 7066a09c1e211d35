/* `hone run`. The outputs are written last, so a refusal leaves no file. */
#include "cli/commands.h"
#include "common/tensors.h"

#include <math.h>

static Tensors *load_inputs(const Compiled *compiled, const char *path, hone_error *error)
{
    int count;
    const hone_named_tensor *wanted = hone_program_inputs(compiled->program, &count);
    g_autofree hone_tensor *inputs = g_new0(hone_tensor, (guint)count);
    for (int i = 0; i < count && !path; i++) {
        inputs[i] = wanted[i].tensor;
        if (!inputs[i].data) {
            refuse(error, "the model takes inputs, such as %s: give them with --inputs FILE", wanted[i].name);
            return NULL;
        }
    }
    g_autoptr(hone_tensor_file) file = path ? hone_tensor_file_open(path, error) : NULL;
    if (path && (!file || !hone_inputs_match(compiled->program, file, path, inputs, error)))
        return NULL;
    return tensors_clone(compiled->target, NULL, inputs, count, error);
}

static bool call(hone_target *target, hone_runner *runner, const Tensors *inputs, Tensors *outputs, int times,
                 hone_error *error)
{
    for (int i = 0; i < times; i++) {
        for (int output = 0; output < outputs->count; output++)
            outputs->items[output].data = NULL; /* the runner provides the memory */
        if (!hone_run(runner, inputs->items, outputs->items, NULL, error))
            return false;
    }
    return hone_target_synchronize(target, error);
}

/* Returns the outputs in host memory. The first call also loads and warms, so it is not timed. */
static Tensors *run(const Compiled *compiled, const Tensors *inputs, int repeat, double *call_us,
                    hone_error *error)
{
    g_autoptr(hone_runner) runner = hone_runner_create(compiled->program, error);
    Tensors outputs = {compiled->target};
    hone_program_outputs(compiled->program, &outputs.count);
    g_autofree hone_tensor *items = g_new0(hone_tensor, outputs.count);
    outputs.items = items;
    if (!runner || !call(compiled->target, runner, inputs, &outputs, 1, error))
        return NULL;
    double start = clock_seconds();
    if (!call(compiled->target, runner, inputs, &outputs, repeat - 1, error))
        return NULL;
    *call_us = repeat > 1 ? 1e6 * (clock_seconds() - start) / (repeat - 1) : NAN;
    return tensors_clone(NULL, compiled->target, items, outputs.count, error);
}

static bool save_outputs(const hone_program *program, const Tensors *outputs, const char *path,
                         hone_error *error)
{
    int count;
    const hone_named_tensor *declared = hone_program_outputs(program, &count);
    g_autofree hone_named_tensor *named = g_new(hone_named_tensor, count);
    for (int i = 0; i < count; i++)
        named[i] = (hone_named_tensor){declared[i].name, outputs->items[i]};
    return hone_tensor_file_save(path, named, count, error);
}

ExitStatus command_run(const Arguments *arguments, hone_error *error)
{
    if (g_strv_length((char **)arguments_list(arguments, FLAG_INPUTS)) > 1)
        return usage_error(error, "give all the inputs in one file");
    g_auto(Compiled) compiled = {0};
    if (!setup_compile(&compiled, arguments, error))
        return EXIT_FAILED;
    int repeat = (int)arguments_number(arguments, FLAG_REPEAT, 1);
    double call_us = NAN;
    const char *path = arguments_text(arguments, FLAG_OUTPUTS);
    g_autoptr(Tensors) inputs = load_inputs(&compiled, arguments_text(arguments, FLAG_INPUTS), error);
    g_autoptr(Tensors) outputs = inputs ? run(&compiled, inputs, repeat, &call_us, error) : NULL;
    if (!outputs || !save_outputs(compiled.program, outputs, path, error))
        return EXIT_FAILED;

    compiled_announce(&compiled);
    if (repeat > 1)
        say("%d calls; after the first, %s each", repeat, duration_format(call_us).text);
    if (arguments_have(arguments, FLAG_JSON)) {
        json_t *summary = compiled_json(&compiled);
        json_object_set_new(summary, "outputs", json_text(path));
        json_object_set_new(summary, "calls", json_integer(repeat));
        json_object_set_new(summary, "call_us", json_number(call_us));
        json_print(summary);
    }
    return EXIT_DONE;
}
