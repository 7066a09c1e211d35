/* The cost model of the loop forms. It has only to rank one kernel's schedules. */
#include <math.h>

#include "codegen/nest.h"

enum { ADDRESS_REGISTERS = 16 }; /* what a GPU thread needs beyond its values */

typedef struct {
    Map seen;
    AxisSet loops;
    int slot, lanes;
    Sym split[AXIS_SLOTS], first[AXIS_SLOTS]; /* the axis as blocks of lanes; and as their first lanes */
    Survey survey;
} Surveyor;

static void survey_access(Surveyor *surveyor, const Expr *load, double trips)
{
    Survey *survey = &surveyor->survey;
    Sym address = stage_address(load->stage, load->syms.items);
    bool moves = surveyor->slot >= 0 && sym_axes(address) & AXIS_BIT(surveyor->slot);
    bool by_data = false;
    for (int i = 0; moves && i < load->arg_count; i++)
        by_data |= (load->args[i]->axes & AXIS_BIT(surveyor->slot)) != 0;
    if (moves &&
        (by_data || sym_stride(sym_substitute(address, surveyor->split), LANE_SLOT) != sym_const(1))) {
        survey->scattered += trips;
        return;
    }
    survey->runs += trips;
    if (!moves)
        return;
    int bytes = dtype_bytes(load->dtype);
    survey->narrowest = MIN(survey->narrowest, bytes);
    if (sym_divisor(sym_substitute(address, surveyor->first)) % MIN(surveyor->lanes, 16 / bytes))
        survey->misaligned += trips;
}

static void survey_node(Surveyor *surveyor, const Expr *x, AxisSet loops, double trips)
{
    void **place = map_place(&surveyor->seen, &x, sizeof x);
    if (*place || !(x->axes & loops))
        return;
    *place = surveyor;
    if (!(x->axes & loops & ~surveyor->loops))
        trips = 1;
    if (x->kind == EXPR_REDUCE) {
        trips *= expr_trips(x);
        surveyor->survey.steps = fmax(surveyor->survey.steps, trips);
        LIST_EACH (axis, x->syms)
            loops |= sym_axes(*axis);
    }
    if (x->kind == EXPR_LOAD)
        survey_access(surveyor, x, trips);
    else
        surveyor->survey.operations += trips * (x->kind == EXPR_MAP ? scalar_info((ScalarOp)x->op)->cost : 2);
    for (int i = 0; i < x->arg_count; i++)
        survey_node(surveyor, x->args[i], loops, trips);
}

Survey nest_survey(Arena *arena, ExprPool *pool, ExprList roots, AxisSet loops, Sym axis, int lanes)
{
    Surveyor surveyor = {
        {arena_create(arena)}, loops, -1, lanes, .survey = {.operations = 2, .narrowest = 8}};
    if (axis) {
        /* Single lanes of neighbouring GPU threads must be adjacent too, so look at two at least. */
        int width = MAX(lanes, 2);
        Leaf leaf = sym_leaf(axis);
        Sym block = sym_axis(pool->syms, PASS_SLOT, sym_ceil_div(leaf.extent, sym_const(width)));
        surveyor.slot = leaf.number;
        surveyor.first[leaf.number] = sym_scale(block, width);
        surveyor.split[leaf.number] =
            sym_add(surveyor.first[leaf.number], sym_axis(pool->syms, LANE_SLOT, sym_const(width)));
    }
    LIST_EACH (root, roots)
        survey_node(&surveyor, *root, loops, 1);
    arena_destroy(surveyor.seen.arena);
    return surveyor.survey;
}

double survey_cpu_seconds(const Survey *survey, int lanes)
{
    const double cycle = 0.3e-9;
    return cycle * (0.5 * survey->operations + 2 * survey->runs + (20 + 2 * lanes) * survey->scattered);
}

double survey_gpu_instructions(const Survey *survey, int lanes)
{
    double pieces = fmax(1, lanes * survey->narrowest / 16.0); /* a wider vector leaves gaps in each access */
    /* A scattered access takes a clock for each thread, in which 128 other instructions would issue. */
    return 12 + lanes * survey->operations + 10 * survey->runs * pieces * pieces +
           14.0 * lanes * survey->misaligned + 128.0 * lanes * survey->scattered;
}

double cpu_kernel_seconds(const Machine *machine, double core_seconds, double tasks, bool parallel)
{
    const double wake = 1.5e-6;
    if (!parallel)
        return core_seconds;
    if (machine->info.threads == 1 || tasks <= 1)
        return INFINITY; /* the same as running alone */
    return wake + core_seconds * ceil(tasks / machine->info.threads) / tasks;
}

double gpu_kernel_seconds(const Machine *machine, double threads, int block, double instructions,
                          double waits, double values)
{
    const double cycle = 0.6e-9, memory_latency = 0.5e-6, block_start = 2e-9;
    double blocks =
        ceil(ceil(threads / block) / machine->multiprocessors); /* on the busiest multiprocessor */
    double registers = fmax(32, values + ADDRESS_REGISTERS);
    double resident = fmin(blocks, fmin(32, floor(REGISTER_FILE / registers / block)));
    double issue = blocks * block * instructions * cycle / 128;
    double latency = ceil(blocks / fmax(resident, 1)) * (waits * memory_latency + 2 * instructions * cycle);
    return hypot(issue, latency) + blocks * block_start;
}

/* Streaming spares the read of each line that is written, and leaves nothing in the cache for the next
 * kernel. */
double streaming_factor(const Problem *problem, bool streams)
{
    const Nest *nest = problem->nest;
    double cache = (double)problem->machine->l3_bytes;
    if (!streams)
        return 1;
    if (nest->bytes_written < LEAST_STREAMED_BYTES)
        return INFINITY;
    return nest->bytes_written >= cache / 4 && nest->bytes_read + nest->bytes_written >= cache ? 0.8 : 1.1;
}

/* A cap lets more threads be resident and may make each spill, so only a measurement can favour it. */
double register_cap_factor(int registers, int threads, double values)
{
    if (!registers)
        return 1;
    return registers * threads < REGISTER_FILE && values + ADDRESS_REGISTERS > registers ? 1.25 : INFINITY;
}
