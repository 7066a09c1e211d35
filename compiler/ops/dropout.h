/* Dropout. A mask is a pure function of the input `random_state`, the dropout's number and the element's
 * position, so that computing it again gives the same one. The first dropout adds that input. */
#ifndef HONE_OPS_DROPOUT_H
#define HONE_OPS_DROPOUT_H

#include "ops/core.h"

/* A new bool tensor, each of whose elements is false with the probability `p`. */
Value ops_dropout_mask(Graph *graph, Shape sizes, double p);

/* x / (1 - p) where the mask, which broadcasts, is true; elsewhere x * 0. */
Value ops_dropout(Graph *graph, Value x, Value mask, double p);

/* Ends a graph: if it has dropout, adds the next call's `random_state` as an output. */
void ops_advance_random_state(Graph *graph);

#endif
