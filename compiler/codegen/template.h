/* The contract between the compiler and a template: a hand-written kernel in kernels/.
 *
 * The compiler writes a prelude (constants, the struct Args, inline hooks) and includes the template's
 * file after it. A descriptor says when the template applies, what it costs and what the prelude must
 * hold. Hooks hide fusion and layout: a template sees coordinates only. See docs/templates.md. */
#ifndef HONE_CODEGEN_TEMPLATE_H
#define HONE_CODEGEN_TEMPLATE_H

#include "codegen/machine.h"
#include "codegen/unit.h"
#include "fuse/pooling.h"

/* An operand with its fused prologue, or the result with its fused epilogue. */
typedef struct {
    DType dtype;
    int rank;
    Sym sizes[MAX_RANK];
    bool constant; /* known when the model is loaded, so whatever packs it runs only then */
    bool direct;   /* a plain array of `dtype` in memory, which can be addressed */
    /* In elements: of a direct operand, or of the result's first store. NULL where the address is
     * not linear in that axis. An axis of size 1 has stride 0. */
    Sym strides[MAX_RANK];
    /* A power of two, in bytes and at most 16, that divides a direct operand's address wherever the
     * coordinate of its stride-1 axis is 0. */
    int alignment;
    int operations;              /* of its prologue or epilogue, roughly in vector instructions */
    const struct Access *access; /* the compiler's */
} Operand;

typedef struct {
    const Machine *machine;
    SymPool *pool;
    OpKind op; /* graph.h gives the axes. A template sees OP_CONTRACT and OP_CONV, unless it `attends` */
    const Attributes *at;
    Operand operands[MAX_PRODUCT_OPERANDS]; /* those that the node lacks have rank 0 */
    Operand result;                         /* its dtype is the accumulator's */
    bool tf32;                              /* float32 operands may be rounded to TF32 */
    /* If not NULL, the epilogue starts with a maximum over these windows of a convolution's two spatial
     * axes. `result` then has the pooled sizes, and `convolved` has the convolution's own. */
    const Pooling *pooling;
    const Sym *convolved;
    const struct Nest *nest; /* the compiler's: set instead of the above for its own loop forms */
} Problem;

typedef struct Instance Instance;

enum { MAX_PARAMETERS = 8, MAX_PARAMETER_VALUES = 16 };

typedef struct {
    const char *name;
    int count;
    int values[MAX_PARAMETER_VALUES];
} Parameter;

/* A parameter's row: PARAMETER("rows", 4, 6, 8). */
#define PARAMETER(name, ...)                              \
    {                                                     \
        name, sizeof((int[]){__VA_ARGS__}) / sizeof(int), \
        {                                                 \
            __VA_ARGS__                                   \
        }                                                 \
    }

/* `values` holds one value per parameter, in order. Plans store the names, so keep them stable. */
typedef struct {
    const char *name;
    const char *file;                     /* in kernels/ */
    Parameter parameters[MAX_PARAMETERS]; /* up to the first without a name */
    /* Sizes may be symbolic, but no static size is 0 and the parameters' values play no part. */
    bool (*applies)(const Problem *problem);
    /* Rough seconds per call at the hinted sizes, or INFINITY for values that are illegal or merely
     * repeat others. The cheapest of all templates is the default, and a search tries them in this
     * order. It is called for every combination, so it must be quick. */
    double (*cost)(const Problem *problem, const int *values);
    void (*instantiate)(Instance *instance, const Problem *problem, const int *values);
    bool pools;   /* it can be offered problems with a pooling */
    bool attends; /* it is offered OP_ATTENTION alone, and `applies` reads only the types of q, k and v */
} Template;

/* For a descriptor's own working memory. */
Arena *instance_arena(Instance *instance);

/* ---- Shaping operands ---- */

/* New axes for an operand. Fill in `rank` and `sizes`; then `coordinates`, one per axis of the
 * operand, as expressions of view_axis. */
typedef struct {
    int rank;
    Sym sizes[MAX_RANK];
    Sym coordinates[MAX_RANK];
    /* Coordinates may fall outside the operand, which reads as 0 there. Not for the result. */
    bool padded;
} View;

Sym view_axis(const Problem *problem, const View *view, int axis);

/* Costs nothing: only the hooks' index arithmetic changes. */
Operand instance_view(Instance *instance, const Operand *operand, const View *view);

/* A dense, row-major, direct copy as `dtype`, aligned to 64 bytes, which a generated kernel makes
 * before the template's launches: once at load if the operand is constant. This is how weights are
 * packed and how an input with a prologue or an unsuitable layout is staged. */
Operand instance_copy(Instance *instance, const Operand *operand, DType dtype);

/* ---- The prelude. A hook takes `const Args *args`, then an `idx` per axis of its operand. ---- */

/* `#define name value`. A symbolic value reads `args`, so it is no constant expression. */
void instance_define(Instance *instance, const char *name, Sym value);
void instance_define_int(Instance *instance, const char *name, int64_t value);
void instance_define_text(Instance *instance, const char *name, const char *text);

typedef struct {
    const char *name;
    int64_t value;
} NamedInt;

void instance_define_all(Instance *instance, const NamedInt *constants, int count);

/* A set of hooks and scratch arrays; combine with |. */
typedef uint32_t Uses;

/* `const T *name(args, coordinates...)`, for a direct operand. It does not check the coordinates. */
Uses instance_address_hook(Instance *instance, const char *name, const Operand *operand);

/* `vector name(args, coordinates..., int count)`: `count` lanes, 1 to `lanes`, along the last axis,
 * from a coordinate that is a multiple of `lanes`. The other lanes are unspecified. On a CPU `lanes`
 * is the machine's, or 1 for a vector whose every lane holds the one element. */
Uses instance_load_hook(Instance *instance, const char *name, const Operand *operand, int lanes);

/* The epilogue, with lanes as for a load. It must be called exactly once for each element of the
 * result, and never outside it.
 *     void name(args, coordinates..., vector sums, int count)
 * To start the epilogue's own loads early, call its two halves instead:
 *     name_loads name_fetch(args, coordinates..., int count)
 *     void name_finish(args, coordinates..., vector sums, name_loads loads, int count)
 * On a CPU, `void name_prefetch(args, coordinates...)` prefetches what it reads and writes. */
Uses instance_store_hook(Instance *instance, const char *name, const Operand *result, int lanes);

/* `vector name(args, n, c, y, x, vector sum, 1)`, in one lane: what a pooling takes the maximum of, for
 * one of the convolution's sums. The store hook then takes those maxima as its sums. */
Uses instance_pooled_hook(Instance *instance, const char *name, const Problem *problem);

/* `args->name`: `count` elements, aligned to 64 bytes and not cleared, that launches pass on. */
Uses instance_scratch(Instance *instance, const char *name, DType dtype, Sym count);

/* Points a tensor map at a direct operand: sets `pointer`, `dtype` and `offset`. */
Uses instance_tensor_map(Instance *instance, TensorMap *map, const Operand *operand);

/* Launches, in the order of these calls, the function that the template defines as ENTRY(entry).
 * It may touch only what it lists. One that reads only constants and writes only scratch runs once,
 * at load, and that scratch is then constant too. */
void instance_launch(Instance *instance, const char *entry, const Geometry *geometry, Uses reads,
                     Uses writes);

#endif
