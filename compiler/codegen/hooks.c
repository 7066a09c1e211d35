/* Prints the inline functions through which a template reaches its operands and its epilogue. */
#include <assert.h>

#include "codegen/instance.h"

typedef struct {
    Printer *printer;
    const Operand *operand;
    const char *parameters, *arguments; /* args and the coordinates, as declared and as passed */
    ExprList roots;                     /* with the last axis split into blocks of lanes */
    int lanes;
} Hook;

static Hook hook_start(Instance *instance, const Operand *operand, int lanes)
{
    Source *source = instance_source(instance);
    Text parameters = {source->arena}, arguments = {source->arena};
    text_add(&parameters, "const Args *args");
    text_add(&arguments, "args");
    for (int i = 0; i < operand->rank; i++) {
        text_add(&parameters, ", idx i%d", i);
        text_add(&arguments, ", i%d", i);
    }
    Hook hook = {printer_create(source, source_is_cuda(source) ? lanes : source->machine->lanes),
                 operand,
                 text_string(&parameters),
                 text_string(&arguments),
                 operand->access->roots,
                 lanes};
    if (lanes > 1) {
        int last = operand->rank - 1;
        Sym block =
            sym_axis(source->pool->syms, PASS_SLOT, sym_ceil_div(operand->sizes[last], sym_const(lanes)));
        Rewrite rewrite = {0};
        rewrite.axes[last] =
            sym_add(sym_scale(block, lanes), sym_axis(source->pool->syms, LANE_SLOT, sym_const(lanes)));
        hook.roots = exprs_rewrite(source->arena, source->pool, hook.roots, &rewrite);
    }
    return hook;
}

/* `more` declares the parameters after the coordinates. */
static Scope open_function(const Hook *hook, const char *type, const char *name, const char *suffix,
                           const char *more)
{
    Printer *printer = hook->printer;
    text_add(printer->out, "\n");
    Scope scope = printer_open(printer, PARALLEL_AXES | AXIS_BIT(PASS_SLOT) | AXIS_BIT(LANE_SLOT),
                               "INLINE %s %s%s(%s%s)", type, name, suffix, hook->parameters, more);
    if (hook->lanes > 1)
        text_line(printer->out, "const idx block = quotient(i%d, %d);", hook->operand->rank - 1, hook->lanes);
    printer->count = "count";
    return scope;
}

Uses instance_address_hook(Instance *instance, const char *name, const Operand *operand)
{
    assert(operand->direct);
    Hook hook = hook_start(instance, operand, 1);
    Printer *printer = hook.printer;
    Scope scope = open_function(
        &hook, arena_printf(printer->arena, "const %s *", storage_name(operand->dtype)), name, "", "");
    text_line(printer->out, "return %s;", print_pointer(printer, hook.roots.items[0], false));
    printer_close(printer, &scope);
    return instance_use(instance, operand->access);
}

Uses instance_load_hook(Instance *instance, const char *name, const Operand *operand, int lanes)
{
    Hook hook = hook_start(instance, operand, lanes);
    Printer *printer = hook.printer;
    Scope scope = open_function(&hook, vector_type(printer, operand->dtype), name, "", ", int count");
    text_line(printer->out, "return %s;", print_value(printer, hook.roots.items[0]));
    printer_close(printer, &scope);
    return instance_use(instance, operand->access);
}

Uses instance_pooled_hook(Instance *instance, const char *name, const Problem *problem)
{
    Source *source = instance_source(instance);
    const Expr *sum = expr_variable(source->pool, problem->result.dtype, 0);
    Rewrite rewrite = {.replaced = problem->pooling->sum, .replacement = sum};
    const Expr *value = expr_rewrite(source->pool, problem->pooling->value, &rewrite);
    Operand operand = operand_of_array(source->arena, (Array){{value->dtype, 4, problem->convolved}, value});
    Hook hook = hook_start(instance, &operand, 1);
    Printer *printer = hook.printer;
    const char *type = vector_type(printer, sum->dtype);
    Scope scope =
        open_function(&hook, type, name, "", arena_printf(source->arena, ", %s sum, int count", type));
    printer_name(printer, sum, "sum");
    /* Rounding keeps order, so the store hook rounds the maximum instead. */
    text_line(printer->out, "return %s;", print_unrounded(printer, value));
    printer_close(printer, &scope);
    return instance_use(instance, operand.access);
}

