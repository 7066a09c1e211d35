/* See calls.h. */
#include "support/calls.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "support/difference.h"

#define CHECKED(call) cr_assert(call, "%s", loaded->error.message)

typedef struct {
    hone_target *target;
    void *data;
} Memory;

static void free_memory(void *object)
{
    const Memory *memory = object;
    hone_memory_free(memory->target, memory->data);
}

static void free_loaded(void *object)
{
    const Loaded *loaded = object;
    hone_runner_free(loaded->runner);
    hone_program_free(loaded->program);
    hone_target_free(loaded->target);
}

void free_model(void *model)
{
    hone_model_free(model);
}

Loaded *loaded_create(Arena *arena, hone_device device, const char *statements)
{
    Loaded *loaded = NEW(arena, Loaded);
    hone_error *error = &loaded->error;
    loaded->arena = arena;
    hone_model *model =
        hone_model_parse(arena_printf(arena, "hone 1\ngraph main {\n%s\n}", statements), "test", NULL, error);
    CHECKED(model);
    arena_defer(arena, free_model, model);
    arena_defer(arena, free_loaded, loaded);
    CHECKED(loaded->target = hone_target_open(device, NULL, 0, error));
    CHECKED(loaded->program = hone_compile(model, loaded->target, NULL, NULL, error));
    hone_program_outputs(loaded->program, &loaded->output_count);
    loaded->outputs = NEW_ARRAY(arena, hone_tensor, loaded->output_count);
    loaded->runner = hone_runner_create(loaded->program, error);
    return loaded;
}

hone_tensor loaded_upload(Loaded *loaded, const Tensor *tensor)
{
    hone_tensor copy = {NULL, tensor->dtype, tensor->rank};
    memcpy(copy.sizes, tensor->sizes, sizeof copy.sizes);
    size_t bytes = hone_tensor_bytes(&copy);
    CHECKED(copy.data = hone_memory_allocate(loaded->target, bytes, &loaded->error));
    arena_defer(loaded->arena, free_memory,
                COPY_ARRAY(loaded->arena, (&(Memory){loaded->target, copy.data}), 1));
    CHECKED(hone_memory_write(loaded->target, copy.data, tensor->data, bytes, &loaded->error));
    return copy;
}

hone_tensor loaded_tensor(Loaded *loaded, const char *text)
{
    char *rest = arena_printf(loaded->arena, "%s", text);
    DType dtype = HONE_F32;
    cr_assert(dtype_from_name(strsep(&rest, "["), &dtype), "%s", text);
    int64_t sizes[MAX_RANK];
    int rank = 0;
    for (; *rest != ']'; rest += *rest == ',')
        sizes[rank++] = strtoll(rest, &rest, 10);
    Tensor wide = tensor_allocate(loaded->arena, HONE_F64, rank, sizes);
    bool listed = *++rest == '=';
    for (int64_t i = 0; i < tensor_count(&wide); i++)
        ((double *)wide.data)[i] = listed ? strtod(rest + 1, &rest) : (double)i;
    Tensor tensor = tensor_allocate(loaded->arena, dtype, rank, sizes);
    tensor_copy(&tensor, &wide);
    return loaded_upload(loaded, &tensor);
}

const Tensor *loaded_run(Loaded *loaded, const hone_tensor *inputs)
{
    if (!loaded->runner || !hone_run(loaded->runner, inputs, loaded->outputs, NULL, &loaded->error))
        return NULL;
    Tensor *copies = NEW_ARRAY(loaded->arena, Tensor, loaded->output_count);
    for (int i = 0; i < loaded->output_count; i++) {
        const hone_tensor *output = &loaded->outputs[i];
        copies[i] = tensor_allocate(loaded->arena, output->dtype, output->rank, output->sizes);
        CHECKED(hone_memory_read(loaded->target, copies[i].data, output->data, hone_tensor_bytes(output),
                                 &loaded->error));
    }
    return copies;
}

static void print_tensor(Text *text, const Tensor *tensor)
{
    text_add(text, "%s%s[", text->length ? " " : "", dtype_name(tensor->dtype));
    for (int axis = 0; axis < tensor->rank; axis++)
        text_add(text, "%s%" PRId64, axis ? "," : "", tensor->sizes[axis]);
    text_add(text, "]");
    for (int64_t i = 0; i < tensor_count(tensor); i++) {
        double value = scalar_cast(tensor_element(tensor, i), tensor->dtype, HONE_F64).real;
        text_add(text, value == value ? "%s%.9g" : "%snan", i ? "," : "=", value);
    }
}

const char *loaded_call(Loaded *loaded, const char *inputs)
{
    LIST(hone_tensor) tensors = {0};
    for (char *rest = arena_printf(loaded->arena, "%s", inputs); rest && *rest;)
        LIST_PUSH(loaded->arena, tensors, loaded_tensor(loaded, strsep(&rest, " ")));
    const Tensor *outputs = loaded_run(loaded, tensors.items);
    if (!outputs)
        return loaded->error.message;
    Text text = {loaded->arena};
    for (int i = 0; i < loaded->output_count; i++)
        print_tensor(&text, &outputs[i]);
    return text_string(&text);
}

LoadedList loaded_everywhere(Arena *arena, const char *statements)
{
    const hone_device devices[] = {HONE_REFERENCE, HONE_CPU, HONE_CUDA};
    hone_error error;
    hone_target *gpu = hone_target_open(HONE_CUDA, NULL, 0, &error);
    int count = COUNT_OF(devices) - !gpu;
    hone_target_free(gpu);
    LoadedList list = {0};
    for (int i = 0; i < count; i++)
        LIST_PUSH(arena, list, loaded_create(arena, devices[i], statements));
    return list;
}

static const char *device_name(const Loaded *loaded)
{
    return hone_target_describe(loaded->target)->name;
}

void expect_devices_agree(LoadedList devices, const Tensor *inputs, int count, double tolerance)
{
    const Tensor *wanted = NULL;
    LIST_EACH (each, devices) {
        Loaded *loaded = *each;
        hone_tensor *copies = NEW_ARRAY(loaded->arena, hone_tensor, count);
        for (int i = 0; i < count; i++)
            copies[i] = loaded_upload(loaded, &inputs[i]);
        const Tensor *got = loaded_run(loaded, copies);
        CHECKED(got);
        wanted = wanted ? wanted : got;
        for (int i = 0; i < loaded->output_count; i++) {
            const char *difference = tensor_difference(loaded->arena, &got[i], &wanted[i], tolerance);
            cr_expect(!difference, "on %s, output %d of %" PRId64 " elements: %s", device_name(loaded), i,
                      tensor_count(&got[i]), difference);
        }
    }
}

void expect_calls(Arena *arena, const char *statements, const char *const *calls)
{
    LoadedList devices = loaded_everywhere(arena, statements);
    LIST_EACH (loaded, devices) {
        for (const char *const *call = calls; *call; call += 2) {
            const char *got = loaded_call(*loaded, call[0]);
            cr_expect_str_eq(got, call[1], "on %s, %s\n gives %s\n not   %s", device_name(*loaded), call[0],
                             got, call[1]);
        }
    }
}
