/* Winograd convolution in two spatial axes: everything but the multiplications.
 *
 * An image is cut into tiles of TILE_Y x TILE_X outputs. Along each axis a tile's inputs are transformed
 * into slots, each slot is multiplied by the weights' own, and the products are transformed into outputs.
 * A position is a pair of slots, and over channels its multiplications are a matrix product:
 *     input -> factors[position][tile][channel] -> products[position][tile][PANEL] -> epilogue
 * The last tile of a row or column may be short. It uses only the first slots, so that all tiles share the
 * same weights, and a position holds only the tiles that use it.
 *
 * A task is a block of consecutive tiles under one panel of filters. Neighbouring tasks share their
 * factors. The prelude gives FORMS, and each form's transforms as the cases of a switch; and the plain
 * weights, as weights_at(panel)[channel][tap][PANEL]. */
#pragma once

#include "cpu/tile.h"
#include "cpu/window.h"

/* A form is an axis's algorithm for a full or a short tile. */
enum { FULL_Y, SHORT_Y, FULL_X, SHORT_X };
static const struct {
    int outputs, slots, span;
} FORM[] = {FORMS};

enum {
    TAPS = TAPS_Y * TAPS_X,
    PANELS = (FILTERS + PANEL - 1) / PANEL,
    LONGEST = SLOTS_Y + SPAN_Y + SLOTS_X + SPAN_X, /* more than any transform reads or writes */
    CHANNEL_VECTORS = (CHANNELS + LANES - 1) / LANES,
    GROUP = CHANNEL_VECTORS < 4 ? CHANNEL_VECTORS : 4, /* vectors that are transformed together, in L1 */
};

/* A word of the transforms. */
#define ADD_MULTIPLE(sum, factor, term) fma_f32((factor) - (vf32){0}, term, sum)

INLINE void to_slots(int form, const vf32 *in, vf32 *out)
{
    switch (form) {
        INPUT_TRANSFORMS
    }
}

INLINE void from_slots(int form, const vf32 *in, vf32 *out)
{
    switch (form) {
        OUTPUT_TRANSFORMS
    }
}

#if PATCHES
#include "cpu/winograd_patches.h"
#else
enum { PATCH_ELEMENTS = 1 };

INLINE int is_filler(int tap, int channel)
{
    return 0;
}

/* Returns a tile's first pixel, which may be outside the image. */
INLINE const Input *tile_input(const Args *args, idx image, Point corner, Input *patches)
{
    return input_at(args, image) + point_offset(args, corner);
}
#endif

/* ---- Tiles and blocks ---- */

typedef struct {
    idx image, y, x; /* its first output */
    int short_y, short_x;
} Tile;

/* Tiles, counted for each kind of position: by whether short tiles lack its row, and its column. */
typedef struct {
    idx of[2][2];
} Counts;

typedef struct {
    idx first, end; /* tiles */
    Counts counts;
    f32 *factors;
    vf32 *products;
} Block;

INLINE int is_spare(int short_form, idx slot)
{
    return slot >= FORM[short_form].slots;
}

INLINE Tile tile_at(const Args *args, idx number)
{
    idx row = quotient(number, TILES_X), y = modulo(row, TILES_Y), x = modulo(number, TILES_X);
    return (Tile){quotient(row, TILES_Y), y * TILE_Y, x * TILE_X, HAS_SHORT_Y && y == TILES_Y - 1,
                  HAS_SHORT_X && x == TILES_X - 1};
}

/* Where its input begins. */
INLINE Point tile_corner(Tile tile)
{
    return (Point){0, tile.y * STEP_Y - BEFORE_Y, tile.x * STEP_X - BEFORE_X};
}

INLINE void count_tile(Counts *counts, Tile tile)
{
    counts->of[0][0]++;
    counts->of[0][1] += !tile.short_x;
    counts->of[1][0] += !tile.short_y;
    counts->of[1][1] += !tile.short_y && !tile.short_x;
}

/* Blocks differ in size by at most GRAIN tiles, and begin on multiples of it. */
INLINE idx block_start(const Args *args, idx block)
{
    return quotient(block * (IMAGES * TILES_Y * TILES_X / GRAIN), BLOCKS) * GRAIN;
}

/* ---- The input transform, down the columns and then along the rows ---- */

/* A group of one tile's channels, on its way. */
typedef struct {
    Tile tile;
    Counts before;
    idx channel;
    const Input *input, *zeros;
    f32 *factors;
    vf32 half[SLOTS_Y][SPAN_X][GROUP];
} Inward;

