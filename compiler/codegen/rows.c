/* The loop form whose lanes run along the reductions. A CPU thread, or a team of GPU threads, takes one
 * row through all its passes. With `keep`, values wait for later passes in scratch memory on a CPU and
 * in registers on a GPU. */
#include <math.h>

#include "codegen/instance.h"
#include "codegen/row.h"

enum { KEEP, UNROLL, PARALLEL, STREAM, PREFETCH, TOGETHER }; /* the parameters on a CPU */
enum { LANES = 1, TEAM, REGISTERS };                         /* and on CUDA */
enum {
    WARP = 32,
    MIN_BLOCK_THREADS = 128,
    MAX_KEPT_REGISTERS = 96,
    MAX_LOADING_REGISTERS = 48,
    MAX_UNROLL = 4
};
enum { USUALLY_TOGETHER = 4 }; /* reductions in a pass */

typedef struct {
    Printer *printer;
    Row row;
    bool keep;
    int unroll, team;
    const char *slot; /* a block's place in the arrays of kept values */
    const Nest *nest;
    bool prefetches;
} Writer;

/* ---- One block of a pass ---- */

static void add_to_accumulators(Writer *writer, const Pass *pass, const Accumulator *accumulators)
{
    Printer *printer = writer->printer;
    const Expr *const *root = pass->roots.items;
    for (int r = 0; r < pass->reductions.count; r++) {
        const Expr *reduce = pass->reductions.items[r];
        const char *values[MAX_TUPLE] = {0};
        for (int i = 0; i < reduce->arg_count; i++, root++) {
            DType dtype = (*root)->dtype;
            values[i] = print_value(printer, *root);
            if (!printer->count)
                continue;
            const Expr *identity =
                expr_constant(printer->source->pool, dtype, reducer_identity((Reducer)reduce->op, i, dtype));
            values[i] = arena_printf(printer->arena, "select_%s(lanes_between%s(0, count), %s, %s)",
                                     class_name(dtype), width_suffix(printer), values[i],
                                     print_value(printer, identity));
        }
        accumulator_add(printer, &accumulators[r], values);
    }
}

/* `header` opens the block, and `index` is its number. */
static void print_block(Writer *writer, const Pass *pass, const Accumulator *accumulators, const char *header,
                        const char *index, bool whole)
{
    Printer *printer = writer->printer;
    Scope scope = printer_open(printer, AXIS_BIT(PASS_SLOT) | AXIS_BIT(LANE_SLOT), "%s", header);
    text_line(printer->out, "const idx block = %s;", index);
    if (!whole) {
        text_line(printer->out, "const int count = %s;", print_index(printer, pass->count));
        printer->count = "count";
    }
    for (int i = 0; writer->keep && i < writer->row.kept.count; i++) {
        Kept kept = writer->row.kept.items[i];
        const Pass *maker = &writer->row.passes.items[kept.pass];
        const char *place = arena_printf(printer->arena, "kept%d[%s]", i, writer->slot);
        if (maker == pass)
            text_line(printer->out, "%s = %s;", place, print_value(printer, kept.value));
        else if (maker < pass && maker->blocks == pass->blocks && maker->count == pass->count)
            printer_name(printer, kept.value, place);
    }
    ExprList ahead = writer->prefetches ? row_prefetches(writer->nest, &writer->row, pass) : (ExprList){0};
    LIST_EACH (load, ahead)
        text_line(printer->out, "__builtin_prefetch(%s, 0, 2);", print_pointer(printer, *load, false));
    if (pass->reductions.count)
        add_to_accumulators(writer, pass, accumulators);
    else if (writer->team) {
        for (int i = 1; i < pass->roots.count; i += 2)
            print_value(printer, pass->roots.items[i]);
        Scope present = printer_open(printer, 0, "if (present)");
        print_stores(printer, pass->roots, 0, false);
        printer_close(printer, &present);
    } else
        print_stores(printer, pass->roots, 0, false);
    printer_close(printer, &scope);
}

/* ---- The loop of a pass ---- */

static Accumulator *start_accumulators(Printer *printer, const Pass *pass)
{
    Accumulator *accumulators = NEW_ARRAY(printer->arena, Accumulator, pass->reductions.count);
    for (int r = 0; r < pass->reductions.count; r++)
        accumulators[r] = accumulator_start(printer, pass->reductions.items[r]);
    return accumulators;
}

