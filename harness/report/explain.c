/* Explains a search from its record alone: the final race, the winner's counters, and then each
 * choice, the costliest first, with the values that came closest. */
#include "measure/trial.h"
#include "store/store.h"

#include <inttypes.h>
#include <math.h>

enum { RUNNERS_UP = 3 };

typedef struct {
    const Record *record;
    int case_index;
    GString *text;
    hone_program *program; /* under the winning plan; NULL if that no longer compiles */
} Report;

/* NaN sorts last. */
static int compare_numbers(double a, double b)
{
    return isnan(a) || isnan(b) ? !!isnan(a) - !!isnan(b) : (a > b) - (a < b);
}

static int faster_first(const void *a, const void *b)
{
    return compare_numbers((*(const TrialRow *const *)a)->relative, (*(const TrialRow *const *)b)->relative);
}

static double total_us(const WinnerRow *winner)
{
    return winner->tuned_us * (double)winner->uses;
}

static int costlier_first(const void *a, const void *b)
{
    return compare_numbers(-total_us(*(const WinnerRow *const *)a), -total_us(*(const WinnerRow *const *)b));
}

static GPtrArray *trials_of(const Report *report, const char *problem)
{
    int count;
    const TrialRow *rows = record_rows(report->record, TABLE_TRIALS, &count);
    GPtrArray *trials = g_ptr_array_new();
    for (int i = 0; i < count; i++)
        if (rows[i].case_index == report->case_index && strcmp(rows[i].problem, problem) == 0)
            g_ptr_array_add(trials, (TrialRow *)&rows[i]);
    g_ptr_array_sort(trials, faster_first);
    return trials;
}

static void add_trial(const Report *report, const char *role, const TrialRow *trial)
{
    g_autofree char *margin = g_strdup_printf("%+.1f%%", 100 * (trial->relative - 1));
    bool compared = strcmp(role, "winner") != 0 && !isnan(trial->relative);
    g_string_append_printf(report->text, "    %-9s %9s  %s", role,
                           compared ? margin : duration_format(trial->median_us).text, trial->value);
    if (trial->registers >= 0)
        g_string_append_printf(report->text, "; %" PRId64 " registers", trial->registers);
    if (trial->spills > 0)
        g_string_append_printf(report->text, "; %" PRId64 " spills", trial->spills);
    if (*trial->message)
        g_string_append_printf(report->text, "; %s: %s", trial->outcome, trial->message);
    g_string_append_c(report->text, '\n');
}

static void add_outcomes(const Report *report, const GPtrArray *trials)
{
    int counts[OUTCOME_COUNT] = {0};
    for (guint i = 0; i < trials->len; i++)
        counts[outcome_named(((const TrialRow *)trials->pdata[i])->outcome)]++;
    g_string_append_printf(report->text, "    %u tried", trials->len);
    for (Outcome outcome = OUTCOME_SPILLED; outcome < OUTCOME_COUNT; outcome++)
        if (counts[outcome])
            g_string_append_printf(report->text, ", %d %s", counts[outcome], outcome_name(outcome));
    g_string_append_c(report->text, '\n');
}

static void add_standings(const Report *report, const WinnerRow *winner)
{
    g_autoptr(GPtrArray) trials = trials_of(report, winner->problem);
    const TrialRow *const *rows = (const TrialRow *const *)trials->pdata;
    for (guint i = 0; i < trials->len; i++)
        if (strcmp(rows[i]->value, winner->value) == 0)
            add_trial(report, "winner", rows[i]);
    bool passed_over = false;
    for (guint i = 0, shown = 0; i < trials->len; i++) {
        if (strcmp(rows[i]->value, winner->value) == 0)
            continue;
        passed_over |= rows[i]->relative < 1 && outcome_named(rows[i]->outcome) == OUTCOME_OK;
        if (strcmp(rows[i]->value, winner->default_value) == 0)
            add_trial(report, "default", rows[i]);
        else if (shown++ < RUNNERS_UP)
            add_trial(report, "runner-up", rows[i]);
    }
    add_outcomes(report, trials);
    if (passed_over)
        g_string_append(report->text,
                        "    What was faster here was so within the noise, or not in the whole program.\n");
}

