/* Passes that spell out what a graph leaves implicit. They drop no node. */
#include <inttypes.h>

#include "graph/primitives.h"
#include "ops/core.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

static void copy_view(Rewriter *rewriter, const Node *node)
{
    rewrite_copy(rewriter, node);
    Value *result = &rewriter->map[node->result];
    if (primitive_of(node->op)->is_view)
        *result = graph_add(rewriter->to, OP_COPY, result, 1, NULL);
}

Graph *pass_copy_views(Arena *arena, const Graph *graph)
{
    Rewriter rewriter = rewrite_start(arena, graph, copy_view, NULL);
    rewriter.prunes = false;
    return rewrite_finish(&rewriter);
}

static void assert_bound(Graph *graph, Sym size, Value value, int64_t bound, bool is_upper)
{
    if (bound == INT64_MIN || bound == INT64_MAX)
        return;
    Value limit = ops_literal(graph, HONE_I64, (Scalar){.integer = bound}, HONE_I64);
    Value holds = ops_binary(graph, SCALAR_LE, is_upper ? value : limit, is_upper ? limit : value);
    const char *message = arena_printf(graph->arena, "Expected %s to be %s %" PRId64 ", but got {}",
                                       sym_leaf(size).name, is_upper ? "<=" : ">=", bound);
    ops_assert(graph, message, (Value[]){holds, value}, 2);
}

static void assert_range(Graph *graph, Sym size, Value value)
{
    assert_bound(graph, size, value, sym_bounds(size).low, false);
    assert_bound(graph, size, value, sym_bounds(size).high, true);
}

static void assert_item(Rewriter *rewriter, const Node *node)
{
    if (node->op == OP_ITEM)
        assert_range(rewriter->to, node->at.sizes.items[0], rewriter->map[node->operands[0]]);
    rewrite_copy(rewriter, node);
}

Graph *pass_assert_ranges(Arena *arena, const Graph *graph)
{
    Rewriter rewriter = rewrite_start(arena, graph, assert_item, NULL);
    rewriter.prunes = false;
    Syms sizes = sym_pool_sizes(graph->pool);
    LIST_EACH (size, sizes)
        if (!sym_epoch(*size))
            assert_range(rewriter.to, *size, ops_from_size(rewriter.to, *size, HONE_I64));
    return rewrite_finish(&rewriter);
}
