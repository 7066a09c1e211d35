/* Calls that the interpreter serves: the reference device, and the exact results that others are held to. */
#ifndef HONE_RUNTIME_REFERENCE_H
#define HONE_RUNTIME_REFERENCE_H

#include "runtime/compile.h"

/* Runs a whole graph on host tensors. Outputs without data get theirs in `arena`. */
void reference_run(Arena *arena, const Graph *graph, const hone_tensor *inputs, hone_tensor *outputs,
                   bool exact);

/* The same for a piece, exactly. */
void reference_run_piece(Arena *arena, const Compiled *piece, const hone_tensor *inputs,
                         hone_tensor *outputs);

#endif
