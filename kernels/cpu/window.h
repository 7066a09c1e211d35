/* Where a convolution's taps fall, always in three spatial axes: the missing ones have size 1.
 *
 * For each axis A of Z, Y and X, the prelude gives the sizes INPUT_A, OUTPUT_A and TAPS_A; STEP_A,
 * DILATION_A and the padding BEFORE_A; and STRIDE_A, the input's elements between neighbours. */
#pragma once

#include "cpu/template.h"

typedef struct {
    idx z, y, x;
} Point;

/* Where the window of a row-major output pixel would begin without padding. */
INLINE Point window_corner(const Args *args, idx pixel)
{
    idx row = quotient(pixel, OUTPUT_X), plane = quotient(row, OUTPUT_Y);
    return (Point){modulo(plane, OUTPUT_Z) * STEP_Z, modulo(row, OUTPUT_Y) * STEP_Y,
                   modulo(pixel, OUTPUT_X) * STEP_X};
}

/* From that corner to a row-major tap. */
INLINE Point tap_shift(unsigned tap)
{
    idx z = tap / (TAPS_Y * TAPS_X), y = tap / TAPS_X % TAPS_Y, x = tap % TAPS_X;
    return (Point){z * DILATION_Z - BEFORE_Z, y * DILATION_Y - BEFORE_Y, x * DILATION_X - BEFORE_X};
}

INLINE idx point_offset(const Args *args, Point point)
{
    return point.z * STRIDE_Z + point.y * STRIDE_Y + point.x * STRIDE_X;
}

INLINE int is_below(idx coordinate, idx size)
{
    return (unsigned long)coordinate < (unsigned long)size;
}

INLINE int is_inside(const Args *args, Point corner, Point shift)
{
    return is_below(corner.z + shift.z, INPUT_Z) & is_below(corner.y + shift.y, INPUT_Y) &
           is_below(corner.x + shift.x, INPUT_X);
}
