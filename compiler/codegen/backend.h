/* What a device must provide: its templates, a compiler, memory, and a way to launch.
 *
 * Functions that take a hone_error return a status and never unwind; the others may fail. */
#ifndef HONE_CODEGEN_BACKEND_H
#define HONE_CODEGEN_BACKEND_H

#include "codegen/template.h"

typedef struct Backend Backend;

/* Each back end's own state begins with this. Several threads may use one device at once. */
typedef struct {
    const Backend *backend;
    Machine machine;
} Device;

/* A launch with everything known. */
typedef struct {
    void *function;
    const Geometry *geometry; /* to be evaluated at `sizes` */
    const int64_t *sizes;
    void *const *arguments; /* the Args struct: 8 bytes a member */
    int argument_count;
} Call;

/* A straight run of launches, ready to go again and again. */
typedef struct Batch Batch;

struct Backend {
    const Template *const *(*templates)(int *count);

    /* Compiles, in parallel and through the cache, the units that are not yet built. A unit that does
     * not compile gets a `failure`; only a fault of the machine, such as no compiler, fails. Equal
     * sources are compiled once. What each unit is given is allocated in its entry of `arenas`. */
    void (*build)(Device *device, Unit *const *units, Arena *const *arenas, int count);

    /* A built unit's function, loaded for the life of the arena. Fails if this machine cannot run it. */
    void *(*load)(Device *device, Arena *arena, const Unit *unit, int entry);

    /* Aligned to 256 bytes. */
    void *(*allocate)(Device *device, size_t bytes, hone_error *error);
    void (*release)(Device *device, void *memory);
    bool (*write)(Device *device, void *to, const void *from, size_t bytes, hone_error *error);
    bool (*read)(Device *device, void *to, const void *from, size_t bytes, hone_error *error);
    bool (*synchronize)(Device *device, hone_error *error);

    /* Room for `count` calls, for the life of the arena. Those `at_load` make constants, which other
     * kernels read without waiting, so they must never overlap. */
    Batch *(*create_batch)(Device *device, Arena *arena, int count, bool at_load);

    /* Sets the calls, which stay valid and unchanged until the next prepare. The runner calls it again
     * whenever a pointer or size has changed, perhaps on every call, so it must be cheap. */
    bool (*prepare)(Batch *batch, const Call *calls, hone_error *error);

    /* Runs the calls in order. It allocates nothing once a batch has run a few times. */
    bool (*run)(Batch *batch, void *stream, hone_error *error);

    /* See hone_target_each_thread. */
    void (*each_thread)(Device *device, void (*function)(void *data, int thread), void *data);
};

/* See hone_target_open. The device lives as long as the arena. */
Device *cpu_open(Arena *arena, const char *architecture, int threads);
Device *cuda_open(Arena *arena, const char *architecture);

#endif
