/* How a composite says what its gradient is, where the one derived from its primitives would be slow,
 * overflow, or differ from PyTorch's at a kink.
 *
 * Each function returns a tensor equal to `y`, or `y` itself if that is not floating-point. What only
 * the gradient needs is never computed outside training. */
#ifndef HONE_OPS_GRADIENTS_H
#define HONE_OPS_GRADIENTS_H

#include "ops/core.h"

/* No gradient passes. */
Value ops_detach(Graph *graph, Value y);

/* The gradient goes to `proxy`, which has y's type. Only its derivative matters, not its value. */
Value ops_derive_as(Graph *graph, Value y, Value proxy);

/* The gradient goes to x, times `slope`. */
Value ops_derive_by_slope(Graph *graph, Value y, Value x, Value slope);

/* The gradient goes to x, but is 0 where `blocked`, even if it was not finite. */
Value ops_derive_unless(Graph *graph, Value y, Value x, Value blocked);

/* No gradient passes where y is 0. A root of it then has the gradient 0 there, and not NaN. */
Value ops_flat_at_zero(Graph *graph, Value y);

#endif
