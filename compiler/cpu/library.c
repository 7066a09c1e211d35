/* Loading shared objects from memory, through an anonymous file. */
#include "cpu/library.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

struct Library {
    atomic_int owners;
    pthread_mutex_t loading;
    void *handle;
    size_t size;
    char image[];
};

static void release(void *object)
{
    Library *library = object;
    if (atomic_fetch_sub(&library->owners, 1) > 1)
        return;
    if (library->handle)
        dlclose(library->handle);
    pthread_mutex_destroy(&library->loading);
    free(library);
}

void library_share(Library *library, Arena *arena)
{
    atomic_fetch_add(&library->owners, 1);
    arena_defer(arena, release, library);
}

Library *library_create(Arena *arena, Bytes image)
{
    Library *library = calloc(1, sizeof *library + image.size);
    if (!library)
        fail("out of memory");
    pthread_mutex_init(&library->loading, NULL);
    library->size = image.size;
    memcpy(library->image, image.data, image.size);
    library_share(library, arena);
    return library;
}

/* dlopen takes two equal paths for one library, and descriptors' numbers are reused. Keeping them open
 * would run into the limit on open files. So the path spells out the file's inode, in binary, with
 * components that lead nowhere: "./" for a one and "/" for a zero. */
static void *open_by_unique_path(int file, ino_t inode)
{
    char path[192] = "/proc/self/fd/", *end = strchr(path, 0);
    for (; inode; inode >>= 1)
        end = stpcpy(end, inode & 1 ? "./" : "/");
    snprintf(end, (size_t)(path + sizeof path - end), "%d", file);
    return dlopen(path, RTLD_NOW | RTLD_LOCAL);
}

/* Returns NULL, or what went wrong. */
static const char *load(Library *library)
{
    int file = memfd_create("hone-kernels", MFD_CLOEXEC);
    if (file < 0)
        return strerror(errno);
    const char *fault = NULL;
    struct stat status;
    errno = ENOSPC; /* a short write does not set it */
    if (write(file, library->image, library->size) != (ssize_t)library->size || fstat(file, &status) != 0)
        fault = strerror(errno);
    else
        library->handle = open_by_unique_path(file, status.st_ino);
    close(file);
    return fault || library->handle ? fault : dlerror();
}

void *library_function(Library *library, Arena *arena, const char *name)
{
    library_share(library, arena);
    pthread_mutex_lock(&library->loading);
    const char *fault = library->handle ? NULL : load(library);
    pthread_mutex_unlock(&library->loading);
    void *function = fault ? NULL : dlsym(library->handle, name);
    if (!function)
        fail("cannot load the kernel %s: %s", name, fault ? fault : "its library does not export it");
    return function;
}
