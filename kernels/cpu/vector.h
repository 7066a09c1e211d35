/* The vector vocabulary on a CPU; docs/templates.md defines each word.
 *
 * The compiler's flags choose the architecture. Its header supplies the few operations that GCC's
 * vector extensions cannot express, and everything else is written once over those. No system header
 * is included, because parsing one would take longer than compiling most kernels. */
#ifndef HONE_CPU_VECTOR_H
#define HONE_CPU_VECTOR_H

#if defined(__AVX512F__) && defined(__AVX512BW__) && defined(__AVX512DQ__) && defined(__AVX512VL__)
#define LANES 16
#elif defined(__AVX2__) && defined(__FMA__) && defined(__F16C__)
#define LANES 8
#else
#define LANES 4
#endif

#include "cpu/vector_types.h"

#if LANES == 16
#include "cpu/vector_avx512.h"
#elif LANES == 8
#include "cpu/vector_avx2.h"
#else
#include "cpu/vector_portable.h"
#endif

#include "cpu/vector_arithmetic.h"
#include "cpu/vector_math.h"
#include "cpu/vector_memory.h"

#endif
