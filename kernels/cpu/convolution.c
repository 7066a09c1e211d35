/* Direct convolution, as a product whose rows are output pixels and whose batch is the groups.
 *
 * The input is read where it lies: for each tap, each row of a tile points at its pixel's channels, which
 * are CHANNEL_STRIDE elements apart. left_at(group, pixel, channel) is the first tap of a pixel's window
 * as if there were no padding; with EVEN_ROWS, those lie ROW_STRIDE apart. With PADDED, a tap that falls
 * outside the image reads a row of zeros. */
#include "cpu/blocked.h"
#include "cpu/window.h"

INLINE void accumulate(const Args *args, int height, vf32 sums[ROWS][VECTORS], Place place, Streams *ahead)
{
    static const Left zeros[CHUNK];
    const Left *first = left_at(args, place.batch, place.row, place.first), *windows[ROWS], *rows[ROWS];
    Point corners[ROWS];
    UNROLLED (r, height) {
        windows[r] =
            EVEN_ROWS ? first + r * ROW_STRIDE : left_at(args, place.batch, place.row + r, place.first);
        corners[r] = window_corner(args, place.row + r);
    }
    ROLLED (tap, TAPS) {
        Point shift = tap_shift(tap);
        idx offset = point_offset(args, shift);
        UNROLLED (r, height)
            rows[r] = !PADDED || is_inside(args, corners[r], shift) ? windows[r] + offset : zeros;
        tile_accumulate(height, sums, rows, STEP * CHANNEL_STRIDE,
                        place.right + tap * (CHUNK / STEP) * RIGHT_STRIDE, RIGHT_STRIDE, place.steps, ahead);
    }
}