/* The epilogue's loads that can be made before the sums are known. */
static ExprList early_loads(const Hook *hook)
{
    Arena *arena = hook->printer->arena;
    ExprList values = {0}, loads = {0};
    for (int i = 1; i < hook->roots.count; i += 2)
        LIST_PUSH(arena, values, hook->roots.items[i]);
    ExprList nodes = expr_collect(arena, values.items, values.count);
    LIST_EACH (node, nodes)
        if ((*node)->kind == EXPR_LOAD && !(*node)->arg_count)
            LIST_PUSH(arena, loads, *node);
    return loads;
}

static void print_fetch(const Hook *hook, const char *name, ExprList loads)
{
    Printer *printer = hook->printer;
    text_add(printer->out, "\n");
    text_line(printer->out, "typedef struct {");
    for (int i = 0; i < loads.count; i++)
        text_line(printer->out, "%s load%d;", vector_type(printer, loads.items[i]->dtype), i);
    text_line(printer->out, "} %s_loads;", name);
    Scope scope =
        open_function(hook, arena_printf(printer->arena, "%s_loads", name), name, "_fetch", ", int count");
    text_line(printer->out, "%s_loads loads;", name);
    for (int i = 0; i < loads.count; i++)
        text_line(printer->out, "loads.load%d = %s;", i, print_value(printer, loads.items[i]));
    text_line(printer->out, "return loads;");
    printer_close(printer, &scope);
}

static void print_finish(const Hook *hook, const char *name, ExprList loads)
{
    Printer *printer = hook->printer;
    DType dtype = hook->operand->dtype;
    const char *sums = vector_type(printer, dtype);
    Scope scope =
        open_function(hook, "void", name, "_finish",
                      arena_printf(printer->arena, ", %s sums, %s_loads loads, int count", sums, name));
    printer_name(printer, expr_variable(printer->source->pool, dtype, 0), "sums");
    for (int i = 0; i < loads.count; i++)
        printer_name(printer, loads.items[i], arena_printf(printer->arena, "loads.load%d", i));
    print_stores(printer, hook->roots, 0, false);
    printer_close(printer, &scope);

    scope = open_function(hook, "void", name, "", arena_printf(printer->arena, ", %s sums, int count", sums));
    text_line(printer->out, "%s_finish(%s, sums, %s_fetch(%s, count), count);", name, hook->arguments, name,
              hook->arguments);
    printer_close(printer, &scope);
}

/* Small arrays, such as a bias, stay in the cache unasked. */
static void print_prefetch(const Hook *hook, const char *name, ExprList loads)
{
    Printer *printer = hook->printer;
    Scope scope = open_function(hook, "void", name, "_prefetch", "");
    double large = stage_count(hook->roots.items[0]->stage) / 2;
    LIST_EACH (load, loads)
        if (stage_count((*load)->stage) > large)
            text_line(printer->out, "__builtin_prefetch(%s, 0, 2);", print_pointer(printer, *load, false));
    for (int i = 0; i < hook->roots.count; i += 2)
        text_line(printer->out, "__builtin_prefetch(%s, 0, 2);",
                  print_pointer(printer, hook->roots.items[i], true));
    printer_close(printer, &scope);
}

Uses instance_store_hook(Instance *instance, const char *name, const Operand *result, int lanes)
{
    Hook hook = hook_start(instance, result, lanes);
    ExprList loads = early_loads(&hook);
    print_fetch(&hook, name, loads);
    print_finish(&hook, name, loads);
    if (!source_is_cuda(hook.printer->source))
        print_prefetch(&hook, name, loads);
    return instance_use(instance, result->access);
}
