/* Dinic's algorithm, with distances measured to the sink: the last search then finds the sink's side.
 * Nothing recurses, since a path can be as long as the graph. */
#include "grad/flow.h"

enum { NONE = -1 };

/* Edges come in pairs: the reverse of edge e is e ^ 1. */
typedef struct {
    int to, next;
    double room;
} Edge;

struct Flow {
    Arena *arena;
    int count;
    LIST(Edge) edges;
    int *first, *untried; /* by vertex: its edges, and those that may still lead to the sink */
    int *distance;
    int *work; /* the search's queue of vertices, or a path's edges */
};

Flow *flow_create(Arena *arena, int vertex_count)
{
    Flow *flow = NEW(arena, Flow);
    *flow = (Flow){arena,
                   vertex_count,
                   .first = NEW_ARRAY(arena, int, vertex_count),
                   .untried = NEW_ARRAY(arena, int, vertex_count),
                   .distance = NEW_ARRAY(arena, int, vertex_count),
                   .work = NEW_ARRAY(arena, int, vertex_count)};
    for (int v = 0; v < vertex_count; v++)
        flow->first[v] = NONE;
    return flow;
}

static void link_edge(Flow *flow, int from, int to, double room)
{
    LIST_PUSH(flow->arena, flow->edges, (Edge){to, flow->first[from], room});
    flow->first[from] = flow->edges.count - 1;
}

void flow_add_edge(Flow *flow, int from, int to, double capacity)
{
    if (capacity == 0)
        return;
    link_edge(flow, from, to, capacity);
    link_edge(flow, to, from, 0);
}

/* Returns whether the source can still reach the sink. */
static bool measure_distances(Flow *flow)
{
    const Edge *edges = flow->edges.items;
    for (int v = 0; v < flow->count; v++) {
        flow->distance[v] = NONE;
        flow->untried[v] = flow->first[v];
    }
    flow->distance[FLOW_SINK] = 0;
    flow->work[0] = FLOW_SINK;
    for (int done = 0, queued = 1; done < queued; done++) {
        int v = flow->work[done];
        for (int e = flow->first[v]; e != NONE && v != FLOW_SOURCE; e = edges[e].next) {
            if (edges[e ^ 1].room > 0 && flow->distance[edges[e].to] == NONE) {
                flow->distance[edges[e].to] = flow->distance[v] + 1;
                flow->work[queued++] = edges[e].to;
            }
        }
    }
    return flow->distance[FLOW_SOURCE] != NONE;
}

/* The next edge from `v` that has room and leads nearer to the sink. Any edge of the source's will do, so
 * one round serves paths of all lengths. */
static int next_step(Flow *flow, int v)
{
    for (; flow->untried[v] != NONE; flow->untried[v] = flow->edges.items[flow->untried[v]].next) {
        const Edge *edge = &flow->edges.items[flow->untried[v]];
        int beyond = flow->distance[edge->to];
        if (edge->room > 0 && beyond != NONE &&
            (v == FLOW_SOURCE || (edge->to != FLOW_SOURCE && beyond == flow->distance[v] - 1)))
            break;
    }
    return flow->untried[v];
}

/* Fills the path, and returns how many of its edges come before the first that is now full. */
static int fill_path(Flow *flow, int length)
{
    Edge *edges = flow->edges.items;
    int narrowest = 0;
    for (int i = 1; i < length; i++)
        if (edges[flow->work[i]].room < edges[flow->work[narrowest]].room)
            narrowest = i;
    double amount = edges[flow->work[narrowest]].room;
    for (int i = 0; i < length; i++) {
        edges[flow->work[i]].room -= amount;
        edges[flow->work[i] ^ 1].room += amount;
    }
    return narrowest;
}

static void fill_shortest_paths(Flow *flow)
{
    for (int length = 0; length >= 0;) {
        int v = length ? flow->edges.items[flow->work[length - 1]].to : FLOW_SOURCE;
        if (v == FLOW_SINK) {
            length = fill_path(flow, length);
        } else if (next_step(flow, v) != NONE) {
            flow->work[length++] = flow->untried[v];
        } else {
            flow->distance[v] = NONE;
            length--;
        }
    }
}

const bool *flow_cut(Flow *flow)
{
    while (measure_distances(flow))
        fill_shortest_paths(flow);
    bool *with_sink = NEW_ARRAY(flow->arena, bool, flow->count);
    for (int v = 0; v < flow->count; v++)
        with_sink[v] = flow->distance[v] != NONE;
    return with_sink;
}
