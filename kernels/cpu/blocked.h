/* The loops around the micro-kernel that matmul and direct convolution share.
 *
 * The result is [batch][ROW_COUNT][COLUMN_COUNT]. A task is a block of BLOCK_ROWS rows under one panel of
 * columns; neighbouring tasks share their rows. The depth is TAPS runs of DEPTH elements, taken CHUNK
 * elements of each run at a time, so that the panel's part stays in cache for the whole block. Between
 * chunks the sums wait in scratch, and after the last they go through the epilogue.
 *
 * right_at(batch, panel, chunk) is where a chunk's steps begin, RIGHT_STRIDE elements apart. */
#pragma once

#include "cpu/blocked_pairs.h"
#include "cpu/tile.h"

typedef struct {
    idx batch, row, column;
    idx first, steps; /* the chunk: its first element of the depth, and its steps in each run */
    const Right *right;
} Place;

/* The including file's: adds one chunk to a tile. */
INLINE void accumulate(const Args *args, int height, vf32 sums[ROWS][VECTORS], Place place, Streams *ahead);

INLINE int has_column(const Args *args, idx column)
{
    return COLUMN_COUNT % PANEL == 0 || column < COLUMN_COUNT;
}

INLINE void prefetch_results(const Args *args, int height, Place place)
{
    ROLLED (r, height)
        UNROLLED (v, VECTORS)
            if (v * sizeof(vf32) % LINE_BYTES == 0 && has_column(args, place.column + v * LANES))
                store_prefetch(args, place.batch, place.row + r, place.column + v * LANES);
}

INLINE void store_row(const Args *args, Place place, idx r, const vf32 *sums)
{
    UNROLLED (v, VECTORS) {
        idx column = place.column + v * LANES;
        if (has_column(args, column))
            store(args, place.batch, place.row + r, column, sums[v], lanes_before(COLUMN_COUNT, column));
    }
}

/* Out of line, or the compiler keeps an epilogue's constants in registers and spills the tile's sums. */
OUT_OF_LINE void store_results(const Args *args, int height, const vf32 *sums, Place place)
{
    ROLLED (r, height)
        store_row(args, place, r, sums + r * VECTORS);
}

/* Over a short depth, which is one chunk, a detour through scratch would show. */
INLINE int stores_from_registers(int height)
{
    return STORE_AT_ONCE && height == ROWS;
}

/* Summing each chunk from zero keeps the rounding error of a long depth small. */
INLINE void multiply_tile(int height, const Args *args, Place place, vf32 *waiting, Streams *ahead)
{
    vf32 sums[ROWS][VECTORS];
    tile_clear(height, sums);
    accumulate(args, height, sums, place, ahead);
    if (DEPTH > CHUNK && place.first > 0)
        UNROLLED (r, height)
            UNROLLED (v, VECTORS)
                sums[r][v] += waiting[r * VECTORS + v];
    if (stores_from_registers(height))
        UNROLLED (r, height)
            store_row(args, place, r, sums[r]);
    else
        tile_save(height, sums, waiting);
}

/* The next tile's part of the left operand, for a product of one tap and one chunk. */
INLINE Stream next_rows(const Args *args, Place place)
{
    const Left *first = left_at(args, place.batch, place.row + ROWS, 0);
    const Left *end = left_at(args, place.batch, place.row + 2 * ROWS, 0);
    return stream_over(first, (end - first) * sizeof(Left), place.steps);
}

INLINE void multiply_chunk(const Args *args, Place place, idx end_row, const Right *next, vf32 *waiting)
{
    int last = DEPTH <= CHUNK || place.first + CHUNK >= DEPTH;
    idx steps = TAPS * place.steps, tiles = ceil_div(end_row - place.row, ROWS);
    Streams ahead = {
        .right = stream_over(next, steps * RIGHT_STRIDE * sizeof(Right), tiles * steps * RIGHT_PREFETCHES)};
    while (place.row < end_row) {
        int height = tile_height(end_row - place.row);
        if (PREFETCH_RESULTS && last)
            prefetch_results(args, height, place);
        if (LEFT_PREFETCHES)
            ahead.left = next_rows(args, place);
        WITH_HEIGHT(multiply_tile, height, args, place, waiting, &ahead);
        if (last && !stores_from_registers(height))
            store_results(args, height, waiting, place);
        if (DEPTH > CHUNK)
            waiting += height * VECTORS;
        place.row += height;
    }
}

void ENTRY(multiply)(const Args *args, idx first, idx end, void *scratch)
{
    idx panels = ceil_div(COLUMN_COUNT, PANEL), blocks = ceil_div(ROW_COUNT, BLOCK_ROWS);
    idx chunks = max_idx(1, ceil_div(DEPTH, CHUNK));
    for (idx task = first; task < end; task++) {
        idx panel = modulo(task, panels), block = quotient(task, panels);
        Place place = {quotient(block, blocks), modulo(block, blocks) * BLOCK_ROWS, panel * PANEL};
        for (idx chunk = 0; chunk < chunks; chunk++) {
            place.first = chunk * CHUNK;
            place.steps = min_idx(CHUNK, DEPTH - place.first) / STEP;
            place.right = right_at(args, place.batch, panel, chunk);
            const Right *next = chunk + 1 < chunks
                                    ? right_at(args, place.batch, panel, chunk + 1)
                                    : right_at(args, place.batch, panel + 1 < panels ? panel + 1 : 0, 0);
            multiply_chunk(args, place, min_idx(place.row + BLOCK_ROWS, ROW_COUNT), next, scratch);
        }
    }
}
