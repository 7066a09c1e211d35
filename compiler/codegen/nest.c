/* Arranging a nest's axes, and the printing that the loop forms share. */
#include "codegen/nest.h"

#include <stdlib.h>

AxisSet axes_set(const Axes *axes)
{
    AxisSet set = 0;
    for (int i = 0; i < axes->count; i++)
        set |= sym_axes(axes->axes[i]);
    return set;
}

Sym axes_extent(const Axes *axes)
{
    Sym extent = sym_const(1);
    for (int i = 0; i < axes->count; i++)
        extent = sym_mul(extent, sym_leaf(axes->axes[i]).extent);
    return extent;
}

double axes_hint(const Axes *axes)
{
    return (double)sym_hint(axes_extent(axes));
}

ExprList exprs_rewrite(Arena *arena, ExprPool *pool, ExprList roots, const Rewrite *rewrite)
{
    ExprList rewritten = {0};
    LIST_EACH (root, roots)
        LIST_PUSH(arena, rewritten, expr_rewrite(pool, *root, rewrite));
    return rewritten;
}

ExprList store_pairs(Arena *arena, ExprPool *pool, const Kernel *kernel)
{
    ExprList pairs = {0};
    LIST_EACH (store, kernel->stores) {
        const Expr *place = store_place(pool, store);
        if (place->kind != EXPR_LOAD) /* an empty array */
            continue;
        LIST_PUSH(arena, pairs, place);
        LIST_PUSH(arena, pairs, store->value);
    }
    return pairs;
}

static int division_count(Arena *arena, ExprList roots)
{
    int count = 0;
    ExprList nodes = expr_collect(arena, roots.items, roots.count);
    LIST_EACH (each, nodes) {
        const Expr *node = *each;
        if (node->kind == EXPR_LOAD)
            count += sym_division_count(stage_address(node->stage, node->syms.items));
        for (int i = 0; i < node->syms.count; i++)
            if (node->kind != EXPR_LOAD || node->guarded >> i & 1)
                count += sym_division_count(node->syms.items[i]);
    }
    return count;
}

/* The first of the largest arrays that depend on these axes; a store's place comes before its value. */
static const Expr *largest_access(Arena *arena, ExprList roots, AxisSet axes)
{
    const Expr *largest = NULL;
    ExprList nodes = expr_collect(arena, roots.items, roots.count);
    LIST_EACH (node, nodes)
        if ((*node)->kind == EXPR_LOAD && (*node)->axes & axes &&
            (!largest || stage_count((*node)->stage) > stage_count(largest->stage)))
            largest = *node;
    return largest;
}

static void order_axes(Axes *axes, const Expr *access)
{
    Sym address = stage_address(access->stage, access->syms.items);
    int64_t strides[AXIS_SLOTS];
    for (int i = 0; i < axes->count; i++) {
        Sym axis = axes->axes[i], stride = sym_stride(address, sym_leaf(axis).number);
        if (!stride)
            return;
        strides[sym_leaf(axis).number] = sym_is(stride, 0) ? INT64_MAX : llabs(sym_hint(stride));
    }
    for (int i = 1; i < axes->count; i++) {
        Sym axis = axes->axes[i];
        int j = i;
        for (; j > 0 && strides[sym_leaf(axes->axes[j - 1]).number] < strides[sym_leaf(axis).number]; j--)
            axes->axes[j] = axes->axes[j - 1];
        axes->axes[j] = axis;
    }
}

/* Two neighbouring axes become one if no address then needs a division that it did not need before. */
static void merge_axes(Arena *arena, ExprPool *pool, Axes *axes, ExprList *roots)
{
    for (int i = axes->count - 1; i > 0; i--) {
        Leaf slow = sym_leaf(axes->axes[i - 1]), fast = sym_leaf(axes->axes[i]);
        Sym both = sym_axis(pool->syms, fast.number, sym_mul(slow.extent, fast.extent));
        Rewrite rewrite = {0};
        rewrite.axes[slow.number] = sym_div(both, fast.extent);
        rewrite.axes[fast.number] = sym_mod(both, fast.extent);
        ExprList merged = exprs_rewrite(arena, pool, *roots, &rewrite);
        if (division_count(arena, merged) > division_count(arena, *roots))
            continue;
        *roots = merged;
        axes->axes[i - 1] = both;
        axes->count--;
        for (int j = i; j < axes->count; j++)
            axes->axes[j] = axes->axes[j + 1];
    }
}

void axes_arrange(Arena *arena, ExprPool *pool, Axes *axes, ExprList *roots)
{
    const Expr *access = largest_access(arena, *roots, axes_set(axes));
    if (access)
        order_axes(axes, access);
    merge_axes(arena, pool, axes, roots);
}

