/* Activation functions, with torch.nn.functional's definitions. */
#ifndef HONE_OPS_ACTIVATIONS_H
#define HONE_OPS_ACTIVATIONS_H

#include "ops/pointwise.h"

Value ops_relu(Graph *graph, Value x);
Value ops_relu6(Graph *graph, Value x);
Value ops_hard_tanh(Graph *graph, Value x, Operand low, Operand high);
Value ops_sigmoid(Graph *graph, Value x);
Value ops_log_sigmoid(Graph *graph, Value x);
Value ops_hard_sigmoid(Graph *graph, Value x);
Value ops_hard_swish(Graph *graph, Value x);
Value ops_silu(Graph *graph, Value x);
Value ops_mish(Graph *graph, Value x);
Value ops_gelu(Graph *graph, Value x);
Value ops_gelu_tanh(Graph *graph, Value x);
Value ops_softplus(Graph *graph, Value x, double beta, double threshold);
Value ops_glu(Graph *graph, Value x, int axis);

/* x where it is positive, else slope * x. `slope` broadcasts. */
Value ops_leaky_relu(Graph *graph, Value x, Value slope);

/* scale * x where x is positive, else scale * alpha * (exp(input_scale * x) - 1). */
Value ops_elu(Graph *graph, Value x, double alpha, double scale, double input_scale);

#endif
