/* Stands for a program from benchmark_kernel, so that clang-tidy can read kernels/cpu/standalone.h. */
#include "cpu/vector.h"

void kernel(const void *args, idx first, idx end, void *scratch);

#define LAUNCH_FUNCTION kernel
#define LAUNCH_NAME "kernel"
#define LAUNCH_ARGUMENTS 256
#define LAUNCH_POINTERS 1
#define LAUNCH_TASKS 1
#define LAUNCH_SCRATCH 0
#include "cpu/standalone.h"
