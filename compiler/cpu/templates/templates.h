/* The CPU's templates: hand-written products in kernels/cpu/, each with a descriptor in this folder. */
#ifndef HONE_CPU_TEMPLATES_TEMPLATES_H
#define HONE_CPU_TEMPLATES_TEMPLATES_H

#include "codegen/template.h"

const Template *const *cpu_templates(int *count);

#endif
