/* The last step of simplifying. */
#ifndef HONE_PASSES_SWEEP_H
#define HONE_PASSES_SWEEP_H

#include "graph/graph.h"

/* Removes dead nodes, puts the inputs first, and moves each other node without operands to just before
 * its first user. So the result does not depend on where a model declared its weights. */
Graph *pass_sweep(Arena *arena, const Graph *graph);

#endif
