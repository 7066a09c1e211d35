/* Writes a job into its session's record, and reads earlier trials back.
 *
 * Trials that a search reuses are recorded again, so the newest run that has a choice has all that
 * is known of it. */
#include "search/job.h"

#include <math.h>

static const double NEAR_TIE = 1.02; /* such a loser deserves another race */
enum { LONGEST_NOTE = 500 };         /* one long text would widen its whole column */

typedef struct {
    const Job *job;
    Record *record;
    int case_index;
    int *rows; /* of trials, by id; -1 for those not recorded */
} Writer;

static const char *tier_name(const Contest *contest)
{
    static const char *const names[] = {
        [HONE_TIER_GRAPH] = "graph", [HONE_TIER_REGION] = "region", [HONE_TIER_KERNEL] = "kernel"};
    return contest ? names[contest->choice.tier] : "program";
}

static const Contest *contest_of(const Job *job, const Trial *trial)
{
    return trial->choice ? g_hash_table_lookup(job->search->by_key, trial->choice) : NULL;
}

/* A choice's value in the winning plan, or else its best so far. */
static const char *chosen_value(const Contest *contest, const hone_plan *winning)
{
    const char *value = winning ? hone_plan_get(winning, contest->choice.key) : NULL;
    return value ? value : contest_best_value(contest);
}

static void write_details(const Writer *writer, const Trial *trial, int position)
{
    for (guint i = 0; i < trial->kernels->len; i++) {
        KernelRow row = g_array_index(trial->kernels, KernelRow, i);
        g_autofree char *origins = g_strndup(row.origins, LONGEST_NOTE);
        row.trial = position;
        row.origins = origins;
        record_add(writer->record, TABLE_KERNELS, &row);
    }
    for (guint i = 0; i < trial->samples->len; i++) {
        SampleRow row = g_array_index(trial->samples, SampleRow, i);
        row.trial = position;
        record_add(writer->record, TABLE_SAMPLES, &row);
    }
    for (guint i = 0; i < trial->counters->len; i++) {
        CounterRow row = g_array_index(trial->counters, CounterRow, i);
        row.trial = position;
        record_add(writer->record, TABLE_COUNTERS, &row);
    }
    if (trial->choice)
        return;
    const Job *job = writer->job;
    hone_program *program = trial == job->winner ? worker_lab_program(job->lab, trial->plan) : NULL;
    hone_error ignored;
    const char *source = program ? hone_program_text(program, HONE_STAGE_SOURCE, &ignored) : NULL;
    record_add(writer->record, TABLE_PROGRAMS, &(ProgramRow){position, trial->plan, source});
}

static void write_trial(const Writer *writer, const Trial *trial, const hone_plan *winning)
{
    const Job *job = writer->job;
    const Contest *contest = contest_of(job, trial);
    const Trial *unit = contest ? contest_trial_of(contest, chosen_value(contest, winning)) : job->winner;
    g_autofree char *message = g_strndup(trial->message, LONGEST_NOTE);
    TrialRow row = {
        .case_index = writer->case_index,
        .tier = tier_name(contest),
        .problem = contest ? trial->choice : job->problem,
        .value = trial->value,
        .outcome = outcome_name(trial->outcome),
        .message = message,
        .source_digest = trial->source_digest,
        .median_us = trial->median_us,
        .relative = unit ? trial->relative / unit->relative : NAN,
        .error = trial->accuracy.overall,
        .worst_error = trial->accuracy.worst,
        .registers = trial->registers,
        .spills = trial->spills,
        .reused = trial->reused,
        .at_seconds = trial->started - job->started,
    };
    writer->rows[trial->id] = record_add(writer->record, TABLE_TRIALS, &row);
    write_details(writer, trial, writer->rows[trial->id]);
}

static void write_choice_winner(const Writer *writer, const Contest *contest, const hone_plan *winning)
{
    const char *value = chosen_value(contest, winning);
    const Trial *chosen = contest_trial_of(contest, value);
    const Trial *untuned = contest_trial_of(contest, contest->choice.default_value);
    g_autofree char *summary = g_strndup(contest->choice.summary, LONGEST_NOTE);
    WinnerRow row = {
        .case_index = writer->case_index,
        .tier = tier_name(contest),
        .problem = contest->choice.key,
        .summary = summary,
        .value = value,
        .default_value = contest->choice.default_value,
        .uses = contest->choice.uses,
        .confirmed = winning && hone_plan_get(winning, contest->choice.key),
        /* The two were timed at different moments, so the ratio is the better guide. */
        .default_us = chosen && untuned ? chosen->median_us * untuned->relative / chosen->relative : NAN,
        .tuned_us = chosen ? chosen->median_us : NAN,
    };
    record_add(writer->record, TABLE_WINNERS, &row);
}

static void write_winners(const Writer *writer, const hone_plan *winning)
{
    const Job *job = writer->job;
    if (job->winner_is_news) {
        const Trial *baseline = job->finals.baseline;
        WinnerRow row = {writer->case_index,  tier_name(NULL),       job->problem, job->request->name,
                         job->winner->value,  baseline->value,       .uses = 1,    .confirmed = true,
                         baseline->median_us, job->winner->median_us};
        record_add(writer->record, TABLE_WINNERS, &row);
    }
    for (guint i = 0; job->search && i < job->search->contests->len; i++) {
        const Contest *contest = job->search->contests->pdata[i];
        if (contest->holder && contest->holder->outcome != OUTCOME_PENDING)
            write_choice_winner(writer, contest, winning);
    }
}

