/* The CPU loop form for long reductions down columns. A task is a band of neighbouring blocks, and each step
 * of a reduction visits the whole band, so memory is read in long runs. What a block keeps from one step to
 * the next waits in an array with a place for each block. */
#include <math.h>

#include "codegen/instance.h"
#include "codegen/strip.h"

enum { WIDTH, PARALLEL, STREAM }; /* WIDTH is the blocks in a band */
enum { LEAST_STEPS = 16, MAX_HELD_VECTORS = 2048 };

static const AxisSet BLOCK_AXES = AXIS_BIT(PASS_SLOT) | AXIS_BIT(LANE_SLOT);

typedef struct {
    const Expr *value;
    const char *name;
} Held;

typedef struct {
    Printer *printer;
    Strip strip;
    int width;
    LIST(Held) held;
    Map seen;
} Band;

static Scope open_blocks(Band *band)
{
    Printer *printer = band->printer;
    Scope scope = printer_open(printer, BLOCK_AXES, "for (idx at = 0; at < width; at++)");
    text_line(printer->out, "const idx block = left + at;");
    strip_print_count(printer, &band->strip);
    LIST_EACH (held, band->held)
        printer_name(printer, held->value, held->name);
    return scope;
}

/* Opens one loop over the steps [first, end) of the axes. */
static Scope open_steps(Band *band, const Axes *axes, const char *first, const char *end)
{
    Scope scope = printer_open(band->printer, AXIS_BIT(TASK_SLOT), "for (idx task = %s; task < %s; task++)",
                               first, end);
    print_task_axes(band->printer, axes, sym_const(1));
    return scope;
}

/* Returns the current block's place in a new array. */
static const char *declare(Band *band, DType dtype)
{
    const char *name = printer_fresh_name(band->printer, "band");
    text_line(band->printer->out, "%s %s[%d];", vector_type(band->printer, dtype), name, band->width);
    return arena_printf(band->printer->arena, "%s[at]", name);
}

static Accumulator start_accumulators(Band *band, const Expr *reduce)
{
    Accumulator all = {reduce};
    for (int i = 0; i < reduce->arg_count; i++)
        all.names[i] = declare(band, reduce->args[i]->dtype);
    Scope blocks = open_blocks(band);
    Accumulator one = accumulator_start(band->printer, reduce);
    for (int i = 0; i < reduce->arg_count; i++)
        text_line(band->printer->out, "%s = %s;", all.names[i], one.names[i]);
    printer_close(band->printer, &blocks);
    return all;
}

static void merge_accumulators(Band *band, const Accumulator *into, const Accumulator *from)
{
    Scope blocks = open_blocks(band);
    accumulator_merge(band->printer, into, from);
    printer_close(band->printer, &blocks);
}

static void print_steps(Band *band, const Accumulator *into, const Axes *axes, const char *first,
                        const char *end)
{
    Printer *printer = band->printer;
    Scope steps = open_steps(band, axes, first, end), blocks = open_blocks(band);
    const char *values[MAX_TUPLE] = {0};
    for (int i = 0; i < into->reduce->arg_count; i++)
        values[i] = print_value(printer, into->reduce->args[i]);
    accumulator_add(printer, into, values);
    printer_close(printer, &blocks);
    printer_close(printer, &steps);
}

static void print_steps_in_parts(Band *band, const Accumulator *into, const Axes *axes, const char *end)
{
    Printer *printer = band->printer;
    Accumulator total =
        start_accumulators(band, reduction_of_parts(printer, into->reduce, axes_extent(axes)));
    Scope parts = printer_open(printer, 0, "for (idx start = 0; start < %s; start += %d)", end, SUM_PART);
    Accumulator part = start_accumulators(band, into->reduce);
    print_steps(band, &part, axes, "start",
                arena_printf(printer->arena, "min_idx(%s, start + %d)", end, SUM_PART));
    merge_accumulators(band, &total, &part);
    printer_close(printer, &parts);
    merge_accumulators(band, into, &total);
}

static void hold_reduction(Band *band, const Expr *reduce)
{
    Printer *printer = band->printer;
    Axes axes = {0};
    LIST_EACH (axis, reduce->syms)
        axes.axes[axes.count++] = *axis;
    Accumulator all = start_accumulators(band, reduce);
    const char *end = print_index(printer, axes_extent(&axes));
    if (accumulates_error(reduce, axes_extent(&axes)))
        print_steps_in_parts(band, &all, &axes, end);
    else
        print_steps(band, &all, &axes, "0", end);
    for (int i = 0; i < reduce->arg_count; i++) {
        const Expr *member =
            expr_reduce(printer->source->pool, (Reducer)reduce->op, i, reduce->syms, reduce->args);
        LIST_PUSH(printer->arena, band->held, (Held){member, all.names[i]});
    }
}

static bool is_held(const Band *band, const Expr *x)
{
    LIST_EACH (held, band->held)
        if (held->value == x)
            return true;
    return false;
}

