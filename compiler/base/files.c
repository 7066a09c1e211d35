/* Mapping, reading and atomically replacing files. */
#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_TEXT_BYTES = 256 << 20 };

static void unmap(void *object)
{
    const Bytes *bytes = object;
    munmap((void *)bytes->data, bytes->size);
}

Bytes file_map(Arena *arena, const char *path)
{
    Bytes *bytes = NEW(arena, Bytes);
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* opening a pipe must not wait */
    if (file < 0)
        fail("cannot open %s: %s", path, strerror(errno));
    struct stat status;
    if (fstat(file, &status) != 0 || !S_ISREG(status.st_mode)) {
        close(file);
        fail("cannot read %s: it is not a regular file", path);
    }
    bytes->size = (size_t)status.st_size;
    bytes->data = bytes->size ? mmap(NULL, bytes->size, PROT_READ, MAP_PRIVATE, file, 0) : "";
    int cause = errno;
    close(file);
    if (bytes->data == MAP_FAILED) /* NOLINT(performance-no-int-to-ptr) */
        fail("cannot read %s: %s", path, strerror(cause));
    if (bytes->size)
        arena_defer(arena, unmap, bytes);
    return *bytes;
}

const char *file_read_text(Arena *arena, const char *path)
{
    Arena *mapping = arena_create(arena);
    Bytes bytes = file_map(mapping, path);
    if (bytes.size > MAX_TEXT_BYTES)
        fail("%s is larger than the %d MiB that a text file may be", path, MAX_TEXT_BYTES >> 20);
    if (memchr(bytes.data, 0, bytes.size))
        fail("%s is not UTF-8 text: it is binary, or saved as UTF-16", path);
    char *text = memcpy(arena_allocate(arena, bytes.size + 1, 1), bytes.data, bytes.size);
    arena_destroy(mapping);
    return text;
}

/* Returns 0, or the errno of what went wrong. */
static int write_and_close(FILE *file, const Bytes *pieces, int count)
{
    int cause = 0;
    for (int i = 0; i < count && !cause; i++)
        if (pieces[i].size && fwrite(pieces[i].data, pieces[i].size, 1, file) != 1)
            cause = errno;
    return fclose(file) != 0 && !cause ? errno : cause;
}

void file_publish(Arena *arena, const char *path, const Bytes *pieces, int count)
{
    /* Renaming over a device such as /dev/null would replace it. */
    struct stat status;
    bool special = stat(path, &status) == 0 && !S_ISREG(status.st_mode);
    uint64_t unique;
    if (getentropy(&unique, sizeof unique) != 0)
        fail("cannot write %s: %s", path, strerror(errno));
    const char *written = special ? path : arena_printf(arena, "%s.%016" PRIx64 ".tmp", path, unique);
    FILE *file = fopen(written, special ? "we" : "wxe");
    if (!file)
        fail("cannot write %s: %s", path, strerror(errno));
    int cause = write_and_close(file, pieces, count);
    if (!cause && !special && rename(written, path) != 0)
        cause = errno;
    if (cause && !special)
        unlink(written);
    if (cause)
        fail("cannot write %s: %s", path, strerror(cause));
}

static int remove_visited(const char *path, __attribute__((unused)) const struct stat *status,
                          __attribute__((unused)) int kind, __attribute__((unused)) struct FTW *place)
{
    remove(path);
    return 0;
}

static void remove_folder(void *path)
{
    nftw(path, remove_visited, 4, FTW_DEPTH | FTW_PHYS);
}

const char *folder_create_temporary(Arena *arena)
{
    const char *parent = getenv("TMPDIR");
    if (!parent || !*parent)
        parent = "/tmp";
    /* A relative path could begin with a dash, and pass for an option. */
    char *folder = arena_printf(arena, "%s%s/hone-XXXXXX", *parent == '/' ? "" : "./", parent);
    if (!mkdtemp(folder))
        fail("cannot create a temporary folder in %s: %s; set TMPDIR to use another", parent,
             strerror(errno));
    arena_defer(arena, remove_folder, folder);
    return folder;
}
