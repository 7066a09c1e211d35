/* Temporary folders. */
#include "support/scratch.h"

#include <ftw.h>
#include <stdio.h>

Scratch *scratch_create(void)
{
    Scratch *scratch = g_new(Scratch, 1);
    *scratch = (Scratch){g_dir_make_tmp("hone-test-XXXXXX", NULL), g_string_chunk_new(1024)};
    cr_assert(scratch->folder);
    return scratch;
}

static int remove_entry(const char *path, const struct stat *status G_GNUC_UNUSED, int kind G_GNUC_UNUSED,
                        struct FTW *place G_GNUC_UNUSED)
{
    return remove(path);
}

void scratch_free(Scratch *scratch)
{
    nftw(scratch->folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    g_string_chunk_free(scratch->strings);
    g_free(scratch->folder);
    g_free(scratch);
}

const char *scratch_keep(Scratch *scratch, const char *text)
{
    return g_string_chunk_insert(scratch->strings, text);
}

const char *scratch_path(Scratch *scratch, const char *name)
{
    g_autofree char *path = g_build_filename(scratch->folder, name, NULL);
    return scratch_keep(scratch, path);
}

const char *scratch_write(Scratch *scratch, const char *name, const void *bytes, ssize_t size)
{
    const char *path = scratch_path(scratch, name);
    g_autofree char *folder = g_path_get_dirname(path);
    cr_assert(g_mkdir_with_parents(folder, 0700) == 0);
    remove(path); /* a new file is not synced */
    cr_assert(g_file_set_contents_full(
        path, bytes, size, G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_ONLY_EXISTING, 0600, NULL));
    return path;
}

void expect_words(const char *text, const char *words)
{
    cr_expect(text && strstr(text, words), "'%s' is not in: %s", words, text ? text : "(nothing)");
}
