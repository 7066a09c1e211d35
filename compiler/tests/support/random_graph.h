/* Seeded random graphs over every primitive and type, with odd, unit and empty sizes.
 *
 * Two right implementations agree on each output within its tolerance, if both multiply float32 in full
 * precision. Assertions and guards hold for every call that random_call makes. */
#ifndef HONE_TESTS_RANDOM_GRAPH_H
#define HONE_TESTS_RANDOM_GRAPH_H

#include "graph/interpret.h"

typedef struct {
    uint64_t seed;
    int steps;     /* each adds one primitive, and the few nodes that fit its operands to it */
    bool symbolic; /* some sizes are symbols, which the first input's sizes bind */
    bool straight; /* no items, assertions, branches or calls */
    bool special;  /* data holds NaN and infinities too, which voids the tolerances */
} RandomGraphOptions;

typedef struct {
    RandomGraphOptions options;
    const Graph *graph;
    const double *tolerances; /* absolute, by output; 0 where values must be equal */
} RandomGraph;

RandomGraph random_graph(Arena *arena, RandomGraphOptions options);

typedef struct {
    const int64_t *sizes; /* of the size symbols */
    const Tensor *inputs; /* dense, in the graph's order */
} RandomCall;

RandomCall random_call(Arena *arena, const RandomGraph *random, uint64_t seed);

/* The interpreter's outputs for a call, on the graph or on any rewriting of it. */
const Tensor *random_call_outputs(Arena *arena, const Graph *graph, RandomCall call);

#endif
