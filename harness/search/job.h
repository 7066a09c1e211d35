/* The measuring of one case in a session. job.c does the work, and journal.c moves trials between it
 * and the store. */
#ifndef HONE_SEARCH_JOB_H
#define HONE_SEARCH_JOB_H

#include "measure/worker_lab.h"
#include "search/finals.h"
#include "search/search.h"
#include "store/store.h"

struct hone_session {
    hone_store *store;
    Record *record; /* the cases that are finished */
    char *file;
};

typedef struct {
    hone_session *session;
    const hone_case *request;
    hone_model *model;
    Context context;
    const char *problem;

    Ledger *ledger;
    Lab *lab;
    Finals finals;
    Search *search; /* NULL if there is to be none */

    const char *mode; /* as the store's `cases` table has it */
    const char *activity;
    double started, search_started, search_ends, next_checkpoint;
    double compile_seconds; /* without building */
    double search_seconds, budget;
    int reused; /* trials behind a stored plan that was only timed */

    Trial *winner;
    bool winner_is_news; /* the store should use it from now on */
    Surroundings surroundings;
} Job;

/* Publishes the run with the job as it stands. Unless the job is `finished`, the session's record
 * is left without it. */
bool journal_publish(const Job *job, bool finished, hone_error *error);

/* A Recall, whose data is the job. */
const char *journal_recall(void *data, const hone_choice *choice);

/* How many trials the search that found a winner had. */
int journal_count_trials(hone_store *store, const Winner *winner);

#endif
