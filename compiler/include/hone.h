/* libhone: loads a model, compiles it for a target under a plan, and runs it.
 *
 * Compilation is a pure function of (model, target, options, plan): nothing here times a kernel or
 * reads stored results. A program lists the choices that it made, so that a tuner can try others.
 *
 * A call that can fail returns NULL or false and describes the cause in `error`. Strings and arrays
 * that a call returns belong to the object that it was asked of. An object must outlive whatever
 * was made from it: model and target, then program, then piece or runner. A model or target may be
 * compiled by several threads at once; any other object serves one thread at a time. */
#ifndef HONE_H
#define HONE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    char message[4096];
} hone_error;

const char *hone_version(void);

/* A digest of the code generator and its templates. Times measured under another one are void. */
const char *hone_generator_digest(void);

/* ---- Tensors ---- */

enum { HONE_MAX_RANK = 16 };

typedef enum {
    HONE_BOOL,
    HONE_U8,
    HONE_I8,
    HONE_I16,
    HONE_I32,
    HONE_I64,
    HONE_F16,
    HONE_BF16,
    HONE_F32,
    HONE_F64,
    /* These are only stored, moved and cast. */
    HONE_F8_E4M3FN,
    HONE_F8_E5M2,
    HONE_F8_E4M3FNUZ,
    HONE_F8_E5M2FNUZ,
    HONE_F8_E8M0FNU,
} hone_dtype;

/* Dense and row-major. On a GPU, `data` must be a multiple of 16. */
typedef struct {
    void *data;
    hone_dtype dtype;
    int rank;
    int64_t sizes[HONE_MAX_RANK];
} hone_tensor;

const char *hone_dtype_name(hone_dtype dtype);
bool hone_dtype_is_float(hone_dtype dtype);
int64_t hone_tensor_count(const hone_tensor *tensor);
size_t hone_tensor_bytes(const hone_tensor *tensor);

/* Convert `count` elements of a tensor in host memory, from element `first`, to and from double. */
void hone_tensor_get(const hone_tensor *tensor, int64_t first, int64_t count, double *values);
void hone_tensor_set(const hone_tensor *tensor, int64_t first, int64_t count, const double *values);

/* Fills a floating-point tensor in host memory with seeded standard normal values. */
void hone_tensor_randomize(const hone_tensor *tensor, uint64_t seed);

typedef struct {
    const char *name;
    hone_tensor tensor;
} hone_named_tensor;

/* A safetensors file. Saving is atomic: the file appears whole or not at all. */
typedef struct hone_tensor_file hone_tensor_file;
hone_tensor_file *hone_tensor_file_open(const char *path, hone_error *error);
const hone_named_tensor *hone_tensor_file_entries(const hone_tensor_file *file, int *count);
void hone_tensor_file_free(hone_tensor_file *file);
bool hone_tensor_file_save(const char *path, const hone_named_tensor *tensors, int count, hone_error *error);

/* ---- Models ---- */

typedef struct hone_model hone_model;

/* Loads a .pt2 archive or a text graph. `graph` names one of a text file's graphs, and may be NULL
 * when there is only one. */
hone_model *hone_model_load(const char *path, const char *graph, hone_error *error);

/* The same for a text graph in memory. `label` stands for it in messages. */
hone_model *hone_model_parse(const char *text, const char *label, const char *graph, hone_error *error);
void hone_model_free(hone_model *model);

/* Calls `visit` for each graph of a text file, without building it. `properties` holds the graph's
 * key=value annotations and ends with NULL. */
typedef void hone_graph_visitor(void *data, const char *graph, const char *const *properties);
bool hone_model_list(const char *path, hone_graph_visitor *visit, void *data, hone_error *error);

/* The model as a text graph. */
const char *hone_model_text(hone_model *model, hone_error *error);

/* ---- Graph passes. Each gives a new model with the same results, which the old one must outlive. ---- */

typedef struct {
    const char *op;     /* as a text graph spells it: conv, map.add, reduce.sum, ... */
    const char *origin; /* the model's op that it came from, or "" */
} hone_node;

typedef bool hone_node_test(void *data, const hone_node *node);

/* Inlines calls, merges equal nodes, folds literals and drops what has no effect. */
hone_model *hone_model_simplify(const hone_model *model, hone_error *error);

/* Follows each view with a copy, so that its users read memory of its own. */
hone_model *hone_model_copy_views(const hone_model *model, hone_error *error);

/* Adds an assertion for each finite bound of each dynamic size. */
hone_model *hone_model_assert_ranges(const hone_model *model, hone_error *error);

/* Moves the nodes into consecutive calls, with a new one at each node that passes the test. Inputs, and
 * nodes that read a size from data, stay outside. */
hone_model *hone_model_split(const hone_model *model, hone_node_test *starts, void *data, hone_error *error);

