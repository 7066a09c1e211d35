/* Measures one case: the default plan; then a search, or else the stored plan; then the final race,
 * the counters, and the record. */
#include "search/job.h"

#include <math.h>
#include <stdio.h>

static const double CHECKPOINT_SECONDS = 4; /* the most of a search that a killed process loses */

/* The most for a race that only reports times, and for one that must tell a small gain from noise. */
static const double TIMING_SECONDS = 1.5, DECIDING_SECONDS = 6;
enum { TIMING_ROUNDS = 31, DECIDING_ROUNDS = 81 };

static void tick(void *data)
{
    Job *job = data;
    const hone_case *request = job->request;
    double now = clock_seconds();
    bool searching = job->search && isfinite(job->lab->deadline);
    if (request->progress)
        request->progress(request->data, searching ? job->search->activity : job->activity,
                          ledger_count(job->ledger).measured,
                          job->search_ends ? MAX(0, job->search_ends - now) : -1);
    if (searching && now > job->next_checkpoint) {
        hone_error ignored; /* the last publication reports it */
        journal_publish(job, false, &ignored);
        double took = clock_seconds() - now;
        job->next_checkpoint = now + MAX(CHECKPOINT_SECONDS, 20 * took);
    }
}

/* ---- Plans to start from ---- */

/* Takes the program, which may be NULL. */
static const char *plan_text(const Job *job, hone_program *taken, hone_error *error)
{
    g_autoptr(hone_program) program = taken;
    g_autoptr(hone_plan) plan = program ? hone_program_plan(program, error) : NULL;
    return plan ? ledger_text(job->ledger, hone_plan_text(plan, error)) : NULL;
}

static const char *stored_plan(const Job *job, Fit least, hone_plan_origin *origin, hone_error *error)
{
    const hone_case *request = job->request;
    return plan_text(job,
                     store_compile(job->session->store, job->model, request->target, request->options,
                                   &job->context, least, origin, error),
                     error);
}

/* Also finds the job's problem. */
static const char *default_plan(Job *job, hone_error *error)
{
    const hone_case *request = job->request;
    double start = clock_seconds();
    g_autoptr(hone_program) program =
        hone_compile(job->model, request->target, request->options, NULL, error);
    if (!program)
        return NULL;
    job->compile_seconds = clock_seconds() - start;
    job->problem = ledger_text(job->ledger, hone_program_key(program));
    return plan_text(job, g_steal_pointer(&program), error);
}

static char *option_value(const hone_case *request, const char *key)
{
    hone_error ignored;
    g_autoptr(hone_options) defaults = request->options ? NULL : hone_options_create(&ignored);
    const hone_options *options = request->options ? request->options : defaults;
    return g_strdup(options ? hone_options_get(options, key) : NULL);
}

static int max_spills(const hone_case *request)
{
    g_autofree char *limit = option_value(request, "max_spills");
    return limit ? (int)CLAMP(g_ascii_strtoll(limit, NULL, 10), -1, G_MAXINT) : -1;
}

/* Sets the job's mode, and returns whether it is to search. */
static bool choose_mode(Job *job)
{
    const hone_case *request = job->request;
    g_auto(Winner) earlier = store_find(job->session->store, job->problem, &job->context, FIND_CONFIRMED);
    bool enough = earlier.fit == FIT_EXACT && (earlier.exhausted || earlier.budget >= request->budget);
    bool searches = request->mode == HONE_RETUNE || (request->mode == HONE_TUNE && !enough);
    job->mode = searches ? "searched" : request->mode == HONE_TUNE ? "reused" : "timed";
    if (!searches && earlier.fit >= FIT_USABLE)
        job->reused = journal_count_trials(job->session->store, &earlier);
    return searches;
}

/* ---- The two ways to a winner ---- */

