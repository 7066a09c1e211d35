/* Part of vector.h: the primitives on AVX2 with FMA and F16C. vector_portable.h describes each. */

enum { NO_EXCEPTIONS = 8 };

typedef char Bytes16 __attribute__((vector_size(16)));
typedef char Bytes32 __attribute__((vector_size(32)));
typedef i64 Pair64 __attribute__((vector_size(16)));

DEFINE_ACCESS_BY_LANE(8)
DEFINE_ACCESS_BY_LANE(16)
DEFINE_ACCESS_BY_LANE(64)

/* Masked accesses go by each lane's sign bit. */
INLINE vi32 signs_of(LaneSet lanes)
{
    return (vi32)((vu32)splat_i32((i32)lanes) << (vu32)(31 - lane_numbers()));
}

INLINE Bits32 load_some_32(const void *from, LaneSet lanes)
{
    return __builtin_ia32_maskloadd256(from, signs_of(lanes));
}

INLINE void store_some_32(void *to, Bits32 v, LaneSet lanes)
{
    __builtin_ia32_maskstored256(to, signs_of(lanes), v);
}

#ifdef __clang__
#define EXTEND(name, Element, v) CONVERT_LANES(Element, v)
#else
#define EXTEND(name, Element, v) __builtin_ia32_##name##256(IN_REGISTER_##Element(v))
#define IN_REGISTER_u8(v) ((Bytes16)(Pair64){(i64)(v), 0})
#define IN_REGISTER_i8 IN_REGISTER_u8
#define IN_REGISTER_i16(v) (v)
#define IN_REGISTER_bf16(v) (v)
#endif

/* Each half of the register gathers its own lanes' low bytes, and then the halves are joined. */
INLINE Bits8 pack_8(vi32 v)
{
    vi32 gathered = (vi32)__builtin_ia32_pshufb256((Bytes32)v, (Bytes32)splat_i32(0x0c080400));
    return (Bits8)((HalfI64)__builtin_ia32_permvarsi256(gathered, (vi32){0, 4}))[0];
}

INLINE Bits16 pack_16(vi32 v)
{
    Bytes32 order = (Bytes32)(0x0d0c090805040100 - (HalfI64){0});
    HalfI64 gathered = (HalfI64)__builtin_ia32_pshufb256((Bytes32)v, order);
    return (Bits16)__builtin_ia32_extract128i256(__builtin_ia32_permdi256(gathered, 0x08), 0);
}

INLINE vf32 unpack_f16(Bits16 v)
{
    return __builtin_ia32_vcvtph2ps256(v);
}

INLINE Bits16 pack_f16(vf32 v)
{
    return __builtin_ia32_vcvtps2ph256(v, TO_NEAREST);
}

INLINE vf32 fma_f32(vf32 a, vf32 b, vf32 c)
{
    return __builtin_ia32_vfmaddps256(a, b, c);
}
#define fused_f32 fma_f32

INLINE HalfF64 fma_half(HalfF64 a, HalfF64 b, HalfF64 c)
{
    return __builtin_ia32_vfmaddpd256(a, b, c);
}

/* These instructions give their second operand when either is NaN. */
INLINE vf32 at_least_f32(vf32 a, vf32 b)
{
    return __builtin_ia32_maxps256(b, a);
}

INLINE vf32 at_most_f32(vf32 a, vf32 b)
{
    return __builtin_ia32_minps256(b, a);
}

INLINE vf32 sqrt_f32(vf32 a)
{
    return __builtin_ia32_sqrtps256(a);
}

INLINE HalfF64 sqrt_half(HalfF64 a)
{
    return __builtin_ia32_sqrtpd256(a);
}

#define ROUNDED(a, rounding) __builtin_ia32_roundps256(a, (rounding) | NO_EXCEPTIONS)
#define scale_f32 scale_by_halves

#define TABLE_SIZE 8
INLINE vf32 look_up_f32(const f32 *table, vi32 index)
{
    return __builtin_ia32_permvarsf256(*(const vf32 *)table, index);
}

INLINE int any_lane(vb8 v)
{
    return __builtin_ia32_movmskps256((vf32)v) != 0;
}
