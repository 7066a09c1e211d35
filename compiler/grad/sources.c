/* See sources.h. */
#include "grad/sources.h"

typedef struct {
    const Graph *graph;
    const Node *node;
    Map seen;
    ValueList sources;
} Collector;

static bool is_inner(const Collector *collector, Value value)
{
    for (const Region *region = collector->graph->values.items[value].region; region; region = region->parent)
        if (region == collector->node->regions[0] || region == collector->node->regions[1])
            return true;
    return false;
}

static void collect_value(Collector *collector, Value value)
{
    void **place = map_place(&collector->seen, &value, sizeof value);
    if (!*place && !is_inner(collector, value))
        LIST_PUSH(collector->seen.arena, collector->sources, value);
    *place = collector;
}

static void collect_node(Collector *collector, const Node *node)
{
    for (int i = 0; i < node->operand_count; i++)
        collect_value(collector, node->operands[i]);
    for (int r = 0; r < MAX_REGIONS && node->regions[r]; r++) {
        LIST_EACH (inner, node->regions[r]->nodes)
            collect_node(collector, *inner);
        LIST_EACH (result, node->regions[r]->results)
            collect_value(collector, *result);
    }
}

ValueList node_sources(Arena *arena, const Graph *graph, const Node *node)
{
    Collector collector = {graph, node, {arena}};
    collect_node(&collector, node);
    return collector.sources;
}
