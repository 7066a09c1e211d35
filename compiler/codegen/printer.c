/* Scopes, names, constants and scalar ops. Memory is in access.c and reductions are in accumulate.c. */
#include "codegen/printer.h"

#include <assert.h>
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <string.h>

struct Name {
    const char *text, *unrounded;
    int clock;
};

/* What a name replaced, to be restored when its scope closes. */
typedef struct Shadow {
    void **place;
    void *previous;
} Shadow;

Printer *printer_create(Source *source, int lanes)
{
    Printer *printer = NEW(source->arena, Printer);
    *printer = (Printer){source, source->arena, &source->body, lanes, .names = {source->arena}};
    return printer;
}

void printer_bind(Printer *printer, AxisSet axes)
{
    printer->clock++;
    printer->bound |= axes;
    for (; axes; axes &= axes - 1)
        printer->bound_at[__builtin_ctzll(axes)] = printer->clock;
}

Scope printer_open(Printer *printer, AxisSet binds, const char *format, ...)
{
    Text header = {printer->arena};
    va_list arguments;
    va_start(arguments, format);
    text_add_list(&header, format, arguments);
    va_end(arguments);
    text_line(printer->out, "%s%s{", text_string(&header), header.length ? " " : "");
    Scope scope = {printer->count, printer->bound, printer->shadows.count};
    memcpy(scope.bound_at, printer->bound_at, sizeof scope.bound_at);
    printer_bind(printer, binds);
    return scope;
}

void printer_close(Printer *printer, const Scope *scope)
{
    text_line(printer->out, "}");
    while (printer->shadows.count > scope->shadow_count) {
        Shadow shadow = printer->shadows.items[--printer->shadows.count];
        *shadow.place = shadow.previous;
    }
    printer->count = scope->count;
    printer->bound = scope->bound;
    memcpy(printer->bound_at, scope->bound_at, sizeof scope->bound_at);
}

static void set_name(Printer *printer, const Expr *x, const char *text, const char *unrounded)
{
    void **place = map_place(&printer->names, &x, sizeof x);
    LIST_PUSH(printer->arena, printer->shadows, (Shadow){place, *place});
    Name name = {text, unrounded, printer->clock};
    *place = COPY_ARRAY(printer->arena, &name, 1);
}

void printer_name(Printer *printer, const Expr *x, const char *name)
{
    set_name(printer, x, name, name);
}

static const Name *find_name(const Printer *printer, const Expr *x)
{
    const Name *name = map_find(&printer->names, &x, sizeof x);
    for (AxisSet axes = x->axes; name && axes; axes &= axes - 1)
        if (printer->bound_at[__builtin_ctzll(axes)] > name->clock)
            return NULL;
    return name;
}

const char *printer_fresh_name(Printer *printer, const char *prefix)
{
    return arena_printf(printer->arena, "%s%d", prefix, printer->temporaries++);
}

/* ---- Words ---- */

const char *storage_name(DType dtype)
{
    return dtype == HONE_BOOL ? "b8" : dtype_name(dtype);
}

const char *class_name(DType dtype)
{
    return storage_name(dtype_arithmetic(dtype));
}

const char *width_suffix(Printer *printer)
{
    return source_is_cuda(printer->source) ? arena_printf(printer->arena, "<%d>", printer->lanes) : "";
}

const char *vector_type(Printer *printer, DType dtype)
{
    return arena_printf(printer->arena, "v%s%s", class_name(dtype), width_suffix(printer));
}

const char *lane_count(Printer *printer)
{
    return printer->count ? printer->count : arena_printf(printer->arena, "%d", printer->lanes);
}

const char *axis_name(Printer *printer, int slot)
{
    if (slot >= TASK_SLOT)
        return slot == TASK_SLOT ? "task" : slot == PASS_SLOT ? "block" : "lane";
    bool parallel = slot < FIRST_REDUCTION_SLOT;
    return arena_printf(printer->arena, "%c%d", parallel ? 'i' : 'r',
                        parallel ? slot : slot - FIRST_REDUCTION_SLOT);
}

