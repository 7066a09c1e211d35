/* What each primitive is: its name, attributes and type rule. Printing, parsing, copying and comparing
 * nodes all work from these tables. */
#ifndef HONE_GRAPH_PRIMITIVES_H
#define HONE_GRAPH_PRIMITIVES_H

#include "graph/graph.h"

typedef enum {
    FIELD_SCALAR_OP,
    FIELD_REDUCER,
    FIELD_DTYPE,
    FIELD_INT,
    FIELD_SYMS,
    FIELD_VALUE,
    FIELD_TEXT,
    FIELD_WEIGHT,
} FieldKind;

/* One member of Attributes. */
typedef struct {
    const char *name;
    FieldKind kind;
    size_t offset;
} Field;

typedef struct {
    const char *name;           /* the enumerator's, in lower case */
    const Field *const *fields; /* those that it uses; ends with NULL */
    int region_count;
    bool is_view;    /* an index map over its one operand */
    bool has_effect; /* it stays though nothing uses it */
    /* Checks the node and returns its result types, in the graph's arena. */
    const Type *(*infer)(const Graph *graph, const Node *node, int *count);
} Primitive;

const Primitive *primitive_of(OpKind op);

/* Appends a node's op and attributes as text that holds no names or weights' values, for keys. */
void primitive_describe(Text *text, const Graph *graph, const Node *node, const SymStyle *style);

#endif
