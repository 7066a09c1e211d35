/* Kernels are tuned first, then regions, and then kernels again, since new regions bring new ones. Before
 * all that, a training step's cut is chosen.
 *
 * Work goes in batches that are built together. The first measure each choice's value in force;
 * later ones give each choice trials in proportion to its share of the time. */
#include "search/search.h"

#include <math.h>

static const struct {
    hone_tier tier;
    double ends; /* as a share of the search's time */
    const char *activity;
} phases[] = {
    {HONE_TIER_KERNEL, 0.7, "tuning kernels"},
    {HONE_TIER_REGION, 0.9, "trying other fusions"},
    {HONE_TIER_KERNEL, 1, "tuning kernels"},
    {HONE_TIER_REGION, 1, "trying other fusions"},
};

static const double CUT_SHARE = 0.4; /* of the search's time, at most */
static const double CLEAR_GAIN = 0.05;
static const double MINOR_SHARE = 0.01; /* below it, a choice's patience shrinks with its share */

/* A batch lasts as long as its slowest build, so large ones waste least. The first is as large as fits
 * if every build is this slow. */
static const double SLOW_BUILD_SECONDS = 3;
enum { LEAST_PATIENCE = 10, TRIALS_PER_CORE = 6, LARGEST_BATCH = 128 };

Search *search_create(const SearchSetup *setup)
{
    Search *search = g_new(Search, 1);
    *search = (Search){
        .setup = *setup,
        .contests = g_ptr_array_new_with_free_func((GDestroyNotify)contest_free),
        .by_key = g_hash_table_new(g_str_hash, g_str_equal),
        .activity = "",
    };
    return search;
}

void search_free(Search *search)
{
    if (!search)
        return;
    g_ptr_array_unref(search->contests);
    g_hash_table_unref(search->by_key);
    g_free(search);
}

/* ---- Plans ---- */

static bool takes(const Contest *contest, Take take)
{
    if (take == TAKE_KERNELS)
        return contest->choice.tier == HONE_TIER_KERNEL;
    if (take == TAKE_ALL || !contest->holder || contest->first->outcome != OUTCOME_OK)
        return true;
    return contest->holder->relative < (1 - CLEAR_GAIN) * contest->first->relative;
}

/* The best values for the choices that the program has under `base`; NULL if that is not legal. */
static const char *improve(const Search *search, const char *base, Take take)
{
    Lab *lab = search->setup.lab;
    int count;
    const Choice *choices = lab->choices(lab, base, &count);
    hone_error ignored;
    g_autoptr(hone_plan) plan = choices ? hone_plan_create(&ignored) : NULL;
    for (int i = 0; plan && i < count; i++) {
        const Contest *contest = g_hash_table_lookup(search->by_key, choices[i].is.key);
        const char *value =
            contest && takes(contest, take) ? contest_best_value(contest) : choices[i].is.value;
        if (!hone_plan_set(plan, choices[i].is.key, value, &ignored))
            return NULL;
    }
    return plan ? ledger_text(lab->ledger, hone_plan_text(plan, &ignored)) : NULL;
}

const char *search_plan(const Search *search, Take take)
{
    /* Each step settles one tier, and so which choices the next has to name. */
    const char *plan = search->setup.start;
    for (hone_tier tier = HONE_TIER_GRAPH; plan && tier <= HONE_TIER_KERNEL; tier++)
        plan = improve(search, plan, take);
    if (plan)
        return plan;
    return take == TAKE_KERNELS ? search->setup.start : search_plan(search, TAKE_KERNELS);
}

/* ---- Choosing what to try ---- */

typedef struct {
    Search *search;
    GPtrArray *contests;
    double until;
    double trial_seconds; /* what a challenger cost in the last batch; 0 before there was one */
} Phase;

/* The contests for one tier's choices under the best plan so far. */
static GPtrArray *enter_contests(Search *search, hone_tier tier)
{
    const SearchSetup *setup = &search->setup;
    const char *plan = search_plan(search, TAKE_ALL);
    int count;
    const Choice *choices = setup->lab->choices(setup->lab, plan, &count);
    GPtrArray *entered = g_ptr_array_new();
    for (const Choice *choice = choices; choices && choice < choices + count; choice++) {
        /* A kernel without candidates is still timed once, to show where the time goes. */
        if (choice->is.tier != tier || (tier != HONE_TIER_KERNEL && choice->candidate_count == 0))
            continue;
        Contest *contest = g_hash_table_lookup(search->by_key, choice->is.key);
        if (!contest) {
            contest = contest_create(setup->lab, choice, plan, setup->recall, setup->data);
            g_ptr_array_add(search->contests, contest);
            g_hash_table_insert(search->by_key, (char *)choice->is.key, contest);
        }
        contest->choice.uses = choice->is.uses;
        g_ptr_array_add(entered, contest);
    }
    return entered;
}

static double microseconds_in_program(const Contest *contest)
{
    return contest->holder ? contest->holder->median_us * contest->choice.uses : NAN;
}

