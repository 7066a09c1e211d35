/* A zip file whose entries lie under one root folder, as PyTorch writes them. */
#ifndef HONE_IMPORT_ARCHIVE_H
#define HONE_IMPORT_ARCHIVE_H

#include "base/files.h"

typedef struct Archive Archive;

/* NULL if the bytes are not a whole zip file. They must live as long as the arena. */
Archive *archive_open(Arena *arena, Bytes file);

/* Names are relative to the root folder. */
bool archive_has(Archive *archive, const char *name);

/* An entry's bytes, checked against its CRC and aligned for any element type. They point into the file
 * unless another tool compressed or moved them. */
Bytes archive_read(Archive *archive, const char *name);

#endif
