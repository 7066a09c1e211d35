/* See gradients.h. */
#include "ops/gradients.h"

static Value detach(Graph *graph, const Value *operands, int count)
{
    bool has_gradient = dtype_is_float(ops_dtype(graph, operands[0]));
    return has_gradient ? graph_add(graph, OP_DETACH, operands, count, NULL) : operands[0];
}

Value ops_detach(Graph *graph, Value y)
{
    return detach(graph, &y, 1);
}

Value ops_derive_as(Graph *graph, Value y, Value proxy)
{
    return detach(graph, (Value[]){y, proxy}, 2);
}

Value ops_derive_by_slope(Graph *graph, Value y, Value x, Value slope)
{
    return ops_derive_as(graph, y, ops_mul(graph, x, ops_detach(graph, slope)));
}

Value ops_derive_unless(Graph *graph, Value y, Value x, Value blocked)
{
    return ops_derive_as(graph, y, ops_select(graph, blocked, ops_detach(graph, x), x));
}

Value ops_flat_at_zero(Graph *graph, Value y)
{
    return ops_derive_unless(graph, y, y, ops_with_constant(graph, SCALAR_EQ, y, 0));
}
