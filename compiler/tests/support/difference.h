/* Comparing dense tensors in tests. */
#ifndef HONE_TESTS_DIFFERENCE_H
#define HONE_TESTS_DIFFERENCE_H

#include "base/tensor.h"

/* The tolerance under which even the signs of zeros must agree. */
#define SAME_BITS (-1.0)

/* Describes the first difference in type, sizes or values; NULL if there is none. Finite values may
 * differ by `tolerance`. NaN matches NaN and nothing else. */
const char *tensor_difference(Arena *arena, const Tensor *got, const Tensor *wanted, double tolerance);

/* Element `index` in row-major order. */
Scalar tensor_element(const Tensor *tensor, int64_t index);

#endif
