/* See cpu_unit.h. */
#include "support/cpu_unit.h"

#include <glob.h>
#include <stdlib.h>

#include "support/protect.h"

Unit *cpu_unit(Arena *arena, const char *name, const char *body)
{
    Unit *unit = NEW(arena, Unit);
    unit->source = arena_printf(arena,
                                "#include \"cpu/vector.h\"\n"
                                "void %s(void *const *args, idx first, idx end, void *scratch)\n{\n%s\n}\n",
                                name, body);
    unit->batchable = true;
    LIST_PUSH(arena, unit->entries, {name});
    return unit;
}

void cpu_units_build(Device *device, Arena *arena, Unit *const *units, int count)
{
    Arena **arenas = NEW_ARRAY(arena, Arena *, count);
    for (int i = 0; i < count; i++)
        arenas[i] = arena;
    device->backend->build(device, units, arenas, count);
}

TaskFunction *cpu_unit_load(Device *device, Arena *arena, Unit *unit)
{
    cpu_units_build(device, arena, &unit, 1);
    cr_assert(!unit->failure, "%s", unit->failure);
    return (TaskFunction *)device->backend->load(device, arena, unit, 0);
}

const char *use_empty_cache(Arena *arena)
{
    const char *folder = folder_create_temporary(arena);
    setenv("HONE_CACHE", folder, 1);
    return folder;
}

static void release_matches(void *matches)
{
    globfree(matches);
}

char **cache_entry_paths(Arena *arena, const char *folder, int *count)
{
    glob_t *matches = NEW(arena, glob_t);
    glob(arena_printf(arena, "%s/*.kernel", folder), 0, NULL, matches);
    arena_defer(arena, release_matches, matches);
    *count = (int)matches->gl_pathc;
    return matches->gl_pathv;
}
