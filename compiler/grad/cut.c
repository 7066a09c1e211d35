/* Cuts as minimum cuts of a network. See cut.h.
 *
 * The sink's side is the backward pass. A node there pays its edge from the source, which is recomputing
 * it. A value there whose node is not pays the edge between them, which is saving it. A node pulls its
 * sources to its side by edges without limit.
 *
 * A budget is met by raising the price of a byte until the cheapest cut fits. */
#include "grad/cut.h"

#include <math.h>

#include "grad/flow.h"

static const Prices FASTEST = {.cost = 1}, SMALLEST = {.bytes = 1};

/* Capacities are whole numbers of these, so that ties are exact. */
static const double UNITS_PER_BYTE = 256;

/* Against time, a late value's bytes are dearer by up to this share. Equal layers then give up their saved
 * values one by one as the price rises, and not all at once. */
static const double TILT = 0.25;

static int node_vertex(Value first_result)
{
    return FLOW_FIRST_VERTEX + 2 * (int)first_result;
}

static int value_vertex(Value value)
{
    return node_vertex(value) + 1;
}

static double capacity(double cost, double price, double extra)
{
    return isinf(cost) ? INFINITY : round(UNITS_PER_BYTE * (cost * price + extra));
}

static void add_node(Flow *flow, const Partitioner *partitioner, const Node *node, Prices prices)
{
    const Candidate *first = &partitioner->values[node->result];
    int vertex = first->is_backward ? FLOW_SINK : node_vertex(node->result);
    LIST_EACH (source, first->sources)
        if (!partitioner->values[*source].is_backward)
            flow_add_edge(flow, value_vertex(*source), vertex, INFINITY);
    if (first->is_backward)
        return;
    flow_add_edge(flow, FLOW_SOURCE, vertex,
                  capacity(first->recomputing, prices.cost, first->arithmetic * prices.arithmetic));
    double lateness = (double)node->result / partitioner->joint->graph->values.count;
    double byte_price = prices.bytes * (prices.cost > 0 ? 1 + TILT * lateness : 1);
    for (int i = 0; i < node->result_count; i++)
        flow_add_edge(flow, vertex, value_vertex(node->result + (Value)i),
                      capacity(first[i].saving, prices.cost, first[i].bytes * byte_price));
}

ValueList joint_gradients(const Joint *joint)
{
    const Region *body = joint->graph->body;
    int count = body->results.count - joint->model_outputs;
    return (ValueList){count ? body->results.items + joint->model_outputs : NULL, count};
}

Cut cut_saving(Arena *arena, const Partitioner *partitioner, const bool *offered)
{
    const Graph *graph = partitioner->joint->graph;
    Arena *scratch = arena_create(arena);
    const bool *needed =
        partitioner_needs(scratch, partitioner, joint_gradients(partitioner->joint), offered);
    Cut cut = {0};
    const Node *recomputed = NULL;
    for (Value value = 1; value < (Value)graph->values.count; value++) {
        const Candidate *candidate = &partitioner->values[value];
        const Node *node = graph_node(graph, value);
        if (!needed[value] || candidate->is_backward)
            continue;
        if (node->op == OP_INPUT || (offered && offered[value])) {
            LIST_PUSH(arena, cut.saved, value);
            cut.bytes += candidate->bytes;
            cut.cost += candidate->saving;
        } else if (node != recomputed) {
            cut.cost += partitioner->values[node->result].recomputing;
            recomputed = node;
        }
    }
    arena_destroy(scratch);
    return cut;
}

Cut cut_cheapest(Arena *arena, const Partitioner *partitioner, Prices prices)
{
    const Graph *graph = partitioner->joint->graph;
    Arena *scratch = arena_create(arena);
    Flow *flow = flow_create(scratch, node_vertex((Value)graph->values.count));
    LIST_EACH (node, graph->body->nodes)
        if ((*node)->result_count)
            add_node(flow, partitioner, *node, prices);
    ValueList gradients = joint_gradients(partitioner->joint);
    LIST_EACH (gradient, gradients)
        flow_add_edge(flow, value_vertex(*gradient), FLOW_SINK, INFINITY);

    const bool *is_behind = flow_cut(flow);
    bool *offered = NEW_ARRAY(scratch, bool, graph->values.count);
    for (Value value = 1; value < (Value)graph->values.count; value++)
        offered[value] = !partitioner->values[value].is_backward && is_behind[value_vertex(value)] &&
                         !is_behind[node_vertex(graph_node(graph, value)->result)];
    Cut cut = cut_saving(arena, partitioner, offered);
    arena_destroy(scratch);
    return cut;
}

/* ---- Budgets ---- */

double cut_limit(Arena *arena, const Partitioner *partitioner, double budget)
{
    if (budget == 0)
        return cut_saving(arena, partitioner, NULL).bytes;
    if (budget == 1)
        return INFINITY;
    double least = cut_cheapest(arena, partitioner, SMALLEST).bytes;
    if (budget < 1)
        return least + budget * (cut_cheapest(arena, partitioner, FASTEST).bytes - least);
    if (budget < least)
        fail("an activation_memory_budget of %.0f bytes is too small: the smallest that would do is %.0f",
             budget, least);
    return budget;
}

static Cut cut_within(Arena *arena, const Partitioner *partitioner, double limit)
{
    enum { HALVINGS = 14 };
    Cut best = cut_cheapest(arena, partitioner, FASTEST);
    if (best.bytes <= limit)
        return best;
    best = cut_cheapest(arena, partitioner, SMALLEST);
    double low = 0x1p-8, high = 0x1p16;
    for (int i = 0; i < HALVINGS; i++) {
        double price = sqrt(low * high);
        Cut cut = cut_cheapest(arena, partitioner, (Prices){1, price});
        *(cut.bytes <= limit ? &high : &low) = price;
        if (cut.bytes <= limit && cut.cost < best.cost)
            best = cut;
    }
    return best;
}

Cut cut_for_budget(Arena *arena, const Partitioner *partitioner, double budget)
{
    if (budget == 0)
        return cut_saving(arena, partitioner, NULL);
    return cut_within(arena, partitioner, cut_limit(arena, partitioner, budget));
}

CutList cut_alternatives(Arena *arena, const Partitioner *partitioner)
{
    /* Arithmetic is not quite free: at about a CPU's price, and at one that forbids recomputing. */
    static const Prices PRICES[] = {{1, 0, 0}, {1, 0, 0.25}, {1, 0, 1024}};
    static const double BUDGETS[] = {0.75, 0.5, 0.25, 0.125, 0};
    CutList cuts = {0};
    for (int i = 0; i < COUNT_OF(PRICES); i++)
        LIST_PUSH(arena, cuts, cut_cheapest(arena, partitioner, PRICES[i]));
    for (int i = 0; i < COUNT_OF(BUDGETS); i++)
        LIST_PUSH(arena, cuts, cut_for_budget(arena, partitioner, BUDGETS[i]));
    return cuts;
}
