/* Part of vector.h: the primitives on AVX-512 F, BW, DQ and VL. vector_portable.h describes each. */

enum { CURRENT_ROUNDING = 4, NO_EXCEPTIONS = 8, NOT_LESS_THAN = 0x15 };

#ifdef __clang__
#define UNMASKED(name, ...) __builtin_ia32_##name(__VA_ARGS__, CURRENT_ROUNDING)
#else
#define UNMASKED(name, a, ...) __builtin_ia32_##name##_mask(a, ##__VA_ARGS__, a, -1, CURRENT_ROUNDING)
#endif

#define DEFINE_MASKED_ACCESS(width, suffix)                                       \
    INLINE Bits##width load_some_##width(const void *from, LaneSet lanes)         \
    {                                                                             \
        return __builtin_ia32_load##suffix##_mask(from, (Bits##width){0}, lanes); \
    }                                                                             \
    INLINE void store_some_##width(void *to, Bits##width v, LaneSet lanes)        \
    {                                                                             \
        __builtin_ia32_store##suffix##_mask(to, v, lanes);                        \
    }
DEFINE_MASKED_ACCESS(8, dquqi128)
DEFINE_MASKED_ACCESS(16, dquhi256)
DEFINE_MASKED_ACCESS(32, dqusi512)

INLINE Bits64 load_some_64(const void *from, LaneSet lanes)
{
    const void *upper = (const i64 *)from + 8;
    return (Wide){.half_i64 = {__builtin_ia32_loaddqudi512_mask(from, (HalfI64){0}, lanes),
                               __builtin_ia32_loaddqudi512_mask(upper, (HalfI64){0}, lanes >> 8)}}
        .whole_i64;
}

INLINE void store_some_64(void *to, Bits64 v, LaneSet lanes)
{
    Wide wide = {v};
    __builtin_ia32_storedqudi512_mask(to, wide.half_i64[0], lanes);
    __builtin_ia32_storedqudi512_mask((void *)((i64 *)to + 8), wide.half_i64[1], lanes >> 8);
}

#ifdef __clang__
#define EXTEND(name, Element, v) CONVERT_LANES(Element, v)
#else
#define EXTEND(name, Element, v) __builtin_ia32_##name##512_mask(v, (vi32){0}, -1)
#endif

INLINE Bits8 pack_8(vi32 v)
{
    return __builtin_ia32_pmovdb512_mask(v, (Bits8){0}, -1);
}

INLINE Bits16 pack_16(vi32 v)
{
    return __builtin_ia32_pmovdw512_mask(v, (Bits16){0}, -1);
}

INLINE vf32 unpack_f16(Bits16 v)
{
    return __builtin_ia32_vcvtph2ps512_mask(v, (vf32){0}, -1, CURRENT_ROUNDING);
}

INLINE Bits16 pack_f16(vf32 v)
{
    return __builtin_ia32_vcvtps2ph512_mask(v, TO_NEAREST, (Bits16){0}, -1);
}

INLINE vf32 fma_f32(vf32 a, vf32 b, vf32 c)
{
    return __builtin_ia32_vfmaddps512_mask(a, b, c, -1, CURRENT_ROUNDING);
}
#define fused_f32 fma_f32

INLINE HalfF64 fma_half(HalfF64 a, HalfF64 b, HalfF64 c)
{
    return __builtin_ia32_vfmaddpd512_mask(a, b, c, -1, CURRENT_ROUNDING);
}

/* These instructions give their second operand when either is NaN. */
INLINE vf32 at_least_f32(vf32 a, vf32 b)
{
    return UNMASKED(maxps512, b, a);
}

INLINE vf32 at_most_f32(vf32 a, vf32 b)
{
    return UNMASKED(minps512, b, a);
}

INLINE vf32 sqrt_f32(vf32 a)
{
    return UNMASKED(sqrtps512, a);
}

INLINE HalfF64 sqrt_half(HalfF64 a)
{
    return UNMASKED(sqrtpd512, a);
}

#define ROUNDED(a, rounding) \
    __builtin_ia32_rndscaleps_mask(a, (rounding) | NO_EXCEPTIONS, a, -1, CURRENT_ROUNDING)

INLINE vf32 scale_f32(vf32 a, vf32 n)
{
    LaneSet kept = __builtin_ia32_cmpps512_mask(n, splat_f32(-150), NOT_LESS_THAN, -1, CURRENT_ROUNDING);
    return __builtin_ia32_scalefps512_mask(a, n, (vf32){0}, kept, CURRENT_ROUNDING);
}

#define TABLE_SIZE 16
INLINE vf32 look_up_f32(const f32 *table, vi32 index)
{
#ifdef __clang__
    return __builtin_ia32_permvarsf512(*(const vf32 *)table, index);
#else
    return __builtin_shuffle(*(const vf32 *)table, index);
#endif
}

INLINE int any_lane(vb8 v)
{
    return __builtin_ia32_cvtd2mask512(v) != 0;
}
