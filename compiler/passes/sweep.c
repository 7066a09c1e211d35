/* See sweep.h. A leaf, a node with neither operands nor regions, waits until a node uses it. It stays
 * in its own region, so all that are still waiting are copied before a nested region begins. */
#include "passes/sweep.h"

#include "passes/rewrite.h"

typedef LIST(Value) Waiting;

static void copy_leaf(Rewriter *rewriter, Value value)
{
    if (!rewriter->map[value])
        rewrite_copy(rewriter, graph_node(rewriter->from, value));
}

static void copy_waiting(Rewriter *rewriter)
{
    Waiting *waiting = rewriter->data;
    LIST_EACH (value, *waiting)
        copy_leaf(rewriter, *value);
    waiting->count = 0;
}

static void sweep_node(Rewriter *rewriter, const Node *node)
{
    Waiting *waiting = rewriter->data;
    if (!node->operand_count && !node->regions[0]) {
        LIST_PUSH(rewriter->scratch, *waiting, node->result);
        return;
    }
    for (int i = 0; i < node->operand_count; i++)
        copy_leaf(rewriter, node->operands[i]);
    if (node->regions[0])
        copy_waiting(rewriter);
    rewrite_copy(rewriter, node);
}

Graph *pass_sweep(Arena *arena, const Graph *graph)
{
    Waiting waiting = {0};
    Rewriter rewriter = rewrite_start(arena, graph, sweep_node, &waiting);
    rewriter.end_region = copy_waiting;
    LIST_EACH (input, graph->inputs)
        copy_leaf(&rewriter, *input);
    return rewrite_finish(&rewriter);
}
