/* Winograd convolution with weights that are transformed ahead, into
 * args->transformed[panel][position][channel][PANEL].
 *
 * The transforms only move data, so they would wait on memory. The multiplications therefore fetch what
 * the transforms will need, and their own next weights and factors. */
#include "cpu/winograd.h"

enum { POSITIONS = SLOTS_Y * SLOTS_X, WEIGHTS_POSITION = CHANNELS * PANEL, LOWEST = __builtin_ctz(HEIGHTS) };

/* A task is one input channel of one panel. */
void ENTRY(transform_weights)(const Args *args, idx first, idx end, void *scratch)
{
    static const f64 down[SLOTS_Y][TAPS_Y] = {WEIGHT_MATRIX_Y}, across[SLOTS_X][TAPS_X] = {WEIGHT_MATRIX_X};
    for (idx task = first; task < end; task++) {
        idx panel = quotient(task, CHANNELS), channel = modulo(task, CHANNELS);
        const vf32 *taps = (const vf32 *)weights_at(args, panel) + channel * TAPS * VECTORS;
        f32 *to = args->transformed + panel * POSITIONS * WEIGHTS_POSITION + channel * PANEL;
        ROLLED (position, POSITIONS) {
            vf32 sums[VECTORS] = {0};
            ROLLED (y, TAPS_Y)
                ROLLED (x, TAPS_X) {
                    f32 share = down[quotient(position, SLOTS_X)][y] * across[modulo(position, SLOTS_X)][x];
                    UNROLLED (v, VECTORS)
                        sums[v] += share * taps[(y * TAPS_X + x) * VECTORS + v];
                }
            UNROLLED (v, VECTORS)
                ((vf32 *)(to + position * WEIGHTS_POSITION))[v] = sums[v];
        }
    }
}

/* What a pass of the micro-kernel prefetches for the transforms: one row of a tile's results, and the like
 * share of the input of the tile one block further on. */
typedef struct {
    idx image, y, x, filter;
    const Input *input;
} Row;

enum {
    INPUT_LINE = LINE_BYTES / sizeof(Input),
    INPUT_LINES = (CHANNELS - 1) / (INPUT_LINE * PANELS) + 1, /* of a pixel, that fall to one panel */
    PREFETCHED_LINES = INPUT_LINES < 8 ? INPUT_LINES : 8,     /* the processor follows a longer run unasked */
};

INLINE Row row_at(const Args *args, const Block *block, idx panel, idx row)
{
    idx number = block->first + quotient(row, TILE_Y), y = modulo(row, TILE_Y);
    Tile tile = tile_at(args, number), next = tile_at(args, number + block->end - block->first);
    Point start = {0, (next.y + y) * STEP_Y + TAPS_Y - STEP_Y - BEFORE_Y, next.x * STEP_X};
    return (Row){tile.image, min_idx(tile.y + y, OUTPUT_Y - 1), tile.x, panel * PANEL,
                 input_at(args, next.image) + point_offset(args, start) + panel * INPUT_LINES * INPUT_LINE};
}

INLINE void prefetch_pixel(const Args *args, Row row, idx x)
{
    UNROLLED (v, VECTORS)
        if (v * sizeof(vf32) % LINE_BYTES == 0 && (FILTERS % PANEL == 0 || row.filter + v * LANES < FILTERS))
            store_prefetch(args, row.image, row.y, min_idx(row.x + x, OUTPUT_X - 1), row.filter + v * LANES);
    if (PATCHES)
        return;
    UNROLLED (i, STEP_Y * STEP_X)
        UNROLLED (line, PREFETCHED_LINES)
            prefetch(row.input + i / STEP_X * STRIDE_Y + (x * STEP_X + i % STEP_X) * STRIDE_X +
                     line * INPUT_LINE);
}

/* The depth goes in parts, with a pixel's prefetches before each, because a longer burst would stall. */
INLINE void multiply_tile(int height, const Args *args, const f32 *factors, const f32 *weights,
                          vf32 *products, Streams *ahead, Row row)
{
    enum { PARTS = PREFETCH_RESULTS ? TILE_X : 1 };
    vf32 sums[ROWS][VECTORS];
    tile_clear(height, sums);
    ROLLED (part, PARTS) {
        idx first = quotient(part * CHANNELS, PARTS), end = quotient((part + 1) * CHANNELS, PARTS);
        const f32 *rows[ROWS];
        UNROLLED (r, height)
            rows[r] = factors + r * FACTORS_TILE + first;
        if (PREFETCH_RESULTS)
            prefetch_pixel(args, row, part);
        tile_accumulate(height, sums, rows, 1, weights + first * PANEL, PANEL, end - first, ahead);
    }
    tile_save(height, sums, products);
}

OUT_OF_LINE void multiply(const Args *args, const Block *block, idx panel)
{
    Row row = {0};
    idx next_row = 0;
    ROLLED (position, POSITIONS) {
        const f32 *weights = args->transformed + (panel * POSITIONS + position) * WEIGHTS_POSITION;
        const f32 *factors = block->factors + (idx)position * FACTORS_POSITION;
        vf32 *products = block->products + (idx)position * PRODUCTS_POSITION;
        int tiles =
            block->counts.of[is_spare(SHORT_Y, position / SLOTS_X)][is_spare(SHORT_X, position % SLOTS_X)];
        int passes = ceil_div(tiles, ROWS);
        Streams ahead = {.left = stream_over(factors + FACTORS_POSITION,
                                             (block->end - block->first) * FACTORS_TILE * sizeof(f32),
                                             passes * CHANNELS * LEFT_PREFETCHES),
                         .right = stream_over(weights + WEIGHTS_POSITION, WEIGHTS_POSITION * sizeof(f32),
                                              passes * CHANNELS * RIGHT_PREFETCHES)};
        for (; passes > 0; passes--) {
            /* Only the tallest tiles are compiled, so the last may run over into unused scratch. */
            int height = max_idx(LOWEST, min_idx(ROWS, tiles - (passes - 1) * LOWEST));
            if (PREFETCH_RESULTS && next_row < (block->end - block->first) * TILE_Y)
                row = row_at(args, block, panel, next_row++);
            WITH_HEIGHT(multiply_tile, height, args, factors, weights, products, &ahead, row);
            tiles -= height;
            factors += height * FACTORS_TILE;
            products += height * VECTORS;
        }
    }
}
