/* Scalar expressions over loop axes: what a stage computes for one element.
 *
 * They are interned, so `==` compares them. A reduction is an expression too, which makes fusion
 * nothing but substitution: a fused softmax is its stages' bodies, one inside another.
 *
 * A load never strays. Where substitution may have moved a coordinate outside its stage, the load
 * records that axis as guarded, and gives 0 there. */
#ifndef HONE_LOOPS_EXPR_H
#define HONE_LOOPS_EXPR_H

#include "base/map.h"
#include "graph/graph.h"

typedef struct Stage Stage;

/* Who uses which axis slots. A stage's or kernel's own axes are slots 0 to rank - 1. */
enum {
    FIRST_REDUCTION_SLOT = MAX_RANK,
    TASK_SLOT = AXIS_SLOTS - 3, /* the flat index that a kernel's outer axes are decoded from */
    PASS_SLOT = AXIS_SLOTS - 2, /* the blocks of a vector loop */
    LANE_SLOT = AXIS_SLOTS - 1, /* the lanes of a block */
};
#define PARALLEL_AXES (AXIS_BIT(FIRST_REDUCTION_SLOT) - 1)

typedef enum {
    EXPR_CONSTANT, /* value */
    EXPR_INDEX,    /* syms[0], as i64 */
    EXPR_INSIDE,   /* whether 0 <= syms[0] < syms[1] */
    EXPR_LOAD,     /* stage, at the coordinates in syms */
    EXPR_MAP,      /* the ScalarOp `op` on args */
    EXPR_REDUCE,   /* the Reducer `op` over the axes in syms, of the tuple in args; gives `member` */
    EXPR_VARIABLE, /* number `member` of a code generator's own variables */
} ExprKind;

typedef struct Expr {
    ExprKind kind;
    DType dtype;
    int op, member;
    uint32_t guarded; /* a load's axes that need a check */
    Scalar value;
    const Stage *stage;
    Syms syms;
    /* Operands. For an index, test or load: the expressions behind the opaque leaves of `syms`. */
    const struct Expr *const *args;
    int arg_count;

    AxisSet axes; /* the free ones */
    bool dynamic; /* it mentions a size symbol */
    int number;   /* in order of creation */
} Expr;

typedef LIST(const Expr *) ExprList;

typedef struct {
    Arena *arena;
    SymPool *syms;
    Map interned;
    Map moved[2]; /* what expr_at has made of each node, without and with `may_stray` */
} ExprPool;

ExprPool *expr_pool_create(Arena *arena, SymPool *syms);

const Expr *expr_constant(ExprPool *pool, DType dtype, Scalar value);
const Expr *expr_index(ExprPool *pool, Sym index);
const Expr *expr_inside(ExprPool *pool, Sym index, Sym extent);
const Expr *expr_load(ExprPool *pool, const Stage *stage, const Sym *coordinates, uint32_t guarded);
const Expr *expr_map(ExprPool *pool, ScalarOp op, DType dtype, const Expr *const *args);
const Expr *expr_binary(ExprPool *pool, ScalarOp op, const Expr *a, const Expr *b);
const Expr *expr_select(ExprPool *pool, const Expr *condition, const Expr *a, const Expr *b);
const Expr *expr_cast(ExprPool *pool, const Expr *x, DType dtype);
const Expr *expr_reduce(ExprPool *pool, Reducer reducer, int member, Syms axes, const Expr *const *tuple);
const Expr *expr_variable(ExprPool *pool, DType dtype, int number);

/* An i64 expression as a coordinate. */
Sym expr_as_sym(ExprPool *pool, const Expr *index);

/* One step of a reducer: `into` becomes `into` combined with `next`. */
void expr_combine(ExprPool *pool, Reducer reducer, const Expr **into, const Expr *const *next);

/* Each distinct node under the roots, operands before their users. */
ExprList expr_collect(Arena *arena, const Expr *const *roots, int count);

/* How many times a reduction's body runs, at the hinted sizes. */
double expr_trips(const Expr *reduce);

typedef struct {
    Sym axes[AXIS_SLOTS]; /* by slot; NULL leaves an axis alone */
    bool may_stray;       /* the new axes may leave the old ones' ranges */
    /* If set, sees each rewritten load and returns what is to stand for it. */
    const Expr *(*load)(const Expr *load, void *data);
    void *data;
    const Expr *replaced, *replacement; /* if set, one node that gives way to another as it is */
} Rewrite;

const Expr *expr_rewrite(ExprPool *pool, const Expr *x, const Rewrite *rewrite);

/* `x`, which is over slots 0 to rank - 1, at the given coordinates. */
const Expr *expr_at(ExprPool *pool, const Expr *x, const Sym *coordinates, int rank, bool may_stray);

#endif