static void time_stored(Job *job, const char *plan, hone_plan_origin *origin)
{
    job->activity = "timing";
    Trial *stored = finals_enter(&job->finals, "stored", plan);
    Trial *fastest = finals_race(&job->finals, TIMING_ROUNDS, clock_seconds() + TIMING_SECONDS);
    job->winner = stored->outcome == OUTCOME_OK ? stored : fastest;
    if (!job->winner || job->winner == stored)
        return;
    store_warn(job->session->store, "%s: the stored plan cannot be used: %s", job->request->name,
               stored->message);
    *origin = (hone_plan_origin){false, "the stored plan failed"};
    job->winner_is_news = stored->outcome == OUTCOME_WRONG || stored->outcome == OUTCOME_CRASHED;
}

static bool is_stopped(const Job *job)
{
    return job->request->stop && *job->request->stop;
}

static void hold_finals(Job *job, const char *stored)
{
    job->activity = "racing whole programs";
    job->lab->stop = NULL; /* the best so far is worth a short race */
    double until = is_stopped(job) ? clock_seconds() : job->search_ends;
    /* Leaving the stored plan out could replace it with a worse one. */
    finals_enter(&job->finals, "stored", stored);
    finals_enter(&job->finals, "all gains", search_plan(job->search, TAKE_ALL));
    if (finals_have_time(&job->finals, until))
        finals_enter(&job->finals, "kernel gains", search_plan(job->search, TAKE_KERNELS));
    if (finals_have_time(&job->finals, until))
        finals_enter(&job->finals, "clear gains", search_plan(job->search, TAKE_CLEAR_GAINS));
    job->winner = finals_race(&job->finals, job->finals.field->len > 1 ? DECIDING_ROUNDS : TIMING_ROUNDS,
                              MIN(until, clock_seconds() + DECIDING_SECONDS));
    job->winner_is_news = job->winner;
}

static bool search_and_race(Job *job, const char *stored, hone_plan_origin *origin, hone_error *error)
{
    const hone_case *request = job->request;
    job->search_started = clock_seconds();
    job->search_ends = job->search_started + request->budget;
    job->next_checkpoint = job->search_started + CHECKPOINT_SECONDS;
    bool afresh = request->mode == HONE_RETUNE;
    const char *start = afresh ? job->finals.baseline->plan : stored_plan(job, FIT_STALE, origin, error);
    if (!start)
        return false;
    g_autofree char *fusion = option_value(request, "benchmark_fusion");
    job->search =
        search_create(&(SearchSetup){job->lab, start, job->finals.max_spills, g_strcmp0(fusion, "false") != 0,
                                     afresh ? NULL : journal_recall, job});
    double reserve =
        finals_reserve(&job->finals, request->budget, stored == job->finals.baseline->plan ? 1 : 2);
    search_run(job->search, job->search_ends - reserve - clock_seconds());
    bool stopped = is_stopped(job);
    hold_finals(job, stored);
    job->search_seconds = clock_seconds() - job->search_started;
    job->search_ends = 0;
    job->budget = stopped ? 0 : request->budget; /* so that the next search takes up a stopped one */
    origin->tuned = true;
    snprintf(origin->detail, sizeof origin->detail, "'%s' won this run's final race",
             job->winner ? job->winner->value : "");
    return true;
}

/* ---- After the race ---- */

static void observe(Job *job)
{
    const hone_case *request = job->request;
    bool on_gpu = hone_target_describe(request->target)->device == HONE_CUDA;
    job->activity = "reading counters";
    job->surroundings = worker_lab_surroundings(job->lab, job->winner);
    if (!on_gpu)
        job->surroundings.call_us = job->winner->median_us;
    if (is_stopped(job) || (request->counters && !*request->counters))
        return;
    /* A GPU's profiler takes seconds for each program, so there only the winner is counted. */
    for (guint i = 0; i < job->finals.field->len; i++) {
        Trial *finalist = job->finals.field->pdata[i];
        tick(job);
        if (on_gpu ? finalist == job->winner : finalist->runs)
            worker_lab_count(job->lab, finalist);
    }
}