static void merge_accumulators(Printer *printer, const Pass *pass, const Accumulator *into,
                               const Accumulator *from)
{
    for (int r = 0; r < pass->reductions.count; r++)
        accumulator_merge(printer, &into[r], &from[r]);
}

/* How many blocks a step takes. Several hide the latency of additions on a CPU, and of loads on a GPU.
 * Each needs registers of its own, so a pass that already has many such chains can do with fewer. */
static int blocks_per_step(const Writer *writer, const Pass *pass)
{
    if (!writer->team && !pass->reductions.count)
        return 1;
    if (!writer->nest->scales_blocks)
        return writer->unroll;
    if (!writer->team)
        return MAX(1, writer->unroll / pass->reductions.count);
    double loading = writer->printer->lanes * fmax(1, pass->survey.runs);
    return (int)fmax(1, fmin(writer->unroll, MAX_LOADING_REGISTERS / loading));
}

/* Blocks [first, end). */
static void print_cpu_loop(Writer *writer, const Pass *pass, const Accumulator *into, const char *first,
                           const char *end)
{
    Printer *printer = writer->printer;
    int unroll = blocks_per_step(writer, pass);
    const Accumulator *sets[MAX_UNROLL] = {into};
    Scope scope = printer_open(printer, 0, "%s", "");
    text_line(printer->out, "idx at = %s;", first);
    if (sym_bounds(pass->whole).high >= unroll) {
        for (int u = 1; u < unroll; u++)
            sets[u] = start_accumulators(printer, pass);
        Scope loop =
            printer_open(printer, 0, "for (const idx stop = min_idx(%s, %s); at + %d <= stop; at += %d)", end,
                         print_index(printer, pass->whole), unroll, unroll);
        for (int u = 0; u < unroll; u++)
            print_block(writer, pass, sets[u], "", arena_printf(printer->arena, "at + %d", u), true);
        printer_close(printer, &loop);
        for (int u = 1; u < unroll; u++)
            merge_accumulators(printer, pass, into, sets[u]);
    }
    if (pass->whole != pass->blocks || sym_divisor(pass->blocks) % unroll)
        print_block(writer, pass, into, arena_printf(printer->arena, "for (; at < %s; at++)", end), "at",
                    pass->whole == pass->blocks);
    printer_close(printer, &scope);
}

static int64_t steps_of(const Pass *pass, int team)
{
    return (sym_hint(pass->blocks) + team - 1) / team;
}

static void print_cuda_loop(Writer *writer, const Pass *pass, const Accumulator *into, const char *first,
                            const char *end)
{
    Printer *printer = writer->printer;
    bool whole = pass->whole == pass->blocks;
    if (!writer->keep) {
        text_line(printer->out, "#pragma unroll %d", blocks_per_step(writer, pass));
        print_block(writer, pass, into,
                    arena_printf(printer->arena, "for (idx at = %s + member; at < %s; at += %d)", first, end,
                                 writer->team),
                    "at", whole);
        return;
    }
    const char *index = arena_printf(printer->arena, "member + step * %d", writer->team);
    const char *test = sym_value(pass->blocks) % writer->team
                           ? arena_printf(printer->arena, " if (%s < %s)", index, end)
                           : "";
    print_block(writer, pass, into,
                arena_printf(printer->arena, "UNROLLED(step, %d)%s", (int)steps_of(pass, writer->team), test),
                index, whole);
}

static void print_loop(Writer *writer, const Pass *pass, const Accumulator *into)
{
    Printer *printer = writer->printer;
    int width = writer->team ? writer->team : writer->unroll;
    Sym trips = sym_div(pass->blocks, sym_const(width));
    bool in_parts = false;
    LIST_EACH (reduce, pass->reductions)
        in_parts |= accumulates_error(*reduce, trips);
    void (*loop)(Writer *, const Pass *, const Accumulator *, const char *, const char *) =
        writer->team ? print_cuda_loop : print_cpu_loop;
    const char *end = print_index(printer, pass->blocks);
    if (!in_parts) {
        loop(writer, pass, into, "0", end);
        return;
    }
    Accumulator *total = NEW_ARRAY(printer->arena, Accumulator, pass->reductions.count);
    for (int r = 0; r < pass->reductions.count; r++)
        total[r] = accumulator_start(printer, reduction_of_parts(printer, pass->reductions.items[r], trips));
    Scope scope =
        printer_open(printer, 0, "for (idx start = 0; start < %s; start += %d)", end, SUM_PART * width);
    const Accumulator *part = start_accumulators(printer, pass);
    loop(writer, pass, part, "start",
         arena_printf(printer->arena, "min_idx(%s, start + %d)", end, SUM_PART * width));
    merge_accumulators(printer, pass, total, part);
    printer_close(printer, &scope);
    merge_accumulators(printer, pass, into, total);
}

