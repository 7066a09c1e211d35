/* From a graph and a plan to a Program. */
#include "runtime/compile.h"

#include <stdlib.h>

#include "codegen/attention.h"
#include "graph/sizes.h"
#include "passes/passes.h"

static Parallelism parallelism_of(const Machine *machine)
{
    if (machine->info.device == HONE_CUDA)
        return (Parallelism){machine->multiprocessors, 256, 16384};
    return (Parallelism){machine->info.threads, machine->lanes, 65536};
}

static bool can_pool(const Kernel *kernel, const void *data)
{
    const Lowered *lowered = data;
    Arena *trial = arena_create(lowered->loops->pool->arena);
    Generator generator = {trial, lowered->loops->pool, lowered->device, &lowered->options, {trial}};
    bool offered = site_create(&generator, kernel)->templates.count > 0;
    arena_destroy(trial);
    return offered;
}

static bool can_attend(const Type *operands, const void *data)
{
    const Lowered *lowered = data;
    return attention_is_offered(lowered->device, lowered->options.matmul_precision == PRECISION_HIGH,
                                operands);
}

Lowered *compile_lower(Arena *arena, const Graph *graph, const Device *device, const Options *options)
{
    Lowered *lowered = NEW(arena, Lowered);
    *lowered = (Lowered){device, *options, pass_copy(arena, graph)};

    graph = pass_simplify(arena, pass_float8_as_bytes(arena, lowered->source));
    if (options->fuse_attention)
        graph = pass_fuse_attention(arena, graph, can_attend, lowered);
    graph = pass_fold_scales(arena, graph);
    graph = pass_split_reductions(arena, graph, parallelism_of(&device->machine));
    lowered->loops = loops_lower(arena, graph);
    lowered->key = loops_digest(arena, lowered->loops);

    lowered->fusion = (Fusion){lowered->loops, &lowered->options, device_rates(device), .can_pool = can_pool,
                               .data = lowered};
    KernelList kernels = fuse_by_default(arena, &lowered->fusion);
    LIST_EACH (kernel, kernels)
        if (kernel_last(*kernel)->constant)
            LIST_PUSH(arena, lowered->at_load, *kernel);
    lowered->regions = regions_find(arena, &lowered->fusion, kernels);
    return lowered;
}

/* ---- Choices ---- */

/* Counts a use of the choice. Its `shown.uses` is 1 if it is new. */
static Choice *use_choice(Compiled *compiled, hone_tier tier, const char *key, const char *summary,
                          bool listed)
{
    key = listed ? key : arena_printf(compiled->arena, "fixed-%s", key); /* which no stored plan mentions */
    void **place = map_place_text(&compiled->choice_of, key);
    if (!*place) {
        Choice choice = {
            {tier, key, summary}, .listed = listed, .planned = plan_get(&compiled->plan, key) != NULL};
        *place = COPY_ARRAY(compiled->arena, &choice, 1);
        LIST_PUSH(compiled->arena, compiled->choices, *place);
    }
    Choice *choice = *place;
    choice->shown.uses++;
    return choice;
}

/* A piece has no host to take its branches, so what is in or just after a cond offers no choice. Nor does
 * what follows an item, if the hints at which a piece would run break a guard. */
static bool can_stand_alone(const Compiled *compiled, const Kernel *kernel)
{
    if (kernel_last(kernel)->epoch && !sizes_hints_are_legal(compiled->lowered->loops->graph))
        return false;
    LIST_EACH (read, kernel->reads)
        if ((*read)->branch)
            return false;
    return !kernel_last(kernel)->constant && !kernel_last(kernel)->branch;
}

static KernelList kernels_for_value(Compiled *compiled, const FusionRegion *region, const char *value)
{
    KernelList kernels;
    const char *reason;
    if (!region_apply(compiled->arena, &compiled->lowered->fusion, region, value, &kernels, &reason))
        fail("the plan's value '%s' does not fit region %s: %s", value, region->key, reason);
    return kernels;
}

