/* The holder of a contest stays loaded, and meets each batch of challengers on fresh samples. */
#include "search/contest.h"

#include "search/race.h"

#include <math.h>

enum { MOST_ROUNDS = 15 };
static const double RACE_SECONDS = 0.3;

const Trial *contest_trial_of(const Contest *contest, const char *value)
{
    for (guint i = contest->trials->len; i-- > 0;) {
        const Trial *trial = contest->trials->pdata[i];
        if (trial->outcome != OUTCOME_PENDING && strcmp(trial->value, value) == 0)
            return trial;
    }
    return NULL;
}

static void enqueue(Contest *contest, const Choice *choice, const char *earlier_best)
{
    g_autoptr(GHashTable) recalled = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < contest->trials->len; i++)
        g_hash_table_add(recalled, (char *)((const Trial *)contest->trials->pdata[i])->value);
    g_ptr_array_add(contest->queue, (char *)choice->is.value);
    for (int i = 0; i < choice->candidate_count; i++) {
        const char *value = choice->candidates[i];
        bool known = g_strcmp0(value, earlier_best) == 0 || strcmp(value, choice->is.default_value) == 0;
        if (!g_hash_table_contains(recalled, value))
            g_ptr_array_insert(contest->queue, known ? 1 : -1, (char *)value);
    }
}

Contest *contest_create(Lab *lab, const Choice *choice, const char *plan, Recall *recall, void *data)
{
    Contest *contest = g_new(Contest, 1);
    *contest = (Contest){choice->is, plan, .queue = g_ptr_array_new(), .trials = g_ptr_array_new()};
    const GPtrArray *all = lab->ledger->trials;
    guint first_recalled = all->len;
    const char *earlier_best = recall ? recall(data, &choice->is) : NULL;
    for (guint i = first_recalled; i < all->len; i++) {
        Trial *trial = all->pdata[i];
        if (g_strcmp0(earlier_best, choice->is.value) != 0)
            trial->relative = NAN; /* its unit is the time of another value than this contest's */
        g_ptr_array_add(contest->trials, trial);
    }
    enqueue(contest, choice, earlier_best);
    return contest;
}

void contest_free(Contest *contest)
{
    g_ptr_array_unref(contest->queue);
    g_ptr_array_unref(contest->trials);
    g_free(contest);
}

bool contest_is_exhausted(const Contest *contest)
{
    /* A piece that builds and cannot be loaded has inputs that the oracle refuses. */
    const Trial *first = contest->first;
    return contest->tried == contest->queue->len ||
           (first && first->built && first->outcome == OUTCOME_FAILED);
}

Trial *contest_next(Contest *contest, Lab *lab)
{
    Trial *trial =
        ledger_add(lab->ledger, contest->plan, contest->choice.key, contest->queue->pdata[contest->tried++]);
    trial->started = lab->now(lab);
    g_ptr_array_add(contest->trials, trial);
    if (!contest->first)
        contest->first = trial;
    return trial;
}

/* For when the holder has stopped running: the best of those that it beat before this field. */
static Trial *runner_up(const Contest *contest, GPtrArray *field)
{
    Trial *best = contest->holder;
    for (guint i = 0; i < contest->trials->len; i++) {
        Trial *trial = contest->trials->pdata[i];
        if (trial->runs && trial->outcome == OUTCOME_OK && !g_ptr_array_find(field, trial, NULL) &&
            (!best->runs || trial->relative < best->relative))
            best = trial;
    }
    return best;
}

static Trial *run_race(Lab *lab, const GPtrArray *field)
{
    RaceRules rules = {MOST_ROUNDS, .until = lab->now(lab) + RACE_SECONDS};
    return race(lab, (Trial **)field->pdata, (int)field->len, rules);
}

void contest_settle(Contest *contest, Lab *lab, const GPtrArray *built, int max_spills)
{
    /* A region may hold a kernel that spills in every form, which must not bar all its values. */
    if (contest->choice.tier != HONE_TIER_KERNEL && max_spills >= 0)
        max_spills = MAX(max_spills, contest->first->spills);
    Trial *holder = contest->holder;
    g_autoptr(GPtrArray) field = g_ptr_array_new();
    if (holder)
        g_ptr_array_add(field, holder);
    for (guint i = 0; i < built->len; i++) {
        Trial *trial = built->pdata[i];
        if (trial->choice != contest->first->choice)
            continue;
        race_admit(lab, trial, (Bar){max_spills, .must_run = trial == contest->first});
        trial->runs &= trial->outcome == OUTCOME_OK || trial == contest->first; /* no time for the wrong */
        contest->misses++;
        g_ptr_array_add(field, trial);
    }
    Trial *winner = run_race(lab, field);
    Trial *heir = holder && !holder->runs ? runner_up(contest, field) : holder;
    if (heir != holder) {
        field->pdata[0] = heir;
        winner = run_race(lab, field);
    }
    contest->holder = winner ? winner : contest->first;
    if (contest->holder != holder)
        contest->misses = 0;
    for (guint i = 0; i < field->len; i++)
        if (field->pdata[i] != contest->holder || contest_is_exhausted(contest))
            lab->release(lab, field->pdata[i]);
}

const char *contest_best_value(const Contest *contest)
{
    if (!contest->holder || contest->holder->outcome == OUTCOME_PENDING)
        return contest->choice.value;
    return contest->holder->outcome == OUTCOME_OK ? contest->holder->value : contest->choice.default_value;
}
