/* A compiled shared object, held in memory so that nothing done to the cache can disturb it.
 *
 * Arenas share it, from any thread, and it goes with the last of them. */
#ifndef HONE_CPU_LIBRARY_H
#define HONE_CPU_LIBRARY_H

#include "base/files.h"

typedef struct Library Library;

/* Copies the image; nothing is loaded yet. */
Library *library_create(Arena *arena, Bytes image);

/* Keeps the library for the life of another arena too. */
void library_share(Library *library, Arena *arena);

/* Loads the library if need be. The function is valid for the life of the arena. */
void *library_function(Library *library, Arena *arena, const char *name);

#endif
