/* The parts of the .pt2 importer. The schema is PyTorch's torch/_export/serde/schema.py. */
#ifndef HONE_IMPORT_PT2_H
#define HONE_IMPORT_PT2_H

#include "base/map.h"
#include "import/archive.h"
#include "import/aten.h"
#include "import/json.h"

typedef struct {
    Graph *graph;
    Arena *scratch; /* for what the graph does not keep, the parsed JSON included */
    Archive *archive;
    const json_t *program;
    const json_t *payloads[2]; /* the descriptions of the weights and of the constants */
    Map symbols;               /* a size's name to its Sym */
    Map data_symbols;          /* the set of names that depend on data and have appeared */
    Map weights;               /* a Tensor to its Value, so that tied weights are one */
    bool no_grad;              /* inside torch.no_grad() */
    bool autocast;             /* inside a region that turns it on */
    Map buffers;               /* a buffer's name to its Variable */
    Map state;                 /* the set of the names of the buffers that the model writes to */
} Importer;

/* The memory that a tensor and its views share in PyTorch. A write gives it a new value. */
typedef struct {
    Value current;
    bool written;
    const char *read_only; /* what it is, if it must not be written */
} Storage;

/* What a name stands for. A tensor is a view of `base`, which its storage held when the name was bound. */
typedef struct {
    Argument value;
    Storage *storage;
    Value base;
} Variable;

/* The program's graph, or a subgraph of a higher-order op. */
typedef struct {
    Importer *importer;
    const json_t *json;
    Map variables;
} Scope;

/* ---- pt2_sizes.c ---- */

DType pt2_dtype(int64_t code);

/* Makes the size symbols of the tensors that `metas` describe. */
void pt2_declare_sizes(Importer *importer, JsonList metas);
Sym pt2_size(Importer *importer, const json_t *size);
Sym pt2_power(Sym base, Sym exponent); /* NULL unless the exponent is a small natural number */

/* A recorded size or stride at the example inputs, with some number above 1 for whatever depends on data. */
int64_t pt2_example_size(Importer *importer, const json_t *size);
bool pt2_depends_on_data(const json_t *size);

/* What torch._check has said of the first size that depends on data and appears with a node's outputs. */
Constraint pt2_new_constraint(Scope *scope, JsonList outputs);

/* The range recorded for a symbol, or for an expression in Python's syntax. */
Interval pt2_range(const Importer *importer, const char *name);

/* ---- pt2_guards.c ---- */

/* `arguments` has a tensor, or 0, for each leaf of forward's arguments. */
void pt2_add_guards(Importer *importer, const Value *arguments, int count);

/* ---- pt2_weights.c ---- */

void pt2_open_weights(Importer *importer);
Value pt2_weight(Importer *importer, const char *name);

/* An input that starts as that weight. */
Value pt2_state(Importer *importer, const char *name);

/* ---- pt2_variables.c ---- */

/* A tensor gets a storage of its own. */
Variable *variable_create(Importer *importer, Argument value);

/* `view` was made from what `of` holds now. */
Variable *variable_view(Importer *importer, const Variable *of, Value view);
Argument variable_read(Importer *importer, const Variable *variable);
void variable_write(Importer *importer, const Variable *variable, Value value);

/* The items of a list argument, each as an argument of its own; any other argument alone. */
JsonList pt2_items(Importer *importer, const json_t *argument);

/* The name that an argument refers to, or NULL. */
const char *pt2_name(const json_t *argument);

const json_t *scope_meta(const Scope *scope, const char *tensor);

/* The variable that an argument names, or a new one for a constant. */
Variable *scope_find(Scope *scope, const json_t *argument);
Argument scope_read(Scope *scope, const json_t *argument);

/* Names a variable, after checking it against the type that PyTorch recorded. */
void scope_bind(Scope *scope, const json_t *argument, Variable *variable);

/* ---- pt2_python.c: Python's arithmetic on sizes and other numbers ---- */

typedef struct PythonOp PythonOp;
const PythonOp *python_find(const char *target);
Argument python_call(Graph *graph, const PythonOp *op, const Argument *arguments, int count);

/* ---- pt2_autocast.c ---- */

/* Casts an op's arguments as autocast did, given the type recorded for its result. */
void pt2_autocast(Graph *graph, const AtenOp *op, DType recorded, Argument *arguments, int count);

/* ---- pt2_nodes.c ---- */

/* Fails with every op, in the graph or its subgraphs, that cannot be imported. */
void pt2_check_support(Importer *importer, const json_t *graph);
void pt2_run_nodes(Scope *scope);

#endif
