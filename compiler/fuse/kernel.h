/* A kernel: a group of stages computed together, with everything between them inlined.
 *
 * A partition marks some stages as members of groups; every other stage is inlined into whichever
 * kernels use it. Members inline each other too, so a kernel never reads what it writes. A member is
 * stored only if something outside its kernel needs it. Kernels run in the order of their last members.
 *
 * A concatenation is either masked, with its parts inlined, or in slices: its parts are then all members,
 * which their kernels store into its memory, and it is a member of no kernel. */
#ifndef HONE_FUSE_KERNEL_H
#define HONE_FUSE_KERNEL_H

#include "fuse/options.h"
#include "loops/print.h"

/* The few facts about a machine that fusion's estimates need. */
typedef struct {
    double launch_seconds, bytes_per_second, operations_per_second;
    int workers;      /* that share out a reduction's rows */
    int lanes;        /* columns that one worker reduces at a time */
    double lone_gain; /* how many shares of the memory's bandwidth a worker can use while others idle */
} Rates;

typedef struct Kernel Kernel;

typedef struct {
    const Loops *loops;
    const Options *options;
    Rates rates;
    bool *is_member; /* by stage id; inputs, weights and concatenations in slices count as members */
    bool *is_costly; /* by stage id: it has several users, and exceeds a threshold on recomputing */
    /* Whether a template can compute a kernel that has a pooling; no loop form would do it well. */
    bool (*can_pool)(const Kernel *kernel, const void *data);
    const void *data;
} Fusion;

typedef struct {
    const Stage *stage;
    const Sym *coordinates; /* over the kernel's axes */
    const Expr *value;
} Store;

/* The element that a store writes, as a load of it; a constant if the array is empty. */
const Expr *store_place(ExprPool *pool, const Store *store);

struct Kernel {
    int rank;
    const Sym *sizes;
    LIST(Store) stores;
    /* The axes that its reductions depend on; all of them if it has none. A store that depends on no
     * other axis is made once for each such row. */
    AxisSet outer;

    /* If it has a product, its axes are the product's, and the stores read it only at those axes. */
    const Stage *product;
    Array operands[MAX_PRODUCT_OPERANDS];
    const struct Pooling *pooling; /* the exception: with one, the axes are the stores' own */

    StageList members;  /* those that are stored, and the product */
    StageList computed; /* members and inlined stages, in order */
    StageList reads;
    int needed_at; /* the first stage that cannot run before it */
};

/* The one test of whether stages, in order, may form a kernel. Returns NULL and the reason if not. */
Kernel *kernel_form(Arena *arena, const Fusion *fusion, StageList members, const char **reason);
Kernel *kernel_merge(Arena *arena, const Fusion *fusion, const Kernel *a, const Kernel *b,
                     const char **reason);

/* For a stage that is in no partition: the kernel that stores its body, with nothing inlined. */
const Kernel *kernel_of_body(Arena *arena, ExprPool *pool, const Stage *stage);

/* Whether a stage can never be inlined. */
bool stage_must_be_member(const Stage *stage);

static inline const Stage *kernel_last(const Kernel *kernel)
{
    return kernel->members.items[kernel->members.count - 1];
}

static inline bool stage_reduces(const Stage *stage)
{
    return stage->body && stage->body->kind == EXPR_REDUCE;
}

/* Every node of the stores' values. */
ExprList kernel_nodes(Arena *arena, const Kernel *kernel);

/* The outermost axes that the reductions among `nodes` depend on; `all` if there is none. */
AxisSet reductions_axes(ExprList nodes, AxisSet all);

/* The axes of these sizes that are longer than 1. */
AxisSet axes_in_use(const Sym *sizes, int rank);

/* Whether the store can go to the memory of `read`, as each element is read only to compute its successor. */
bool kernel_may_overwrite(Arena *arena, const Kernel *kernel, const Store *store, const Stage *read);

/* At the hinted sizes, and leaving out a product's own work, which no fusion changes. */
double kernel_bytes(const Kernel *kernel);
double kernel_seconds(Arena *arena, const Kernel *kernel, const Rates *rates);

void kernel_describe(Describer *describer, ExprPool *pool, const Kernel *kernel);

#endif
