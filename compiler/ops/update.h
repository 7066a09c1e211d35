/* Writing through views, as pure functions.
 *
 * `view` is `base` itself, or was made from it by views and gathers. */
#ifndef HONE_OPS_UPDATE_H
#define HONE_OPS_UPDATE_H

#include "ops/core.h"

/* `base` with the elements that `view` shows replaced by `source`, which is cast and broadcast. */
Value ops_write_view(Graph *graph, Value base, Value view, Value source);

/* The same view of `other`, which has the type of `base`. */
Value ops_repeat_view(Graph *graph, Value base, Value view, Value other);

/* Undoes OP_PERMUTE. */
Value ops_unpermute(Graph *graph, Value x, Syms axes);

/* Moves a slice's elements to where they were in `whole`, with zeros around and between them. */
Value ops_unslice(Graph *graph, Value part, const Attributes *slice, Shape whole);

#endif
