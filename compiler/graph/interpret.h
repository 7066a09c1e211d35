/* The reference interpreter. It shares nothing with Loops or the back ends, and accumulates in
 * double and int64_t. */
#ifndef HONE_GRAPH_INTERPRET_H
#define HONE_GRAPH_INTERPRET_H

#include "graph/graph.h"

typedef struct {
    Value value;
    Tensor tensor;
} Binding;

typedef struct {
    const int64_t *sizes; /* of the graph's size symbols, by number; NULL if no needed value has one */
    const Binding *given; /* the inputs, or any values at which to cut the graph */
    int given_count;
    Binding *wanted; /* each tensor is filled in: dense, row-major, and in the caller's arena */
    int wanted_count;
    bool exact;   /* compute and return every floating-point value as f64, rounding only to float8 */
    bool effects; /* also run the assertions, and find the sizes that depend on data instead of taking them */
    int threads;  /* for large products; 0 means 1 */
} Interpretation;

/* Evaluates only what is needed, and frees each value after its last use. A false assertion or guard
 * fails. Given tensors may have any strides, and any floating-point type for another. A
 * wanted value inside a branch is computed whether or not the branch is taken. */
void graph_interpret(Arena *arena, const Graph *graph, const Interpretation *request);

/* Writes an OP_ASSERT's text with its details filled in. It neither allocates nor fails. */
void assertion_message(hone_error *error, const char *text, const int64_t *details, int count);

#endif
