/* Asking a graph's guards about sizes, without running it. */
#ifndef HONE_TESTS_GUARDS_H
#define HONE_TESTS_GUARDS_H

#include "graph/graph.h"

/* `sizes` are those of the size symbols, by number. */
bool guards_admit(const Graph *graph, const int64_t *sizes);

#endif
