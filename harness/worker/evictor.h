/* Empties a target's caches of a program's data, by filling them with its own. */
#ifndef HONE_WORKER_EVICTOR_H
#define HONE_WORKER_EVICTOR_H

#include "common/common.h"

/* It lasts as long as the process. */
typedef struct {
    hone_target *target;
    char *memory; /* of the target, and twice the size of its last cache */
    size_t bytes;
} Evictor;

Evictor *evictor_create(hone_target *target, hone_error *error);

/* For a CPU. Each thread takes a share, so that private caches are emptied too. */
void evictor_sweep(Evictor *evictor);

#endif
