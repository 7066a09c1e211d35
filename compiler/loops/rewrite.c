/* Substitution in expressions.
 *
 * A reduction's axes are renamed to the lowest slots that its free axes leave open. That avoids
 * capture, and gives equal reductions equal forms, however they were reached. */
#include <string.h>

#include "loops/expr.h"

typedef struct {
    ExprPool *pool;
    const Rewrite *request;
    Sym axes[AXIS_SLOTS]; /* the request's, and those of the enclosing reductions */
    Map *done;
} Rewriter;

static const Expr *rewrite_node(Rewriter *rewriter, const Expr *x);

static Sym rewrite_leaf(Sym x, void *data)
{
    Rewriter *rewriter = data;
    Leaf leaf = sym_leaf(x);
    if (leaf.kind == LEAF_OPAQUE)
        return expr_as_sym(rewriter->pool, rewrite_node(rewriter, leaf.payload));
    return leaf.kind == LEAF_AXIS && rewriter->axes[leaf.number] ? rewriter->axes[leaf.number] : x;
}

static const Expr *rewrite_reduce(const Rewriter *outer, const Expr *x)
{
    AxisSet taken = 0;
    for (int slot = 0; slot < AXIS_SLOTS; slot++)
        if (x->axes & AXIS_BIT(slot))
            taken |= outer->axes[slot] ? sym_axes(outer->axes[slot]) : AXIS_BIT(slot);
    Rewriter inner = *outer;
    Sym axes[AXIS_SLOTS];
    for (int i = 0, slot = FIRST_REDUCTION_SLOT; i < x->syms.count; i++, slot++) {
        while (slot < TASK_SLOT && taken & AXIS_BIT(slot))
            slot++;
        if (slot >= TASK_SLOT)
            fail("reductions are nested over more than %d axes", TASK_SLOT - FIRST_REDUCTION_SLOT);
        Leaf old = sym_leaf(x->syms.items[i]);
        inner.axes[old.number] = axes[i] = sym_axis(outer->pool->syms, slot, old.extent);
    }
    const Expr *tuple[MAX_TUPLE];
    for (int i = 0; i < x->arg_count; i++)
        tuple[i] = rewrite_node(&inner, x->args[i]);
    return expr_reduce(outer->pool, (Reducer)x->op, x->member, (Syms){axes, x->syms.count}, tuple);
}

static const Expr *rewrite_indexed(Rewriter *rewriter, const Expr *x)
{
    Sym syms[MAX_RANK] = {0};
    for (int i = 0; i < x->syms.count; i++)
        syms[i] = sym_rewrite(x->syms.items[i], rewrite_leaf, rewriter);
    if (x->kind == EXPR_INDEX)
        return expr_index(rewriter->pool, syms[0]);
    if (x->kind == EXPR_INSIDE)
        return expr_inside(rewriter->pool, syms[0], syms[1]);
    const Rewrite *request = rewriter->request;
    const Expr *load = expr_load(rewriter->pool, x->stage, syms, request->may_stray ? ~0U : x->guarded);
    return request->load && load->kind == EXPR_LOAD ? request->load(load, request->data) : load;
}

static const Expr *rewrite_map(Rewriter *rewriter, const Expr *x)
{
    const Expr *args[MAX_ARITY] = {0};
    for (int i = 0; i < x->arg_count; i++)
        args[i] = rewrite_node(rewriter, x->args[i]);
    return expr_map(rewriter->pool, (ScalarOp)x->op, x->dtype, args);
}

static const Expr *rewrite_node(Rewriter *rewriter, const Expr *x)
{
    if (x == rewriter->request->replaced)
        return rewriter->request->replacement;
    if (x->kind == EXPR_CONSTANT || x->kind == EXPR_VARIABLE)
        return x;
    /* The result depends on what the node's own free axes become, and on nothing else. */
    const void *key[1 + AXIS_SLOTS] = {x};
    size_t length = 1;
    for (AxisSet rest = x->axes; rest; rest &= rest - 1)
        key[length++] = rewriter->axes[__builtin_ctzll(rest)];
    void **place = map_place(rewriter->done, key, length * sizeof *key);
    if (!*place)
        *place = (void *)(x->kind == EXPR_MAP      ? rewrite_map(rewriter, x)
                          : x->kind == EXPR_REDUCE ? rewrite_reduce(rewriter, x)
                                                   : rewrite_indexed(rewriter, x));
    return *place;
}

const Expr *expr_rewrite(ExprPool *pool, const Expr *x, const Rewrite *rewrite)
{
    Map done = {arena_create(pool->arena)};
    Rewriter rewriter = {pool, rewrite, .done = &done};
    memcpy(rewriter.axes, rewrite->axes, sizeof rewriter.axes);
    const Expr *result = rewrite_node(&rewriter, x);
    arena_destroy(done.arena);
    return result;
}

/* Fusion inlines one body into many trial kernels, so the pool remembers the results. */
const Expr *expr_at(ExprPool *pool, const Expr *x, const Sym *coordinates, int rank, bool may_stray)
{
    Rewriter rewriter = {pool, &(Rewrite){.may_stray = may_stray}, .done = &pool->moved[may_stray]};
    memcpy(rewriter.axes, coordinates, (size_t)rank * sizeof *coordinates);
    return rewrite_node(&rewriter, x);
}
