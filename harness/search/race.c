/* A race goes in rounds, and compares each challenger's time with the holder's in the same round, so
 * that a machine's drift cancels. Verdicts rest on the order statistics of those ratios, and so
 * assume nothing about the shape of the noise. */
#include "search/race.h"

#include <math.h>

static const double LEAST_GAIN = 0.01;     /* a smaller one is not worth leaving the holder for */
static const double HOPELESS_RATIO = 1.25; /* twice in a row ends a challenger's race */
enum { LEAST_ROUNDS = 3 };

void race_admit(Lab *lab, Trial *trial, Bar bar)
{
    if (!trial->built || trial->outcome != OUTCOME_PENDING)
        return;
    bool spills = bar.max_spills >= 0 && trial->spills > bar.max_spills;
    if (!spills || bar.must_run) {
        lab->check(lab, trial);
        if (!trial->runs)
            return;
    }
    Accuracy limit = accuracy_looser(trial->tolerance, bar.allowance);
    bool overall = !(trial->accuracy.overall <= limit.overall);
    if (trial->runs && !accuracy_is_within(trial->accuracy, limit))
        trial_reject(lab->ledger, trial, OUTCOME_WRONG, "its error is %.2g %s; the limit is %.2g",
                     overall ? trial->accuracy.overall : trial->accuracy.worst,
                     overall ? "overall" : "in one element", overall ? limit.overall : limit.worst);
    else if (spills)
        trial_reject_for_spills(lab->ledger, trial, bar.max_spills);
    else
        trial->outcome = OUTCOME_OK;
}

typedef enum { UNDECIDED, FASTER, NO_FASTER } Verdict;

typedef struct {
    Trial *trial;
    double *times; /* by round */
    int rounds;
    bool dropped;
    double ratio; /* the median of its times over the holder's */
    Verdict verdict;
} Lane;

typedef struct {
    Lab *lab;
    RaceRules rules;
    Lane *lanes; /* the holder's is first */
    int count, number;
} Race;

static double median_of(const double *values, int count)
{
    g_autofree double *sorted = g_memdup2(values, count * sizeof *values);
    return sort_for_median(sorted, count);
}

static void judge(Lane *lane, const Lane *holder)
{
    int rounds = MIN(lane->rounds, holder->rounds);
    if (rounds < 1)
        return;
    g_autofree double *ratios = g_new(double, rounds);
    for (int round = 0; round < rounds; round++)
        ratios[round] = lane->times[round] / holder->times[round];
    lane->ratio = sort_for_median(ratios, rounds);

    /* By the sign test, the true median lies between these two with a confidence of about 95%. */
    int outliers = MAX(0, (int)(rounds / 2.0 - sqrt(rounds)));
    double low = ratios[outliers], high = ratios[rounds - 1 - outliers];
    if (rounds >= RACE_VERDICT_ROUNDS && high < 1 && lane->ratio < 1 - LEAST_GAIN &&
        median_of(lane->times, rounds) < median_of(holder->times, rounds))
        lane->verdict = FASTER;
    else if (rounds >= 2 && low > (rounds < LEAST_ROUNDS ? HOPELESS_RATIO : 1 - LEAST_GAIN))
        lane->verdict = NO_FASTER;
    else
        lane->verdict = UNDECIDED;
}

/* Returns false if the race cannot go on: time is up, or the holder has stopped running. */
static bool run_round(Race *self, int round)
{
    for (int turn = 0; turn < self->count; turn++) {
        Lane *lane = &self->lanes[(turn + round) % self->count]; /* no one always goes first */
        if (lane->dropped)
            continue;
        double us = self->lab->sample(self->lab, lane->trial);
        if (isnan(us) && (lane->trial->runs || lane == self->lanes))
            return false;
        lane->dropped = isnan(us);
        if (!lane->dropped) {
            lane->times[lane->rounds++] = us;
            g_array_append_val(lane->trial->samples, ((SampleRow){.race = self->number, .us = us}));
        }
    }
    return true;
}

/* Drops the losers, and returns whether another round could change anything. */
static bool review(Race *self)
{
    bool open = false;
    for (Lane *lane = self->lanes + 1; lane < self->lanes + self->count; lane++) {
        if (lane->dropped)
            continue;
        judge(lane, self->lanes);
        lane->dropped = lane->verdict == NO_FASTER && !self->rules.to_the_end;
        open |= lane->verdict == UNDECIDED;
    }
    return open || self->rules.to_the_end;
}

static void run_rounds(Race *self)
{
    for (int rounds = 1; rounds <= self->rules.most_rounds && run_round(self, rounds - 1); rounds++) {
        bool open = review(self), overtime = self->lab->now(self->lab) > self->rules.until;
        if ((!open && rounds >= LEAST_ROUNDS) || (overtime && rounds >= RACE_VERDICT_ROUNDS))
            return;
    }
}

static Trial *conclude(const Race *self)
{
    Trial *holder = self->lanes[0].trial;
    if (isnan(holder->relative))
        holder->relative = 1;
    const Lane *best = NULL;
    for (const Lane *lane = self->lanes; lane < self->lanes + self->count; lane++) {
        if (lane->rounds > 0)
            lane->trial->median_us = median_of(lane->times, lane->rounds);
        lane->trial->relative = holder->relative * lane->ratio;
        bool qualifies = lane == self->lanes || lane->verdict == FASTER || holder->outcome != OUTCOME_OK;
        if (qualifies && lane->trial->outcome == OUTCOME_OK && lane->ratio < (best ? best->ratio : INFINITY))
            best = lane;
    }
    return best ? best->trial : NULL;
}

Trial *race(Lab *lab, Trial *const *trials, int count, RaceRules rules)
{
    g_autofree Lane *lanes = g_new0(Lane, count);
    g_autofree double *times = g_new(double, (size_t)count *rules.most_rounds);
    Race self = {lab, rules, lanes, 0, lab->ledger->races++};
    for (int i = 0; i < count; i++)
        if (trials[i]->runs) {
            double *own_times = times + (size_t)i * rules.most_rounds;
            lanes[self.count] = (Lane){trials[i], own_times, .ratio = self.count ? NAN : 1};
            self.count++;
        }
    if (self.count == 0)
        return NULL;
    run_rounds(&self);
    return lanes[0].trial->runs ? conclude(&self) : race(lab, trials, count, rules);
}
