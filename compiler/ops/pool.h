/* Pooling over the last axes, one for each entry of the lists. */
#ifndef HONE_OPS_POOL_H
#define HONE_OPS_POOL_H

#include "ops/core.h"

typedef struct {
    Shape window, step, padding, dilation;
    bool ceil_mode; /* a last window may overhang, if it starts before the trailing padding */
} Pool;

Value ops_max_pool(Graph *graph, Value x, const Pool *pool);

/* Each maximum's row-major position within the pooled axes. */
Value ops_max_pool_positions(Graph *graph, Value x, const Pool *pool);

/* A `divisor` that is not NULL replaces the count of elements. */
Value ops_average_pool(Graph *graph, Value x, const Pool *pool, bool count_padding, Sym divisor);

/* [..., C, H, W] to [..., C * window, positions], padded with zeros: torch.nn.Unfold. */
Value ops_patches(Graph *graph, Value x, const Pool *pool);

Value ops_adaptive_average_pool(Graph *graph, Value x, Shape sizes);
Value ops_adaptive_max_pool(Graph *graph, Value x, Shape sizes);
Value ops_adaptive_max_pool_positions(Graph *graph, Value x, Shape sizes);

#endif