static const char *protocol_of(const hone_case *request)
{
    if (hone_target_describe(request->target)->device != HONE_CUDA)
        return request->cold ? "cold, wall time" : "hot, wall time";
    return request->cold ? "cold, device time of one call" : "hot, device time in a graph of 20 calls";
}

static void write_case(const Writer *writer)
{
    const Job *job = writer->job;
    const hone_case *request = job->request;
    const hone_target_info *info = hone_target_describe(request->target);
    const Trial *winner = job->winner;
    hone_program *program = winner ? worker_lab_program(job->lab, winner->plan) : NULL;
    hone_error ignored;
    const hone_facts *facts = program ? hone_program_facts(program, &ignored) : NULL;
    g_autofree char *inputs = request->inputs ? g_strjoinv("\n", (char **)request->inputs) : NULL;
    g_autofree char *time = clock_timestamp();
    CaseRow row = {
        .name = request->name,
        .model = request->model,
        .inputs = inputs,
        .problem = job->problem,
        .context = job->context,
        .driver = info->driver,
        .protocol = protocol_of(request),
        .mode = job->mode,
        .time = time,
        .budget = job->budget,
        .exhausted = job->search && job->search->exhausted,
        .default_trial = writer->rows[job->finals.baseline->id],
        .tuned_trial = winner ? writer->rows[winner->id] : -1,
        .default_us = job->finals.baseline->median_us,
        .tuned_us = winner ? winner->median_us : NAN,
        .call_us = job->surroundings.call_us,
        .error = (winner ? winner : job->finals.baseline)->accuracy.overall,
        .flops = facts ? facts->flops : NAN,
        .bytes = facts ? facts->bytes : NAN,
        .peak_flops = job->surroundings.peak_flops,
        .peak_bandwidth = job->surroundings.peak_bandwidth,
        .peak_bytes = facts ? facts->peak_bytes : -1,
        .compile_seconds = job->compile_seconds + job->finals.build_seconds,
        .search_seconds = job->search_seconds,
        .seconds = clock_seconds() - job->started,
    };
    record_add(writer->record, TABLE_CASES, &row);
}

bool journal_publish(const Job *job, bool finished, hone_error *error)
{
    Record *record = job->session->record;
    int counts[TABLE_COUNT];
    for (Table table = 0; table < TABLE_COUNT; table++)
        counts[table] = record_count(record, table);

    const GPtrArray *trials = job->ledger->trials;
    g_autofree int *rows = g_new(int, trials->len);
    Writer writer = {job, record, counts[TABLE_CASES], rows};
    g_autoptr(hone_plan) winning = job->winner ? hone_plan_parse(job->winner->plan, "the plan", error) : NULL;
    for (guint i = 0; i < trials->len; i++) {
        const Trial *trial = trials->pdata[i];
        rows[i] = -1;
        if (trial->outcome != OUTCOME_PENDING)
            write_trial(&writer, trial, winning);
    }
    write_winners(&writer, winning);
    write_case(&writer);
    bool published = store_publish(job->session->store, record, job->session->file, error);
    for (Table table = 0; !finished && table < TABLE_COUNT; table++)
        record_truncate(record, table, counts[table]);
    return published;
}

/* ---- Reading ---- */

static void reuse_trial(Ledger *ledger, const TrialRow *row)
{
    Outcome outcome = outcome_named(row->outcome);
    if (outcome == OUTCOME_PENDING || (outcome == OUTCOME_OK && !(row->relative >= NEAR_TIE)))
        return;
    Trial *trial = ledger_add(ledger, NULL, row->problem, row->value);
    trial->reused = true;
    trial->outcome = outcome;
    trial->message = ledger_text(ledger, row->message);
    trial->source_digest = ledger_text(ledger, row->source_digest);
    trial->registers = (int)row->registers;
    trial->spills = (int)row->spills;
    trial->accuracy = (Accuracy){row->error, row->worst_error};
    trial->median_us = row->median_us;
    trial->relative = row->relative;
}

const char *journal_recall(void *data, const hone_choice *choice)
{
    const Job *job = data;
    const char *key = choice->key;
    hone_store *store = job->session->store;
    g_auto(Winner) winner = store_find(store, key, &job->context, FIND_ANY);
    if (winner.fit < FIT_STALE) {
        g_autofree char *seed = store_find_nearby(store, choice->summary, &job->context);
        return seed ? ledger_text(job->ledger, seed) : NULL;
    }
    /* A stale winner's value is worth trying, but the times that made it win are void. */
    const Record *record = winner.fit >= FIT_USABLE ? store_read(store, winner.file) : NULL;
    int count = 0;
    const CaseRow *cases = record ? record_rows(record, TABLE_CASES, &count) : NULL;
    if (winner.case_index >= count || !cases ||
        strcmp(cases[winner.case_index].protocol, protocol_of(job->request)) != 0)
        return ledger_text(job->ledger, winner.value);
    const TrialRow *rows = record_rows(record, TABLE_TRIALS, &count);
    for (int i = 0; i < count; i++)
        if (rows[i].case_index == winner.case_index && strcmp(rows[i].problem, key) == 0)
            reuse_trial(job->ledger, &rows[i]);
    return ledger_text(job->ledger, winner.value);
}

int journal_count_trials(hone_store *store, const Winner *winner)
{
    const Record *record = store_read(store, winner->file);
    int count = 0, matching = 0;
    const TrialRow *rows = record ? record_rows(record, TABLE_TRIALS, &count) : NULL;
    for (int i = 0; i < count; i++)
        matching += rows[i].case_index == winner->case_index;
    return matching;
}
