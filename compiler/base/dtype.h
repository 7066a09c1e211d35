/* Element types, and conversion between memory and the two wide forms, double and int64_t. */
#ifndef HONE_BASE_DTYPE_H
#define HONE_BASE_DTYPE_H

#include "hone.h"

typedef hone_dtype DType;
/* Kernels know all but the float8 types, which come last. */
enum { KERNEL_DTYPE_COUNT = HONE_F64 + 1, DTYPE_COUNT = HONE_F8_E8M0FNU + 1 };

/* One element: `real` for floating-point types, `integer` for the others (0 or 1 for bool). */
typedef union {
    double real;
    int64_t integer;
} Scalar;

const char *dtype_name(DType dtype); /* bool, u8, i8, i16, i32, i64, f16, bf16, f32, f64, f8_e5m2, ... */
bool dtype_from_name(const char *name, DType *dtype);
int dtype_bytes(DType dtype);
bool dtype_is_float(DType dtype);
bool dtype_is_half(DType dtype);
bool dtype_is_float8(DType dtype);

/* The type that arithmetic on `dtype` is done in: f32 for half types, i32 for narrow integers. */
DType dtype_arithmetic(DType dtype);

/* The extremes of a type; infinities for floating point. */
Scalar dtype_lowest(DType dtype);
Scalar dtype_highest(DType dtype);

/* Reads or writes `count` elements that lie `stride` elements apart. Writing rounds or wraps. */
void dtype_load(DType dtype, const void *from, int64_t stride, int64_t count, Scalar *values);
void dtype_store(DType dtype, void *to, int64_t stride, int64_t count, const Scalar *values);

/* Converts as PyTorch's `to` does. With equal types it rounds or wraps the value into the type. */
Scalar scalar_cast(Scalar value, DType from, DType to);

#endif