/* Moves the nodes that pass the test into the fewest calls that form no cycle with the other nodes. */
hone_model *hone_model_partition(const hone_model *model, hone_node_test *supported, void *data,
                                 hone_error *error);

/* Inlines the outermost calls. After a split, that gives exactly the original text. */
hone_model *hone_model_inline(const hone_model *model, hone_error *error);

/* ---- Targets ---- */

typedef enum { HONE_CPU, HONE_CUDA, HONE_REFERENCE } hone_device;
typedef struct hone_target hone_target;

typedef struct {
    hone_device device;
    const char *name;         /* of the processor or GPU */
    const char *architecture; /* avx512, avx2, portable, sm_80, sm_90a, ... */
    const char *compiler;     /* its name and version */
    const char *driver;       /* the CUDA driver's version, or "" */
    int threads;              /* CPU threads that run kernels; 1 on a GPU */
    int64_t cache_bytes;      /* of the last level of cache */
} hone_target_info;

/* With a NULL `architecture` the target is this machine's, and opening fails if the device does not
 * work. A named architecture can always be compiled for, and runs where this machine supports it.
 * Zero `threads` means every core that the process may use. */
hone_target *hone_target_open(hone_device device, const char *architecture, int threads, hone_error *error);
const hone_target_info *hone_target_describe(const hone_target *target);
void hone_target_free(hone_target *target);

/* Memory that the target's kernels can use. Copies wait for all earlier work on the device. */
void *hone_memory_allocate(hone_target *target, size_t bytes, hone_error *error);
void hone_memory_free(hone_target *target, void *memory);
bool hone_memory_write(hone_target *target, void *to, const void *from, size_t bytes, hone_error *error);
bool hone_memory_read(hone_target *target, void *to, const void *from, size_t bytes, hone_error *error);
bool hone_target_synchronize(hone_target *target, hone_error *error);

/* Calls `function` once on each of a CPU target's threads, and waits. Thread 0 is the caller. */
void hone_target_each_thread(hone_target *target, void (*function)(void *data, int thread), void *data);

/* ---- Options and plans ---- */

typedef struct hone_options hone_options;
hone_options *hone_options_create(hone_error *error);
bool hone_options_set(hone_options *options, const char *key, const char *value, hone_error *error);

/* The value in force, set or default; NULL for an unknown key. */
const char *hone_options_get(const hone_options *options, const char *key);

/* The options that differ from their defaults, as "key=value key=value" in a fixed order. */
const char *hone_options_text(const hone_options *options);
void hone_options_free(hone_options *options);

/* A plan maps the keys of choices to values. A choice that it does not mention takes its default. */
typedef struct hone_plan hone_plan;
hone_plan *hone_plan_create(hone_error *error);
hone_plan *hone_plan_parse(const char *text, const char *label, hone_error *error);
hone_plan *hone_plan_load(const char *path, hone_error *error);
bool hone_plan_set(hone_plan *plan, const char *key, const char *value, hone_error *error);
const char *hone_plan_get(const hone_plan *plan, const char *key);
const char *hone_plan_text(hone_plan *plan, hone_error *error);
void hone_plan_free(hone_plan *plan);

/* ---- Programs ---- */

typedef struct hone_program hone_program;

/* Generates a program's source. `options` and `plan` may be NULL, and are not kept. A plan's entry
 * whose key the program lacks is ignored; one whose value is not legal is an error. */
hone_program *hone_compile(const hone_model *model, hone_target *target, const hone_options *options,
                           const hone_plan *plan, hone_error *error);
void hone_program_free(hone_program *program);

/* Runs the C or CUDA compiler, in parallel, on whatever the kernel cache lacks for these programs,
 * which share a target. A program that fails does not keep the others from being built. */
bool hone_build(hone_program *const *programs, int count, hone_error *error);

/* Identifies the problem: its ops, types and sizes, but no names, weights or options. */
const char *hone_program_key(const hone_program *program);

/* Inputs and outputs. A dynamic size is given as its example value. Data is NULL, but for that of a parameter
 * or of a buffer that the model writes to, which is its value in the model: in host memory, and not to be
 * written. */
const hone_named_tensor *hone_program_inputs(const hone_program *program, int *count);
const hone_named_tensor *hone_program_outputs(const hone_program *program, int *count);

typedef enum {
    HONE_STAGE_GRAPH,
    HONE_STAGE_LOOPS,
    HONE_STAGE_PROGRAM,
    HONE_STAGE_SOURCE,
    HONE_STAGE_FUSION, /* each kernel, and why it is apart from those that it reads */
} hone_stage;
const char *hone_program_text(hone_program *program, hone_stage stage, hone_error *error);

