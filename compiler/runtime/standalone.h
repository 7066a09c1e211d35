/* The option benchmark_kernel: each launch of a call as a program that needs no other file. */
#ifndef HONE_RUNTIME_STANDALONE_H
#define HONE_RUNTIME_STANDALONE_H

#include "runtime/compile.h"

/* One listing, in which the macro LAUNCH chooses the program. */
void standalone_print(Text *text, const Compiled *compiled);

#endif
