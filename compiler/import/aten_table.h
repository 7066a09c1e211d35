/* What the families of ATen operators are written in: a table's row, and a call's bound arguments. */
#ifndef HONE_IMPORT_ATEN_TABLE_H
#define HONE_IMPORT_ATEN_TABLE_H

#include "import/aten.h"
#include "ops/pointwise.h"

enum { MAX_PARAMETERS = 12 };

typedef struct {
    Graph *graph;
    const AtenOp *op;
    int variant;
    Argument arguments[MAX_PARAMETERS];
    int count;
} Call;

/* A row has one adapter: `tensor`, `general` or `unary`. */
struct AtenOp {
    const char *name;
    const char *overloads; /* separated by spaces */
    const char *signature; /* as in Python; a default is None, True, False, a number, or a bare word */
    Value (*tensor)(const Call *call);
    int variant; /* tells apart rows that share an adapter */
    Aliasing aliasing;
    Argument (*general)(const Call *call);
    Value (*unary)(Graph *graph, Value x);
};

/* Each ends with an empty row. */
extern const AtenOp ATEN_POINTWISE[], ATEN_VIEWS[], ATEN_INDEXING[], ATEN_FACTORIES[], ATEN_REDUCTIONS[],
    ATEN_PRODUCTS[], ATEN_LAYERS[], ATEN_LOSSES[], ATEN_SCATTER[], ATEN_ORDER[];
extern const AtenOp *const ATEN_FAMILIES[]; /* all of those, then NULL */

/* The parameters with which many ops place their result. Only the dtype has a meaning here. */
#define PLACEMENT "dtype=None, layout=None, device=None, pin_memory=None"

/* ---- Arguments by name. Each fails if the argument is of another kind. ---- */

/* None for a name that the row's signature lacks, so that one adapter can serve several. */
Argument call_argument(const Call *call, const char *name);
bool call_has(const Call *call, const char *name);

Value call_self(const Call *call); /* the first argument */
Value call_tensor(const Call *call, const char *name);
Value call_optional_tensor(const Call *call, const char *name); /* 0 for None */
Operand call_operand(const Call *call, const char *name);
const Operand *call_optional_operand(const Call *call, const char *name, Operand *storage); /* or NULL */
Sym call_size(const Call *call, const char *name);
int64_t call_integer(const Call *call, const char *name);
double call_real(const Call *call, const char *name);
bool call_flag(const Call *call, const char *name); /* false for None */
const char *call_text(const Call *call, const char *name);
DType call_dtype(const Call *call, DType fallback);

/* The position of a word among `words`, which end with NULL. */
int call_choice(const Call *call, const char *name, const char *const *words);

/* A lone item counts as a list of one. */
Argument call_list(const Call *call, const char *name);
Shape call_shape(const Call *call, const char *name);

/* At least one. If they are `optional`, None gives 0. */
Value *call_tensors(const Call *call, const char *name, bool optional, int *count);

/* `count` sizes, of which one may stand for all. */
Shape call_per_axis(const Call *call, const char *name, int count);

/* Of the first argument. With None or an empty list, call_axes gives all. */
int call_axis(const Call *call, const char *name);
Axes call_axes(const Call *call, const char *name);

/* ---- Values ---- */

Argument argument_tensor(Value tensor);

/* A 0-d bool, i64 or f64 as a Python number. An integer becomes a size. */
Argument argument_number(Graph *graph, Value number);
Argument argument_list(Graph *graph, const Argument *items, int count);

/* A list of tensors, with None for each 0. */
Argument argument_tensors(Graph *graph, const Value *tensors, int count);

/* These fail, naming its keyword, if the argument is of another kind. */
Sym argument_size(Argument argument);
double argument_real(Graph *graph, Argument argument);
Operand argument_operand(Graph *graph, Argument argument);

#endif
