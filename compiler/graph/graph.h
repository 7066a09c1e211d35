/* The Graph: tensor programs as ordered SSA over a few primitives.
 *
 * A node has any number of results and may hold regions, which see the values defined before them.
 * Primitives never broadcast or promote. Values have no strides: layouts are chosen much later. A
 * finished graph is never changed; a pass copies it into a new one. */
#ifndef HONE_GRAPH_GRAPH_H
#define HONE_GRAPH_GRAPH_H

#include "base/map.h"
#include "base/tensor.h"
#include "graph/scalar.h"
#include "sym/sym.h"

/* A handle into the graph's table of values; 0 is "none". */
typedef uint32_t Value;

typedef struct {
    DType dtype;
    int rank;
    const Sym *sizes;
} Type;

/* Each comment gives the operands, then the attributes that the op uses. */
typedef enum {
    OP_INPUT,   /* text (its name), dtype, sizes, and perhaps weight: a dense first value, for the caller */
    OP_WEIGHT,  /* text (its name), dtype, sizes, weight */
    OP_LITERAL, /* dtype, value: a 0-d tensor */
    OP_SIZE,    /* sizes (one): that number as a 0-d i64 tensor */
    OP_IOTA,    /* sizes (one): 0, 1, 2, ... as i64 */

    OP_MAP,    /* (operands of equal sizes) scalar, and dtype for a cast */
    OP_REDUCE, /* (a tuple of equal sizes) reducer, axes: ascending, and dropped from the results */

    /* Products take one number type. Half types give f32, and any other gives itself. */
    OP_CONTRACT, /* (a[B,M,K], b[B,K,N]): [B,M,N] */
    OP_CONV,     /* (x[N,C,*], w[K,C/groups,*]) step, before, after, dilation, groups: 1 to 3 spatial axes */

    /* (q[B,H,M,D], k[B,H,N,D], v[B,H,N,E], perhaps a floating-point bias, perhaps a bool keep) scale, fill,
     * dtype, diagonal, zeroes: softmax(scores) v as f32[B,M,H,E]. The masks are [B,H,M,N], with 1 for any
     * size that they do not vary along. A score is scale * q.k, or `fill` where keep is false; a bias is
     * added to that, and the sum rounded to `dtype`. Given a diagonal, row m sees only the keys up to
     * m + diagonal. A row whose scores are all -inf gives NaN, or 0 if `zeroes`. See pass_fuse_attention. */
    OP_ATTENTION,

    OP_RESHAPE, /* (x) sizes */
    OP_PERMUTE, /* (x) axes: the result's axis i is x's axes[i] */
    OP_EXPAND,  /* (x) sizes: of the same rank; only sizes of 1 change */
    OP_SLICE, /* (x) start, step, sizes, one of each per axis: x[start + step * i]; a step may be negative */
    OP_PAD,   /* (x) before, after, value: amounts per axis, not negative */
    /* (x) axes, sizes, step, dilation, one of each per windowed axis. Such an axis becomes the window's
     * position p, and gains a trailing axis k of the given size: x[step * p + dilation * k]. */
    OP_WINDOW,

    OP_COPY,   /* (x): x, stored in row-major order and never fused into its users */
    OP_CONCAT, /* (parts) axis */
    OP_GATHER, /* (x, an i64 index per axis of x, all of the result's sizes): 0 where an index is outside x */

    /* These work along axis 1, in order. A reducer is not a tuple's, and takes i32, i64, f32 or f64. */
    OP_SCAN, /* (x[B,N,C]) reducer: each element combined with all before it */
    /* (i64 index[B,M], x[B,M,C]) reducer, sizes (one: N): [B,N,C], in which element n combines each x[m]
     * whose index is n. An index outside [0, N) is ignored. */
    OP_SCATTER,
    OP_SORT, /* (numbers x[B,N]): the i64 positions of x's elements in ascending order; stable, NaN last */

    /* (x, and perhaps a proxy of its type): x. Its gradient goes to the proxy, or else nowhere. Only
     * differentiation reads the proxy. */
    OP_DETACH,

    /* (0-d i64) sizes (one): gives that value to a sym_data_size, which later nodes may use. It fails
     * outside the size's range. Items come in the order of their epochs. No results */
    OP_ITEM,
    OP_ASSERT, /* (0-d bool, 0-d i64 details) text: the message, with {} for each detail. No results */
    OP_COND,   /* (0-d bool) two regions with equal result types: the first runs if true, else the second */
    OP_CALL,   /* text (a label): one region, which runs as if inlined */
    OP_COUNT
} OpKind;