/* ---- Finishing a reduction: afterwards every lane of every thread of the team holds the result ---- */

static void print_butterfly(Printer *printer, const Accumulator *accumulator, const char *exchange, int width)
{
    const Expr *reduce = accumulator->reduce;
    for (int distance = width / 2; distance > 0; distance /= 2) {
        const char *partners[MAX_TUPLE] = {0};
        for (int i = 0; i < reduce->arg_count; i++) {
            DType dtype = reduce->args[i]->dtype;
            partners[i] = printer_fresh_name(printer, "t");
            text_line(printer->out, "const %s %s = %s_%s(%s, %d);", vector_type(printer, dtype), partners[i],
                      exchange, class_name(dtype), accumulator->names[i], distance);
        }
        accumulator_add(printer, accumulator, partners);
    }
}

static void copy_first_lanes(Printer *printer, const Accumulator *to, const Accumulator *from)
{
    for (int i = 0; i < to->reduce->arg_count; i++)
        text_line(printer->out, "%s = splat_%s%s(%s[0]);", to->names[i],
                  class_name(to->reduce->args[i]->dtype), width_suffix(printer), from->names[i]);
}

static void print_across_warps(Printer *printer, const Accumulator *accumulator, int team)
{
    int warps = team / WARP;
    for (int i = 0; i < accumulator->reduce->arg_count; i++) {
        const char *name = accumulator->names[i];
        text_line(printer->out, "__shared__ %s %s_of_warp[%d];",
                  vector_type(printer, accumulator->reduce->args[i]->dtype), name,
                  MAX(team, MIN_BLOCK_THREADS) / WARP);
        text_line(printer->out, "if (threadIdx.x %% %d == 0) %s_of_warp[threadIdx.x / %d] = %s;", WARP, name,
                  WARP, name);
    }
    text_line(printer->out, "__syncthreads();");
    for (int i = 0; i < accumulator->reduce->arg_count; i++)
        text_line(printer->out, "%s = %s_of_warp[threadIdx.x / %d * %d + threadIdx.x %% %d];",
                  accumulator->names[i], accumulator->names[i], team, warps, warps);
    print_butterfly(printer, accumulator, "shuffle", warps);
}

static void print_finish(Writer *writer, const Accumulator *accumulator)
{
    Printer *printer = writer->printer;
    int lanes = printer->lanes;
    print_butterfly(printer, accumulator, "swap", lanes);
    if (writer->team) {
        printer->lanes = 1;
        Accumulator single = accumulator_start(printer, accumulator->reduce);
        copy_first_lanes(printer, &single, accumulator);
        print_butterfly(printer, &single, "shuffle", MIN(writer->team, WARP));
        if (writer->team > WARP)
            print_across_warps(printer, &single, writer->team);
        printer->lanes = lanes;
        copy_first_lanes(printer, accumulator, &single);
    }
    accumulator_publish(printer, accumulator);
}

static void print_row(Writer *writer)
{
    const Nest *nest = writer->nest;
    Printer *printer = writer->printer;
    print_task_axes(printer, &nest->outer, sym_const(1));
    LIST_EACH (pass, writer->row.passes) {
        if (pass->reductions.count)
            print_invariants(printer, pass->roots.items, pass->roots.count, 0);
        else
            print_store_invariants(printer, pass->roots);
        const Accumulator *accumulators = start_accumulators(printer, pass);
        print_loop(writer, pass, accumulators);
        for (int r = 0; r < pass->reductions.count; r++)
            print_finish(writer, &accumulators[r]);
    }
    Scope scope = printer_open(printer, 0, "%s", writer->team ? "if (present && member == 0)" : "");
    print_stores(printer, nest->stores, axes_set(&nest->inner), false);
    printer_close(printer, &scope);
}

static bool has_passes(const Problem *problem)
{
    return problem->nest->reduces || problem->nest->inner.count;
}

/* ---- CPU ---- */

static Sym kept_bytes(const Row *row, int index, int lanes)
{
    Kept kept = row->kept.items[index];
    int bytes = MAX(4, dtype_bytes(dtype_arithmetic(kept.value->dtype)));
    return sym_scale(row->passes.items[kept.pass].blocks, (int64_t)lanes * bytes);
}

