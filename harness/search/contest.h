/* A contest looks for the best value of one choice, on the piece of the program that it governs. */
#ifndef HONE_SEARCH_CONTEST_H
#define HONE_SEARCH_CONTEST_H

#include "measure/lab.h"

/* Adds to the ledger the earlier trials of a choice that need no repeating. Returns the value that
 * led them, in the ledger's text, or NULL. */
typedef const char *Recall(void *data, const hone_choice *choice);

typedef struct {
    hone_choice choice;
    const char *plan;  /* that its pieces are cut from */
    GPtrArray *queue;  /* values to try: the one in force, then the most promising */
    guint tried;       /* how many of them */
    GPtrArray *trials; /* earlier runs' too */
    Trial *first;      /* of the value in force */
    Trial *holder;     /* the best so far; `first` if none is OUTCOME_OK; NULL until that is settled */
    int misses;        /* values tried since the holder last changed */
} Contest;

/* `recall` may be NULL. */
Contest *contest_create(Lab *lab, const Choice *choice, const char *plan, Recall *recall, void *data);
void contest_free(Contest *contest);

/* Whether no value is left, or the piece cannot be measured at all. */
bool contest_is_exhausted(const Contest *contest);

/* A new trial of the next value. */
Trial *contest_next(Contest *contest, Lab *lab);

/* Checks its trials among some that were built, races them against the holder, and releases the
 * losers. */
void contest_settle(Contest *contest, Lab *lab, const GPtrArray *built, int max_spills);

const char *contest_best_value(const Contest *contest);

/* The newest trial of a value that has a verdict, or NULL. */
const Trial *contest_trial_of(const Contest *contest, const char *value);

#endif
