/* hone.h: training steps. See train.h. */
#include "api/train.h"

#include <string.h>

#include "grad/split.h"
#include "runtime/report.h"

static const char *const PASS_NAMES[PASS_COUNT] = {"forward", "backward"};

/* The pass that first makes one of the step's choices, and the choice's number there. */
typedef struct {
    hone_program *pass;
    int choice;
} Home;

struct Step {
    const Training *training;
    Plan plan;
    Cut cut;
    Split split;
    hone_program *passes[PASS_COUNT];
    LIST(Home) homes; /* by choice; the cut has none */
};

/* ---- Compiling ---- */

static void *dense_data(Arena *arena, const Tensor *tensor)
{
    Tensor dense = tensor_dense(tensor->data, tensor->dtype, tensor->rank, tensor->sizes);
    if (tensor->data &&
        memcmp(dense.strides, tensor->strides, (size_t)tensor->rank * sizeof *dense.strides) != 0) {
        dense = tensor_allocate(arena, tensor->dtype, tensor->rank, tensor->sizes);
        tensor_copy(&dense, tensor);
    }
    return dense.data;
}

static void show_parameters(Arena *arena, const Joint *joint, hone_program *program)
{
    for (int i = 0; i < joint->parameters.count; i++)
        program->inputs.items[joint->model_inputs + i].tensor.data =
            dense_data(arena, &joint->parameters.items[i]->tensor);
}

static void add_choice(hone_program *program, hone_choice choice, Home home)
{
    LIST_PUSH(program->arena, program->choices, choice);
    LIST_PUSH(program->arena, program->step->homes, home);
}

static void add_cut_choice(hone_program *program)
{
    Arena *arena = program->arena;
    const Step *step = program->step;
    const Training *training = step->training;
    add_choice(program,
               (hone_choice){HONE_TIER_GRAPH, training->cut_key, "what the forward pass saves",
                             cut_string(arena, step->cut), cut_string(arena, training->default_cut), 1},
               (Home){0});
}

/* A choice that both passes make is listed once. */
static void add_choices_of_passes(hone_program *program, hone_tier tier)
{
    Map numbers = {program->arena};
    for (int p = 0; p < PASS_COUNT; p++) {
        hone_program *pass = program->step->passes[p];
        for (int i = 0; i < pass->choices.count; i++) {
            hone_choice choice = pass->choices.items[i];
            if (choice.tier != tier)
                continue;
            int **number = (int **)map_place_text(&numbers, choice.key);
            if (*number) {
                program->choices.items[**number].uses += choice.uses;
                continue;
            }
            *number = COPY_ARRAY(program->arena, &program->choices.count, 1);
            add_choice(program, choice, (Home){pass, i});
        }
    }
}

hone_program *step_compile(Arena *arena, hone_target *target, const Training *training, const Plan *plan)
{
    hone_program *program = program_wrap(arena, target, training->joint.graph, NULL);
    Step *step = program->step = NEW(arena, Step);
    *step = (Step){training, plan_copy(arena, plan), training->default_cut};
    const char *planned = plan_get(&step->plan, training->cut_key);
    if (planned)
        step->cut = training_parse_cut(arena, training, planned);
    step->split = split_joint(arena, &training->partitioner, step->cut);
    const Graph *graphs[PASS_COUNT] = {step->split.forward, step->split.backward};
    for (int p = 0; p < PASS_COUNT; p++)
        step->passes[p] = program_compile(arena, target, graphs[p], &training->options, plan);

    program->key = training->key;
    show_parameters(arena, &training->joint, program);
    for (int i = 0; i < step->passes[HONE_FORWARD]->inputs.count; i++)
        step->passes[HONE_FORWARD]->inputs.items[i] = program->inputs.items[i];
    add_cut_choice(program);
    add_choices_of_passes(program, HONE_TIER_REGION);
    add_choices_of_passes(program, HONE_TIER_KERNEL);
    return program;
}

hone_program *hone_program_pass(const hone_program *program, hone_pass pass)
{
    return program->step && (unsigned)pass < PASS_COUNT ? program->step->passes[pass] : NULL;
}

/* ---- Inspecting ---- */

void step_print(Text *text, const hone_program *program, hone_stage stage)
{
    for (int p = 0; p < PASS_COUNT; p++) {
        text_add(text, "%s The %s pass\n\n", stage == HONE_STAGE_SOURCE ? "//" : "#", PASS_NAMES[p]);
        program_print_stage(text, program->step->passes[p], stage);
    }
}

