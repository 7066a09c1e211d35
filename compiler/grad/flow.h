/* The minimum cut of a directed network. Start one with flow_create. */
#ifndef HONE_GRAD_FLOW_H
#define HONE_GRAD_FLOW_H

#include "base/arena.h"

enum { FLOW_SOURCE, FLOW_SINK, FLOW_FIRST_VERTEX };

typedef struct Flow Flow;

Flow *flow_create(Arena *arena, int vertex_count);

/* Ties are exact where capacities are whole numbers. One may be INFINITY, but some cut must be finite. */
void flow_add_edge(Flow *flow, int from, int to, double capacity);

/* By vertex: whether it is on the sink's side, in the minimum cut that puts the fewest there. */
const bool *flow_cut(Flow *flow);

#endif
