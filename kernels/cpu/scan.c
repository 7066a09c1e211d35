/* Running totals. A task goes down one line, for one block of its rows' values. */

void ENTRY(scan)(const Args *args, idx first, idx end, void *scratch)
{
    for (idx task = first; task < end; task++) {
        idx batch = floor_div(task, BLOCKS), column = floor_mod(task, BLOCKS) * BLOCK;
        int count = (int)min_idx(BLOCK, WIDTH - column);
        Totals totals = START;
        for (idx i = 0; i < LENGTH; i++) {
            totals = combine(totals, to_totals(load(args, batch, i, column, count)));
            store(args, batch, i, column, from_totals(totals), count);
        }
    }
}