/* A weight's values. `tensor.data` is NULL where a text graph only declared it. */
typedef struct {
    Tensor tensor;
    bool is_parameter; /* training takes it as an input, and gives its gradient */
    bool seeded;       /* if so, the next four made it, and it prints as them */
    Distribution distribution;
    double a, b;
    uint64_t seed;
} Weight;

typedef struct {
    ScalarOp scalar;
    Reducer reducer;
    DType dtype;
    int axis, groups, zeroes;
    double scale, fill;
    Syms axes, sizes, start, step, before, after, dilation, diagonal;
    Scalar value; /* of the result's type */
    const char *text;
    const Weight *weight; /* not copied: it outlives every graph that names it */
} Attributes;

typedef struct Node Node;

typedef struct Region {
    LIST(const Node *) nodes;
    LIST(Value) results;
    struct Region *parent;
    bool has_effect; /* some node in it has one */
    int epoch;       /* in which it begins */
} Region;

enum { MAX_REGIONS = 2, MAX_REGION_DEPTH = 64 };

struct Node {
    OpKind op;
    Attributes at;
    const Value *operands;
    int operand_count;
    Value result; /* the first; the others follow it */
    int result_count;
    const Region *regions[MAX_REGIONS];
    const char *origin; /* the source op, for messages and reports */
};

typedef struct {
    Type type;
    const Node *node;
    const Region *region;
} Definition;

/* A condition on the sizes, which every call checks as soon as it knows them. */
typedef struct {
    Sym holds;
    const char *text;
    bool inferred; /* a node needs it, so adding that node again brings it back */
} Guard;

/* What a model says of a size that depends on data. */
typedef struct {
    const char *name;
    Interval range;
} Constraint;

typedef struct {
    Arena *arena;
    SymPool *pool;
    LIST(Definition) values;
    Region *body;                    /* its results are the outputs */
    LIST(Value) inputs;              /* in order; each is an OP_INPUT of the body, used or not */
    LIST(const char *) output_names; /* output_N, or the name of an input that the model mutates */
    LIST(Guard) guards;
    Value random_state;      /* if the model has dropout, the input that its masks come from */
    int random_keys;         /* how many have been drawn from that */
    const char *underivable; /* if not NULL, why the importer could not keep the model's gradients */
    Region *open;            /* where graph_add appends */
    const char *origin;      /* what graph_add gives to new nodes */
    Constraint constraint;   /* if it has a name: what graph_add_item gives to the next size */
    int epoch;               /* of the latest item */
    Map input_set, output_set, guard_set;
} Graph;

/* ---- Building ---- */

Graph *graph_create(Arena *arena, SymPool *pool);

/* Checks and appends a node, infers its types and returns its first result. Operands and attributes
 * are copied. Fails if they do not fit the op; what depends on symbolic sizes becomes a guard. `at`
 * may be NULL. An OP_INPUT also joins `inputs`. */
Value graph_add(Graph *graph, OpKind op, const Value *operands, int count, const Attributes *at);

/* Nodes added between these two calls form a region, for graph_add_with_regions. */
void graph_open_region(Graph *graph);
const Region *graph_close_region(Graph *graph, const Value *results, int count);
Value graph_add_with_regions(Graph *graph, OpKind op, const Value *operands, int count, const Attributes *at,
                             const Region *const *regions);

/* A new size with the value of a 0-d i64, which must lie in `range`. The hint is brought into it. */
Sym graph_add_item(Graph *graph, Value value, Interval range, int64_t hint);

void graph_add_output(Graph *graph, const char *name, Value value);

/* Ignores a condition that always holds or is already there, and fails on one that never holds. */
void graph_add_guard(Graph *graph, Sym holds, const char *text);
void graph_keep_guard(Graph *graph, Guard guard); /* the same, for a pass that copies one */

/* Whether a guard added now would be checked only in calls that come here: outside any region, or on a
 * size that the open one has read. */
bool graph_can_guard(const Graph *graph, Sym holds);

/* ---- Reading ---- */

static inline Type graph_type(const Graph *graph, Value value)
{
    return graph->values.items[value].type;
}

static inline const Node *graph_node(const Graph *graph, Value value)
{
    return graph->values.items[value].node;
}

/* Whether a node added now could use the value. */
bool graph_sees(const Graph *graph, Value value);

/* Whether the node is an assertion or an item, or holds one in a region. */
bool node_has_effect(const Node *node);

bool type_equal(Type a, Type b);
bool type_same_sizes(Type a, Type b);
Sym type_count(Type type);
const char *type_string(Arena *arena, Type type); /* f32[2, n] */

/* Fails if a value is used before its definition or outside its region, or if a node's types differ
 * from what its op infers. */
void graph_verify(const Graph *graph);

#endif
