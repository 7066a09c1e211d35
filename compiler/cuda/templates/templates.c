/* See templates.h. */
#include "cuda/templates/templates.h"

const Template *const *cuda_templates(int *count)
{
    static const Template *const TEMPLATES[] = {&CUDA_ATTENTION, &CUDA_DEPTHWISE, &CUDA_GEMM,
                                                &CUDA_HALO,      &CUDA_PATCH,     &CUDA_SKINNY};
    *count = COUNT_OF(TEMPLATES);
    return TEMPLATES;
}
