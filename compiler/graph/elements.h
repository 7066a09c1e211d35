/* The interpreter's loops over the elements of host tensors.
 *
 * Operands may have any strides and storage types. Results are dense, row-major, allocated by the
 * caller, and not empty. The order of arithmetic depends on sizes alone, never on strides or threads. */
#ifndef HONE_GRAPH_ELEMENTS_H
#define HONE_GRAPH_ELEMENTS_H

#include "graph/graph.h"

/* The same elements in the same order, with as few axes as possible but at least one. */
Tensor elements_merge_axes(const Tensor *tensor);

/* The address `offset` elements past a tensor's first. */
void *elements_at(const Tensor *tensor, int64_t offset);

enum { ELEMENT_RUN = 256 }; /* how many are worked on at a time */

/* The offset that stands for a zero, in elements_pick. */
#define NO_ELEMENT INT64_MIN

/* Loads the elements at `base` plus each of at most ELEMENT_RUN offsets. */
void elements_pick(const Tensor *tensor, int64_t base, const int64_t *offsets, int count, Scalar *values);

/* `result` may be the very same tensor as an operand. */
void elements_map(ScalarOp op, const Tensor *operands, const Tensor *result);

void elements_reduce(Reducer reducer, AxisSet axes, const Tensor *operands, const Tensor *results);

/* `indices` has one tensor per axis of `x`. */
void elements_gather(const Tensor *x, const Tensor *indices, const Tensor *result);

#endif
