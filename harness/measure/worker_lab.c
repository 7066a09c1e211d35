/* Sends each step of a trial to a worker, and blames that trial if the worker dies or hangs.
 *
 * There are two workers, of which one works at a time. Whole programs have their own, so that a
 * faulty piece never costs the whole program's oracle. A worker is replaced after anything that may
 * have damaged it, and its successor loads each trial again when that is next needed. worker/serve.c
 * has the other side of each request. */
#include "measure/worker_lab.h"

#include "measure/process.h"

#include <math.h>

static const double TICK_SECONDS = 0.1;
static const double PIECE_SETUP_SECONDS = 120, PROGRAM_SETUP_SECONDS = 3600;

/* A run hangs if it takes this much longer than the first one of the same choice. */
static const double HANG_FACTOR = 50, HANG_SECONDS = 2;

typedef enum { STAGE_ABSENT, STAGE_COMPILED, STAGE_LOADED } Stage;

typedef struct {
    Process *process;
    bool greeted;
    GHashTable *stages; /* of trials, in this process */
    const char *latest_choice;
    bool bloated;
} Worker;

typedef struct {
    hone_program *program;
    Choice *choices; /* listed when first asked for */
} Compiled;

typedef struct {
    Lab lab; /* first, so that a pointer to it is one to all of this */
    LabSetup setup;
    GStrv arguments;
    Worker for_programs, for_pieces;
    GHashTable *compiled;      /* by plan */
    GHashTable *first_seconds; /* of the first check, by choice */
} WorkerLab;

static Worker *worker_of(WorkerLab *self, const Trial *trial)
{
    return trial->choice ? &self->for_pieces : &self->for_programs;
}

static void retire(Worker *worker, hone_error *cause)
{
    process_stop(worker->process, cause);
    g_hash_table_remove_all(worker->stages);
    *worker = (Worker){.stages = worker->stages};
}

/* ---- Requests ---- */

typedef struct {
    const char *verb;
    double seconds;   /* before the worker is taken to hang */
    bool timed;       /* nothing else may run meanwhile */
    bool harmless;    /* an error leaves the worker sound */
    Outcome on_error; /* when the worker reports one */
} Step;

/* Without a reply, `outcome` and `cause` say why: OUTCOME_PENDING if the lab is late. */
typedef struct {
    Outcome outcome;
    hone_error cause;
} Trouble;

static json_t *await_reply(WorkerLab *self, Worker *worker, const Step *step, Trouble *trouble)
{
    double limit = clock_seconds() + step->seconds;
    json_t *reply = NULL;
    ProcessState state;
    while ((state = process_receive(worker->process, TICK_SECONDS, &reply)) == PROCESS_SILENT &&
           !lab_is_late(&self->lab) && clock_seconds() < limit)
        if (!step->timed)
            self->setup.tick(self->setup.data);

    const char *error = json_string_value(json_object_get(reply, "error"));
    if (reply && !error)
        return reply;
    if (!error || !step->harmless)
        retire(worker, &trouble->cause);
    if (error) {
        trouble->outcome = step->on_error;
        refuse(&trouble->cause, "%s", error);
        json_decref(reply);
    } else if (state == PROCESS_ENDED) {
        trouble->outcome = OUTCOME_CRASHED;
    } else if (clock_seconds() >= limit) {
        trouble->outcome = OUTCOME_TIMED_OUT;
        refuse(&trouble->cause, "no answer to '%s' in %.1f s", step->verb, step->seconds);
    }
    return NULL;
}

static bool await_greeting(WorkerLab *self, Worker *worker, Trouble *trouble)
{
    if (worker->process && !worker->greeted) {
        Step step = {"start", PROGRAM_SETUP_SECONDS, .on_error = OUTCOME_FAILED};
        json_auto_t *greeting = await_reply(self, worker, &step, trouble);
        worker->greeted = greeting;
    }
    return worker->greeted;
}

static bool make_ready(WorkerLab *self, Worker *worker, Trouble *trouble)
{
    if (!worker->process && !(worker->process = process_start(self->arguments, &trouble->cause)))
        trouble->outcome = OUTCOME_FAILED;
    return await_greeting(self, worker, trouble);
}

/* Takes `fields`, which may be NULL. */
static json_t *exchange(WorkerLab *self, const Trial *trial, const Step *step, json_t *fields,
                        Trouble *trouble)
{
    json_auto_t *request = fields ? fields : json_object();
    json_object_set_new(request, "do", json_string(step->verb));
    json_object_set_new(request, "trial", json_integer(trial->id));
    Worker *worker = worker_of(self, trial);
    if (step->timed) /* a worker that is still starting would disturb the timing */
        await_greeting(self, &self->for_pieces, &(Trouble){0});
    else
        self->setup.tick(self->setup.data);
    *trouble = (Trouble){OUTCOME_PENDING, {"there was no time left"}};
    if (lab_is_late(&self->lab) || !make_ready(self, worker, trouble))
        return NULL;
    process_send(worker->process, request);
    return await_reply(self, worker, step, trouble);
}

