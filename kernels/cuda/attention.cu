/* Attention for sm_80 and later, with the scores in registers.
 *
 * A block takes a tile of one head's queries, and streams keys and values through two stages of shared
 * memory. Its warps share out the rows and, where rows are few, the keys of each step too. A warp keeps
 * each row's largest score so far, and sums relative to it. At the end the warps' sums meet in shared memory.
 *
 * Besides the constants and hooks of compiler/codegen/attention.h:
 *   ELEMENT, TF32                   the operands' type, and whether it is float32
 *   WARP_ROWS, WARP_KEYS            a warp's share of a step; multiples of 16
 *   ROW_WARPS, KEY_WARPS            of a block
 *   KEY_SPAN, VALUE_SPAN            the two widths, in whole blocks of 16
 *   QUERY_, KEY_, VALUE_STRIDE      between the rows that query_at, key_at and value_at address
 *   HOLDS_QUERIES                   whether a warp's queries stay in registers
 *   RESIDENT_BLOCKS                 that a multiprocessor's registers should hold
 *   BAND                            heads that run together, so that their keys and values stay in L2 */
#include "cuda/copy.cuh"
#include "cuda/mma.cuh"
#include "cuda/tiles.cuh"

enum {
    THREADS = 32 * ROW_WARPS * KEY_WARPS,
    TILE_ROWS = WARP_ROWS * ROW_WARPS,
    STEP = WARP_KEYS * KEY_WARPS,
    ROW_BLOCKS = WARP_ROWS / 16,
    KEY_BLOCKS = WARP_KEYS / 8,
    VALUE_BLOCKS = VALUE_SPAN / 8,
    CHUNK = 16 / sizeof(ELEMENT),
    SLICES = KEY_SPAN / CHUNK / 2, /* of the width, each one mma deep */
    /* An odd number of chunks to a row puts the same chunk of eight rows in different banks. */
    KEY_PITCH = (KEY_SPAN + CHUNK) * sizeof(ELEMENT),
    VALUE_PITCH = (VALUE_SPAN + CHUNK) * sizeof(ELEMENT),
    QUERY_BYTES = TILE_ROWS * KEY_PITCH,
    STAGE_BYTES = STEP * (KEY_PITCH + VALUE_PITCH),
    SUM_PITCH = VALUE_SPAN + 8, /* floats: a row's sums, then its peak and its total */
};

typedef vf32<2> ScoreVector;
#define SPLAT splat_f32<2>
#include "attention_masks.h"

struct Tile {
    idx batch, head, row;
};

/* A thread has two rows of each block of 16, as mma.cuh lays them out. */
typedef f32 Scores[ROW_BLOCKS][KEY_BLOCKS][4];

struct Running {
    f32 sums[ROW_BLOCKS][VALUE_BLOCKS][4];
    f32 peaks[2 * ROW_BLOCKS];  /* never below the least finite number, so that they can be subtracted */
    f32 totals[2 * ROW_BLOCKS]; /* of the thread's own columns */
};

/* The last rows go first, as a causal mask leaves them the most to do. */
INLINE Tile tile_of_block(const Args *args)
{
    idx tiles = tiles_over(QUERIES, TILE_ROWS), band = blockIdx.x, tile = peel(&band, BAND * tiles);
    idx batch = band * BAND + peel(&tile, min_idx(BAND, BATCHES * HEADS - band * BAND));
    idx head = peel(&batch, HEADS);
    return {batch, head, (tiles - 1 - tile) * TILE_ROWS};
}

/* ---- Copying ---- */

/* Whatever lies past the `rows` that exist, or past the width, arrives as zeros. */
template <int LINES, int WIDTH, int SPAN>
INLINE void copy_lines(u32 to, const ELEMENT *from, i64 stride, idx rows)
{
    enum { CHUNKS = SPAN / CHUNK, SWEEP = THREADS / CHUNKS, PITCH = (CHUNKS + 1) * 16 };
    const int line = threadIdx.x / CHUNKS, chunk = threadIdx.x % CHUNKS;
    if (THREADS % CHUNKS && line >= SWEEP)
        return;
    to += line * PITCH + chunk * 16;
    from += line * stride + chunk * CHUNK;
    rows = WIDTH == SPAN || chunk * CHUNK < WIDTH ? rows - line : 0;
    UNROLLED (i, (LINES + SWEEP - 1) / SWEEP)
        if ((i + 1) * SWEEP <= LINES || line + i * SWEEP < LINES)
            copy_chunk(to + i * SWEEP * PITCH, from + i * SWEEP * stride, i * SWEEP < rows);
}

