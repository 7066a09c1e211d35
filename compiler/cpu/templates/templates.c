/* The list of the CPU's templates. */
#include "cpu/templates/templates.h"

const Template *const *cpu_templates(int *count)
{
    *count = 0;
    return NULL;
}
