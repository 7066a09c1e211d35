/* Whole files. Each function fails with a message that names the path and the cause. */
#ifndef HONE_BASE_FILES_H
#define HONE_BASE_FILES_H

#include "base/arena.h"

typedef struct {
    const void *data;
    size_t size;
} Bytes;

/* Maps a regular file, read-only, for the life of the arena. */
Bytes file_map(Arena *arena, const char *path);

/* Reads a text file of at most 256 MiB. One with a NUL byte is refused. */
const char *file_read_text(Arena *arena, const char *path);

/* Writes the pieces to a temporary file and renames it, so that readers see all or nothing. */
void file_publish(Arena *arena, const char *path, const Bytes *pieces, int count);

/* A new private folder in $TMPDIR. It is removed, with all that it holds, when the arena goes. */
const char *folder_create_temporary(Arena *arena);

#endif
