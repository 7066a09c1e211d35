/* A tiled implicit GEMM for sm_80 and later: matrix products and convolutions.
 *
 * A block sums one tile of the result over one part of k. It copies 128 bytes of k for each row and
 * column at a step, with cp.async, into a ring of stages in shared memory. Whatever lies outside the
 * image, or past the end of k or of the columns, arrives as zeros. Rows past the end repeat the last.
 *
 * Besides the constants of implicit.cuh and gemm_epilogue.cuh:
 *   TILE_ROWS, TILE_COLUMNS, WARP_ROWS, WARP_COLUMNS  a block's and a warp's share; powers of two
 *   STAGES                     of the ring
 *   TENSOR_CORES, TF32         the arithmetic
 *   ROUNDED_WEIGHTS            round_weights packs WEIGHT_BATCHES batches; otherwise weights_at finds them
 *   COLUMN_STRIDE              of the weights
 *   PLAIN_THREADS              in a block of the other launches */
#include "cuda/implicit.cuh"

#include "cuda/copy.cuh"
#include "cuda/gemm_warp.cuh"

enum {
    WARPS_ACROSS = TILE_COLUMNS / WARP_COLUMNS,
    THREADS = 32 * TILE_ROWS / WARP_ROWS * WARPS_ACROSS,
    STEP = LINE / sizeof(ELEMENT), /* of k */
    STAGE_BYTES = (TILE_ROWS + TILE_COLUMNS) * LINE,
    SWEEP = THREADS / 8, /* lines that the block copies at once, a chunk to a thread */
    BAND = 8,            /* rows of tiles that run together, so that their operands stay in L2 */
};

struct Tile {
    idx batch, row, column;
    int part;
};

INLINE bool locate_row(const Args *args, const Tile &tile, u32 number, int *line, idx *row)
{
    *line = number;
    *row = tile.row + number;
    return *row < ROWS;
}

#include "cuda/gemm_epilogue.cuh"

#if ROUNDED_WEIGHTS

INLINE const f32 *weights_at(const Args *args, idx batch, idx column, idx k)
{
    return args->rounded + ((WEIGHT_BATCHES == 1 ? 0 : (i64)batch * COLUMNS) + column) * DEPTH + k;
}

extern "C" __global__ void __launch_bounds__(PLAIN_THREADS)
    ENTRY(round_weights)(const __grid_constant__ Args arguments)
{
    const Args *args = &arguments;
    idx index = (idx)blockIdx.x * PLAIN_THREADS + threadIdx.x, batch = index;
    idx k = peel(&batch, DEPTH), column = peel(&batch, COLUMNS);
    wait_for_inputs();
    if (batch < WEIGHT_BATCHES)
        ((u32 *)args->rounded)[index] =
            round_to_tf32(__float_as_uint(load_weight(args, batch, column, k, 1)[0]));
}

#endif

INLINE Tile tile_of_block(const Args *args)
{
    idx down = tiles_over(ROWS, TILE_ROWS), across = tiles_over(COLUMNS, TILE_COLUMNS);
    idx batch = blockIdx.x / SPLIT, band = peel(&batch, down * across);
    idx column = peel(&band, BAND * across);
    idx row = band * BAND + peel(&column, min_idx(BAND, down - band * BAND));
    return {batch, row * TILE_ROWS, column * TILE_COLUMNS, (int)(blockIdx.x % SPLIT)};
}

/* ---- Copying ---- */

/* What a thread copies: the same chunk of every SWEEP-th line. */
struct Sources {
    Origin rows[TILE_ROWS / SWEEP];
    const ELEMENT *weights; /* of the first of its columns */
    idx columns;            /* from that one to the edge */
    int within;             /* the chunk's k, from the start of a step */
    idx end;                /* of the block's part of k */
    u32 offset;             /* of the first chunk in a stage */
};

/* Hides where a value came from. The compiler would otherwise take addresses apart, and put them
 * together again at every step. */
template <class T> INLINE void keep_whole(const T *&address)
{
    asm("" : "+l"(address));
}

INLINE Sources sources_of(const Args *args, const Tile &tile, idx end)
{
    Sources sources;
    int line = threadIdx.x / 8, chunk = threadIdx.x % 8;
    UNROLLED (i, TILE_ROWS / SWEEP) {
        sources.rows[i] = origin_of(args, tile.batch, min_idx(tile.row + line + i * SWEEP, ROWS - 1));
        keep_whole(sources.rows[i].address);
    }
    sources.weights =
        weights_at(args, tile.batch, tile.column, 0) + (i64)line * COLUMN_STRIDE + chunk * CHUNK;
    keep_whole(sources.weights);
    sources.columns = modulo(COLUMNS, TILE_COLUMNS) == 0 ? TILE_COLUMNS : COLUMNS - tile.column - line;
    sources.within = chunk * CHUNK;
    sources.end = end;
    sources.offset = chunk_offset(line, chunk);
    return sources;
}

