/* Calling a text graph through hone.h, with tensors written as text.
 *
 * "f32[2,3]=1,2,3,4,5,6" is a tensor, and so is "f32[2,3]", which counts up from 0. A blank separates two. */
#ifndef HONE_TESTS_CALLS_H
#define HONE_TESTS_CALLS_H

#include "base/tensor.h"
#include "support/protect.h"

typedef struct {
    Arena *arena; /* which frees the rest */
    hone_target *target;
    hone_program *program;
    hone_runner *runner;
    hone_tensor *outputs; /* as the last call left them */
    int output_count;
    hone_error error;
} Loaded;

void free_model(void *model); /* for arena_defer */

/* Compiles a graph's statements. `runner` stays NULL, with the cause in `error`, if it cannot be loaded. */
Loaded *loaded_create(Arena *arena, hone_device device, const char *statements);

/* A copy of a dense tensor in the target's memory. */
hone_tensor loaded_upload(Loaded *loaded, const Tensor *tensor);
hone_tensor loaded_tensor(Loaded *loaded, const char *text);

/* Copies of the outputs in host memory, or NULL if the call is refused. */
const Tensor *loaded_run(Loaded *loaded, const hone_tensor *inputs);

/* The outputs as text, or the message with which the call is refused. */
const char *loaded_call(Loaded *loaded, const char *inputs);

typedef LIST(Loaded *) LoadedList;

/* On the interpreter, the CPU, and the GPU if there is one. */
LoadedList loaded_everywhere(Arena *arena, const char *statements);

/* Each device's outputs must be the interpreter's. */
void expect_devices_agree(LoadedList devices, const Tensor *inputs, int count, double tolerance);

/* `calls` has inputs and what loaded_call must give for them, in turn, up to a NULL. One runner on each
 * device makes them all. */
void expect_calls(Arena *arena, const char *statements, const char *const *calls);
#define EXPECT_CALLS(statements, ...) expect_calls(arena, statements, (const char *[]){__VA_ARGS__, NULL})

#endif
