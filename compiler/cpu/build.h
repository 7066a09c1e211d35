/* Turning units into libraries, through the cache and in parallel. */
#ifndef HONE_CPU_BUILD_H
#define HONE_CPU_BUILD_H

#include "codegen/unit.h"
#include "cpu/toolchain.h"

typedef struct {
    const Cache *cache;
    Toolchain toolchain;
    int cores; /* how many compilers may run at once */
} CpuBuilder;

/* As Backend's `build`. A unit's `binary` is its Library. */
void cpu_build(const CpuBuilder *builder, Unit *const *units, Arena *const *arenas, int count);

#endif
