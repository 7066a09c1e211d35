/* The Graph's text form, which import_text reads back. docs/text-graphs.md describes it. */
#ifndef HONE_GRAPH_PRINT_H
#define HONE_GRAPH_PRINT_H

#include "graph/primitives.h"

enum { TEXT_FORM_VERSION = 1 };

/* Parsing the text and printing it again gives the same text. */
void graph_print(Text *text, const Graph *graph);

/* Whether a word can name a size or a value: an identifier with no meaning of its own. */
bool graph_name_is_free(const char *word);

/* Whether a call spells the field as key=value. The others follow from the name of the call. */
bool graph_field_is_written(OpKind op, const Attributes *at, const Field *field);

#endif
