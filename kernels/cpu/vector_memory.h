/* Part of vector.h: loads, stores and rounding, for each storage type.
 *
 * A type is described by unpack_T and pack_T, which convert between its bits in memory and its class. */

INLINE int clamp_lane(idx lane)
{
    return (int)min_idx(max_idx(lane, 0), LANES);
}

INLINE vb8 lanes_between(idx first, idx end)
{
    return (lane_numbers() >= clamp_lane(first)) & (lane_numbers() < clamp_lane(end));
}

INLINE LaneSet first_lanes(int count)
{
    return (1U << count) - 1;
}

/* Whether to make a plain access. Testing at run time pays only where a masked one is slow. */
INLINE int is_plain(LaneSet lanes, int masking_is_fast)
{
    return (!masking_is_fast || __builtin_constant_p(lanes)) && lanes == ALL_LANES;
}
#define MASKED_LOAD_IS_FAST(width) (LANES == 16 || (LANES == 8 && (width) == 32))
#define MASKED_STORE_IS_FAST (LANES == 16)

DEFINE_UNARY(vi32, unpack_u8, Bits8, EXTEND(pmovzxbd, u8, a))
DEFINE_UNARY(vi32, unpack_i8, Bits8, EXTEND(pmovsxbd, i8, a))
DEFINE_UNARY(vi32, unpack_i16, Bits16, EXTEND(pmovsxwd, i16, a))
DEFINE_UNARY(vb8, unpack_b8, Bits8, unpack_u8(a) != 0)
DEFINE_UNARY(vf32, unpack_bf16, Bits16, (vf32)((vu32)EXTEND(pmovzxwd, bf16, a) << 16))

DEFINE_UNARY(vi32, narrow_u8, vi32, a & 0xff)
DEFINE_UNARY(vi32, narrow_i8, vi32, (vi32)((vu32)a << 24) >> 24)
DEFINE_UNARY(vi32, narrow_i16, vi32, (vi32)((vu32)a << 16) >> 16)
DEFINE_UNARY(vf32, narrow_f16, vf32, unpack_f16(pack_f16(a)))

/* Rounds to even in the upper 16 bits. AVX512-BF16's conversion is no use: it flushes subnormals. */
INLINE vu32 round_upper_half(vf32 a)
{
    vu32 rounded = (vu32)a + 0x7fff + ((vu32)a >> 16 & 1);
    /* NOLINTNEXTLINE(misc-redundant-expression): a test for NaN */
    return (vu32)select_f32(a != a, splat_f32(NOT_A_NUMBER), (vf32)rounded);
}
DEFINE_UNARY(vf32, narrow_bf16, vf32, (vf32)(round_upper_half(a) & 0xffff0000))
DEFINE_UNARY(Bits16, pack_bf16, vf32, pack_16((vi32)(round_upper_half(a) >> 16)))
DEFINE_UNARY(Bits8, pack_b8, vb8, pack_8(a & 1))

/* Stores that bypass the caches, if aligned. Other threads may see them late, unless stream_fence follows. */
#if LANES == 4
#define STREAM(to, bits) __builtin_memcpy(to, &(bits), sizeof(bits))
#define stream_fence() ((void)0)
#else
#define STREAM(to, bits) stream_bytes(to, &(bits), sizeof(bits))
#define stream_fence() __builtin_ia32_sfence()

#define STREAM_PIECE(bytes, at)                                                                \
    do {                                                                                       \
        typedef i64 Piece __attribute__((vector_size(bytes), may_alias));                      \
        __asm__("vmovntdq %1, %0" : "=m"(((Piece *)to)[at]) : "v"(((const Piece *)from)[at])); \
    } while (0)

INLINE void stream_bytes(void *to, const void *from, int bytes)
{
    if (bytes < 16)
        __builtin_memcpy(to, from, bytes);
    else if (bytes == 16)
        STREAM_PIECE(16, 0);
    else if (bytes < (int)sizeof(vf32))
        STREAM_PIECE(32, 0);
    else
        STREAM_PIECE(sizeof(vf32), 0);
    if (bytes > (int)sizeof(vf32))
        STREAM_PIECE(sizeof(vf32), 1);
}
#endif