typedef struct {
    const char *name;    /* its symbol, as a profiler shows it */
    const char *origins; /* the model's ops that it computes */
    const char *choice;  /* the key of the kernel choice that made it */
    int registers;       /* per thread on CUDA; -1 on a CPU */
    int spills;          /* spill-store bytes on CUDA; spill instructions inside loops on a CPU */
    bool over_limit;     /* it has more of them than max_spills */
} hone_kernel;

typedef struct {
    const char *key;            /* see hone_program_key */
    const char *source_digest;  /* of all generated source */
    const hone_kernel *kernels; /* launched in each call, in order */
    int kernel_count;
    int views;            /* buffers that are slices of another buffer */
    int spills;           /* summed over the kernels */
    int planned_choices;  /* choices that the plan made; the rest took their defaults */
    int64_t peak_bytes;   /* packed weights, intermediates and outputs, at the example sizes */
    double flops;         /* of matrix products and convolutions, computed directly */
    double bytes;         /* least traffic: each input, weight and output once */
    hone_dtype precision; /* the narrowest floating-point type that it multiplies or rounds in */
    bool tf32;            /* whether some float32 product may be computed in TF32 */

    /* Of a training step: the names of the values that the backward pass takes from the forward pass, and
     * their bytes, but for those of parameters and static inputs. */
    const char *const *saved;
    int saved_count;
    int64_t saved_bytes;
} hone_facts;

/* Builds the program if need be, since spills come from the compiler. */
const hone_facts *hone_program_facts(hone_program *program, hone_error *error);

/* ---- Choices ---- */

typedef enum {
    HONE_TIER_GRAPH,  /* what a training step saves for its backward pass; the other tiers depend on it */
    HONE_TIER_REGION, /* how a region's values are stored and grouped into kernels */
    HONE_TIER_KERNEL, /* a kernel's template and parameters; these depend on the region tier */
} hone_tier;

typedef struct {
    hone_tier tier;
    const char *key;     /* equal for equal problems, in any model */
    const char *summary; /* a line for people, such as "conv f32[1,64,56,56] ..." */
    const char *value;   /* the one in force */
    const char *default_value;
    int uses; /* how many times the problem occurs in the program */
} hone_choice;

/* Each distinct choice once, in the order of the tiers. */
const hone_choice *hone_program_choices(const hone_program *program, int *count);

/* The legal values of a choice other than the one in force, the most promising first. */
const char *const *hone_program_candidates(hone_program *program, int choice, int *count, hone_error *error);

/* The piece of a program that one choice governs, as a program of its own, with `value` for that
 * choice and the program's plan for the rest. Every value gives a piece with the same inputs and
 * outputs, in the layouts that they have in the program. */
hone_program *hone_program_piece(hone_program *program, int choice, const char *value, hone_error *error);

/* Computes a program or piece with the interpreter, in float64 throughout and from the model's own
 * ops. Tensors are in host memory. `outputs` are filled in as by hone_run, with HONE_F64 for each
 * floating-point type, and stay valid until the next such call on this program. */
bool hone_program_exact(hone_program *program, const hone_tensor *inputs, hone_tensor *outputs,
                        hone_error *error);

/* ---- Training ----
 *
 * With the option train=true, a program is a step: a forward pass and then a backward pass.
 *
 * Its inputs are the model's, then the parameters, and then grad_NAME for each output that has a gradient.
 * Its outputs are the model's, and then grad_NAME for each floating-point input and each parameter. */

typedef enum { HONE_FORWARD, HONE_BACKWARD } hone_pass;

/* One pass of a step, to be run apart. It belongs to the step; it is NULL for any other program.
 *
 * The forward pass takes the model's inputs and the parameters, and gives the model's outputs and then
 * more saved values. The backward pass gives the gradients. Each of its inputs is, by name, an input of the
 * step or an output of the forward pass, and must not have changed since that ran. */
hone_program *hone_program_pass(const hone_program *program, hone_pass pass);

/* ---- Running ---- */

typedef struct hone_runner hone_runner;

/* Builds and loads the program's kernels, and folds and packs its weights. */
hone_runner *hone_runner_create(hone_program *program, hone_error *error);
void hone_runner_free(hone_runner *runner);

/* One call, with as many tensors as the program has inputs and outputs, in the target's memory.
 * Every input is checked against the model. An output whose `data` is NULL gets memory that the
 * runner owns, valid until its next call; any other must have the right type and sizes, and must not
 * overlap an input. On CUDA the work is queued on `stream`, a cudaStream_t or NULL, which may be
 * capturing; the call waits for it only if the model has assertions, branches or sizes that
 * depend on data. An output with such a size is checked, or given its memory, once that is known. */
bool hone_run(hone_runner *runner, const hone_tensor *inputs, hone_tensor *outputs, void *stream,
              hone_error *error);

#ifdef __cplusplus
}
#endif

#endif
