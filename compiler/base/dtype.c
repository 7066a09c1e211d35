/* The table of element types, and their conversions. */
#include "base/dtype.h"

#include <math.h>
#include <string.h>

#include "base/float8.h"

static const struct {
    const char *name;
    int bytes;
    DType arithmetic;
    int64_t lowest, highest; /* of integer types */
} TYPES[DTYPE_COUNT] = {
    [HONE_BOOL] = {"bool", 1, HONE_BOOL, 0, 1},
    [HONE_U8] = {"u8", 1, HONE_I32, 0, UINT8_MAX},
    [HONE_I8] = {"i8", 1, HONE_I32, INT8_MIN, INT8_MAX},
    [HONE_I16] = {"i16", 2, HONE_I32, INT16_MIN, INT16_MAX},
    [HONE_I32] = {"i32", 4, HONE_I32, INT32_MIN, INT32_MAX},
    [HONE_I64] = {"i64", 8, HONE_I64, INT64_MIN, INT64_MAX},
    [HONE_F16] = {"f16", 2, HONE_F32, 0, 0},
    [HONE_BF16] = {"bf16", 2, HONE_F32, 0, 0},
    [HONE_F32] = {"f32", 4, HONE_F32, 0, 0},
    [HONE_F64] = {"f64", 8, HONE_F64, 0, 0},
    [HONE_F8_E4M3FN] = {"f8_e4m3fn", 1, HONE_F32, 0, 0},
    [HONE_F8_E5M2] = {"f8_e5m2", 1, HONE_F32, 0, 0},
    [HONE_F8_E4M3FNUZ] = {"f8_e4m3fnuz", 1, HONE_F32, 0, 0},
    [HONE_F8_E5M2FNUZ] = {"f8_e5m2fnuz", 1, HONE_F32, 0, 0},
    [HONE_F8_E8M0FNU] = {"f8_e8m0fnu", 1, HONE_F32, 0, 0},
};

const char *dtype_name(DType dtype)
{
    return TYPES[dtype].name;
}

bool dtype_from_name(const char *name, DType *dtype)
{
    for (int i = 0; i < DTYPE_COUNT; i++) {
        if (strcmp(name, TYPES[i].name) == 0) {
            *dtype = (DType)i;
            return true;
        }
    }
    return false;
}

int dtype_bytes(DType dtype)
{
    return TYPES[dtype].bytes;
}

bool dtype_is_float(DType dtype)
{
    return TYPES[dtype].arithmetic == HONE_F32 || dtype == HONE_F64;
}

bool dtype_is_half(DType dtype)
{
    return dtype == HONE_F16 || dtype == HONE_BF16;
}

bool dtype_is_float8(DType dtype)
{
    return dtype > HONE_F64;
}

DType dtype_arithmetic(DType dtype)
{
    return TYPES[dtype].arithmetic;
}

Scalar dtype_lowest(DType dtype)
{
    return dtype_is_float(dtype) ? (Scalar){.real = -INFINITY} : (Scalar){.integer = TYPES[dtype].lowest};
}

Scalar dtype_highest(DType dtype)
{
    return dtype_is_float(dtype) ? (Scalar){.real = INFINITY} : (Scalar){.integer = TYPES[dtype].highest};
}

typedef union {
    float value;
    uint32_t bits;
} FloatBits;

static float from_bf16(uint16_t bits)
{
    return (FloatBits){.bits = (uint32_t)bits << 16}.value;
}

