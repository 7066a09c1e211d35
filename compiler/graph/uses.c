/* One backward walk. A region's result is used only if the matching result of its node is. */
#include "graph/uses.h"

int uses_operand_count(const Node *node)
{
    return node->op == OP_DETACH ? 1 : node->operand_count;
}

bool uses_need_result(const Uses *uses, const Node *node, int index)
{
    Value value = node->result + (Value)index;
    return uses->counts[value] && !(uses->cut && uses->cut[value]);
}

bool uses_need_node(const Uses *uses, const Node *node)
{
    for (int i = 0; i < node->result_count; i++)
        if (uses_need_result(uses, node, i))
            return true;
    return uses->effects && node_has_effect(node);
}

void uses_count(Uses *uses, const Region *region)
{
    for (int position = region->nodes.count - 1; position >= 0; position--) {
        const Node *node = region->nodes.items[position];
        if (uses_need_node(uses, node))
            for (int i = 0; i < uses_operand_count(node); i++)
                uses->counts[node->operands[i]]++;
        for (int r = 0; r < MAX_REGIONS && node->regions[r]; r++) {
            for (int i = 0; i < node->result_count; i++)
                uses->counts[node->regions[r]->results.items[i]] += uses_need_result(uses, node, i);
            uses_count(uses, node->regions[r]);
        }
    }
}

Uses uses_of_graph(Arena *arena, const Graph *graph)
{
    Uses uses = {NEW_ARRAY(arena, int, graph->values.count), .effects = true};
    LIST_EACH (output, graph->body->results)
        uses.counts[*output]++;
    uses_count(&uses, graph->body);
    return uses;
}
