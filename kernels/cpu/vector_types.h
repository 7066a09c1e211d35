/* Part of vector.h: types, index arithmetic, and the words that each architecture builds on. */

#define INLINE static inline __attribute__((always_inline))
#define ALIGNED(bytes) __attribute__((aligned(bytes)))
#define INF __builtin_inff()
#define NOT_A_NUMBER __builtin_nanf("")

/* A loop with a constant count, unrolled so that the arrays it indexes can live in registers. */
#ifdef __clang__
#define UNROLLED(i, count) _Pragma("unroll") for (int i = 0; i < (count); i++)
#else
#define UNROLLED(i, count) _Pragma("GCC unroll 128") for (int i = 0; i < (count); i++)
#endif

typedef unsigned char b8, u8;
typedef signed char i8;
typedef short i16;
typedef unsigned short f16, bf16; /* their bits */
typedef int i32;
typedef unsigned u32;
typedef long long i64, idx;
typedef unsigned long long u64;
typedef float f32;
typedef double f64;

#define VECTOR_OF(Element) __attribute__((vector_size(LANES * sizeof(Element))))
typedef i32 vb8 VECTOR_OF(i32), vi32 VECTOR_OF(i32);
typedef u32 vu32 VECTOR_OF(u32);
typedef f32 vf32 VECTOR_OF(f32);
typedef i64 vi64 VECTOR_OF(i64);
typedef u64 vu64 VECTOR_OF(u64);
typedef f64 vf64 VECTOR_OF(f64);

/* A vector's elements as they lie in memory, by their width. */
typedef char Bits8 VECTOR_OF(char);
typedef short Bits16 VECTOR_OF(short);
typedef vi32 Bits32;
typedef vi64 Bits64;

#define CONVERT_LANES(Element, bits) __builtin_convertvector((Element VECTOR_OF(Element))(bits), vi32)

/* 64-bit lanes fill two registers. GCC splits their arithmetic well, but would compare them and move
 * them lane by lane, so such words work on the halves. */
typedef i64 HalfI64 VECTOR_OF(i32);
typedef f64 HalfF64 VECTOR_OF(f32);
typedef union {
    vi64 whole_i64;
    vf64 whole_f64;
    HalfI64 half_i64[2];
    HalfF64 half_f64[2];
} Wide;

/* A set of lanes: bit i stands for lane i. */
typedef unsigned LaneSet;
#define ALL_LANES ((1U << LANES) - 1)

/* In the encoding of x86's rounding instructions. */
typedef enum { TO_NEAREST, DOWNWARD, UPWARD, TOWARD_ZERO } Rounding;

float fmaf(float a, float b, float c);

INLINE idx min_idx(idx a, idx b)
{
    return a < b ? a : b;
}

INLINE idx max_idx(idx a, idx b)
{
    return a > b ? a : b;
}

INLINE idx quotient(idx a, idx b)
{
    return (idx)((u64)a / (u64)b);
}

INLINE idx modulo(idx a, idx b)
{
    return (idx)((u64)a % (u64)b);
}

INLINE idx floor_mod(idx a, idx b)
{
    if (b == 0 || b == -1)
        return 0;
    idx rest = a % b;
    return rest != 0 && (rest ^ b) < 0 ? rest + b : rest;
}

INLINE idx floor_div(idx a, idx b)
{
    if (b == 0 || b == -1)
        return (idx)((u64)a * (u64)b);
    return a / b - (a % b != 0 && (a ^ b) < 0);
}

INLINE vi32 lane_numbers(void)
{
#if LANES == 16
    return (vi32){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
#elif LANES == 8
    return (vi32){0, 1, 2, 3, 4, 5, 6, 7};
#else
    return (vi32){0, 1, 2, 3};
#endif
}

/* Subtracting 0, unlike adding it, keeps the sign of a zero, so it compiles to nothing. */
#define DEFINE_SPLAT(C)            \
    INLINE v##C splat_##C(C value) \
    {                              \
        return value - (v##C){0};  \
    }
DEFINE_SPLAT(i32)
DEFINE_SPLAT(f32)

INLINE vb8 splat_b8(i64 value)
{
    return splat_i32(value ? -1 : 0);
}

#define DEFINE_WIDE_SPLAT(C, Half)                         \
    INLINE v##C splat_##C(C value)                         \
    {                                                      \
        Half half = value - (Half){0};                     \
        return (Wide){.half_##C = {half, half}}.whole_##C; \
    }
DEFINE_WIDE_SPLAT(i64, HalfI64)
DEFINE_WIDE_SPLAT(f64, HalfF64)

/* After a comparison, compilers turn this into a blend, or work under a mask register. */
INLINE vi32 select_i32(vb8 condition, vi32 a, vi32 b)
{
    return (condition & a) | (~condition & b);
}

INLINE vf32 select_f32(vb8 condition, vf32 a, vf32 b)
{
    return (vf32)select_i32(condition, (vi32)a, (vi32)b);
}

/* load_some and store_some for elements that the architecture has no masked access to. */
#define DEFINE_ACCESS_BY_LANE(width)                                               \
    INLINE Bits##width load_some_##width(const void *from, LaneSet lanes)          \
    {                                                                              \
        Bits##width v = {0};                                                       \
        for (; lanes; lanes &= lanes - 1) {                                        \
            idx at = __builtin_ctz(lanes) * (width / 8);                           \
            __builtin_memcpy((char *)&v + at, (const char *)from + at, width / 8); \
        }                                                                          \
        return v;                                                                  \
    }                                                                              \
    INLINE void store_some_##width(void *to, Bits##width v, LaneSet lanes)         \
    {                                                                              \
        for (; lanes; lanes &= lanes - 1) {                                        \
            idx at = __builtin_ctz(lanes) * (width / 8);                           \
            __builtin_memcpy((char *)to + at, (const char *)&v + at, width / 8);   \
        }                                                                          \
    }

/* scale_f32 without a scaling instruction. It takes two steps, since 2^n itself may be out of range.
 * Lanes that vanish are cleared first, because a multiplication that underflows is slow. */
INLINE vf32 scale_by_halves(vf32 a, vf32 n)
{
    vu32 kept = (vu32) ~(n < -150.0f);
    vi32 whole = __builtin_convertvector(n, vi32);
    vu32 first = (vu32)(whole >> 1), second = (vu32)whole - first;
    return (vf32)(((vu32)a + (first << 23)) & kept) * (vf32)((second + 127) << 23 & kept);
}
