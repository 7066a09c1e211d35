/* The list of the CPU's templates. */
#include "cpu/templates/templates.h"

const Template *const *cpu_templates(int *count)
{
    static const Template *const TEMPLATES[] = {&CPU_MATMUL,   &CPU_CONVOLUTION,  &CPU_DEPTHWISE,
                                                &CPU_WINOGRAD, &CPU_WINOGRAD_FLY, &CPU_ATTENTION};
    *count = COUNT_OF(TEMPLATES);
    return TEMPLATES;
}
