/* Part of vector.h: the primitives for any machine. Each architecture's header defines these same names. */

/* load_some_N(from, lanes) and store_some_N(to, v, lanes) move N-bit elements. They touch only the
 * memory of `lanes`, and a load clears the other lanes. */
DEFINE_ACCESS_BY_LANE(8)
DEFINE_ACCESS_BY_LANE(16)
DEFINE_ACCESS_BY_LANE(32)
DEFINE_ACCESS_BY_LANE(64)

/* Widens narrow integers to 32 bits. `name` is the x86 instruction that does so. */
#define EXTEND(name, Element, v) CONVERT_LANES(Element, v)

/* Keep each lane's low bits. */
INLINE Bits8 pack_8(vi32 v)
{
    return __builtin_convertvector(v, Bits8);
}

INLINE Bits16 pack_16(vi32 v)
{
    return __builtin_convertvector(v, Bits16);
}

INLINE vf32 unpack_f16(Bits16 v)
{
    vu32 bits = (vu32) __builtin_convertvector(v, vi32), shifted = (bits & 0x7fff) << 13;
    vf32 finite = (vf32)shifted * 0x1p112f; /* also right for subnormals */
    vf32 magnitude = select_f32((bits & 0x7c00) == 0x7c00, (vf32)(shifted | 0x7f800000), finite);
    return (vf32)((vu32)magnitude | (bits & 0x80000000));
}

INLINE Bits16 pack_f16(vf32 v)
{
    vu32 bits = (vu32)v & 0x7fffffff;
    vf32 magnitude = (vf32)bits;
    vi32 normal = (vi32)((bits - (112U << 23) + 0xfff + (bits >> 13 & 1)) >> 13);
    vi32 subnormal = (vi32)(magnitude + 0.5f) & 0x7ff; /* the sum is a multiple of 2^-24 */
    /* NOLINTNEXTLINE(misc-redundant-expression): a test for NaN */
    vi32 beyond = select_i32(v != v, splat_i32(0x7e00), splat_i32(0x7c00));
    vi32 half = select_i32(magnitude < 65520.0f, select_i32(magnitude < 0x1p-14f, subnormal, normal), beyond);
    return pack_16(half | ((vi32)v >> 16 & 0x8000));
}

/* fma_f32 is as fast as the machine allows. fused_f32 never rounds the product, whatever that costs. */
#if defined(__FP_FAST_FMAF) || defined(__ARM_FEATURE_FMA)
INLINE vf32 fma_f32(vf32 a, vf32 b, vf32 c)
{
    UNROLLED (lane, LANES)
        c[lane] = __builtin_fmaf(a[lane], b[lane], c[lane]);
    return c;
}
#define fused_f32 fma_f32

INLINE HalfF64 fma_half(HalfF64 a, HalfF64 b, HalfF64 c)
{
    return (HalfF64){__builtin_fma(a[0], b[0], c[0]), __builtin_fma(a[1], b[1], c[1])};
}
#else
INLINE vf32 fma_f32(vf32 a, vf32 b, vf32 c)
{
    return a * b + c;
}

INLINE vf32 fused_f32(vf32 a, vf32 b, vf32 c)
{
    vf64 product = __builtin_convertvector(a, vf64) * __builtin_convertvector(b, vf64);
    return __builtin_convertvector(product + __builtin_convertvector(c, vf64), vf32);
}

INLINE HalfF64 fma_half(HalfF64 a, HalfF64 b, HalfF64 c)
{
    return a * b + c;
}
#endif

INLINE vf32 at_least_f32(vf32 a, vf32 b)
{
    return select_f32(a < b, b, a);
}

INLINE vf32 at_most_f32(vf32 a, vf32 b)
{
    return select_f32(b < a, b, a);
}

INLINE vf32 sqrt_f32(vf32 a)
{
    UNROLLED (lane, LANES)
        a[lane] = __builtin_sqrtf(a[lane]);
    return a;
}

INLINE HalfF64 sqrt_half(HalfF64 a)
{
    return (HalfF64){__builtin_sqrt(a[0]), __builtin_sqrt(a[1])};
}

/* Rounds to integers. From 2^23 on every float is one, so adding that much does the rounding. */
INLINE vf32 ROUNDED(vf32 a, Rounding rounding)
{
    vu32 sign = (vu32)a & 0x80000000;
    vf32 magnitude = (vf32)((vu32)a ^ sign);
    vf32 nearest = select_f32(magnitude < 0x1p23f, magnitude + 0x1p23f - 0x1p23f, magnitude);
    vf32 inner = select_f32(nearest > magnitude, nearest - 1.0f, nearest);
    vf32 outer = select_f32(nearest < magnitude, nearest + 1.0f, nearest);
    vb8 outward = rounding == DOWNWARD ? a < 0.0f : rounding == UPWARD ? a > 0.0f : splat_b8(0);
    return (vf32)((vu32)(rounding == TO_NEAREST ? nearest : select_f32(outward, outer, inner)) | sign);
}

/* a * 2^n, for `a` near 1 and an integer n of at most 129. Where n < -150 it is 0, whatever `a` is. */
#define scale_f32 scale_by_halves

/* table[index % TABLE_SIZE], from a table that is aligned like a vector. */
#define TABLE_SIZE 8
INLINE vf32 look_up_f32(const f32 *table, vi32 index)
{
    index &= TABLE_SIZE - 1;
    return (vf32){table[index[0]], table[index[1]], table[index[2]], table[index[3]]};
}

INLINE int any_lane(vb8 v)
{
    return (v[0] | v[1] | v[2] | v[3]) != 0;
}
