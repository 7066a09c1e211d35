/* A Program: the launches that run once at load, those of each call, and the buffers between them. */
#ifndef HONE_RUNTIME_PROGRAM_H
#define HONE_RUNTIME_PROGRAM_H

#include "codegen/generate.h"
#include "runtime/interface.h"

typedef enum {
    BUFFER_INPUT,
    BUFFER_OUTPUT,
    BUFFER_CONSTANT,  /* a weight, or made at load, and read in each call */
    BUFFER_SETUP,     /* the same, but needed only during the load */
    BUFFER_TEMPORARY, /* made and used within a call */
} BufferRole;

typedef struct Buffer {
    const Stage *stage;
    BufferRole role;
    int number; /* its place among the program's buffers */
    int port;   /* of an input or output */
    Sym bytes;
    int first, last;                 /* the steps that a temporary must last through */
    const struct Buffer *overwrites; /* the temporary whose memory it takes over, if any */
} Buffer;

typedef LIST(const Launch *) StepList;
typedef LIST(Buffer *) BufferList;

typedef struct {
    Interface interface;
    StageList inputs, outputs;
    StepList setup, steps;
    LIST(Check) checks; /* in order */
    LIST(Unit *) units;
    BufferList buffers; /* by first use */
    Map buffer_of;
} Program;

/* Gives a program, whose interface and checks are set, the generator's launches and units. */
void program_assemble(Arena *arena, Program *program, const Generator *generator);

const Buffer *program_buffer(const Program *program, const Stage *stage);

static inline const Branch *launch_branch(const Launch *launch)
{
    return kernel_last(launch->site->kernel)->branch;
}

static inline bool buffer_is_of(const Buffer *buffer, BufferRole role, int epoch)
{
    return buffer->role == role && sym_epoch(buffer->bytes) == epoch;
}

void program_print(Text *text, const Program *program);

/* Gives offsets in one block to the buffers of one role whose sizes become known in one epoch, and returns
 * its size. Temporaries that are never
 * live together may share memory. `offsets`, by buffer number, and `live` have room for every buffer; NULL
 * `sizes` stands for the hints. It neither allocates nor fails. */
int64_t program_place(const Program *program, BufferRole role, int epoch, const int64_t *sizes,
                      int64_t *offsets, int *live);

#endif
