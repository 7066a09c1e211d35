/* Winograd convolution that transforms the weights in registers, on the fly.
 *
 * With few tiles, reading the weights takes longer than using them, and transformed ones are four times
 * as large. Here a panel is one vector, and a block is whole rows of tiles. The sums in registers are one
 * row of positions, for ROWS rows of tiles. */
#include "cpu/winograd.h"

enum { CHUNK_WEIGHTS = CHUNK * TAPS * LANES };

/* A slot's weight is one tap; or the polynomial, at a point, of every STEP_Y-th tap up to that one. */
typedef struct {
    int tap, is_polynomial;
    f32 point;
} Slot;

static const Slot SLOT_Y[] = {WEIGHT_SLOTS_Y};

INLINE void weights_across(const vf32 *in, vf32 *out){WEIGHT_TRANSFORM_X}

INLINE void weights_down(Slot slot, const Right *taps, vf32 *row)
{
    enum { TOP = (TAPS_Y - 1) / STEP_Y };
    UNROLLED (x, TAPS_X)
        row[x] = tile_right(taps + x * LANES);
    if (slot.is_polynomial)
        UNROLLED (n, TOP)
            UNROLLED (x, TAPS_X)
                row[x] = fma_f32(row[x], splat_f32(slot.point),
                                 tile_right(taps + (x - (n + 1) * STEP_Y * TAPS_X) * LANES));
}

INLINE int tiles_across(int slot)
{
    return TILES_X - is_spare(SHORT_X, slot);
}

/* Adds a chunk of channels to `height` rows of tiles, from `row`, in one row of positions. */
INLINE void multiply_rows(int height, Slot slot, idx row, int resume, const f32 *factors, const Right *taps,
                          vf32 *products, Stream *ahead)
{
    vf32 sums[SLOTS_X][ROWS * TILES_X];
    UNROLLED (j, SLOTS_X)
        UNROLLED (t, height * tiles_across(j))
            sums[j][t] = resume ? products[j * PRODUCTS_POSITION + row * tiles_across(j) + t] : (vf32){0};
    const f32 *rows[2] = {factors + row * TILES_X * FACTORS_TILE,
                          factors + row * (TILES_X - 1) * FACTORS_TILE};
    taps += slot.tap * TAPS_X * LANES;
    ROLLED (c, CHUNK) {
        vf32 in[TAPS_X], weights[SLOTS_X];
        stream_advance(ahead, RIGHT_PREFETCHES, RIGHT_ONCE);
        weights_down(slot, taps + c * TAPS * LANES, in);
        weights_across(in, weights);
        UNROLLED (j, SLOTS_X)
            UNROLLED (t, height * tiles_across(j))
                sums[j][t] = fma_f32(
                    splat_f32(rows[is_spare(SHORT_X, j)][j * FACTORS_POSITION + t * FACTORS_TILE + c]),
                    weights[j], sums[j][t]);
    }
    UNROLLED (j, SLOTS_X)
        UNROLLED (t, height * tiles_across(j))
            products[j * PRODUCTS_POSITION + row * tiles_across(j) + t] = sums[j][t];
}

OUT_OF_LINE void multiply(const Args *args, const Block *block, idx panel)
{
    int rows[2] = {block->counts.of[0][0] / TILES_X, block->counts.of[1][0] / TILES_X};
    int passes = FORM[SHORT_Y].slots * ceil_div(rows[0], ROWS) +
                 (SLOTS_Y - FORM[SHORT_Y].slots) * ceil_div(rows[1], ROWS);
    ROLLED (chunk, CHANNELS / CHUNK) {
        const Right *taps = weights_at(args, panel) + chunk * CHUNK_WEIGHTS;
        Stream ahead = stream_over(taps + 2 * CHUNK_WEIGHTS, CHUNK_WEIGHTS * sizeof(Right),
                                   passes * CHUNK * RIGHT_PREFETCHES);
        ROLLED (slot, SLOTS_Y) {
            const f32 *factors = block->factors + slot * SLOTS_X * FACTORS_POSITION + chunk * CHUNK;
            vf32 *products = block->products + slot * SLOTS_X * PRODUCTS_POSITION;
            for (int row = 0, end = rows[is_spare(SHORT_Y, slot)]; row < end;) {
                int height = tile_height(end - row);
                WITH_HEIGHT(multiply_rows, height, SLOT_Y[slot], row, chunk > 0, factors, taps, products,
                            &ahead);
                row += height;
            }
        }
    }
}
