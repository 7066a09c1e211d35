/* Running totals. A thread takes one column of one of a line's PARTS. The first launch totals each part,
 * and the second starts each part from the totals before it. */
#include "cuda/tiles.cuh"

struct Part {
    idx column, number, batch, first, end;
    idx totals; /* where the column's first total lies; the others follow WIDTH apart */
};

/* The part that is past the last line has no elements. */
INLINE Part own_part(const Args *args)
{
    Part part;
    part.batch = (idx)blockIdx.x * THREADS + threadIdx.x;
    part.column = peel(&part.batch, WIDTH);
    part.number = peel(&part.batch, PARTS);
    part.first = part.number * PART_LENGTH;
    part.end = part.batch < BATCHES ? min_idx(part.first + PART_LENGTH, LENGTH) : 0;
    part.totals = part.batch * PARTS * WIDTH + part.column;
    return part;
}

extern "C" __global__ void ENTRY(total)(const __grid_constant__ Args arguments)
{
    const Args *args = &arguments;
    const Part part = own_part(args);
    wait_for_inputs();
    Totals total = START;
    for (idx i = part.first; i < part.end; i++)
        total = combine(total, to_totals(load(args, part.batch, i, part.column, 1)));
    if (part.first < part.end)
        store_totals(args->totals + part.totals + part.number * WIDTH, total, 1);
}

extern "C" __global__ void ENTRY(scan)(const __grid_constant__ Args arguments)
{
    const Args *args = &arguments;
    const Part part = own_part(args);
    wait_for_inputs();
    Totals total = START;
    for (idx earlier = 0; earlier < part.number && part.first < part.end; earlier++)
        total = combine(total, load_totals(args->totals + part.totals + earlier * WIDTH, 1));
    for (idx i = part.first; i < part.end; i++) {
        total = combine(total, to_totals(load(args, part.batch, i, part.column, 1)));
        store(args, part.batch, i, part.column, from_totals(total), 1);
    }
}
