/* A request names a verb and a trial. In a trial's life they come in this order: compile, build (for
 * all at once), inspect, load, check, then any of sample, surroundings and count, and release. */
#include "worker/serve.h"

#include "measure/counters.h"
#include "measure/peak.h"
#include "measure/process.h"
#include "worker/stopwatch.h"

#include <sys/resource.h>

static const double PIECE_SAMPLE_SECONDS = 3e-4, PROGRAM_SAMPLE_SECONDS = 5e-3;
enum { MOST_ORACLES = 8 }; /* at once, since each holds its tensors in float64 */

/* What the trials of one choice share. Its fixtures go when the last of them does. */
typedef GPtrArray Fixtures;

typedef struct {
    char *plan, *value;
    char *choice; /* "" for a whole program */
    hone_program *program;
    bool built;
    hone_runner *runner;
    Fixtures *fixtures;
    Stopwatch *stopwatch;
} Subject;

struct Server {
    Evictor *evictor; /* NULL while caches are left warm */
    hone_model *model;
    hone_target *target;
    hone_options *options;
    char **inputs;
    GHashTable *parents; /* the programs that pieces are cut from, by plan */
    GHashTable *early;   /* fixtures made during a build and not yet placed, by choice */
    GPtrArray *subjects; /* by trial; NULL where there is none */
};

typedef struct {
    Server *server;
    const json_t *fields;
    Subject **place; /* of the request's trial */
} Request;

static const char *text_field(const Request *request, const char *key)
{
    return json_string_value(json_object_get(request->fields, key));
}

static hone_program *compile_whole(const Server *server, const char *text, hone_error *error)
{
    g_autoptr(hone_plan) plan = hone_plan_parse(text, "the plan", error);
    return plan ? hone_compile(server->model, server->target, server->options, plan, error) : NULL;
}

static hone_program *cut_piece(hone_program *parent, const char *key, const char *value, hone_error *error)
{
    int count;
    const hone_choice *choices = hone_program_choices(parent, &count);
    for (int i = 0; i < count; i++)
        if (strcmp(choices[i].key, key) == 0)
            return hone_program_piece(parent, i, value, error);
    refuse(error, "the worker's program has no choice %s: has the model's file changed?", key);
    return NULL;
}

static hone_program *compile_piece(const Server *server, const char *plan, const char *key, const char *value,
                                   hone_error *error)
{
    hone_program *parent = g_hash_table_lookup(server->parents, plan);
    if (!parent && !(parent = compile_whole(server, plan, error)))
        return NULL;
    g_hash_table_insert(server->parents, g_strdup(plan), parent);
    return cut_piece(parent, key, value, error);
}

static json_t *serve_compile(const Request *request, hone_error *error)
{
    const char *plan = text_field(request, "plan"), *choice = text_field(request, "choice");
    hone_program *program =
        choice ? compile_piece(request->server, plan, choice, text_field(request, "value"), error)
               : compile_whole(request->server, plan, error);
    if (!program)
        return NULL;
    *request->place = g_new(Subject, 1);
    **request->place = (Subject){g_strdup(plan), g_strdup(text_field(request, "value")),
                                 g_strdup(choice ? choice : ""), program};
    return json_object();
}

static Fixtures *shared_fixtures(const Server *server, const char *choice)
{
    for (guint i = 0; i < server->subjects->len; i++) {
        const Subject *other = server->subjects->pdata[i];
        if (other && other->fixtures && strcmp(other->choice, choice) == 0)
            return other->fixtures;
    }
    return NULL;
}

typedef struct {
    const Subject *subject;
    Fixture *fixture;
} EarlyFixture;

/* Runs in a thread, on a program of its own. Loading the subject repeats and reports a failure. */
static void make_early_fixture(void *job, void *server)
{
    EarlyFixture *early = job;
    const Subject *subject = early->subject;
    hone_error ignored;
    g_autoptr(hone_program) parent = compile_whole(server, subject->plan, &ignored);
    g_autoptr(hone_program) piece =
        parent ? cut_piece(parent, subject->choice, subject->value, &ignored) : NULL;
    early->fixture = piece ? fixture_create(piece, NULL, NULL, &ignored) : NULL;
}