INLINE void copy_step(const Args *args, const Tile &tile, u32 stage, idx key)
{
    const ELEMENT *keys = key_at(args, tile.batch, tile.head, 0, 0) + (i64)key * KEY_STRIDE;
    const ELEMENT *values = value_at(args, tile.batch, tile.head, 0, 0) + (i64)key * VALUE_STRIDE;
    copy_lines<STEP, KEY_WIDTH, KEY_SPAN>(stage, keys, KEY_STRIDE, KEYS - key);
    copy_lines<STEP, VALUE_WIDTH, VALUE_SPAN>(stage + STEP * KEY_PITCH, values, VALUE_STRIDE, KEYS - key);
    close_stage();
}

/* ---- Scores ---- */

INLINE void load_queries(u32 (&words)[ROW_BLOCKS][4], u32 queries, int slice)
{
    u32 lane = threadIdx.x % 32;
    UNROLLED (i, ROW_BLOCKS)
        load_matrices(words[i], queries + (i * 16 + lane % 16) * KEY_PITCH + lane / 16 * 16 + slice * 32);
    if (TF32)
        round_fragments(words);
}

INLINE void multiply_keys(Scores &scores, u32 (&held)[SLICES][ROW_BLOCKS][4], u32 queries, u32 keys)
{
    u32 lane = threadIdx.x % 32;
    keys += (lane % 8 + lane / 16 * 8) * KEY_PITCH + lane / 8 % 2 * 16;
    UNROLLED (slice, SLICES) {
        if (!HOLDS_QUERIES)
            load_queries(held[slice], queries, slice);
        UNROLLED (j, KEY_BLOCKS / 2) {
            u32 words[1][4];
            load_matrices(words[0], keys + j * 16 * KEY_PITCH + slice * 32);
            if (TF32)
                round_fragments(words);
            UNROLLED (i, 2 * ROW_BLOCKS)
                mma(scores[i / 2][2 * j + i % 2], held[slice][i / 2], &words[0][i % 2 * 2]);
        }
    }
}

/* `row` and `key` are the thread's first. Masks are read at the nearest place that exists. */
INLINE void apply_masks(const Args *args, const Tile &tile, Scores &scores, idx row, idx key)
{
    UNROLLED (r, 2 * ROW_BLOCKS)
        UNROLLED (j, KEY_BLOCKS) {
            f32 *pair = &scores[r / 2][j][r % 2 * 2];
            idx column = min_idx(key + j * 8, (KEYS - 1) & ~1);
            int count = modulo(KEYS, 2) == 0 ? 2 : min_idx(2, KEYS - column);
            vf32<2> masked = mask_scores(args, tile.batch, tile.head, min_idx(row + r * 8, QUERIES - 1),
                                         column, {pair[0], pair[1]}, count);
            pair[0] = masked[0];
            pair[1] = masked[1];
        }
}

INLINE void hide_unseen(const Args *args, Scores &scores, idx row, idx key)
{
    UNROLLED (r, 2 * ROW_BLOCKS) {
        int seen = min_idx(keys_seen(args, row + r * 8) - key, WARP_KEYS);
        UNROLLED (j, 2 * KEY_BLOCKS)
            if (j / 2 * 8 + j % 2 >= seen)
                scores[r / 2][j / 2][r % 2 * 2 + j % 2] = -INF;
    }
}

/* ---- Softmax ---- */

/* Masks have applied the scale. Otherwise it waits until here, where it costs nothing. */
INLINE f32 weight_of(f32 score, f32 peak)
{
    f32 power = (score - peak) * (f32)((MASKED ? 1 : SCALE) * 1.4426950408889634);
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(power));
    return power;
}

