/* The loop form whose lanes run along an outer axis. It can print any nest. */
#include <math.h>

#include "codegen/instance.h"

enum { AXIS, PARALLEL };       /* the parameters on a CPU; AXIS counts from the fastest */
enum { LANES = 1, THREADS };   /* and the further ones on CUDA */
enum { BLOCKS_PER_TASK = 64 }; /* at most, on a CPU */

typedef struct {
    const Nest *nest;
    Sym axis; /* the vector axis; NULL if there is no outer one */
    Axes others;
    int lanes;
    Sym extent, blocks;
} Shape;

static Shape shape_of(const Nest *nest, int from_fastest, int lanes)
{
    Shape shape = {nest, .lanes = lanes, .extent = sym_const(1)};
    for (int i = 0; i < nest->outer.count; i++) {
        if (i == nest->outer.count - 1 - from_fastest)
            shape.axis = nest->outer.axes[i];
        else
            shape.others.axes[shape.others.count++] = nest->outer.axes[i];
    }
    if (shape.axis)
        shape.extent = sym_leaf(shape.axis).extent;
    shape.blocks = sym_ceil_div(shape.extent, sym_const(lanes));
    return shape;
}

static bool has_tail(const Shape *shape)
{
    return shape->axis && sym_divisor(shape->extent) % shape->lanes != 0;
}

static Survey survey_of(const Shape *shape)
{
    const Nest *nest = shape->nest;
    /* Without an outer axis nothing would count as being in a loop. */
    AxisSet loops = shape->axis ? axes_set(&nest->outer) | axes_set(&nest->inner) : PARALLEL_AXES;
    Survey survey = nest_survey(nest->arena, nest->pool, nest->stores, loops, shape->axis, shape->lanes);
    survey.steps = fmax(survey.steps, (double)sym_hint(axes_extent(&nest->inner)));
    return survey;
}

static bool is_sensible(const Shape *shape, int from_fastest)
{
    return shape->axis || (from_fastest == 0 && !shape->nest->reduces);
}

static ExprList in_blocks(const Shape *shape)
{
    const Nest *nest = shape->nest;
    if (!shape->axis)
        return nest->stores;
    SymPool *syms = nest->pool->syms;
    Rewrite rewrite = {0};
    rewrite.axes[sym_leaf(shape->axis).number] =
        sym_add(sym_scale(sym_axis(syms, PASS_SLOT, shape->blocks), shape->lanes),
                sym_axis(syms, LANE_SLOT, sym_const(shape->lanes)));
    return exprs_rewrite(nest->arena, nest->pool, nest->stores, &rewrite);
}

static void print_inner_loops(Printer *printer, const Axes *inner, int level, ExprList stores)
{
    if (level == inner->count) {
        print_stores(printer, stores, axes_set(inner), true);
        return;
    }
    print_store_invariants(printer, stores);
    Leaf axis = sym_leaf(inner->axes[level]);
    const char *name = axis_name(printer, axis.number);
    Scope scope = printer_open(printer, AXIS_BIT(axis.number), "for (idx %s = 0; %s < %s; %s++)", name, name,
                               print_index(printer, axis.extent), name);
    print_inner_loops(printer, inner, level + 1, stores);
    printer_close(printer, &scope);
}

/* One block of lanes. In a `tail`, not all of them are in use. */
static void print_block(Printer *printer, const Shape *shape, ExprList stores, bool tail)
{
    printer_bind(printer, AXIS_BIT(LANE_SLOT));
    if (tail) {
        text_line(printer->out, "const int count = min_idx(%d, %s - block * %d);", shape->lanes,
                  print_index(printer, shape->extent), shape->lanes);
        printer->count = "count";
    }
    const Axes *inner = &shape->nest->inner;
    print_stores(printer, stores, axes_set(inner), false);
    print_inner_loops(printer, inner, 0, stores);
}

static bool always(const Problem *problem)
{
    (void)problem;
    return true;
}

/* ---- CPU: a task is a run of blocks ---- */

static int blocks_per_task(const Shape *shape)
{
    return (int)fmax(1, BLOCKS_PER_TASK / fmax(1, survey_of(shape).steps));
}

static double cost_on_cpu(const Problem *problem, const int *values)
{
    Shape shape = shape_of(problem->nest, values[AXIS], problem->machine->lanes);
    if (!is_sensible(&shape, values[AXIS]))
        return INFINITY;
    Survey survey = survey_of(&shape);
    double rows = (double)sym_hint(axes_extent(&shape.others)), blocks = (double)sym_hint(shape.blocks);
    double inner = (double)sym_hint(axes_extent(&shape.nest->inner));
    double seconds = rows * (2e-9 + blocks * fmax(1, inner / 8) * survey_cpu_seconds(&survey, shape.lanes));
    /* Tasks that follow each other should write neighbouring memory. */
    seconds *= 1 + 0.1 * values[AXIS];
    return cpu_kernel_seconds(problem->machine, seconds, rows * ceil(blocks / blocks_per_task(&shape)),
                              values[PARALLEL]);
}

