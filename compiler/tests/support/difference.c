/* See difference.h. */
#include "support/difference.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

Scalar tensor_element(const Tensor *tensor, int64_t index)
{
    Scalar value;
    dtype_load(tensor->dtype, (char *)tensor->data + index * dtype_bytes(tensor->dtype), 1, 1, &value);
    return value;
}

const char *tensor_difference(Arena *arena, const Tensor *got, const Tensor *wanted, double tolerance)
{
    if (got->dtype != wanted->dtype || got->rank != wanted->rank ||
        memcmp(got->sizes, wanted->sizes, (size_t)got->rank * sizeof *got->sizes) != 0)
        return "the types or sizes differ";
    for (int64_t i = 0, count = tensor_count(got); i < count; i++) {
        Scalar a = tensor_element(got, i), b = tensor_element(wanted, i);
        if (a.integer == b.integer)
            continue;
        if (!dtype_is_float(got->dtype))
            return arena_printf(arena, "element %" PRId64 " is %" PRId64 ", not %" PRId64, i, a.integer,
                                b.integer);
        if (!(isnan(a.real) && isnan(b.real)) && !(fabs(a.real - b.real) <= tolerance))
            return arena_printf(arena, "element %" PRId64 " is %.17g, not %.17g", i, a.real, b.real);
    }
    return NULL;
}
