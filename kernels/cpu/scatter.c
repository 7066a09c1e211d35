/* Combines a line's rows into PLACES totals. A task does one block of their values, in its own scratch
 * memory, so no two threads meet and the order is fixed. */

INLINE void scatter_block(const Args *args, Total *totals, idx batch, idx column, int count)
{
    for (idx place = 0; place < PLACES; place++)
        store_totals(totals + place * count, START, count);
    for (idx i = 0; i < LENGTH; i++) {
        i64 place = load_place(args, batch, i, 1)[0];
        if (place < 0 || place >= PLACES)
            continue;
        Total *at = totals + place * count;
        store_totals(at, combine(load_totals(at, count), to_totals(load(args, batch, i, column, count))),
                     count);
    }
    for (idx place = 0; place < PLACES; place++)
        store(args, batch, place, column, from_totals(load_totals(totals + place * count, count)), count);
}

void ENTRY(scatter)(const Args *args, idx first, idx end, void *scratch)
{
    for (idx task = first; task < end; task++) {
        idx column = floor_mod(task, BLOCKS) * BLOCK;
        scatter_block(args, scratch, floor_div(task, BLOCKS), column, (int)min_idx(BLOCK, WIDTH - column));
    }
}