static void print_for_cpu(Instance *instance, const Problem *problem, const int *values)
{
    Shape shape = shape_of(problem->nest, values[AXIS], problem->machine->lanes);
    ExprList stores = in_blocks(&shape);
    int run = blocks_per_task(&shape);
    Sym runs = sym_ceil_div(shape.blocks, sym_const(run));
    Printer *printer = printer_create(instance_source(instance), shape.lanes);
    Scope entry = print_entry(printer, 0);
    Scope task = printer_open(printer, AXIS_BIT(TASK_SLOT), "for (idx task = first; task < end; task++)");
    Sym start = sym_scale(print_task_axes(printer, &shape.others, runs), run);
    print_store_invariants(printer, stores);
    text_line(printer->out, "idx block = %s;", print_index(printer, start));
    Sym whole = shape.axis ? sym_div(shape.extent, sym_const(shape.lanes)) : sym_const(1);
    if (!sym_is(whole, 0)) {
        Scope loop =
            printer_open(printer, AXIS_BIT(PASS_SLOT), "for (const idx stop = %s; block < stop; block++)",
                         print_index(printer, sym_min(sym_offset(start, run), whole)));
        print_block(printer, &shape, stores, false);
        printer_close(printer, &loop);
    }
    if (has_tail(&shape)) {
        Scope last = printer_open(printer, AXIS_BIT(PASS_SLOT), "if (block < %s)",
                                  print_index(printer, sym_min(sym_offset(start, run), shape.blocks)));
        print_block(printer, &shape, stores, true);
        printer_close(printer, &last);
    }
    printer_close(printer, &task);
    printer_close(printer, &entry);
    instance_launch_loops(
        instance, &(Geometry){sym_mul(axes_extent(&shape.others), runs), .threads = !values[PARALLEL]});
}

const Template ACROSS_ON_CPU = {
    "across", NULL,        {PARAMETER("axis", 0, 1, 2, 3), PARAMETER("parallel", 0, 1)},
    always,   cost_on_cpu, print_for_cpu,
};

/* ---- CUDA: a thread does one block ---- */

static double cost_on_cuda(const Problem *problem, const int *values)
{
    Shape shape = shape_of(problem->nest, values[AXIS], values[LANES]);
    if (!is_sensible(&shape, values[AXIS]) || (shape.lanes > 1 && shape.lanes >= 2 * sym_hint(shape.extent)))
        return INFINITY;
    Survey survey = survey_of(&shape);
    double threads = (double)sym_hint(axes_extent(&shape.others)) * (double)sym_hint(shape.blocks);
    double inner = (double)sym_hint(axes_extent(&shape.nest->inner));
    double instructions =
        fmax(1, inner / 8) * survey_gpu_instructions(&survey, shape.lanes) + 8 * shape.others.count;
    return gpu_kernel_seconds(problem->machine, threads, values[THREADS], instructions,
                              1 + survey.steps / 8) *
           (1 + 0.1 * values[AXIS]);
}

static void print_for_cuda(Instance *instance, const Problem *problem, const int *values)
{
    Shape shape = shape_of(problem->nest, values[AXIS], values[LANES]);
    Sym threads = sym_mul(axes_extent(&shape.others), shape.blocks);
    Printer *printer = printer_create(instance_source(instance), shape.lanes);
    Scope entry = print_entry(printer, values[THREADS]);
    text_line(printer->out, "const idx task = (idx)blockIdx.x * %d + (idx)threadIdx.x;", values[THREADS]);
    Scope task = printer_open(printer, AXIS_BIT(TASK_SLOT) | AXIS_BIT(PASS_SLOT), "if (task < %s)",
                              print_index(printer, threads));
    text_line(printer->out, "const idx block = %s;",
              print_index(printer, print_task_axes(printer, &shape.others, shape.blocks)));
    print_block(printer, &shape, in_blocks(&shape), has_tail(&shape));
    printer_close(printer, &task);
    printer_close(printer, &entry);
    instance_launch_loops(
        instance, &(Geometry){sym_ceil_div(threads, sym_const(values[THREADS])), .threads = values[THREADS]});
}

const Template ACROSS_ON_CUDA = {
    "across",
    NULL,
    {PARAMETER("axis", 0, 1, 2, 3), PARAMETER("lanes", 1, 2, 4, 8), PARAMETER("threads", 64, 128, 256, 512)},
    always,
    cost_on_cuda,
    print_for_cuda,
};
