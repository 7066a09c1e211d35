/* Type inference: the gate that every node passes, whoever made it.
 *
 * A node that passes reads nothing outside its operands, provided that its guards hold. A fact about
 * sizes is proved, refused, or left as a guard; it is never trusted. */
#ifndef HONE_GRAPH_INFER_H
#define HONE_GRAPH_INFER_H

#include "graph/primitives.h"

/* No tensor has more elements, so that flat indices and byte offsets cannot overflow. */
#define MAX_ELEMENTS ((int64_t)1 << 56)

struct Inference {
    Arena *arena;
    const Graph *graph;
    const Node *node;
    LIST(Type) results;
    LIST(Guard) guards;
};

/* Checks a node whose operands exist, and returns its result types and the guards that it needs. */
Inference infer_node(Arena *arena, const Graph *graph, const Node *node);

/* The rule of each primitive. */
typedef void TypeRule(Inference *in);
TypeRule infer_input, infer_weight, infer_literal, infer_size, infer_iota, infer_map, infer_reduce,
    infer_contract, infer_conv, infer_attention, infer_reshape, infer_permute, infer_expand, infer_slice,
    infer_pad, infer_window, infer_copy, infer_concat, infer_gather, infer_scan, infer_scatter, infer_sort,
    infer_detach, infer_item, infer_assert, infer_cond, infer_call;

#endif
