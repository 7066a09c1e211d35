/* Bump allocation in chunks, with children and deferred releases. */
#include "base/arena.h"

#include <limits.h>
#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __SANITIZE_ADDRESS__
enum { CHUNK_BYTES = 0 }; /* one block per allocation, so that the sanitizer sees overruns */
#else
enum { CHUNK_BYTES = 16384 };
#endif

typedef struct Chunk {
    struct Chunk *next;
    alignas(max_align_t) char bytes[];
} Chunk;

typedef struct Deferred {
    struct Deferred *next;
    void (*release)(void *);
    void *object;
} Deferred;

struct Arena {
    Arena *children, *sibling, **link; /* `link` is the pointer that holds this arena in its parent's list */
    Chunk *chunks;
    Deferred *deferred;
    char *free;
    size_t room;
};

Arena *arena_create(Arena *parent)
{
    Arena *arena = calloc(1, sizeof *arena);
    if (!arena)
        fail("out of memory");
    if (parent) {
        arena->sibling = parent->children;
        if (arena->sibling)
            arena->sibling->link = &arena->sibling;
        arena->link = &parent->children;
        parent->children = arena;
    }
    return arena;
}

void arena_destroy(Arena *arena)
{
    if (!arena)
        return;
    for (Arena *child = arena->children, *next; child; child = next) {
        next = child->sibling;
        arena_destroy(child);
    }
    for (Deferred *deferred = arena->deferred, *next; deferred; deferred = next) {
        next = deferred->next;
        deferred->release(deferred->object);
        free(deferred);
    }
    for (Chunk *chunk = arena->chunks, *next; chunk; chunk = next) {
        next = chunk->next;
        free(chunk);
    }
    if (arena->link)
        *arena->link = arena->sibling;
    if (arena->sibling)
        arena->sibling->link = arena->link;
    free(arena);
}

typedef struct {
    void *(*construct)(Arena *, void *);
    void (*use)(Arena *, void *);
    void *data, *result;
    Arena *arena;
} Job;

static void run_job(void *data)
{
    Job *job = data;
    job->arena = arena_create(NULL);
    if (job->construct)
        job->result = job->construct(job->arena, job->data);
    else
        job->use(job->arena, job->data);
}

void *arena_construct(void *(*body)(Arena *arena, void *data), void *data, hone_error *error)
{
    Job job = {.construct = body, .data = data};
    if (!fail_protect(run_job, &job, error))
        arena_destroy(job.arena);
    return job.result;
}

bool arena_scope(void (*body)(Arena *arena, void *data), void *data, hone_error *error)
{
    Job job = {.use = body, .data = data};
    bool succeeded = fail_protect(run_job, &job, error);
    arena_destroy(job.arena);
    return succeeded;
}

static char *add_chunk(Arena *arena, size_t bytes)
{
    Chunk *chunk = calloc(1, sizeof *chunk + bytes);
    if (!chunk)
        fail("out of memory: could not allocate %zu bytes", bytes);
    chunk->next = arena->chunks;
    arena->chunks = chunk;
    return chunk->bytes;
}

void *arena_allocate(Arena *arena, size_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > (size_t)1 << 46)
        fail("out of memory: could not allocate %zu items of %zu bytes", count, size);
    if (bytes + 1 > CHUNK_BYTES / 4)
        return add_chunk(arena, bytes);
    bytes = (MAX(bytes, 1) + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
    if (bytes > arena->room) {
        arena->free = add_chunk(arena, CHUNK_BYTES);
        arena->room = CHUNK_BYTES;
    }
    void *memory = arena->free;
    arena->free += bytes;
    arena->room -= bytes;
    return memory;
}

void *arena_copy(Arena *arena, const void *from, size_t count, size_t size)
{
    void *copy = arena_allocate(arena, count, size);
    return count ? memcpy(copy, from, count * size) : copy;
}

char *arena_printf(Arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *text = arena_allocate(arena, size, 1);
    va_start(arguments, format);
    vsnprintf(text, size, format, arguments);
    va_end(arguments);
    return text;
}

void arena_defer(Arena *arena, void (*release)(void *object), void *object)
{
    Deferred *deferred = malloc(sizeof *deferred);
    if (!deferred) {
        release(object);
        fail("out of memory");
    }
    *deferred = (Deferred){arena->deferred, release, object};
    arena->deferred = deferred;
}

void *arena_reserve(Arena *arena, void *items, int count, int *capacity, size_t size)
{
    if (items && count < *capacity)
        return items;
    if (count > INT_MAX / 2)
        fail("a list has grown past %d items", count);
    *capacity = MAX(4, 2 * count);
    void *grown = arena_allocate(arena, (size_t)*capacity, size);
    return items ? memcpy(grown, items, (size_t)count * size) : grown;
}
