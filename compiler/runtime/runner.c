/* Loading: place and copy the weights, then run the set-up. Calling: bind, launch, branch and check.
 *
 * A call goes through epochs: the inputs' sizes begin the first, and each item another. Temporaries and
 * outputs get their memory when the epoch that settles their sizes begins. */
#include "runtime/runner.h"

#include "graph/interpret.h"
#include "graph/sizes.h"
#include "runtime/sequence.h"

typedef struct {
    Sequence sequence;
    const Branch *branch;
    int epoch;
} Segment;

typedef struct {
    Block *temporaries;
    bool placed; /* for the sizes that the runner holds now */
} Epoch;

struct Runner {
    Device *device;
    const Program *program;
    LIST(Segment) segments;
    void **addresses; /* by buffer number: first the inputs, then the outputs */
    int64_t *offsets, *sizes, *details;
    int *live;
    Block **own_outputs;
    Epoch *epochs;
    int epoch_count;
    hone_tensor *inputs, *outputs; /* their types and sizes, as last placed */
};

/* ---- Loading ---- */

static bool reserve_and_place(Runner *runner, BufferRole role, int epoch, Block *block, hone_error *error)
{
    int64_t bytes = program_place(runner->program, role, epoch, runner->sizes, runner->offsets, runner->live);
    if (!block_reserve(block, (size_t)bytes, error))
        return false;
    LIST_EACH (buffer, runner->program->buffers)
        if (buffer_is_of(*buffer, role, epoch))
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
    if (!reserve_and_place(runner, BUFFER_CONSTANT, 0, constants, error) ||
        !reserve_and_place(runner, BUFFER_SETUP, 0, block_create(loading, device), error))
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

static int launch_epoch(const Launch *launch)
{
    return kernel_last(launch->site->kernel)->epoch;
}

static void create_segments(Runner *runner, Arena *arena)
{
    StepList steps = runner->program->steps;
    Map loaded = {arena};
    for (int first = 0, end = 0; first < steps.count; first = end) {
        const Branch *branch = launch_branch(steps.items[first]);
        int epoch = launch_epoch(steps.items[end]);
        while (end < steps.count && launch_branch(steps.items[end]) == branch &&
               launch_epoch(steps.items[end]) == epoch)
            end++;
        LIST_PUSH(arena, runner->segments,
                  (Segment){sequence_create(arena, runner->device, runner->program, &loaded,
                                            steps.items + first, end - first, runner->sizes),
                            branch, epoch});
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
                       .epoch_count = program->interface.graph->epoch + 1,
                       .own_outputs = NEW_ARRAY(arena, Block *, program->outputs.count),
                       .inputs = NEW_ARRAY(arena, hone_tensor, program->inputs.count),
                       .outputs = NEW_ARRAY(arena, hone_tensor, program->outputs.count)};
    runner->epochs = NEW_ARRAY(arena, Epoch, runner->epoch_count);
    for (int i = 0; i < runner->epoch_count; i++)
        runner->epochs[i].temporaries = block_create(arena, device);
    for (int i = 0; i < program->outputs.count; i++)
        runner->own_outputs[i] = block_create(arena, device);
    for (int i = 0; i < symbols.count; i++)
        runner->sizes[i] = sym_hint(symbols.items[i]);
    create_segments(runner, arena);
    /* Reserved now, so that a first call at the example sizes can be captured in a CUDA graph. */
    hone_error error;
    bool ready = run_setup(runner, arena, &error);
    for (int i = 0; ready && i < runner->epoch_count; i++)
        ready = reserve_and_place(runner, BUFFER_TEMPORARY, i, runner->epochs[i].temporaries, &error);
    if (!ready)
        fail("%s", error.message);
    return runner;
}

/* ---- Calling ---- */

/* Makes the launches from an epoch on take their arguments anew. */
static void invalidate(Runner *runner, int epoch)
{
    LIST_EACH (segment, runner->segments)
        segment->sequence.prepared &= segment->epoch < epoch;
}

static void forget_sizes(Runner *runner, int epoch)
{
    invalidate(runner, epoch);
    for (int i = epoch; i < runner->epoch_count; i++)
        runner->epochs[i].placed = false;
}

static int port_epoch(const Port *port)
{
    return syms_epoch(port->type.sizes, port->type.rank);
}

static bool place_epoch(Runner *runner, int epoch, hone_error *error)
{
    PortList outputs = runner->program->interface.outputs;
    for (int i = 0; i < outputs.count; i++)
        if (port_epoch(&outputs.items[i]) == epoch)
            runner->outputs[i] = port_tensor(&outputs.items[i], runner->sizes);
    return runner->epochs[epoch].placed =
               reserve_and_place(runner, BUFFER_TEMPORARY, epoch, runner->epochs[epoch].temporaries, error);
}

static bool bind_sizes(Runner *runner, const hone_tensor *inputs, hone_error *error)
{
    const Interface *interface = &runner->program->interface;
    bool same = runner->epochs[0].placed;
    for (int i = 0; i < interface->inputs.count && same; i++)
        same = tensors_alike(&runner->inputs[i], &inputs[i]);
    if (same)
        return true;
    forget_sizes(runner, 0);
    for (int i = 0; i < interface->inputs.count; i++)
        runner->inputs[i] = inputs[i];
    return interface_bind(interface, inputs, runner->sizes, error) && place_epoch(runner, 0, error);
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
    void *address = empty ? runner->epochs[0].temporaries->data : tensor->data;
    if (runner->addresses[buffer] != address)
        invalidate(runner, port_epoch(port));
    runner->addresses[buffer] = address;
    return true;
}

static bool bind_inputs(Runner *runner, const hone_tensor *inputs, hone_error *error)
{
    const Interface *interface = &runner->program->interface;
    for (int i = 0; i < interface->inputs.count; i++)
        if (!set_address(runner, i, &interface->inputs.items[i], &inputs[i], error))
            return false;
    return true;
}

static bool bind_outputs(Runner *runner, int epoch, hone_tensor *outputs, hone_error *error)
{
    const Interface *interface = &runner->program->interface;
    for (int i = 0; i < interface->outputs.count; i++) {
        const Port *port = &interface->outputs.items[i];
        if (port_epoch(port) != epoch)
            continue;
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

static bool begin_epoch(Runner *runner, Sym size, int64_t value, hone_tensor *outputs, hone_error *error)
{
    int epoch = sym_epoch(size);
    if (!runner->epochs[epoch].placed || runner->sizes[sym_leaf(size).number] != value) {
        forget_sizes(runner, epoch);
        if (!sizes_bind_item(runner->program->interface.graph, size, value, runner->sizes, error) ||
            !place_epoch(runner, epoch, error))
            return false;
    }
    return bind_outputs(runner, epoch, outputs, error);
}

static bool refuse_call(Runner *runner, const Check *check, hone_error *error)
{
    for (int i = 0; i < check->details.count; i++)
        if (!read_scalar(runner, check->details.items[i], &runner->details[i], error))
            return false;
    if (error)
        assertion_message(error, check->text, runner->details, check->details.count);
    return false;
}

static bool run_check(Runner *runner, const Check *check, hone_tensor *outputs, hone_error *error)
{
    bool taken;
    int64_t value = 0;
    if (!is_taken(runner, check->branch, &taken, error) ||
        (taken && !read_scalar(runner, check->condition, &value, error)))
        return false;
    if (taken && check->size)
        return begin_epoch(runner, check->size, value, outputs, error);
    return !taken || value || refuse_call(runner, check, error);
}

/* Makes the checks from number `*next` that come before an epoch. */
static bool run_checks(Runner *runner, int *next, int epoch, hone_tensor *outputs, hone_error *error)
{
    const Program *program = runner->program;
    for (; *next < program->checks.count && program->checks.items[*next].epoch < epoch; ++*next)
        if (!run_check(runner, &program->checks.items[*next], outputs, error))
            return false;
    return true;
}

bool runner_run(Runner *runner, const hone_tensor *inputs, hone_tensor *outputs, void *stream,
                hone_error *error)
{
    if (!bind_sizes(runner, inputs, error) || !bind_inputs(runner, inputs, error) ||
        !bind_outputs(runner, 0, outputs, error))
        return false;
    int next_check = 0;
    LIST_EACH (segment, runner->segments) {
        bool taken;
        if (!run_checks(runner, &next_check, segment->epoch, outputs, error) ||
            !is_taken(runner, segment->branch, &taken, error) ||
            (taken && !sequence_run(&segment->sequence, runner->addresses, stream, error)))
            return false;
    }
    return run_checks(runner, &next_check, runner->epoch_count, outputs, error);
}
