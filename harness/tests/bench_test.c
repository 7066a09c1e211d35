/* The `bench` program from the outside, and how `hone` then uses its winners. */
#include "store/file.h"
#include "support/programs.h"

#include <sys/stat.h>
#include <unistd.h>

TestSuite(bench, .timeout = 300);

static const char SUITE[] = "hone 1\n"
                            "def dense(x) {\n"
                            "    weight w: f32[64, 64] = normal(0, 1, fan=64)\n"
                            "    return aten.linear(x, w)\n"
                            "}\n"
                            "graph one cpu.matmul_precision=high {\n"
                            "    input x: f32[48, 64]\n"
                            "    output dense(x)\n"
                            "}\n"
                            "graph same {\n"
                            "    input renamed: f32[48, 64]\n"
                            "    output dense(renamed)\n"
                            "}\n"
                            "graph more {\n"
                            "    input x: f32[48, 64]\n"
                            "    input y: f32[7]\n"
                            "    output dense(x), aten.relu(y)\n"
                            "}\n"
                            "graph elsewhere device=cuda {\n"
                            "    input x: f32[48, 64]\n"
                            "    output aten.relu(dense(x))\n"
                            "}\n";

#define BENCH "bench --suite mine --case one --device cpu --threads 1 "
#define FACTS "hone show suites/mine.hone --stage facts --json --device cpu --threads 1 "

static Scratch *with_suite(void)
{
    Scratch *scratch = scratch_create();
    scratch_write(scratch, "suites/mine.hone", SUITE, -1);
    g_setenv("HONE_SUITES", scratch_path(scratch, "suites"), true);
    return scratch;
}

/* A budget of 0 searches nothing, and stores the default as the winner. */
static Record *quick_run(Scratch *scratch, const char **path)
{
    json_auto_t *result = run_for_json(scratch, BENCH "--budget 0 --json --counters none");
    *path = scratch_keep(scratch, text_at(result, "run"));
    Record *record = run_file_read(*path, NULL);
    cr_assert(record);
    return record;
}

/* Interrupts a search while it waits for a compiler that never finishes its first candidate. */
static Finished interrupted_search(Scratch *scratch)
{
    const char *compiler =
        scratch_write(scratch, "cc",
                      "#!/bin/sh\n"
                      "here=$(dirname \"$0\")\n"
                      "case \" $* \" in *' -S '*)\n"
                      "    [ -e \"$here/stall\" ] && touch \"$here/stalled\" && sleep 300\n"
                      "esac\n"
                      "exec cc \"$@\"\n",
                      -1);
    cr_assert(chmod(compiler, 0700) == 0);
    g_setenv("HONE_CC", compiler, true);
    g_setenv("HONE_CACHE", scratch_path(scratch, "cache"), true);
    cr_assert_eq(run_program(scratch, FACTS "--case one").status, 0); /* builds the default */
    const char *stall = scratch_write(scratch, "stall", "", 0);
    Finished finished = interrupt_program(scratch, BENCH "--budget 1000 --json", "stalled");
    unlink(stall);
    return finished;
}

static void expect_plan(Scratch *scratch, const char *line, const char *plan, const char *detail)
{
    json_auto_t *facts = run_for_json(scratch, line);
    cr_expect_str_eq(text_at(facts, "plan"), plan, "%s", line);
    expect_words(text_at(facts, "plan_detail"), detail);
}

Test(bench, lists_suites_and_cases)
{
    g_autoptr(Scratch) scratch = with_suite();
    const char *listed = run_program(scratch, "bench list").out;
    expect_words(listed, "mine/elsewhere  only on cuda");
    expect_words(listed, "resnet18/b16");
}

Test(bench, an_interrupted_search_stores_its_best_for_everyone_to_use)
{
    g_autoptr(Scratch) scratch = with_suite();
    Finished finished = interrupted_search(scratch);
    cr_expect_eq(finished.status, 1);
    expect_words(finished.err, "the best so far is stored");
    json_auto_t *result = json_loads(finished.out, 0, NULL);
    cr_expect_str_eq(text_at(result, "case"), "mine/one");
    cr_expect(number_at(result, "tuned_us") > 0 &&
              number_at(result, "tuned_us") <= number_at(result, "default_us"));
    cr_expect(number_at(result, "error") > 0 && number_at(result, "error") < 1e-5);
    cr_expect_gt(number_at(result, "trials.measured"), 1);

    g_autofree char *file = g_path_get_basename(text_at(result, "run"));
    expect_plan(scratch, FACTS "--case one", "tuned", file);
    expect_plan(scratch, FACTS "--case same", "tuned", "matmul_precision");
    expect_plan(scratch, FACTS "--case more", "tuned", "winners for other models");
    expect_plan(scratch, FACTS "--case one --threads 2", "default", "threads ('1' there, '2' here)");
    expect_plan(scratch, FACTS "--case one --set max_fusion_size=1", "default", "options");

    const char *explained =
        run_program(scratch, "bench explain --suite mine --case one --device cpu --threads 1").out;
    expect_words(explained, file);
    expect_words(explained, "100.0% of their time");
    expect_words(explained, "GFLOP/s and");

    cr_assert_eq(
        run_program(scratch, "bench export-plan --suite mine --case one --device cpu --threads 1 -o p")
            .status,
        0);
    json_auto_t *stored = run_for_json(scratch, FACTS "--case one");
    json_auto_t *planned = run_for_json(scratch, FACTS "--case one --plan p --results nowhere");
    cr_expect_str_eq(text_at(planned, "plan"), "tuned");
    cr_expect_str_eq(text_at(planned, "source_digest"), text_at(stored, "source_digest"));
}

