/* Attention, with the scores of a block of queries in cache.
 *
 * A task packs one head's keys and values into panels, and then takes every PARTS-th block of its queries,
 * which shares out the work evenly under a causal mask too. A block's scores become weights in place. Tiles
 * are always whole: rows past the end repeat the last, and panels are padded with zeros.
 *
 * Besides the constants and hooks of compiler/codegen/attention.h and of tile.h:
 *   load_query, load_key, load_value   the operands, along their widths
 *   PREFETCHES                         whether query_at, key_at and value_at address them too
 *   BLOCK_ROWS, PARTS                  a multiple of ROWS; tasks to a head
 *   KEY_SPAN, VALUE_SPAN, KEYS_SPAN    the keys' width in whole vectors; the values' and KEYS in whole panels
 *   SCORE_PITCH                        floats between rows of scores */
#include "cpu/tile.h"

typedef vf32 ScoreVector;
#define SPLAT splat_f32
#include "attention_masks.h"

enum {
    KEY_STEPS = (KEY_WIDTH + STEP - 1) / STEP,
    CHUNK = 64 * STEP, /* keys whose values stay in L1 for a whole block */
};

/* A task, and its scratch memory. */
typedef struct {
    idx batch, head;
    vf32 *keys;   /* [panel][step][VECTORS] */
    vf32 *values; /* [panel][step of the keys][VECTORS] */
    vf32 *sums;   /* [BLOCK_ROWS][VECTORS] */
    f32 *scores;
    Left *queries; /* [BLOCK_ROWS][KEY_SPAN] */
} Task;

#if PAIRS
/* One step of a right operand, from vectors that hold bf16 exactly. */
INLINE vf32 step_of(const vf32 *elements)
{
    return (vf32)((vu32)elements[0] >> 16 | (vu32)elements[1]);
}

INLINE void store_left(Left *to, vf32 elements)
{
    Bits16 rounded;
    __asm__("vcvtneps2bf16 %1, %0" : "=v"(rounded) : "v"(elements));
    __builtin_memcpy(to, &rounded, sizeof rounded);
}
#else
INLINE vf32 step_of(const vf32 *elements)
{
    return elements[0];
}

INLINE void store_left(Left *to, vf32 elements)
{
    store_f32(to, elements, LANES);
}
#endif

/* ---- Packing ---- */

/* A vector from a load hook, with zeros outside the operand. */
#define PADDED(load, task, row, rows, column, columns)                                                   \
    ((row) < (rows) && (column) < (columns)                                                              \
         ? first_of(load(args, (task)->batch, (task)->head, row, column, lanes_before(columns, column)), \
                    lanes_before(columns, column), 0)                                                    \
         : (vf32){0})

INLINE vf32 first_of(vf32 elements, idx count, f32 otherwise)
{
    return select_f32(lanes_between(0, count), elements, splat_f32(otherwise));
}

/* Each round swaps one bit of the row's number with that bit of the lane's. */
INLINE void transpose(vf32 rows[LANES])
{
    vi32 lanes;
    UNROLLED (lane, LANES)
        lanes[lane] = lane;
    UNROLLED (round, __builtin_ctz(LANES)) {
        const int bit = 1 << round;
        vb8 high = ne_i32(lanes & bit, splat_i32(0));
        UNROLLED (i, LANES)
            if (!(i & bit)) {
                vf32 upper = rows[i], lower = rows[i | bit];
                rows[i] = select_f32(high, swap_f32(lower, bit), upper);
                rows[i | bit] = select_f32(high, lower, swap_f32(upper, bit));
            }
    }
}

OUT_OF_LINE void pack_keys(const Args *args, const Task *task)
{
    ROLLED (vector, KEYS_SPAN / LANES)
        ROLLED (part, KEY_SPAN / LANES) {
            vf32 block[LANES];
            UNROLLED (i, LANES)
                block[i] = PADDED(load_key, task, vector * LANES + i, KEYS, part * LANES, KEY_WIDTH);
            transpose(block);
            vf32 *to =
                task->keys + (vector / VECTORS * KEY_SPAN + part * LANES) / STEP * VECTORS + vector % VECTORS;
            UNROLLED (i, LANES / STEP)
                to[i * VECTORS] = step_of(&block[i * STEP]);
        }
}