/* A plain access has the element's own type, so the compiler knows that it leaves Args alone. */
#define DEFINE_STORAGE(T, C, width, unpack, pack)                                                    \
    typedef T Unaligned_##T VECTOR_OF(T) ALIGNED(1);                                                 \
    INLINE v##C load_lanes_##T(const T *from, LaneSet lanes)                                         \
    {                                                                                                \
        if (is_plain(lanes, MASKED_LOAD_IS_FAST(width)))                                             \
            return unpack((Bits##width)(*(const Unaligned_##T *)from));                              \
        return unpack(load_some_##width(from, lanes));                                               \
    }                                                                                                \
    INLINE v##C load_##T(const T *from, int count)                                                   \
    {                                                                                                \
        return load_lanes_##T(from, first_lanes(count));                                             \
    }                                                                                                \
    INLINE v##C load_between_##T(const T *from, idx first, idx end)                                  \
    {                                                                                                \
        return load_lanes_##T(from, first_lanes(clamp_lane(end)) & ~first_lanes(clamp_lane(first))); \
    }                                                                                                \
    INLINE void store_##T(T *to, v##C v, int count)                                                  \
    {                                                                                                \
        if (is_plain(first_lanes(count), MASKED_STORE_IS_FAST))                                      \
            *(Unaligned_##T *)to = (Unaligned_##T)pack(v);                                           \
        else                                                                                         \
            store_some_##width(to, pack(v), first_lanes(count));                                     \
    }                                                                                                \
    INLINE void stream_##T(T *to, v##C v)                                                            \
    {                                                                                                \
        Bits##width bits = pack(v);                                                                  \
        if ((u64)to % sizeof bits == 0)                                                              \
            STREAM(to, bits);                                                                        \
        else                                                                                         \
            store_##T(to, v, LANES);                                                                 \
    }
DEFINE_STORAGE(b8, b8, 8, unpack_b8, pack_b8)
DEFINE_STORAGE(u8, i32, 8, unpack_u8, pack_8)
DEFINE_STORAGE(i8, i32, 8, unpack_i8, pack_8)
DEFINE_STORAGE(i16, i32, 16, unpack_i16, pack_16)
DEFINE_STORAGE(i32, i32, 32, (vi32), (Bits32))
DEFINE_STORAGE(i64, i64, 64, (vi64), (Bits64))
DEFINE_STORAGE(f16, f32, 16, unpack_f16, pack_f16)
DEFINE_STORAGE(bf16, f32, 16, unpack_bf16, pack_bf16)
DEFINE_STORAGE(f32, f32, 32, (vf32), (Bits32))
DEFINE_STORAGE(f64, f64, 64, (vf64), (Bits64))

INLINE vf32 permute_f32(vf32 v, vi32 lanes)
{
#ifdef __clang__
    vf32 permuted = v;
    UNROLLED (lane, LANES)
        permuted[lane] = v[lanes[lane]];
    return permuted;
#else
    return __builtin_shuffle(v, lanes);
#endif
}

/* Reads nothing before the first lane's element, or after the last one's. */
#define DEFINE_STRIDED_LOAD(T)                                                                             \
    INLINE vf32 load_strided_##T(const T *from, int stride, idx first, idx end)                            \
    {                                                                                                      \
        const vi32 wanted = lane_numbers() * stride;                                                       \
        vf32 result = {0};                                                                                 \
        UNROLLED (piece, stride) {                                                                         \
            const int at = piece * LANES;                                                                  \
            vf32 part =                                                                                    \
                load_between_##T(from + at, max_idx(first, 0) * stride - at, (end - 1) * stride + 1 - at); \
            result = select_f32(wanted >= at, permute_f32(part, wanted & (LANES - 1)), result);            \
        }                                                                                                  \
        return result;                                                                                     \
    }
DEFINE_STRIDED_LOAD(f16)
DEFINE_STRIDED_LOAD(bf16)
DEFINE_STRIDED_LOAD(f32)

typedef union {
    u32 bits;
    f32 value;
} FloatBits;

#define DEFINE_ELEMENT(T, Lane, read, written) \
    INLINE Lane read_##T(const T *from)        \
    {                                          \
        return read;                           \
    }                                          \
    INLINE void write_##T(T *to, Lane value)   \
    {                                          \
        *to = (T)(written);                    \
    }
DEFINE_ELEMENT(b8, i32, *from ? -1 : 0, value != 0)
DEFINE_ELEMENT(u8, i32, *from, value)
DEFINE_ELEMENT(i8, i32, *from, value)
DEFINE_ELEMENT(i16, i32, *from, value)
DEFINE_ELEMENT(i32, i32, *from, value)
DEFINE_ELEMENT(i64, i64, *from, value)
DEFINE_ELEMENT(f16, f32, unpack_f16((Bits16){(short)*from})[0], pack_f16(splat_f32(value))[0])
DEFINE_ELEMENT(bf16, f32, (FloatBits){(u32)*from << 16}.value, round_upper_half(splat_f32(value))[0] >> 16)
DEFINE_ELEMENT(f32, f32, *from, value)
DEFINE_ELEMENT(f64, f64, *from, value)
