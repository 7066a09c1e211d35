/* See rewrite.h. */
#include "passes/rewrite.h"

Rewriter rewrite_start(Arena *arena, const Graph *from, RewriteRule *rule, void *data)
{
    Arena *scratch = arena_create(arena);
    Graph *to = graph_create(arena, from->pool);
    LIST_EACH (guard, from->guards)
        graph_keep_guard(to, *guard);
    return (Rewriter){
        scratch, from, to,  NEW_ARRAY(scratch, Value, from->values.count), uses_of_graph(scratch, from),
        true,    rule, data};
}

static void rewrite_nodes(Rewriter *rewriter, const Region *region)
{
    LIST_EACH (item, region->nodes) {
        const Node *node = *item;
        if (rewriter->prunes && node->op != OP_INPUT && !uses_need_node(&rewriter->uses, node))
            continue;
        rewriter->to->origin = node->origin;
        rewriter->rule(rewriter, node);
    }
    if (rewriter->end_region)
        rewriter->end_region(rewriter);
}

Graph *rewrite_finish(Rewriter *rewriter)
{
    rewrite_nodes(rewriter, rewriter->from->body);
    return rewrite_outputs(rewriter);
}

Graph *rewrite_outputs(Rewriter *rewriter)
{
    const Graph *from = rewriter->from;
    for (int i = 0; i < from->output_names.count; i++)
        graph_add_output(rewriter->to, from->output_names.items[i],
                         rewriter->map[from->body->results.items[i]]);
    rewriter->to->origin = NULL;
    arena_destroy(rewriter->scratch);
    return rewriter->to;
}

Value *rewrite_operands(const Rewriter *rewriter, const Node *node)
{
    Value *operands = NEW_ARRAY(rewriter->scratch, Value, node->operand_count);
    for (int i = 0; i < node->operand_count; i++)
        operands[i] = rewriter->map[node->operands[i]];
    return operands;
}

/* Only a node with regions can do without some of its results. */
static bool keeps_result(const Rewriter *rewriter, const Node *node, int index)
{
    return !rewriter->prunes || !node->regions[0] || uses_need_result(&rewriter->uses, node, index);
}

static const Region *rewrite_region(Rewriter *rewriter, const Node *node, const Region *region)
{
    graph_open_region(rewriter->to);
    rewrite_nodes(rewriter, region);
    Value *results = NEW_ARRAY(rewriter->scratch, Value, node->result_count);
    int count = 0;
    for (int i = 0; i < node->result_count; i++)
        if (keeps_result(rewriter, node, i))
            results[count++] = rewriter->map[region->results.items[i]];
    return graph_close_region(rewriter->to, results, count);
}

void rewrite_copy_with(Rewriter *rewriter, const Node *node, const Attributes *at)
{
    const Region *regions[MAX_REGIONS] = {0};
    for (int r = 0; r < MAX_REGIONS && node->regions[r]; r++)
        regions[r] = rewrite_region(rewriter, node, node->regions[r]);
    rewriter->to->origin = node->origin;
    Value next = graph_add_with_regions(rewriter->to, node->op, rewrite_operands(rewriter, node),
                                        node->operand_count, at, regions);
    for (int i = 0; i < node->result_count; i++)
        if (keeps_result(rewriter, node, i))
            rewriter->map[node->result + (Value)i] = next++;
}

void rewrite_copy(Rewriter *rewriter, const Node *node)
{
    rewrite_copy_with(rewriter, node, &node->at);
}

void rewrite_inline(Rewriter *rewriter, const Node *node, const Region *region)
{
    rewrite_nodes(rewriter, region);
    for (int i = 0; i < node->result_count; i++)
        rewriter->map[node->result + (Value)i] = rewriter->map[region->results.items[i]];
}
