/* A product of a few rows, in float32, that streams each weight from memory straight into a register.
 *
 * A warp sums a strip of STRIP_ROWS by STRIP_COLUMNS, with its threads along k, a chunk each. SPLIT of a
 * block's WARPS warps share out one strip's k. A thread keeps AHEAD chunks of each column in flight. The
 * activations are small and come from the cache. The problem has one tap, no padding and whole chunks. */
#include "cuda/implicit.cuh"

#define PASTED(word, type) word##type
#define FOR_TYPE(word, type) PASTED(word, type)

enum {
    BLOCK_COLUMNS = WARPS / SPLIT * STRIP_COLUMNS,
    SWEEP = SPLIT * 32 * CHUNK, /* of k, that a strip's threads load at once */
};

typedef Stored<ELEMENT, CHUNK> Chunk;

/* Zeros past the end of k. */
INLINE Chunk load_chunk(const Args *args, const ELEMENT *line, idx k)
{
    Chunk chunk = {};
    if (k < DEPTH)
        chunk.load(line + k);
    return chunk;
}

INLINE vf32<CHUNK> widen(const Chunk &chunk)
{
    return FOR_TYPE(load_, ELEMENT)<CHUNK>(chunk.elements, CHUNK);
}

struct Strip {
    const ELEMENT *rows[STRIP_ROWS], *columns[STRIP_COLUMNS];
    Chunk weights[AHEAD][STRIP_COLUMNS];
    vf32<STRIP_COLUMNS> sums[STRIP_ROWS];
};

INLINE void load_weights(const Args *args, Strip &strip, idx k)
{
    UNROLLED (ahead, AHEAD)
        UNROLLED (j, STRIP_COLUMNS)
            strip.weights[ahead][j] = load_chunk(args, strip.columns[j], k + ahead * SWEEP);
}

INLINE void accumulate(const Args *args, Strip &strip, idx k)
{
    UNROLLED (ahead, AHEAD)
        UNROLLED (i, STRIP_ROWS) {
            vf32<CHUNK> activations = widen(load_chunk(args, strip.rows[i], k + ahead * SWEEP));
            UNROLLED (j, STRIP_COLUMNS) {
                vf32<CHUNK> weights = widen(strip.weights[ahead][j]);
                UNROLLED (lane, CHUNK)
                    strip.sums[i][j] = fmaf(activations[lane], weights[lane], strip.sums[i][j]);
            }
        }
}

/* Leaves each thread's own sums in `strip`. Rows and columns past the edge repeat the last one. */
INLINE void sum_strip(const Args *args, Strip &strip, idx batch, idx row, idx column, int within)
{
    UNROLLED (i, STRIP_ROWS)
        strip.rows[i] = origin_of(args, batch, min_idx(row + i, ROWS - 1)).address;
    UNROLLED (j, STRIP_COLUMNS)
        strip.columns[j] = weights_at(args, batch, min_idx(column + j, COLUMNS - 1), 0);
    if (!CONSTANT_WEIGHTS)
        wait_for_inputs();
    load_weights(args, strip, within);
    if (CONSTANT_WEIGHTS)
        wait_for_inputs();
    accumulate(args, strip, within);
#pragma unroll 1
    for (idx k = AHEAD * SWEEP; k < DEPTH; k += AHEAD * SWEEP) {
        load_weights(args, strip, k + within);
        accumulate(args, strip, k + within);
    }
}

extern "C" __global__ void __launch_bounds__(32 * WARPS)
    ENTRY(multiply)(const __grid_constant__ Args arguments)
{
    __shared__ f32 parts[SPLIT][STRIP_ROWS][BLOCK_COLUMNS];
    const Args *args = &arguments;
    const int lane = threadIdx.x % 32, part = threadIdx.x / 32 % SPLIT;
    const int strip_column = threadIdx.x / 32 / SPLIT * STRIP_COLUMNS;
    idx batch = blockIdx.x;
    const idx row = peel(&batch, tiles_over(ROWS, STRIP_ROWS)) * STRIP_ROWS;
    const idx column = peel(&batch, tiles_over(COLUMNS, BLOCK_COLUMNS)) * BLOCK_COLUMNS;

    Strip strip = {};
    sum_strip(args, strip, batch, row, column + strip_column, (part * 32 + lane) * CHUNK);
    UNROLLED (i, STRIP_ROWS) {
        UNROLLED (level, 5)
            strip.sums[i] = add_f32(strip.sums[i], shuffle_f32(strip.sums[i], 1 << level));
        if (lane == 0)
            store_f32(&parts[part][i][strip_column], strip.sums[i], STRIP_COLUMNS);
    }
    __syncthreads();

    static_assert(STRIP_ROWS * BLOCK_COLUMNS <= 32 * WARPS, "a thread finishes each of the block's sums");
    const int i = threadIdx.x / BLOCK_COLUMNS, j = threadIdx.x % BLOCK_COLUMNS;
    if (i >= STRIP_ROWS || row + i >= ROWS || column + j >= COLUMNS)
        return;
    vf32<1> total = {};
    UNROLLED (each, SPLIT)
        total[0] += parts[each][i][j];
    store(args, batch, row + i, column + j, total, 1);
}
