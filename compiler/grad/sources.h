/* What a node is computed from, as seen from its own region. */
#ifndef HONE_GRAD_SOURCES_H
#define HONE_GRAD_SOURCES_H

#include "graph/graph.h"

typedef LIST(Value) ValueList;

/* Its operands, and the outer values that its regions use; each once. */
ValueList node_sources(Arena *arena, const Graph *graph, const Node *node);

#endif
