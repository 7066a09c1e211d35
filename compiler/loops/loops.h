/* Loops: the graph as stages, each an array and the expression for one of its elements.
 *
 * Views have dissolved into the coordinates of loads. Nothing is fused yet, and nothing says which
 * stages reach memory, so one Loops serves every plan. Stages are in an order that they can run in. */
#ifndef HONE_LOOPS_LOOPS_H
#define HONE_LOOPS_LOOPS_H

#include "loops/expr.h"

typedef enum {
    STAGE_INPUT,
    STAGE_WEIGHT,
    STAGE_COMPUTED,
    STAGE_PRODUCT, /* a matrix product, convolution, attention, scan, scatter or sort: for a template */
    STAGE_SCRATCH, /* memory between one kernel's launches; made by code generation, and not listed */
} StageKind;

/* Stages inside a cond run only when `predicate` equals `taken`, and the parent's branch runs. */
typedef struct Branch {
    const struct Branch *parent;
    const Stage *predicate;
    bool taken;
} Branch;

typedef LIST(const Stage *) StageList;

typedef struct {
    Type type;
    const Expr *element; /* over the axes of `type` */
} Array;

enum { NO_DEADLINE = INT32_MAX, MAX_PRODUCT_OPERANDS = 5 };

struct Stage {
    StageKind kind;
    int id; /* its place in the list */
    Type type;
    const Sym *strides; /* in elements, should it reach memory */
    const int *order;   /* its axes from the slowest in memory to the fastest */

    const Expr *body;                     /* of a computed stage */
    Array operands[MAX_PRODUCT_OPERANDS]; /* of a product: as many as its node has */
    StageList reads, users;

    /* Each part of a concatenation is a stage that only the whole reads. If it is stored, then it is
     * stored in the whole's memory, from `start` along the joined axis. */
    const Stage *whole;
    Sym start;

    bool constant;        /* it depends on weights alone, so it can be computed at load */
    const Branch *branch; /* NULL outside any cond */
    int epoch;            /* of the latest item before it */
    bool is_copy;         /* it must reach memory before any user runs */
    bool exposed;         /* the caller or the host reads it */
    int deadline;         /* the first stage that cannot run until the host has read it */

    Value value;
    const Node *node;
};

static inline bool stage_is_concatenation(const Stage *stage)
{
    return stage->reads.count && stage->reads.items[0]->whole == stage;
}

/* An assertion or an item. The host makes it after the stages of its epoch, and before any of the next. */
typedef struct {
    const Stage *condition; /* of an item: its value */
    StageList details;
    const char *text;
    const Branch *branch;
    int epoch;
    Sym size; /* of an item */
} Check;

typedef struct {
    const Graph *graph;
    ExprPool *pool;
    LIST(Stage *) stages;
    StageList inputs, outputs; /* in the graph's order; no stage is listed twice */
    LIST(Check) checks;
} Loops;

/* Lowers a simplified graph, and chooses every stage's layout. */
Loops *loops_lower(Arena *arena, const Graph *graph);

/* The axes of an array of these sizes, in slots 0 to rank - 1. */
void loops_axes(ExprPool *pool, const Sym *sizes, int rank, Sym *axes);

/* The array's element where the coordinates are inside it, and `fill` elsewhere. */
const Expr *array_padded(ExprPool *pool, Array array, const Sym *coordinates, Scalar fill);

/* A product's element as a plain reduction over the given operands. */
const Expr *loops_expand_product(ExprPool *pool, const Node *node, Type result, const Array *operands);

/* ---- Layouts ---- */

void loops_choose_layouts(Arena *arena, Loops *loops);

/* Makes a stage dense, with its axes in `order`; NULL means row-major. */
void stage_set_order(Arena *arena, Stage *stage, const int *order);

/* In elements from the stage's start. */
Sym stage_address(const Stage *stage, const Sym *coordinates);

/* At the hinted sizes. */
double stage_count(const Stage *stage);
double stage_bytes(const Stage *stage);

#endif
