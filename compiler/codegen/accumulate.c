/* Prints accumulators, and reductions that each lane runs alone. */
#include "codegen/printer.h"

Accumulator accumulator_start(Printer *printer, const Expr *reduce)
{
    Accumulator accumulator = {reduce};
    for (int i = 0; i < reduce->arg_count; i++) {
        DType dtype = reduce->args[i]->dtype;
        const Expr *identity =
            expr_constant(printer->source->pool, dtype, reducer_identity((Reducer)reduce->op, i, dtype));
        accumulator.names[i] = printer_fresh_name(printer, reducer_info((Reducer)reduce->op)->name);
        text_line(printer->out, "%s %s = %s;", vector_type(printer, dtype), accumulator.names[i],
                  print_value(printer, identity));
    }
    return accumulator;
}

void accumulator_add(Printer *printer, const Accumulator *into, const char *const *values)
{
    const Expr *reduce = into->reduce, *sums[MAX_TUPLE] = {0}, *next[MAX_TUPLE] = {0};
    const ReducerInfo *info = reducer_info((Reducer)reduce->op);
    if (info->width == 1) {
        text_line(printer->out, "%s = %s_%s(%s, %s);", into->names[0], scalar_info(info->scalar)->name,
                  class_name(reduce->dtype), into->names[0], values[0]);
        return;
    }
    Scope scope = printer_open(printer, 0, "%s", "");
    for (int i = 0; i < info->width; i++) {
        sums[i] = expr_variable(printer->source->pool, reduce->args[i]->dtype, i);
        next[i] = expr_variable(printer->source->pool, reduce->args[i]->dtype, MAX_TUPLE + i);
        printer_name(printer, sums[i], into->names[i]);
        printer_name(printer, next[i], values[i]);
    }
    expr_combine(printer->source->pool, (Reducer)reduce->op, sums, next);
    const char *results[MAX_TUPLE] = {0};
    for (int i = 0; i < info->width; i++)
        results[i] = print_value(printer, sums[i]);
    for (int i = 0; i < info->width; i++)
        text_line(printer->out, "%s = %s;", into->names[i], results[i]);
    printer_close(printer, &scope);
}

void accumulator_merge(Printer *printer, const Accumulator *into, const Accumulator *from)
{
    DType to = dtype_arithmetic(into->reduce->dtype), given = dtype_arithmetic(from->reduce->dtype);
    const char *cast[MAX_TUPLE] = {
        arena_printf(printer->arena, "cast_%s_to_%s(%s)", class_name(given), class_name(to), from->names[0])};
    accumulator_add(printer, into, to == given ? from->names : cast);
}

void accumulator_publish(Printer *printer, const Accumulator *accumulator)
{
    const Expr *reduce = accumulator->reduce;
    for (int i = 0; i < reduce->arg_count; i++)
        printer_name(printer,
                     expr_reduce(printer->source->pool, (Reducer)reduce->op, i, reduce->syms, reduce->args),
                     accumulator->names[i]);
}

bool accumulates_error(const Expr *reduce, Sym trips)
{
    return reduce->op == REDUCE_SUM && dtype_is_float(reduce->dtype) &&
           sym_bounds(trips).high > 2 * (int64_t)SUM_PART;
}

const Expr *reduction_of_parts(Printer *printer, const Expr *reduce, Sym trips)
{
    if (!accumulates_error(reduce, sym_div(trips, sym_const(SUM_PART))))
        return reduce;
    const Expr *wide = expr_cast(printer->source->pool, reduce->args[0], HONE_F64);
    return expr_reduce(printer->source->pool, REDUCE_SUM, 0, reduce->syms, &wide);
}

static Sym trips_from(const Expr *reduce, int level)
{
    Sym trips = sym_const(1);
    for (int i = level; i < reduce->syms.count; i++)
        trips = sym_mul(trips, sym_leaf(reduce->syms.items[i]).extent);
    return trips;
}

static void print_level(Printer *printer, const Accumulator *into, int level);

static void print_loop(Printer *printer, const Accumulator *into, int level, const char *first,
                       const char *end)
{
    const Expr *reduce = into->reduce;
    Leaf axis = sym_leaf(reduce->syms.items[level]);
    const char *name = axis_name(printer, axis.number);
    /* Loads in flight together hide latency on a GPU; on a CPU, unrolling folds a window's edge tests. */
    Sym trips = trips_from(reduce, level);
    if (source_is_cuda(printer->source) && level == reduce->syms.count - 1)
        text_line(printer->out, "#pragma unroll 8");
    else if (sym_is_const(trips) && sym_value(trips) <= (source_is_cuda(printer->source) ? 64 : 9))
        text_line(printer->out, "#pragma %s", source_is_cuda(printer->source) ? "unroll" : "GCC unroll 9");
    Scope scope = printer_open(printer, AXIS_BIT(axis.number), "for (idx %s = %s; %s < %s; %s++)", name,
                               first, name, end, name);
    if (level + 1 < reduce->syms.count && accumulates_error(reduce, trips)) {
        Accumulator part = accumulator_start(printer, reduce);
        print_level(printer, &part, level + 1);
        accumulator_merge(printer, into, &part);
    } else {
        print_level(printer, into, level + 1);
    }
    printer_close(printer, &scope);
}

static void print_level(Printer *printer, const Accumulator *into, int level)
{
    const Expr *reduce = into->reduce;
    if (level == reduce->syms.count) {
        const char *values[MAX_TUPLE] = {0};
        for (int i = 0; i < reduce->arg_count; i++)
            values[i] = print_value(printer, reduce->args[i]);
        accumulator_add(printer, into, values);
        return;
    }
    AxisSet inner = 0;
    for (int i = level; i < reduce->syms.count; i++)
        inner |= sym_axes(reduce->syms.items[i]);
    print_invariants(printer, reduce->args, reduce->arg_count, inner);
    Sym extent = sym_leaf(reduce->syms.items[level]).extent;
    const char *end = print_index(printer, extent);
    if (!accumulates_error(reduce, extent)) {
        print_loop(printer, into, level, "0", end);
        return;
    }
    Accumulator total = accumulator_start(printer, reduction_of_parts(printer, reduce, extent));
    const char *start = printer_fresh_name(printer, "start");
    Scope scope =
        printer_open(printer, 0, "for (idx %s = 0; %s < %s; %s += %d)", start, start, end, start, SUM_PART);
    Accumulator part = accumulator_start(printer, reduce);
    print_loop(printer, &part, level, start,
               arena_printf(printer->arena, "min_idx(%s, %s + %d)", end, start, SUM_PART));
    accumulator_merge(printer, &total, &part);
    printer_close(printer, &scope);
    accumulator_merge(printer, into, &total);
}

void print_serial_reduction(Printer *printer, const Expr *reduce)
{
    Accumulator accumulator = accumulator_start(printer, reduce);
    print_level(printer, &accumulator, 0);
    accumulator_publish(printer, &accumulator);
}