static void take_stock(Nest *nest)
{
    Map seen = {nest->arena};
    for (int i = 0; i < nest->stores.count; i += 2) {
        const Stage *stage = nest->stores.items[i]->stage;
        *map_place(&seen, &stage, sizeof stage) = nest;
        nest->bytes_written += stage_bytes(stage);
    }
    ExprList nodes = expr_collect(nest->arena, nest->stores.items, nest->stores.count);
    nest->node_count = nodes.count;
    LIST_EACH (node, nodes) {
        nest->reduces |= (*node)->kind == EXPR_REDUCE;
        void **place = map_place(&seen, &(*node)->stage, sizeof(*node)->stage);
        nest->bytes_read += (*node)->stage && !*place ? stage_bytes((*node)->stage) : 0;
        *place = nest;
    }
}

Nest *nest_create(Arena *arena, ExprPool *pool, int rank, const Sym *sizes, AxisSet outer, ExprList stores)
{
    Nest *nest = NEW(arena, Nest);
    /* Rewriting, even with nothing, puts the reductions' own axes in their canonical slots. */
    *nest = (Nest){arena, pool, .stores = exprs_rewrite(arena, pool, stores, &(Rewrite){.may_stray = false})};
    Sym axes[MAX_RANK];
    loops_axes(pool, sizes, rank, axes);
    for (int i = 0; i < rank; i++) {
        Axes *list = outer & AXIS_BIT(i) ? &nest->outer : &nest->inner;
        if (!sym_is_const(axes[i]))
            list->axes[list->count++] = axes[i];
    }
    axes_arrange(arena, pool, &nest->outer, &nest->stores);
    axes_arrange(arena, pool, &nest->inner, &nest->stores);
    take_stock(nest);
    nest->surveys = COPY_ARRAY(arena, &(Map){arena}, 1);
    nest->rows = COPY_ARRAY(arena, &(Map){arena}, 1);
    return nest;
}

Sym print_task_axes(Printer *printer, const Axes *axes, Sym minor)
{
    Sym sizes[MAX_RANK + 1], coordinates[MAX_RANK + 1];
    for (int i = 0; i < axes->count; i++)
        sizes[i] = sym_leaf(axes->axes[i]).extent;
    sizes[axes->count] = minor;
    Sym task = sym_axis(printer->source->pool->syms, TASK_SLOT, sym_product(sizes, axes->count + 1));
    sym_unflatten(task, sizes, axes->count + 1, coordinates);
    for (int i = 0; i < axes->count; i++)
        text_line(printer->out, "const idx %s = %s;", axis_name(printer, sym_leaf(axes->axes[i]).number),
                  print_index(printer, coordinates[i]));
    printer_bind(printer, axes_set(axes));
    return coordinates[axes->count];
}

void print_stores(Printer *printer, ExprList stores, AxisSet axes, bool dependent)
{
    for (int pass = 0; pass < 2; pass++) {
        for (int i = 0; i < stores.count; i += 2) {
            if (((stores.items[i]->axes & axes) != 0) != dependent)
                continue;
            if (pass == 0)
                print_value(printer, stores.items[i + 1]);
            else
                print_store(printer, stores.items[i], stores.items[i + 1]);
        }
    }
}

void print_store_invariants(Printer *printer, ExprList stores)
{
    for (int i = 1; i < stores.count; i += 2)
        print_invariants(printer, &stores.items[i], 1, 0);
}

Scope print_cpu_entry(Printer *printer, bool streams)
{
    Scope scope =
        printer_open(printer, 0, "void KERNEL(const ARGS *given, idx first, idx end, void *scratch)");
    text_line(printer->out, "const ARGS copy = *given, *args = &copy; /* so that no store can alias it */");
    printer->streams = streams;
    return scope;
}

void print_cpu_exit(Printer *printer, const Scope *entry)
{
    if (printer->streams)
        text_line(printer->out, "stream_fence();");
    printer_close(printer, entry);
}

Scope print_cuda_entry(Printer *printer, int threads, int registers)
{
    const char *blocks =
        registers ? arena_printf(printer->arena, ", %d", REGISTER_FILE / (threads * registers)) : "";
    text_line(printer->out, "extern \"C\" __global__ void __launch_bounds__(%d%s)", threads, blocks);
    Scope scope = printer_open(printer, 0, "KERNEL(const __grid_constant__ ARGS given)");
    text_line(printer->out, "const ARGS *args = &given;");
    text_line(printer->out, "wait_for_inputs();");
    return scope;
}