static void print_leaf(Text *text, Sym x, void *data)
{
    Printer *printer = data;
    Leaf leaf = sym_leaf(x);
    if (leaf.kind == LEAF_SIZE)
        text_add(text, "%s", source_size(printer->source, x));
    else if (leaf.kind == LEAF_AXIS)
        text_add(text, "%s%s", leaf.number == LANE_SLOT ? "(idx)" : "", axis_name(printer, leaf.number));
    else
        text_add(text, "%s[%s]", print_value(printer, leaf.payload),
                 sym_axes(x) & AXIS_BIT(LANE_SLOT) ? "lane" : "0");
}

const char *print_index(Printer *printer, Sym index)
{
    Text text = {printer->arena};
    source_note_index(printer->source, index);
    sym_print(&text, index, &(SymStyle){true, print_leaf, printer});
    return text_string(&text);
}

/* ---- Values ---- */

static const char *literal(Arena *arena, DType dtype, Scalar value)
{
    if (!dtype_is_float(dtype)) /* the least integer is no literal in C */
        return value.integer == INT64_MIN ? "(-9223372036854775807LL - 1)"
                                          : arena_printf(arena, "%" PRId64, value.integer);
    if (!isfinite(value.real))
        return isnan(value.real) ? "NOT_A_NUMBER" : value.real > 0 ? "INF" : "-INF";
    const char *digits = arena_printf(arena, "%.*g", dtype == HONE_F64 ? 17 : 9, value.real);
    return arena_printf(arena, "%s%s%s", digits, strpbrk(digits, ".e") ? "" : ".0",
                        dtype == HONE_F64 ? "" : "f");
}

/* A minimum or maximum with a number. Rounding keeps order, so it can wait until after such a node. */
static bool is_clamp(const Expr *x)
{
    const Expr *bound = x->op == SCALAR_MIN || x->op == SCALAR_MAX ? x->args[1] : NULL;
    return bound && bound->kind == EXPR_CONSTANT && dtype_is_float(x->dtype) && !isnan(bound->value.real);
}

static const char *print_operation(Printer *printer, const Expr *x)
{
    const char *name = scalar_info((ScalarOp)x->op)->name, *args[MAX_ARITY] = {"", "", ""};
    for (int i = 0; i < x->arg_count; i++)
        args[i] = print_value(printer, x->args[i]);
    DType operand = x->args[x->arg_count - 1]->dtype;
    if (x->op == SCALAR_CAST && dtype_arithmetic(operand) == dtype_arithmetic(x->dtype))
        return args[0];
    if (x->op == SCALAR_CAST)
        return arena_printf(printer->arena, "cast_%s_to_%s(%s)", class_name(operand), class_name(x->dtype),
                            args[0]);
    if (is_clamp(x)) {
        name = x->op == SCALAR_MIN ? "at_most" : "at_least";
        args[0] = print_unrounded(printer, x->args[0]);
    }
    Text call = {printer->arena};
    text_add(&call, "%s_%s(", name, class_name(operand));
    for (int i = 0; i < x->arg_count; i++)
        text_add(&call, "%s%s", args[i], i + 1 < x->arg_count ? ", " : ")");
    return text_string(&call);
}

/* Whether computing in the wider class can give a value that the node's own type lacks. */
static bool needs_rounding(const Expr *x)
{
    if (x->kind != EXPR_MAP || dtype_arithmetic(x->dtype) == x->dtype)
        return false;
    if (is_clamp(x))
        return needs_rounding(x->args[0]);
    return x->op != SCALAR_SELECT && x->op != SCALAR_MIN && x->op != SCALAR_MAX;
}

/* A selection between the parts of a concatenation computes only the sides that some lane needs, so that
 * a block's cost does not grow with the number of parts. */