/* Most of the oracle's work takes one core, so those of new choices run together, during the build. */
static json_t *serve_build(const Request *request, hone_error *error)
{
    Server *server = request->server;
    GThreadPool *oracles =
        g_thread_pool_new(make_early_fixture, server, MIN(machine_cores(), MOST_ORACLES), false, NULL);
    g_autoptr(GPtrArray) programs = g_ptr_array_new();
    for (guint i = 0; i < server->subjects->len; i++) {
        Subject *subject = server->subjects->pdata[i];
        if (!subject || subject->built)
            continue;
        subject->built = true;
        g_ptr_array_add(programs, subject->program);
        if (!*subject->choice || shared_fixtures(server, subject->choice) ||
            g_hash_table_contains(server->early, subject->choice))
            continue;
        EarlyFixture *early = g_memdup2(&(EarlyFixture){subject}, sizeof *early);
        g_hash_table_insert(server->early, g_strdup(subject->choice), early);
        g_thread_pool_push(oracles, early, NULL);
    }
    bool built =
        programs->len == 0 || hone_build((hone_program **)programs->pdata, (int)programs->len, error);
    g_thread_pool_free(oracles, false, true);
    return built ? json_object() : NULL;
}

static json_t *serve_inspect(const Request *request, hone_error *error)
{
    const hone_facts *facts = hone_program_facts((*request->place)->program, error);
    if (!facts)
        return NULL;
    json_t *kernels = json_array();
    for (const hone_kernel *kernel = facts->kernels; kernel != facts->kernels + facts->kernel_count; kernel++)
        json_array_append_new(kernels, json_pack("{s:o, s:o, s:o, s:i, s:i}", "name", json_text(kernel->name),
                                                 "origins", json_text(kernel->origins), "choice",
                                                 json_text(kernel->choice), "registers", kernel->registers,
                                                 "spills", kernel->spills));
    return json_pack("{s:o, s:s, s:i, s:b}", "kernels", kernels, "source_digest", facts->source_digest,
                     "precision", facts->precision, "tf32", facts->tf32);
}

static Fixture *make_fixture(const Server *server, const Subject *subject, const char *path,
                             hone_error *error)
{
    const EarlyFixture *early = g_hash_table_lookup(server->early, subject->choice);
    Fixture *fixture = early ? early->fixture : NULL;
    g_hash_table_remove(server->early, subject->choice);
    return fixture ? fixture : fixture_create(subject->program, NULL, path, error);
}

static Fixtures *fixtures_for(const Server *server, const Subject *subject, hone_error *error)
{
    Fixtures *shared = shared_fixtures(server, subject->choice);
    if (shared)
        return g_ptr_array_ref(shared);
    g_autoptr(GPtrArray) fixtures = g_ptr_array_new_with_free_func((GDestroyNotify)fixture_free);
    guint files = *subject->choice ? 0 : g_strv_length(server->inputs);
    for (guint i = 0; i < MAX(files, 1); i++) {
        Fixture *fixture = make_fixture(server, subject, files ? server->inputs[i] : NULL, error);
        g_ptr_array_add(fixtures, fixture);
        if (!fixture || !fixture_place(fixture, server->target, error))
            return NULL;
    }
    return g_steal_pointer(&fixtures);
}

static json_t *serve_load(const Request *request, hone_error *error)
{
    Subject *subject = *request->place;
    Server *server = request->server;
    if (json_is_true(json_object_get(request->fields, "cold")) && !server->evictor &&
        !(server->evictor = evictor_create(server->target, error)))
        return NULL;
    subject->fixtures = fixtures_for(server, subject, error);
    double start = clock_seconds();
    if (!subject->fixtures || !(subject->runner = hone_runner_create(subject->program, error)))
        return NULL;
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return json_pack("{s:f, s:f}", "seconds", clock_seconds() - start, "resident_bytes",
                     1024.0 * (double)usage.ru_maxrss);
}

/* Float64 is no guide to a model whose result rests on its own rounding, such as x - half(x). The
 * interpreter in the model's types gives a second opinion. */
static bool check_as_rounded(const Server *server, const Subject *subject, const char *path,
                             Findings *findings, hone_error *error)
{
    g_autoptr(hone_target) interpreter = hone_target_open(HONE_REFERENCE, NULL, 0, error);
    g_autoptr(hone_program) program =
        interpreter ? hone_compile(server->model, interpreter, server->options, NULL, error) : NULL;
    g_autoptr(hone_runner) oracle = program ? hone_runner_create(program, error) : NULL;
    g_autoptr(Fixture) fixture = oracle ? fixture_create(subject->program, oracle, path, error) : NULL;
    return fixture && fixture_place(fixture, server->target, error) &&
           fixture_check(fixture, subject->runner, findings, error);
}

