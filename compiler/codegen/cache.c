/* The kernel cache on disk.
 *
 * An entry is a file that holds its content and then the content's digest. Its time of modification
 * is when it was last used. Trimming lists the folder only when the ledger, a file of the bytes put
 * since the last listing plus the bytes found then, passes the bound. The ledger may overestimate,
 * which merely brings the next listing forward. Only files that are named like ours are ever removed. */
#include "codegen/cache.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/text.h"

enum {
    DIGEST_LENGTH = 32,
    BLOCK_BYTES = 4096,      /* files occupy whole blocks */
    REFRESH_SECONDS = 60,    /* a hit on an entry that was used this recently writes nothing */
    ABANDONED_SECONDS = 3600 /* a temporary file this old has lost its writer */
};

static const int64_t DEFAULT_BOUND = 1 << 30;
static const char SUFFIX[] = ".kernel";

struct Cache {
    const char *folder;
    int64_t bound;
};

/* ---- Opening ---- */

static const char *setting(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static char *choose_folder(Arena *arena)
{
    const char *chosen = setting("HONE_CACHE"), *caches = setting("XDG_CACHE_HOME"), *home = setting("HOME");
    if (chosen)
        return arena_printf(arena, "%s", chosen);
    if (caches)
        return arena_printf(arena, "%s/hone", caches);
    if (!home)
        fail("there is no home folder to keep the kernel cache in; set HONE_CACHE to a folder");
    return arena_printf(arena, "%s/.cache/hone", home);
}

static int64_t choose_bound(void)
{
    const char *text = setting("HONE_CACHE_BYTES");
    if (!text)
        return DEFAULT_BOUND;
    char *end;
    errno = 0;
    int64_t bound = strtoll(text, &end, 10);
    if (errno || *end || bound < 0)
        fail("HONE_CACHE_BYTES must be a number of bytes, not '%s'", text);
    return bound;
}

/* Returns 0, or the errno of what went wrong. */
static int create_folders(char *path)
{
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = 0;
        mkdir(path, 0700); /* if this matters and fails, so does the last one */
        *slash = '/';
    }
    return mkdir(path, 0700) == 0 || errno == EEXIST ? 0 : errno;
}

/* Many systems give each user a group of the same name, and let it write to the user's new folders. */
static bool is_personal_group(gid_t number)
{
    char user_text[4096], group_text[4096];
    struct passwd user, *user_found = NULL;
    struct group group, *group_found = NULL;
    getpwuid_r(geteuid(), &user, user_text, sizeof user_text, &user_found);
    getgrgid_r(number, &group, group_text, sizeof group_text, &group_found);
    return user_found && group_found && strcmp(user.pw_name, group.gr_name) == 0 && !group.gr_mem[0];
}

static const char *find_fault(char *folder)
{
    int cause = create_folders(folder);
    if (cause)
        return strerror(cause);
    struct stat status;
    if (stat(folder, &status) != 0)
        return strerror(errno);
    if (!S_ISDIR(status.st_mode))
        return "it is not a folder";
    if (status.st_uid != geteuid())
        return "it belongs to another user, who could plant code in it";
    if ((status.st_mode & S_IWOTH) || ((status.st_mode & S_IWGRP) && !is_personal_group(status.st_gid)))
        return "other users could plant code in it (chmod go-w stops that)";
    return access(folder, W_OK | X_OK) == 0 ? NULL : strerror(errno);
}

Cache *cache_open(Arena *arena)
{
    char *folder = choose_folder(arena);
    const char *fault = find_fault(folder);
    if (fault)
        fail("cannot keep the kernel cache in %s: %s; set HONE_CACHE to use another folder", folder, fault);
    char *absolute = realpath(folder, NULL); /* the program may change its directory later */
    if (!absolute)
        fail("cannot find the kernel cache %s: %s", folder, strerror(errno));
    arena_defer(arena, free, absolute);
    Cache *cache = NEW(arena, Cache);
    *cache = (Cache){absolute, choose_bound()};
    return cache;
}

/* ---- The ledger ---- */

typedef struct {
    int file;
    int64_t bytes; /* negative when unknown */
} Ledger;

static void close_ledger(void *object)
{
    const Ledger *ledger = object;
    flock(ledger->file, LOCK_UN); /* closing would leave it locked by any child that was forked meanwhile */
    close(ledger->file);
}

/* It stays locked for the life of the arena. A file system without locks only blurs the total. */
static Ledger *open_ledger(const Cache *cache, Arena *arena)
{
    Ledger *ledger = NEW(arena, Ledger);
    const char *path = arena_printf(arena, "%s/kernels.ledger", cache->folder);
    ledger->file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (ledger->file < 0)
        fail("cannot write %s: %s", path, strerror(errno));
    arena_defer(arena, close_ledger, ledger);
    flock(ledger->file, LOCK_EX);
    if (pread(ledger->file, &ledger->bytes, sizeof ledger->bytes, 0) != sizeof ledger->bytes)
        ledger->bytes = -1;
    return ledger;
}

static void write_ledger(const Ledger *ledger, int64_t bytes)
{
    if (pwrite(ledger->file, &bytes, sizeof bytes, 0) < 0)
        fail("cannot write to the kernel cache: %s", strerror(errno));
}

static int64_t occupied_bytes(int64_t size)
{
    return (size + BLOCK_BYTES - 1) / BLOCK_BYTES * BLOCK_BYTES;
}

