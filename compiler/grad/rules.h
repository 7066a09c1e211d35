/* The gradient of each primitive that holds no region. The rules add nodes to the graph that they read. */
#ifndef HONE_GRAD_RULES_H
#define HONE_GRAD_RULES_H

#include "ops/core.h"

typedef struct {
    Graph *graph;
    const Node *node;
    Value gradient; /* of the node's first result, the only one that can be floating-point */
    int operand;    /* the floating-point one whose gradient is wanted */
} Derivation;

/* Returns this node's share of the operand's gradient, or 0 if that is zero. */
typedef Value GradientRule(const Derivation *in);

GradientRule gradient_of_operand; /* for any node; the result has the operand's very type */
GradientRule gradient_of_map, gradient_of_reduction, gradient_of_scan, gradient_of_contract, gradient_of_conv;

static inline Value derivation_operand(const Derivation *in)
{
    return in->node->operands[in->operand];
}

#endif
