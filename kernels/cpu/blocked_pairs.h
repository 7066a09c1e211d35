/* Part of blocked.h: the right operand for the dot-product instruction, with each column's two elements of
 * a step side by side. A generated copy would move them one by one. */
#pragma once

#include "cpu/tile.h"

#if PAIRS
INLINE const Right *right_at(const Args *args, idx batch, idx panel, idx chunk)
{
    idx run = (batch * ceil_div(COLUMN_COUNT, PANEL) + panel) * ceil_div(DEPTH, CHUNK) + chunk;
    return args->packed + run * TAPS * CHUNK * PANEL;
}

/* Packs from right_values(batch, tap, k, column). A task is one step. */
void ENTRY(pack_pairs)(const Args *args, idx first, idx end, void *scratch)
{
    idx panels = ceil_div(COLUMN_COUNT, PANEL), chunks = ceil_div(DEPTH, CHUNK);
    for (idx task = first; task < end; task++) {
        idx run = quotient(task, CHUNK / 2), chunk = quotient(run, TAPS), panel = quotient(chunk, chunks);
        idx k = modulo(chunk, chunks) * CHUNK + modulo(task, CHUNK / 2) * 2;
        ROLLED (v, VECTORS) {
            idx column = modulo(panel, panels) * PANEL + v * LANES;
            vu32 pairs = {0};
            if (k < DEPTH && column < COLUMN_COUNT)
                UNROLLED (half, 2)
                    pairs = pairs >> 16 | (vu32)right_values(args, quotient(panel, panels), modulo(run, TAPS),
                                                             k + half, column,
                                                             lanes_before(COLUMN_COUNT, column));
            ((vu32 *)args->packed)[task * VECTORS + v] = pairs;
        }
    }
}
#endif
