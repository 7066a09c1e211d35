/* The interpreter's OP_ATTENTION. It works in double, and holds the scores of one head at a time. */
#ifndef HONE_GRAPH_ATTENTION_H
#define HONE_GRAPH_ATTENTION_H

#include "graph/evaluate.h"

void attention_evaluate(Arena *scratch, const Evaluation *evaluation);

#endif
