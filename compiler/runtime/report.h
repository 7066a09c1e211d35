/* What a compiled program says of itself. */
#ifndef HONE_RUNTIME_REPORT_H
#define HONE_RUNTIME_REPORT_H

#include "runtime/compile.h"

/* The program must have been built. */
hone_facts report_facts(Arena *arena, const Compiled *compiled);

void report_loops(Text *text, const Compiled *compiled);
void report_fusion(Text *text, const Compiled *compiled);
void report_source(Text *text, const Compiled *compiled);

/* Coarsens the facts' precision to `dtype`, if that is a coarser floating-point type. */
void report_precision(hone_facts *facts, DType dtype);

#endif
