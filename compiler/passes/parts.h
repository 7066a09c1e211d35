/* Passes that move a graph's nodes into calls, named part_0, part_1, ..., and out again. They drop no node,
 * and share their input's pool. Inputs and items stay outside the calls, where later nodes can see them. */
#ifndef HONE_PASSES_PARTS_H
#define HONE_PASSES_PARTS_H

#include "graph/graph.h"

typedef struct {
    bool (*holds)(const Node *node, void *data);
    void *data;
} NodeTest;

/* Keeps the order of the nodes, and starts a new part at each that passes the test. */
Graph *pass_split(Arena *arena, const Graph *graph, NodeTest starts);

/* Puts the nodes that pass the test, as do all in their regions, into the fewest parts that can run one after
 * another. The other nodes lie between the parts. No node moves ahead of an item. */
Graph *pass_partition(Arena *arena, const Graph *graph, NodeTest supported);

/* Inlines the calls that lie in no region, which undoes a split exactly. */
Graph *pass_inline(Arena *arena, const Graph *graph);

#endif
