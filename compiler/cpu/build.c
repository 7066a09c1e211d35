/* Building units.
 *
 * Starting the compiler, the assembler and the linker costs more than a small kernel does, so units
 * share files where they may. The cache has an entry for each library, and a record for each unit that
 * names its library and gives its spills. So a unit is found again whichever others it was built with.
 *
 * Compiling threads touch only their own job. The calling thread hands the results to the units. */
#include "cpu/build.h"

#include <stdlib.h>
#include <string.h>

#include "base/map.h"
#include "codegen/parallel.h"
#include "cpu/library.h"
#include "cpu/spills.h"

/* Past this, sharing saves little and makes libraries slow to fetch. */
enum { UNITS_PER_FILE = 32 };

/* A distinct source, and what became of it. */
typedef struct {
    const Unit *unit;
    const char *key;
    Library *library;
    const char *record; /* the library's key, then each entry's spills */
    const char *failure;
} Piece;

typedef LIST(Piece *) Pieces;

/* One file to compile. */
typedef struct {
    Pieces pieces;
    size_t weight;
    Arena *arena; /* for results */
    const struct Build *build;
    int number;
} Job;

typedef struct Build {
    const CpuBuilder *builder;
    Unit *const *units;
    Arena *const *arenas;
    int count;

    Arena *arena;
    Map libraries; /* read from the cache, by key */
    const char *workspace;
    Job *jobs;
    int job_count;
} Build;

/* ---- The cache ---- */

static const char *unit_key(const Build *build, const Unit *unit)
{
    Text key = {build->arena};
    text_add(&key, "cpu unit %s %s", build->builder->toolchain.identity,
             text_digest(build->arena, unit->source, strlen(unit->source)));
    LIST_EACH (entry, unit->entries)
        text_add(&key, " %s", entry->name);
    return text_string(&key);
}

static void look_up(Build *build, Piece *piece)
{
    const Cache *cache = build->builder->cache;
    piece->record = cache_get(cache, build->arena, piece->key).data;
    if (!piece->record)
        return;
    const char *key = arena_printf(build->arena, "%.*s", (int)strcspn(piece->record, " "), piece->record);
    void **known = map_place_text(&build->libraries, key);
    if (!*known) {
        Arena *scratch = arena_create(build->arena);
        Bytes image = cache_get(cache, scratch, key);
        *known = image.data ? library_create(build->arena, image) : NULL;
        arena_destroy(scratch);
    }
    piece->library = *known;
}

/* ---- One job ---- */

static void record_piece(const Job *job, Piece *piece, Assembly *assembly, const char *library_key)
{
    Text record = {job->arena};
    text_add(&record, "%s", library_key);
    LIST_EACH (entry, piece->unit->entries) {
        int spills = spills_count(assembly, entry->name);
        if (spills < 0) {
            piece->failure = arena_printf(job->arena, "the source does not define %s", entry->name);
            return;
        }
        text_add(&record, " %d", spills);
    }
    piece->record = text_string(&record);
    cache_put(job->build->builder->cache, job->arena, piece->key, &(Bytes){record.data, record.length}, 1);
}

/* A compiler that rejects even this is at fault itself, and no unit is to blame. */
static void check_compiler(const Job *job, Arena *arena)
{
    const Toolchain *toolchain = &job->build->builder->toolchain;
    const char *trivial = "#include \"cpu/vector.h\"\nvoid nothing(void) {}\n";
    const char *failure =
        toolchain_compile(toolchain, arena, job->build->workspace, job->number, trivial).failure;
    if (failure)
        fail("the C compiler %s cannot build kernels: %s", toolchain->program, failure);
}

/* If a shared file is rejected, its halves are tried apart, so that only the culprits fail. */
static void compile_pieces(const Job *job, Arena *parent, Piece *const *pieces, int count)
{
    const CpuBuilder *builder = job->build->builder;
    Arena *arena = arena_create(parent);
    Text source = {arena};
    for (int i = 0; i < count; i++)
        text_add(&source, "%s\n", pieces[i]->unit->source);
    Compiled compiled =
        toolchain_compile(&builder->toolchain, arena, job->build->workspace, job->number, source.data);
    if (!compiled.failure) {
        const char *key = text_digest(arena, compiled.image.data, compiled.image.size);
        cache_put(builder->cache, arena, key, &compiled.image, 1);
        Library *library = library_create(job->arena, compiled.image);
        Assembly *assembly = spills_read_assembly(arena, compiled.assembly);
        for (int i = 0; i < count; i++) {
            pieces[i]->library = library;
            record_piece(job, pieces[i], assembly, key);
        }
    } else if (count == 1) {
        check_compiler(job, arena);
        pieces[0]->failure = arena_printf(job->arena, "%s", compiled.failure);
    } else {
        compile_pieces(job, arena, pieces, count / 2);
        compile_pieces(job, arena, pieces + count / 2, count - count / 2);
    }
    arena_destroy(arena);
}

