/* The verifier: derives again, from the nodes alone, what building a graph has recorded. */
#include "graph/infer.h"

typedef struct {
    Arena *arena;
    const Graph *graph;
    bool *visible; /* by value */
    int inputs_met;
} Verifier;

static void verify_use(const Verifier *verifier, Value value)
{
    if (value >= (Value)verifier->graph->values.count || !verifier->visible[value])
        fail("value %u is used before its definition or outside its region", value);
}

static void verify_input(Verifier *verifier, const Region *region, const Node *node)
{
    const Graph *graph = verifier->graph;
    int position = verifier->inputs_met++;
    if (region != graph->body || position >= graph->inputs.count ||
        graph->inputs.items[position] != node->result)
        fail("input '%s' is out of place", node->at.text);
}

static void verify_results(Verifier *verifier, const Region *region, const Node *node)
{
    const Graph *graph = verifier->graph;
    const char *name = primitive_of(node->op)->name;
    Inference inference = infer_node(verifier->arena, graph, node);
    if (inference.results.count != node->result_count)
        fail("%s has %d results, but should have %d", name, node->result_count, inference.results.count);
    for (int i = 0; i < node->result_count; i++) {
        Value value = node->result + (Value)i;
        if (value >= (Value)graph->values.count || graph_node(graph, value) != node ||
            graph->values.items[value].region != region || verifier->visible[value])
            fail("value %u is not defined exactly once", value);
        if (!type_equal(graph_type(graph, value), inference.results.items[i]))
            fail("value %u is %s, but its %s gives %s", value,
                 type_string(verifier->arena, graph_type(graph, value)), name,
                 type_string(verifier->arena, inference.results.items[i]));
        verifier->visible[value] = true;
    }
    LIST_EACH (guard, inference.guards)
        if (!sym_is_const(guard->holds) && !map_find(&graph->guard_set, &guard->holds, sizeof guard->holds))
            fail("a guard is missing: %s", guard->text);
}

static void verify_region(Verifier *verifier, const Region *region)
{
    LIST_EACH (item, region->nodes) {
        const Node *node = *item;
        for (int i = 0; i < node->operand_count; i++)
            verify_use(verifier, node->operands[i]);
        for (int i = 0; i < primitive_of(node->op)->region_count; i++)
            verify_region(verifier, node->regions[i]);
        if (node->op == OP_INPUT)
            verify_input(verifier, region, node);
        verify_results(verifier, region, node);
    }
    LIST_EACH (result, region->results)
        verify_use(verifier, *result);
    LIST_EACH (node, region->nodes)
        for (int i = 0; i < (*node)->result_count; i++)
            verifier->visible[(*node)->result + (Value)i] = false;
}

static void verify_graph(Arena *arena, void *data)
{
    const Graph *graph = data;
    if (graph->open != graph->body)
        fail("a region is still open");
    if (graph->output_names.count != graph->body->results.count)
        fail("%d outputs have %d names", graph->body->results.count, graph->output_names.count);
    Verifier verifier = {arena, graph, NEW_ARRAY(arena, bool, graph->values.count)};
    verify_region(&verifier, graph->body);
    if (verifier.inputs_met != graph->inputs.count)
        fail("an input has no node");
}

void graph_verify(const Graph *graph)
{
    hone_error error;
    if (!arena_scope(verify_graph, (void *)graph, &error))
        fail("%s", error.message);
}
