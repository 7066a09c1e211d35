/* The loop form whose lanes run along an outer axis. It can print any nest. */
#include <math.h>

#include "codegen/instance.h"
#include "codegen/strip.h"

enum { AXIS, PARALLEL, STREAM };        /* the parameters on a CPU; AXIS counts from the fastest */
enum { LANES = 1, THREADS, REGISTERS }; /* and the further ones on CUDA */
enum { BLOCKS_PER_TASK = 64 };          /* at most, on a CPU */
enum { FOLLOWED_STREAMS = 16 };

static bool is_sensible(const Strip *strip, int from_fastest)
{
    return strip->axis || (from_fastest == 0 && !strip->nest->reduces);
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
static void print_block(Printer *printer, const Strip *strip, ExprList stores, bool tail)
{
    printer_bind(printer, AXIS_BIT(LANE_SLOT));
    if (tail)
        strip_print_count(printer, strip);
    const Axes *inner = &strip->nest->inner;
    print_stores(printer, stores, axes_set(inner), false);
    print_inner_loops(printer, inner, 0, stores);
}

static bool always(const Problem *problem)
{
    (void)problem;
    return true;
}

/* ---- CPU: a task is a run of blocks ---- */

static int blocks_per_task(const Strip *strip)
{
    return (int)fmax(1, BLOCKS_PER_TASK / fmax(1, strip_survey(strip).steps));
}

static double cost_on_cpu(const Problem *problem, const int *values)
{
    Strip strip = strip_create(problem->nest, values[AXIS], problem->machine->lanes);
    if (!is_sensible(&strip, values[AXIS]))
        return INFINITY;
    /* Tasks that follow each other should write neighbouring memory. */
    double seconds =
        strip_cpu_seconds(&strip) * (1 + 0.1 * values[AXIS]) * streaming_factor(problem, values[STREAM]);
    /* A long reduction takes one cache line from each of many places, which no prefetcher foresees. */
    Survey survey = strip_survey(&strip);
    double blocks = (double)sym_hint(strip.blocks);
    if (survey.steps > FOLLOWED_STREAMS && blocks > 1)
        seconds *= 2;
    return cpu_kernel_seconds(problem->machine, seconds,
                              axes_hint(&strip.others) * ceil(blocks / blocks_per_task(&strip)),
                              values[PARALLEL]);
}

static void print_for_cpu(Instance *instance, const Problem *problem, const int *values)
{
    Strip strip = strip_create(problem->nest, values[AXIS], problem->machine->lanes);
    ExprList stores = strip_rewrite(&strip, problem->nest->stores);
    int run = blocks_per_task(&strip);
    Sym runs = sym_ceil_div(strip.blocks, sym_const(run));
    Printer *printer = printer_create(instance_source(instance), strip.lanes);
    Scope entry = print_cpu_entry(printer, values[STREAM]);
    Scope task = printer_open(printer, AXIS_BIT(TASK_SLOT), "for (idx task = first; task < end; task++)");
    Sym start = sym_scale(print_task_axes(printer, &strip.others, runs), run);
    print_store_invariants(printer, stores);
    text_line(printer->out, "idx block = %s;", print_index(printer, start));
    Sym whole = strip.axis ? sym_div(strip.extent, sym_const(strip.lanes)) : sym_const(1);
    if (!sym_is(whole, 0)) {
        Scope loop =
            printer_open(printer, AXIS_BIT(PASS_SLOT), "for (const idx stop = %s; block < stop; block++)",
                         print_index(printer, sym_min(sym_offset(start, run), whole)));
        print_block(printer, &strip, stores, false);
        printer_close(printer, &loop);
    }
    if (strip_has_tail(&strip)) {
        Scope last = printer_open(printer, AXIS_BIT(PASS_SLOT), "if (block < %s)",
                                  print_index(printer, sym_min(sym_offset(start, run), strip.blocks)));
        print_block(printer, &strip, stores, true);
        printer_close(printer, &last);
    }
    printer_close(printer, &task);
    print_cpu_exit(printer, &entry);
    instance_launch_loops(
        instance, &(Geometry){sym_mul(axes_extent(&strip.others), runs), .threads = !values[PARALLEL]});
}

const Template ACROSS_ON_CPU = {
    "across",
    NULL,
    {PARAMETER("axis", 0, 1, 2, 3), PARAMETER("parallel", 0, 1), PARAMETER("stream", 0, 1)},
    always,
    cost_on_cpu,
    print_for_cpu,
};

/* ---- CUDA: a thread does one block ---- */

static double cost_on_cuda(const Problem *problem, const int *values)
{
    Strip strip = strip_create(problem->nest, values[AXIS], values[LANES]);
    if (!is_sensible(&strip, values[AXIS]) || (strip.lanes > 1 && strip.lanes >= 2 * sym_hint(strip.extent)))
        return INFINITY;
    Survey survey = strip_survey(&strip);
    double threads = axes_hint(&strip.others) * (double)sym_hint(strip.blocks);
    double inner = axes_hint(&strip.nest->inner);
    double instructions =
        fmax(1, inner / 8) * survey_gpu_instructions(&survey, strip.lanes) + 8 * strip.others.count;
    return gpu_kernel_seconds(problem->machine, threads, values[THREADS], instructions, 1 + survey.steps / 16,
                              0) *
           (1 + 0.1 * values[AXIS]) *
           register_cap_factor(values[REGISTERS], values[THREADS],
                               strip.lanes * (survey.runs + survey.scattered));
}

static void print_for_cuda(Instance *instance, const Problem *problem, const int *values)
{
    Strip strip = strip_create(problem->nest, values[AXIS], values[LANES]);
    Sym threads = sym_mul(axes_extent(&strip.others), strip.blocks);
    Printer *printer = printer_create(instance_source(instance), strip.lanes);
    Scope entry = print_cuda_entry(printer, values[THREADS], values[REGISTERS]);
    text_line(printer->out, "const idx task = (idx)blockIdx.x * %d + (idx)threadIdx.x;", values[THREADS]);
    Scope task = printer_open(printer, AXIS_BIT(TASK_SLOT) | AXIS_BIT(PASS_SLOT), "if (task < %s)",
                              print_index(printer, threads));
    text_line(printer->out, "const idx block = %s;",
              print_index(printer, print_task_axes(printer, &strip.others, strip.blocks)));
    print_block(printer, &strip, strip_rewrite(&strip, problem->nest->stores), strip_has_tail(&strip));
    printer_close(printer, &task);
    printer_close(printer, &entry);
    instance_launch_loops(
        instance, &(Geometry){sym_ceil_div(threads, sym_const(values[THREADS])), .threads = values[THREADS]});
}

const Template ACROSS_ON_CUDA = {
    "across",
    NULL,
    {PARAMETER("axis", 0, 1, 2, 3), PARAMETER("lanes", 1, 2, 4, 8), PARAMETER("threads", 64, 128, 256, 512),
     REGISTER_CAPS},
    always,
    cost_on_cuda,
    print_for_cuda,
};
