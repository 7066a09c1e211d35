/* The measurements behind peak.h for a CPU target. */
#ifndef HONE_MEASURE_PEAK_CPU_H
#define HONE_MEASURE_PEAK_CPU_H

#include "hone.h"

double peak_cpu_flops(hone_target *target, hone_dtype precision);
double peak_cpu_bandwidth(hone_target *target);

#endif
