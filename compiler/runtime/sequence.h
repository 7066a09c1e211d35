/* A straight run of launches, loaded on a device, and the device memory that such runs work in. */
#ifndef HONE_RUNTIME_SEQUENCE_H
#define HONE_RUNTIME_SEQUENCE_H

#include "runtime/program.h"

/* Device memory that grows on demand, and is released with the arena that it was made in. */
typedef struct {
    Device *device;
    char *data;
    size_t bytes;
} Block;

Block *block_create(Arena *arena, Device *device);

/* Afterwards `data` is not NULL. Growing loses the contents. */
bool block_reserve(Block *block, size_t bytes, hone_error *error);

typedef struct {
    const Backend *backend;
    const Launch *const *launches;
    int count;
    Batch *batch;
    Call *calls;
    const int **buffers; /* by launch and pointer: a buffer's number, or -1 */
    bool prepared;       /* clear it when an address or size changes */
} Sequence;

/* `loaded` remembers the functions that sequences in this arena have loaded. `sizes` is read anew whenever
 * the sequence is prepared. */
Sequence sequence_create(Arena *arena, Device *device, const Program *program, Map *loaded,
                         const Launch *const *launches, int count, const int64_t *sizes);

/* `addresses` is by buffer number. */
bool sequence_run(Sequence *sequence, void *const *addresses, void *stream, hone_error *error);

#endif
