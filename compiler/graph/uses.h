/* Which nodes are needed, and how often each value is used by them. */
#ifndef HONE_GRAPH_USES_H
#define HONE_GRAPH_USES_H

#include "graph/graph.h"

typedef struct {
    int *counts;     /* by value */
    const bool *cut; /* by value, or NULL: those that are known without running their nodes */
    bool effects;    /* whether assertions are needed for their own sake */
} Uses;

/* Adds to `counts`, which holds the uses from outside, those by the needed nodes of a region. */
void uses_count(Uses *uses, const Region *region);

/* The uses by a graph's outputs and assertions, and all that they need. */
Uses uses_of_graph(Arena *arena, const Graph *graph);

/* How many of a node's operands, from the first, its results depend on. */
int uses_operand_count(const Node *node);

bool uses_need_result(const Uses *uses, const Node *node, int index);
bool uses_need_node(const Uses *uses, const Node *node);

#endif
