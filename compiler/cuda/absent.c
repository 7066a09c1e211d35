/* The CUDA back end of a build without the toolkit. */
#include "codegen/backend.h"

Device *cuda_open(Arena *arena, const char *architecture)
{
    (void)arena;
    (void)architecture;
    fail("this build of Hone has no CUDA: install the CUDA toolkit, 12.8 or later, and build again");
}
