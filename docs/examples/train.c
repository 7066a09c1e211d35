/* Trains a model on the CPU by gradient descent, on one batch, and prints the loss of each step.
 *
 *     train MODEL BATCH.safetensors STEPS RATE
 *
 * The model's first output is its loss: one float32 number. Its parameters are float32. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "hone.h"

typedef struct {
    const hone_named_tensor *names;
    hone_tensor *tensors;
    int count;
} Ports;

static hone_error error;

static void need(bool holds)
{
    if (holds)
        return;
    fprintf(stderr, "train: %s\n", error.message);
    exit(EXIT_FAILURE);
}

static void *allocate(size_t bytes)
{
    void *memory = calloc(1, bytes + 1);
    snprintf(error.message, sizeof error.message, "out of memory");
    need(memory);
    return memory;
}

static Ports ports_of(const hone_program *step, const hone_named_tensor *(*list)(const hone_program *, int *))
{
    Ports ports;
    ports.names = list(step, &ports.count);
    ports.tensors = allocate((size_t)ports.count * sizeof *ports.tensors);
    return ports;
}

/* The position of the tensor whose name is `prefix` and then `name`; -1 if there is none. */
static int find(const hone_named_tensor *tensors, int count, const char *prefix, const char *name)
{
    size_t length = strlen(prefix);
    for (int i = 0; i < count; i++)
        if (strncmp(tensors[i].name, prefix, length) == 0 && strcmp(tensors[i].name + length, name) == 0)
            return i;
    return -1;
}

/* The batch, copies of the model's parameters and buffers, and 1 as the loss's own gradient. */
static void fill_inputs(Ports inputs, const hone_tensor_file *batch)
{
    int count;
    const hone_named_tensor *entries = hone_tensor_file_entries(batch, &count);
    for (int i = 0; i < inputs.count; i++) {
        int entry = find(entries, count, "", inputs.names[i].name);
        hone_tensor first = entry >= 0 ? entries[entry].tensor : inputs.names[i].tensor;
        inputs.tensors[i] = first;
        inputs.tensors[i].data = allocate(hone_tensor_bytes(&first));
        snprintf(error.message, sizeof error.message, "the batch lacks %s", inputs.names[i].name);
        need(first.data || strncmp(inputs.names[i].name, "grad_", strlen("grad_")) == 0);
        if (first.data)
            memcpy(inputs.tensors[i].data, first.data, hone_tensor_bytes(&first));
        else if (strcmp(inputs.names[i].name, "grad_output_0") == 0)
            hone_tensor_set(&inputs.tensors[i], 0, 1, &(double){1});
    }
}

/* Moves each parameter against its gradient, and writes back the buffers that the step changed. */
static void update(Ports inputs, Ports outputs, float rate)
{
    for (int i = 0; i < inputs.count; i++) {
        const hone_tensor *tensor = &inputs.tensors[i];
        if (!inputs.names[i].tensor.data)
            continue;
        int written = find(outputs.names, outputs.count, "", inputs.names[i].name);
        int gradient = find(outputs.names, outputs.count, "grad_", inputs.names[i].name);
        if (written >= 0)
            memcpy(tensor->data, outputs.tensors[written].data, hone_tensor_bytes(tensor));
        if (gradient < 0)
            continue;
        snprintf(error.message, sizeof error.message, "%s is not float32", inputs.names[i].name);
        need(tensor->dtype == HONE_F32);
        float *values = tensor->data;
        const float *slopes = outputs.tensors[gradient].data;
        for (int64_t k = 0, count = hone_tensor_count(tensor); k < count; k++)
            values[k] -= rate * slopes[k];
    }
}

static void train(hone_program *step, const hone_tensor_file *batch, long steps, float rate)
{
    Ports inputs = ports_of(step, hone_program_inputs), outputs = ports_of(step, hone_program_outputs);
    snprintf(error.message, sizeof error.message, "the model's first output must be one number");
    need(outputs.count > 0 && hone_tensor_count(&outputs.names[0].tensor) == 1);
    fill_inputs(inputs, batch);
    hone_runner *runner = hone_runner_create(step, &error);
    need(runner);
    for (long i = 0; i < steps; i++) {
        need(hone_run(runner, inputs.tensors, outputs.tensors, NULL, &error));
        double loss;
        hone_tensor_get(&outputs.tensors[0], 0, 1, &loss);
        printf("%.9g\n", loss);
        update(inputs, outputs, rate);
    }
    hone_runner_free(runner);
    for (int i = 0; i < inputs.count; i++)
        free(inputs.tensors[i].data);
    free(inputs.tensors);
    free(outputs.tensors);
}

int main(int argc, char **argv)
{
    snprintf(error.message, sizeof error.message, "usage: train MODEL BATCH.safetensors STEPS RATE");
    need(argc == 5);
    hone_model *model = hone_model_load(argv[1], NULL, &error);
    need(model);
    hone_tensor_file *batch = hone_tensor_file_open(argv[2], &error);
    need(batch);
    hone_target *target = hone_target_open(HONE_CPU, NULL, 0, &error);
    need(target);
    hone_options *options = hone_options_create(&error);
    need(options && hone_options_set(options, "train", "true", &error));
    hone_program *step = hone_compile(model, target, options, NULL, &error);
    need(step);
    train(step, batch, strtol(argv[3], NULL, 10), strtof(argv[4], NULL));
    hone_program_free(step);
    hone_options_free(options);
    hone_target_free(target);
    hone_tensor_file_free(batch);
    hone_model_free(model);
    return EXIT_SUCCESS;
}