/* Turns scores into weights. A NaN passes the maximum by, and reaches the sums as a weight. */
INLINE void weigh(Scores &scores, Running &running)
{
    UNROLLED (r, 2 * ROW_BLOCKS) {
        f32 peak = running.peaks[r];
        UNROLLED (j, 2 * KEY_BLOCKS)
            peak = fmaxf(peak, scores[r / 2][j / 2][r % 2 * 2 + j % 2]);
        UNROLLED (i, 2)
            peak = fmaxf(peak, __shfl_xor_sync(0xffffffff, peak, 1 << i));
        f32 decay = weight_of(running.peaks[r], peak), total = running.totals[r] * decay;
        UNROLLED (j, 2 * KEY_BLOCKS) {
            f32 &score = scores[r / 2][j / 2][r % 2 * 2 + j % 2];
            score = weight_of(score, peak);
            total += score;
        }
        UNROLLED (j, 2 * VALUE_BLOCKS)
            running.sums[r / 2][j / 2][r % 2 * 2 + j % 2] *= decay;
        running.peaks[r] = peak;
        running.totals[r] = total;
    }
}

/* ---- Values ---- */

#if TF32

/* Thread t has the weights of keys 2t and 2t + 1, where mma expects t and t + 4. Reading the values in the
 * same order makes up for that. */
INLINE void multiply_values(Running &running, const Scores &weights, const char *values)
{
    u32 lane = threadIdx.x % 32;
    values += lane % 4 * 2 * VALUE_PITCH + lane / 4 * sizeof(f32);
    UNROLLED (k, KEY_BLOCKS) {
        u32 left[ROW_BLOCKS][4];
        UNROLLED (i, 4 * ROW_BLOCKS)
            left[i / 4][i % 4] = __float_as_uint(weights[i / 4][k][i % 2 * 2 + i % 4 / 2]);
        round_fragments(left);
        UNROLLED (j, VALUE_BLOCKS) {
            u32 right[2];
            UNROLLED (i, 2)
                right[i] = round_to_tf32(((const u32 *)(values + (k * 8 + i) * VALUE_PITCH))[j * 8]);
            UNROLLED (i, ROW_BLOCKS)
                mma(running.sums[i][j], left[i], right);
        }
    }
}

#else

#define JOINED(a, b) a##b
#define PACK(type) JOINED(pack_, type)

/* Two blocks of sums, once rounded, are laid out as one left operand. */
INLINE void multiply_values(Running &running, const Scores &weights, const char *values)
{
    u32 lane = threadIdx.x % 32;
    u32 address = (u32)__cvta_generic_to_shared(values) + lane % 16 * VALUE_PITCH + lane / 16 * 16;
    UNROLLED (k, KEY_BLOCKS / 2) {
        u32 left[ROW_BLOCKS][4];
        UNROLLED (i, 4 * ROW_BLOCKS) {
            const f32 *pair = &weights[i / 4][2 * k + i % 4 / 2][i % 2 * 2];
            left[i / 4][i % 4] = PACK(ELEMENT)(pair[0], pair[1]);
        }
        UNROLLED (j, VALUE_BLOCKS / 2) {
            u32 right[4];
            load_transposed_matrices(right, address + k * 16 * VALUE_PITCH + j * 32);
            UNROLLED (i, 2 * ROW_BLOCKS)
                mma(running.sums[i / 2][2 * j + i % 2], left[i / 2], &right[i % 2 * 2]);
        }
    }
}

#endif

/* ---- The end ---- */

/* `corner` is the warp's first row, among the TILE_ROWS rows of its share of the keys. */
INLINE void spread_sums(f32 *corner, const Running &running)
{
    u32 lane = threadIdx.x % 32;
    UNROLLED (r, 2 * ROW_BLOCKS) {
        f32 *row = corner + (r * 8 + lane / 4) * SUM_PITCH, total = running.totals[r];
        UNROLLED (j, VALUE_BLOCKS) {
            const f32 *pair = &running.sums[r / 2][j][r % 2 * 2];
            *(float2 *)(row + j * 8 + lane % 4 * 2) = make_float2(pair[0], pair[1]);
        }
        UNROLLED (i, 2)
            total += __shfl_xor_sync(0xffffffff, total, 1 << i);
        if (lane % 4 == 0)
            *(float2 *)(row + VALUE_SPAN) = make_float2(running.peaks[r], total);
    }
}

