/* Arenas own all memory and handles. Allocation returns zeroed memory or fails; it never returns NULL. */
#ifndef HONE_BASE_ARENA_H
#define HONE_BASE_ARENA_H

#include "base/fail.h"

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

typedef struct Arena Arena;

/* A child is destroyed with its parent, or earlier on request. `parent` may be NULL. */
Arena *arena_create(Arena *parent);
void arena_destroy(Arena *arena);

/* Runs `body` with a fresh root arena, under fail_protect. Returns what `body` returns, which then
 * owns the arena; if it fails, destroys the arena and returns NULL. */
void *arena_construct(void *(*body)(Arena *arena, void *data), void *data, hone_error *error);

/* Runs `body` under fail_protect, with an arena that is destroyed afterwards. */
bool arena_scope(void (*body)(Arena *arena, void *data), void *data, hone_error *error);

void *arena_allocate(Arena *arena, size_t count, size_t size) __attribute__((returns_nonnull));
void *arena_copy(Arena *arena, const void *from, size_t count, size_t size) __attribute__((returns_nonnull));
char *arena_printf(Arena *arena, const char *format, ...) PRINTF_LIKE(2) __attribute__((returns_nonnull));

/* Calls `release(object)` when the arena is destroyed, latest first; at once if this call fails. */
void arena_defer(Arena *arena, void (*release)(void *object), void *object);

#define NEW(arena, Type) ((Type *)arena_allocate(arena, 1, sizeof(Type)))
#define NEW_ARRAY(arena, Type, count) ((Type *)arena_allocate(arena, (size_t)(count), sizeof(Type)))
#define COPY_ARRAY(arena, items, count) arena_copy(arena, items, (size_t)(count), sizeof *(items))

/* A growable array; all zeros is an empty one. Pushing may move the items. */
#define LIST(Type)           \
    struct {                 \
        Type *items;         \
        int count, capacity; \
    }
#define LIST_PUSH(arena, list, ...)                                                                        \
    do {                                                                                                   \
        __typeof__(*(list).items) pushed_ = __VA_ARGS__;                                                   \
        (list).items = arena_reserve(arena, (list).items, (list).count, &(list).capacity, sizeof pushed_); \
        (list).items[(list).count++] = pushed_;                                                            \
    } while (0)

/* Visits pointers to the items of anything with `items` and `count`. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `item` is a declarator */
#define LIST_EACH(item, list) \
    for (__typeof__(*(list).items) *item = (list).items; item && item < (list).items + (list).count; item++)
/* NOLINTEND(bugprone-macro-parentheses) */

void *arena_reserve(Arena *arena, void *items, int count, int *capacity, size_t size)
    __attribute__((returns_nonnull));

#endif
