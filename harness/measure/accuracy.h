/* How far outputs are from the float64 oracle's, and how far they may be. */
#ifndef HONE_MEASURE_ACCURACY_H
#define HONE_MEASURE_ACCURACY_H

#include "common/common.h"

/* Each is the largest over the outputs, and never NaN. Both are infinite if an element is NaN or
 * infinite where the oracle's is not, or the reverse.
 *
 * For integers and booleans they are the share of elements that differ, and 1 if any does. */
typedef struct {
    double overall; /* the L2 norm of the difference, over that of the oracle's output */
    double worst;   /* an element's difference, over its own size plus the output's root mean square */
} Accuracy;

/* An overall error above this is not a matter of rounding in the last places. */
static const double GROSS_ERROR = 0.1;

/* Tensors are in host memory, and `exact` is as hone_program_exact gives it. */
Accuracy accuracy_measure(const hone_tensor *outputs, const hone_tensor *exact, int count);

/* For hone_facts' `precision` and `tf32`. */
Accuracy accuracy_tolerance(hone_dtype precision, bool tf32);

Accuracy accuracy_looser(Accuracy a, Accuracy b);
bool accuracy_is_within(Accuracy accuracy, Accuracy tolerance);

/* Fills an output with values that fail in every element, so that one left unwritten is caught. */
void accuracy_poison(const hone_tensor *output, const hone_tensor *exact);

#endif
