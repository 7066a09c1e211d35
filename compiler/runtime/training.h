/* A model prepared for training: its joint graph, and the choice of what the forward pass saves.
 *
 * In a plan, a cut reads "bytes=4096 values=3,17": the numbers of its values in the joint graph, after
 * their bytes, which are there only for people and reports. */
#ifndef HONE_RUNTIME_TRAINING_H
#define HONE_RUNTIME_TRAINING_H

#include "fuse/region.h"
#include "grad/cut.h"

typedef struct {
    Options options;
    Joint joint;
    Partitioner partitioner;
    const char *key, *cut_key; /* of the whole step, and of the choice; neither depends on the cut */
    double limit;              /* of the saved bytes */
    Cut default_cut;
} Training;

const Training *training_prepare(Arena *arena, const Graph *model, const Options *options);

const char *cut_string(Arena *arena, Cut cut);

/* Fails if the text is not a cut of this graph within the budget. */
Cut training_parse_cut(Arena *arena, const Training *training, const char *text);

/* The other cuts within the budget that are worth measuring, each once. */
StringList training_candidates(Arena *arena, const Training *training, Cut in_force);

#endif
