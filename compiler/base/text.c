/* Text buffers, digests and spelling suggestions. */
#include "base/text.h"

#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <xxhash.h>

static void reserve(Text *text, size_t extra)
{
    if (text->data && text->length + extra < text->capacity)
        return;
    size_t capacity = 2 * (text->length + extra) + 64;
    char *grown = arena_allocate(text->arena, capacity, 1);
    if (text->data)
        memcpy(grown, text->data, text->length);
    text->data = grown;
    text->capacity = capacity;
}

void text_add_list(Text *text, const char *format, va_list arguments)
{
    va_list again;
    va_copy(again, arguments);
    size_t length = (size_t)vsnprintf(NULL, 0, format, again);
    va_end(again);
    reserve(text, length);
    vsnprintf(text->data + text->length, length + 1, format, arguments);
    text->length += length;
}

void text_add(Text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    text_add_list(text, format, arguments);
    va_end(arguments);
}

void text_line(Text *text, const char *format, ...)
{
    text->depth -= format[0] == '}';
    text_add(text, "%*s", 4 * text->depth, "");
    va_list arguments;
    va_start(arguments, format);
    text_add_list(text, format, arguments);
    va_end(arguments);
    text->depth += text->length && text->data[text->length - 1] == '{';
    text_add(text, "\n");
}

const char *text_string(const Text *text)
{
    return text->data ? text->data : "";
}

const char *text_digest(Arena *arena, const void *bytes, size_t length)
{
    XXH128_hash_t hash = XXH3_128bits(bytes, length);
    return arena_printf(arena, "%016" PRIx64 "%016" PRIx64, hash.high64, hash.low64);
}

static int edit_distance(const char *a, const char *b)
{
    enum { LONGEST = 64 }; /* longer words are compared by their beginnings */
    int row[LONGEST + 1], length = (int)strnlen(b, LONGEST);
    for (int j = 0; j <= length; j++)
        row[j] = j;
    for (int i = 0; i < LONGEST && a[i]; i++) {
        int diagonal = row[0]++;
        for (int j = 1; j <= length; j++) {
            int replaced = diagonal + (a[i] != b[j - 1]), shifted = MIN(row[j], row[j - 1]) + 1;
            diagonal = row[j];
            row[j] = MIN(replaced, shifted);
        }
    }
    return row[length];
}

const char *text_nearest(const char *word, const char *const *words, int count)
{
    const char *nearest = NULL;
    int least = INT_MAX;
    for (int i = 0; i < count; i++) {
        int distance = edit_distance(word, words[i]);
        if (distance < least) {
            least = distance;
            nearest = words[i];
        }
    }
    return nearest;
}
