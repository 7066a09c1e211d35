/* Recognises triangular masks that a graph makes from iotas, for any sizes and without computing them. */
#ifndef HONE_PASSES_TRIANGLE_H
#define HONE_PASSES_TRIANGLE_H

#include "graph/graph.h"

/* Element [..., row, column] is `lower` if column <= row + diagonal, and otherwise `upper`. */
typedef struct {
    Sym diagonal;
    Scalar lower, upper;
} Triangle;

/* `x` has at least two axes. */
bool triangle_find(const Graph *graph, Value x, Triangle *triangle);

#endif