INLINE int group_vectors(const Inward *group)
{
    return CHANNEL_VECTORS % GROUP == 0 ? GROUP : min_idx(GROUP, CHANNEL_VECTORS - group->channel / LANES);
}

INLINE void input_columns(int form, const Args *args, Inward *restrict group)
{
    Tile tile = group->tile;
    Point corner = tile_corner(tile);
    const Input *top = group->input + group->channel, *zeros = group->zeros;
    int vectors = group_vectors(group);
    ROLLED (x, tile.short_x ? FORM[SHORT_X].span : SPAN_X) {
        const Input *pixels[SPAN_Y];
        idx height = is_below(corner.x + x, INPUT_X) ? INPUT_Y : 0;
        UNROLLED (y, FORM[form].span)
            pixels[y] = PATCHES || is_below(corner.y + y, height) ? top + y * STRIDE_Y + x * STRIDE_X : zeros;
        ROLLED (v, vectors) {
            int count = lanes_before(CHANNELS, group->channel + v * LANES);
            vf32 in[LONGEST], out[LONGEST];
            UNROLLED (y, FORM[form].span)
                /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): the span is constant */
                in[y] = load_input(pixels[y] + v * LANES, count);
            to_slots(form, in, out);
            UNROLLED (i, FORM[form].slots)
                group->half[i][x][v] = out[i];
        }
    }
}

INLINE void input_rows(int form, const Inward *restrict group)
{
    int vectors = group_vectors(group);
    ROLLED (i, group->tile.short_y ? FORM[SHORT_Y].slots : SLOTS_Y) {
        const idx *places = group->before.of[is_spare(SHORT_Y, i)];
        f32 *row = group->factors + group->channel + i * SLOTS_X * FACTORS_POSITION;
        f32 *to[2] = {row + places[0] * FACTORS_TILE, row + places[1] * FACTORS_TILE};
        ROLLED (v, vectors) {
            vf32 in[LONGEST], out[LONGEST];
            UNROLLED (x, FORM[form].span)
                in[x] = group->half[i][x][v];
            to_slots(form, in, out);
            UNROLLED (j, FORM[form].slots)
                ((vf32 *)(to[is_spare(SHORT_X, j)] + j * FACTORS_POSITION))[v] = out[j];
        }
    }
}

OUT_OF_LINE void transform_group(const Args *args, Inward *group)
{
    if (HAS_SHORT_Y && group->tile.short_y)
        input_columns(SHORT_Y, args, group);
    else
        input_columns(FULL_Y, args, group);
    if (HAS_SHORT_X && group->tile.short_x)
        input_rows(SHORT_X, group);
    else
        input_rows(FULL_X, group);
}

INLINE void transform_input(const Args *args, Block *block)
{
    static const Input zeros[GROUP * LANES];
    ALIGNED(64) Input patches[PATCH_ELEMENTS];
    Inward group;
    group.before = (Counts){0};
    group.zeros = zeros;
    group.factors = block->factors;
    for (idx number = block->first; number < block->end; number++) {
        group.tile = tile_at(args, number);
        group.input = tile_input(args, group.tile.image, tile_corner(group.tile), patches);
        for (group.channel = 0; group.channel < CHANNELS; group.channel += GROUP * LANES)
            transform_group(args, &group);
        count_tile(&group.before, group.tile);
    }
    block->counts = group.before;
}

/* ---- The output transform and the epilogue ---- */

INLINE int panel_vectors(idx panel)
{
    return FILTERS % PANEL == 0 ? VECTORS : min_idx(VECTORS, ceil_div(FILTERS - panel * PANEL, LANES));
}

/* With dynamic sizes there are no short tiles, and the last ones overhang. */
INLINE int tile_rows(const Args *args, Tile tile)
{
    return min_idx(TILE_Y, OUTPUT_Y - tile.y);
}

INLINE int tile_columns(const Args *args, Tile tile)
{
    return min_idx(TILE_X, OUTPUT_X - tile.x);
}

/* Returns whether all the values are small enough that squaring them leaves them finite. */
INLINE int output_columns(int form, Tile tile, const Counts *before, const vf32 *products,
                          vf32 half[TILE_Y][SLOTS_X][VECTORS])
{
    vf32 squares[TILE_Y] = {0};
    ROLLED (j, tile.short_x ? FORM[SHORT_X].slots : SLOTS_X) {
        idx spare = is_spare(SHORT_X, j);
        const vf32 *from[2] = {products + before->of[0][spare] * VECTORS,
                               products + before->of[1][spare] * VECTORS};
        ROLLED (v, VECTORS) {
            vf32 in[LONGEST], out[LONGEST];
            UNROLLED (i, FORM[form].slots)
                in[i] = from[is_spare(SHORT_Y, i)][(i * SLOTS_X + j) * PRODUCTS_POSITION + v];
            from_slots(form, in, out);
            UNROLLED (y, FORM[form].outputs) {
                half[y][j][v] = out[y];
                squares[y] = fma_f32(out[y], out[y], squares[y]);
            }
        }
    }
    UNROLLED (y, FORM[form].outputs - 1)
        squares[0] += squares[y + 1];
    return !any_lane(~(squares[0] < INF));
}

