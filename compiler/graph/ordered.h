/* The interpreter's scans, scatters and sorts; graph.h gives their axes. Operands and results are as in
 * elements.h. */
#ifndef HONE_GRAPH_ORDERED_H
#define HONE_GRAPH_ORDERED_H

#include "graph/graph.h"

void ordered_scan(Arena *scratch, Reducer reducer, const Tensor *x, const Tensor *result);
void ordered_scatter(Arena *scratch, Reducer reducer, const Tensor *index, const Tensor *x,
                     const Tensor *result);
void ordered_sort(Arena *scratch, const Tensor *x, const Tensor *result);

#endif
