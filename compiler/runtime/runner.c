/* Loading: place and copy the weights, then run the set-up. Calling: bind, launch, branch and check. */
#include "runtime/runner.h"

#include "graph/interpret.h"
#include "runtime/sequence.h"

typedef struct {
    Sequence sequence;
    const Branch *branch;
} Segment;

struct Runner {
    Device *device;
    const Program *program;
    LIST(Segment) segments;
    void **addresses; /* by buffer number: first the inputs, then the outputs */
    int64_t *offsets, *sizes, *details;
    int *live;
    Block *temporaries, **own_outputs;

    bool bound; /* whether the next two describe the last call */
    hone_tensor *inputs, *outputs;
};

/* ---- Loading ---- */

static bool reserve_and_place(Runner *runner, BufferRole role, Block *block, hone_error *error)
{
    int64_t bytes = program_place(runner->program, role, runner->sizes, runner->offsets, runner->live);
    if (!block_reserve(block, (size_t)bytes, error))
        return false;
    LIST_EACH (buffer, runner->program->buffers)
        if ((*buffer)->role == role)
            runner->addresses[(*buffer)->number] = block->data + runner->offsets[(*buffer)->number];
    return true;
}

/* A CPU packs a weight straight from its file. One that calls read is copied, so that they never
 * depend on a file that may be rewritten. */
static bool load_weight(Runner *runner, const Buffer *buffer, hone_error *error)
{
    Device *device = runner->device;
    const Node *node = buffer->stage->node;
    void *data = node->at.weight->tensor.data;
    if (!data)
        return error_set(error, "the weight \"%s\" has no values: the text graph only declares it",
                         node->at.text);
    bool aligned = (uintptr_t)data % (uintptr_t)dtype_bytes(node->at.dtype) == 0;
    if (device->machine.info.device == HONE_CPU && buffer->role == BUFFER_SETUP && aligned) {
        runner->addresses[buffer->number] = data;
        return true;
    }
    return device->backend->write(device, runner->addresses[buffer->number], data,
                                  (size_t)sym_value(buffer->bytes), error);
}

static bool run_setup(Runner *runner, Arena *arena, hone_error *error)
{
    const Program *program = runner->program;
    Device *device = runner->device;
    Block *constants = block_create(arena, device);
    Arena *loading = arena_create(arena);
    if (!reserve_and_place(runner, BUFFER_CONSTANT, constants, error) ||
        !reserve_and_place(runner, BUFFER_SETUP, block_create(loading, device), error))
        return false;
    LIST_EACH (buffer, program->buffers)
        if ((*buffer)->stage->kind == STAGE_WEIGHT && !load_weight(runner, *buffer, error))
            return false;
    /* One at a time: a kernel may read constants before its predecessor has finished. */
    Map loaded = {loading};
    LIST_EACH (launch, program->setup) {
        Sequence sequence = sequence_create(loading, device, program, &loaded, launch, 1, runner->sizes);
        if (!sequence_run(&sequence, runner->addresses, NULL, error))
            return false;
    }
    bool done = device->backend->synchronize(device, error);
    arena_destroy(loading);
    return done;
}

static void create_segments(Runner *runner, Arena *arena)
{
    StepList steps = runner->program->steps;
    Map loaded = {arena};
    for (int first = 0, end = 0; first < steps.count; first = end) {
        const Branch *branch = launch_branch(steps.items[first]);
        while (end < steps.count && launch_branch(steps.items[end]) == branch)
            end++;
        LIST_PUSH(arena, runner->segments,
                  (Segment){sequence_create(arena, runner->device, runner->program, &loaded,
                                            steps.items + first, end - first, runner->sizes),
                            branch});
    }
}

Runner *runner_create(Arena *arena, Device *device, const Program *program)
{
    Syms symbols = sym_pool_sizes(program->interface.graph->pool);
    int buffers = program->buffers.count, details = 0;
    LIST_EACH (check, program->checks)
        details = MAX(details, check->details.count);
    Runner *runner = NEW(arena, Runner);
    *runner = (Runner){.device = device,
                       .program = program,
                       .addresses = NEW_ARRAY(arena, void *, buffers),
                       .offsets = NEW_ARRAY(arena, int64_t, buffers),
                       .sizes = NEW_ARRAY(arena, int64_t, symbols.count),
                       .details = NEW_ARRAY(arena, int64_t, details),
                       .live = NEW_ARRAY(arena, int, buffers),
                       .temporaries = block_create(arena, device),
                       .own_outputs = NEW_ARRAY(arena, Block *, program->outputs.count),
                       .inputs = NEW_ARRAY(arena, hone_tensor, program->inputs.count),
                       .outputs = NEW_ARRAY(arena, hone_tensor, program->outputs.count)};
    for (int i = 0; i < program->outputs.count; i++)
        runner->own_outputs[i] = block_create(arena, device);
    for (int i = 0; i < symbols.count; i++)
        runner->sizes[i] = sym_hint(symbols.items[i]);
    create_segments(runner, arena);
    /* Reserved now, so that a first call at the example sizes can be captured in a CUDA graph. */
    hone_error error;
    if (!run_setup(runner, arena, &error) ||
        !reserve_and_place(runner, BUFFER_TEMPORARY, runner->temporaries, &error))
        fail("%s", error.message);
    return runner;
}

