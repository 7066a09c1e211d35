/* A stable sort. A task orders one line: by insertion if it is short, and otherwise a byte of the keys at a
 * time, from the lowest. The scratch memory holds the line twice. */
#include "sort_key.h"

enum { DIGITS = 256, LONGEST_INSERTED = 64 };

typedef struct {
    Key key;
    idx position;
} Entry;

static void sort_by_insertion(Entry *line, idx length)
{
    for (idx i = 1; i < length; i++) {
        Entry entry = line[i];
        idx place = i;
        for (; place > 0 && line[place - 1].key > entry.key; place--)
            line[place] = line[place - 1];
        line[place] = entry;
    }
}

/* Returns 0, and moves nothing, if all the keys have the same digit there. */
static int sort_by_digit(const Entry *from, Entry *to, idx length, int shift)
{
    idx places[DIGITS] = {0};
    for (idx i = 0; i < length; i++)
        places[(from[i].key >> shift) % DIGITS]++;
    if (places[(from[0].key >> shift) % DIGITS] == length)
        return 0;
    for (idx digit = 0, start = 0; digit < DIGITS; digit++) {
        idx count = places[digit];
        places[digit] = start;
        start += count;
    }
    for (idx i = 0; i < length; i++)
        to[places[(from[i].key >> shift) % DIGITS]++] = from[i];
    return 1;
}

/* Returns whichever of the two then holds the line. */
static const Entry *sort_line(Entry *line, Entry *spare, idx length)
{
    if (length <= LONGEST_INSERTED) {
        sort_by_insertion(line, length);
        return line;
    }
    for (int shift = 0; shift < 8 * KEY_BYTES; shift += 8) {
        if (sort_by_digit(line, spare, length, shift)) {
            Entry *sorted = spare;
            spare = line;
            line = sorted;
        }
    }
    return line;
}

void ENTRY(sort)(const Args *args, idx first, idx end, void *scratch)
{
    Entry *line = scratch;
    for (idx batch = first; batch < end; batch++) {
        for (idx i = 0; i < LENGTH; i++)
            line[i] = (Entry){sort_key(load(args, batch, i, 1)[0]), i};
        const Entry *sorted = sort_line(line, line + LENGTH, LENGTH);
        for (idx i = 0; i < LENGTH; i++)
            store(args, batch, i, splat_i64(sorted[i].position), 1);
    }
}
