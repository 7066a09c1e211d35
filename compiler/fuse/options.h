/* Compiler options: one table gives their names, kinds and defaults. docs/options.md describes them. */
#ifndef HONE_FUSE_OPTIONS_H
#define HONE_FUSE_OPTIONS_H

#include "base/text.h"

enum { MAX_POSITIONS = 4096 };

/* A set of small numbers. */
typedef struct {
    uint8_t bits[MAX_POSITIONS / 8];
} Positions;

bool positions_have(const Positions *positions, int position);

typedef struct {
    int64_t max_fusion_size;
    int64_t realize_reads_threshold, realize_opcount_threshold;
    int64_t force_pointwise_cat, inplace_buffers;
    int64_t fuse_attention, benchmark_fusion, benchmark_kernel;
    int64_t max_spills, dynamic_scale_rblock;
    int64_t matmul_precision, conv_precision;
    int64_t train;
    double activation_memory_budget; /* a share up to 1, and bytes above that */
    Positions static_lifetime_input_indices;
} Options;

enum { PRECISION_HIGHEST, PRECISION_HIGH };
enum { NO_SPILL_LIMIT = -1, USUAL_SPILL_LIMIT = 256 };
enum { CAT_IN_SLICES, CAT_MASKED, CAT_EITHER };

Options options_default(void);

/* Fails on an unknown key or a value that does not suit it. */
void options_set(Options *options, const char *key, const char *value);

/* Whether either of the thresholds on recomputing differs from its default, and so binds the search. */
bool options_limit_recomputing(const Options *options);

/* The key of each option in turn; NULL past the last. */
const char *options_key(int index);

/* NULL for an unknown key. */
const char *options_get(Arena *arena, const Options *options, const char *key);

/* Those that differ from their defaults. */
const char *options_string(Arena *arena, const Options *options);

#endif