Test(bench, searches_again_only_when_asked_or_given_more_time)
{
    g_autoptr(Scratch) scratch = with_suite();
    const struct {
        const char *line, *plan;
        bool searches;
    } steps[] = {
        {BENCH "--json --no-tune", "default", false},        {BENCH "--json --budget 0", "tuned", true},
        {BENCH "--json --budget 0", "tuned", false},         {BENCH "--json --no-tune", "tuned", false},
        {BENCH "--json --budget 0 --retune", "tuned", true}, {BENCH "--json --budget 0.01", "tuned", true},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++) {
        json_auto_t *result = run_for_json(scratch, steps[i].line);
        cr_expect_str_eq(text_at(result, "plan"), steps[i].plan, "step %zu", i);
        cr_expect_eq(number_at(result, "trials.measured") > 0, steps[i].searches, "step %zu", i);
        cr_expect_eq(number_at(result, "trials.reused") > 0, i > 0 && !steps[i].searches, "step %zu", i);
    }
}

Test(bench, cold_caches_are_a_protocol_with_a_search_of_its_own)
{
    g_autoptr(Scratch) scratch = with_suite();
    const char *path;
    g_autoptr(Record) hot = quick_run(scratch, &path);
    json_auto_t *result = run_for_json(scratch, BENCH "--budget 0 --json --counters none --cache cold");
    cr_expect_gt(number_at(result, "trials.measured"), 0);
    g_autoptr(Record) cold = run_file_read(text_at(result, "run"), NULL);
    cr_assert(cold);
    cr_expect_str_eq(((const CaseRow *)record_rows(hot, TABLE_CASES, NULL))->protocol, "hot, wall time");
    cr_expect_str_eq(((const CaseRow *)record_rows(cold, TABLE_CASES, NULL))->protocol, "cold, wall time");
}

Test(bench, records_a_run_that_h5dump_reads)
{
    g_autoptr(Scratch) scratch = with_suite();
    Finished finished =
        run_program(scratch, "bench --suite mine --device cpu --no-tune --label nightly --counters NO_SUCH");
    cr_assert_eq(finished.status, 0, "%s", finished.err);
    expect_words(finished.err, "skipped: mine/elsewhere runs only on cuda");
    expect_words(finished.out, "default      tuned  speedup  of peak    error  kernels  spills\nmine/one ");
    g_autofree char *path = g_strchomp(g_strdup(strstr(finished.out, "Run: ") + strlen("Run: ")));
    g_autoptr(Record) record = run_file_read(path, NULL);
    cr_assert(record && record_count(record, TABLE_CASES) == 3);
    cr_expect_str_not_empty(((const RunRow *)record_rows(record, TABLE_RUN, NULL))->finished);
    cr_expect(record_count(record, TABLE_SAMPLES) >= 15 && record_count(record, TABLE_KERNELS) >= 3);
    cr_assert_eq(record_count(record, TABLE_COUNTERS), 3);
    cr_expect_str_not_empty(((const CounterRow *)record_rows(record, TABLE_COUNTERS, NULL))->absent);

    g_autofree char *dump = NULL;
    int status;
    cr_assert(g_spawn_sync(NULL, (char *[]){"h5dump", path, NULL}, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL,
                           &dump, NULL, &status, NULL));
    cr_expect(status == 0 && strstr(dump, "\"nightly\""));
}

