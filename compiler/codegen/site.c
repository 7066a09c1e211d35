/* Finds the templates that suit a kernel, and enumerates their schedules. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "codegen/instance.h"
#include "codegen/ordered.h"
#include "graph/primitives.h"

Rates device_rates(const Device *device)
{
    const Machine *machine = &device->machine;
    if (machine->info.device == HONE_CUDA)
        return (Rates){1.5e-6,
                       20e9 * machine->multiprocessors,
                       200e9 * machine->multiprocessors,
                       machine->multiprocessors,
                       512,
                       4};
    int threads = machine->info.threads;
    return (Rates){0.3e-6, 30e9 * threads, 5e9 * machine->lanes * threads, threads, machine->lanes, 1};
}

bool product_may_use_tf32(const Device *device, const Options *options, const Stage *product)
{
    int64_t precision = product->node->op == OP_CONV ? options->conv_precision : options->matmul_precision;
    return device->machine.info.device == HONE_CUDA && product->operands[0].type.dtype == HONE_F32 &&
           precision == PRECISION_HIGH && !primitive_of(product->node->op)->is_ordered;
}

static void offer(Generator *generator, Site *site, const Template *template)
{
    if (template->attends != (site->problem.op == OP_ATTENTION))
        return;
    if ((template->pools || !site->problem.pooling) && template->applies(&site->problem))
        LIST_PUSH(generator->arena, site->templates, template);
}

static void offer_templates(Generator *generator, Site *site)
{
    const Kernel *kernel = site->kernel;
    Problem *problem = &site->problem;
    problem->op = kernel->product->node->op;
    problem->at = &kernel->product->node->at;
    problem->tf32 = site->tf32;
    problem->pooling = kernel->pooling;
    problem->convolved = kernel->product->type.sizes;
    for (int i = 0; i < kernel->product->node->operand_count; i++)
        problem->operands[i] = operand_of_array(generator->arena, kernel->operands[i]);
    problem->result = operand_of_epilogue(generator->arena, generator->pool, kernel);
    if (primitive_of(problem->op)->is_ordered) {
        offer(generator, site, ordered_template(problem));
        return;
    }
    int count;
    const Template *const *templates = generator->device->backend->templates(&count);
    for (int i = 0; i < count; i++)
        offer(generator, site, templates[i]);
    if (site->templates.count && site_schedules(generator->arena, site).count == 0)
        site->templates.count = 0;
}

/* A constant operand is packed first, with a convolution's output channels last, as its result has them. */
static ExprList stores_with_product_expanded(Generator *generator, Site *site)
{
    const Kernel *kernel = site->kernel;
    Array operands[2] = {kernel->operands[0], kernel->operands[1]};
    for (int i = 0; i < 2; i++) {
        if (!array_is_constant(generator->arena, operands[i]))
            continue;
        int rank = operands[i].type.rank, order[MAX_RANK];
        for (int axis = 0; axis < rank; axis++)
            order[axis] = kernel->product->node->op == OP_CONV ? (axis + 1) % rank : axis;
        LIST_PUSH(generator->arena, site->preparations, copy_kernel(generator, &operands[i], order));
    }
    const Expr *sums =
        loops_expand_product(generator->pool, kernel->product->node, kernel->product->type, operands);
    return epilogue_stores(generator->arena, generator->pool, kernel, sums);
}

static void offer_loop_forms(Generator *generator, Site *site)
{
    const Kernel *kernel = site->kernel;
    ExprList stores = kernel->product ? stores_with_product_expanded(generator, site)
                                      : store_pairs(generator->arena, generator->pool, kernel);
    Nest *nest =
        nest_create(generator->arena, generator->pool, kernel->rank, kernel->sizes, kernel->outer, stores);
    nest->scales_blocks = generator->options->dynamic_scale_rblock;
    site->problem.nest = nest;
    bool cuda = generator->device->machine.info.device == HONE_CUDA;
    offer(generator, site, cuda ? &ACROSS_ON_CUDA : &ACROSS_ON_CPU);
    offer(generator, site, cuda ? &ROWS_ON_CUDA : &ROWS_ON_CPU);
    if (!cuda)
        offer(generator, site, nest->reduces ? &COLUMNS_ON_CPU : &TILES_ON_CPU);
}

