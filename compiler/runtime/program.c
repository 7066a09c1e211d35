/* Turns launches into a Program: finds each buffer's role and lifetime, and places it in memory. */
#include "runtime/program.h"

#include <inttypes.h>

const Buffer *program_buffer(const Program *program, const Stage *stage)
{
    return map_find(&program->buffer_of, &stage, sizeof stage);
}

static Sym bytes_of(const Stage *stage)
{
    const Tensor *weight = stage->kind == STAGE_WEIGHT ? &stage->node->at.weight->tensor : NULL;
    Sym count = weight && weight->data ? sym_const(tensor_span(weight)) : type_count(stage->type);
    return sym_scale(count, dtype_bytes(stage->type.dtype));
}

/* Notes that a step uses the stage, and makes its buffer if this is the first. */
static Buffer *use(Arena *arena, Program *program, const Stage *stage, BufferRole role, int step)
{
    void **place = map_place(&program->buffer_of, &stage, sizeof stage);
    if (!*place) {
        Buffer buffer = {stage, role, program->buffers.count, -1, bytes_of(stage), step};
        *place = COPY_ARRAY(arena, &buffer, 1);
        LIST_PUSH(arena, program->buffers, *place);
    }
    Buffer *buffer = *place;
    buffer->last = MAX(buffer->last, step);
    return buffer;
}

static void find_buffers(Arena *arena, Program *program)
{
    for (int i = 0; i < program->inputs.count; i++)
        use(arena, program, program->inputs.items[i], BUFFER_INPUT, 0)->port = i;
    for (int i = 0; i < program->outputs.count; i++)
        use(arena, program, program->outputs.items[i], BUFFER_OUTPUT, 0)->port = i;
    for (int step = 0; step < program->setup.count; step++) {
        LIST_EACH (stage, program->setup.items[step]->pointers)
            if (*stage)
                use(arena, program, *stage, BUFFER_SETUP, 0);
    }
    for (int step = 0; step < program->steps.count; step++) {
        LIST_EACH (stage, program->steps.items[step]->pointers) {
            if (!*stage)
                continue;
            BufferRole role = (*stage)->kind == STAGE_WEIGHT ? BUFFER_CONSTANT : BUFFER_TEMPORARY;
            Buffer *buffer = use(arena, program, *stage, role, step);
            buffer->role = buffer->role == BUFFER_SETUP ? BUFFER_CONSTANT : buffer->role;
        }
    }
    LIST_EACH (buffer, program->buffers)
        if ((*buffer)->stage->exposed) /* the host reads it after the last step */
            (*buffer)->last = program->steps.count;
}

/* The temporary that dies in the step, and that the store can replace as it goes; or NULL. */
static const Buffer *find_overwritten(Arena *arena, const Program *program, int step, const Store *store,
                                      const bool *taken)
{
    const Launch *launch = program->steps.items[step];
    LIST_EACH (read, launch->site->kernel->reads) {
        const Buffer *buffer = program_buffer(program, *read);
        if (buffer && buffer->role == BUFFER_TEMPORARY && buffer->first < step && buffer->last == step &&
            !taken[buffer->number] && kernel_may_overwrite(arena, launch->site->kernel, store, *read))
            return buffer;
    }
    return NULL;
}

static void reuse_in_place(Arena *arena, Program *program)
{
    bool *taken = NEW_ARRAY(arena, bool, program->buffers.count);
    for (int step = 0; step < program->steps.count; step++) {
        LIST_EACH (store, program->steps.items[step]->site->kernel->stores) {
            Buffer *buffer = map_find(&program->buffer_of, &store->stage, sizeof store->stage);
            if (!buffer || buffer->role != BUFFER_TEMPORARY || buffer->first != step)
                continue;
            buffer->overwrites = find_overwritten(arena, program, step, store, taken);
            if (buffer->overwrites)
                taken[buffer->overwrites->number] = true;
        }
    }
}

void program_assemble(Arena *arena, Program *program, const Generator *generator)
{
    program->buffer_of = (Map){arena};
    LIST_EACH (unit, generator->units)
        LIST_PUSH(arena, program->units, *unit);
    LIST_EACH (launch, generator->launches) {
        if (launch->at_load)
            LIST_PUSH(arena, program->setup, launch);
        else
            LIST_PUSH(arena, program->steps, launch);
    }
    find_buffers(arena, program);
    if (generator->options->inplace_buffers)
        reuse_in_place(arena, program);
}

/* ---- Placing ---- */

/* An odd number of 256-byte units, so that arrays walked together fall in different cache sets. */
static int64_t room_for(const Buffer *buffer, const int64_t *sizes)
{
    enum { UNIT = 256 };
    const int64_t impossible = (int64_t)1 << 46; /* which keeps the sums of such sizes from overflowing */
    int64_t bytes = sizes ? sym_evaluate(buffer->bytes, sizes) : sym_hint(buffer->bytes);
    return ((MIN(MAX(bytes, 0), impossible) + UNIT - 1) / UNIT | 1) * UNIT;
}

