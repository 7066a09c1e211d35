/* Divides a row's work into passes, and finds what they have in common. */
#include "codegen/row.h"

#include <math.h>

static bool contains(ExprList nodes, const Expr *x)
{
    LIST_EACH (node, nodes)
        if (*node == x)
            return true;
    return false;
}

static int best_vector_axis(const Nest *nest, const Axes *axes, ExprList roots, int lanes, Survey *survey)
{
    int best = 0;
    double least = INFINITY;
    for (int i = axes->count - 1; i >= 0; i--) {
        Survey trial = nest_survey(nest->arena, nest->pool, roots, axes_set(axes), axes->axes[i], lanes);
        double extent = fmax(1, (double)sym_hint(sym_leaf(axes->axes[i]).extent));
        double cost = survey_cpu_seconds(&trial, 16) * ceil(extent / 16) / extent;
        if (cost < least) {
            least = cost;
            best = i;
            *survey = trial;
        }
    }
    return best;
}

/* Turns the pass's loops into one loop over blocks of lanes. */
static void flatten(const Nest *nest, Pass *pass, Axes axes, int lanes)
{
    SymPool *syms = nest->pool->syms;
    axes_arrange(nest->arena, nest->pool, &axes, &pass->roots);
    int vector = best_vector_axis(nest, &axes, pass->roots, lanes, &pass->survey), last = axes.count - 1;
    Leaf along = sym_leaf(axes.axes[vector]);
    Sym sizes[AXIS_SLOTS], coordinates[AXIS_SLOTS];
    for (int i = 0; i < last; i++) {
        axes.axes[i] = axes.axes[i < vector ? i : i + 1];
        sizes[i] = sym_leaf(axes.axes[i]).extent;
    }
    sizes[last] = sym_ceil_div(along.extent, sym_const(lanes));
    pass->blocks = sym_product(sizes, axes.count);
    sym_unflatten(sym_axis(syms, PASS_SLOT, pass->blocks), sizes, axes.count, coordinates);

    Rewrite rewrite = {0};
    for (int i = 0; i < last; i++)
        rewrite.axes[sym_leaf(axes.axes[i]).number] = coordinates[i];
    Sym first = sym_scale(coordinates[last], lanes);
    rewrite.axes[along.number] = sym_add(first, sym_axis(syms, LANE_SLOT, sym_const(lanes)));
    pass->roots = exprs_rewrite(nest->arena, nest->pool, pass->roots, &rewrite);

    bool divides = sym_divisor(along.extent) % lanes == 0;
    pass->count = divides ? sym_const(lanes) : sym_min(sym_const(lanes), sym_sub(along.extent, first));
    pass->whole = divides ? pass->blocks : last ? sym_const(0) : sym_div(along.extent, sym_const(lanes));
}

static bool same_loops(const Expr *a, const Expr *b)
{
    bool same = a->syms.count == b->syms.count;
    for (int i = 0; same && i < a->syms.count; i++)
        same = a->syms.items[i] == b->syms.items[i];
    return same;
}

static bool can_join(const Nest *nest, const Pass *pass, const Expr *reduce)
{
    if (!same_loops(pass->reductions.items[0], reduce))
        return false;
    ExprList needs = expr_collect(nest->arena, reduce->args, reduce->arg_count);
    LIST_EACH (need, needs)
        if ((*need)->kind == EXPR_REDUCE &&
            contains(pass->reductions,
                     expr_reduce(nest->pool, (Reducer)(*need)->op, 0, (*need)->syms, (*need)->args)))
            return false;
    return true;
}

static void add_reductions(const Nest *nest, Row *row, int lanes, int together)
{
    ExprList nodes = expr_collect(nest->arena, nest->stores.items, nest->stores.count), placed = {0};
    LIST_EACH (node, nodes) {
        /* One that depends on another's axes stays a serial loop inside that one. */
        if ((*node)->kind != EXPR_REDUCE || (*node)->axes & ~PARALLEL_AXES)
            continue;
        const Expr *reduce = expr_reduce(nest->pool, (Reducer)(*node)->op, 0, (*node)->syms, (*node)->args);
        if (contains(placed, reduce))
            continue;
        LIST_PUSH(nest->arena, placed, reduce);
        const Pass *last = row->passes.count ? &row->passes.items[row->passes.count - 1] : NULL;
        if (!last || last->reductions.count == together || !can_join(nest, last, reduce))
            LIST_PUSH(nest->arena, row->passes, (Pass){0});
        Pass *pass = &row->passes.items[row->passes.count - 1];
        LIST_PUSH(nest->arena, pass->reductions, reduce);
        for (int i = 0; i < reduce->arg_count; i++)
            LIST_PUSH(nest->arena, pass->roots, reduce->args[i]);
    }
    LIST_EACH (pass, row->passes) {
        Axes axes = {0};
        LIST_EACH (axis, pass->reductions.items[0]->syms)
            axes.axes[axes.count++] = *axis;
        flatten(nest, pass, axes, lanes);
    }
}