/* An exchange that the trial is to blame for if it goes wrong. */
static json_t *ask(WorkerLab *self, Trial *trial, const Step *step, json_t *fields)
{
    Trouble trouble;
    json_t *reply = exchange(self, trial, step, fields, &trouble);
    if (!reply && trouble.outcome != OUTCOME_PENDING) {
        trial_reject(self->lab.ledger, trial, trouble.outcome, "%s", trouble.cause.message);
        trial->runs = false;
    }
    return reply;
}

static Step setup_step(const Trial *trial, const char *verb, bool harmless)
{
    return (Step){verb, trial->choice ? PIECE_SETUP_SECONDS : PROGRAM_SETUP_SECONDS, .harmless = harmless,
                  .on_error = OUTCOME_FAILED};
}

static Step running_step(WorkerLab *self, const Trial *trial, const char *verb, bool timed)
{
    const double *first = g_hash_table_lookup(self->first_seconds, trial->choice);
    double seconds = first ? HANG_SECONDS + HANG_FACTOR * *first : setup_step(trial, verb, false).seconds;
    return (Step){verb, seconds, timed, .on_error = OUTCOME_CRASHED};
}

static double number_in(const json_t *object, const char *key, double otherwise)
{
    const json_t *number = json_object_get(object, key);
    return json_is_number(number) ? json_number_value(number) : otherwise;
}

static const char *text_in(WorkerLab *self, const json_t *object, const char *key)
{
    return ledger_text(self->lab.ledger, json_string_value(json_object_get(object, key)));
}

/* ---- Bringing a trial into its worker ---- */

static Stage stage_of(WorkerLab *self, const Trial *trial)
{
    return GPOINTER_TO_INT(g_hash_table_lookup(worker_of(self, trial)->stages, trial));
}

static void set_stage(WorkerLab *self, Trial *trial, Stage stage)
{
    g_hash_table_insert(worker_of(self, trial)->stages, trial, GINT_TO_POINTER(stage)); /* NOLINT(*-to-ptr) */
}

static bool ensure_compiled(WorkerLab *self, Trial *trial)
{
    if (stage_of(self, trial) >= STAGE_COMPILED)
        return true;
    Step step = setup_step(trial, "compile", true);
    json_auto_t *reply = ask(
        self, trial, &step,
        json_pack("{s:s, s:s*, s:s}", "plan", trial->plan, "choice", trial->choice, "value", trial->value));
    if (reply)
        set_stage(self, trial, STAGE_COMPILED);
    return reply;
}

static bool ensure_loaded(WorkerLab *self, Trial *trial)
{
    /* Each choice keeps its tensors in the worker. Where they outgrow memory, start again empty. */
    Worker *worker = worker_of(self, trial);
    if (worker->bloated && worker->latest_choice != trial->choice)
        retire(worker, NULL);
    if (stage_of(self, trial) == STAGE_LOADED)
        return true;
    Step step = setup_step(trial, "load", false);
    json_auto_t *reply = ensure_compiled(self, trial)
                             ? ask(self, trial, &step, json_pack("{s:b}", "cold", self->setup.request->cold))
                             : NULL;
    if (!reply)
        return false;
    set_stage(self, trial, STAGE_LOADED);
    trial->setup_seconds = number_in(reply, "seconds", 0);
    worker->latest_choice = trial->choice;
    worker->bloated = number_in(reply, "resident_bytes", 0) > (double)machine_memory_bytes() / 4;
    return true;
}

/* ---- The lab's functions ---- */

static double now(Lab *lab)
{
    (void)lab;
    return clock_seconds();
}

static void inspect(WorkerLab *self, Trial *trial)
{
    Step step = setup_step(trial, "inspect", true);
    json_auto_t *facts = ensure_compiled(self, trial) ? ask(self, trial, &step, NULL) : NULL;
    if (!facts)
        return;
    trial->built = true;
    trial->source_digest = text_in(self, facts, "source_digest");
    trial->tolerance = accuracy_tolerance((hone_dtype)number_in(facts, "precision", HONE_F64),
                                          json_is_true(json_object_get(facts, "tf32")));
    const json_t *kernels = json_object_get(facts, "kernels");
    for (size_t i = 0; i < json_array_size(kernels); i++) {
        const json_t *kernel = json_array_get(kernels, i);
        KernelRow row = {
            .name = text_in(self, kernel, "name"),
            .origins = text_in(self, kernel, "origins"),
            .problem = text_in(self, kernel, "choice"),
            .registers = (int64_t)number_in(kernel, "registers", -1),
            .spills = (int64_t)number_in(kernel, "spills", 0),
        };
        g_array_append_val(trial->kernels, row);
        trial->registers = MAX(trial->registers, (int)row.registers);
        trial->spills = MAX(trial->spills, (int)row.spills);
    }
}

