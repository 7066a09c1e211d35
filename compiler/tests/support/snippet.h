/* Graphs for tests, written as the statements of a text graph. */
#ifndef HONE_TESTS_SNIPPET_H
#define HONE_TESTS_SNIPPET_H

#include "graph/graph.h"

Graph *snippet_graph(Arena *arena, const char *statements);

/* The message with which the statements are refused; NULL if they are accepted. */
const char *snippet_refusal(Arena *arena, const char *statements);

#endif
