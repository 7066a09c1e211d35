/* Reading a tensor at positions that another one holds. */
#ifndef HONE_OPS_INDEX_H
#define HONE_OPS_INDEX_H

#include "ops/core.h"

/* Returns the indices as i64, asserting that all are in [0, size). If they may count `from_end`, those
 * in [-size, 0) are converted. */
Value ops_checked_index(Graph *graph, Value index, Sym size, bool from_end);

/* These three take i64 indices, unchecked: one that is outside x gives 0. */

/* Replaces `axis` with the axes of `index`. */
Value ops_take(Graph *graph, Value x, int axis, Value index);

/* torch.gather: `index` has x's rank, and gives the position on `axis`. */
Value ops_gather(Graph *graph, Value x, int axis, Value index);

/* NumPy's indexing by tensors, for the first `count` axes; 0 takes an axis whole. */
Value ops_index(Graph *graph, Value x, const Value *indices, int count);

/* The index on each axis of x that those two gather at, for ops/scatter.h. The second returns their sizes. */
void ops_gather_indices(Graph *graph, Value x, int axis, Value index, Value *by_axis);
Shape ops_index_indices(Graph *graph, Value x, const Value *indices, int count, Value *by_axis);

typedef enum { EDGE_REFLECT, EDGE_REPLICATE, EDGE_CIRCULAR } Edge;

/* Pads the last axes with x's own elements. */
Value ops_pad_edges(Graph *graph, Value x, Shape before, Shape after, Edge edge);

#endif
