/* The vector vocabulary of docs/templates.md, for one CUDA thread's 1, 2, 4 or 8 lanes.
 *
 * It includes nothing, and is nearly all function templates, so that a unit pays only for the words
 * that it uses. Every loop is unrolled, which keeps vectors in registers. */
#ifndef HONE_CUDA_VECTOR_CUH
#define HONE_CUDA_VECTOR_CUH

#define INLINE static __device__ __forceinline__
#define UNROLLED(i, n) _Pragma("unroll") for (int i = 0; i < (n); i++)
#define INF __int_as_float(0x7f800000)
#define NOT_A_NUMBER __int_as_float(0x7fc00000)

typedef unsigned char b8, u8;
typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long long i64;
typedef unsigned short f16, bf16; /* their bits */
typedef float f32;
typedef double f64;
typedef unsigned u32;
typedef unsigned long long u64;

/* A TMA descriptor, as a kernel receives it. */
struct alignas(64) TensorMap {
    u64 opaque[16];
};

INLINE void wait_for_inputs()
{
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait; griddepcontrol.launch_dependents;" ::: "memory");
#endif
}

/* ---- Indices ---- */

#ifdef NARROW_INDEX
typedef i32 idx;
typedef u32 unsigned_idx;
#else
typedef i64 idx;
typedef u64 unsigned_idx;
#endif

INLINE idx floor_div(idx a, idx b)
{
    return b == 0 ? 0 : a / b - (a % b != 0 && (a < 0) != (b < 0));
}

INLINE idx floor_mod(idx a, idx b)
{
    return b == 0 ? 0 : a - floor_div(a, b) * b;
}

INLINE idx quotient(idx a, idx b)
{
    return (unsigned_idx)a / (unsigned_idx)b;
}

INLINE idx modulo(idx a, idx b)
{
    return (unsigned_idx)a % (unsigned_idx)b;
}

INLINE idx min_idx(idx a, idx b)
{
    return a < b ? a : b;
}

INLINE idx max_idx(idx a, idx b)
{
    return a > b ? a : b;
}

/* ---- Vectors ---- */

template <class Lane, int W> struct Vector {
    Lane lanes[W];

    __device__ __forceinline__ Lane &operator[](int lane)
    {
        return lanes[lane];
    }

    __device__ __forceinline__ const Lane &operator[](int lane) const
    {
        return lanes[lane];
    }
};

template <int W> using vb8 = Vector<i32, W>;
template <int W> using vi32 = Vector<i32, W>;
template <int W> using vi64 = Vector<i64, W>;
template <int W> using vf32 = Vector<f32, W>;
template <int W> using vf64 = Vector<f64, W>;

/* Defines a function whose result, of class C, has `value` in each lane `i`. */
#define LANEWISE(C, signature, value)         \
    template <int W> INLINE v##C<W> signature \
    {                                         \
        v##C<W> result;                       \
        UNROLLED (i, W)                       \
            result[i] = value;                \
        return result;                        \
    }
#define UNARY(op, C, value) LANEWISE(C, op##_##C(v##C<W> a), value)
#define BINARY(op, C, value) LANEWISE(C, op##_##C(v##C<W> a, v##C<W> b), value)
#define COMPARISON(op, C, holds) LANEWISE(b8, op##_##C(v##C<W> a, v##C<W> b), (holds) ? -1 : 0)

LANEWISE(b8, lanes_between(idx first, idx end), first <= i && i < end ? -1 : 0)

/* ---- Half types. One instruction rounds two values. ---- */

INLINE f32 widen_f16(f16 bits)
{
    f32 value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
}

INLINE f32 widen_bf16(bf16 bits)
{
    return __uint_as_float((u32)bits << 16);
}

