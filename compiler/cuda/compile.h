/* Compiling CUDA units with NVRTC. None of it needs a GPU or a driver. */
#ifndef HONE_CUDA_COMPILE_H
#define HONE_CUDA_COMPILE_H

#include "codegen/unit.h"

typedef struct CudaCompiler CudaCompiler;

/* Loads NVRTC. Fails if it is missing or does not know the compute capability. */
CudaCompiler *cuda_compiler_open(Arena *arena, const char *architecture, int capability);

/* Its name and version. */
const char *cuda_compiler_name(const CudaCompiler *compiler);

/* See Backend's `build`. A unit's `binary` is its cubin. */
void cuda_compiler_build(const CudaCompiler *compiler, Unit *const *units, Arena *const *arenas, int count);

#endif