static KernelList choose_kernels(Compiled *compiled, const FusionRegion *region)
{
    Arena *arena = compiled->arena;
    if (region->stages.count == 1)
        return region->kernels;
    bool open = compiled->lowered->options.benchmark_fusion;
    LIST_EACH (kernel, region->kernels)
        open &= can_stand_alone(compiled, *kernel);
    const Stage *last = region->stages.items[region->stages.count - 1];
    const char *summary =
        arena_printf(arena, "%d stages to %s", region->stages.count, type_string(arena, last->type));
    Choice *choice = use_choice(compiled, HONE_TIER_REGION, region->key, summary, open);
    const char *amended = plan_get(&compiled->amended, choice->shown.key);
    const char *value = choice->planned ? plan_get(&compiled->plan, choice->shown.key) : amended;
    KernelList kernels = value ? kernels_for_value(compiled, region, value) : region->kernels;
    if (choice->shown.uses == 1) {
        choice->region = region;
        choice->kernels = kernels;
        choice->shown.value = region_value(arena, region, kernels);
        choice->shown.default_value = amended ? amended : region_value(arena, region, region->kernels);
    }
    return kernels;
}

static const Schedule *choose_schedule(Compiled *compiled, const Site *site)
{
    Arena *arena = compiled->arena;
    Choice *choice = use_choice(compiled, HONE_TIER_KERNEL, site->key, site->summary,
                                can_stand_alone(compiled, site->kernel));
    if (choice->shown.uses > 1)
        return choice->schedule;
    choice->site = site;
    choice->schedules = site_schedules(arena, site);
    const char *key = choice->shown.key, *amended = plan_get(&compiled->amended, key);
    const char *value = choice->planned ? plan_get(&compiled->plan, key) : amended;
    choice->schedule = value ? schedule_find(arena, choice->schedules, value) : choice->schedules.items;
    choice->shown.default_value = amended ? amended : schedule_string(arena, choice->schedules.items);
    if (!choice->schedule)
        fail("the plan's value '%s' does not fit kernel %s (%s) on %s; its default is '%s'", value, key,
             site->summary, compiled->lowered->device->machine.info.architecture,
             choice->shown.default_value);
    choice->shown.value = schedule_string(arena, choice->schedule);
    return choice->schedule;
}

StringList compile_candidates(Arena *arena, const Compiled *compiled, const Choice *choice)
{
    if (choice->region)
        return region_candidates(arena, &compiled->lowered->fusion, choice->region, choice->kernels);
    StringList values = {0};
    LIST_EACH (schedule, choice->schedules)
        if (schedule != choice->schedule)
            LIST_PUSH(arena, values, schedule_string(arena, schedule));
    return values;
}

/* ---- Assembly ---- */

static void mark_reads(const Kernel *kernel, bool *read)
{
    LIST_EACH (stage, kernel->reads)
        read[(*stage)->id] = true;
}

static int by_position(const void *a, const void *b)
{
    return kernel_last(*(const Kernel *const *)a)->id - kernel_last(*(const Kernel *const *)b)->id;
}

/* Adds the load-time kernels that the others need, and puts all in order. */
static void complete_kernels(Compiled *compiled)
{
    const Lowered *lowered = compiled->lowered;
    bool *read = NEW_ARRAY(compiled->arena, bool, lowered->loops->stages.count);
    LIST_EACH (kernel, compiled->kernels)
        mark_reads(*kernel, read);
    for (int i = lowered->at_load.count - 1; i >= 0; i--) {
        const Kernel *kernel = lowered->at_load.items[i];
        bool needed = false;
        LIST_EACH (store, kernel->stores)
            needed |= read[store->stage->id];
        if (needed) {
            mark_reads(kernel, read);
            LIST_PUSH(compiled->arena, compiled->kernels, kernel);
        }
    }
    if (compiled->kernels.count)
        qsort(compiled->kernels.items, (size_t)compiled->kernels.count, sizeof(Kernel *), by_position);
}

static bool stores_nothing(const Kernel *kernel)
{
    LIST_EACH (store, kernel->stores)
        if (!sym_is(type_count(store->stage->type), 0))
            return false;
    return true;
}

static void generate_program(Compiled *compiled)
{
    Arena *arena = compiled->arena;
    const Lowered *lowered = compiled->lowered;
    complete_kernels(compiled);
    Generator generator = {arena, lowered->loops->pool, lowered->device, &lowered->options, {arena}};
    LIST_EACH (kernel, compiled->kernels) {
        if (stores_nothing(*kernel))
            continue;
        const Site *site = site_create(&generator, *kernel);
        site_generate(&generator, site, choose_schedule(compiled, site));
    }
    program_assemble(arena, &compiled->program, &generator);
}

