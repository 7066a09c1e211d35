/* Copies a graph whole, moving every size into a new pool. */
#include "graph/primitives.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

static Sym new_size(Sym leaf, void *pool)
{
    return sym_pool_sizes(pool).items[sym_leaf(leaf).number];
}

static void copy_node(Rewriter *rewriter, const Node *node)
{
    Attributes at = attributes_copy(rewriter->scratch, node->op, &node->at);
    for (const Field *const *field = primitive_of(node->op)->fields; *field; field++) {
        if ((*field)->kind != FIELD_SYMS)
            continue;
        const Syms *list = field_of(&at, *field);
        Sym *items = (Sym *)list->items; /* our own copy */
        for (int i = 0; i < list->count; i++)
            items[i] = sym_rewrite(items[i], new_size, rewriter->to->pool);
    }
    rewrite_copy_with(rewriter, node, &at);
}

Graph *pass_copy(Arena *arena, const Graph *graph)
{
    SymPool *pool = sym_pool_create(arena);
    Syms sizes = sym_pool_sizes(graph->pool);
    LIST_EACH (size, sizes)
        (sym_epoch(*size) ? sym_data_size : sym_size)(pool, sym_leaf(*size).name, sym_bounds(*size),
                                                      sym_hint(*size));

    Graph *copy = graph_create(arena, pool);
    LIST_EACH (guard, graph->guards)
        graph_keep_guard(copy,
                         (Guard){sym_rewrite(guard->holds, new_size, pool), guard->text, guard->inferred});
    Arena *scratch = arena_create(arena);
    Rewriter rewriter = {scratch, graph, copy, NEW_ARRAY(scratch, Value, graph->values.count),
                         .rule = copy_node};
    return rewrite_finish(&rewriter);
}
