/* Batched matrix product. left_at(batch, row, k) addresses rows that lie ROW_STRIDE elements apart, each
 * contiguous. */
#include "cpu/blocked.h"

INLINE void accumulate(const Args *args, int height, vf32 sums[ROWS][VECTORS], Place place, Streams *ahead)
{
    const Left *first = left_at(args, place.batch, place.row, place.first), *rows[ROWS];
    UNROLLED (r, height)
        rows[r] = first + r * ROW_STRIDE;
    tile_accumulate(height, sums, rows, STEP, place.right, RIGHT_STRIDE, place.steps, ahead);
}