static Compiled *compiled_create(Arena *arena, const Lowered *lowered, const Plan *plan, const Plan *amended)
{
    Compiled *compiled = NEW(arena, Compiled);
    *compiled =
        (Compiled){arena, lowered, plan_copy(arena, plan), plan_copy(arena, amended), .choice_of = {arena}};
    return compiled;
}

Compiled *compile_whole(Arena *arena, const Lowered *lowered, const Plan *plan, const Plan *amended)
{
    Compiled *compiled = compiled_create(arena, lowered, plan, amended);
    LIST_EACH (region, lowered->regions) {
        KernelList kernels = choose_kernels(compiled, region);
        LIST_EACH (kernel, kernels)
            LIST_PUSH(arena, compiled->kernels, *kernel);
    }
    const Loops *loops = lowered->loops;
    Program *program = &compiled->program;
    *program = (Program){interface_of_graph(arena, lowered->source), loops->inputs, loops->outputs};
    program->interface.graph = loops->graph; /* the passes may have added guards */
    LIST_EACH (check, loops->checks)
        LIST_PUSH(arena, program->checks, *check);
    generate_program(compiled);
    return compiled;
}

/* ---- Pieces ---- */

/* A piece's tensors have the hinted sizes, and their axes in the order of the stage's layout. */
static void add_ports(Arena *arena, PortList *ports, const char *prefix, StageList stages)
{
    LIST_EACH (each, stages) {
        Type type = (*each)->type;
        Sym *sizes = NEW_ARRAY(arena, Sym, type.rank);
        for (int i = 0; i < type.rank; i++)
            sizes[i] = sym_const(sym_hint(type.sizes[(*each)->order[i]]));
        LIST_PUSH(arena, *ports,
                  (Port){arena_printf(arena, "%s_%d", prefix, ports->count), {type.dtype, type.rank, sizes}});
    }
}

/* What the stages read, but for constants and each other. */
static StageList boundary_of(Arena *arena, StageList stages)
{
    Map seen = {arena};
    StageList boundary = {0};
    LIST_EACH (stage, stages)
        *map_place(&seen, stage, sizeof *stage) = arena;
    LIST_EACH (stage, stages) {
        LIST_EACH (read, (*stage)->reads) {
            void **place = map_place(&seen, read, sizeof *read);
            if (!*place && !(*read)->constant)
                LIST_PUSH(arena, boundary, *read);
            *place = arena;
        }
    }
    return boundary;
}

/* A piece writes all of each output, so a slice is copied out of its concatenation. */
static void add_kernel_alone(Compiled *piece, const Kernel *kernel)
{
    Arena *arena = piece->arena;
    ExprPool *pool = piece->lowered->loops->pool;
    LIST_PUSH(arena, piece->kernels, kernel);
    LIST_EACH (store, kernel->stores) {
        const Stage *output = store->stage;
        if (output->whole) {
            Stage *copy = COPY_ARRAY(arena, output, 1);
            Sym axes[MAX_RANK];
            loops_axes(pool, output->type.sizes, output->type.rank, axes);
            copy->body = store_place(pool, &(Store){output, axes});
            copy->id = output->whole->id;
            copy->whole = NULL;
            LIST_PUSH(arena, piece->kernels, kernel_of_body(arena, pool, copy));
            output = copy;
        }
        LIST_PUSH(arena, piece->program.outputs, output);
    }
}

Compiled *compile_piece(Arena *arena, const Compiled *whole, const Choice *choice, const char *value,
                        const Plan *amended)
{
    Compiled *piece = compiled_create(arena, whole->lowered, &whole->plan, amended);
    Program *program = &piece->program;
    piece->is_piece = true;
    plan_set(&piece->plan, choice->shown.key, value);
    if (choice->region) {
        piece->kernels = kernels_for_value(piece, choice->region, value);
        program->inputs = boundary_of(arena, choice->region->stages);
        program->outputs = region_results(arena, choice->region);
    } else {
        program->inputs = boundary_of(arena, choice->site->kernel->computed);
        add_kernel_alone(piece, choice->site->kernel);
    }
    program->interface.graph = whole->lowered->loops->graph;
    add_ports(arena, &program->interface.inputs, "input", program->inputs);
    add_ports(arena, &program->interface.outputs, "output", program->outputs);
    generate_program(piece);
    return piece;
}
