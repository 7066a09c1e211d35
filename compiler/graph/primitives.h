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
    FIELD_REAL,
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

typedef struct Inference Inference;

enum { SOME_OPERANDS = -1 }; /* one or more */

typedef struct {
    const char *name;             /* the enumerator's, in lower case */
    const Field *const *fields;   /* those that it uses; ends with NULL */
    int operand_count;            /* or SOME_OPERANDS */
    void (*infer)(Inference *in); /* its type rule: see infer.h */
    int region_count;
    bool is_view;    /* an index map over its one operand */
    bool is_ordered; /* it works along an axis in order, which no loop form can: only a template */
    bool has_effect; /* it stays though nothing uses it */
} Primitive;

const Primitive *primitive_of(OpKind op);

/* Whether the op's name is followed by a reducer's, as in reduce.sum. */
bool primitive_has_reducer(OpKind op);

/* Such as conv, map.add or reduce.sum. */
const char *primitive_call_name(Arena *arena, const Node *node);

/* A field's place in `at`, and its size. */
const void *field_of(const Attributes *at, const Field *field);
size_t field_bytes(const Field *field);

/* The attributes that `op` uses, with lists and text copied into the arena; the others are zero. */
Attributes attributes_copy(Arena *arena, OpKind op, const Attributes *at);

/* Appends a node's op and attributes as text that holds no names or weights' values, for keys. */
void primitive_describe(Text *text, const Graph *graph, const Node *node, const SymStyle *style);

#endif
