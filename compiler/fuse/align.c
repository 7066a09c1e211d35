/* Aligning stores.
 *
 * After a product, each store must visit the product's elements one to one, since a template hands
 * over each sum once. Without one, any one-to-one map of axes is correct and only the cost differs, so
 * a guess serves: the estimate of the kernel rejects a bad one. */
#include "fuse/align.h"

#include "fuse/pooling.h"

static void move_store(ExprPool *pool, Store *store, const Sym *coordinates)
{
    store->value = expr_at(pool, store->value, coordinates, store->stage->type.rank, false);
    store->coordinates = coordinates;
}

/* The one load of the product in `value`, or NULL if there is none or several. */
static const Expr *only_load_of(Arena *arena, const Expr *value, const Stage *product)
{
    const Expr *found = NULL;
    ExprList nodes = expr_collect(arena, &value, 1);
    LIST_EACH (node, nodes) {
        if ((*node)->stage == product && found)
            return NULL;
        if ((*node)->stage == product)
            found = *node;
    }
    return found;
}

/* Solves for the store's coordinates, taking each as a digit of the product's flat index. */
static const char *align_to_product(Arena *arena, ExprPool *pool, const Kernel *kernel, Store *store)
{
    const char *const refusal = "an epilogue must use each of the product's elements exactly once";
    Type type = store->stage->type;
    const Expr *load = only_load_of(arena, store->value, kernel->product);
    if (!load || load->guarded || load->arg_count || type_count(type) != type_count(kernel->product->type))
        return refusal;
    Sym axes[MAX_RANK], *coordinates = NEW_ARRAY(arena, Sym, type.rank), by_slot[AXIS_SLOTS] = {0};
    loops_axes(pool, kernel->sizes, kernel->rank, axes);
    Sym given = sym_flatten(axes, kernel->sizes, kernel->rank);
    Sym wanted = sym_flatten(load->syms.items, kernel->sizes, kernel->rank);
    for (int i = 0; i < type.rank; i++) {
        Sym stride = sym_is(type.sizes[i], 1) ? sym_const(1) : sym_stride(wanted, i);
        if (!stride || sym_bounds(stride).low < 0 || sym_is(stride, 0))
            return refusal;
        by_slot[i] = coordinates[i] = sym_mod(sym_div(given, stride), type.sizes[i]);
    }
    for (int i = 0; i < kernel->rank; i++)
        if (sym_substitute(load->syms.items[i], by_slot) != axes[i])
            return refusal;
    move_store(pool, store, coordinates);
    return NULL;
}

static const char *align_epilogue(Arena *arena, ExprPool *pool, Kernel *kernel)
{
    kernel->rank = kernel->product->type.rank;
    kernel->sizes = kernel->product->type.sizes;
    kernel->outer = axes_in_use(kernel->sizes, kernel->rank);
    LIST_EACH (store, kernel->stores) {
        const char *reason =
            store->stage == kernel->product ? NULL : align_to_product(arena, pool, kernel, store);
        if (reason)
            return reason;
    }
    return NULL;
}

/* Spreads the kernel's axes in `set` over the store's, in row-major order, if they hold as many elements. */
static bool align_to_axes(Arena *arena, ExprPool *pool, const Kernel *kernel, AxisSet set, Store *store)
{
    Sym sizes[MAX_RANK], axes[MAX_RANK];
    for (int i = 0; i < kernel->rank; i++)
        sizes[i] = set & AXIS_BIT(i) ? kernel->sizes[i] : sym_const(1);
    Type type = store->stage->type;
    if (sym_product(sizes, kernel->rank) != type_count(type))
        return false;
    loops_axes(pool, sizes, kernel->rank, axes);
    Sym *coordinates = NEW_ARRAY(arena, Sym, type.rank);
    sym_unflatten(sym_flatten(axes, sizes, kernel->rank), type.sizes, type.rank, coordinates);
    move_store(pool, store, coordinates);
    return true;
}

static const char *align_loops(Arena *arena, ExprPool *pool, Kernel *kernel)
{
    const Store *leader = kernel->stores.items;
    LIST_EACH (store, kernel->stores)
        if (stage_count(store->stage) >= stage_count(leader->stage))
            leader = store;
    Type type = leader->stage->type;
    kernel->rank = type.rank;
    kernel->sizes = type.sizes;
    AxisSet all = axes_in_use(type.sizes, type.rank);

    ExprList full = {0};
    LIST(Store *) rows = {0};
    LIST_EACH (store, kernel->stores) {
        if (store == leader || align_to_axes(arena, pool, kernel, all, store))
            LIST_PUSH(arena, full, store->value);
        else
            LIST_PUSH(arena, rows, store);
    }
    kernel->outer = reductions_axes(expr_collect(arena, full.items, full.count), all);
    if (rows.count && kernel->outer == all) { /* only the rows reduce: take them to be the leading axes */
        Sym count = type_count(rows.items[0]->stage->type);
        int leading = 0;
        while (leading < type.rank && sym_product(type.sizes, leading) != count)
            leading++;
        bool full_stores_reduce = reductions_axes(expr_collect(arena, full.items, full.count), 0) != 0;
        kernel->outer = full_stores_reduce ? all : all & (AXIS_BIT(leading) - 1);
    }
    LIST_EACH (row, rows)
        if (!align_to_axes(arena, pool, kernel, kernel->outer, *row))
            return "its stores have sizes that share no loops";
    return NULL;
}

const char *kernel_align(Arena *arena, ExprPool *pool, Kernel *kernel)
{
    if (!kernel->product)
        return align_loops(arena, pool, kernel);
    if (reductions_axes(kernel_nodes(arena, kernel), ~(AxisSet)0) == ~(AxisSet)0)
        return align_epilogue(arena, pool, kernel);
    kernel->pooling = align_loops(arena, pool, kernel) ? NULL : pooling_find(arena, pool, kernel);
    return kernel->pooling ? NULL : "the only reduction that an epilogue may hold is a maximum over windows";
}
