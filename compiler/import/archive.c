/* See archive.h. */
#include "import/archive.h"

#include <string.h>
#include <zip.h>

#include "base/map.h"

enum { CHUNK_BYTES = 1 << 16, ALIGNMENT = 8, MAX_DEFLATE_RATIO = 1032 };

struct Archive {
    Arena *arena;
    Bytes file;
    zip_source_t *source; /* owned by `zip` */
    zip_t *zip;
    const char *root;
    Map entries; /* those already read, by name */
    char chunk[CHUNK_BYTES];
};

static void discard(void *zip)
{
    zip_discard(zip);
}

Archive *archive_open(Arena *arena, Bytes file)
{
    Archive *archive = NEW(arena, Archive);
    archive->arena = archive->entries.arena = arena;
    archive->file = file;
    archive->source = zip_source_buffer_create(file.data, file.size, 0, NULL);
    if (!archive->source)
        fail("out of memory");
    archive->zip = zip_open_from_source(archive->source, ZIP_RDONLY, NULL);
    if (!archive->zip) {
        zip_source_free(archive->source);
        return NULL;
    }
    arena_defer(arena, discard, archive->zip);
    const char *first = zip_get_name(archive->zip, 0, 0);
    if (!first)
        return NULL;
    archive->root = arena_printf(arena, "%.*s", (int)strcspn(first, "/"), first);
    return archive;
}

static zip_int64_t locate(Archive *archive, const char *name)
{
    return zip_name_locate(archive->zip, arena_printf(archive->arena, "%s/%s", archive->root, name), 0);
}

bool archive_has(Archive *archive, const char *name)
{
    return locate(archive, name) >= 0;
}

/* Reads a whole entry into `target`, or just checks it if that is NULL. Returns where it ends in the
 * file, which libzip tells in no other way. */
static size_t read_through(Archive *archive, const zip_stat_t *entry, char *target)
{
    zip_file_t *stream = zip_fopen_index(archive->zip, entry->index, 0);
    if (!stream)
        fail("cannot read the archive's entry %s: %s", entry->name, zip_strerror(archive->zip));
    zip_uint64_t total = 0;
    zip_int64_t count;
    while ((count = zip_fread(stream, archive->chunk, CHUNK_BYTES)) > 0 && total + count <= entry->size) {
        if (target)
            memcpy(target + total, archive->chunk, (size_t)count);
        total += count;
    }
    zip_int64_t end = zip_source_tell(archive->source);
    zip_fclose(stream);
    if (count != 0 || total != entry->size || end < 0)
        fail("the archive is damaged: %s does not match its checksum. Copy or export it again", entry->name);
    return (size_t)end;
}

static Bytes read_entry(Archive *archive, const char *name)
{
    zip_stat_t entry;
    zip_int64_t index = locate(archive, name);
    if (index < 0 || zip_stat_index(archive->zip, (zip_uint64_t)index, 0, &entry) != 0)
        fail("the archive is damaged: it lacks %s. Export it again", name);
    if (entry.size / MAX_DEFLATE_RATIO > archive->file.size)
        fail("the archive is damaged: %s is too large for it. Export it again", name);
    if (entry.comp_method == ZIP_CM_STORE && entry.size > 0) {
        size_t start = read_through(archive, &entry, NULL) - entry.size;
        if (start % ALIGNMENT == 0)
            return (Bytes){(const char *)archive->file.data + start, entry.size};
    }
    char *copy = arena_allocate(archive->arena, entry.size, 1);
    read_through(archive, &entry, copy);
    return (Bytes){copy, entry.size};
}

Bytes archive_read(Archive *archive, const char *name)
{
    void **known = map_place_text(&archive->entries, name);
    if (!*known) {
        Bytes bytes = read_entry(archive, name);
        *known = COPY_ARRAY(archive->arena, &bytes, 1);
    }
    return *(const Bytes *)*known;
}
