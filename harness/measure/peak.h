/* The two roofs of a target's roofline: arithmetic and memory bandwidth.
 *
 * A CPU is measured on the target's threads, for some 30 ms (arithmetic) or 100 ms (memory), so keep
 * the answers and ask while nothing else runs. A GPU's roofs follow from its attributes. Each is NaN
 * where unknown. */
#ifndef HONE_MEASURE_PEAK_H
#define HONE_MEASURE_PEAK_H

#include "hone.h"

/* FLOP/s of multiply-adds, given hone_facts' `precision` and `tf32`. */
double peak_flops(hone_target *target, hone_dtype precision, bool tf32);

/* Bytes a second to and from main memory, reads and writes together. */
double peak_bandwidth(hone_target *target);

#endif
