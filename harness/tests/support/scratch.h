/* A test's own folder, and assertions on text. */
#ifndef HONE_TESTS_SCRATCH_H
#define HONE_TESTS_SCRATCH_H

#include <criterion/criterion.h>

#include "common/common.h"

typedef struct {
    char *folder;
    GStringChunk *strings;
} Scratch;

Scratch *scratch_create(void);

/* Removes the folder and all in it. */
void scratch_free(Scratch *scratch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Scratch, scratch_free)

/* Results last as long as the scratch. */
const char *scratch_keep(Scratch *scratch, const char *text);
const char *scratch_path(Scratch *scratch, const char *name);

/* Writes a file, with the folders that lead to it, and returns its path. A negative size means text. */
const char *scratch_write(Scratch *scratch, const char *name, const void *bytes, ssize_t size);

void expect_words(const char *text, const char *words);

#endif
