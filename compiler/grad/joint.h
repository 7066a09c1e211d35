/* Reverse-mode differentiation: a model's forward and backward passes as one graph. */
#ifndef HONE_GRAD_JOINT_H
#define HONE_GRAD_JOINT_H

#include "graph/graph.h"

/* Inputs: the model's, its parameters, and then the seeds: grad_NAME for each output that depends
 * differentiably on either and is not a mutated input.
 * Outputs: the model's, and then grad_NAME for each floating-point input and each parameter. */
typedef struct {
    const Graph *graph; /* simplified */
    int model_inputs, model_outputs;
    LIST(const Weight *) parameters;
} Joint;

/* Only reads `model`: the joint graph has a pool of its own. */
Joint joint_derive(Arena *arena, const Graph *model);

static inline int joint_first_seed(const Joint *joint)
{
    return joint->model_inputs + joint->parameters.count;
}

#endif
