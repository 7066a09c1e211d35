/* What the descriptors of both devices' attention templates share. */
#ifndef HONE_CODEGEN_ATTENTION_H
#define HONE_CODEGEN_ATTENTION_H

#include "codegen/backend.h"

enum { QUERY, KEY, VALUE };                                /* the operands */
enum { HEADS_BATCH, HEADS_HEAD, HEADS_ROW, HEADS_COLUMN }; /* their axes */

/* The hinted sizes, each at least 1. */
typedef struct {
    double heads; /* in all batches */
    double queries, keys, key_width, value_width;
} AttentionSizes;

AttentionSizes attention_sizes(const Problem *problem);

/* Whether one of the device's templates applies to q, k and v of these types. */
bool attention_is_offered(const Device *device, bool tf32, const Type *operands);

/* Whether the keys' and the values' widths are static, and at most `most`. */
bool attention_widths_fit(const Problem *problem, int most);

/* How many masks the problem has, as operands. */
int attention_mask_count(const Problem *problem);

/* The keys that a row sees, at the hinted sizes. */
double attention_keys_seen(const Problem *problem, double row);

/* Defines the following, and the hooks of kernels/attention_masks.h, with `lanes` along the keys.
 *   BATCHES, HEADS, QUERIES, KEYS, KEY_WIDTH, VALUE_WIDTH   the sizes
 *   SCALE, FILL, ROUND_SCORES, ZEROES_BLIND_ROWS            the attributes
 *   CAUSAL, DIAGONAL                                        whether there is a diagonal, and which
 *   HAS_BIAS, HAS_KEEP, MASKED                              whether it has each mask, or either */
Uses attention_prelude(Instance *instance, const Problem *problem, int lanes);

#endif
