/* `bench` itself: measures each case, and prints a line of JSON for each or a table at the end. A
 * case that fails does not keep the others from being measured. */
#include "cli/cases.h"
#include "cli/commands.h"

#include <math.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

static const double DEFAULT_BUDGET_SECONDS = 30, REDRAW_SECONDS = 0.2;

static volatile sig_atomic_t interrupted;

static void note_interruption(int number)
{
    (void)number;
    interrupted = 1;
}

typedef struct {
    const Case *one;
    hone_result result;
} Row;

typedef struct {
    const Arguments *arguments;
    Selection selection;
    hone_session *session;
    GStrv counters;
    GArray *rows;
    guint current;
    double next_redraw;
} Bench;

static void show_progress(void *data, const char *activity, int trials, double seconds_left)
{
    Bench *bench = data;
    if (clock_seconds() < bench->next_redraw)
        return;
    bench->next_redraw = clock_seconds() + REDRAW_SECONDS;
    const GPtrArray *cases = bench->selection.cases;
    g_autoptr(GString) line = g_string_new("");
    g_string_printf(line, "[%u/%u] %s: %s", bench->current + 1, cases->len,
                    ((const Case *)cases->pdata[bench->current])->name, activity);
    if (seconds_left >= 0)
        g_string_append_printf(line, ", %d measured, %.0f s left", trials, ceil(seconds_left));
    struct winsize window = {0}; /* a line that wraps cannot be drawn over */
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    fprintf(stderr, "\r\033[K%.*s", window.ws_col ? window.ws_col - 1 : (int)line->len, line->str);
}

static json_t *result_json(const Bench *bench, const Row *row)
{
    const hone_result *result = &row->result;
    const hone_trial_counts *trials = &result->trials;
    json_t *object = json_pack("{s:o}", "case", json_text(row->one->name));
    json_object_update_new(object,
                           origin_json(bench->selection.target, bench->selection.store, &result->plan));
    json_object_set_new(object, "default_us", json_number(result->default_us));
    json_object_set_new(object, "tuned_us", json_number(result->tuned_us));
    json_object_set_new(object, "call_us", json_number(result->call_us));
    json_object_set_new(object, "share_of_peak", json_number(result->share_of_peak));
    json_object_set_new(object, "error", json_number(result->error));
    json_object_set_new(object, "kernels", json_integer(result->kernels));
    json_object_set_new(object, "spills", json_integer(result->spills));
    json_object_set_new(object, "trials",
                        json_pack("{s:i, s:i, s:i, s:i, s:i, s:i, s:i}", "measured", trials->measured,
                                  "reused", trials->reused, "spilled", trials->spilled, "wrong",
                                  trials->wrong, "crashed", trials->crashed, "timed_out", trials->timed_out,
                                  "failed", trials->failed));
    json_object_set_new(object, "inputs",
                        json_string(arguments_have(bench->arguments, FLAG_INPUTS) ? "given" : "random"));
    json_object_set_new(object, "seconds", json_number(result->seconds));
    json_object_set_new(object, "search_seconds", json_number(result->search_seconds));
    json_object_set_new(object, "run", json_text(hone_session_file(bench->session)));
    return object;
}

static void say_result(const Row *row)
{
    const hone_result *result = &row->result;
    const hone_trial_counts *trials = &result->trials;
    const struct {
        int count;
        const char *word;
    } kinds[] = {{trials->reused, "reused"},   {trials->spilled, "spilled"},     {trials->wrong, "wrong"},
                 {trials->crashed, "crashed"}, {trials->timed_out, "timed out"}, {trials->failed, "failed"}};
    g_autoptr(GString) others = g_string_new("");
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        if (kinds[i].count)
            g_string_append_printf(others, ", %d %s", kinds[i].count, kinds[i].word);
    say("%s: %s after %.1f s; trials: %d measured%s; plan %s: %s", row->one->name,
        duration_format(result->tuned_us).text, result->seconds, trials->measured, others->str,
        plan_word(&result->plan), result->plan.detail);
}

static void print_table(const Bench *bench)
{
    const Row *rows = &g_array_index(bench->rows, Row, 0);
    int width = (int)strlen("case");
    for (guint i = 0; i < bench->rows->len; i++)
        width = MAX(width, (int)strlen(rows[i].one->name));
    printf("\n%-*s    default      tuned  speedup  of peak    error  kernels  spills\n", width, "case");
    for (guint i = 0; i < bench->rows->len; i++) {
        const hone_result *result = &rows[i].result;
        g_autofree char *peak = g_strdup_printf("%.0f%%", 100 * result->share_of_peak);
        printf("%-*s  %9s  %9s  %6.2fx  %7s  %7.1e  %7d  %6d\n", width, rows[i].one->name,
               duration_format(result->default_us).text, duration_format(result->tuned_us).text,
               result->default_us / result->tuned_us, isnan(result->share_of_peak) ? "-" : peak,
               result->error, result->kernels, result->spills);
    }
    printf("\nRun: %s\n", hone_session_file(bench->session));
}

