/* Building graphs. Every node is checked as it is added, so a graph is well formed at all times. */
#include "graph/graph.h"

#include "graph/infer.h"

Graph *graph_create(Arena *arena, SymPool *pool)
{
    Graph *graph = NEW(arena, Graph);
    *graph = (Graph){arena, pool, .input_set = {arena}, .output_set = {arena}, .guard_set = {arena}};
    graph->body = graph->open = NEW(arena, Region);
    LIST_PUSH(arena, graph->values, (Definition){0}); /* "none" */
    return graph;
}

bool graph_sees(const Graph *graph, Value value)
{
    if (value >= (Value)graph->values.count)
        return false;
    const Region *region = graph->open;
    while (region && region != graph->values.items[value].region)
        region = region->parent;
    return region != NULL;
}

static void check_visible(const Graph *graph, const Value *values, int count)
{
    for (int i = 0; i < count; i++) {
        if (!values[i] || values[i] >= (Value)graph->values.count)
            fail("value %u is not defined", values[i]);
        if (!graph_sees(graph, values[i]))
            fail("a value is used outside the region that defines it");
    }
}

bool node_has_effect(const Node *node)
{
    for (int i = 0; i < MAX_REGIONS; i++)
        if (node->regions[i] && node->regions[i]->has_effect)
            return true;
    return primitive_of(node->op)->has_effect;
}

/* ---- Guards and names ---- */

void graph_keep_guard(Graph *graph, Guard guard)
{
    if (sym_is(guard.holds, 0))
        fail("a guard can never hold: %s", guard.text);
    if (sym_is_const(guard.holds))
        return;
    void **place = map_place(&graph->guard_set, &guard.holds, sizeof guard.holds);
    if (*place)
        return;
    *place = graph;
    guard.text = arena_printf(graph->arena, "%s", guard.text);
    LIST_PUSH(graph->arena, graph->guards, guard);
}

void graph_add_guard(Graph *graph, Sym holds, const char *text)
{
    graph_keep_guard(graph, (Guard){holds, text ? text : sym_string(graph->arena, holds)});
}

bool graph_can_guard(const Graph *graph, Sym holds)
{
    return graph->open == graph->body || sym_epoch(holds) > graph->open->epoch;
}

/* Enters the name of an input or an output in its set. */
static void claim_name(Graph *graph, Map *set, const char *role, const char *name)
{
    if (graph->open != graph->body)
        fail("%s '%s' is inside a region", role, name);
    void **place = map_place_text(set, name);
    if (*place)
        fail("two %ss are named '%s'", role, name);
    *place = graph;
}

void graph_add_output(Graph *graph, const char *name, Value value)
{
    check_visible(graph, &value, 1);
    claim_name(graph, &graph->output_set, "output", name);
    LIST_PUSH(graph->arena, graph->body->results, value);
    LIST_PUSH(graph->arena, graph->output_names, arena_printf(graph->arena, "%s", name));
}

/* ---- Nodes and regions ---- */

static void attach_regions(const Graph *graph, Node *node, const Region *const *regions)
{
    const Primitive *primitive = primitive_of(node->op);
    for (int i = 0; i < primitive->region_count; i++) {
        if (!regions || !regions[i])
            fail("%s needs %d region%s", primitive->name, primitive->region_count,
                 primitive->region_count == 1 ? "" : "s");
        if (regions[i]->parent != graph->open || (i && regions[i] == regions[0]))
            fail("%s needs regions of its own, made just before it", primitive->name);
        node->regions[i] = regions[i];
    }
}

/* Gives attributes that mean the same the same bits, so that nodes can be compared. */
static void normalize(Node *node, DType result)
{
    if (node->op == OP_MAP)
        node->at.dtype = result;
    if (node->op == OP_LITERAL || node->op == OP_PAD)
        node->at.value = scalar_cast(node->at.value, result, result);
}

static void start_epoch(Graph *graph, Sym size)
{
    if (sym_epoch(size) <= graph->epoch)
        fail("the size %s is given a value twice, or out of order", sym_leaf(size).name);
    graph->epoch = sym_epoch(size);
}

