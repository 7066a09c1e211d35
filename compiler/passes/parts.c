/* See parts.h. Both ways of making parts give each node of the body a phase, and the nodes run in the order
 * of their phases. The nodes of an odd phase form a part. */
#include "passes/parts.h"

#include <stdlib.h>

#include "passes/rewrite.h"

typedef struct {
    const Node *node;
    int phase, position;
} Placed;

typedef struct {
    Rewriter rewriter;
    LIST(Placed) nodes;
    int *phases;   /* by value of the body */
    bool *crosses; /* by value: whether anything outside its phase uses it */
} Divider;

typedef LIST(Value) Values;

/* Appends what a node uses, in its regions too. */
static void list_uses(Arena *arena, const Node *node, Values *uses)
{
    for (int i = 0; i < node->operand_count; i++)
        LIST_PUSH(arena, *uses, node->operands[i]);
    for (int r = 0; r < MAX_REGIONS && node->regions[r]; r++) {
        LIST_EACH (inner, node->regions[r]->nodes)
            list_uses(arena, *inner, uses);
        LIST_EACH (result, node->regions[r]->results)
            LIST_PUSH(arena, *uses, *result);
    }
}

static Values uses_of(const Divider *divider, const Node *node)
{
    Values uses = {0};
    list_uses(divider->rewriter.scratch, node, &uses);
    return uses;
}

static Divider divider_start(Arena *arena, const Graph *graph)
{
    Divider divider = {rewrite_start(arena, graph, rewrite_copy, NULL)};
    divider.rewriter.prunes = false;
    divider.phases = NEW_ARRAY(divider.rewriter.scratch, int, graph->values.count);
    divider.crosses = NEW_ARRAY(divider.rewriter.scratch, bool, graph->values.count);
    LIST_EACH (output, graph->body->results)
        divider.crosses[*output] = true;
    return divider;
}

/* Gives the node the first phase from `earliest` that is, or is not, a part's. Returns that phase. */
static int place(Divider *divider, const Node *node, int earliest, bool in_part)
{
    int phase = earliest + (earliest % 2 != in_part);
    LIST_PUSH(divider->rewriter.scratch, divider->nodes, (Placed){node, phase, divider->nodes.count});
    for (int i = 0; i < node->result_count; i++)
        divider->phases[node->result + (Value)i] = phase;
    Values uses = uses_of(divider, node);
    LIST_EACH (value, uses)
        divider->crosses[*value] |= divider->phases[*value] != phase;
    return phase;
}

static void add_part(Divider *divider, const Placed *nodes, int count, int number)
{
    Rewriter *rewriter = &divider->rewriter;
    Values crossing = {0}, results = {0};
    graph_open_region(rewriter->to);
    for (const Placed *placed = nodes; placed < nodes + count; placed++) {
        rewrite_copy(rewriter, placed->node);
        for (int i = 0; i < placed->node->result_count; i++) {
            Value value = placed->node->result + (Value)i;
            if (divider->crosses[value]) {
                LIST_PUSH(rewriter->scratch, crossing, value);
                LIST_PUSH(rewriter->scratch, results, rewriter->map[value]);
            }
        }
    }
    const Region *region = graph_close_region(rewriter->to, results.items, results.count);
    Attributes at = {.text = arena_printf(rewriter->scratch, "part_%d", number)};
    rewriter->to->origin = NULL;
    Value next = graph_add_with_regions(rewriter->to, OP_CALL, NULL, 0, &at, &region);
    LIST_EACH (value, crossing)
        rewriter->map[*value] = next++;
}

static int by_phase(const void *first, const void *second)
{
    const Placed *a = first, *b = second;
    return a->phase != b->phase ? a->phase - b->phase : a->position - b->position;
}

static Graph *divider_finish(Divider *divider)
{
    Placed *nodes = divider->nodes.items;
    int count = divider->nodes.count;
    if (count)
        qsort(nodes, (size_t)count, sizeof *nodes, by_phase);
    for (int first = 0, end = 0, parts = 0; first < count; first = end) {
        bool is_part = nodes[first].phase % 2;
        for (end++; is_part && end < count && nodes[end].phase == nodes[first].phase;)
            end++;
        if (is_part)
            add_part(divider, nodes + first, end - first, parts++);
        else
            rewrite_copy(&divider->rewriter, nodes[first].node);
    }
    return rewrite_outputs(&divider->rewriter);
}

static bool stays_outside(const Node *node)
{
    return node->op == OP_INPUT || node->op == OP_ITEM;
}

Graph *pass_split(Arena *arena, const Graph *graph, NodeTest starts)
{
    Divider divider = divider_start(arena, graph);
    int phase = 0;
    LIST_EACH (node, graph->body->nodes) {
        bool in_part = !stays_outside(*node);
        phase = place(&divider, *node, phase + (in_part && starts.holds(*node, starts.data)), in_part);
    }
    return divider_finish(&divider);
}

static bool passes_throughout(const Node *node, NodeTest test)
{
    bool passes = test.holds(node, test.data);
    for (int r = 0; r < MAX_REGIONS && node->regions[r]; r++)
        LIST_EACH (inner, node->regions[r]->nodes)
            passes = passes && passes_throughout(*inner, test);
    return passes;
}

/* Each node takes the earliest phase that it can. So each part has a node that needs the part before it by
 * way of a node outside, and no two can be one. */
Graph *pass_partition(Arena *arena, const Graph *graph, NodeTest supported)
{
    Divider divider = divider_start(arena, graph);
    int last_effect = 0, last_item = 0;
    LIST_EACH (each, graph->body->nodes) {
        const Node *node = *each;
        int earliest = node->op == OP_INPUT ? 0 : node_has_effect(node) ? last_effect : last_item;
        Values uses = uses_of(&divider, node);
        LIST_EACH (value, uses)
            earliest = MAX(earliest, divider.phases[*value]);
        int phase =
            place(&divider, node, earliest, !stays_outside(node) && passes_throughout(node, supported));
        last_effect = node_has_effect(node) ? phase : last_effect;
        last_item = node->op == OP_ITEM ? phase : last_item;
    }
    return divider_finish(&divider);
}

Graph *pass_inline(Arena *arena, const Graph *graph)
{
    Rewriter rewriter = rewrite_start(arena, graph, rewrite_copy, NULL);
    rewriter.prunes = false;
    LIST_EACH (node, graph->body->nodes) {
        if ((*node)->op == OP_CALL)
            rewrite_inline(&rewriter, *node, (*node)->regions[0]);
        else
            rewrite_copy(&rewriter, *node);
    }
    return rewrite_outputs(&rewriter);
}
