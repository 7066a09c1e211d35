/* Matrix products and convolutions as plain reductions: the form for those that no template takes. */
#include "loops/loops.h"

typedef struct {
    Sym x[MAX_RANK], w[MAX_RANK]; /* each operand's coordinates */
    Sym reduced[MAX_RANK];
    int reduced_count;
} Indices;

static Sym add_reduced(ExprPool *pool, Indices *indices, Sym extent)
{
    int i = indices->reduced_count++;
    return indices->reduced[i] = sym_axis(pool->syms, FIRST_REDUCTION_SLOT + i, extent);
}

static void index_contract(ExprPool *pool, const Sym *axes, const Array *operands, Indices *indices)
{
    indices->x[0] = indices->w[0] = axes[0];
    indices->x[1] = axes[1];
    indices->x[2] = indices->w[1] = add_reduced(pool, indices, operands[0].type.sizes[2]);
    indices->w[2] = axes[2];
}

static void index_conv(ExprPool *pool, const Attributes *at, const Sym *axes, Type weight, Indices *indices)
{
    for (int i = 2; i < weight.rank; i++) {
        indices->w[i] = add_reduced(pool, indices, weight.sizes[i]);
        Sym corner = sym_sub(sym_mul(axes[i], at->step.items[i - 2]), at->before.items[i - 2]);
        indices->x[i] = sym_add(corner, sym_mul(indices->w[i], at->dilation.items[i - 2]));
    }
    Sym group = sym_div(axes[1], sym_div(weight.sizes[0], sym_const(at->groups)));
    indices->w[0] = axes[1];
    indices->w[1] = add_reduced(pool, indices, weight.sizes[1]);
    indices->x[0] = axes[0];
    indices->x[1] = sym_add(sym_mul(group, weight.sizes[1]), indices->w[1]);
}

const Expr *loops_expand_product(ExprPool *pool, const Node *node, Type result, const Array *operands)
{
    Sym axes[MAX_RANK] = {0};
    loops_axes(pool, result.sizes, result.rank, axes);
    Indices indices = {0};
    if (node->op == OP_CONTRACT)
        index_contract(pool, axes, operands, &indices);
    else
        index_conv(pool, &node->at, axes, operands[1].type, &indices);
    const Expr *x = array_padded(pool, operands[0], indices.x, (Scalar){0});
    const Expr *w = expr_at(pool, operands[1].element, indices.w, operands[1].type.rank, false);
    DType wide = dtype_arithmetic(result.dtype); /* an accumulator does not wrap to a narrow integer type */
    const Expr *term = expr_binary(pool, SCALAR_MUL, expr_cast(pool, x, wide), expr_cast(pool, w, wide));
    Syms reduced = {indices.reduced, indices.reduced_count};
    return expr_cast(pool, expr_reduce(pool, REDUCE_SUM, 0, reduced, &term), result.dtype);
}
