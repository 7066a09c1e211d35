/* Verdicts: whether a trial may compete, and which of several is fastest. */
#ifndef HONE_SEARCH_RACE_H
#define HONE_SEARCH_RACE_H

#include "measure/lab.h"

typedef struct {
    int max_spills;     /* negative for no limit */
    Accuracy allowance; /* accepted even where it is beyond the trial's tolerance */
    bool must_run;      /* its time is wanted even if it spills */
} Bar;

/* Checks a trial that was built, and gives it its outcome, unless time runs out. */
void race_admit(Lab *lab, Trial *trial, Bar bar);

typedef struct {
    int most_rounds;
    double until;    /* on the lab's clock; it cuts only rounds beyond those that a verdict needs */
    bool to_the_end; /* everyone runs in every round, because the times will be reported */
} RaceRules;

enum { RACE_VERDICT_ROUNDS = 5 };

/* Times the trials that run, in turns, and sets their `median_us` and `relative`. The first of them
 * is the holder, and wins unless another is faster by more than the noise. Only a trial that is
 * OUTCOME_OK wins, whatever its time; NULL if there is none. */
Trial *race(Lab *lab, Trial *const *trials, int count, RaceRules rules);

#endif
