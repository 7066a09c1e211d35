/* Loading and launching CUDA kernels: Backend's functions of the same names. */
#ifndef HONE_CUDA_LAUNCH_H
#define HONE_CUDA_LAUNCH_H

#include "codegen/backend.h"

void *cuda_load(Device *device, Arena *arena, const Unit *unit, int entry);
Batch *cuda_create_batch(Device *device, Arena *arena, int count, bool at_load);
bool cuda_prepare(Batch *batch, const Call *calls, hone_error *error);
bool cuda_run(Batch *batch, void *stream, hone_error *error);

#endif