/* Puts the buffer in the place of the one that it overwrites, which is still among the live. */
static void take_over(const Buffer *buffer, int64_t *offsets, int *live)
{
    while (*live != buffer->overwrites->number)
        live++;
    offsets[buffer->number] = offsets[*live];
    *live = buffer->number;
}

/* First fit. `live` is kept in order of offset. */
static int64_t place_sharing(const Program *program, int epoch, const int64_t *sizes, int64_t *offsets,
                             int *live)
{
    int64_t total = 0;
    int live_count = 0;
    LIST_EACH (each, program->buffers) {
        const Buffer *buffer = *each;
        if (!buffer_is_of(buffer, BUFFER_TEMPORARY, epoch))
            continue;
        if (buffer->overwrites) {
            take_over(buffer, offsets, live);
            continue;
        }
        int kept = 0, place = 0;
        for (int i = 0; i < live_count; i++)
            if (program->buffers.items[live[i]]->last >= buffer->first)
                live[kept++] = live[i];
        int64_t room = room_for(buffer, sizes), offset = 0;
        for (; place < kept && offsets[live[place]] - offset < room; place++)
            offset = offsets[live[place]] + room_for(program->buffers.items[live[place]], sizes);
        for (int i = kept; i > place; i--)
            live[i] = live[i - 1];
        live[place] = buffer->number;
        live_count = kept + 1;
        offsets[buffer->number] = offset;
        total = MAX(total, offset + room);
    }
    return total;
}

int64_t program_place(const Program *program, BufferRole role, int epoch, const int64_t *sizes,
                      int64_t *offsets, int *live)
{
    if (role == BUFFER_TEMPORARY)
        return place_sharing(program, epoch, sizes, offsets, live);
    int64_t total = 0;
    LIST_EACH (buffer, program->buffers) {
        if (buffer_is_of(*buffer, role, epoch)) {
            offsets[(*buffer)->number] = total;
            total += room_for(*buffer, sizes);
        }
    }
    return total;
}

/* ---- Printing ---- */

static void print_buffers(Text *text, const Program *program, const char *verb, StageList stages)
{
    text_add(text, " %s", verb);
    Map seen = {text->arena};
    LIST_EACH (stage, stages) {
        void **place = map_place(&seen, stage, sizeof *stage);
        const Buffer *buffer = program_buffer(program, *stage);
        if (!*place && buffer)
            text_add(text, " b%d", buffer->number);
        *place = text;
    }
}

static void print_branch(Text *text, const Program *program, const Branch *branch)
{
    for (; branch; branch = branch->parent)
        text_add(text, " %s b%d", branch->taken ? "if" : "unless",
                 program_buffer(program, branch->predicate)->number);
}

static void print_steps(Text *text, const Program *program, StepList steps)
{
    LIST_EACH (each, steps) {
        const Launch *launch = *each;
        text_add(text, "    launch %s, %s tasks:", launch->unit->entries.items[launch->entry].name,
                 sym_string(text->arena, launch->geometry.tasks));
        print_buffers(text, program, "reads", launch->reads);
        print_buffers(text, program, "writes", launch->writes);
        print_branch(text, program, launch_branch(launch));
        text_add(text, "\n");
    }
}

void program_print(Text *text, const Program *program)
{
    static const char *const ROLES[] = {"input", "output", "constant", "setup", "temporary"};
    int64_t *offsets = NEW_ARRAY(text->arena, int64_t, program->buffers.count);
    int *live = NEW_ARRAY(text->arena, int, program->buffers.count);
    for (int epoch = 0; epoch <= program->interface.graph->epoch; epoch++)
        program_place(program, BUFFER_TEMPORARY, epoch, NULL, offsets, live);
    LIST_EACH (each, program->buffers) {
        const Buffer *buffer = *each;
        text_add(text, "b%d: %s %s", buffer->number, ROLES[buffer->role],
                 type_string(text->arena, buffer->stage->type));
        if (buffer->port >= 0)
            text_add(text, " %s",
                     (buffer->role == BUFFER_INPUT ? &program->interface.inputs : &program->interface.outputs)
                         ->items[buffer->port]
                         .name);
        if (buffer->role == BUFFER_TEMPORARY)
            text_add(text, " at %" PRId64, offsets[buffer->number]);
        if (buffer->overwrites)
            text_add(text, ", in place of b%d", buffer->overwrites->number);
        text_add(text, "\n");
    }
    text_add(text, "at load:\n");
    print_steps(text, program, program->setup);
    text_add(text, "in each call:\n");
    LIST_EACH (guard, program->interface.graph->guards)
        text_add(text, "    guard %s\n", guard->text);
    print_steps(text, program, program->steps);
    LIST_EACH (check, program->checks) {
        text_add(text, "    %s b%d", check->size ? "read" : "check",
                 program_buffer(program, check->condition)->number);
        print_branch(text, program, check->branch);
        text_add(text, ": %s\n", check->size ? sym_leaf(check->size).name : check->text);
    }
}