INLINE void output_rows(const Args *args, Tile tile, idx panel, vf32 half[TILE_Y][SLOTS_X][VECTORS])
{
    int columns = tile_columns(args, tile);
    ROLLED (y, tile_rows(args, tile)) {
        ROLLED (v, panel_vectors(panel)) {
            idx filter = panel * PANEL + v * LANES;
            vf32 in[LONGEST], out[LONGEST] = {0};
            UNROLLED (j, SLOTS_X)
                in[j] = half[y][j][v];
            if (HAS_SHORT_X && tile.short_x)
                from_slots(SHORT_X, in, out);
            else
                from_slots(FULL_X, in, out);
            UNROLLED (x, TILE_X)
                if (x < columns)
                    store(args, tile.image, tile.y + y, tile.x + x, filter, out[x],
                          lanes_before(FILTERS, filter));
        }
    }
}

/* `window` points at `corner`. */
INLINE vf32 convolve_pixel(const Args *args, const Input *window, Point corner, const Right *weights)
{
    vf32 sum = {0};
    ROLLED (tap, TAPS) {
        Point shift = {0, quotient(tap, TAPS_X), modulo(tap, TAPS_X)};
        const Input *pixel = window + point_offset(args, shift);
        int inside = is_inside(args, corner, shift);
        ROLLED (c, CHANNELS)
            if (!is_filler(tap, c))
                sum = fma_f32(splat_f32(inside ? load_input(pixel + c, 1)[0] : 0),
                              tile_right(weights + (c * TAPS + tap) * PANEL), sum);
    }
    return sum;
}

/* The transforms would spread an infinity or NaN over the tile, and make a NaN of an infinity. */
OUT_OF_LINE __attribute__((cold)) void convolve_directly(const Args *args, idx number, idx panel)
{
    Input patches[PATCH_ELEMENTS];
    Tile tile = tile_at(args, number);
    Point first = tile_corner(tile);
    const Input *input = tile_input(args, tile.image, first, patches);
    ROLLED (y, tile_rows(args, tile))
        ROLLED (x, tile_columns(args, tile))
            ROLLED (v, panel_vectors(panel)) {
                idx filter = panel * PANEL + v * LANES;
                Point shift = {0, y * STEP_Y, x * STEP_X}, corner = {0, first.y + shift.y, first.x + shift.x};
                vf32 sum = convolve_pixel(args, input + point_offset(args, shift), corner,
                                          weights_at(args, panel) + v * LANES);
                store(args, tile.image, tile.y + y, tile.x + x, filter, sum, lanes_before(FILTERS, filter));
            }
}

OUT_OF_LINE void transform_output(const Args *args, const Block *block, idx panel)
{
    Counts before = {0};
    for (idx number = block->first; number < block->end; number++) {
        Tile tile = tile_at(args, number);
        vf32 half[TILE_Y][SLOTS_X][VECTORS];
        if (HAS_SHORT_Y && tile.short_y ? output_columns(SHORT_Y, tile, &before, block->products, half)
                                        : output_columns(FULL_Y, tile, &before, block->products, half))
            output_rows(args, tile, panel, half);
        else
            convolve_directly(args, number, panel);
        count_tile(&before, tile);
    }
}

/* ---- The tasks ---- */

/* The including file's: fills in the block's products. */
OUT_OF_LINE void multiply(const Args *args, const Block *block, idx panel);

void ENTRY(convolve)(const Args *args, idx first, idx end, void *scratch)
{
    Block block = {.factors = scratch,
                   .products = (vf32 *)((f32 *)scratch + SLOTS_Y * SLOTS_X * FACTORS_POSITION)};
    for (idx task = first; task < end; task++) {
        idx panel = modulo(task, PANELS);
        if (task == first || panel == 0) {
            block.first = block_start(args, quotient(task, PANELS));
            block.end = block_start(args, quotient(task, PANELS) + 1);
            transform_input(args, &block);
        }
        multiply(args, &block, panel);
        transform_output(args, &block, panel);
    }
}
