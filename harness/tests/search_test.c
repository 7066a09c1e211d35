/* The search and the final race, on scripted times and a scripted clock. */
#include "search/finals.h"
#include "search/search.h"
#include "support/scratch.h"
#include "support/scripted_lab.h"

#include <math.h>

TestSuite(search, .timeout = 120);
TestSuite(finals, .timeout = 120);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Search, search_free)
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Finals, finals_clear)

#define VALUES(...) ((const ScriptedValue[]){__VA_ARGS__, {0}})
#define SCRIPT(...) ((const ScriptedChoice[]){__VA_ARGS__, {0}})
#define KERNEL(choice, ...) SCRIPT({choice, VALUES(__VA_ARGS__), HONE_TIER_KERNEL})

enum { NO_LIMIT = -1, SEEDS = 100 };

static const char *default_plan(ScriptedLab *scripted)
{
    return scripted_plan(scripted, scripted->script->name, scripted->script->values->name);
}

static SearchSetup setup_for(ScriptedLab *scripted)
{
    return (SearchSetup){&scripted->lab, default_plan(scripted), NO_LIMIT, .tunes_regions = true};
}

static Search *searched(SearchSetup setup, double seconds)
{
    Search *search = search_create(&setup);
    search_run(search, seconds);
    return search;
}

static const char *best(const Search *search, const char *choice)
{
    return scripted_value_in((ScriptedLab *)search->setup.lab, search_plan(search, TAKE_ALL), choice);
}

static const Contest *contest_for(const Search *search, const char *choice)
{
    return g_hash_table_lookup(search->by_key, scripted_key(search->setup.lab, choice));
}

static const Trial *trial_of(const Search *search, const char *choice, const char *value)
{
    return contest_trial_of(contest_for(search, choice), value);
}

/* Values of which each takes `step` times as long as the one before. */
typedef struct {
    ScriptedValue values[MOST_SCRIPTED_VALUES];
    char names[MOST_SCRIPTED_VALUES][8];
} Series;

static Series *series_create(double first_us, double step)
{
    Series *series = g_new0(Series, 1);
    for (int i = 0; i + 1 < MOST_SCRIPTED_VALUES; i++) {
        g_snprintf(series->names[i], sizeof series->names[i], "v%d", i);
        series->values[i] = (ScriptedValue){series->names[i], first_us * pow(step, i)};
    }
    return series;
}

Test(search, finds_the_fastest_through_noise_and_drift)
{
    const ScriptedChoice *script =
        KERNEL("k", {"a", 100}, {"b", 130}, {"c", 92}, {"d", 101}, {"e", 85}, {"f", 95});
    for (guint32 seed = 0; seed < SEEDS; seed++) {
        g_autoptr(ScriptedLab) scripted = scripted_lab_create(script, seed);
        scripted->noise = 0.04;
        scripted->drift = 0.005;
        g_autoptr(Search) search = searched(setup_for(scripted), 30);
        cr_expect_str_eq(best(search, "k"), "e");
        cr_expect(search->exhausted);
        cr_expect_lt(scripted->clock, 2, "it must stop once all are tried");
    }
}

Test(search, drops_losers_early)
{
    g_autoptr(ScriptedLab) scripted =
        scripted_lab_create(KERNEL("k", {"a", 100}, {"slow", 200}, {"fast", 90}), 0);
    g_autoptr(Search) search = searched(setup_for(scripted), 30);
    cr_expect_eq(trial_of(search, "k", "slow")->samples->len, 2);
    cr_expect_geq(trial_of(search, "k", "fast")->samples->len, RACE_VERDICT_ROUNDS);
    cr_expect_float_eq(trial_of(search, "k", "slow")->relative, 2, 1e-9);
}

Test(search, faulty_values_never_win)
{
    g_autoptr(ScriptedLab) scripted = scripted_lab_create(
        KERNEL("k", {"a", 100}, {"inexact", 10, .error = 1e-3}, {"nan", 10, .error = NAN},
               {"crashes", 10, .crashes_after = 2}, {"spills", 10, .spills = 5}, {"good", 90}),
        0);
    SearchSetup setup = setup_for(scripted);
    setup.max_spills = 4;
    g_autoptr(Search) search = searched(setup, 30);
    cr_expect_str_eq(best(search, "k"), "good");
    hone_trial_counts counts = ledger_count(scripted->lab.ledger);
    cr_expect(counts.measured == 2 && counts.wrong == 2 && counts.crashed == 1 && counts.spilled == 1);
    cr_expect_eq(trial_of(search, "k", "inexact")->samples->len, 0, "a wrong value must not be timed");
}