static void build(Lab *lab, Trial *const *trials, int count)
{
    WorkerLab *self = (WorkerLab *)lab;
    /* The second pass brings back those that were lost when a later one crashed the worker. */
    for (int i = 0; i < 2 * count; i++)
        if (trials[i % count]->outcome == OUTCOME_PENDING)
            ensure_compiled(self, trials[i % count]);
    /* A failure here cannot be blamed on any one trial. Inspecting builds whatever is left, alone. */
    if (count > 0) {
        Step step = setup_step(trials[0], "build", true);
        json_decref(exchange(self, trials[0], &step, NULL, &(Trouble){0}));
    }
    for (int i = 0; i < count; i++)
        if (trials[i]->outcome == OUTCOME_PENDING)
            inspect(self, trials[i]);
}

static void check(Lab *lab, Trial *trial)
{
    WorkerLab *self = (WorkerLab *)lab;
    if (!ensure_loaded(self, trial))
        return;
    double start = clock_seconds();
    Step step = running_step(self, trial, "check", false);
    json_auto_t *reply = ask(self, trial, &step, NULL);
    if (!reply)
        return;
    double seconds = clock_seconds() - start;
    if (!g_hash_table_contains(self->first_seconds, trial->choice))
        g_hash_table_insert(self->first_seconds, (char *)trial->choice, g_memdup2(&seconds, sizeof seconds));
    trial->setup_seconds += seconds;
    trial->accuracy = (Accuracy){number_in(reply, "overall", INFINITY), number_in(reply, "worst", INFINITY)};
    trial->depends_on_rounding = json_is_true(json_object_get(reply, "depends_on_rounding"));
    const char *damage = text_in(self, reply, "damage");
    trial->runs = !damage;
    if (damage) {
        trial_reject(lab->ledger, trial, OUTCOME_WRONG, "%s", damage);
        retire(worker_of(self, trial), NULL);
    }
}

static double sample(Lab *lab, Trial *trial)
{
    WorkerLab *self = (WorkerLab *)lab;
    Step step = running_step(self, trial, "sample", true);
    json_auto_t *reply = ensure_loaded(self, trial) ? ask(self, trial, &step, NULL) : NULL;
    return number_in(reply, "us", NAN);
}

static void release(Lab *lab, Trial *trial)
{
    WorkerLab *self = (WorkerLab *)lab;
    Step step = setup_step(trial, "release", false);
    if (g_hash_table_remove(worker_of(self, trial)->stages, trial))
        json_decref(exchange(self, trial, &step, NULL, &(Trouble){0}));
}

static Compiled *compile_here(WorkerLab *self, const char *text)
{
    Compiled *compiled = g_hash_table_lookup(self->compiled, text);
    if (compiled)
        return compiled;
    const hone_case *request = self->setup.request;
    hone_error ignored; /* a trial of the same plan records it */
    g_autoptr(hone_plan) plan = hone_plan_parse(text, "the plan", &ignored);
    compiled = g_new0(Compiled, 1);
    compiled->program =
        plan ? hone_compile(self->setup.model, request->target, request->options, plan, &ignored) : NULL;
    g_hash_table_insert(self->compiled, g_strdup(text), compiled);
    return compiled;
}

static void compiled_free(void *object)
{
    Compiled *compiled = object;
    hone_program_free(compiled->program);
    g_free(compiled->choices);
    g_free(compiled);
}

hone_program *worker_lab_program(Lab *lab, const char *plan)
{
    return compile_here((WorkerLab *)lab, plan)->program;
}

static const Choice *choices(Lab *lab, const char *plan, int *count)
{
    Compiled *compiled = compile_here((WorkerLab *)lab, plan);
    *count = 0;
    const hone_choice *listed = compiled->program ? hone_program_choices(compiled->program, count) : NULL;
    if (!compiled->program || compiled->choices)
        return compiled->choices;
    compiled->choices = g_new0(Choice, *count + 1);
    for (int i = 0; i < *count; i++) {
        Choice *choice = &compiled->choices[i];
        hone_error ignored;
        choice->is = listed[i];
        choice->candidates =
            hone_program_candidates(compiled->program, i, &choice->candidate_count, &ignored);
        if (!choice->candidates)
            choice->candidate_count = 0;
    }
    return compiled->choices;
}

/* ---- After the race ---- */

