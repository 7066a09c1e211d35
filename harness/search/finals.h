/* Trials of whole programs. Pieces are timed alone, which misses the effects of caches and launches,
 * so a plan wins only by beating the default plan here. */
#ifndef HONE_SEARCH_FINALS_H
#define HONE_SEARCH_FINALS_H

#include "search/race.h"

typedef struct {
    Lab *lab;
    int max_spills;
    Trial *baseline;  /* of the default plan */
    GPtrArray *field; /* the baseline, then the finalists */
    Accuracy allowance;
    double build_seconds, rebuild_seconds, sample_seconds; /* the baseline's */
} Finals;

/* Builds, checks and times the default plan. Fails, with the baseline's outcome as the reason,
 * unless it can be raced against.
 *
 * A default that is beyond its tolerance, but not grossly, is taken for an ill-conditioned model: it
 * passes, and `allowance` lets finalists be as inaccurate. */
bool finals_begin(Finals *finals, Lab *lab, const char *default_plan, int max_spills, hone_error *error);
void finals_clear(Finals *finals);

/* Says why the baseline cannot be raced against, and returns false. */
bool finals_explain_failure(const Finals *finals, hone_error *error);

/* The seconds of a budget to keep back from the search, if at least `finalists` must be raced. */
double finals_reserve(Finals *finals, double budget, int finalists);

/* Builds and checks a finalist, unless one has that plan already. Returns that plan's trial. */
Trial *finals_enter(Finals *finals, const char *name, const char *plan);

/* Whether one more finalist could be entered and raced by then. */
bool finals_have_time(const Finals *finals, double until);

/* Returns the winner; NULL if even the default has stopped running. */
Trial *finals_race(Finals *finals, int most_rounds, double until);

#endif