static bool print_as_branches(Printer *printer, const Expr *x)
{
    if (x->kind != EXPR_MAP || x->op != SCALAR_SELECT || x->args[0]->kind != EXPR_INSIDE ||
        x->args[0]->arg_count)
        return false;
    const char *conditions[2], *sides[2];
    if (x->args[1]->kind == EXPR_CONSTANT || x->args[2]->kind == EXPR_CONSTANT ||
        !print_lane_conditions(printer, x->args[0], conditions))
        return false;
    for (int i = 0; i < 2; i++) {
        sides[i] = printer_fresh_name(printer, "side");
        text_line(printer->out, "%s %s = splat_%s%s(0);", vector_type(printer, x->dtype), sides[i],
                  class_name(x->dtype), width_suffix(printer));
        Scope scope = printer_open(printer, 0, "if (%s)", conditions[i]);
        text_line(printer->out, "%s = %s;", sides[i], print_value(printer, x->args[1 + i]));
        printer_close(printer, &scope);
    }
    const char *test = print_value(printer, x->args[0]), *name = printer_fresh_name(printer, "t");
    text_line(printer->out, "const %s %s = select_%s(%s, %s, %s);", vector_type(printer, x->dtype), name,
              class_name(x->dtype), test, sides[0], sides[1]);
    printer_name(printer, x, name);
    return true;
}

static void print_node(Printer *printer, const Expr *x)
{
    assert(x->kind != EXPR_VARIABLE && !(x->axes & ~printer->bound));
    if (x->kind == EXPR_REDUCE) {
        print_serial_reduction(printer, x);
        return;
    }
    if (print_as_branches(printer, x))
        return;
    for (int i = 0; i < x->arg_count; i++) /* an index's operands, before any line of its own begins */
        print_value(printer, x->args[i]);
    const char *text = x->kind == EXPR_MAP    ? print_operation(printer, x)
                       : x->kind == EXPR_LOAD ? print_load(printer, x)
                                              : print_index_vector(printer, x);
    const char *name = text;
    if (strchr(text, '(')) {
        name = printer_fresh_name(printer, "t");
        text_line(printer->out, "const %s %s = %s;", vector_type(printer, x->dtype), name, text);
    }
    set_name(printer, x,
             needs_rounding(x) ? arena_printf(printer->arena, "narrow_%s(%s)", storage_name(x->dtype), name)
                               : name,
             name);
}

static const Name *named(Printer *printer, const Expr *x)
{
    if (!find_name(printer, x))
        print_node(printer, x);
    const Name *name = find_name(printer, x);
    assert(name);
    return name;
}

const char *print_value(Printer *printer, const Expr *x)
{
    if (x->kind == EXPR_CONSTANT)
        return arena_printf(printer->arena, "splat_%s%s(%s)", class_name(x->dtype), width_suffix(printer),
                            literal(printer->arena, x->dtype, x->value));
    return named(printer, x)->text;
}

const char *print_unrounded(Printer *printer, const Expr *x)
{
    return needs_rounding(x) ? named(printer, x)->unrounded : print_value(printer, x);
}

static void hoist(Printer *printer, Map *seen, const Expr *x, AxisSet unbound)
{
    const uint64_t key[] = {(uintptr_t)x, unbound};
    void **place = map_place(seen, key, sizeof key);
    if (*place)
        return;
    *place = seen;
    if (!(x->axes & unbound)) {
        print_value(printer, x);
        return;
    }
    for (int i = 0; x->kind == EXPR_REDUCE && i < x->syms.count; i++)
        unbound |= sym_axes(x->syms.items[i]);
    for (int i = 0; i < x->arg_count; i++)
        hoist(printer, seen, x->args[i], unbound);
}

void print_invariants(Printer *printer, const Expr *const *roots, int count, AxisSet unbound)
{
    Map seen = {arena_create(printer->arena)};
    for (int i = 0; i < count; i++)
        hoist(printer, &seen, roots[i], unbound | ~printer->bound);
    arena_destroy(seen.arena);
}
