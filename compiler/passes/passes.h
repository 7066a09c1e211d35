/* Passes over the Graph. Each leaves its input alone and returns a new graph in `arena`. */
#ifndef HONE_PASSES_PASSES_H
#define HONE_PASSES_PASSES_H

#include "graph/graph.h"

/* A copy with a pool of its own, in which size symbols keep their numbers. It only reads `graph` and
 * its pool, so several threads may copy one graph. The other passes share their input's pool. */
Graph *pass_copy(Arena *arena, const Graph *graph);

/* Inlines calls, drops detaches, merges equal nodes, folds ops on literals, drops what changes no bit (a cast
 * to the same type, a view that is the identity, a multiplication by 1) and removes dead nodes. Inputs,
 * guards and assertions that could fail all stay. */
Graph *pass_simplify(Arena *arena, const Graph *graph);

/* Follows each view with a copy, so that its users read memory of its own. */
Graph *pass_copy_views(Arena *arena, const Graph *graph);

/* Adds an assertion for each finite bound of each size. The sizes keep their ranges. */
Graph *pass_assert_ranges(Arena *arena, const Graph *graph);

/* Gives each float8 value the type u8, which holds its bits. A graph without any is returned as it is. */
const Graph *pass_float8_as_bytes(Arena *arena, const Graph *graph);

/* Folds a constant per-channel scale that follows a product with constant weights, as batch norm's
 * does, into those weights, and merges the shifts. Half-precision weights are not rounded again:
 * there the scale stays, applied to the unrounded sums. It computes no data, and expects and
 * returns a simplified graph. */
Graph *pass_fold_scales(Arena *arena, const Graph *graph);

/* Whether the target has a template for attention whose q, k and v have these types. */
typedef bool AttentionFilter(const Type *operands, const void *data);

/* Makes one OP_ATTENTION of each softmax(scaled and masked q k^T) v that `wanted` accepts, and whose
 * intermediates nothing else uses. It expects and returns a simplified graph. Only this differs from the
 * expansion: a value that is not finite may fail to reach the rows from which a causal mask hides it. */
const Graph *pass_fuse_attention(Arena *arena, const Graph *graph, AttentionFilter *wanted, const void *data);

typedef struct {
    int64_t workers, lanes; /* CPU threads and vector lanes; or multiprocessors and their threads */
    int64_t least_share;    /* elements that are worth a worker's while */
} Parallelism;

/* Does a long reduction to few results in two steps, so that the whole machine can share the first. */
Graph *pass_split_reductions(Arena *arena, const Graph *graph, Parallelism machine);

#endif
