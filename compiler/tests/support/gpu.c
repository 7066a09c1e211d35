/* See gpu.h. */
#include "support/gpu.h"

#include <criterion/criterion.h>

#ifdef HONE_WITH_CUDA

#include <cuda_runtime_api.h>

void need_cuda_build(void)
{
}

void need_gpu(void)
{
    int count = 0;
    if (cudaGetDeviceCount(&count) != cudaSuccess || count == 0)
        cr_skip_test("needs a GPU");
}

#else

void need_cuda_build(void)
{
    cr_skip_test("needs the CUDA toolkit");
}

void need_gpu(void)
{
    need_cuda_build();
}

#endif
