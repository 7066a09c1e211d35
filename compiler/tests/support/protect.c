/* See protect.h. */
#include "support/protect.h"

#include <string.h>

void expect_success(void (*body)(Arena *arena, void *data), void *data)
{
    hone_error error;
    cr_assert(arena_scope(body, data, &error), "%s", error.message);
}

void expect_failure(void (*body)(Arena *arena, void *data), void *data, const char *words)
{
    hone_error error;
    cr_assert(!arena_scope(body, data, &error), "no failure, where one with '%s' was due", words);
    cr_assert(strstr(error.message, words), "'%s' is not in: %s", words, error.message);
}
