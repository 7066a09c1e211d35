/* A unit's text while it is written, and the arguments that the text has come to use.
 *
 * Pointers and sizes are numbered as they are first mentioned, so equal kernels give equal source. */
#ifndef HONE_CODEGEN_SOURCE_H
#define HONE_CODEGEN_SOURCE_H

#include "codegen/machine.h"
#include "loops/loops.h"

typedef struct {
    const Stage *stage;
    const char *name;
    bool written;
} Pointer;

typedef struct {
    Arena *arena;
    const Machine *machine;
    ExprPool *pool;
    Text body;
    LIST(Pointer) pointers;
    LIST(int) sizes;   /* the numbers of the size symbols */
    int64_t magnitude; /* the largest that any index may reach */
} Source;

static inline bool source_is_cuda(const Source *source)
{
    return source->machine->info.device == HONE_CUDA;
}

/* A stage's place among the pointers. `name` may be NULL, and counts only at the first mention. */
int source_pointer(Source *source, const Stage *stage, bool written, const char *name);

/* The expression for a size symbol. */
const char *source_size(Source *source, Sym size);

void source_note_index(Source *source, Sym index);

/* What comes first in the file: the vector vocabulary, and the argument struct under this name. */
const char *source_header(const Source *source, const char *struct_name);

/* Digits that tell this unit's names from any other's. */
const char *source_tag(const Source *source, const char *salt);

#endif