Value graph_add_with_regions(Graph *graph, OpKind op, const Value *operands, int count, const Attributes *at,
                             const Region *const *regions)
{
    Arena *arena = graph->arena;
    check_visible(graph, operands, count);
    Node *node = NEW(arena, Node);
    *node =
        (Node){op, attributes_copy(arena, op, at ? at : &(Attributes){0}), COPY_ARRAY(arena, operands, count),
               count, .origin = graph->origin ? arena_printf(arena, "%s", graph->origin) : NULL};
    attach_regions(graph, node, regions);

    Inference inference = infer_node(arena, graph, node);
    node->result_count = inference.results.count;
    if (node->result_count) {
        node->result = (Value)graph->values.count;
        normalize(node, inference.results.items[0].dtype);
    }
    if (op == OP_INPUT) {
        claim_name(graph, &graph->input_set, "input", node->at.text);
        LIST_PUSH(arena, graph->inputs, node->result);
    }
    if (op == OP_ITEM)
        start_epoch(graph, node->at.sizes.items[0]);
    LIST_EACH (guard, inference.guards)
        graph_keep_guard(graph, *guard);
    LIST_EACH (type, inference.results)
        LIST_PUSH(arena, graph->values, (Definition){*type, node, graph->open});
    LIST_PUSH(arena, graph->open->nodes, node);
    graph->open->has_effect |= node_has_effect(node);
    return node->result;
}

Value graph_add(Graph *graph, OpKind op, const Value *operands, int count, const Attributes *at)
{
    return graph_add_with_regions(graph, op, operands, count, at, NULL);
}

Sym graph_add_item(Graph *graph, Value value, Interval range, int64_t hint)
{
    Constraint stated = graph->constraint;
    graph->constraint.name = NULL;
    if (stated.name)
        range = (Interval){MAX(range.low, stated.range.low), MIN(range.high, stated.range.high)};
    const char *name = stated.name ? stated.name : arena_printf(graph->arena, "u%d", graph->epoch);
    if (range.low > range.high)
        fail("no value of %s meets its constraint", name);
    Sym size = sym_data_size(graph->pool, name, range, MIN(MAX(hint, range.low), range.high));
    graph_add(graph, OP_ITEM, &value, 1, &(Attributes){.sizes = {&size, 1}});
    return size;
}

void graph_open_region(Graph *graph)
{
    int depth = 0;
    for (const Region *region = graph->open; region; region = region->parent)
        depth++;
    if (depth > MAX_REGION_DEPTH)
        fail("regions nest more than %d deep", MAX_REGION_DEPTH);
    Region *region = NEW(graph->arena, Region);
    *region = (Region){.parent = graph->open, .epoch = graph->epoch};
    graph->open = region;
}

const Region *graph_close_region(Graph *graph, const Value *results, int count)
{
    Region *region = graph->open;
    if (!region->parent)
        fail("no region is open");
    check_visible(graph, results, count);
    for (int i = 0; i < count; i++)
        LIST_PUSH(graph->arena, region->results, results[i]);
    graph->open = region->parent;
    return region;
}

/* ---- Types ---- */

bool type_same_sizes(Type a, Type b)
{
    if (a.rank != b.rank)
        return false;
    for (int i = 0; i < a.rank; i++)
        if (a.sizes[i] != b.sizes[i])
            return false;
    return true;
}

bool type_equal(Type a, Type b)
{
    return a.dtype == b.dtype && type_same_sizes(a, b);
}

Sym type_count(Type type)
{
    return sym_product(type.sizes, type.rank);
}

const char *type_string(Arena *arena, Type type)
{
    Text text = {arena};
    text_add(&text, "%s[", dtype_name(type.dtype));
    for (int i = 0; i < type.rank; i++) {
        text_add(&text, "%s", i ? ", " : "");
        sym_print(&text, type.sizes[i], NULL);
    }
    text_add(&text, "]");
    return text_string(&text);
}
