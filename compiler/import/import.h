/* Readers that turn a user's file into a verified Graph, in `arena`, with a pool of its own. */
#ifndef HONE_IMPORT_IMPORT_H
#define HONE_IMPORT_IMPORT_H

#include "graph/graph.h"

/* An archive from torch.export.save. Weights stay mapped for the life of the arena. */
Graph *import_pt2(Arena *arena, const char *path);

/* One graph of a text; `name` may be NULL when there is only one. `label` names it in messages. */
Graph *import_text(Arena *arena, const char *text, const char *label, const char *name);

/* See hone_model_list. */
void import_text_list(Arena *arena, const char *text, const char *label, hone_graph_visitor *visit,
                      void *data);

#endif
