/* Attention's masks, in the words of both devices. The includer names its vector of scores, ScoreVector,
 * and defines SPLAT for it. */
#pragma once

/* How many keys, from the first, a row sees. */
INLINE idx keys_seen(const Args *args, idx row)
{
    return CAUSAL ? min_idx(KEYS, row + DIAGONAL + 1) : KEYS;
}

/* The scores for `count` products of a query and neighbouring keys. */
INLINE ScoreVector mask_scores(const Args *args, idx batch, idx head, idx row, idx key, ScoreVector products,
                               int count)
{
    ScoreVector scores = mul_f32(products, SPLAT((f32)SCALE));
#if HAS_KEEP
    scores = select_f32(load_keep(args, batch, head, row, key, count), scores, SPLAT((f32)FILL));
#endif
#if HAS_BIAS
    scores = ROUND_SCORES(add_f32(scores, load_bias(args, batch, head, row, key, count)));
#endif
    return scores;
}