static hone_case request_for(Bench *bench, const Case *one)
{
    const Arguments *arguments = bench->arguments;
    return (hone_case){
        .name = one->name,
        .model = one->path,
        .graph = one->graph,
        .target = bench->selection.target,
        .options = bench->selection.options->pdata[bench->current],
        .inputs = arguments_list(arguments, FLAG_INPUTS),
        .mode = arguments_have(arguments, FLAG_NO_TUNE)  ? HONE_NO_TUNE
                : arguments_have(arguments, FLAG_RETUNE) ? HONE_RETUNE
                                                         : HONE_TUNE,
        .budget = arguments_number(arguments, FLAG_BUDGET, DEFAULT_BUDGET_SECONDS),
        .counters = (const char *const *)bench->counters,
        .stop = &interrupted,
        .progress = isatty(STDERR_FILENO) ? show_progress : NULL,
        .data = bench,
        .cold = g_strcmp0(arguments_text(arguments, FLAG_CACHE), "cold") == 0,
    };
}

static void report(Bench *bench, const Row *row)
{
    /* Said only now, so that a refusal is the only message. */
    if (bench->rows->len == 0) {
        say_target(bench->selection.target, bench->selection.store);
        if (!arguments_have(bench->arguments, FLAG_INPUTS))
            say("inputs: floating-point ones are random, and others are zero");
    }
    say_result(row);
    if (arguments_have(bench->arguments, FLAG_JSON))
        json_print(result_json(bench, row));
    g_array_append_val(bench->rows, *row);
}

static void measure_cases(Bench *bench)
{
    hone_error previous = {""};
    for (; bench->current < bench->selection.cases->len && !interrupted; bench->current++) {
        Row row = {bench->selection.cases->pdata[bench->current]};
        hone_case request = request_for(bench, row.one);
        hone_error error;
        if (hone_session_measure(bench->session, &request, &row.result, &error)) {
            report(bench, &row);
            continue;
        }
        /* A cause that all the cases share, such as a missing compiler, is told once. */
        if (strcmp(error.message, previous.message) != 0)
            say("%s%s%s", row.one->suite ? row.one->name : "", row.one->suite ? ": " : "", error.message);
        previous = error;
    }
}

static GStrv counter_names(const Arguments *arguments)
{
    const char *names = arguments_text(arguments, FLAG_COUNTERS);
    GStrv list = names ? g_strsplit(strcmp(names, "none") == 0 ? "" : names, ",", -1) : NULL;
    for (char **name = list; name && *name; name++)
        g_strstrip(*name);
    return list;
}

static ExitStatus run_session(Bench *bench, hone_error *error)
{
    const Arguments *arguments = bench->arguments;
    g_autofree char *command = g_strjoinv(" ", arguments->words);
    bench->session =
        hone_session_begin(bench->selection.store, arguments_text(arguments, FLAG_LABEL), command, error);
    if (!bench->session)
        return EXIT_FAILED;
    /* A second signal ends the program at once. */
    struct sigaction once = {.sa_handler = note_interruption, .sa_flags = SA_RESETHAND | SA_RESTART};
    sigaction(SIGINT, &once, NULL);
    sigaction(SIGTERM, &once, NULL);
    measure_cases(bench);
    if (bench->rows->len > 0 && !arguments_have(arguments, FLAG_JSON))
        print_table(bench);

    bool complete = bench->rows->len == bench->selection.cases->len;
    if (!hone_session_end(bench->session, error) && complete)
        return EXIT_FAILED;
    refuse(error, "%s", interrupted && bench->rows->len > 0 ? "interrupted; the best so far is stored" : "");
    return complete && !interrupted ? EXIT_DONE : EXIT_FAILED;
}

ExitStatus command_measure(const Arguments *arguments, hone_error *error)
{
    if (arguments_have(arguments, FLAG_NO_TUNE) && arguments_have(arguments, FLAG_RETUNE))
        return usage_error(error, "--no-tune and --retune exclude each other");
    if (arguments_have(arguments, FLAG_INPUTS) && arguments_have(arguments, FLAG_SUITE))
        return usage_error(error, "--inputs goes with --model, not with --suite");
    Bench bench = {arguments, .counters = counter_names(arguments),
                   .rows = g_array_new(false, false, sizeof(Row))};
    ExitStatus status = cases_select(&bench.selection, arguments, error);
    if (status == EXIT_DONE)
        status = run_session(&bench, error);
    selection_clear(&bench.selection);
    g_strfreev(bench.counters);
    g_array_unref(bench.rows);
    return status;
}