OUT_OF_LINE void pack_values(const Args *args, const Task *task)
{
    ROLLED (step, ceil_div(KEYS, STEP))
        ROLLED (vector, VALUE_SPAN / LANES) {
            vf32 elements[STEP];
            UNROLLED (i, STEP)
                elements[i] = PADDED(load_value, task, step * STEP + i, KEYS, vector * LANES, VALUE_WIDTH);
            task->values[(vector / VECTORS * KEYS_SPAN / STEP + step) * VECTORS + vector % VECTORS] =
                step_of(elements);
        }
}

OUT_OF_LINE void pack_queries(const Args *args, const Task *task, idx first, idx rows)
{
    ROLLED (r, ceil_div(rows, ROWS) * ROWS)
        ROLLED (part, KEY_SPAN / LANES)
            store_left(
                task->queries + r * KEY_SPAN + part * LANES,
                PADDED(load_query, task, first + min_idx(r, rows - 1), QUERIES, part * LANES, KEY_WIDTH));
}

INLINE void prefetch_bytes(const void *from, idx bytes)
{
    for (idx offset = 0; offset < bytes; offset += LINE_BYTES)
        prefetch((const char *)from + offset);
}

/* A head's rows often lie too far apart for the processor to fetch them ahead by itself. */
INLINE void prefetch_next_head(const Args *args, const Task *task, idx row)
{
#if PREFETCHES
    idx head = task->head + 1 < HEADS ? task->head + 1 : 0, batch = task->batch + (head == 0);
    if (batch == BATCHES)
        return;
    const idx bytes = sizeof *query_at(args, 0, 0, 0, 0);
    prefetch_bytes(query_at(args, batch, head, row, 0), KEY_WIDTH * bytes);
    if (row < KEYS) {
        prefetch_bytes(key_at(args, batch, head, row, 0), KEY_WIDTH * bytes);
        prefetch_bytes(value_at(args, batch, head, row, 0), VALUE_WIDTH * bytes);
    }
#endif
}

/* ---- A block ---- */

INLINE void multiply_tile(vf32 sums[ROWS][VECTORS], const Left *left, idx pitch, const vf32 *right, idx steps)
{
    const Left *rows[ROWS];
    UNROLLED (r, ROWS)
        rows[r] = left + r * pitch;
    tile_clear(ROWS, sums);
    tile_accumulate(ROWS, sums, rows, STEP, (const Right *)right, PANEL * STEP, steps, &(Streams){0});
}

/* The keys that any row of a tile sees, for the tile's first row. */
INLINE idx keys_of_tile(const Args *args, idx row)
{
    return keys_seen(args, row + ROWS - 1);
}

OUT_OF_LINE void find_scores(const Args *args, const Task *task, idx first, idx rows)
{
    for (idx key = 0; key < keys_seen(args, first + rows - 1); key += PANEL)
        for (idx row = 0; row < rows; row += ROWS) {
            if (key >= keys_of_tile(args, first + row))
                continue;
            vf32 sums[ROWS][VECTORS];
            multiply_tile(sums, task->queries + row * KEY_SPAN, KEY_SPAN,
                          task->keys + key / LANES * (KEY_SPAN / STEP), KEY_STEPS);
            f32 *scores = task->scores + row * SCORE_PITCH + key;
            UNROLLED (r, ROWS)
                UNROLLED (v, VECTORS)
                    store_f32(scores + r * SCORE_PITCH + v * LANES, sums[r][v], LANES);
        }
}

/* Masks `count` scores in place, and makes the rest of their vector -inf. */
INLINE vf32 mask_vector(const Args *args, const Task *task, f32 *scores, idx row, idx key, int count)
{
    vf32 masked = load_f32(scores + key, LANES);
    if (MASKED)
        masked = mask_scores(args, task->batch, task->head, row, key, masked, count);
    masked = first_of(masked, count, -INF);
    if (MASKED || count < LANES)
        store_f32(scores + key, masked, LANES);
    return masked;
}

/* The largest score, or the least finite number, in every lane. A NaN need not count: it reaches the
 * result as a weight. */
INLINE vf32 mask_row(const Args *args, const Task *task, f32 *scores, idx row, idx seen)
{
    vf32 peak = splat_f32(-0x1.fffffep127f);
    ROLLED (vector, quotient(seen, LANES))
        peak = at_least_f32(mask_vector(args, task, scores, row, vector * LANES, LANES), peak);
    int rest = modulo(seen, LANES);
    if (rest)
        peak = at_least_f32(mask_vector(args, task, scores, row, seen - rest, rest), peak);
    UNROLLED (round, __builtin_ctz(LANES))
        peak = at_least_f32(swap_f32(peak, 1 << round), peak);
    return peak;
}

