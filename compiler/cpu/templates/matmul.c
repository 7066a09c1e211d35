/* The descriptor of kernels/cpu/matmul.c. */
#include "cpu/templates/blocked.h"
#include "cpu/templates/templates.h"

enum { BATCH, ROWS, DEPTH }; /* the left operand's axes */

/* Whether it is a few long dot products of contiguous operands. A reduction does those at the speed of
 * memory, where a tile would have idle lanes, or wait for a transposed copy. */
static bool is_dot_products(const Problem *problem)
{
    const Operand *left = &problem->operands[0], *right = &problem->operands[1];
    if (typical(left->sizes[DEPTH]) < problem->machine->lanes)
        return false;
    if (sym_is(right->sizes[2], 1))
        return is_contiguous_in(left, left->dtype, DEPTH);
    return sym_is(left->sizes[ROWS], 1) && !right->constant && is_contiguous_in(right, right->dtype, 1);
}

static bool applies(const Problem *problem)
{
    return problem->op == OP_CONTRACT && multiplies_in_f32(problem) && !is_dot_products(problem);
}

static Blocking plan(const Problem *problem, const int *values)
{
    const Sym *sizes = problem->operands[0].sizes;
    Product product = {sizes[BATCH], sizes[ROWS], problem->result.sizes[2], sizes[DEPTH], .taps = 1};
    product.row_bytes =
        (double)typical(product.depth) * dtype_bytes(blocked_left_type(problem, product.depth));
    return blocked_plan(problem, &product, values);
}

static double cost(const Problem *problem, const int *values)
{
    return plan(problem, values).seconds;
}

static void instantiate(Instance *instance, const Problem *problem, const int *values)
{
    Blocking blocking = plan(problem, values);
    const Product *product = &blocking.product;
    DType dtype = blocked_left_type(problem, product->depth);
    Operand left = problem->operands[0];
    if (!is_contiguous_in(&left, dtype, DEPTH))
        left = instance_copy(instance, &left, dtype);
    instance_define(instance, "ROW_STRIDE", left.strides[ROWS]);

    View one_tap = {.rank = 4, .sizes = {product->batch, sym_const(1), product->depth, product->columns}};
    for (int i = 0; i < 3; i++)
        one_tap.coordinates[i] = view_axis(problem, &one_tap, i + (i > 0));
    Operand right = instance_view(instance, &problem->operands[1], &one_tap);

    Uses reads = instance_address_hook(instance, "left_at", &left);
    reads |= blocked_right(instance, &blocking, &right);
    blocked_launch(instance, &blocking, &problem->result, reads);
}

const Template CPU_MATMUL = {"matmul", "cpu/matmul.c", BLOCKED_PARAMETERS, applies, cost, instantiate};
