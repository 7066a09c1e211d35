/* The CPU's templates: hand-written products in kernels/cpu/, each with a descriptor in this folder. */
#ifndef HONE_CPU_TEMPLATES_TEMPLATES_H
#define HONE_CPU_TEMPLATES_TEMPLATES_H

#include "codegen/template.h"

extern const Template CPU_MATMUL, CPU_CONVOLUTION, CPU_DEPTHWISE, CPU_WINOGRAD, CPU_WINOGRAD_FLY,
    CPU_ATTENTION;

const Template *const *cpu_templates(int *count);

#endif