static void run_job(Arena *arena, void *data, int position)
{
    const Job *job = &((const Build *)data)->jobs[position];
    compile_pieces(job, arena, job->pieces.items, job->pieces.count);
}

/* ---- All jobs ---- */

/* A guess at the time to compile: the source's length and that of the templates which it includes. */
static size_t weigh(const Unit *unit)
{
    enum { UNROLLING = 4 };
    size_t weight = strlen(unit->source);
    int count;
    const KernelFile *files = kernel_files(&count);
    for (int i = 0; i < count && !unit->batchable; i++)
        if (strstr(unit->source, files[i].path))
            weight += UNROLLING * strlen(files[i].text);
    return weight;
}

static int heaviest_first(const void *first, const void *second)
{
    size_t a = ((const Job *)first)->weight, b = ((const Job *)second)->weight;
    return (a < b) - (a > b);
}

static Job *lightest(Job *jobs, int count)
{
    Job *best = jobs;
    for (Job *job = jobs; job < jobs + count; job++)
        best = job->weight < best->weight ? job : best;
    return best;
}

/* The shared files come first in the list until it is sorted. There are enough to occupy every core. */
static void plan_jobs(Build *build, Pieces missing)
{
    int batchable = 0;
    LIST_EACH (piece, missing)
        batchable += (*piece)->unit->batchable;
    int shared =
        MAX((batchable + UNITS_PER_FILE - 1) / UNITS_PER_FILE, MIN(batchable, build->builder->cores));
    build->job_count = shared + missing.count - batchable;
    build->jobs = NEW_ARRAY(build->arena, Job, build->job_count);
    for (int i = 0; i < build->job_count; i++)
        build->jobs[i] = (Job){.arena = arena_create(build->arena), .build = build, .number = i};
    Job *next_alone = build->jobs + shared;
    LIST_EACH (piece, missing) {
        Job *job = (*piece)->unit->batchable ? lightest(build->jobs, shared) : next_alone++;
        LIST_PUSH(build->arena, job->pieces, *piece);
        job->weight += 1 + weigh((*piece)->unit);
    }
    qsort(build->jobs, (size_t)build->job_count, sizeof(Job), heaviest_first);
}

static void compile_missing(Build *build, Pieces missing)
{
    plan_jobs(build, missing);
    build->workspace = toolchain_create_workspace(build->arena);
    parallel_run(build->arena, build->builder->cores, build->job_count, run_job, build);
    cache_trim(build->builder->cache, build->arena);
}

static void deliver(const Piece *piece, Unit *unit, Arena *arena)
{
    if (piece->failure) {
        unit->failure = arena_printf(arena, "%s", piece->failure);
        return;
    }
    char *numbers = strchr(piece->record, ' ');
    LIST_EACH (entry, unit->entries) {
        entry->registers = -1;
        entry->spills = (int)strtol(numbers, &numbers, 10);
    }
    library_share(piece->library, arena);
    unit->binary = piece->library;
}

static void build_units(Arena *arena, void *data)
{
    Build *build = data;
    build->arena = arena;
    build->libraries = (Map){arena};
    Map distinct = {arena};
    Pieces missing = {0};
    Piece **pieces = NEW_ARRAY(arena, Piece *, build->count);
    for (int i = 0; i < build->count; i++) {
        const Unit *unit = build->units[i];
        if (unit->binary || unit->failure)
            continue;
        const char *key = unit_key(build, unit);
        void **known = map_place_text(&distinct, key);
        if (!*known) {
            Piece *piece = *known = arena_copy(arena, &(Piece){unit, key}, 1, sizeof(Piece));
            look_up(build, piece);
            if (!piece->library)
                LIST_PUSH(arena, missing, piece);
        }
        pieces[i] = *known;
    }
    if (missing.count)
        compile_missing(build, missing);
    for (int i = 0; i < build->count; i++)
        if (pieces[i])
            deliver(pieces[i], build->units[i], build->arenas[i]);
}

void cpu_build(const CpuBuilder *builder, Unit *const *units, Arena *const *arenas, int count)
{
    Build build = {.builder = builder, .units = units, .arenas = arenas, .count = count};
    hone_error error;
    if (!arena_scope(build_units, &build, &error))
        fail("%s", error.message);
}