/* How much one more trial of a contest promises; 0 if it is over or hopeless. */
static double promise(const Search *search, const Contest *contest, double total_us)
{
    double share = microseconds_in_program(contest) / total_us;
    if (isnan(share))
        share = MINOR_SHARE;
    bool hopeless = contest->misses > search->patience * MIN(1, share / MINOR_SHARE);
    return hopeless || contest_is_exhausted(contest) ? 0 : share / (contest->tried + contest->misses + 1);
}

static Contest *most_promising(const Phase *phase)
{
    double total_us = 0, most = 0;
    for (guint i = 0; i < phase->contests->len; i++)
        total_us += fmax(0, microseconds_in_program(phase->contests->pdata[i]));
    Contest *best = NULL;
    for (guint i = 0; i < phase->contests->len; i++) {
        double promised = promise(phase->search, phase->contests->pdata[i], total_us);
        if (promised > most) {
            most = promised;
            best = phase->contests->pdata[i];
        }
    }
    return best;
}

/* A region's time alone is of little use, so it comes with its first challenger. */
static Contest *next_to_survey(const Phase *phase)
{
    for (guint i = 0; i < phase->contests->len; i++) {
        Contest *contest = phase->contests->pdata[i];
        guint wanted = contest->choice.tier == HONE_TIER_REGION ? 2 : 1;
        if (contest->tried < wanted && !contest_is_exhausted(contest))
            return contest;
    }
    return NULL;
}

/* ---- Running ---- */

/* Draws up to `size` trials, builds them together, and settles their contests. Returns how many. */
static int run_batch(const Phase *phase, Contest *(*draw)(const Phase *phase), int size)
{
    Lab *lab = phase->search->setup.lab;
    g_autoptr(GPtrArray) trials = g_ptr_array_new();
    g_autoptr(GPtrArray) drawn = g_ptr_array_new();
    for (Contest *contest; (int)trials->len < size && (contest = draw(phase));) {
        g_ptr_array_add(trials, contest_next(contest, lab));
        if (!g_ptr_array_find(drawn, contest, NULL))
            g_ptr_array_add(drawn, contest);
    }
    lab->build(lab, (Trial **)trials->pdata, (int)trials->len);
    for (guint i = 0; i < drawn->len; i++)
        contest_settle(drawn->pdata[i], lab, trials, phase->search->setup.max_spills);
    return (int)trials->len;
}

static void run_phase(Phase *phase)
{
    Lab *lab = phase->search->setup.lab;
    int largest = MIN(TRIALS_PER_CORE * lab->width, LARGEST_BATCH);
    /* A model with very many choices must still get to try challengers. */
    double halfway = (lab->now(lab) + phase->until) / 2;
    while (!lab_is_late(lab) && lab->now(lab) < halfway && run_batch(phase, next_to_survey, largest) > 0)
        continue;
    while (!lab_is_late(lab)) {
        double start = lab->now(lab), left = phase->until - start;
        double affordable = phase->trial_seconds > 0 ? left / phase->trial_seconds
                                                     : lab->width * MAX(1, left / SLOW_BUILD_SECONDS);
        /* A batch of fewer trials than cores takes nearly as long as a full one. */
        if (left <= 0 || affordable < MAX(1, lab->width / 2))
            return;
        int count = run_batch(phase, most_promising, (int)MIN(affordable, largest));
        if (count == 0)
            return;
        phase->trial_seconds = (lab->now(lab) - start) / count;
    }
}

static bool has_regions_to_try(const Search *search)
{
    int count;
    const Choice *choices = search->setup.lab->choices(search->setup.lab, search->setup.start, &count);
    for (int i = 0; i < count; i++)
        if (choices[i].is.tier == HONE_TIER_REGION && choices[i].candidate_count > 0)
            return search->setup.tunes_regions;
    return false;
}

static bool all_exhausted(const GPtrArray *contests)
{
    for (guint i = 0; i < contests->len; i++)
        if (!contest_is_exhausted(contests->pdata[i]))
            return false;
    return true;
}

static void choose_cut(Search *search, double until)
{
    search->activity = "trying other saved sets";
    g_autoptr(GPtrArray) contests = enter_contests(search, HONE_TIER_GRAPH);
    if (contests->len > 0)
        run_phase(&(Phase){search, contests, until});
}

void search_run(Search *search, double seconds)
{
    Lab *lab = search->setup.lab;
    double start = lab->now(lab);
    lab->deadline = start + seconds;
    search->patience = LEAST_PATIENCE + (int)MIN(seconds, G_MAXINT / 2);
    bool with_regions = has_regions_to_try(search);
    choose_cut(search, start + CUT_SHARE * seconds);
    for (size_t i = 0; i < (with_regions ? G_N_ELEMENTS(phases) : 1) && !lab_is_late(lab); i++) {
        search->activity = phases[i].activity;
        g_autoptr(GPtrArray) contests = enter_contests(search, phases[i].tier);
        run_phase(&(Phase){search, contests, start + seconds * (with_regions ? phases[i].ends : 1)});
    }
    search->exhausted = !lab_is_late(lab) && all_exhausted(search->contests);
    lab->deadline = INFINITY;
}