static void add_stores(const Nest *nest, Row *row, int lanes)
{
    Pass pass = {0};
    for (int i = 0; i < nest->stores.count; i++)
        if (nest->stores.items[i & ~1]->axes & axes_set(&nest->inner))
            LIST_PUSH(nest->arena, pass.roots, nest->stores.items[i]);
    if (!pass.roots.count)
        return;
    flatten(nest, &pass, nest->inner, lanes);
    LIST_PUSH(nest->arena, row->passes, pass);
}

typedef struct {
    const Nest *nest;
    Row *row;
    bool keep_loads;
    int pass;
    Map made_in; /* a node of an earlier pass, to that Pass */
    Map seen;
} Keeper;

static const AxisSet BLOCK_AXES = AXIS_BIT(PASS_SLOT) | AXIS_BIT(LANE_SLOT);

static bool in_block(const Expr *x)
{
    return x->axes & BLOCK_AXES && !(x->axes & ~(PARALLEL_AXES | BLOCK_AXES));
}

static void keep(Keeper *keeper, const Expr *x, const Pass *maker)
{
    Row *row = keeper->row;
    const Nest *nest = keeper->nest;
    ExprList root = {&x, 1, 1};
    Survey survey = nest_survey(nest->arena, nest->pool, root, BLOCK_AXES, NULL, 1);
    double saved = survey.operations - 2 + 2 * (survey.runs - 1);
    if (saved <= 1 && !keeper->keep_loads)
        return;
    row->passes.items[keeper->pass].repeated += saved;
    LIST_EACH (kept, row->kept)
        if (kept->value == x)
            return;
    LIST_PUSH(nest->arena, row->kept, (Kept){x, (int)(maker - row->passes.items)});
}

/* Visits what a pass computes for a block, down to the values that an earlier pass has made. */
static void find_shared(Keeper *keeper, const Expr *x)
{
    void **seen = map_place(&keeper->seen, &x, sizeof x);
    if (*seen || !in_block(x))
        return;
    *seen = keeper;
    Pass *pass = &keeper->row->passes.items[keeper->pass];
    void **maker = map_place(&keeper->made_in, &x, sizeof x);
    const Pass *earlier = *maker;
    if (earlier && earlier->blocks == pass->blocks && earlier->count == pass->count) {
        keep(keeper, x, earlier);
        return;
    }
    *maker = earlier ? *maker : pass;
    for (int i = 0; x->kind != EXPR_REDUCE && i < x->arg_count; i++)
        find_shared(keeper, x->args[i]);
}

static Row divide_row(const Nest *nest, int lanes, int together, bool keep_loads)
{
    Row row = {0};
    add_reductions(nest, &row, lanes, together);
    add_stores(nest, &row, lanes);
    Keeper keeper = {nest, &row, keep_loads, 0, {nest->arena}};
    for (; keeper.pass < row.passes.count; keeper.pass++) {
        const Pass *pass = &row.passes.items[keeper.pass];
        int step = pass->reductions.count ? 1 : 2;
        keeper.seen = (Map){nest->arena};
        for (int i = step - 1; i < pass->roots.count; i += step)
            find_shared(&keeper, pass->roots.items[i]);
    }
    return row;
}

Row row_create(const Nest *nest, int lanes, int together, bool keep_loads)
{
    const int key[] = {lanes, together, keep_loads};
    void **place = map_place(nest->rows, key, sizeof key);
    if (!*place) {
        Row row = divide_row(nest, lanes, together, keep_loads);
        *place = COPY_ARRAY(nest->arena, &row, 1);
    }
    return *(const Row *)*place;
}

static bool can_prefetch(const Row *row, const Pass *pass)
{
    return pass > row->passes.items && pass->blocks == row->passes.items->blocks;
}

ExprList row_prefetches(const Nest *nest, const Row *row, const Pass *pass)
{
    ExprList loads = {0};
    if (!nest->outer.count || !can_prefetch(row, pass))
        return loads;
    int shares = 0, share = 0;
    LIST_EACH (other, row->passes) {
        shares += can_prefetch(row, other);
        share += can_prefetch(row, other) && other < pass;
    }
    Sym axis = nest->outer.axes[nest->outer.count - 1],
        block = sym_axis(nest->pool->syms, PASS_SLOT, pass->blocks);
    Rewrite next = {0};
    next.axes[sym_leaf(axis).number] = sym_offset(axis, 1);
    next.axes[PASS_SLOT] = sym_div(sym_add(sym_scale(pass->blocks, share), block), sym_const(shares));
    ExprList roots = row->passes.items->roots, nodes = expr_collect(nest->arena, roots.items, roots.count);
    LIST_EACH (each, nodes) {
        const Expr *node = *each;
        if (node->kind != EXPR_LOAD || !in_block(node) || node->arg_count || node->guarded ||
            !(node->axes & sym_axes(axis)))
            continue;
        LIST_PUSH(nest->arena, loads, expr_rewrite(nest->pool, node, &next));
    }
    return loads;
}
