/* The safetensors format: a JSON header, then dense row-major tensors. */
#ifndef HONE_IMPORT_SAFETENSORS_H
#define HONE_IMPORT_SAFETENSORS_H

#include "base/arena.h"

/* The tensors live as long as the arena, are read-only, and are aligned to their element size. */
const hone_named_tensor *safetensors_read(Arena *arena, const char *path, int *count);

void safetensors_write(Arena *arena, const char *path, const hone_named_tensor *tensors, int count);

#endif
