/* The Graph's text form, which import/text.h reads back. */
#ifndef HONE_GRAPH_PRINT_H
#define HONE_GRAPH_PRINT_H

#include "graph/graph.h"

/* Parsing the text and printing it again gives the same text. */
void graph_print(Text *text, const Graph *graph);

#endif