static json_t *observe(WorkerLab *self, Trial *trial, const char *verb, json_t *fields, Trouble *trouble)
{
    json_auto_t *request = fields;
    *trouble = (Trouble){.cause = {"the program could not be loaded again"}};
    Step step = {verb, PIECE_SETUP_SECONDS + HANG_FACTOR * trial->setup_seconds + trial->kernels->len,
                 .timed = true};
    Trial verdict = *trial;
    bool loaded = ensure_loaded(self, trial);
    *trial = verdict;
    return loaded ? exchange(self, trial, &step, json_incref(request), trouble) : NULL;
}

Surroundings worker_lab_surroundings(Lab *lab, Trial *trial)
{
    json_auto_t *reply = observe((WorkerLab *)lab, trial, "surroundings", NULL, &(Trouble){0});
    return (Surroundings){number_in(reply, "call_us", NAN), number_in(reply, "peak_flops", NAN),
                          number_in(reply, "peak_bandwidth", NAN)};
}

void worker_lab_count(Lab *lab, Trial *trial)
{
    WorkerLab *self = (WorkerLab *)lab;
    const char *const *chosen = self->setup.request->counters;
    json_t *names = chosen ? json_array() : json_null();
    for (; chosen && *chosen; chosen++)
        json_array_append_new(names, json_text(*chosen));
    Trouble trouble;
    json_auto_t *reply = observe(self, trial, "count", json_pack("{s:o}", "names", names), &trouble);
    if (!reply) {
        CounterRow none = {.launch = -1, .name = "all", NAN, ledger_text(lab->ledger, trouble.cause.message)};
        g_array_append_val(trial->counters, none);
    }
    const json_t *counters = json_object_get(reply, "counters");
    for (size_t i = 0; i < json_array_size(counters); i++) {
        const json_t *counter = json_array_get(counters, i);
        CounterRow row = {
            .launch = (int64_t)number_in(counter, "launch", -1),
            .name = text_in(self, counter, "name"),
            .value = number_in(counter, "value", NAN),
            .absent = text_in(self, counter, "absent"),
        };
        g_array_append_val(trial->counters, row);
    }
}

/* ---- Opening and closing ---- */

static GStrv worker_arguments(const hone_case *request)
{
    const hone_target_info *info = hone_target_describe(request->target);
    guint input_count = request->inputs ? g_strv_length((char **)request->inputs) : 0;
    GStrv arguments = g_new0(char *, WORKER_INPUTS + input_count + 1);
    arguments[0] = request->worker ? g_strdup(request->worker) : locate_worker();
    arguments[WORKER_MODEL] = g_strdup(request->model);
    arguments[WORKER_GRAPH] = g_strdup(request->graph ? request->graph : "");
    arguments[WORKER_DEVICE] = g_strdup(device_name(info->device));
    arguments[WORKER_ARCHITECTURE] = g_strdup(info->architecture);
    arguments[WORKER_THREADS] = g_strdup_printf("%d", info->threads);
    arguments[WORKER_OPTIONS] = g_strdup(request->options ? hone_options_text(request->options) : "");
    for (guint i = 0; i < input_count; i++)
        arguments[WORKER_INPUTS + i] = g_strdup(request->inputs[i]);
    return arguments;
}

/* libhone builds on the cores that a CPU target would use, which a cgroup may limit. */
static int building_cores(void)
{
    hone_error ignored;
    g_autoptr(hone_target) cpu = hone_target_open(HONE_CPU, NULL, 0, &ignored);
    return cpu ? hone_target_describe(cpu)->threads : machine_cores();
}

Lab *worker_lab_open(const LabSetup *setup, Ledger *ledger)
{
    WorkerLab *self = g_new(WorkerLab, 1);
    *self = (WorkerLab){
        .lab = {ledger, setup->for_search ? building_cores() : 1, INFINITY, setup->request->stop, now,
                choices, build, check, sample, release},
        .setup = *setup,
        .arguments = worker_arguments(setup->request),
        .for_programs = {.stages = g_hash_table_new(NULL, NULL)},
        .for_pieces = {.stages = g_hash_table_new(NULL, NULL)},
        .compiled = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, compiled_free),
        .first_seconds = g_hash_table_new_full(NULL, NULL, NULL, g_free),
    };
    if (setup->for_search)
        self->for_pieces.process = process_start(self->arguments, NULL);
    return &self->lab;
}

void worker_lab_close(Lab *lab)
{
    WorkerLab *self = (WorkerLab *)lab;
    if (!self)
        return;
    process_stop(self->for_programs.process, NULL);
    process_stop(self->for_pieces.process, NULL);
    g_hash_table_unref(self->for_programs.stages);
    g_hash_table_unref(self->for_pieces.stages);
    g_hash_table_unref(self->compiled);
    g_hash_table_unref(self->first_seconds);
    g_strfreev(self->arguments);
    g_free(self);
}