static json_t *serve_check(const Request *request, hone_error *error)
{
    const Subject *subject = *request->place;
    Accuracy accuracy = {0, 0};
    const char *damage = NULL;
    bool depends_on_rounding = false;
    for (guint i = 0; i < subject->fixtures->len && !damage; i++) {
        Findings findings = {0};
        if (!fixture_check(subject->fixtures->pdata[i], subject->runner, &findings, error))
            return NULL;
        if (!*subject->choice && !findings.damage && findings.accuracy.overall > GROSS_ERROR) {
            depends_on_rounding = true;
            findings = (Findings){0};
            if (!check_as_rounded(request->server, subject, request->server->inputs[i], &findings, error))
                return NULL;
        }
        accuracy = accuracy_looser(accuracy, findings.accuracy);
        damage = findings.damage;
    }
    return json_pack("{s:o, s:o, s:s*, s:b}", "overall", json_number(accuracy.overall), "worst",
                     json_number(accuracy.worst), "damage", damage, "depends_on_rounding",
                     depends_on_rounding);
}

typedef struct {
    Fixture *fixture;
    hone_runner *runner;
} Call;

static bool make_call(void *data, hone_error *error)
{
    const Call *call = data;
    return fixture_call(call->fixture, call->runner, NULL, error);
}

static bool call_and_wait(const Request *request, hone_error *error)
{
    const Subject *subject = *request->place;
    return make_call(&(Call){subject->fixtures->pdata[0], subject->runner}, error) &&
           hone_target_synchronize(request->server->target, error);
}

static json_t *serve_sample(const Request *request, hone_error *error)
{
    Subject *subject = *request->place;
    const Server *server = request->server;
    /* A runner that was loaded again after a crash has made no call yet. */
    if (!subject->stopwatch && call_and_wait(request, error))
        subject->stopwatch =
            stopwatch_create(server->target, subject->runner, subject->fixtures->pdata[0], server->evictor,
                             *subject->choice ? PIECE_SAMPLE_SECONDS : PROGRAM_SAMPLE_SECONDS, error);
    double us;
    return subject->stopwatch && stopwatch_sample(subject->stopwatch, &us, error)
               ? json_pack("{s:f}", "us", us)
               : NULL;
}

static json_t *serve_surroundings(const Request *request, hone_error *error)
{
    enum { CALLS = 51 };
    hone_target *target = request->server->target;
    const hone_facts *facts = hone_program_facts((*request->place)->program, error);
    if (!facts)
        return NULL;
    /* On a CPU a sample is already the time of a whole call. */
    int calls = hone_target_describe(target)->device == HONE_CUDA ? CALLS : 0;
    double call_us[CALLS];
    for (int i = 0; i < calls; i++) {
        double start = clock_seconds();
        if (!call_and_wait(request, error))
            return NULL;
        call_us[i] = 1e6 * (clock_seconds() - start);
    }
    return json_pack("{s:o, s:o, s:o}", "call_us", json_number(sort_for_median(call_us, calls)), "peak_flops",
                     json_number(peak_flops(target, facts->precision, facts->tf32)), "peak_bandwidth",
                     json_number(peak_bandwidth(target)));
}

static json_t *counters_json(const Counters *counters)
{
    json_t *rows = json_array();
    for (int i = 0; i < counters->count; i++) {
        const Counter *counter = &counters->items[i];
        int launches = counter->per_kernel && !*counter->absent ? counters->kernel_count : 0;
        for (int launch = -1; launch < launches; launch++) {
            double value = launch < 0 ? counter->value : counter->per_kernel[launch];
            json_array_append_new(rows, json_pack("{s:o, s:i, s:o, s:o}", "name", json_text(counter->name),
                                                  "launch", launch, "value", json_number(value), "absent",
                                                  json_text(counter->absent)));
        }
    }
    return json_pack("{s:o}", "counters", rows);
}

