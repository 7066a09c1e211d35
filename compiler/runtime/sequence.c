/* Filling in launches' arguments, and handing them to the back end. */
#include "runtime/sequence.h"

#include <string.h>

static void block_release(void *object)
{
    Block *block = object;
    if (block->data)
        block->device->backend->release(block->device, block->data);
    block->data = NULL;
}

Block *block_create(Arena *arena, Device *device)
{
    Block *block = NEW(arena, Block);
    block->device = device;
    arena_defer(arena, block_release, block);
    return block;
}

bool block_reserve(Block *block, size_t bytes, hone_error *error)
{
    if (block->data && bytes <= block->bytes)
        return true;
    block_release(block);
    block->bytes = MAX(bytes, 256);
    block->data = block->device->backend->allocate(block->device, block->bytes, error);
    return block->data != NULL;
}

/* Each function is loaded once, however many launches use it. */
static void *load_function(Arena *arena, Device *device, Map *loaded, const Launch *launch)
{
    const Entry *entry = &launch->unit->entries.items[launch->entry];
    void **place = map_place(loaded, &entry, sizeof entry);
    if (!*place)
        *place = device->backend->load(device, arena, launch->unit, launch->entry);
    return *place;
}

Sequence sequence_create(Arena *arena, Device *device, const Program *program, Map *loaded,
                         const Launch *const *launches, int count, const int64_t *sizes)
{
    Sequence sequence = {device->backend, launches, count, .calls = NEW_ARRAY(arena, Call, count),
                         .buffers = NEW_ARRAY(arena, const int *, count)};
    for (int i = 0; i < count; i++) {
        const Launch *launch = launches[i];
        int *buffers = NEW_ARRAY(arena, int, launch->pointers.count);
        for (int p = 0; p < launch->pointers.count; p++)
            buffers[p] =
                launch->pointers.items[p] ? program_buffer(program, launch->pointers.items[p])->number : -1;
        sequence.buffers[i] = buffers;
        int members = launch->pointers.count + launch->size_count;
        sequence.calls[i] = (Call){load_function(arena, device, loaded, launch), &launch->geometry, sizes,
                                   NEW_ARRAY(arena, void *, members), members};
    }
    /* Made after the functions, so that it is released before them. */
    sequence.batch = count ? device->backend->create_batch(device, arena, count, launches[0]->at_load) : NULL;
    return sequence;
}

static void fill_arguments(Sequence *sequence, void *const *addresses)
{
    for (int i = 0; i < sequence->count; i++) {
        const Launch *launch = sequence->launches[i];
        const Call *call = &sequence->calls[i];
        void **argument = (void **)call->arguments;
        for (int p = 0; p < launch->pointers.count; p++)
            *argument++ = sequence->buffers[i][p] < 0 ? NULL : addresses[sequence->buffers[i][p]];
        for (int s = 0; s < launch->size_count; s++)
            memcpy(argument++, &call->sizes[launch->sizes[s]], sizeof(int64_t));
    }
}

bool sequence_run(Sequence *sequence, void *const *addresses, void *stream, hone_error *error)
{
    if (!sequence->count)
        return true;
    if (!sequence->prepared) {
        fill_arguments(sequence, addresses);
        if (!sequence->backend->prepare(sequence->batch, sequence->calls, error))
            return false;
        sequence->prepared = true;
    }
    return sequence->backend->run(sequence->batch, stream, error);
}