static uint16_t to_bf16(float value)
{
    uint32_t bits = (FloatBits){value}.bits;
    return isnan(value) ? 0x7fc0 : (uint16_t)((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

static float from_f16(uint16_t bits)
{
    uint32_t shifted = (uint32_t)(bits & 0x7fff) << 13;
    bool finite = (bits & 0x7c00) != 0x7c00;
    float magnitude = finite ? (FloatBits){.bits = shifted}.value * 0x1p112F /* also right for subnormals */
                             : (FloatBits){.bits = shifted | 0x7f800000}.value;
    return bits & 0x8000 ? -magnitude : magnitude;
}

static uint16_t to_f16(float value)
{
    uint16_t sign = signbit(value) ? 0x8000 : 0;
    float magnitude = fabsf(value);
    if (!(magnitude < 65520.0F))
        return sign | (isnan(value) ? 0x7e00 : 0x7c00);
    if (magnitude < 0x1p-14F) /* adding 0.5 rounds to a multiple of 2^-24, the subnormal step */
        return sign | (uint16_t)(FloatBits){magnitude + 0.5F}.bits;
    uint32_t bits = (FloatBits){magnitude}.bits - (112U << 23);
    return sign | (uint16_t)((bits + 0xfff + (bits >> 13 & 1)) >> 13);
}

#define AS_IS(value) (value)
#define NONZERO(value) ((value) != 0)

/* type, its C type, its wide field, how it widens and how it narrows */
#define CONVERSIONS(X)                               \
    X(HONE_BOOL, uint8_t, integer, NONZERO, NONZERO) \
    X(HONE_U8, uint8_t, integer, AS_IS, AS_IS)       \
    X(HONE_I8, int8_t, integer, (int64_t), AS_IS)    \
    X(HONE_I16, int16_t, integer, AS_IS, AS_IS)      \
    X(HONE_I32, int32_t, integer, AS_IS, AS_IS)      \
    X(HONE_I64, int64_t, integer, AS_IS, AS_IS)      \
    X(HONE_F16, uint16_t, real, from_f16, to_f16)    \
    X(HONE_BF16, uint16_t, real, from_bf16, to_bf16) \
    X(HONE_F32, float, real, AS_IS, AS_IS)           \
    X(HONE_F64, double, real, AS_IS, AS_IS)

/* Elements move by memcpy, because those in a mapped file may be misaligned. */
#define LOAD_CASE(dtype, Type, field, widen, narrow)                                                 \
    case dtype:                                                                                      \
        for (int64_t i = 0; i < count; i++) {                                                        \
            Type element;                                                                            \
            memcpy(&element, (const char *)from + i * stride * (int64_t)sizeof(Type), sizeof(Type)); \
            values[i].field = widen(element);                                                        \
        }                                                                                            \
        break;
#define STORE_CASE(dtype, Type, field, widen, narrow)                                        \
    case dtype:                                                                              \
        for (int64_t i = 0; i < count; i++) {                                                \
            Type element = (Type)narrow(values[i].field);                                    \
            memcpy((char *)to + i * stride * (int64_t)sizeof(Type), &element, sizeof(Type)); \
        }                                                                                    \
        break;

void dtype_load(DType dtype, const void *from, int64_t stride, int64_t count, Scalar *values)
{
    switch (dtype) {
        CONVERSIONS(LOAD_CASE)
    default:
        for (int64_t i = 0; i < count; i++)
            values[i].real = float8_widen(dtype, ((const uint8_t *)from)[i * stride]);
    }
}

void dtype_store(DType dtype, void *to, int64_t stride, int64_t count, const Scalar *values)
{
    switch (dtype) {
        CONVERSIONS(STORE_CASE)
    default:
        for (int64_t i = 0; i < count; i++)
            ((uint8_t *)to)[i * stride] = float8_narrow(dtype, (float)values[i].real);
    }
}

Scalar scalar_cast(Scalar value, DType from, DType to)
{
    if (dtype_is_float(from) && to == HONE_BOOL)
        value.integer = value.real != 0;
    else if (dtype_is_float(from) && !dtype_is_float(to)) /* out of range, C leaves it undefined */
        value.integer = fabs(value.real) < 0x1p63 ? (int64_t)value.real : INT64_MIN;
    else if (!dtype_is_float(from) && dtype_is_float(to))
        value.real = to == HONE_F64 ? (double)value.integer : (float)value.integer;
    uint64_t element = 0;
    dtype_store(to, &element, 1, 1, &value);
    dtype_load(to, &element, 1, 1, &value);
    return value;
}