Test(bench, a_stored_value_that_is_no_longer_legal_does_no_harm)
{
    g_autoptr(Scratch) scratch = with_suite();
    const char *path;
    g_autoptr(Record) record = quick_run(scratch, &path);
    ProgramRow program = *(const ProgramRow *)record_rows(record, TABLE_PROGRAMS, NULL);
    const KernelRow *kernel = record_rows(record, TABLE_KERNELS, NULL);
    hone_error error;
    g_autoptr(hone_plan) plan = hone_plan_parse(program.plan, "the plan", &error);
    cr_assert(plan && hone_plan_set(plan, kernel->problem, "withdrawn", &error), "%s", error.message);
    program.plan = hone_plan_text(plan, &error);
    record_truncate(record, TABLE_PROGRAMS, 0);
    record_add(record, TABLE_PROGRAMS, &program);
    cr_assert(run_file_write(record, path, NULL));

    Finished finished = run_program(scratch, FACTS "--case one");
    cr_expect_eq(finished.status, 0);
    expect_words(finished.err, "no longer legal");
    cr_expect_eq(run_program(scratch, BENCH "--no-tune").status, 0);
}

Test(bench, another_generators_winners_are_void)
{
    g_autoptr(Scratch) scratch = with_suite();
    const char *path;
    g_autoptr(Record) record = quick_run(scratch, &path);
    CaseRow row = *(const CaseRow *)record_rows(record, TABLE_CASES, NULL);
    row.context.generator = "older";
    record_truncate(record, TABLE_CASES, 0);
    record_add(record, TABLE_CASES, &row);
    cr_assert(run_file_write(record, path, NULL));

    expect_plan(scratch, FACTS "--case one", "default", "code generator ('older' there");
    json_auto_t *result = run_for_json(scratch, BENCH "--budget 0 --json");
    cr_expect(number_at(result, "trials.measured") > 0 && number_at(result, "trials.reused") == 0);
}

Test(bench, takes_a_model_that_rests_on_its_own_rounding)
{
    g_autoptr(Scratch) scratch = scratch_create();
    scratch_write(scratch, "m.hone",
                  "hone 1\n"
                  "graph g {\n"
                  "    input x: f32[9]\n"
                  "    output map.sub(map.cast(map.cast(x, dtype=f16), dtype=f32), x)\n"
                  "}\n",
                  -1);
    Finished finished = run_program(scratch, "bench --model m.hone --no-tune --counters none");
    cr_expect_eq(finished.status, 0);
    expect_words(finished.err, "depends on the model's own rounding");
}

Test(bench, refuses_bad_input_and_stores_nothing)
{
    g_autoptr(Scratch) scratch = with_suite();
    hone_named_tensor wrong = {"x", {(float[2]){0}, HONE_F32, 1, {2}}};
    cr_assert(hone_tensor_file_save(scratch_path(scratch, "in"), &wrong, 1, NULL));
    expect_refusal(scratch, "bench", 2, "--suite NAME or --model MODEL");
    expect_refusal(scratch, BENCH "--budget -1", 2, "a number of seconds");
    expect_refusal(scratch, BENCH "--no-tune --retune", 2, "exclude");
    expect_refusal(scratch, BENCH "--device reference", 2, "nothing to tune");
    expect_refusal(scratch, "bench export-plan --suite mine -o p --case nine", 1, "mine/one");
    expect_refusal(scratch, "bench --suite yours", 1, "the suites are: mine, ");
    expect_refusal(scratch, BENCH "--case elsewhere", 1, "runs only on cuda");
    expect_refusal(scratch, "bench --model absent.pt2", 1, "absent.pt2");
    expect_refusal(scratch, "bench --model suites/mine.hone --case one --inputs in", 1, "Expected");
    expect_refusal(scratch, "bench --model suites/mine.hone --case same --inputs in", 1, "missing: renamed");
    expect_refusal(scratch, BENCH "--results in/store", 1, "cannot write to the store");
    expect_refusal(scratch, "bench explain --suite mine --case one", 1, "no search to explain");
    g_setenv("HONE_CC", "no-such-compiler", true);
    expect_refusal(scratch, BENCH, 1, "no-such-compiler");
    unlink(scratch_path(scratch, "store/index-2.sqlite"));
    cr_expect(rmdir(scratch_path(scratch, "store")) == 0, "the store is not empty");
}

Test(bench, tunes_on_a_gpu)
{
    if (!have_gpu())
        cr_skip_test("there is no GPU");
    g_autoptr(Scratch) scratch = with_suite();
    json_auto_t *result = run_for_json(scratch, "bench --suite mine --case elsewhere --budget 5 --json");
    cr_expect_str_eq(text_at(result, "device"), "cuda");
    cr_expect(number_at(result, "tuned_us") > 0 &&
              number_at(result, "call_us") > number_at(result, "tuned_us"));
    cr_expect(number_at(result, "trials.measured") > 1 && number_at(result, "error") < 1e-5);
    cr_expect(number_at(result, "trials.wrong") == 0 && number_at(result, "trials.crashed") == 0);
    expect_plan(scratch, "hone show suites/mine.hone --case elsewhere --stage facts --json", "tuned", ".h5");
}
