/* Binds a call's tensors to the interpreter's values. */
#include "runtime/reference.h"

#include <sched.h>

#include "graph/interpret.h"

static int usable_cores(void)
{
    cpu_set_t set;
    return sched_getaffinity(0, sizeof set, &set) == 0 ? CPU_COUNT(&set) : 1;
}

/* The caller's tensor, whose axes lie in `order` (NULL for row-major), with its axes in logical order. */
static Tensor logical(const hone_tensor *given, const int *order)
{
    Tensor dense = tensor_dense(given->data, given->dtype, given->rank, given->sizes), tensor = dense;
    for (int i = 0; order && i < given->rank; i++) {
        tensor.sizes[order[i]] = dense.sizes[i];
        tensor.strides[order[i]] = dense.strides[i];
    }
    return tensor;
}

static void deliver(Arena *arena, const Port *port, const Tensor *result, const int *order,
                    hone_tensor *output)
{
    hone_tensor wanted = {NULL, result->dtype, result->rank};
    for (int i = 0; i < wanted.rank; i++)
        wanted.sizes[i] = result->sizes[order ? order[i] : i];
    hone_error error;
    if (!output->data) {
        *output = wanted;
        output->data = arena_allocate(arena, hone_tensor_bytes(output), 1);
    } else if (!port_accepts(&(Port){port->name, {wanted.dtype, wanted.rank}}, &wanted, output, &error)) {
        fail("%s", error.message);
    }
    Tensor to = logical(output, order);
    tensor_copy(&to, result);
}

/* `piece` is NULL for a whole graph. */
static void interpret(Arena *arena, const Interface *interface, const Program *piece,
                      const hone_tensor *inputs, hone_tensor *outputs, bool exact)
{
    const Graph *graph = interface->graph;
    Arena *work = arena_create(arena);
    int64_t *sizes = NEW_ARRAY(work, int64_t, sym_pool_sizes(graph->pool).count);
    hone_error error;
    if (!interface_bind(interface, inputs, sizes, &error))
        fail("%s", error.message);
    Binding *given = NEW_ARRAY(work, Binding, interface->inputs.count);
    Binding *wanted = NEW_ARRAY(work, Binding, interface->outputs.count);
    for (int i = 0; i < interface->inputs.count; i++) {
        const Stage *stage = piece ? piece->inputs.items[i] : NULL;
        given[i] = (Binding){stage ? stage->value : graph->inputs.items[i],
                             logical(&inputs[i], stage ? stage->order : NULL)};
    }
    for (int i = 0; i < interface->outputs.count; i++)
        wanted[i].value = piece ? piece->outputs.items[i]->value : graph->body->results.items[i];
    graph_interpret(work, graph,
                    &(Interpretation){sizes, given, interface->inputs.count, wanted, interface->outputs.count,
                                      exact, !piece, usable_cores()});
    for (int i = 0; i < interface->outputs.count; i++)
        deliver(arena, &interface->outputs.items[i], &wanted[i].tensor,
                piece ? piece->outputs.items[i]->order : NULL, &outputs[i]);
    arena_destroy(work);
}

void reference_run(Arena *arena, const Graph *graph, const hone_tensor *inputs, hone_tensor *outputs,
                   bool exact)
{
    Interface interface = interface_of_graph(arena, graph);
    interpret(arena, &interface, NULL, inputs, outputs, exact);
}

void reference_run_piece(Arena *arena, const Compiled *piece, const hone_tensor *inputs, hone_tensor *outputs)
{
    interpret(arena, &piece->program.interface, &piece->program, inputs, outputs, true);
}
