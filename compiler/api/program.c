/* hone.h: compiling, building and inspecting programs. */
#include "api/train.h"
#include "graph/print.h"
#include "runtime/report.h"
#include "runtime/spill_limit.h"
#include "runtime/standalone.h"

typedef struct {
    const hone_model *model;
    hone_target *target;
    const hone_options *options;
    const hone_plan *plan;
} Compilation;

/* A question to a program, and its answer. */
typedef struct {
    hone_program *program;
    int index;
    const char *text;
    StringList list;
} Query;

hone_program *program_wrap(Arena *arena, hone_target *target, const Graph *source, const Compiled *compiled)
{
    hone_program *program = NEW(arena, hone_program);
    *program = (hone_program){arena, target, source, compiled, .key = compiled ? compiled->lowered->key : ""};
    Interface interface = compiled ? compiled->program.interface : interface_of_graph(arena, source);
    LIST_EACH (port, interface.inputs)
        LIST_PUSH(arena, program->inputs, (hone_named_tensor){port->name, port_tensor(port, NULL)});
    LIST_EACH (port, interface.outputs)
        LIST_PUSH(arena, program->outputs, (hone_named_tensor){port->name, port_tensor(port, NULL)});
    for (int i = 0; compiled && i < compiled->choices.count; i++)
        if (compiled->choices.items[i]->listed)
            LIST_PUSH(arena, program->choices, compiled->choices.items[i]->shown);
    return program;
}

hone_program *program_compile(Arena *arena, hone_target *target, const Graph *graph, const Options *options,
                              const Plan *plan)
{
    if (!target->device)
        return program_wrap(arena, target, graph, NULL);
    const Lowered *lowered = compile_lower(arena, graph, target->device, options);
    return program_wrap(arena, target, lowered->source, spill_limit_compile_whole(arena, lowered, plan));
}

static void *compile(Arena *arena, void *data)
{
    const Compilation *request = data;
    const Graph *graph = request->model->graph;
    const Plan *plan = request->plan ? &request->plan->plan : NULL;
    Options options = request->options ? request->options->options : options_default();
    if (options.train)
        return step_compile(arena, request->target, training_prepare(arena, graph, &options), plan);
    if (graph->random_state)
        fail("the model has dropout in training mode: call model.eval() before exporting, or set the option "
             "train");
    return program_compile(arena, request->target, graph, &options, plan);
}

hone_program *hone_compile(const hone_model *model, hone_target *target, const hone_options *options,
                           const hone_plan *plan, hone_error *error)
{
    return arena_construct(compile, &(Compilation){model, target, options, plan}, error);
}

void hone_program_free(hone_program *program)
{
    arena_destroy(program ? program->arena : NULL);
}

/* ---- Building ---- */

typedef struct {
    hone_program *const *programs;
    int count;
} Programs;

typedef struct {
    LIST(Unit *) units;
    LIST(Arena *) owners;
} Work;

static void add_units(Arena *arena, Work *work, const hone_program *program)
{
    for (int pass = 0; program->step && pass < PASS_COUNT; pass++)
        add_units(arena, work, hone_program_pass(program, pass));
    for (int u = 0; program->compiled && u < program->compiled->program.units.count; u++) {
        LIST_PUSH(arena, work->units, program->compiled->program.units.items[u]);
        LIST_PUSH(arena, work->owners, program->arena);
    }
}

static void build(Arena *arena, void *data)
{
    const Programs *all = data;
    Work work = {0};
    for (int i = 0; i < all->count; i++) {
        if (all->programs[i]->target != all->programs[0]->target)
            fail("programs that are built together must share a target");
        add_units(arena, &work, all->programs[i]);
    }
    if (!work.units.count)
        return;
    Device *device = all->programs[0]->target->device;
    device->backend->build(device, work.units.items, work.owners.items, work.units.count);
    LIST_EACH (unit, work.units)
        if ((*unit)->failure)
            fail("kernel %s does not compile: %s", (*unit)->entries.items[0].name, (*unit)->failure);
}

bool hone_build(hone_program *const *programs, int count, hone_error *error)
{
    return arena_scope(build, &(Programs){programs, count}, error);
}

