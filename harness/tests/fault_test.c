/* Real searches in which one candidate misbehaves: it is recorded, and the search goes on without it. */
#include "store/file.h"
#include "support/scratch.h"

TestSuite(fault, .timeout = 120);

static const char MODEL[] = "hone 1\n"
                            "graph product {\n"
                            "    input x: f32[48, 64]\n"
                            "    weight w: f32[96, 64] = normal(0, 1, fan=64)\n"
                            "    output aten.linear(x, w)\n"
                            "}\n";

/* The default, its piece, and two candidates of which at least one came after the faulty one. */
enum { ENOUGH_TRIALS = 4 };

static void stop_after_enough(void *stop, const char *activity G_GNUC_UNUSED, int trials,
                              double seconds_left G_GNUC_UNUSED)
{
    *(sig_atomic_t *)stop = trials >= ENOUGH_TRIALS;
}

/* Returns the run's record. */
static Record *tune(const char *fault, bool *succeeded, hone_result *result, hone_error *error)
{
    g_setenv("HONE_TEST_FAULT", fault, true);
    g_autoptr(Scratch) scratch = scratch_create();
    g_autoptr(hone_store) store = hone_store_open(scratch->folder, NULL, NULL);
    g_autoptr(hone_target) target = hone_target_open(HONE_CPU, NULL, 1, error);
    g_autoptr(hone_options) options = hone_options_create(error);
    hone_session *session = hone_session_begin(store, NULL, NULL, error);
    cr_assert(target && session && options_apply(options, "max_spills=-1", error), "%s", error->message);
    sig_atomic_t stop = 0;
    hone_case request = {
        .name = "product",
        .model = scratch_write(scratch, "m.hone", MODEL, -1),
        .target = target,
        .options = options,
        .budget = 100,
        .stop = &stop,
        .progress = stop_after_enough,
        .data = &stop,
        .worker = HONE_BINARY_DIR "/tests/faulty_worker",
    };
    *succeeded = hone_session_measure(session, &request, result, error);
    const char *file = scratch_keep(scratch, hone_session_file(session));
    cr_assert(hone_session_end(session, error), "%s", error->message);
    Record *record = run_file_read(file, error);
    cr_assert(record, "%s", error->message);
    return record;
}

static hone_trial_counts expect_survived(const char *fault, const char *outcome, const char *words)
{
    bool succeeded;
    hone_result result;
    hone_error error;
    g_autoptr(Record) record = tune(fault, &succeeded, &result, &error);
    cr_assert(succeeded, "%s", error.message);
    cr_expect(result.trials.measured >= ENOUGH_TRIALS && result.error < 1e-5);

    int count, rejected = 0;
    const TrialRow *trials = record_rows(record, TABLE_TRIALS, &count);
    const CaseRow *row = record_rows(record, TABLE_CASES, NULL);
    cr_expect_str_eq(trials[row->tuned_trial].outcome, "ok");
    for (int i = 0; i < count; i++)
        if (strcmp(trials[i].outcome, "ok") != 0) {
            cr_expect_str_eq(trials[i].outcome, outcome);
            expect_words(trials[i].message, words);
            rejected++;
        }
    cr_expect_eq(rejected, 1);
    return result.trials;
}

Test(fault, a_crash)
{
    cr_expect_eq(expect_survived("crash", "crashed", "the worker died (Aborted)").crashed, 1);
}

Test(fault, a_crash_in_the_compiler)
{
    cr_expect_eq(expect_survived("compiler crash", "crashed", "the worker died").crashed, 1);
}

Test(fault, a_fault_of_the_device)
{
    cr_expect_eq(expect_survived("device fault", "crashed", "illegal memory access").crashed, 1);
}

Test(fault, a_hang)
{
    cr_expect_eq(expect_survived("hang", "timed_out", "no answer to 'check'").timed_out, 1);
}

Test(fault, one_wrong_element)
{
    cr_expect_eq(expect_survived("one wrong", "wrong", "its error is").wrong, 1);
}

Test(fault, an_output_left_as_the_last_candidate_wrote_it)
{
    cr_expect_eq(expect_survived("nothing written", "wrong", "its error is inf").wrong, 1);
}

Test(fault, a_write_past_the_output)
{
    cr_expect_eq(expect_survived("overrun", "wrong", "outside an output").wrong, 1);
}

Test(fault, a_write_to_an_input)
{
    cr_expect_eq(expect_survived("input overwritten", "wrong", "to an input").wrong, 1);
}

Test(fault, a_wrong_default_fails_the_case_and_stores_no_winner)
{
    g_setenv("HONE_TEST_FAULT_EVERYWHERE", "1", true);
    bool succeeded;
    hone_result result;
    hone_error error;
    g_autoptr(Record) record = tune("nothing written", &succeeded, &result, &error);
    cr_assert_not(succeeded);
    expect_words(error.message, "the default plan disagrees with float64");
    cr_assert_eq(record_count(record, TABLE_TRIALS), 1);
    cr_expect_str_eq(((const TrialRow *)record_rows(record, TABLE_TRIALS, NULL))->outcome, "wrong");
    cr_expect_eq(record_count(record, TABLE_WINNERS), 0);
}