INLINE vf32<CHUNK> join_shares(const f32 *row, int column)
{
    f32 peak = row[VALUE_SPAN], total = 0;
    UNROLLED (i, KEY_WARPS)
        peak = fmaxf(peak, row[i * TILE_ROWS * SUM_PITCH + VALUE_SPAN]);
    vf32<CHUNK> sums = {};
    UNROLLED (i, KEY_WARPS) {
        const f32 *share = row + i * TILE_ROWS * SUM_PITCH;
        f32 weight = KEY_WARPS == 1 ? 1 : weight_of(share[VALUE_SPAN], peak);
        total = fmaf(weight, share[VALUE_SPAN + 1], total);
        sums = fma_f32(splat_f32<CHUNK>(weight), load_aligned_f32<CHUNK>(share + column, CHUNK), sums);
    }
    return mul_f32(sums, splat_f32<CHUNK>(ZEROES_BLIND_ROWS && total == 0 ? 1 : 1 / total));
}

INLINE void finish_tile(const Args *args, const Tile &tile, const f32 *sums)
{
    enum { VECTORS = (VALUE_WIDTH + CHUNK - 1) / CHUNK };
#pragma unroll 2
    for (u32 vector = threadIdx.x; vector < TILE_ROWS * VECTORS; vector += THREADS) {
        int row = vector / VECTORS, column = vector % VECTORS * CHUNK;
        int count = VALUE_WIDTH % CHUNK ? min_idx(CHUNK, VALUE_WIDTH - column) : (idx)CHUNK;
        if (tile.row + row < QUERIES)
            store(args, tile.batch, tile.row + row, tile.head, column,
                  join_shares(sums + row * SUM_PITCH, column), count);
    }
}

extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT_BLOCKS)
    ENTRY(attend)(const __grid_constant__ Args arguments)
{
    extern __shared__ __align__(128) f32 shared[];
    const Args *args = &arguments;
    const Tile tile = tile_of_block(args);
    const u32 start = (u32)__cvta_generic_to_shared(shared), warp = threadIdx.x / 32, lane = threadIdx.x % 32;
    const int own_row = warp % ROW_WARPS * WARP_ROWS, share = warp / ROW_WARPS, own_key = share * WARP_KEYS;
    const idx row = tile.row + own_row, end = keys_seen(args, min_idx(tile.row + TILE_ROWS, QUERIES) - 1);
    const idx own_end = row < QUERIES ? min_idx(end, keys_seen(args, row + WARP_ROWS - 1)) : 0;
    const u32 queries = start + own_row * KEY_PITCH;

    wait_for_inputs();
    copy_lines<TILE_ROWS, KEY_WIDTH, KEY_SPAN>(start, query_at(args, tile.batch, tile.head, tile.row, 0),
                                               QUERY_STRIDE, QUERIES - tile.row);
    u32 stage = QUERY_BYTES;
    copy_step(args, tile, start + stage, 0);
    Running running = {};
    UNROLLED (r, 2 * ROW_BLOCKS)
        running.peaks[r] = -0x1.fffffep127f;
    await_stages<0>();
    u32 held[SLICES][ROW_BLOCKS][4];
    if (HOLDS_QUERIES)
        UNROLLED (slice, SLICES)
            load_queries(held[slice], queries, slice);

#pragma unroll 1
    for (idx first = 0; first < end; first += STEP) {
        const u32 next = 2 * QUERY_BYTES + STAGE_BYTES - stage;
        const idx key = first + own_key;
        if (first + STEP < end)
            copy_step(args, tile, start + next, first + STEP);
        if (key < own_end) {
            Scores scores = {};
            multiply_keys(scores, held, queries, start + stage + own_key * KEY_PITCH);
            if (MASKED)
                apply_masks(args, tile, scores, row + lane / 4, key + lane % 4 * 2);
            if (key + WARP_KEYS > keys_seen(args, row))
                hide_unseen(args, scores, row + lane / 4, key + lane % 4 * 2);
            weigh(scores, running);
            multiply_values(running, scores,
                            (const char *)shared + stage + STEP * KEY_PITCH + own_key * VALUE_PITCH);
        }
        await_stages<0>();
        stage = next;
    }
    spread_sums(shared + (share * TILE_ROWS + own_row) * SUM_PITCH, running);
    __syncthreads();
    finish_tile(args, tile, shared);
}
