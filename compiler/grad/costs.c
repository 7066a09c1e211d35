/* What saving and recomputing each value of a joint graph would cost. See cut.h. */
#include <math.h>

#include "grad/cut.h"
#include "graph/primitives.h"

enum { FLOPS_PER_BYTE = 16 }; /* what a product computes in the time that a byte takes to move */

static double count_of(const Graph *graph, Value value)
{
    return (double)sym_hint(type_count(graph_type(graph, value)));
}

static double bytes_of(const Graph *graph, Value value)
{
    return count_of(graph, value) * dtype_bytes(graph_type(graph, value).dtype);
}

static bool is_product(const Node *node)
{
    return node->op == OP_CONTRACT || node->op == OP_CONV;
}

static double product_flops(const Graph *graph, const Node *node)
{
    Type right = graph_type(graph, node->operands[1]);
    Sym depth = node->op == OP_CONTRACT ? right.sizes[1] : sym_product(right.sizes + 1, right.rank - 1);
    return 2 * count_of(graph, node->result) * (double)sym_hint(depth);
}

/* Of the nodes that never fuse into their users. */
static double cost_of_running(const Graph *graph, const Node *node)
{
    if (node->op == OP_REDUCE)
        return bytes_of(graph, node->operands[0]);
    if (!is_product(node) && !primitive_of(node->op)->is_ordered && !node->regions[0])
        return 0;
    double cost = is_product(node) ? ceil(product_flops(graph, node) / FLOPS_PER_BYTE) : 0;
    for (int i = 0; i < node->result_count; i++)
        cost += 2 * bytes_of(graph, node->result + (Value)i);
    for (int r = 0; r < MAX_REGIONS && node->regions[r]; r++)
        LIST_EACH (inner, node->regions[r]->nodes)
            cost += cost_of_running(graph, *inner);
    return cost;
}

static void price_saving(const Graph *graph, Value value, Candidate *candidate)
{
    const Node *node = graph_node(graph, value);
    bool in_place = node->op == OP_INPUT && !candidate->is_mutated;
    candidate->bytes = in_place && candidate->residence.is_static ? 0 : bytes_of(graph, value);
    candidate->saving =
        candidate->bytes * (in_place || (node->op != OP_INPUT && candidate->residence.stored) ? 1 : 2);
    Type type = graph_type(graph, value);
    if (syms_epoch(type.sizes, type.rank)) /* no input can have a size that depends on data */
        candidate->saving = INFINITY;
    /* What it views is no larger, and needs no copy. */
    if (primitive_of(node->op)->is_view && count_of(graph, value) >= count_of(graph, node->operands[0]))
        candidate->saving = INFINITY;
}

static void add_node(Arena *arena, Partitioner *partitioner, const Node *node)
{
    const Graph *graph = partitioner->joint->graph;
    Candidate *first = &partitioner->values[node->result];
    first->sources = node_sources(arena, graph, node);
    first->recomputing = node->op == OP_INPUT ? INFINITY : cost_of_running(graph, node);
    LIST_EACH (source, first->sources)
        first->is_backward |= partitioner->values[*source].is_backward;
    for (int i = 0; i < node->result_count; i++) {
        first[i].is_backward = first->is_backward;
        price_saving(graph, node->result + (Value)i, &first[i]);
    }
}

/* A product reads its operands from memory, so recomputing one means storing it too. */
static void charge_operands(Partitioner *partitioner, const Node *product)
{
    const Graph *graph = partitioner->joint->graph;
    for (int i = 0; i < product->operand_count; i++) {
        const Node *node = graph_node(graph, product->operands[i]);
        while (primitive_of(node->op)->is_view)
            node = graph_node(graph, node->operands[0]);
        Candidate *candidate = &partitioner->values[node->result];
        candidate->recomputing = fmax(candidate->recomputing, 2 * bytes_of(graph, node->result));
    }
}

/* What depends on no input is computed once, at load, by whichever pass needs it. */
static void exempt_constants(Arena *arena, Partitioner *partitioner)
{
    const Graph *graph = partitioner->joint->graph;
    bool *varies = NEW_ARRAY(arena, bool, graph->values.count);
    LIST_EACH (item, graph->body->nodes) {
        const Node *node = *item;
        Candidate *candidate = &partitioner->values[node->result];
        varies[node->result] = node->op == OP_INPUT;
        LIST_EACH (source, candidate->sources)
            varies[node->result] |= varies[graph_node(graph, *source)->result];
        if (!varies[node->result])
            candidate->recomputing = candidate->arithmetic = 0;
    }
}

static void count_arithmetic(Arena *arena, Partitioner *partitioner)
{
    const Graph *graph = partitioner->joint->graph;
    ValueList outputs = {graph->body->results.items, partitioner->joint->model_outputs};
    const bool *is_forward = partitioner_needs(arena, partitioner, outputs, NULL);
    LIST_EACH (node, graph->body->nodes)
        if ((*node)->op == OP_MAP && is_forward[(*node)->result])
            partitioner->values[(*node)->result].arithmetic =
                scalar_info((*node)->at.scalar)->cost * count_of(graph, (*node)->result);
}

Partitioner partitioner_create(Arena *arena, const Joint *joint, const Residence *residences)
{
    const Graph *graph = joint->graph;
    Partitioner partitioner = {joint, NEW_ARRAY(arena, Candidate, graph->values.count)};
    for (int value = 1; value < graph->values.count; value++)
        partitioner.values[value].residence = residences[value];
    for (int i = 0; i < graph->inputs.count; i++) {
        Candidate *input = &partitioner.values[graph->inputs.items[i]];
        input->is_backward = i >= joint_first_seed(joint);
        input->is_mutated =
            map_find_text(&graph->output_set, graph_node(graph, graph->inputs.items[i])->at.text);
    }
    LIST_EACH (node, graph->body->nodes)
        if ((*node)->result_count)
            add_node(arena, &partitioner, *node);
    LIST_EACH (node, graph->body->nodes)
        if (is_product(*node) && partitioner.values[(*node)->result].is_backward)
            charge_operands(&partitioner, *node);
    count_arithmetic(arena, &partitioner);
    exempt_constants(arena, &partitioner);
    return partitioner;
}

bool *partitioner_needs(Arena *arena, const Partitioner *partitioner, ValueList wanted, const bool *known)
{
    const Graph *graph = partitioner->joint->graph;
    bool *needed = NEW_ARRAY(arena, bool, graph->values.count);
    LIST_EACH (value, wanted)
        needed[*value] = true;
    for (Value value = (Value)graph->values.count - 1; value > 0; value--)
        if (needed[value] && !(known && known[value]))
            LIST_EACH (source, partitioner->values[graph_node(graph, value)->result].sources)
                needed[*source] = true;
    return needed;
}
