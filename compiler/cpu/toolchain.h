/* The system's C compiler: $HONE_CC, else cc, else the one that built this library. GCC or Clang. */
#ifndef HONE_CPU_TOOLCHAIN_H
#define HONE_CPU_TOOLCHAIN_H

#include "codegen/cache.h"
#include "cpu/processor.h"

typedef LIST(const char *) Words;

typedef struct {
    const char *program;
    const char *version; /* its first line, for people */
    Words flags;
    const char *identity; /* a digest of all that shapes a binary, but its source */
} Toolchain;

/* Fails if there is no compiler. It starts a process only for one that the cache does not know. */
Toolchain toolchain_find(Arena *arena, const Cache *cache, const Architecture *architecture, bool bf16_dot);

/* A private temporary folder that holds the files of kernels/cpu. It goes with the arena. */
const char *toolchain_create_workspace(Arena *arena);

typedef struct {
    const char *failure;  /* the compiler's complaint, or NULL */
    const char *assembly; /* with the compiler's comments */
    Bytes image;          /* the shared object made from that assembly */
} Compiled;

/* `number` keeps apart the files of compilations that share a workspace. */
Compiled toolchain_compile(const Toolchain *toolchain, Arena *arena, const char *workspace, int number,
                           const char *source);

#endif