Test(search, at_equal_times_only_the_spills_decide)
{
    const ScriptedChoice *script = KERNEL("k", {"spills", 100, .spills = 9}, {"clean", 100});
    const struct {
        int limit;
        const char *winner;
    } cases[] = {{0, "clean"}, {8, "clean"}, {9, "spills"}, {NO_LIMIT, "spills"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(ScriptedLab) scripted = scripted_lab_create(script, 0);
        SearchSetup setup = setup_for(scripted);
        setup.max_spills = cases[i].limit;
        g_autoptr(Search) search = searched(setup, 30);
        cr_expect_str_eq(best(search, "k"), cases[i].winner);
    }
}

Test(search, a_holder_that_crashes_passes_the_lead_to_the_next_best)
{
    g_autoptr(ScriptedLab) scripted =
        scripted_lab_create(KERNEL("k", {"a", 100}, {"second", 80}, {"flaky", 50, .crashes_after = 6},
                                   {"slow", 150}, {"third", 90}),
                            0);
    g_autoptr(Search) search = searched(setup_for(scripted), 2); /* so the first batch is small */
    cr_expect_eq(trial_of(search, "k", "flaky")->outcome, OUTCOME_CRASHED);
    cr_expect_str_eq(best(search, "k"), "second");
}

Test(search, keeps_to_its_time_and_spends_it_where_the_time_is)
{
    g_autofree Series *series = series_create(100, 0.98);
    g_autoptr(ScriptedLab) scripted =
        scripted_lab_create(SCRIPT({"once", series->values, HONE_TIER_KERNEL},
                                   {"often", series->values, HONE_TIER_KERNEL, .uses = 20}),
                            0);
    g_autoptr(Search) search = searched(setup_for(scripted), 5);
    cr_expect(scripted->clock > 4.5 && scripted->clock < 5.1, "it took %g s", scripted->clock);
    cr_expect_gt(contest_for(search, "often")->tried, 4 * contest_for(search, "once")->tried);
    cr_expect_not(search->exhausted);
}

Test(search, gives_up_on_a_hopeless_choice)
{
    g_autofree Series *series = series_create(100, 1.01);
    g_autoptr(ScriptedLab) scripted = scripted_lab_create(SCRIPT({"k", series->values, HONE_TIER_KERNEL}), 0);
    g_autoptr(Search) search = searched(setup_for(scripted), 30);
    cr_expect_str_eq(best(search, "k"), "v0");
    cr_expect_lt(scripted->clock, 10);
    cr_expect_not(search->exhausted, "a larger budget may look further");
}

Test(search, does_nothing_once_stopped)
{
    g_autoptr(ScriptedLab) scripted = scripted_lab_create(KERNEL("k", {"a", 100}, {"b", 50}), 0);
    scripted->lab.stop = &(sig_atomic_t){1};
    g_autoptr(Search) search = searched(setup_for(scripted), 30);
    cr_expect_str_eq(best(search, "k"), "a");
    cr_expect(scripted->clock == 0 && !search->exhausted);
}

Test(search, tunes_kernels_then_regions_then_their_new_kernels)
{
    const ScriptedChoice *script =
        SCRIPT({"region", VALUES({"apart", 50}, {"fused", 0}), HONE_TIER_REGION},
               {"old", VALUES({"a", 100}, {"b", 90}), HONE_TIER_KERNEL, .under = "apart"},
               {"new", VALUES({"a", 120}, {"b", 60}), HONE_TIER_KERNEL, .under = "fused"});
    g_autoptr(ScriptedLab) scripted = scripted_lab_create(script, 0);
    g_autoptr(Search) search = searched(setup_for(scripted), 30);
    cr_expect_str_eq(best(search, "region"), "fused");
    cr_expect_str_eq(best(search, "new"), "b");
    cr_expect_null(best(search, "old"));
    cr_expect_float_eq(trial_of(search, "region", "apart")->median_us, 140, 1e-9, "it has the tuned kernel");
    cr_expect_str_eq(scripted_value_in(scripted, search_plan(search, TAKE_KERNELS), "old"), "b");

    SearchSetup setup = setup_for(scripted);
    setup.tunes_regions = false;
    g_autoptr(Search) within_kernels = searched(setup, 30);
    cr_expect_str_eq(best(within_kernels, "region"), "apart");
}

static const char *recall_a_loser(void *ledger, const hone_choice *choice)
{
    Trial *trial = ledger_add(ledger, NULL, choice->key, "lost");
    trial->reused = true;
    trial->outcome = OUTCOME_OK;
    return "led";
}

Test(search, skips_earlier_losers_and_starts_with_the_earlier_leader)
{
    g_autoptr(ScriptedLab) scripted =
        scripted_lab_create(KERNEL("k", {"a", 100}, {"lost", 200}, {"new", 95}, {"led", 80}), 0);
    SearchSetup setup = setup_for(scripted);
    setup.recall = recall_a_loser;
    setup.data = scripted->lab.ledger;
    g_autoptr(Search) search = searched(setup, 30);
    cr_expect_str_eq(contest_for(search, "k")->queue->pdata[1], "led");
    hone_trial_counts counts = ledger_count(scripted->lab.ledger);
    cr_expect(counts.measured == 3 && counts.reused == 1);
}

/* The name of the winner of a final race between a script's default and its value "other". */
static const char *final_winner(const ScriptedChoice *script, double noise, guint32 seed, int max_spills)
{
    g_autoptr(ScriptedLab) scripted = scripted_lab_create(script, seed);
    scripted->noise = noise;
    g_auto(Finals) finals = {0};
    hone_error error;
    cr_assert(finals_begin(&finals, &scripted->lab, default_plan(scripted), max_spills, &error), "%s",
              error.message);
    finals_enter(&finals, "other", scripted_plan(scripted, "k", "other"));
    return finals_race(&finals, 31, INFINITY) == finals.baseline ? "default" : "other";
}

Test(finals, the_default_stays_unless_the_gain_exceeds_the_noise)
{
    int equal_won = 0, faster_won = 0;
    for (guint32 seed = 0; seed < SEEDS; seed++) {
        equal_won +=
            strcmp(final_winner(KERNEL("k", {"a", 100}, {"other", 100}), 0.2, seed, NO_LIMIT), "other") == 0;
        faster_won +=
            strcmp(final_winner(KERNEL("k", {"a", 100}, {"other", 88}), 0.2, seed, NO_LIMIT), "other") == 0;
    }
    cr_expect_leq(equal_won, 5);
    cr_expect_geq(faster_won, 98);
    cr_expect_str_eq(final_winner(KERNEL("k", {"a", 100}, {"other", 99.5}), 0, 0, NO_LIMIT), "default");
}

Test(finals, a_gain_must_show_in_the_whole_program)
{
    cr_expect_str_eq(final_winner(KERNEL("k", {"a", 100}, {"other", 50, 110}), 0, 0, NO_LIMIT), "default");
}

Test(finals, spills_count_against_a_plan_only_where_another_avoids_them)
{
    cr_expect_str_eq(final_winner(KERNEL("k", {"a", 100}, {"other", 50, .spills = 1}), 0, 0, 0), "default");
    cr_expect_str_eq(final_winner(KERNEL("k", {"a", 100, .spills = 4}, {"other", 120}), 0, 0, 0), "other");
    cr_expect_str_eq(final_winner(KERNEL("k", {"a", 100, .spills = 4}, {"other", 120, .spills = 4}), 0, 0, 0),
                     "default");
    cr_expect_str_eq(final_winner(KERNEL("k", {"a", 100, .spills = 4}, {"other", 50, .spills = 4}), 0, 0, 0),
                     "other");
}

Test(finals, only_an_ill_conditioned_default_loosens_the_tolerance)
{
    cr_expect_str_eq(final_winner(KERNEL("k", {"a", 100}, {"other", 50, .error = 1e-3}), 0, 0, NO_LIMIT),
                     "default");
    cr_expect_str_eq(
        final_winner(KERNEL("k", {"a", 100, .error = 1e-3}, {"other", 50, .error = 1e-3}), 0, 0, NO_LIMIT),
        "other");
    cr_expect_str_eq(
        final_winner(KERNEL("k", {"a", 100, .error = 1e-3}, {"other", 50, .error = 3e-3}), 0, 0, NO_LIMIT),
        "default");
}

Test(finals, a_grossly_wrong_default_is_a_failure)
{
    const double errors[] = {0.5, INFINITY, NAN};
    for (size_t i = 0; i < G_N_ELEMENTS(errors); i++) {
        g_autoptr(ScriptedLab) scripted = scripted_lab_create(KERNEL("k", {"a", 100, .error = errors[i]}), 0);
        g_auto(Finals) finals = {0};
        hone_error error;
        cr_assert_not(finals_begin(&finals, &scripted->lab, default_plan(scripted), NO_LIMIT, &error));
        expect_words(error.message, "disagrees with float64");
    }
}
