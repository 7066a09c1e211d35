/* Recognises attention in a simplified graph, from its second product back to its first. */
#ifndef HONE_PASSES_FIND_ATTENTION_H
#define HONE_PASSES_FIND_ATTENTION_H

#include "graph/uses.h"

/* One thing that is done to the scores between the product and the softmax. */
typedef struct {
    enum { SCORES_SCALE, SCORES_ADD, SCORES_KEEP, SCORES_DROP } kind;
    Value mask;    /* the addend; or where scores are kept, or dropped */
    double number; /* the positive factor; or what stands in for the scores that are not kept */
} ScoreStep;

enum { MAX_SCORE_STEPS = 8 };

typedef struct {
    const Node *first, *second;       /* the products */
    ScoreStep steps[MAX_SCORE_STEPS]; /* from the last to the first */
    int step_count;
    DType rounding; /* the narrowest type that the scores pass through after all their masks */
    Type scores;    /* as the softmax sees them: [..., queries, keys] */
    bool zeroes;    /* a row of -inf gives 0, not NaN */
} FoundAttention;

/* Whether `product` is the second product of attention whose intermediates have no other users. */
bool attention_find(const Graph *graph, const Uses *uses, const Node *product, FoundAttention *found);

/* If a node multiplies or divides by a positive literal, returns its other operand; otherwise 0. */
Value scaled_operand(const Graph *graph, const Node *node, double *factor);

#endif
