/* Binding a call's sizes. Messages have the form that PyTorch gives them. */
#include "runtime/interface.h"

#include <inttypes.h>
#include <string.h>

#include "graph/sizes.h"

enum { UNBOUND = -1 };

Interface interface_of_graph(Arena *arena, const Graph *graph)
{
    Interface interface = {.graph = graph};
    LIST_EACH (input, graph->inputs) {
        const Attributes *at = &graph_node(graph, *input)->at;
        LIST_PUSH(arena, interface.inputs,
                  (Port){at->text, graph_type(graph, *input), at->weight ? at->weight->tensor.data : NULL});
    }
    for (int i = 0; i < graph->body->results.count; i++)
        LIST_PUSH(arena, interface.outputs,
                  (Port){graph->output_names.items[i], graph_type(graph, graph->body->results.items[i])});
    return interface;
}

hone_tensor port_tensor(const Port *port, const int64_t *sizes)
{
    hone_tensor tensor = {port->initial, port->type.dtype, port->type.rank};
    for (int i = 0; i < tensor.rank; i++)
        tensor.sizes[i] = sizes ? sym_evaluate(port->type.sizes[i], sizes) : sym_hint(port->type.sizes[i]);
    return tensor;
}

bool tensors_alike(const hone_tensor *a, const hone_tensor *b)
{
    return a->dtype == b->dtype && a->rank == b->rank &&
           memcmp(a->sizes, b->sizes, (size_t)a->rank * sizeof *a->sizes) == 0;
}

static bool check_type(const char *role, const Port *port, const hone_tensor *given, hone_error *error)
{
    if (given->dtype != port->type.dtype)
        return error_set(error, "Expected %s %s to have dtype %s, but got %s", role, port->name,
                         dtype_name(port->type.dtype), hone_dtype_name(given->dtype));
    if (given->rank != port->type.rank)
        return error_set(error, "Expected %s %s to have %d dimensions, but got %d", role, port->name,
                         port->type.rank, given->rank);
    return true;
}

static bool refuse_size(const char *role, const Port *port, int axis, const char *relation, int64_t bound,
                        int64_t given, hone_error *error)
{
    return error_set(error, "Expected %s at %s.shape[%d] to be %s %" PRId64 ", but got %" PRId64, role,
                     port->name, axis, relation, bound, given);
}

bool port_accepts(const Port *port, const hone_tensor *wanted, const hone_tensor *given, hone_error *error)
{
    if (!check_type("output", port, given, error))
        return false;
    for (int i = 0; i < wanted->rank; i++)
        if (given->sizes[i] != wanted->sizes[i])
            return refuse_size("output", port, i, "equal to", wanted->sizes[i], given->sizes[i], error);
    return true;
}

/* Solves a dimension that grows in equal steps with one unbound symbol, and depends on no other. */
static bool solve(const Port *port, int axis, int64_t given, Syms symbols, int64_t *sizes, hone_error *error)
{
    Sym dimension = port->type.sizes[axis];
    int unknown = -1;
    for (int i = 0; i < symbols.count; i++) {
        if (sizes[i] != UNBOUND || !sym_mentions(dimension, symbols.items[i]))
            continue;
        if (unknown >= 0)
            return true;
        unknown = i;
    }
    if (unknown < 0)
        return true;
    Interval range = sym_bounds(symbols.items[unknown]);
    sizes[unknown] = range.low = MAX(range.low, 0);
    int64_t least = sym_evaluate(dimension, sizes);
    sizes[unknown]++;
    int64_t step = sym_evaluate(dimension, sizes) - least;
    sizes[unknown] = UNBOUND;
    if (step <= 0)
        return true;
    if (given < least)
        return refuse_size("input", port, axis, ">=", least, given, error);
    if ((given - least) / step > range.high - range.low)
        return refuse_size("input", port, axis, "<=", least + step * (range.high - range.low), given, error);
    sizes[unknown] = range.low + (given - least) / step;
    return true;
}

bool interface_bind(const Interface *interface, const hone_tensor *inputs, int64_t *sizes, hone_error *error)
{
    Syms symbols = sym_pool_sizes(interface->graph->pool);
    for (int i = 0; i < symbols.count; i++)
        sizes[i] = UNBOUND;
    for (int i = 0; i < interface->inputs.count; i++)
        if (!check_type("input", &interface->inputs.items[i], &inputs[i], error))
            return false;
    /* The second round solves dimensions such as a + b, once the first has found a. */
    for (int round = 0; round < 2 && symbols.count; round++)
        for (int i = 0; i < interface->inputs.count; i++)
            for (int axis = 0; axis < inputs[i].rank; axis++)
                if (!solve(&interface->inputs.items[i], axis, inputs[i].sizes[axis], symbols, sizes, error))
                    return false;
    for (int i = 0; i < symbols.count; i++)
        sizes[i] = sizes[i] == UNBOUND ? sym_hint(symbols.items[i]) : sizes[i];
    for (int i = 0; i < interface->inputs.count; i++) {
        const Port *port = &interface->inputs.items[i];
        for (int axis = 0; axis < inputs[i].rank; axis++) {
            int64_t wanted = sym_evaluate(port->type.sizes[axis], sizes);
            if (inputs[i].sizes[axis] != wanted)
                return refuse_size("input", port, axis, "equal to", wanted, inputs[i].sizes[axis], error);
        }
    }
    return sizes_check_guards(interface->graph, 0, sizes, error);
}
