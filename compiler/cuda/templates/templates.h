/* The CUDA templates. */
#ifndef HONE_CUDA_TEMPLATES_H
#define HONE_CUDA_TEMPLATES_H

#include "codegen/template.h"

extern const Template CUDA_ATTENTION, CUDA_DEPTHWISE, CUDA_GEMM, CUDA_HALO, CUDA_PATCH, CUDA_SKINNY;

const Template *const *cuda_templates(int *count);

#endif
