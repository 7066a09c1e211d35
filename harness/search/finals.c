/* The default plan as the yardstick, and the final race. */
#include "search/finals.h"

#include <math.h>

static const double MOST_OF_BUDGET = 0.2; /* unless the shortest race needs more */
enum { WANTED_ROUNDS = 40, WANTED_FINALISTS = 3 };

static Trial *build_entry(Finals *finals, const char *name, const char *plan)
{
    Trial *trial = ledger_add(finals->lab->ledger, plan, NULL, name);
    trial->started = finals->lab->now(finals->lab);
    g_ptr_array_add(finals->field, trial);
    finals->lab->build(finals->lab, &trial, 1);
    return trial;
}

bool finals_explain_failure(const Finals *finals, hone_error *error)
{
    const Trial *baseline = finals->baseline;
    switch (baseline->outcome) {
    case OUTCOME_PENDING:
    case OUTCOME_OK: return refuse(error, "interrupted before the default plan was measured");
    case OUTCOME_FAILED: return refuse(error, "%s", baseline->message);
    case OUTCOME_WRONG:
        return refuse(error, "the default plan disagrees with float64: %s", baseline->message);
    default: return refuse(error, "the default plan did not finish: %s", baseline->message);
    }
}

bool finals_begin(Finals *finals, Lab *lab, const char *default_plan, int max_spills, hone_error *error)
{
    *finals = (Finals){lab, max_spills, .field = g_ptr_array_new()};
    double start = lab->now(lab);
    Trial *baseline = finals->baseline = build_entry(finals, "default", default_plan);
    finals->build_seconds = lab->now(lab) - start;
    race_admit(lab, baseline, (Bar){.max_spills = -1, .allowance = {GROSS_ERROR, INFINITY}});
    if (baseline->outcome != OUTCOME_OK)
        return finals_explain_failure(finals, error);
    if (!accuracy_is_within(baseline->accuracy, baseline->tolerance))
        finals->allowance = (Accuracy){2 * baseline->accuracy.overall, 2 * baseline->accuracy.worst};

    /* The first sample also sets the stopwatch up. */
    for (int i = 0; i < 2; i++) {
        start = lab->now(lab);
        baseline->median_us = lab->sample(lab, baseline);
        finals->sample_seconds = lab->now(lab) - start;
        if (isnan(baseline->median_us))
            return finals_explain_failure(finals, error);
    }
    return true;
}

void finals_clear(Finals *finals)
{
    g_clear_pointer(&finals->field, g_ptr_array_unref);
}

static double seconds_for(const Finals *finals, int entering, int racing, int rounds)
{
    double entry = finals->rebuild_seconds + finals->baseline->setup_seconds + 2 * finals->sample_seconds;
    return entering * entry + racing * rounds * finals->sample_seconds;
}

/* A finalist's kernels were built for its pieces, so it costs what building the default again does. */
static void time_rebuild(Finals *finals)
{
    Lab *lab = finals->lab;
    double start = lab->now(lab);
    Trial *again = ledger_add(lab->ledger, finals->baseline->plan, NULL, "default again");
    lab->build(lab, &again, 1);
    lab->release(lab, again);
    finals->rebuild_seconds = lab->now(lab) - start;
}

double finals_reserve(Finals *finals, double budget, int finalists)
{
    time_rebuild(finals);
    double least = seconds_for(finals, finalists, finalists + 1, RACE_VERDICT_ROUNDS);
    double wanted = seconds_for(finals, WANTED_FINALISTS, WANTED_FINALISTS + 1, WANTED_ROUNDS);
    return MAX(least, MIN(wanted, MOST_OF_BUDGET * budget));
}

bool finals_have_time(const Finals *finals, double until)
{
    double needed = seconds_for(finals, 1, (int)finals->field->len + 1, 2 * RACE_VERDICT_ROUNDS);
    return finals->lab->now(finals->lab) + needed < until;
}

Trial *finals_enter(Finals *finals, const char *name, const char *plan)
{
    for (guint i = 0; i < finals->field->len; i++)
        if (strcmp(((Trial *)finals->field->pdata[i])->plan, plan) == 0)
            return finals->field->pdata[i];
    Trial *trial = build_entry(finals, name, plan);
    /* The default may have a kernel that spills in every form, which must not bar every plan. */
    int max_spills = finals->max_spills < 0 ? -1 : MAX(finals->max_spills, finals->baseline->spills);
    race_admit(finals->lab, trial, (Bar){max_spills, finals->allowance});
    trial->runs &= trial->outcome == OUTCOME_OK;
    return trial;
}

/* Once some plan is known to keep to max_spills, those that do not have no excuse. */
static void enforce_spill_limit(const Finals *finals)
{
    Trial **field = (Trial **)finals->field->pdata;
    bool kept = false;
    for (guint i = 0; i < finals->field->len; i++)
        kept |= field[i]->outcome == OUTCOME_OK && field[i]->spills <= finals->max_spills;
    for (guint i = 0; kept && i < finals->field->len; i++)
        if (field[i]->outcome == OUTCOME_OK && field[i]->spills > finals->max_spills)
            trial_reject_for_spills(finals->lab->ledger, field[i], finals->max_spills);
}

Trial *finals_race(Finals *finals, int most_rounds, double until)
{
    enforce_spill_limit(finals);
    return race(finals->lab, (Trial **)finals->field->pdata, (int)finals->field->len,
                (RaceRules){most_rounds, until, .to_the_end = true});
}