static void add_launch_counters(const Report *report, const CaseRow *row, int launch)
{
    int count;
    const CounterRow *counters = record_rows(report->record, TABLE_COUNTERS, &count);
    for (int i = 0; i < count; i++)
        if (counters[i].trial == row->tuned_trial && counters[i].launch == launch && !*counters[i].absent)
            g_string_append_printf(report->text, "        %s %.6g\n", counters[i].name, counters[i].value);
}

static void add_launches(const Report *report, const CaseRow *row, const char *problem)
{
    int count, launch = 0;
    const KernelRow *kernels = record_rows(report->record, TABLE_KERNELS, &count);
    for (int i = 0; i < count; i++) {
        if (kernels[i].trial != row->tuned_trial)
            continue;
        if (strcmp(kernels[i].problem, problem) == 0) {
            g_string_append_printf(report->text, "    launch %d, %s, computes %s\n", launch, kernels[i].name,
                                   kernels[i].origins);
            add_launch_counters(report, row, launch);
        }
        launch++;
    }
}

static hone_program *piece_of(const Report *report, const WinnerRow *winner)
{
    int count = 0;
    hone_error ignored; /* the rest of the report is still of use */
    const hone_choice *choices = report->program ? hone_program_choices(report->program, &count) : NULL;
    for (int i = 0; i < count; i++)
        if (choices[i].tier == HONE_TIER_KERNEL && strcmp(choices[i].key, winner->problem) == 0)
            return hone_program_piece(report->program, i, winner->value, &ignored);
    return NULL;
}

static void add_roofline(const Report *report, const CaseRow *row, const WinnerRow *winner)
{
    g_autoptr(hone_program) piece = isnan(winner->tuned_us) ? NULL : piece_of(report, winner);
    hone_error ignored;
    const hone_facts *facts = piece ? hone_program_facts(piece, &ignored) : NULL;
    if (!facts)
        return;
    CaseRow alone = *row;
    alone.flops = facts->flops;
    alone.bytes = facts->bytes;
    alone.tuned_us = winner->tuned_us;
    g_string_append(report->text, "    ");
    if (facts->flops > 0)
        g_string_append_printf(report->text, "%.0f GFLOP/s and ", 1e-3 * facts->flops / winner->tuned_us);
    g_string_append_printf(report->text, "%.1f GB/s: ", 1e-3 * facts->bytes / winner->tuned_us);
    if (isnan(case_share_of_peak(&alone)))
        g_string_append(report->text, "no measured roof applies\n");
    else
        g_string_append_printf(report->text, "%.0f%% of the roofline\n", 100 * case_share_of_peak(&alone));
}

static GPtrArray *winners_of(const Report *report, const char *tier)
{
    int count;
    const WinnerRow *rows = record_rows(report->record, TABLE_WINNERS, &count);
    GPtrArray *winners = g_ptr_array_new();
    for (int i = 0; i < count; i++)
        if (rows[i].case_index == report->case_index && rows[i].confirmed && strcmp(rows[i].tier, tier) == 0)
            g_ptr_array_add(winners, (WinnerRow *)&rows[i]);
    g_ptr_array_sort(winners, costlier_first);
    return winners;
}

static void add_choices(const Report *report, const CaseRow *row, const char *tier, const char *heading)
{
    g_autoptr(GPtrArray) winners = winners_of(report, tier);
    double all_us = 0;
    for (guint i = 0; i < winners->len; i++)
        all_us += fmax(0, total_us(winners->pdata[i]));
    if (winners->len > 0)
        g_string_append_printf(report->text, "\n%s\n", heading);
    for (guint i = 0; i < winners->len; i++) {
        const WinnerRow *winner = winners->pdata[i];
        g_string_append_printf(report->text, "\n  %s\n", winner->summary);
        if (!isnan(winner->tuned_us))
            g_string_append_printf(report->text, "    %.1f%% of their time, in %" PRId64 " use%s\n",
                                   100 * total_us(winner) / all_us, winner->uses,
                                   winner->uses == 1 ? "" : "s");
        add_roofline(report, row, winner);
        add_launches(report, row, winner->problem);
        add_standings(report, winner);
    }
}

/* A cut's value begins with its bytes. */
static double saved_bytes(const TrialRow *cut)
{
    return g_str_has_prefix(cut->value, "bytes=") ? g_ascii_strtod(cut->value + strlen("bytes="), NULL) : NAN;
}