static const char *summary_of(Arena *arena, const Kernel *kernel)
{
    if (kernel->product && primitive_of(kernel->product->node->op)->is_ordered)
        return arena_printf(arena, "%s %s", primitive_of(kernel->product->node->op)->name,
                            type_string(arena, kernel->product->type));
    if (kernel->product)
        return arena_printf(arena, "%s %s by %s to %s", primitive_of(kernel->product->node->op)->name,
                            type_string(arena, kernel->operands[0].type),
                            type_string(arena, kernel->operands[1].type),
                            type_string(arena, kernel_last(kernel)->type));
    bool reduces = false;
    LIST_EACH (stage, kernel->computed)
        reduces |= stage_reduces(*stage);
    return arena_printf(arena, "%s to %s", reduces ? "reduce" : "map",
                        type_string(arena, kernel_last(kernel)->type));
}

Site *site_create(Generator *generator, const Kernel *kernel)
{
    Site *site = NEW(generator->arena, Site);
    site->kernel = kernel;
    site->summary = summary_of(generator->arena, kernel);
    site->tf32 =
        kernel->product && product_may_use_tf32(generator->device, generator->options, kernel->product);
    site->problem = (Problem){&generator->device->machine, generator->pool->syms};

    Describer *describer = describer_create(arena_create(generator->arena));
    text_line(&describer->text, "kernel 1%s", site->tf32 ? " tf32" : "");
    kernel_describe(describer, generator->pool, kernel);
    site->key = describer_digest(describer, generator->arena);
    arena_destroy(describer->text.arena);

    if (kernel->product)
        offer_templates(generator, site);
    if (!site->templates.count && site->problem.op == OP_ATTENTION)
        fail("no template takes %s here: use aten.scaled_dot_product_attention", site->summary);
    if (!site->templates.count && !kernel->pooling)
        offer_loop_forms(generator, site);
    return site;
}

/* ---- Schedules ---- */

static int parameter_count(const Template *template)
{
    int count = 0;
    while (count < MAX_PARAMETERS && template->parameters[count].name)
        count++;
    return count;
}

static void enumerate(Arena *arena, const Site *site, Schedule *schedule, int parameter, ScheduleList *list)
{
    const Template *template = schedule->template;
    if (parameter == parameter_count(template)) {
        schedule->seconds = template->cost(&site->problem, schedule->values);
        if (isfinite(schedule->seconds))
            LIST_PUSH(arena, *list, *schedule);
        return;
    }
    for (int i = 0; i < template->parameters[parameter].count; i++) {
        schedule->values[parameter] = template->parameters[parameter].values[i];
        enumerate(arena, site, schedule, parameter + 1, list);
    }
}

static int by_cost(const void *a, const void *b)
{
    const Schedule *x = a, *y = b;
    if (x->seconds != y->seconds)
        return x->seconds < y->seconds ? -1 : 1;
    int order = strcmp(x->template->name, y->template->name);
    for (int i = 0; i < MAX_PARAMETERS && !order; i++)
        order = (x->values[i] > y->values[i]) - (x->values[i] < y->values[i]);
    return order;
}

ScheduleList site_schedules(Arena *arena, const Site *site)
{
    ScheduleList list = {0};
    LIST_EACH (template, site->templates)
        enumerate(arena, site, &(Schedule){*template}, 0, &list);
    if (list.count)
        qsort(list.items, (size_t)list.count, sizeof *list.items, by_cost);
    return list;
}

const char *schedule_string(Arena *arena, const Schedule *schedule)
{
    Text text = {arena};
    text_add(&text, "%s", schedule->template->name);
    for (int i = 0; i < parameter_count(schedule->template); i++)
        text_add(&text, " %s=%d", schedule->template->parameters[i].name, schedule->values[i]);
    return text_string(&text);
}

static bool agrees(Arena *arena, const Schedule *schedule, const char *text)
{
    const char *own = arena_printf(arena, " %s ", schedule_string(arena, schedule));
    char *words = arena_printf(arena, "%s", text), *rest;
    const char *name = strtok_r(words, " \t", &rest);
    if (!name || strcmp(name, schedule->template->name) != 0)
        return false;
    for (const char *word; (word = strtok_r(NULL, " \t", &rest));)
        if (!strstr(own, arena_printf(arena, " %s ", word)))
            return false;
    return true;
}

const Schedule *schedule_find(Arena *arena, ScheduleList schedules, const char *text)
{
    Arena *work = arena_create(arena);
    int i = 0;
    while (i < schedules.count && !agrees(work, &schedules.items[i], text))
        i++;
    arena_destroy(work);
    return i < schedules.count ? &schedules.items[i] : NULL;
}
