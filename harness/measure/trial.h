/* Trials: what was tried, and what came of it. A ledger owns a case's trials and all their text. */
#ifndef HONE_MEASURE_TRIAL_H
#define HONE_MEASURE_TRIAL_H

#include "measure/accuracy.h"
#include "store/record.h"

/* Only a trial that is OUTCOME_OK can win. */
typedef enum {
    OUTCOME_PENDING, /* time ran out before a verdict; such a trial is not recorded */
    OUTCOME_OK,
    OUTCOME_SPILLED,
    OUTCOME_WRONG,
    OUTCOME_CRASHED,
    OUTCOME_TIMED_OUT,
    OUTCOME_FAILED, /* did not compile or load */
    OUTCOME_COUNT,
} Outcome;

const char *outcome_name(Outcome outcome);
Outcome outcome_named(const char *name); /* OUTCOME_PENDING if there is none */

typedef struct {
    int id;
    const char *plan;   /* the text of the program's plan */
    const char *choice; /* the key of the choice whose piece is tried, or NULL for the whole program */
    const char *value;  /* for that choice; for a whole program, a name such as "default" */

    Outcome outcome;
    const char *message; /* why the outcome is not OUTCOME_OK */
    bool built;
    bool runs;                /* it can be timed, though it may be inaccurate or spill */
    bool depends_on_rounding; /* `accuracy` is from the interpreter in the model's types, not float64 */
    bool reused;              /* copied from an earlier run */

    const char *source_digest;
    int registers, spills; /* the most in any one kernel */
    Accuracy accuracy, tolerance;
    double median_us;     /* in its latest race */
    double relative;      /* its time, in a unit that is common to the trials of one choice */
    double setup_seconds; /* to load and check it, without the oracle */
    double started;       /* on the lab's clock */

    /* Of KernelRow, SampleRow and CounterRow, whose `trial` is filled in when they are recorded. */
    GArray *kernels, *samples, *counters;
} Trial;

typedef struct {
    GPtrArray *trials;
    GStringChunk *strings;
    int races;
} Ledger;

Ledger *ledger_create(void);
void ledger_free(Ledger *ledger);

/* A copy that lives as long as the ledger. Equal texts get the same pointer, and NULL stays NULL. */
const char *ledger_text(Ledger *ledger, const char *text);

Trial *ledger_add(Ledger *ledger, const char *plan, const char *choice, const char *value);
hone_trial_counts ledger_count(const Ledger *ledger);

void trial_reject(Ledger *ledger, Trial *trial, Outcome outcome, const char *format, ...) G_GNUC_PRINTF(4, 5);
void trial_reject_for_spills(Ledger *ledger, Trial *trial, int limit);

#endif