/* ---- Calling ---- */

static void invalidate(Runner *runner)
{
    LIST_EACH (segment, runner->segments)
        segment->sequence.prepared = false;
}

static bool bind_sizes(Runner *runner, const hone_tensor *inputs, hone_error *error)
{
    const Interface *interface = &runner->program->interface;
    for (int i = 0; i < interface->inputs.count && runner->bound; i++)
        runner->bound = tensors_alike(&runner->inputs[i], &inputs[i]);
    if (runner->bound)
        return true;
    invalidate(runner);
    if (!interface_bind(interface, inputs, runner->sizes, error) ||
        !reserve_and_place(runner, BUFFER_TEMPORARY, runner->temporaries, error))
        return false;
    for (int i = 0; i < interface->inputs.count; i++)
        runner->inputs[i] = inputs[i];
    for (int i = 0; i < interface->outputs.count; i++)
        runner->outputs[i] = port_tensor(&interface->outputs.items[i], runner->sizes);
    return runner->bound = true;
}

static bool set_address(Runner *runner, int buffer, const Port *port, const hone_tensor *tensor,
                        hone_error *error)
{
    bool empty = hone_tensor_count(tensor) == 0;
    int alignment = runner->device->machine.info.device == HONE_CUDA ? 16 : dtype_bytes(tensor->dtype);
    if (!empty && (!tensor->data || (uintptr_t)tensor->data & (uintptr_t)(alignment - 1)))
        return error_set(error, "Expected the data of %s at an address that is a multiple of %d, but got %p",
                         port->name, alignment, tensor->data);
    /* A load that was lifted out of an empty loop may still touch an empty tensor's first element. */
    void *address = empty ? runner->temporaries->data : tensor->data;
    if (runner->addresses[buffer] != address)
        invalidate(runner);
    runner->addresses[buffer] = address;
    return true;
}

static bool bind_tensors(Runner *runner, const hone_tensor *inputs, hone_tensor *outputs, hone_error *error)
{
    const Interface *interface = &runner->program->interface;
    for (int i = 0; i < interface->inputs.count; i++)
        if (!set_address(runner, i, &interface->inputs.items[i], &inputs[i], error))
            return false;
    for (int i = 0; i < interface->outputs.count; i++) {
        const Port *port = &interface->outputs.items[i];
        Block *own = runner->own_outputs[i];
        if (!outputs[i].data || outputs[i].data == own->data) {
            if (!block_reserve(own, hone_tensor_bytes(&runner->outputs[i]), error))
                return false;
            outputs[i] = runner->outputs[i];
            outputs[i].data = own->data;
        } else if (!port_accepts(port, &runner->outputs[i], &outputs[i], error)) {
            return false;
        }
        if (!set_address(runner, interface->inputs.count + i, port, &outputs[i], error))
            return false;
    }
    return true;
}

static bool read_scalar(Runner *runner, const Stage *stage, int64_t *value, hone_error *error)
{
    uint64_t bytes = 0;
    const void *from = runner->addresses[program_buffer(runner->program, stage)->number];
    if (!runner->device->backend->read(runner->device, &bytes, from, (size_t)dtype_bytes(stage->type.dtype),
                                       error))
        return false;
    Scalar scalar;
    dtype_load(stage->type.dtype, &bytes, 1, 1, &scalar);
    *value = scalar.integer;
    return true;
}

static bool is_taken(Runner *runner, const Branch *branch, bool *taken, hone_error *error)
{
    *taken = true;
    if (!branch)
        return true;
    int64_t predicate = 0;
    if (!is_taken(runner, branch->parent, taken, error) ||
        (*taken && !read_scalar(runner, branch->predicate, &predicate, error)))
        return false;
    *taken = *taken && (predicate != 0) == branch->taken;
    return true;
}

static bool run_check(Runner *runner, const Check *check, hone_error *error)
{
    bool taken;
    int64_t holds = 1;
    if (!is_taken(runner, check->branch, &taken, error) ||
        (taken && !read_scalar(runner, check->condition, &holds, error)))
        return false;
    if (holds)
        return true;
    for (int i = 0; i < check->details.count; i++)
        if (!read_scalar(runner, check->details.items[i], &runner->details[i], error))
            return false;
    if (error)
        assertion_message(error, check->text, runner->details, check->details.count);
    return false;
}

bool runner_run(Runner *runner, const hone_tensor *inputs, hone_tensor *outputs, void *stream,
                hone_error *error)
{
    if (!bind_sizes(runner, inputs, error) || !bind_tensors(runner, inputs, outputs, error))
        return false;
    LIST_EACH (segment, runner->segments) {
        bool taken;
        if (!is_taken(runner, segment->branch, &taken, error) ||
            (taken && !sequence_run(&segment->sequence, runner->addresses, stream, error)))
            return false;
    }
    LIST_EACH (check, runner->program->checks)
        if (!run_check(runner, check, error))
            return false;
    return true;
}
