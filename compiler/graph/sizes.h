/* What is checked of a call's sizes, by the interpreter and the runtime alike. Nothing here allocates or
 * fails. `sizes` holds the values of the graph's size symbols, by number. */
#ifndef HONE_GRAPH_SIZES_H
#define HONE_GRAPH_SIZES_H

#include "graph/graph.h"

/* Checks the guards that can first be checked in this epoch. */
bool sizes_check_guards(const Graph *graph, int epoch, const int64_t *sizes, hone_error *error);

/* Gives a size that depends on data its value, and checks its range and its epoch's guards. */
bool sizes_bind_item(const Graph *graph, Sym size, int64_t value, int64_t *sizes, hone_error *error);

/* Whether every guard holds at the hints. Those of sizes that depend on data are only guesses. */
bool sizes_hints_are_legal(const Graph *graph);

#endif