/* Computes, for the whole band, the reductions under `x` and the parts of it that a loop would repeat.
 * `in_loop` says whether its user runs in each step of one. */
static void hold_invariants(Band *band, const Expr *x, bool in_loop)
{
    Printer *printer = band->printer;
    const uint64_t key[] = {(uintptr_t)x, in_loop};
    void **seen = map_place(&band->seen, key, sizeof key);
    if (*seen || is_held(band, x))
        return;
    *seen = band;
    if (!(x->axes & ~printer->bound)) {
        print_value(printer, x);
        return;
    }
    bool invariant = !(x->axes & ~(printer->bound | BLOCK_AXES));
    for (int i = 0; i < x->arg_count; i++)
        hold_invariants(band, x->args[i], !invariant || x->kind == EXPR_REDUCE);
    if (invariant && x->kind == EXPR_REDUCE) {
        hold_reduction(band, x);
    } else if (invariant && in_loop && x->kind == EXPR_MAP) {
        Held held = {x, declare(band, x->dtype)};
        Scope blocks = open_blocks(band);
        text_line(printer->out, "%s = %s;", held.name, print_value(printer, x));
        printer_close(printer, &blocks);
        LIST_PUSH(printer->arena, band->held, held);
    }
}

static void print_band(Band *band)
{
    Printer *printer = band->printer;
    const Axes *inner = &band->strip.nest->inner;
    ExprList stores = strip_rewrite(&band->strip, band->strip.nest->stores);
    for (int i = 1; i < stores.count; i += 2)
        hold_invariants(band, stores.items[i], false);
    Scope blocks = open_blocks(band);
    print_stores(printer, stores, axes_set(inner), false);
    printer_close(printer, &blocks);
    if (!inner->count)
        return;
    Scope steps = open_steps(band, inner, "0", print_index(printer, axes_extent(inner)));
    blocks = open_blocks(band);
    print_stores(printer, stores, axes_set(inner), true);
    printer_close(printer, &blocks);
    printer_close(printer, &steps);
}

static bool applies(const Problem *problem)
{
    Strip strip = strip_create(problem->nest, 0, problem->machine->lanes);
    Survey survey = strip_survey(&strip);
    return sym_hint(strip.blocks) > 1 && survey.steps > LEAST_STEPS && survey.scattered < survey.runs;
}

/* The arrays are on the stack, and a reduction has up to four. */
static bool fits_stack(const Nest *nest, int width)
{
    int vectors = 0;
    ExprList nodes = expr_collect(nest->arena, nest->stores.items, nest->stores.count);
    LIST_EACH (node, nodes)
        vectors += (*node)->kind == EXPR_REDUCE ? 4 * width : 0;
    return vectors <= MAX_HELD_VECTORS;
}

static double cost(const Problem *problem, const int *values)
{
    Strip strip = strip_create(problem->nest, 0, problem->machine->lanes);
    double blocks = (double)sym_hint(strip.blocks), bands = ceil(blocks / values[WIDTH]);
    if (values[WIDTH] >= 2 * blocks || !fits_stack(problem->nest, values[WIDTH]))
        return INFINITY;
    double seconds =
        strip_cpu_seconds(&strip) * (1.2 + 1.5 * bands / blocks) * streaming_factor(problem, values[STREAM]);
    return cpu_kernel_seconds(problem->machine, seconds, axes_hint(&strip.others) * bands, values[PARALLEL]);
}

static void print(Instance *instance, const Problem *problem, const int *values)
{
    Printer *printer = printer_create(instance_source(instance), problem->machine->lanes);
    Band band = {printer, strip_create(problem->nest, 0, printer->lanes), values[WIDTH],
                 .seen = {printer->arena}};
    Sym bands = sym_ceil_div(band.strip.blocks, sym_const(band.width));
    Scope entry = print_cpu_entry(printer, values[STREAM]);
    Scope task = printer_open(printer, AXIS_BIT(TASK_SLOT), "for (idx task = first; task < end; task++)");
    Sym left = sym_scale(print_task_axes(printer, &band.strip.others, bands), band.width);
    text_line(printer->out, "const idx left = %s;", print_index(printer, left));
    text_line(printer->out, "const idx width = %s;",
              print_index(printer, sym_min(sym_const(band.width), sym_sub(band.strip.blocks, left))));
    print_band(&band);
    printer_close(printer, &task);
    print_cpu_exit(printer, &entry);
    instance_launch_loops(
        instance, &(Geometry){sym_mul(axes_extent(&band.strip.others), bands), .threads = !values[PARALLEL]});
}

const Template COLUMNS_ON_CPU = {
    "columns",
    NULL,
    {PARAMETER("width", 2, 4, 8, 16, 32, 64), PARAMETER("parallel", 0, 1), PARAMETER("stream", 0, 1)},
    applies,
    cost,
    print,
};