#define HALF_TYPE(T)                                                               \
    INLINE u32 pack_##T(f32 low, f32 high)                                         \
    {                                                                              \
        u32 pair;                                                                  \
        asm("cvt.rn." #T "x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(low), "f"(high)); \
        return pair;                                                               \
    }                                                                              \
    LANEWISE(f32, narrow_##T(vf32<W> a), widen_##T(pack_##T(a[i & ~1], a[(i | 1) % W]) >> i % 2 * 16))
HALF_TYPE(f16)
HALF_TYPE(bf16)

LANEWISE(i32, narrow_u8(vi32<W> a), (u8)a[i])
LANEWISE(i32, narrow_i8(vi32<W> a), (i8)a[i])
LANEWISE(i32, narrow_i16(vi32<W> a), (i16)a[i])

/* ---- Memory ---- */

/* The type of the widest access that suits so many aligned bytes. */
template <int BYTES> struct Access {
    typedef uint4 Type;
};
template <> struct Access<8> {
    typedef uint2 Type;
};
template <> struct Access<4> {
    typedef u32 Type;
};
template <> struct Access<2> {
    typedef unsigned short Type;
};
template <> struct Access<1> {
    typedef u8 Type;
};

/* A vector as it lies in aligned memory. */
template <class T, int W> union Stored {
    typedef typename Access<sizeof(T) * W>::Type Piece;
    enum { PIECES = sizeof(T) * W / sizeof(Piece) };
    Piece pieces[PIECES];
    T elements[W];
    u32 words[(sizeof(T) * W + 3) / 4];

    __device__ __forceinline__ void load(const T *p)
    {
        UNROLLED (i, PIECES)
            pieces[i] = ((const Piece *)p)[i];
    }

    __device__ __forceinline__ void store(T *p) const
    {
        UNROLLED (i, PIECES)
            ((Piece *)p)[i] = pieces[i];
    }
};

/* Ways to fill `stored` from the vector `v`. */
#define ENCODE_EACH(T) \
    UNROLLED (i, W)    \
    write_##T(&stored.elements[i], v[i])
#define ENCODE_PAIRS(T)       \
    UNROLLED (i, (W + 1) / 2) \
    stored.words[i] = pack_##T(v[2 * i], v[(2 * i + 1) % W])

/* `decoded` is the lane for the element `*p`, and `encoded` the element for the lane `x`. */
#define STORAGE_TYPE(T, C, Lane, decoded, encoded, ENCODE)                        \
    INLINE Lane read_##T(const T *p)                                              \
    {                                                                             \
        return decoded;                                                           \
    }                                                                             \
    INLINE void write_##T(T *p, Lane x)                                           \
    {                                                                             \
        *p = (T)(encoded);                                                        \
    }                                                                             \
    LANEWISE(C, load_##T(const T *p, int count), i < count ? read_##T(p + i) : 0) \
    LANEWISE(C, load_between_##T(const T *p, idx first, idx end),                 \
             first <= i && i < end ? read_##T(p + i) : 0)                         \
    template <int W> INLINE void store_##T(T *p, v##C<W> v, int count)            \
    {                                                                             \
        UNROLLED (i, W)                                                           \
            if (i < count)                                                        \
                write_##T(p + i, v[i]);                                           \
    }                                                                             \
    template <int W> INLINE v##C<W> load_aligned_##T(const T *p, int count)       \
    {                                                                             \
        if (count < W)                                                            \
            return load_##T<W>(p, count);                                         \
        Stored<T, W> stored;                                                      \
        stored.load(p);                                                           \
        return load_##T<W>(stored.elements, W);                                   \
    }                                                                             \
    template <int W> INLINE void store_aligned_##T(T *p, v##C<W> v, int count)    \
    {                                                                             \
        if (count < W)                                                            \
            return store_##T(p, v, count);                                        \
        Stored<T, W> stored;                                                      \
        ENCODE(T);                                                                \
        stored.store(p);                                                          \
    }
STORAGE_TYPE(b8, b8, i32, *p ? -1 : 0, x != 0, ENCODE_EACH)
STORAGE_TYPE(u8, i32, i32, *p, x, ENCODE_EACH)
STORAGE_TYPE(i8, i32, i32, *p, x, ENCODE_EACH)
STORAGE_TYPE(i16, i32, i32, *p, x, ENCODE_EACH)
STORAGE_TYPE(i32, i32, i32, *p, x, ENCODE_EACH)
STORAGE_TYPE(i64, i64, i64, *p, x, ENCODE_EACH)
STORAGE_TYPE(f16, f32, f32, widen_f16(*p), pack_f16(x, 0), ENCODE_PAIRS)
STORAGE_TYPE(bf16, f32, f32, widen_bf16(*p), pack_bf16(x, 0), ENCODE_PAIRS)
STORAGE_TYPE(f32, f32, f32, *p, x, ENCODE_EACH)
STORAGE_TYPE(f64, f64, f64, *p, x, ENCODE_EACH)

/* ---- Every class ---- */

#define ANY_CLASS(C)                                                                               \
    LANEWISE(C, select_##C(vb8<W> holds, v##C<W> a, v##C<W> b), holds[i] ? a[i] : b[i])            \
    LANEWISE(C, swap_##C(v##C<W> a, int distance), a[(i ^ distance) % W])                          \
    LANEWISE(C, shuffle_##C(v##C<W> a, int distance), __shfl_xor_sync(0xffffffff, a[i], distance)) \
    COMPARISON(eq, C, a[i] == b[i])                                                                \
    COMPARISON(ne, C, a[i] != b[i])

/* C++ takes these ops' bare names for operators, so they cannot be macro arguments. */
#define BITWISE_CLASS(C)                                    \
    LANEWISE(C, not_##C(v##C<W> a), ~a[i])                  \
    LANEWISE(C, and_##C(v##C<W> a, v##C<W> b), a[i] & b[i]) \
    LANEWISE(C, or_##C(v##C<W> a, v##C<W> b), a[i] | b[i])  \
    LANEWISE(C, xor_##C(v##C<W> a, v##C<W> b), a[i] ^ b[i])

#define CAST(C, D) LANEWISE(D, cast_##C##_to_##D(v##C<W> a), (D)a[i])

/* D, E and F are the other number classes. */
#define NUMBER_CLASS(C, D, E, F)                                  \
    ANY_CLASS(C)                                                  \
    LANEWISE(C, splat_##C(C x), x)                                \
    COMPARISON(lt, C, a[i] < b[i])                                \
    COMPARISON(le, C, a[i] <= b[i])                               \
    LANEWISE(C, cast_b8_to_##C(vb8<W> a), a[i] ? 1 : 0)           \
    LANEWISE(b8, cast_##C##_to_b8(v##C<W> a), a[i] != 0 ? -1 : 0) \
    CAST(C, D)                                                    \
    CAST(C, E)                                                    \
    CAST(C, F)

/* ---- Bool. True is -1, so the order of the lanes is the reverse of the values'. ---- */

ANY_CLASS(b8)
BITWISE_CLASS(b8)
LANEWISE(b8, splat_b8(i64 x), x ? -1 : 0)
BINARY(min, b8, (a[i] & b[i]))
BINARY(max, b8, (a[i] | b[i]))
COMPARISON(lt, b8, a[i] > b[i])
COMPARISON(le, b8, a[i] >= b[i])

/* ---- Integers. They wrap because the arithmetic is done in the unsigned type U. ---- */

template <class U, class C> INLINE C integer_power(C base, C exponent)
{
    if (exponent < 0 && base != 1 && base != -1)
        return 0;
    U power = 1;
    for (U square = base, bits = exponent < 0 ? exponent & 1 : exponent; bits; bits /= 2, square *= square)
        if (bits & 1)
            power *= square;
    return power;
}

#define INTEGER_CLASS(C, U)                                             \
    BITWISE_CLASS(C)                                                    \
    UNARY(neg, C, -(U)a[i])                                             \
    UNARY(abs, C, a[i] < 0 ? -(U)a[i] : a[i])                           \
    BINARY(add, C, (U)a[i] + b[i])                                      \
    BINARY(sub, C, (U)a[i] - b[i])                                      \
    BINARY(mul, C, (U)a[i] * b[i])                                      \
    BINARY(div, C, b[i] == 0 ? 0 : b[i] == -1 ? -(U)a[i] : a[i] / b[i]) \
    BINARY(rem, C, b[i] == 0 || b[i] == -1 ? 0 : a[i] % b[i])           \
    BINARY(pow, C, integer_power<U>(a[i], b[i]))                        \
    BINARY(min, C, a[i] < b[i] ? a[i] : b[i])                           \
    BINARY(max, C, a[i] > b[i] ? a[i] : b[i])                           \
    BINARY(shl, C, (U)b[i] < 8 * sizeof(C) ? (U)a[i] << b[i] : 0)       \
    BINARY(shr, C, a[i] >> ((U)b[i] < 8 * sizeof(C) ? b[i] : 8 * sizeof(C) - 1))
NUMBER_CLASS(i32, i64, f32, f64)
NUMBER_CLASS(i64, i32, f32, f64)
INTEGER_CLASS(i32, u32)
INTEGER_CLASS(i64, u64)

/* ---- Floating point. The math functions are CUDA's accurate ones, overloaded by type. ---- */

INLINE f32 smaller(f32 a, f32 b)
{
    asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
}

INLINE f32 larger(f32 a, f32 b)
{
    asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
}

INLINE f64 smaller(f64 a, f64 b)
{
    return a < b || a != a ? a : b;
}

INLINE f64 larger(f64 a, f64 b)
{
    return a > b || a != a ? a : b;
}

#define FUNCTION(name, C) UNARY(name, C, name(a[i]))
#define FLOAT_CLASS(C)                                                           \
    UNARY(neg, C, -a[i])                                                         \
    UNARY(abs, C, fabs(a[i]))                                                    \
    UNARY(round, C, rint(a[i]))                                                  \
    BINARY(add, C, a[i] + b[i])                                                  \
    BINARY(sub, C, a[i] - b[i])                                                  \
    BINARY(mul, C, a[i] * b[i])                                                  \
    BINARY(div, C, a[i] / b[i])                                                  \
    BINARY(rem, C, fmod(a[i], b[i]))                                             \
    BINARY(pow, C, pow(a[i], b[i]))                                              \
    BINARY(min, C, smaller(a[i], b[i]))                                          \
    BINARY(max, C, larger(a[i], b[i]))                                           \
    BINARY(at_most, C, smaller(a[i], b[i]))                                      \
    BINARY(at_least, C, larger(a[i], b[i]))                                      \
    BINARY(copysign, C, copysign(a[i], b[i]))                                    \
    BINARY(atan2, C, atan2(a[i], b[i]))                                          \
    LANEWISE(C, fma_##C(v##C<W> a, v##C<W> b, v##C<W> c), fma(a[i], b[i], c[i])) \
    FUNCTION(floor, C)                                                           \
    FUNCTION(ceil, C)                                                            \
    FUNCTION(trunc, C)                                                           \
    FUNCTION(sqrt, C)                                                            \
    FUNCTION(exp, C)                                                             \
    FUNCTION(expm1, C)                                                           \
    FUNCTION(log, C)                                                             \
    FUNCTION(log1p, C)                                                           \
    FUNCTION(log2, C)                                                            \
    FUNCTION(log10, C)                                                           \
    FUNCTION(sin, C)                                                             \
    FUNCTION(cos, C)                                                             \
    FUNCTION(tan, C)                                                             \
    FUNCTION(asin, C)                                                            \
    FUNCTION(acos, C)                                                            \
    FUNCTION(atan, C)                                                            \
    FUNCTION(sinh, C)                                                            \
    FUNCTION(cosh, C)                                                            \
    FUNCTION(tanh, C)                                                            \
    FUNCTION(asinh, C)                                                           \
    FUNCTION(acosh, C)                                                           \
    FUNCTION(atanh, C)                                                           \
    FUNCTION(erf, C)                                                             \
    FUNCTION(erfc, C)
NUMBER_CLASS(f32, i32, i64, f64)
NUMBER_CLASS(f64, i32, i64, f32)
FLOAT_CLASS(f32)
FLOAT_CLASS(f64)

/* A template's constants may take any of these names. */
#undef LANEWISE
#undef UNARY
#undef BINARY
#undef COMPARISON
#undef HALF_TYPE
#undef ENCODE_EACH
#undef ENCODE_PAIRS
#undef STORAGE_TYPE
#undef ANY_CLASS
#undef BITWISE_CLASS
#undef CAST
#undef NUMBER_CLASS
#undef INTEGER_CLASS
#undef FUNCTION
#undef FLOAT_CLASS

#endif