/* ---- Entries ---- */

static const char *entry_path(const Cache *cache, Arena *arena, const char *key)
{
    return arena_printf(arena, "%s/%s%s", cache->folder, text_digest(arena, key, strlen(key)), SUFFIX);
}

static void close_file(void *file)
{
    close(*(int *)file);
}

Bytes cache_get(const Cache *cache, Arena *arena, const char *key)
{
    Arena *scratch = arena_create(arena);
    int *file = NEW(scratch, int);
    *file = open(entry_path(cache, scratch, key), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (*file >= 0)
        arena_defer(scratch, close_file, file);
    Bytes entry = {0};
    struct stat status;
    if (*file >= 0 && fstat(*file, &status) == 0 && status.st_size >= DIGEST_LENGTH) {
        size_t size = (size_t)status.st_size - DIGEST_LENGTH;
        char *data = arena_allocate(arena, size + DIGEST_LENGTH, 1);
        if (read(*file, data, size + DIGEST_LENGTH) == status.st_size &&
            memcmp(data + size, text_digest(scratch, data, size), DIGEST_LENGTH) == 0) {
            data[size] = 0;
            entry = (Bytes){data, size};
        }
        if (entry.data && time(NULL) - status.st_mtime > REFRESH_SECONDS)
            futimens(*file, NULL);
    }
    arena_destroy(scratch);
    return entry;
}

void cache_put(const Cache *cache, Arena *arena, const char *key, const Bytes *pieces, int count)
{
    Arena *scratch = arena_create(arena);
    size_t size = 0;
    for (int i = 0; i < count; i++)
        size += pieces[i].size;
    char *content = arena_allocate(scratch, size, 1), *end = content;
    for (int i = 0; i < count; i++)
        if (pieces[i].size)
            end = mempcpy(end, pieces[i].data, pieces[i].size);
    const Bytes entry[] = {{content, size}, {text_digest(scratch, content, size), DIGEST_LENGTH}};
    create_folders(arena_printf(scratch, "%s", cache->folder)); /* the user may clear it at any time */
    file_publish(scratch, entry_path(cache, scratch, key), entry, COUNT_OF(entry));

    const Ledger *ledger = open_ledger(cache, scratch);
    if (ledger->bytes >= 0 && ledger->bytes < INT64_MAX / 2)
        write_ledger(ledger, ledger->bytes + occupied_bytes((int64_t)size + DIGEST_LENGTH));
    arena_destroy(scratch);
}

/* ---- Trimming ---- */

typedef struct {
    const char *name;
    int64_t bytes;
    struct timespec used;
} Listed;

typedef LIST(Listed) Listing;

/* What follows the suffix in the name of an entry or of its temporary file; NULL for any other name. */
static const char *after_suffix(const char *name)
{
    bool ours = strspn(name, "0123456789abcdef") == DIGEST_LENGTH &&
                strncmp(name + DIGEST_LENGTH, SUFFIX, strlen(SUFFIX)) == 0;
    return ours ? name + DIGEST_LENGTH + strlen(SUFFIX) : NULL;
}

static Listing list_entries(Arena *arena, DIR *folder)
{
    Listing listing = {0};
    for (const struct dirent *found; (found = readdir(folder));) {
        const char *rest = after_suffix(found->d_name);
        struct stat status;
        if (!rest || fstatat(dirfd(folder), found->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        if (!*rest)
            LIST_PUSH(
                arena, listing,
                {arena_printf(arena, "%s", found->d_name), occupied_bytes(status.st_size), status.st_mtim});
        else if (time(NULL) - status.st_mtime > ABANDONED_SECONDS)
            unlinkat(dirfd(folder), found->d_name, 0);
    }
    return listing;
}

static int least_recent_first(const void *first, const void *second)
{
    struct timespec a = ((const Listed *)first)->used, b = ((const Listed *)second)->used;
    return a.tv_sec != b.tv_sec ? (a.tv_sec > b.tv_sec) - (a.tv_sec < b.tv_sec)
                                : (int)(a.tv_nsec - b.tv_nsec);
}

static void close_folder(void *folder)
{
    closedir(folder);
}

/* Returns the bytes that remain. It makes room for many more puts, so that listings stay rare. */
static int64_t evict(const Cache *cache, Arena *arena)
{
    DIR *folder = opendir(cache->folder);
    if (!folder)
        fail("cannot list the kernel cache %s: %s", cache->folder, strerror(errno));
    arena_defer(arena, close_folder, folder);
    Listing listing = list_entries(arena, folder);
    int64_t total = 0;
    LIST_EACH (entry, listing)
        total += entry->bytes;
    if (total <= cache->bound || !listing.items)
        return total;
    qsort(listing.items, (size_t)listing.count, sizeof(Listed), least_recent_first);
    for (int i = 0; i < listing.count && total > cache->bound / 4 * 3; i++) {
        unlinkat(dirfd(folder), listing.items[i].name, 0);
        total -= listing.items[i].bytes;
    }
    return total;
}

void cache_trim(const Cache *cache, Arena *arena)
{
    Arena *scratch = arena_create(arena);
    const Ledger *ledger = open_ledger(cache, scratch);
    if (ledger->bytes < 0 || ledger->bytes > cache->bound)
        write_ledger(ledger, evict(cache, scratch));
    arena_destroy(scratch);
}
