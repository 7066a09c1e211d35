/* Building and running hand-written units on a CPU device. */
#ifndef HONE_TESTS_CPU_UNIT_H
#define HONE_TESTS_CPU_UNIT_H

#include "codegen/backend.h"
#include "cpu/pool.h"

/* A unit whose one entry is `name`, with `body` between its braces. The body sees the vector vocabulary,
 * `void *const *args`, `first`, `end` and `scratch`. */
Unit *cpu_unit(Arena *arena, const char *name, const char *body);

/* Builds units, which all belong to `arena`. */
void cpu_units_build(Device *device, Arena *arena, Unit *const *units, int count);

/* The unit's entry, built if need be. The test fails if it does not compile. */
TaskFunction *cpu_unit_load(Device *device, Arena *arena, Unit *unit);

/* Points $HONE_CACHE at a new empty folder, which goes with the arena. */
const char *use_empty_cache(Arena *arena);

/* The paths of the cache's entries. */
char **cache_entry_paths(Arena *arena, const char *folder, int *count);

#endif
