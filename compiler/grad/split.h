/* A joint graph, cut into a forward and a backward graph. */
#ifndef HONE_GRAD_SPLIT_H
#define HONE_GRAD_SPLIT_H

#include "grad/cut.h"

/* `forward` takes the joint graph's inputs but for the seeds. It gives the model's outputs, and then the
 * saved values that are not inputs or outputs already. `backward` gives the gradients. Each of its inputs has
 * the name of one of the joint graph's inputs, or else of one of the forward graph's outputs. */
typedef struct {
    const Graph *forward, *backward;
    const char **saved_names; /* for each of the cut's values */
} Split;

/* Both graphs share the joint graph's pool. */
Split split_joint(Arena *arena, const Partitioner *partitioner, Cut cut);

#endif
