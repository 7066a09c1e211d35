/* Reads a window off the coordinates at which a reduction loads the product, and proves the reading by
 * building the reduction's operand again from it. */
#include "fuse/pooling.h"

enum { RANK = 4, MAX_WINDOW = 16 };

/* The only node of a kind; for loads, the only one of the product. */
static const Expr *only(ExprList nodes, ExprKind kind, const Stage *product)
{
    const Expr *found = NULL;
    LIST_EACH (node, nodes) {
        if ((*node)->kind != kind || (*node)->stage != product)
            continue;
        if (found)
            return NULL;
        found = *node;
    }
    return found;
}

static bool is_small(Sym x, int least)
{
    return x && sym_is_const(x) && sym_value(x) >= least && sym_value(x) <= MAX_WINDOW;
}

static bool read_window(Sym coordinate, int slot, Sym tap, PoolingWindow *window)
{
    Sym origin[AXIS_SLOTS] = {0}, step = sym_stride(coordinate, slot), size = sym_leaf(tap).extent;
    origin[slot] = origin[sym_leaf(tap).number] = sym_const(0);
    Sym before = sym_scale(sym_substitute(coordinate, origin), -1);
    if (!is_small(step, 1) || !is_small(size, 2) || !is_small(before, 0))
        return false;
    *window = (PoolingWindow){(int)sym_value(size), (int)sym_value(step), (int)sym_value(before)};
    return true;
}

/* Whether the stores reach the product only through the reduction. */
static bool reduce_hides_product(Arena *arena, ExprPool *pool, const Kernel *kernel, const Expr *reduce)
{
    Rewrite hide = {.replaced = reduce, .replacement = expr_variable(pool, reduce->dtype, 0)};
    LIST_EACH (store, kernel->stores) {
        const Expr *rest = expr_rewrite(pool, store->value, &hide);
        ExprList nodes = expr_collect(arena, &rest, 1);
        LIST_EACH (node, nodes)
            if ((*node)->stage == kernel->product)
                return false;
    }
    return true;
}

const Pooling *pooling_find(Arena *arena, ExprPool *pool, const Kernel *kernel)
{
    Type type = kernel->product->type;
    ExprList nodes = kernel_nodes(arena, kernel);
    const Expr *reduce = only(nodes, EXPR_REDUCE, NULL), *load = only(nodes, EXPR_LOAD, kernel->product);
    if (kernel->product->node->op != OP_CONV || type.rank != RANK || kernel->rank != RANK || !reduce ||
        !load || reduce->op != REDUCE_MAX || dtype_arithmetic(reduce->dtype) != type.dtype ||
        reduce->syms.count != 2 || kernel->outer != axes_in_use(kernel->sizes, RANK) ||
        kernel->sizes[0] != type.sizes[0] || kernel->sizes[1] != type.sizes[1])
        return NULL;

    Pooling pooling = {.reduce = reduce};
    Sym pooled[RANK], own[RANK], coordinates[RANK];
    loops_axes(pool, kernel->sizes, RANK, pooled);
    loops_axes(pool, type.sizes, RANK, own);
    Rewrite unfold = {.may_stray = false};
    for (int axis = 0; axis < RANK; axis++)
        coordinates[axis] = pooled[axis];
    for (int i = 0; i < 2; i++) {
        int axis = 2 + i;
        Sym tap = reduce->syms.items[i];
        PoolingWindow *window = &pooling.windows[i];
        if (!read_window(load->syms.items[axis], axis, tap, window))
            return NULL;
        coordinates[axis] = sym_offset(sym_add(sym_scale(pooled[axis], window->step), tap), -window->before);
        unfold.axes[axis] = sym_const(0);
        unfold.axes[sym_leaf(tap).number] = sym_offset(own[axis], window->before);
    }
    pooling.value = expr_rewrite(pool, reduce->args[0], &unfold);
    Array array = {{reduce->dtype, RANK, type.sizes}, pooling.value};
    ExprList unfolded = expr_collect(arena, &pooling.value, 1);
    pooling.sum = expr_load(pool, kernel->product, own, 0);
    bool proved = array_padded(pool, array, coordinates, dtype_lowest(reduce->dtype)) == reduce->args[0] &&
                  only(unfolded, EXPR_LOAD, kernel->product) == pooling.sum;
    return proved && reduce_hides_product(arena, pool, kernel, reduce) ? COPY_ARRAY(arena, &pooling, 1)
                                                                       : NULL;
}