static void summarise(const Job *job, hone_result *result)
{
    int count;
    const CaseRow *cases = record_rows(job->session->record, TABLE_CASES, &count);
    const CaseRow *row = &cases[count - 1];
    result->default_us = row->default_us;
    result->tuned_us = row->tuned_us;
    result->call_us = row->call_us;
    result->error = row->error;
    result->share_of_peak = case_share_of_peak(row);
    result->kernels = (int)job->winner->kernels->len;
    for (int i = 0; i < result->kernels; i++)
        result->spills += (int)g_array_index(job->winner->kernels, KernelRow, i).spills;
    result->searched = job->search;
    result->trials = ledger_count(job->ledger);
    result->trials.reused += job->reused;
    if (!job->search)
        result->trials.measured = 0;
    result->seconds = clock_seconds() - job->started;
    result->search_seconds = job->search_seconds;
}

static void warn_of_doubts(const Job *job)
{
    const Trial *winner = job->winner;
    if (winner->depends_on_rounding)
        store_warn(
            job->session->store,
            "%s: the result depends on the model's own rounding, so the error is the distance from the "
            "interpreter in the model's types, and not from float64",
            job->request->name);
    if (!accuracy_is_within(winner->accuracy, winner->tolerance))
        store_warn(
            job->session->store,
            "%s: the error is %.2g overall and %.2g in one element, beyond the usual %.2g and %.2g, as "
            "the default plan's is; the model may be ill-conditioned on these inputs",
            job->request->name, winner->accuracy.overall, winner->accuracy.worst, winner->tolerance.overall,
            winner->tolerance.worst);
    if (job->finals.max_spills >= 0 && winner->spills > job->finals.max_spills)
        store_warn(job->session->store,
                   "%s: a kernel has %d spills, and no plan was found within max_spills=%d",
                   job->request->name, winner->spills, job->finals.max_spills);
}

/* A default plan that is wrong or crashes is a result, and is recorded. Bad input is not. */
static bool record_failure(Job *job)
{
    Outcome outcome = job->finals.baseline->outcome;
    hone_error ignored; /* the failure itself matters more */
    if (outcome == OUTCOME_WRONG || outcome == OUTCOME_CRASHED || outcome == OUTCOME_TIMED_OUT)
        journal_publish(job, true, &ignored);
    return false;
}

static bool run_job(Job *job, hone_result *result, hone_error *error)
{
    const hone_case *request = job->request;
    tick(job);
    job->model = hone_model_load(request->model, request->graph, error);
    const char *untuned = job->model ? default_plan(job, error) : NULL;
    const char *stored = untuned ? stored_plan(job, FIT_USABLE, &result->plan, error) : NULL;
    if (!stored)
        return false;
    bool searches = choose_mode(job);
    job->activity = "checking the default plan";
    job->lab = worker_lab_open(&(LabSetup){request, job->model, searches, tick, job}, job->ledger);
    if (!finals_begin(&job->finals, job->lab, untuned, max_spills(request), error))
        return record_failure(job);
    if (searches && !search_and_race(job, stored, &result->plan, error))
        return false;
    if (!searches) {
        job->lab->stop = NULL;
        time_stored(job, stored, &result->plan);
    }
    if (!job->winner) {
        finals_explain_failure(&job->finals, error);
        return record_failure(job);
    }
    observe(job);
    warn_of_doubts(job);
    if (!journal_publish(job, true, error))
        return false;
    summarise(job, result);
    return true;
}

bool hone_session_measure(hone_session *session, const hone_case *request, hone_result *result,
                          hone_error *error)
{
    *result = (hone_result){0};
    if (hone_target_describe(request->target)->device == HONE_REFERENCE)
        return refuse(error, "the interpreter has nothing to tune: choose the cpu or cuda device");
    Job job = {
        .session = session,
        .request = request,
        .context = context_of(request->target, request->options),
        .ledger = ledger_create(),
        .activity = "compiling",
        .started = clock_seconds(),
        .surroundings = {NAN, NAN, NAN},
    };
    g_autofree char *settings = g_strconcat(job.context.options, request->cold ? " cache=cold" : "", NULL);
    job.context.options = ledger_text(job.ledger, g_strchug(settings));
    bool measured = run_job(&job, result, error);
    search_free(job.search);
    finals_clear(&job.finals);
    worker_lab_close(job.lab);
    hone_model_free(job.model);
    ledger_free(job.ledger);
    return measured;
}
