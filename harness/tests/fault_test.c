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

typedef struct {
    Scratch *scratch;
    const char *file; /* of the run */
    sig_atomic_t stop;
} Watch;

static void stop_after_enough(void *data, const char *activity G_GNUC_UNUSED, int trials,
                              double seconds_left G_GNUC_UNUSED)
{
    ((Watch *)data)->stop = trials >= ENOUGH_TRIALS;
}

typedef struct {
    bool succeeded;
    hone_result result;
    hone_error error;
    Record *record;
} Tuned;

static void tuned_clear(Tuned *tuned)
{
    record_free(tuned->record);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Tuned, tuned_clear)

static Tuned tune(Scratch *scratch, const char *folder, const char *fault, hone_progress *progress)
{
    g_setenv("HONE_TEST_FAULT", fault, true);
    Tuned tuned = {0};
    hone_error *error = &tuned.error;
    g_autoptr(hone_store) store = hone_store_open(scratch_path(scratch, folder), NULL, NULL);
    g_autoptr(hone_target) target = hone_target_open(HONE_CPU, NULL, 1, error);
    g_autoptr(hone_options) options = hone_options_create(error);
    hone_session *session = hone_session_begin(store, NULL, NULL, error);
    cr_assert(target && session && options_apply(options, "max_spills=-1", error), "%s", error->message);
    Watch watch = {scratch, scratch_keep(scratch, hone_session_file(session))};
    hone_case request = {
        .name = "product",
        .model = scratch_write(scratch, "m.hone", MODEL, -1),
        .target = target,
        .options = options,
        .budget = 100,
        .stop = &watch.stop,
        .progress = progress,
        .data = &watch,
        .worker = HONE_BINARY_DIR "/tests/faulty_worker",
    };
    tuned.succeeded = hone_session_measure(session, &request, &tuned.result, error);
    cr_assert(hone_session_end(session, error), "%s", error->message);
    tuned.record = run_file_read(watch.file, error);
    cr_assert(tuned.record, "%s", error->message);
    return tuned;
}

static hone_trial_counts expect_survived(const char *fault, const char *outcome, const char *words)
{
    g_autoptr(Scratch) scratch = scratch_create();
    g_auto(Tuned) tuned = tune(scratch, "store", fault, stop_after_enough);
    cr_assert(tuned.succeeded, "%s", tuned.error.message);
    cr_expect(tuned.result.trials.measured >= ENOUGH_TRIALS && tuned.result.error < 1e-5);

    int count, rejected = 0;
    const TrialRow *trials = record_rows(tuned.record, TABLE_TRIALS, &count);
    const CaseRow *row = record_rows(tuned.record, TABLE_CASES, NULL);
    cr_expect_str_eq(trials[row->tuned_trial].outcome, "ok");
    for (int i = 0; i < count; i++)
        if (strcmp(trials[i].outcome, "ok") != 0) {
            cr_expect_str_eq(trials[i].outcome, outcome);
            expect_words(trials[i].message, words);
            rejected++;
        }
    cr_expect_eq(rejected, 1);
    return tuned.result.trials;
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
    g_setenv("HONE_TEST_FAULT_IN_DEFAULT", "1", true);
    g_autoptr(Scratch) scratch = scratch_create();
    g_auto(Tuned) tuned = tune(scratch, "store", "nothing written", NULL);
    cr_assert_not(tuned.succeeded);
    expect_words(tuned.error.message, "the default plan disagrees with float64");
    cr_assert_eq(record_count(tuned.record, TABLE_TRIALS), 1);
    cr_expect_str_eq(((const TrialRow *)record_rows(tuned.record, TABLE_TRIALS, NULL))->outcome, "wrong");
    cr_expect_eq(record_count(tuned.record, TABLE_WINNERS), 0);
}

/* Dawdles until the search has published a checkpoint, and copies what kill -9 would then leave. */
static void copy_a_checkpoint(void *data, const char *activity G_GNUC_UNUSED, int trials,
                              double seconds_left G_GNUC_UNUSED)
{
    Watch *watch = data;
    g_autofree char *bytes = NULL;
    size_t size;
    if (trials < ENOUGH_TRIALS || watch->stop)
        return;
    g_autoptr(Record) record = run_file_read(watch->file, NULL);
    watch->stop = record && record_count(record, TABLE_TRIALS) > ENOUGH_TRIALS;
    if (!watch->stop)
        g_usleep(G_USEC_PER_SEC);
    else if (g_file_get_contents(watch->file, &bytes, &size, NULL))
        scratch_write(watch->scratch, "killed/run.h5", bytes, (ssize_t)size);
}

Test(fault, a_killed_search_is_taken_up_again)
{
    g_autoptr(Scratch) scratch = scratch_create();
    g_auto(Tuned) first = tune(scratch, "store", "crash", copy_a_checkpoint);
    g_autoptr(Record) left = run_file_read(scratch_path(scratch, "killed/run.h5"), NULL);
    cr_assert(first.result.trials.crashed == 1 && left);
    cr_expect_str_empty(((const RunRow *)record_rows(left, TABLE_RUN, NULL))->finished);

    g_auto(Tuned) second = tune(scratch, "killed", "crash", stop_after_enough);
    cr_expect(second.succeeded && second.result.trials.reused > 0);
    int count, repeats = 0;
    const TrialRow *trials = record_rows(second.record, TABLE_TRIALS, &count), *faulty = NULL;
    for (int i = 0; i < count; i++)
        if (faulty)
            repeats += strcmp(trials[i].value, faulty->value) == 0;
        else if (trials[i].reused && strcmp(trials[i].outcome, "crashed") == 0)
            faulty = &trials[i];
    cr_expect(faulty && repeats == 0, "the crash must be remembered, and not repeated");
}
