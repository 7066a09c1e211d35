/* The kernel cache: its folder, damage, eviction and concurrent use. */
#include "codegen/cache.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/cpu_unit.h"
#include "support/protect.h"

static void put_text(const Cache *cache, Arena *arena, const char *key, const char *text)
{
    cache_put(cache, arena, key, &(Bytes){text, strlen(text)}, 1);
}

static bool holds(const Cache *cache, Arena *arena, const char *key)
{
    return cache_get(cache, arena, key).data != NULL;
}

static void open_cache(Arena *arena, __attribute__((unused)) void *unused)
{
    cache_open(arena);
}

ARENA_TEST(cache, returns_what_was_put)
{
    use_empty_cache(arena);
    const Cache *cache = cache_open(arena);
    cr_assert(!holds(cache, arena, "../any/key"));
    cache_put(cache, arena, "../any/key", (Bytes[]){{"ab", 2}, {NULL, 0}, {"c\0d", 3}}, 3);
    Bytes found = cache_get(cache_open(arena), arena, "../any/key");
    cr_assert(found.size == 5 && memcmp(found.data, "abc\0d", 6) == 0);
    put_text(cache, arena, "empty", "");
    found = cache_get(cache, arena, "empty");
    cr_assert(found.data && found.size == 0);
}

ARENA_TEST(cache, creates_a_private_folder)
{
    const char *root = use_empty_cache(arena);
    unsetenv("HONE_CACHE");
    setenv("XDG_CACHE_HOME", arena_printf(arena, "%s/not/yet", root), 1);
    cache_open(arena);
    struct stat status;
    cr_assert(stat(arena_printf(arena, "%s/not/yet/hone", root), &status) == 0 &&
              (status.st_mode & 0777) == 0700);
}

ARENA_TEST(cache, refuses_bad_settings)
{
    const char *folder = use_empty_cache(arena);
    setenv("HONE_CACHE_BYTES", "1G", 1);
    expect_failure(open_cache, NULL, "must be a number of bytes");
    unsetenv("HONE_CACHE_BYTES");
    chmod(folder, 0777);
    expect_failure(open_cache, NULL, "other users");
    const char *file = arena_printf(arena, "%s/file", folder);
    file_publish(arena, file, NULL, 0);
    setenv("HONE_CACHE", file, 1);
    expect_failure(open_cache, NULL, "not a folder");
}

ARENA_TEST(cache, misses_a_damaged_entry)
{
    const char *folder = use_empty_cache(arena);
    const Cache *cache = cache_open(arena);
    put_text(cache, arena, "key", "content");
    int count;
    const char *path = cache_entry_paths(arena, folder, &count)[0];
    size_t size = strlen(file_read_text(arena, path));
    for (size_t at = 0; at < size; at++) {
        char *bytes = arena_printf(arena, "%s", file_read_text(arena, path));
        file_publish(arena, path, &(Bytes){bytes, at}, 1);
        cr_assert(!holds(cache, arena, "key"), "cut at %zu", at);
        bytes[at] ^= 1;
        file_publish(arena, path, &(Bytes){bytes, size}, 1);
        cr_assert(!holds(cache, arena, "key"), "changed at %zu", at);
        put_text(cache, arena, "key", "content");
        cr_assert(holds(cache, arena, "key"));
    }
}

static void make_ancient(const char *path)
{
    cr_assert(utimensat(AT_FDCWD, path, (struct timespec[]){{1}, {1}}, 0) == 0);
}

ARENA_TEST(cache, evicts_the_least_recently_used_and_nothing_foreign)
{
    const char *folder = use_empty_cache(arena),
               *foreign = arena_printf(arena, "%s/notes.kernel.txt", folder);
    file_publish(arena, foreign, &(Bytes){"mine", 4}, 1);
    make_ancient(foreign);
    setenv("HONE_CACHE_BYTES", "32768", 1); /* eight small entries */
    const Cache *cache = cache_open(arena);
    for (int i = 0; i < 8; i++)
        put_text(cache, arena, arena_printf(arena, "old %d", i), "content");
    cache_trim(cache, arena);
    int count;
    char **paths = cache_entry_paths(arena, folder, &count);
    cr_assert_eq(count, 8);
    for (int i = 0; i < count; i++)
        make_ancient(paths[i]);
    const char *abandoned = arena_printf(arena, "%s.0.tmp", paths[0]);
    file_publish(arena, abandoned, NULL, 0);
    make_ancient(abandoned);

    cr_assert(holds(cache, arena, "old 0") && holds(cache, arena, "old 5"));
    for (int i = 0; i < 4; i++)
        put_text(cache, arena, arena_printf(arena, "new %d", i), "content");
    cache_trim(cache, arena);
    cache_entry_paths(arena, folder, &count);
    cr_assert_eq(count, 6);
    cr_assert(holds(cache, arena, "old 0") && holds(cache, arena, "old 5") && holds(cache, arena, "new 0"));
    cr_assert(access(foreign, F_OK) == 0 && access(abandoned, F_OK) != 0);
}

/* Every value is one byte repeated, with a length that the byte decides, so a mixture shows. */
static void write_and_read(Arena *arena, void *data)
{
    enum { STEP = 3000 };
    char mark = (char)*(int *)data;
    size_t size = (size_t)mark * STEP;
    Bytes value = {memset(arena_allocate(arena, size, 1), mark, size), size};
    const Cache *cache = cache_open(arena);
    for (int i = 0; i < 100; i++) {
        cache_put(cache, arena, "contested", &value, 1);
        cache_trim(cache, arena);
        Bytes found = cache_get(cache, arena, "contested");
        const char *bytes = found.data;
        if (!bytes || found.size != (size_t)bytes[0] * STEP || memcmp(bytes, bytes + 1, found.size - 1) != 0)
            fail("the entry is missing or torn");
    }
}

ARENA_TEST(cache, serves_concurrent_processes)
{
    enum { WRITERS = 4 };
    use_empty_cache(arena);
    setenv("HONE_CACHE_BYTES", "65536", 1);
    pid_t children[WRITERS];
    for (int mark = 1; mark <= WRITERS; mark++) {
        children[mark - 1] = fork();
        if (children[mark - 1] == 0)
            _exit(!arena_scope(write_and_read, &mark, &(hone_error){0}));
    }
    for (int i = 0; i < WRITERS; i++) {
        int status;
        cr_assert(waitpid(children[i], &status, 0) == children[i] && status == 0);
    }
}