static double prefetching_factor(const Problem *problem, const Row *row)
{
    const Nest *nest = problem->nest;
    if (nest->bytes_read < (double)problem->machine->l2_bytes || row->passes.count < 2 ||
        !row_prefetches(nest, row, row->passes.items + 1).count)
        return INFINITY;
    /* Passes that each read arrays of their own keep memory busy unaided. */
    return row->kept.count || nest->inner.count ? 0.9 : 1.05;
}

/* More reductions in a pass save passes, and take more registers and streams of memory. */
static double grouping_factor(const Problem *problem, const Row *row, int together)
{
    if (together == USUALLY_TOGETHER)
        return 1;
    Row usual = row_create(problem->nest, problem->machine->lanes, USUALLY_TOGETHER, false);
    return row->passes.count == usual.passes.count ? INFINITY : together < USUALLY_TOGETHER ? 1 : 1.25;
}

static double cost_on_cpu(const Problem *problem, const int *values)
{
    const Machine *machine = problem->machine;
    Row row = row_create(problem->nest, machine->lanes, values[TOGETHER], false);
    double seconds = 0, kept = 0;
    for (int i = 0; i < row.kept.count; i++)
        kept += (double)sym_hint(kept_bytes(&row, i, machine->lanes));
    if (values[KEEP] && (row.kept.count == 0 || kept > (double)machine->l3_bytes / 4))
        return INFINITY;
    LIST_EACH (pass, row.passes) {
        Survey survey = pass->survey;
        survey.operations +=
            values[KEEP] ? (kept > (double)machine->l2_bytes / 2 ? 6 : 1) - pass->repeated : 0;
        double chain = pass->reductions.count ? 1.5e-9 / values[UNROLL] : 0;
        seconds += (double)sym_hint(pass->blocks) * (survey_cpu_seconds(&survey, machine->lanes) + chain) +
                   pass->reductions.count * (8e-9 + 2e-9 * values[UNROLL]);
    }
    double rows = axes_hint(&problem->nest->outer);
    seconds *= grouping_factor(problem, &row, values[TOGETHER]);
    seconds *= streaming_factor(problem, values[STREAM]) *
               (values[PREFETCH] ? prefetching_factor(problem, &row) : 1);
    return cpu_kernel_seconds(machine, rows * seconds, rows, values[PARALLEL]);
}

static void print_for_cpu(Instance *instance, const Problem *problem, const int *values)
{
    int lanes = problem->machine->lanes;
    Printer *printer = printer_create(instance_source(instance), lanes);
    Writer writer = {printer,
                     row_create(problem->nest, lanes, values[TOGETHER], false),
                     values[KEEP],
                     values[UNROLL],
                     0,
                     "block",
                     problem->nest,
                     values[PREFETCH]};
    Scope entry = print_cpu_entry(printer, values[STREAM]);
    Sym scratch = sym_const(0);
    for (int i = 0; writer.keep && i < writer.row.kept.count; i++) {
        text_line(printer->out, "%s *kept%d = (void *)((char *)scratch + %s);",
                  vector_type(printer, writer.row.kept.items[i].value->dtype), i,
                  print_index(printer, scratch));
        scratch =
            sym_add(scratch, sym_scale(sym_ceil_div(kept_bytes(&writer.row, i, lanes), sym_const(64)), 64));
    }
    Scope task = printer_open(printer, AXIS_BIT(TASK_SLOT), "for (idx task = first; task < end; task++)");
    print_row(&writer);
    printer_close(printer, &task);
    print_cpu_exit(printer, &entry);
    instance_launch_loops(instance,
                          &(Geometry){axes_extent(&problem->nest->outer), scratch, !values[PARALLEL]});
}

const Template ROWS_ON_CPU = {
    "rows",
    NULL,
    {PARAMETER("keep", 0, 1), PARAMETER("unroll", 1, 2, MAX_UNROLL), PARAMETER("parallel", 0, 1),
     PARAMETER("stream", 0, 1), PARAMETER("prefetch", 0, 1),
     PARAMETER("together", 1, USUALLY_TOGETHER, 8, 32)},
    has_passes,
    cost_on_cpu,
    print_for_cpu,
};

/* ---- CUDA ---- */