/* The forward pass's outputs live on through the backward pass, and each keeps its own temporaries. */
static void add_facts(Arena *arena, hone_facts *sum, const hone_facts *more)
{
    hone_kernel *kernels = NEW_ARRAY(arena, hone_kernel, sum->kernel_count + more->kernel_count);
    for (int i = 0; i < sum->kernel_count + more->kernel_count; i++)
        kernels[i] = i < sum->kernel_count ? sum->kernels[i] : more->kernels[i - sum->kernel_count];
    sum->kernels = kernels;
    sum->kernel_count += more->kernel_count;
    sum->views += more->views;
    sum->spills += more->spills;
    sum->peak_bytes += more->peak_bytes;
    sum->flops += more->flops;
    sum->tf32 |= more->tf32;
    report_precision(sum, more->precision);
    const char *both = arena_printf(arena, "%s%s", sum->source_digest, more->source_digest);
    sum->source_digest = text_digest(arena, both, strlen(both));
}

hone_facts step_facts(hone_program *program)
{
    const Step *step = program->step;
    hone_facts facts = *program_gather_facts(step->passes[HONE_FORWARD]);
    add_facts(program->arena, &facts, program_gather_facts(step->passes[HONE_BACKWARD]));
    facts.key = program->key;
    facts.planned_choices = 0;
    LIST_EACH (choice, program->choices)
        facts.planned_choices += plan_get(&step->plan, choice->key) != NULL;
    facts.bytes = 0;
    LIST_EACH (input, program->inputs)
        facts.bytes += (double)hone_tensor_bytes(&input->tensor);
    LIST_EACH (output, program->outputs)
        facts.bytes += (double)hone_tensor_bytes(&output->tensor);
    facts.saved = step->split.saved_names;
    facts.saved_count = step->cut.saved.count;
    facts.saved_bytes = (int64_t)step->cut.bytes;
    return facts;
}

StringList step_candidates(hone_program *program, int choice)
{
    const Step *step = program->step;
    Home home = step->homes.items[choice];
    return home.pass ? program_candidates(home.pass, home.choice)
                     : training_candidates(program->arena, step->training, step->cut);
}

/* The cut governs the whole step. */
hone_program *step_piece(Arena *arena, const hone_program *program, int choice, const char *value)
{
    const Step *step = program->step;
    Home home = step->homes.items[choice];
    if (home.pass)
        return program_piece(arena, home.pass, home.choice, value);
    Plan plan = plan_copy(arena, &step->plan);
    plan_set(&plan, step->training->cut_key, value);
    return step_compile(arena, program->target, step->training, &plan);
}

/* ---- Running ---- */

struct StepRunner {
    int input_count, model_outputs, backward_input_count;
    hone_runner *passes[PASS_COUNT];
    hone_tensor *known;        /* the step's inputs, and then the forward pass's outputs */
    const hone_tensor **links; /* where in `known` each input of the backward pass is */
    hone_tensor *backward_inputs;
};

static void link_by_name(Arena *arena, StepRunner *runner, const hone_program *program)
{
    const hone_program *forward = program->step->passes[HONE_FORWARD];
    const hone_program *backward = program->step->passes[HONE_BACKWARD];
    Map places = {arena};
    hone_tensor *place = runner->known;
    LIST_EACH (input, program->inputs)
        *map_place_text(&places, input->name) = place++;
    LIST_EACH (output, forward->outputs)
        *map_place_text(&places, output->name) = place++;
    for (int i = 0; i < backward->inputs.count; i++)
        runner->links[i] = map_find_text(&places, backward->inputs.items[i].name);
}

StepRunner *step_runner_create(Arena *arena, const hone_program *program)
{
    hone_program *const *passes = program->step->passes;
    int linked = passes[HONE_BACKWARD]->inputs.count;
    StepRunner *runner = NEW(arena, StepRunner);
    *runner = (StepRunner){
        program->inputs.count,
        program->step->training->joint.model_outputs,
        linked,
        .known = NEW_ARRAY(arena, hone_tensor, program->inputs.count + passes[HONE_FORWARD]->outputs.count),
        .links = NEW_ARRAY(arena, const hone_tensor *, linked),
        .backward_inputs = NEW_ARRAY(arena, hone_tensor, linked)};
    for (int p = 0; p < PASS_COUNT; p++)
        runner->passes[p] = program_runner(arena, passes[p]);
    link_by_name(arena, runner, program);
    return runner;
}

static void copy_tensors(hone_tensor *to, const hone_tensor *from, int count)
{
    for (int i = 0; i < count; i++)
        to[i] = from[i];
}

bool step_run(StepRunner *runner, const hone_tensor *inputs, hone_tensor *outputs, void *stream,
              hone_error *error)
{
    hone_tensor *forward_outputs = runner->known + runner->input_count;
    copy_tensors(runner->known, inputs, runner->input_count);
    copy_tensors(forward_outputs, outputs, runner->model_outputs);
    if (!hone_run(runner->passes[HONE_FORWARD], inputs, forward_outputs, stream, error))
        return false;
    copy_tensors(outputs, forward_outputs, runner->model_outputs);
    for (int i = 0; i < runner->backward_input_count; i++)
        runner->backward_inputs[i] = *runner->links[i];
    return hone_run(runner->passes[HONE_BACKWARD], runner->backward_inputs, outputs + runner->model_outputs,
                    stream, error);
}
