/* The casts of an autocast region, which its graph does not hold.
 *
 * PyTorch keeps lists, by device and version, of the ops whose operands it narrows or widens. The type
 * that it recorded for an op's result shows which it did, so no such list is needed here. */
#include "import/aten_table.h"
#include "import/pt2.h"

static Argument cast(Graph *graph, Argument argument, DType dtype)
{
    if (argument.kind == ARGUMENT_LIST) {
        Argument *items = COPY_ARRAY(graph->arena, argument.list.items, argument.list.count);
        for (int i = 0; i < argument.list.count; i++)
            items[i] = cast(graph, items[i], dtype);
        argument.list.items = items;
    } else if (argument.kind == ARGUMENT_TENSOR &&
               dtype_arithmetic(ops_dtype(graph, argument.tensor)) == HONE_F32) {
        argument.tensor = ops_cast(graph, argument.tensor, dtype);
    }
    return argument;
}

/* Widening changes no value, so it does no harm to an op that gives float32 for another reason. */
void pt2_autocast(Graph *graph, const AtenOp *op, DType recorded, Argument *arguments, int count)
{
    bool narrows = dtype_is_half(recorded) && aten_is_product(op);
    bool widens = recorded == HONE_F32 && aten_aliasing(op) == ALIAS_NEVER;
    for (int i = 0; i < count && (narrows || widens); i++)
        arguments[i] = cast(graph, arguments[i], recorded);
}