INLINE void copy_rows(const Args *args, const Sources &sources, u32 stage, idx k)
{
    Reach reach = reach_of(args, k, sources.within, STEP, sources.end);
    UNROLLED (i, TILE_ROWS / SWEEP) {
        u32 to = stage + sources.offset + i * SWEEP * LINE;
        const ELEMENT *from = sources.rows[i].address + reach.offset;
        bool wanted = has_element(args, sources.rows[i], reach);
        if (RAGGED_RUN)
            copy_start_of_chunk(to, from, wanted ? reach.bytes : 0);
        else
            copy_chunk(to, from, wanted);
    }
}

INLINE void copy_columns(const Args *args, const Sources &sources, u32 stage, idx k)
{
    UNROLLED (i, TILE_COLUMNS / SWEEP) {
        u32 to = stage + sources.offset + (TILE_ROWS + i * SWEEP) * LINE;
        const ELEMENT *from = sources.weights + k + (i64)i * SWEEP * COLUMN_STRIDE;
        copy_chunk(to, from, (k + sources.within < sources.end) & (i * SWEEP < sources.columns));
    }
}

/* Constant weights set out while the previous kernel is still running. */
INLINE void fill_ring(const Args *args, const Sources &sources, u32 ring, idx k)
{
    if (CONSTANT_WEIGHTS)
        UNROLLED (i, STAGES)
            copy_columns(args, sources, ring + i * STAGE_BYTES, k + i * STEP);
    wait_for_inputs();
    UNROLLED (i, STAGES) {
        if (!CONSTANT_WEIGHTS)
            copy_columns(args, sources, ring + i * STAGE_BYTES, k + i * STEP);
        copy_rows(args, sources, ring + i * STAGE_BYTES, k + i * STEP);
        close_stage();
    }
}

/* ---- The product ---- */

/* Registers hold one slice ahead of the arithmetic. So a stage has been read to its end before its last
 * slice is multiplied, and one barrier there both frees it and admits the next. The loop has no branch,
 * which lets the compiler spread the copies among the multiplications. */
INLINE Sums multiply(const Args *args, const Sources &sources, u32 ring, idx first, int row, int column)
{
    const u32 rows = ring + row * LINE, columns = ring + (TILE_ROWS + column) * LINE;
    Sums sums = {};
    Fragments fragments[2];
    u32 stage = 0;
    await_stages<STAGES - 1>();
    load_slice(fragments[0], rows, columns, 0);
#pragma unroll 1
    for (idx k = first; k < sources.end; k += STEP) {
        UNROLLED (slice, SLICES - 1) {
            load_slice(fragments[(slice + 1) % 2], rows + stage, columns + stage, slice + 1);
            multiply_slice(sums, fragments[slice % 2]);
        }
        await_stages<STAGES - 2>();
        u32 freed = ring + stage;
        stage = stage == (STAGES - 1) * STAGE_BYTES ? 0 : stage + STAGE_BYTES;
        load_slice(fragments[0], rows + stage, columns + stage, 0);
        multiply_slice(sums, fragments[1]);
        copy_rows(args, sources, freed, k + STAGES * STEP);
        copy_columns(args, sources, freed, k + STAGES * STEP);
        close_stage();
    }
    await_stages<0>(); /* the sums will take the ring's place */
    return sums;
}

extern "C" __global__ void __launch_bounds__(THREADS) ENTRY(multiply)(const __grid_constant__ Args arguments)
{
    extern __shared__ __align__(128) f32 shared[];
    const Args *args = &arguments;
    const u32 ring = (u32)__cvta_generic_to_shared(shared), warp = threadIdx.x / 32;
    const int row = warp / WARPS_ACROSS * WARP_ROWS, column = warp % WARPS_ACROSS * WARP_COLUMNS;
    const Tile tile = tile_of_block(args);
    const idx part_depth = tiles_over(DEPTH, SPLIT * STEP) * STEP, first = tile.part * part_depth;
    const Sources sources = sources_of(args, tile, min_idx(first + part_depth, DEPTH));

    fill_ring(args, sources, ring, first);
    Fetched fetched;
    if (FETCHES_FIRST)
        fetch_round(args, tile, 0, fetched);
    spread_sums(shared + row * SUM_PITCH + column, multiply(args, sources, ring, first, row, column));
    finish_tile(args, tile, shared, fetched);
}
