/* The search: contests for a program's choices, sharing a deadline. It proposes plans, and leaves it
 * to the finals to say whether any is better than the default. */
#ifndef HONE_SEARCH_SEARCH_H
#define HONE_SEARCH_SEARCH_H

#include "search/contest.h"

typedef struct {
    Lab *lab;
    const char *start; /* the plan to improve; text of the lab's ledger */
    int max_spills;
    bool tunes_regions;
    Recall *recall; /* may be NULL */
    void *data;
} SearchSetup;

typedef struct {
    SearchSetup setup;
    GPtrArray *contests;
    GHashTable *by_key;
    int patience; /* misses in a row that end a contest */
    bool exhausted;
    const char *activity; /* for people */
} Search;

Search *search_create(const SearchSetup *setup);
void search_free(Search *search);

/* Stops after `seconds`, or earlier when nothing hopeful is left or the lab's `stop` is set. */
void search_run(Search *search, double seconds);

typedef enum {
    TAKE_ALL,
    TAKE_KERNELS,     /* leaves the regions as they were */
    TAKE_CLEAR_GAINS, /* leaves out gains so small that a whole program may not show them */
} Take;

/* The starting plan with the contests' best values. It names every choice, in the program's order. */
const char *search_plan(const Search *search, Take take);

#endif
