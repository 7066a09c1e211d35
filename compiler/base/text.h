/* Growing text, in an arena. Start one as `Text text = {arena}`. */
#ifndef HONE_BASE_TEXT_H
#define HONE_BASE_TEXT_H

#include <stdarg.h>

#include "base/arena.h"

typedef struct {
    Arena *arena;
    char *data;
    size_t length, capacity;
    int depth; /* of indentation, for text_line */
} Text;

void text_add(Text *text, const char *format, ...) PRINTF_LIKE(2);
void text_add_list(Text *text, const char *format, va_list arguments) __attribute__((format(printf, 2, 0)));

/* Adds an indented line. One that ends with '{' indents those after it; one that starts with '}'
 * undoes that. */
void text_line(Text *text, const char *format, ...) PRINTF_LIKE(2);

const char *text_string(const Text *text) __attribute__((returns_nonnull));

/* 32 hexadecimal digits that identify the bytes. */
const char *text_digest(Arena *arena, const void *bytes, size_t length);

/* The word of `words` that is fewest edits from `word`, for "did you mean". */
const char *text_nearest(const char *word, const char *const *words, int count);

#endif