void program_build(hone_program *program)
{
    hone_error error;
    if (!hone_build(&program, 1, &error))
        fail("%s", error.message);
}

/* ---- Inspecting ---- */

const char *hone_program_key(const hone_program *program)
{
    return program->key;
}

const hone_named_tensor *hone_program_inputs(const hone_program *program, int *count)
{
    *count = program->inputs.count;
    return program->inputs.items;
}

const hone_named_tensor *hone_program_outputs(const hone_program *program, int *count)
{
    *count = program->outputs.count;
    return program->outputs.items;
}

static const Compiled *compiled_of(const hone_program *program)
{
    if (!program->compiled)
        fail("the interpreter runs the graph itself, so it has no loops, kernels or source");
    return program->compiled;
}

void program_print_stage(Text *text, const hone_program *program, hone_stage stage)
{
    if (stage == HONE_STAGE_GRAPH)
        graph_print(text, program->source);
    else if (program->step)
        step_print(text, program, stage);
    else if (stage == HONE_STAGE_LOOPS)
        report_loops(text, compiled_of(program));
    else if (stage == HONE_STAGE_PROGRAM)
        program_print(text, &compiled_of(program)->program);
    else if (stage == HONE_STAGE_FUSION)
        report_fusion(text, compiled_of(program));
    else if (compiled_of(program)->lowered->options.benchmark_kernel)
        standalone_print(text, compiled_of(program));
    else
        report_source(text, compiled_of(program));
}

static void print_stage(void *data)
{
    Query *query = data;
    Text text = {query->program->arena};
    program_print_stage(&text, query->program, query->index);
    query->text = text_string(&text);
}

const char *hone_program_text(hone_program *program, hone_stage stage, hone_error *error)
{
    Query query = {program, stage};
    fail_protect(print_stage, &query, error);
    return query.text;
}

const hone_facts *program_gather_facts(hone_program *program)
{
    program_build(program);
    hone_facts facts =
        program->step ? step_facts(program) : report_facts(program->arena, compiled_of(program));
    return program->facts = COPY_ARRAY(program->arena, &facts, 1);
}

static void find_facts(void *data)
{
    program_gather_facts(data);
}

const hone_facts *hone_program_facts(hone_program *program, hone_error *error)
{
    if (!program->facts)
        fail_protect(find_facts, program, error);
    return program->facts;
}

/* ---- Choices ---- */

const hone_choice *hone_program_choices(const hone_program *program, int *count)
{
    *count = program->choices.count;
    return program->choices.items;
}

static int checked_choice(const Query *query)
{
    if (query->index < 0 || query->index >= query->program->choices.count)
        fail("the program has %d choices, and none numbered %d", query->program->choices.count, query->index);
    return query->index;
}

static const Choice *choice_of(const hone_program *program, int choice)
{
    return map_find_text(&program->compiled->choice_of, program->choices.items[choice].key);
}

StringList program_candidates(hone_program *program, int choice)
{
    if (program->step)
        return step_candidates(program, choice);
    return compile_candidates(program->arena, program->compiled, choice_of(program, choice));
}

static void list_candidates(void *data)
{
    Query *query = data;
    query->list = program_candidates(query->program, checked_choice(query));
    LIST_PUSH(query->program->arena, query->list, NULL); /* so that even an empty list is not NULL */
}

const char *const *hone_program_candidates(hone_program *program, int choice, int *count, hone_error *error)
{
    Query query = {program, choice};
    bool listed = fail_protect(list_candidates, &query, error);
    *count = listed ? query.list.count - 1 : 0;
    return listed ? query.list.items : NULL;
}

hone_program *program_piece(Arena *arena, const hone_program *program, int choice, const char *value)
{
    if (program->step)
        return step_piece(arena, program, choice, value);
    return program_wrap(
        arena, program->target, program->source,
        spill_limit_compile_piece(arena, program->compiled, choice_of(program, choice), value));
}

static void *cut_piece(Arena *arena, void *data)
{
    const Query *query = data;
    return program_piece(arena, query->program, checked_choice(query), query->text);
}

hone_program *hone_program_piece(hone_program *program, int choice, const char *value, hone_error *error)
{
    return arena_construct(cut_piece, &(Query){program, choice, value}, error);
}
