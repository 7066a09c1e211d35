/* The templates for scans, scatters and sorts. */
#ifndef HONE_CODEGEN_ORDERED_H
#define HONE_CODEGEN_ORDERED_H

#include "codegen/template.h"

/* The one for the problem's op and device. It always applies. */
const Template *ordered_template(const Problem *problem);

#endif
