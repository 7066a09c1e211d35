/* The index of a store's winners. It holds nothing that the run files do not, so it can be deleted
 * at any time. */
#ifndef HONE_STORE_INDEX_H
#define HONE_STORE_INDEX_H

#include "store/record.h"

typedef struct Index Index;

typedef struct {
    const char *file; /* within the store's folder */
    int case_index;
    const char *value;
    bool confirmed;
    Context context;
    double budget;
    bool exhausted;
    const char *summary;
} IndexEntry;

/* Brings the index up to date with the folder. Where it cannot be written, it is built in memory. */
Index *index_open(const char *folder);
void index_free(Index *index);

/* Visits each file that had to be skipped, with the reason as run_file_read gives it. */
void index_each_skipped(Index *index, void (*visit)(void *data, const char *file, const char *reason),
                        void *data);

/* Visits a problem's winners, newest first, while `visit` returns true. An entry's text lasts only
 * for its visit. */
void index_each_winner(Index *index, const char *problem, bool (*visit)(void *data, const IndexEntry *entry),
                       void *data);

/* The same for the newest winners whose summaries differ from this one in sizes at most. */
void index_each_alike(Index *index, const char *summary, bool (*visit)(void *data, const IndexEntry *entry),
                      void *data);

#endif
