/* Running library internals, which may fail, from a test. */
#ifndef HONE_TESTS_PROTECT_H
#define HONE_TESTS_PROTECT_H

#include <criterion/criterion.h>

#include "base/arena.h"

/* Runs `body` with a fresh arena; the test fails, with the message, if `body` does. */
void expect_success(void (*body)(Arena *arena, void *data), void *data);

/* The test fails unless `body` fails with a message that contains `words`. */
void expect_failure(void (*body)(Arena *arena, void *data), void *data, const char *words);

/* A test whose body has an `arena`, and fails if the library does. */
#define ARENA_TEST(suite, name)                                    \
    static void suite##_##name##_body(Arena *arena, void *unused); \
    Test(suite, name, .timeout = 300)                              \
    {                                                              \
        expect_success(suite##_##name##_body, NULL);               \
    }                                                              \
    static void suite##_##name##_body(Arena *arena, __attribute__((unused)) void *unused)

#endif
