/* PyTorch's ATen operators: their names, arguments and defaults, as adapters over the builder.
 * The .pt2 importer and the text form both call them, so equal models give equal graphs. */
#ifndef HONE_IMPORT_ATEN_H
#define HONE_IMPORT_ATEN_H

#include "graph/graph.h"

typedef enum {
    ARGUMENT_NONE,
    ARGUMENT_TENSOR,
    ARGUMENT_INTEGER, /* a Sym, so possibly symbolic */
    ARGUMENT_LARGE,   /* an integer too large for a Sym, such as a slice's "no end" */
    ARGUMENT_REAL,
    ARGUMENT_BOOL,
    ARGUMENT_TEXT,
    ARGUMENT_DTYPE,
    ARGUMENT_LIST,
    ARGUMENT_NUMBER, /* a Python number known only at run time, held in `tensor`: a 0-d bool or f64 */
} ArgumentKind;

typedef struct Argument {
    ArgumentKind kind;
    const char *keyword; /* NULL for a positional argument */
    union {
        Value tensor;
        Sym integer;
        int64_t large;
        double real;
        bool truth;
        const char *text;
        DType dtype;
        struct {
            const struct Argument *items;
            int count;
        } list;
    };
} Argument;

typedef struct AtenOp AtenOp;

/* By "name.overload", such as "add.Tensor", or by "name" alone for its first overload. NULL if
 * unsupported. Only functional forms are here: the .pt2 importer rewrites in-place ops to them. */
const AtenOp *aten_find(const char *name);

/* Binds the arguments as Python would and appends the op's nodes. Returns its result: a tensor, a
 * number, none, or a list of those. */
Argument aten_call(Graph *graph, const AtenOp *op, const Argument *arguments, int count);

/* Whether, in PyTorch, an op's results share memory with its first argument. */
typedef enum {
    ALIAS_NEVER,
    ALIAS_ALWAYS,
    ALIAS_UNLESS_COPIED,   /* as with reshape and `to`, it depends on strides and types */
    ALIAS_UNLESS_DROPPING, /* dropout, whose next arguments are p and train */
} Aliasing;

Aliasing aten_aliasing(const AtenOp *op);

/* Whether it multiplies by weights: a matrix product, a convolution, attention or prelu. */
bool aten_is_product(const AtenOp *op);

#endif
