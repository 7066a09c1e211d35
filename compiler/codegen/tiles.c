/* The CPU loop form for transposing. Lanes run along the fastest outer axis, as in across. Loads that are
 * contiguous along a second axis are made along that one, a square tile at a time, and turned in registers.
 */
#include <math.h>

#include "codegen/instance.h"
#include "codegen/strip.h"

enum { AXIS, PARALLEL, STREAM }; /* AXIS is the second one, counted from the fastest */
enum { TILES_PER_TASK = 16, MAX_TURNED_LOADS = 8 };

typedef struct {
    Strip along, down; /* by the first axis, and by the second */
    Axes others;
    ExprList turned; /* the loads */
} Tiling;

static bool is_contiguous(const Strip *strip, const Expr *load)
{
    Survey survey = nest_survey(strip->nest->arena, strip->nest->pool, (ExprList){&load, 1, 1}, PARALLEL_AXES,
                                strip->axis, strip->lanes);
    return load->axes & sym_axes(strip->axis) && survey.scattered == 0;
}

static Tiling tiling_of(const Nest *nest, int second, int lanes)
{
    Tiling tiling = {strip_create(nest, 0, lanes), strip_create(nest, second, lanes)};
    if (!tiling.down.axis)
        return tiling;
    tiling.others = tiling.down.others;
    tiling.others.count--;
    ExprList values = {0};
    for (int i = 1; i < nest->stores.count; i += 2)
        LIST_PUSH(nest->arena, values, nest->stores.items[i]);
    ExprList nodes = expr_collect(nest->arena, values.items, values.count);
    LIST_EACH (node, nodes)
        if ((*node)->kind == EXPR_LOAD && !(*node)->arg_count &&
            (*node)->axes & sym_axes(tiling.along.axis) && !is_contiguous(&tiling.along, *node) &&
            is_contiguous(&tiling.down, *node))
            LIST_PUSH(nest->arena, tiling.turned, *node);
    return tiling;
}

static bool applies(const Problem *problem)
{
    const Nest *nest = problem->nest;
    if (nest->reduces || nest->inner.count || nest->outer.count < 2)
        return false;
    Strip strip = strip_create(nest, 0, problem->machine->lanes);
    return strip_survey(&strip).scattered > 0;
}

static Sym runs_of(const Tiling *tiling)
{
    return sym_ceil_div(tiling->along.blocks, sym_const(TILES_PER_TASK));
}

static Sym tasks_of(const Tiling *tiling)
{
    return sym_mul(axes_extent(&tiling->others), sym_mul(tiling->down.blocks, runs_of(tiling)));
}

static double cost(const Problem *problem, const int *values)
{
    int lanes = problem->machine->lanes;
    Tiling tiling = tiling_of(problem->nest, values[AXIS], lanes);
    if (!tiling.turned.count || tiling.turned.count > MAX_TURNED_LOADS)
        return INFINITY;
    Survey row = strip_survey(&tiling.along);
    row.scattered -= tiling.turned.count;
    row.runs +=
        2 * sym_hint(tiling.along.extent) < lanes ? 2 : 0; /* short stores overlap, and wait for each other */
    Survey turning = {.operations = 2 * lanes * log2(lanes), .runs = lanes};
    double per_block =
        (double)sym_hint(tiling.down.extent) * survey_cpu_seconds(&row, lanes) +
        (double)sym_hint(tiling.down.blocks) * tiling.turned.count * survey_cpu_seconds(&turning, lanes);
    double seconds = axes_hint(&tiling.others) * (double)sym_hint(tiling.along.blocks) * per_block;
    return cpu_kernel_seconds(problem->machine, seconds * streaming_factor(problem, values[STREAM]),
                              (double)sym_hint(tasks_of(&tiling)), values[PARALLEL]);
}

/* Opens a loop over the lines of a tile, with lanes along `vector` and each line at a place on `scalar`. */
static Scope open_lines(Printer *printer, const Strip *vector, const char *vector_block, const Strip *scalar,
                        const char *scalar_block)
{
    const char *place = arena_printf(printer->arena, "%s * %d + line", scalar_block, scalar->lanes);
    const char *test = strip_has_tail(scalar) ? arena_printf(printer->arena, " if (%s < %s)", place,
                                                             print_index(printer, scalar->extent))
                                              : "";
    Scope scope = printer_open(printer, sym_axes(scalar->axis) | AXIS_BIT(PASS_SLOT) | AXIS_BIT(LANE_SLOT),
                               "for (int line = 0; line < %d; line++)%s", scalar->lanes, test);
    text_line(printer->out, "const idx block = %s, %s = %s;", vector_block,
              axis_name(printer, sym_leaf(scalar->axis).number), place);
    strip_print_count(printer, vector);
    return scope;
}

static void print_tile(Printer *printer, const Tiling *tiling)
{
    ExprList given = strip_rewrite(&tiling->down, tiling->turned),
             wanted = strip_rewrite(&tiling->along, tiling->turned);
    for (int i = 0; i < given.count; i++) {
        Scope lines = open_lines(printer, &tiling->down, "down", &tiling->along, "along");
        text_line(printer->out, "tile%d[line] = %s;", i, print_value(printer, given.items[i]));
        printer_close(printer, &lines);
        text_line(printer->out, "transpose_%s(tile%d);", class_name(given.items[i]->dtype), i);
    }
    Scope lines = open_lines(printer, &tiling->along, "along", &tiling->down, "down");
    for (int i = 0; i < wanted.count; i++)
        printer_name(printer, wanted.items[i], arena_printf(printer->arena, "tile%d[line]", i));
    print_stores(printer, strip_rewrite(&tiling->along, tiling->along.nest->stores), 0, false);
    printer_close(printer, &lines);
}

static void print(Instance *instance, const Problem *problem, const int *values)
{
    int lanes = problem->machine->lanes;
    Tiling tiling = tiling_of(problem->nest, values[AXIS], lanes);
    Printer *printer = printer_create(instance_source(instance), lanes);
    Scope entry = print_cpu_entry(printer, values[STREAM]);
    for (int i = 0; i < tiling.turned.count; i++)
        text_line(printer->out, "%s tile%d[%d] = {0};", vector_type(printer, tiling.turned.items[i]->dtype),
                  i, lanes);
    Scope task = printer_open(printer, AXIS_BIT(TASK_SLOT), "for (idx task = first; task < end; task++)");
    Sym rest = print_task_axes(printer, &tiling.others, sym_mul(runs_of(&tiling), tiling.down.blocks));
    Sym start = sym_scale(sym_div(rest, tiling.down.blocks), TILES_PER_TASK);
    text_line(printer->out, "const idx down = %s;", print_index(printer, sym_mod(rest, tiling.down.blocks)));
    const char *first = print_index(printer, start);
    Scope run =
        printer_open(printer, 0, "for (idx along = %s; along < %s; along++)", first,
                     print_index(printer, sym_min(sym_offset(start, TILES_PER_TASK), tiling.along.blocks)));
    print_tile(printer, &tiling);
    printer_close(printer, &run);
    printer_close(printer, &task);
    print_cpu_exit(printer, &entry);
    instance_launch_loops(instance, &(Geometry){tasks_of(&tiling), .threads = !values[PARALLEL]});
}

const Template TILES_ON_CPU = {
    "tiles", NULL, {PARAMETER("axis", 1, 2, 3, 4), PARAMETER("parallel", 0, 1), PARAMETER("stream", 0, 1)},
    applies, cost, print,
};