/* Turns a row's scores into weights, which are 0 up to `end`. Returns what their sum must be scaled by. */
INLINE f32 weigh_row(f32 *scores, vf32 peak, idx seen, idx end)
{
    vf32 total = {0};
    idx key = 0;
    for (; key < seen; key += LANES) {
        vf32 weights = exp_f32((load_f32(scores + key, LANES) - peak) * (f32)(MASKED ? 1 : SCALE));
        total += weights;
        store_left((Left *)scores + key, weights);
    }
    for (; key < end; key += LANES)
        store_left((Left *)scores + key, (vf32){0});
    UNROLLED (round, __builtin_ctz(LANES))
        total += swap_f32(total, 1 << round);
    return ZEROES_BLIND_ROWS && total[0] == 0 ? 1 : 1 / total[0];
}

/* A tile's maxima come first, so that their chains of dependent instructions overlap. */
OUT_OF_LINE void weigh(const Args *args, const Task *task, idx first, idx rows, f32 *factors)
{
    for (idx row = 0; row < rows; row += ROWS) {
        f32 *scores = task->scores + row * SCORE_PITCH;
        idx height = min_idx(ROWS, rows - row), top = first + row;
        vf32 peaks[ROWS];
        ROLLED (r, height)
            peaks[r] = mask_row(args, task, scores + r * SCORE_PITCH, top + r, keys_seen(args, top + r));
        ROLLED (r, height) {
            prefetch_next_head(args, task, top + r);
            factors[row + r] = weigh_row(scores + r * SCORE_PITCH, peaks[r], keys_seen(args, top + r),
                                         keys_of_tile(args, top));
        }
    }
}

/* Summing each chunk from zero keeps the rounding error of a long row small. */
OUT_OF_LINE void sum_values(const Args *args, const Task *task, idx first, idx rows, const vf32 *panel)
{
    for (idx key = 0; key < keys_seen(args, first + rows - 1); key += CHUNK)
        for (idx row = 0; row < rows; row += ROWS) {
            idx keys = min_idx(CHUNK, keys_of_tile(args, first + row) - key);
            if (keys <= 0)
                continue;
            vf32 sums[ROWS][VECTORS], *waiting = task->sums + row * VECTORS;
            multiply_tile(sums, (const Left *)(task->scores + row * SCORE_PITCH) + key, SCORE_PITCH * STEP,
                          panel + key / STEP * VECTORS, ceil_div(keys, STEP));
            if (key > 0)
                UNROLLED (i, ROWS * VECTORS)
                    sums[i / VECTORS][i % VECTORS] += waiting[i];
            tile_save(ROWS, sums, waiting);
        }
}

INLINE void attend_block(const Args *args, const Task *task, idx first, idx rows)
{
    f32 factors[BLOCK_ROWS];
    pack_queries(args, task, first, rows);
    find_scores(args, task, first, rows);
    weigh(args, task, first, rows, factors);
    for (idx column = 0; column < VALUE_WIDTH; column += PANEL) {
        sum_values(args, task, first, rows, task->values + column / LANES * (KEYS_SPAN / STEP));
        ROLLED (r, rows)
            UNROLLED (v, VECTORS)
                if (column + v * LANES < VALUE_WIDTH)
                    store(args, task->batch, first + r, task->head, column + v * LANES,
                          task->sums[r * VECTORS + v] * factors[r],
                          lanes_before(VALUE_WIDTH, column + v * LANES));
    }
}

void ENTRY(attend)(const Args *args, idx first, idx end, void *scratch)
{
    Task task = {.keys = scratch};
    task.values = task.keys + KEYS_SPAN / LANES * (KEY_SPAN / STEP);
    task.sums = task.values + KEYS_SPAN / STEP * (VALUE_SPAN / LANES);
    task.scores = (f32 *)(task.sums + BLOCK_ROWS * VECTORS);
    task.queries = (Left *)(task.scores + BLOCK_ROWS * SCORE_PITCH);
    for (idx number = first; number < end; number++) {
        task.batch = quotient(number / PARTS, HEADS);
        task.head = modulo(number / PARTS, HEADS);
        if (number == first || number % PARTS == 0) {
            pack_keys(args, &task);
            pack_values(args, &task);
        }
        for (idx row = number % PARTS * BLOCK_ROWS; row < QUERIES; row += PARTS * BLOCK_ROWS)
            attend_block(args, &task, row, min_idx(BLOCK_ROWS, QUERIES - row));
    }
}
