/* Tests of the CUDA back end report themselves as skipped where they cannot run. */
#ifndef HONE_TESTS_GPU_H
#define HONE_TESTS_GPU_H

/* Skips the test in a build without the CUDA toolkit. */
void need_cuda_build(void);

/* Skips the test on a machine without a GPU. A GPU that Hone cannot open is no reason to skip. */
void need_gpu(void);

#endif