static json_t *serve_count(const Request *request, hone_error *error)
{
    const Subject *subject = *request->place;
    hone_target *target = request->server->target;
    const json_t *chosen = json_object_get(request->fields, "names");
    g_autofree const char **names =
        json_is_array(chosen) ? g_new0(const char *, json_array_size(chosen) + 1) : NULL;
    for (size_t i = 0; names && i < json_array_size(chosen); i++)
        names[i] = json_string_value(json_array_get(chosen, i));

    /* A GPU's profiler needs direct launches, which only a runner's first call is sure to make. */
    bool on_gpu = hone_target_describe(target)->device == HONE_CUDA;
    g_autoptr(hone_runner) fresh = on_gpu ? hone_runner_create(subject->program, error) : NULL;
    const hone_facts *facts = hone_program_facts(subject->program, error);
    Call call = {subject->fixtures->pdata[0], on_gpu ? fresh : subject->runner};
    if (!facts || !call.runner)
        return NULL;
    Counters *counters =
        counters_collect(target, &(CounterRequest){names, make_call, &call, facts->kernel_count}, error);
    json_t *reply = counters ? counters_json(counters) : NULL;
    if (counters)
        counters_free(counters);
    return reply;
}

static json_t *serve_release(const Request *request, hone_error *error)
{
    (void)error;
    Subject *subject = g_steal_pointer(request->place);
    stopwatch_free(subject->stopwatch);
    g_clear_pointer(&subject->runner, hone_runner_free);
    g_clear_pointer(&subject->fixtures, g_ptr_array_unref);
    hone_program_free(subject->program);
    g_free(subject->plan);
    g_free(subject->value);
    g_free(subject->choice);
    g_free(subject);
    return json_object();
}

json_t *server_answer(Server *server, const json_t *fields, hone_error *error)
{
    static const struct {
        const char *verb;
        json_t *(*serve)(const Request *request, hone_error *error);
    } verbs[] = {
        {"compile", serve_compile}, {"build", serve_build},     {"inspect", serve_inspect},
        {"load", serve_load},       {"check", serve_check},     {"sample", serve_sample},
        {"count", serve_count},     {"release", serve_release}, {"surroundings", serve_surroundings},
    };
    int trial = (int)json_integer_value(json_object_get(fields, "trial"));
    if (trial >= (int)server->subjects->len)
        g_ptr_array_set_size(server->subjects, trial + 1);
    Request request = {server, fields, (Subject **)&server->subjects->pdata[trial]};
    for (size_t i = 0; i < G_N_ELEMENTS(verbs); i++)
        if (g_strcmp0(verbs[i].verb, text_field(&request, "do")) == 0)
            return verbs[i].serve(&request, error);
    refuse(error, "the worker is of another version than the library");
    return NULL;
}

/* The machine's own target knows the device better than one that is opened by name. */
static hone_target *open_target(char **arguments, hone_error *error)
{
    hone_device device = device_named(arguments[WORKER_DEVICE]);
    int threads = (int)g_ascii_strtoll(arguments[WORKER_THREADS], NULL, 10);
    g_autoptr(hone_target) own = hone_target_open(device, NULL, threads, error);
    if (!own || strcmp(hone_target_describe(own)->architecture, arguments[WORKER_ARCHITECTURE]) == 0)
        return g_steal_pointer(&own);
    return hone_target_open(device, arguments[WORKER_ARCHITECTURE], threads, error);
}

static hone_options *parse_options(const char *text, hone_error *error)
{
    g_autoptr(hone_options) options = hone_options_create(error);
    g_auto(GStrv) settings = g_strsplit(text, " ", -1);
    for (char **setting = settings; options && *setting; setting++)
        if (!options_apply(options, *setting, error))
            return NULL;
    return g_steal_pointer(&options);
}

Server *server_open(char **arguments, hone_error *error)
{
    const char *graph = *arguments[WORKER_GRAPH] ? arguments[WORKER_GRAPH] : NULL;
    g_autoptr(hone_options) options = parse_options(arguments[WORKER_OPTIONS], error);
    g_autoptr(hone_model) model = options ? hone_model_load(arguments[WORKER_MODEL], graph, error) : NULL;
    hone_target *target = model ? open_target(arguments, error) : NULL;
    if (!target)
        return NULL;
    Server *server = g_new(Server, 1);
    *server = (Server){
        .model = g_steal_pointer(&model),
        .target = target,
        .options = g_steal_pointer(&options),
        .inputs = arguments + WORKER_INPUTS,
        .parents = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .early = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .subjects = g_ptr_array_new(),
    };
    return server;
}
