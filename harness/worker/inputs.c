/* See inputs.h. */
#include "worker/inputs.h"

static const char GRADIENT_PREFIX[] = "grad_";

/* Copies the tensors that have data, and makes up the rest. */
static Tensors *fill_in(const hone_tensor *tensors, int count, hone_error *error)
{
    Tensors *inputs = tensors_allocate(NULL, tensors, count, error);
    for (int i = 0; inputs && i < count; i++) {
        if (tensors[i].data)
            memcpy(inputs->items[i].data, tensors[i].data, hone_tensor_bytes(&tensors[i]));
        else if (hone_dtype_is_float(tensors[i].dtype))
            hone_tensor_randomize(&inputs->items[i], (uint64_t)i + 1);
    }
    return inputs;
}

/* Gives each gradient among a step's inputs the sizes of its output, which may depend on the other inputs. */
static bool size_gradients(const hone_program *step, hone_tensor *tensors, hone_error *error)
{
    hone_program *forward = hone_program_pass(step, HONE_FORWARD);
    int first, count, output_count;
    hone_program_inputs(forward, &first);
    const hone_named_tensor *inputs = hone_program_inputs(step, &count);
    const hone_named_tensor *outputs = hone_program_outputs(forward, &output_count);
    g_autofree hone_tensor *results = g_new0(hone_tensor, (guint)output_count);
    if (!hone_program_exact(forward, tensors, results, error))
        return false;
    for (int i = first, output = 0; i < count; i++) {
        while (strcmp(outputs[output].name, inputs[i].name + strlen(GRADIENT_PREFIX)) != 0)
            output++;
        memcpy(tensors[i].sizes, results[output].sizes, sizeof tensors[i].sizes);
    }
    return true;
}

Tensors *inputs_make(const hone_program *program, const char *path, hone_error *error)
{
    int count;
    const hone_named_tensor *declared = hone_program_inputs(program, &count);
    g_autofree hone_tensor *tensors = g_new0(hone_tensor, (guint)count);
    for (int i = 0; i < count; i++)
        tensors[i] = declared[i].tensor;
    if (!path)
        return fill_in(tensors, count, error);
    g_autoptr(hone_tensor_file) file = hone_tensor_file_open(path, error);
    if (!file)
        return NULL;
    const hone_program *forward = hone_program_pass(program, HONE_FORWARD);
    hone_error ignored; /* matching the whole step says what is wrong */
    bool lacks_gradients = forward && hone_inputs_match(forward, file, path, tensors, &ignored);
    bool ready = lacks_gradients ? size_gradients(program, tensors, error)
                                 : hone_inputs_match(program, file, path, tensors, error);
    return ready ? fill_in(tensors, count, error) : NULL;
}
