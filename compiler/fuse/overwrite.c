/* Which arrays a kernel may overwrite as it goes. */
#include "fuse/kernel.h"

static bool operands_read(Arena *arena, const Kernel *kernel, const Stage *stage)
{
    const Expr *elements[MAX_PRODUCT_OPERANDS];
    for (int i = 0; i < MAX_PRODUCT_OPERANDS; i++)
        elements[i] = kernel->operands[i].element;
    ExprList nodes =
        expr_collect(arena, elements, kernel->product ? kernel->product->node->operand_count : 0);
    LIST_EACH (node, nodes)
        if ((*node)->stage == stage)
            return true;
    return false;
}

/* Every form computes all of a block's values before it stores any, and visits each element once. */
bool kernel_may_overwrite(Arena *arena, const Kernel *kernel, const Store *store, const Stage *read)
{
    const Stage *written = store->stage;
    if (written->whole || read->type.dtype != written->type.dtype ||
        type_count(read->type) != type_count(written->type) ||
        type_count(written->type) != sym_product(kernel->sizes, kernel->rank) ||
        operands_read(arena, kernel, read))
        return false;
    Sym address = stage_address(written, store->coordinates);
    ExprList nodes = kernel_nodes(arena, kernel);
    LIST_EACH (node, nodes)
        if ((*node)->stage == read && stage_address(read, (*node)->syms.items) != address)
            return false;
    return true;
}
