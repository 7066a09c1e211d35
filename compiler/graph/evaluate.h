/* The value of one node, given its operands' tensors: the interpreter's meaning of each primitive. */
#ifndef HONE_GRAPH_EVALUATE_H
#define HONE_GRAPH_EVALUATE_H

#include "graph/interpret.h"

typedef struct {
    const Interpretation *request;
    const Node *node;
    const Tensor *operands;
    /* They arrive dense, with types and sizes but without data, and are never empty. */
    Tensor results[MAX_TUPLE];
} Evaluation;

/* A size, or another integer attribute, under the request's sizes. */
int64_t evaluate_size(const Interpretation *request, Sym size);

/* Makes the result a view of a weight or of the first operand, if strides can describe it. */
bool evaluate_as_view(Evaluation *evaluation);

/* Computes any other node without regions, once its results have been given data. */
void evaluate_into(Arena *scratch, const Evaluation *evaluation);

#endif
