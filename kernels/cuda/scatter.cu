/* Combines a line's rows into PLACES totals, without atomics. radix.cuh orders the rows by their places.
 * A thread then searches for the rows of one place, and combines a block of their values in that order. */
#include "sort_key.h"

/* A row whose place is too far out to be a key comes last. PLACES is no more than that key. */
INLINE Key key_of(const Args *args, idx batch, idx i)
{
    const u64 last = ~0ULL >> (64 - 8 * KEY_BYTES), place = load_key(args, batch, i, 1)[0];
    return place < last ? place : last;
}

#include "cuda/radix.cuh"

/* How many of the line's rows have a lower place. */
INLINE idx rows_before(const Args *args, idx batch, Key place)
{
    idx low = 0, high = LENGTH;
    while (low < high) {
        idx middle = low + (high - low) / 2;
        if (key_of(args, batch, args->positions[batch * LENGTH + middle]) < place)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

extern "C" __global__ void ENTRY(scatter)(const __grid_constant__ Args arguments)
{
    const Args *args = &arguments;
    idx batch = (idx)blockIdx.x * THREADS + threadIdx.x;
    const idx column = peel(&batch, BLOCKS) * BLOCK, place = peel(&batch, PLACES);
    const int count = min_idx(BLOCK, WIDTH - column);
    wait_for_inputs();
    if (batch >= BATCHES)
        return;
    Totals totals = START;
    for (idx i = rows_before(args, batch, place); i < LENGTH; i++) {
        idx row = args->positions[batch * LENGTH + i];
        if (key_of(args, batch, row) != (Key)place)
            break;
        totals = combine(totals, to_totals(load(args, batch, row, column, count)));
    }
    store(args, batch, place, column, from_totals(totals), count);
}
