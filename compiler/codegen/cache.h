/* The kernel cache: files named by a digest of all that made them.
 *
 * It lives in $HONE_CACHE, else $XDG_CACHE_HOME/hone, else ~/.cache/hone, and is private to the user.
 * Any number of threads and processes may share it. An entry appears whole or not at all, a damaged
 * one counts as missing, and the least recently used go when the cache outgrows its bound:
 * $HONE_CACHE_BYTES, or 1 GiB. */
#ifndef HONE_CODEGEN_CACHE_H
#define HONE_CODEGEN_CACHE_H

#include "base/files.h"

typedef struct Cache Cache;

/* Creates the folder if need be. Fails if it is not writable, or if another user could write to it. */
Cache *cache_open(Arena *arena);

/* Copies an entry into `arena`, with a NUL after it. Its `data` is NULL if there is none. */
Bytes cache_get(const Cache *cache, Arena *arena, const char *key);
void cache_put(const Cache *cache, Arena *arena, const char *key, const Bytes *pieces, int count);

/* Enforces the bound; call it after a round of puts. */
void cache_trim(const Cache *cache, Arena *arena);

#endif