/* From the fastest cut to the slowest. One is on the front if all that are faster save more. */
static void add_front(const Report *report, const WinnerRow *winner)
{
    g_autoptr(GPtrArray) cuts = trials_of(report, winner->problem);
    g_string_append(report->text, "\nSaved sets, each timed forward and backward\n");
    double least = INFINITY;
    for (guint i = 0; i < cuts->len; i++) {
        const TrialRow *cut = cuts->pdata[i];
        bool works = outcome_named(cut->outcome) == OUTCOME_OK, on_front = works && saved_bytes(cut) < least;
        least = on_front ? saved_bytes(cut) : least;
        const char *verdict = on_front ? "on the front" : works ? "beaten" : cut->outcome;
        g_string_append_printf(report->text, "    %12.0f bytes %9s  %s%s%s\n", saved_bytes(cut),
                               duration_format(cut->relative * winner->tuned_us).text, verdict,
                               strcmp(cut->value, winner->default_value) == 0 ? "; default" : "",
                               strcmp(cut->value, winner->value) == 0 ? "; winner" : "");
    }
}

static void add_counters(const Report *report, const CaseRow *row)
{
    int count;
    const CounterRow *counters = record_rows(report->record, TABLE_COUNTERS, &count);
    const char *heading = "\nCounters for one call of the winner\n";
    for (const CounterRow *counter = counters; counters && counter < counters + count; counter++) {
        if (counter->trial != row->tuned_trial || counter->launch >= 0)
            continue;
        g_autofree char *value = g_strdup_printf("%.6g", counter->value);
        g_string_append_printf(report->text, "%s    %-24s %s%s\n", heading, counter->name,
                               *counter->absent ? "absent: " : value, counter->absent);
        heading = "";
    }
}

static char *explain_case(const Record *record, int case_index, const char *file, hone_program *program)
{
    const CaseRow *row = (const CaseRow *)record_rows(record, TABLE_CASES, NULL) + case_index;
    Report report = {record, case_index, g_string_new(""), program};
    g_string_printf(report.text, "%s on %s (%s), from %s\n%s by default, %s tuned; error %.1e", row->name,
                    row->context.device, row->context.device_name, file,
                    duration_format(row->default_us).text, duration_format(row->tuned_us).text, row->error);
    if (!isnan(case_share_of_peak(row)))
        g_string_append_printf(report.text, "; %.0f%% of peak", 100 * case_share_of_peak(row));
    g_string_append(report.text, "\n\nWhole programs\n");
    g_autoptr(GPtrArray) programs = winners_of(&report, "program");
    for (guint i = 0; i < programs->len; i++)
        add_standings(&report, programs->pdata[i]);
    add_counters(&report, row);
    g_autoptr(GPtrArray) cuts = winners_of(&report, "graph");
    for (guint i = 0; i < cuts->len; i++)
        add_front(&report, cuts->pdata[i]);
    add_choices(&report, row, "region", "Regions, each timed alone");
    add_choices(&report, row, "kernel", "Kernels, each timed alone");
    hone_error ignored;
    const char *fusion = program ? hone_program_text(program, HONE_STAGE_FUSION, &ignored) : NULL;
    if (fusion && strstr(fusion, "not fused"))
        g_string_append_printf(report.text, "\nWhy neighbours are apart\n\n%s", fusion);
    return g_string_free(report.text, false);
}

char *hone_store_explain(hone_store *store, const hone_model *model, hone_target *target,
                         const hone_options *options, hone_error *error)
{
    g_autoptr(hone_program) program = hone_compile(model, target, options, NULL, error);
    if (!program)
        return NULL;
    Context context = context_of(target, options);
    g_auto(Winner) winner = store_find(store, hone_program_key(program), &context, FIND_CONFIRMED);
    const Record *record = winner.fit >= FIT_USABLE ? store_read(store, winner.file) : NULL;
    if (record && winner.case_index < record_count(record, TABLE_CASES)) {
        hone_error ignored;
        g_autoptr(hone_plan) plan = hone_plan_parse(winner.value, winner.file, &ignored);
        g_autoptr(hone_program) tuned = plan ? hone_compile(model, target, options, plan, &ignored) : NULL;
        return explain_case(record, winner.case_index, winner.file, tuned);
    }
    bool near = winner.fit > FIT_NONE && winner.fit < FIT_USABLE;
    refuse(error, "the store %s has no search to explain%s%s; run bench on it first",
           hone_store_folder(store), near ? ": the key of the nearest differs in " : "",
           near ? winner.differences : "");
    return NULL;
}