static bool can_keep(const Row *row, int lanes, int team)
{
    int64_t steps = 0;
    LIST_EACH (pass, row->passes) {
        if (!sym_is_const(pass->blocks))
            return false;
        steps = MAX(steps, steps_of(pass, team));
    }
    /* Each value's registers are free again once the next has been made from it. */
    int64_t registers = steps * lanes * MIN(row->kept.count, 1 + row->kept.count / 3);
    return row->kept.count && registers <= MIN(MAX_KEPT_REGISTERS, REGISTER_FILE / team - 32);
}

static double cost_on_cuda(const Problem *problem, const int *values)
{
    int lanes = values[LANES], team = values[TEAM];
    Row row = row_create(problem->nest, lanes, USUALLY_TOGETHER, true);
    if (values[KEEP] && !can_keep(&row, lanes, team))
        return INFINITY;
    double instructions = 0, waits = 0, most = 0, loading = 0, results = 0;
    LIST_EACH (pass, row.passes) {
        Survey survey = pass->survey;
        bool reloads = !values[KEEP] || pass == row.passes.items;
        survey.operations = fmax(2, survey.operations - (values[KEEP] ? pass->repeated : 0));
        survey.runs *= reloads ? 1 : 0.3;
        double steps = (double)steps_of(pass, team);
        /* A team narrower than a memory sector's worth of lanes wastes the rest of the sector. */
        double waste = fmax(1, 32.0 / (team * lanes * survey.narrowest));
        instructions += steps * survey_gpu_instructions(&survey, lanes) * waste +
                        pass->reductions.count * (4 * log2(team) + (team > WARP ? 40 : 0));
        waits += reloads ? ceil(steps / (values[KEEP] ? 8 : 4)) * (1 + survey.steps / 8) : 0;
        loading =
            fmax(loading, values[KEEP] ? lanes * pass->survey.runs * steps
                                       : fmin(lanes * pass->survey.runs * MAX_UNROLL, MAX_LOADING_REGISTERS));
        results += pass->reductions.count;
        most = fmax(most, (double)sym_hint(pass->blocks));
    }
    if (team > 4 && team >= 2 * most)
        return INFINITY;
    int threads = MAX(team, MIN_BLOCK_THREADS);
    return gpu_kernel_seconds(problem->machine, axes_hint(&problem->nest->outer) * team, threads,
                              instructions, waits, loading + results) *
           register_cap_factor(values[REGISTERS], threads, loading + results);
}

static void print_for_cuda(Instance *instance, const Problem *problem, const int *values)
{
    int team = values[TEAM], threads = MAX(team, MIN_BLOCK_THREADS);
    Printer *printer = printer_create(instance_source(instance), values[LANES]);
    Writer writer = {printer,      row_create(problem->nest, values[LANES], USUALLY_TOGETHER, true),
                     values[KEEP], MAX_UNROLL,
                     team,         "step",
                     problem->nest};
    Sym rows = axes_extent(&problem->nest->outer);
    Scope entry = print_cuda_entry(printer, threads, values[REGISTERS]);
    text_line(printer->out,
              "const idx member = threadIdx.x %% %d, row = (idx)blockIdx.x * %d + threadIdx.x / %d;", team,
              threads / team, team);
    text_line(printer->out,
              "/* A team past the last row repeats it, for its neighbours' shuffles, and stores nothing. */");
    text_line(printer->out, "const bool present = row < %s;", print_index(printer, rows));
    text_line(printer->out, "const idx task = present ? row : %s;",
              print_index(printer, sym_offset(rows, -1)));
    printer_bind(printer, AXIS_BIT(TASK_SLOT));
    for (int i = 0; writer.keep && i < writer.row.kept.count; i++) {
        Kept kept = writer.row.kept.items[i];
        text_line(printer->out, "%s kept%d[%d];", vector_type(printer, kept.value->dtype), i,
                  (int)steps_of(&writer.row.passes.items[kept.pass], team));
    }
    print_row(&writer);
    printer_close(printer, &entry);
    instance_launch_loops(instance,
                          &(Geometry){sym_ceil_div(rows, sym_const(threads / team)), .threads = threads});
}

const Template ROWS_ON_CUDA = {
    "rows",
    NULL,
    {PARAMETER("keep", 0, 1), PARAMETER("lanes", 1, 2, 4, 8),
     PARAMETER("team", 4, 8, 16, 32, 64, 128, 256, 512, 1024), REGISTER_CAPS},
    has_passes,
    cost_on_cuda,
    print_for_cuda,
};
