/* Depthwise convolution, with channels in the lanes.
 *
 * A task is a strip of STRIP output pixels in one row, whose windows share the inputs that they load.
 * input_at(image) is channels-last, and weights_at(vector) is [tap][LANES]. Only a strip's first BEFORE_X
 * columns of input, and those from SAFE_COLUMNS on, can be outside the image. */
#include "cpu/window.h"

#if TAPS_X <= 11
#define EACH_TAP(tap) UNROLLED (tap, TAPS_X)
#else
#define EACH_TAP(tap) ROLLED (tap, TAPS_X)
#endif

/* `row` points at column `first`, the strip's own first. */
INLINE void add_row(const Args *args, vf32 sums[STRIP], const Input *row, idx first, const vf32 *weights,
                    int count)
{
    EACH_TAP (tap) {
        UNROLLED (s, STRIP) {
            idx column = s * STEP_X + tap * DILATION_X;
            int inside = (column >= BEFORE_X && column < SAFE_COLUMNS) || is_below(first + column, INPUT_X);
            vf32 input = inside ? load_input(row + column * STRIDE_X, count) : (vf32){0};
            sums[s] = fma_f32(input, weights[tap], sums[s]);
        }
    }
}

/* Zeros change nothing, unless a weight is not finite. */
INLINE void add_padding(vf32 sums[STRIP], const vf32 *weights)
{
    vf32 sum = {0};
    EACH_TAP (tap)
        sum = fma_f32((vf32){0}, weights[tap], sum);
    UNROLLED (s, STRIP)
        sums[s] += sum;
}

/* For an epilogue that would crowd the sums out of the registers. */
OUT_OF_LINE void store_strip(const Args *args, idx row, idx x, idx channel, const vf32 *sums)
{
    ROLLED (s, min_idx(STRIP, OUTPUT_X - x))
        store(args, row, x + s, channel, sums[s], lanes_before(CHANNELS, channel));
}

INLINE void convolve_strip(const Args *args, idx row, idx x, idx channel)
{
    int count = lanes_before(CHANNELS, channel);
    Point corner = window_corner(args, row * OUTPUT_X);
    corner.x = x * STEP_X;
    const Input *window = input_at(args, quotient(row, OUTPUT_Z * OUTPUT_Y)) + point_offset(args, corner);
    const vf32 *weights = (const vf32 *)weights_at(args, channel / LANES);
    vf32 sums[STRIP] = {0};
    ROLLED (line, TAPS_Z * TAPS_Y) {
        Point shift = tap_shift(line * TAPS_X);
        if (is_below(corner.z + shift.z, INPUT_Z) && is_below(corner.y + shift.y, INPUT_Y))
            add_row(args, sums, window + point_offset(args, shift) + channel, corner.x + shift.x,
                    weights + line * TAPS_X, count);
        else
            add_padding(sums, weights + line * TAPS_X);
    }
    vf32 waiting[STRIP];
    UNROLLED (s, STRIP)
        if (!STORE_AT_ONCE)
            waiting[s] = sums[s];
        else if (s == 0 || OUTPUT_X % STRIP == 0 || x + s < OUTPUT_X)
            store(args, row, x + s, channel, sums[s], count);
    if (!STORE_AT_ONCE)
        store_strip(args, row, x, channel, waiting);
}

void ENTRY(convolve)(const Args *args, idx first, idx end, void *scratch)
{
    idx strips = ceil_div(OUTPUT_X, STRIP);
    for (idx task = first; task < end; task++)
        ROLLED (vector, ceil_div(CHANNELS, LANES))
            convolve_strip(args, quotient(task, strips), modulo(task, strips) * STRIP, vector * LANES);
}
