/* Part of vector.h: selection, comparison, casts and exact arithmetic, for each class.
 *
 * Integers are computed as unsigned, so they wrap, and no operand makes an instruction trap. */

/* Each defines `name` as one expression of its operands a, b and c. */
#define DEFINE_UNARY(Result, name, Operand, ...) \
    INLINE Result name(Operand a)                \
    {                                            \
        return __VA_ARGS__;                      \
    }
#define DEFINE_BINARY(Result, name, Operand, ...) \
    INLINE Result name(Operand a, Operand b)      \
    {                                             \
        return __VA_ARGS__;                       \
    }

#define HALF(C, v, which) (Wide){.whole_##C = v}.half_##C[which]
#define JOIN(C, low, high) (Wide){.half_##C = {low, high}}.whole_##C

/* ---- Casts. A float outside an integer type's range gives an unspecified value. ---- */

#define DEFINE_CAST(C, D) DEFINE_UNARY(v##D, cast_##C##_to_##D, v##C, __builtin_convertvector(a, v##D))
#define DEFINE_CASTS(C, D, E, F) \
    DEFINE_CAST(C, D)            \
    DEFINE_CAST(C, E)            \
    DEFINE_CAST(C, F)            \
    DEFINE_UNARY(v##C, cast_b8_to_##C, vb8, __builtin_convertvector(a & 1, v##C))
DEFINE_CASTS(i32, i64, f32, f64)
DEFINE_CASTS(i64, i32, f32, f64)
DEFINE_CASTS(f32, i32, i64, f64)
DEFINE_CASTS(f64, i32, i64, f32)

/* ---- Selection and comparison ---- */

#define select_b8 select_i32

INLINE vi64 select_i64(vb8 condition, vi64 a, vi64 b)
{
    vi64 wide = cast_i32_to_i64(condition);
    return (wide & a) | (~wide & b);
}

INLINE vf64 select_f64(vb8 condition, vf64 a, vf64 b)
{
    return (vf64)select_i64(condition, (vi64)a, (vi64)b);
}

#define COMPARE_WHOLE(C, relation) a relation b
#define COMPARE_HALVES(C, relation)                                            \
    cast_i64_to_i32(JOIN(i64, (HalfI64)(HALF(C, a, 0) relation HALF(C, b, 0)), \
                         (HalfI64)(HALF(C, a, 1) relation HALF(C, b, 1))))
#define DEFINE_COMPARISONS(C, COMPARE)               \
    DEFINE_BINARY(vb8, eq_##C, v##C, COMPARE(C, ==)) \
    DEFINE_BINARY(vb8, ne_##C, v##C, COMPARE(C, !=)) \
    DEFINE_BINARY(vb8, lt_##C, v##C, COMPARE(C, <))  \
    DEFINE_BINARY(vb8, le_##C, v##C, COMPARE(C, <=)) \
    DEFINE_UNARY(vb8, cast_##C##_to_b8, v##C, ne_##C(a, splat_##C(0)))
DEFINE_COMPARISONS(i32, COMPARE_WHOLE)
DEFINE_COMPARISONS(f32, COMPARE_WHOLE)
DEFINE_COMPARISONS(i64, COMPARE_HALVES)
DEFINE_COMPARISONS(f64, COMPARE_HALVES)

/* ---- Bools and integers ---- */

#define DEFINE_BITWISE(C)                         \
    DEFINE_UNARY(v##C, not_##C, v##C, ~a)         \
    DEFINE_BINARY(v##C, and_##C, v##C, (a) & (b)) \
    DEFINE_BINARY(v##C, or_##C, v##C, a | b)      \
    DEFINE_BINARY(v##C, xor_##C, v##C, a ^ b)
DEFINE_BITWISE(b8)
DEFINE_BITWISE(i32)
DEFINE_BITWISE(i64)

#define min_b8 and_b8
#define max_b8 or_b8
#define ne_b8 xor_b8
DEFINE_BINARY(vb8, eq_b8, vb8, ~(a ^ b))
DEFINE_BINARY(vb8, lt_b8, vb8, b & ~a)
DEFINE_BINARY(vb8, le_b8, vb8, ~a | b)

static inline u64 integer_power(i64 base, i64 exponent)
{
    if (exponent < 0 && base != 1 && base != -1)
        return 0;
    u64 power = 1, square = (u64)base;
    for (u64 bits = (u64)exponent; bits; bits >>= 1, square *= square)
        power *= bits & 1 ? square : 1;
    return power;
}

/* Divisors of 0 and -1, which could trap, are replaced by 1. For both, the quotient is the product. */
#define DEFINE_INTEGER_OPS(C, U, bits)                                                                   \
    DEFINE_UNARY(v##C, neg_##C, v##C, (v##C)(-(U)a))                                                     \
    DEFINE_UNARY(v##C, abs_##C, v##C, (v##C)((U)(a ^ a >> (bits - 1)) - (U)(a >> (bits - 1))))           \
    DEFINE_BINARY(v##C, add_##C, v##C, (v##C)((U)a + (U)b))                                              \
    DEFINE_BINARY(v##C, sub_##C, v##C, (v##C)((U)a - (U)b))                                              \
    DEFINE_BINARY(v##C, mul_##C, v##C, (v##C)((U)a * (U)b))                                              \
    DEFINE_BINARY(v##C, min_##C, v##C, select_##C(lt_##C(a, b), a, b))                                   \
    DEFINE_BINARY(v##C, max_##C, v##C, select_##C(lt_##C(a, b), b, a))                                   \
    DEFINE_UNARY(vb8, could_trap_##C, v##C, eq_##C(a, a >> (bits - 1)))                                  \
    DEFINE_UNARY(v##C, divisor_##C, v##C, select_##C(could_trap_##C(a), splat_##C(1), a))                \
    DEFINE_BINARY(v##C, div_##C, v##C, select_##C(could_trap_##C(b), mul_##C(a, b), a / divisor_##C(b))) \
    DEFINE_BINARY(v##C, rem_##C, v##C, a % divisor_##C(b))                                               \
    DEFINE_UNARY(vb8, shifts_out_##C, v##C, cast_##C##_to_b8(a & -bits))                                 \
    DEFINE_BINARY(v##C, shl_##C, v##C,                                                                   \
                  select_##C(shifts_out_##C(b), splat_##C(0), (v##C)((U)a << (U)(b & (bits - 1)))))      \
    DEFINE_BINARY(v##C, shr_##C, v##C, a >> select_##C(shifts_out_##C(b), splat_##C(bits - 1), b))       \
    INLINE v##C pow_##C(v##C a, v##C b)                                                                  \
    {                                                                                                    \
        for (int lane = 0; lane < LANES; lane++)                                                         \
            a[lane] = (C)integer_power(a[lane], b[lane]);                                                \
        return a;                                                                                        \
    }
DEFINE_INTEGER_OPS(i32, vu32, 32)
DEFINE_INTEGER_OPS(i64, vu64, 64)

/* ---- Floating point ---- */

DEFINE_BINARY(vf64, at_least_f64, vf64, select_f64(lt_f64(a, b), b, a))
DEFINE_BINARY(vf64, at_most_f64, vf64, select_f64(lt_f64(b, a), b, a))
DEFINE_UNARY(vf64, sqrt_f64, vf64, JOIN(f64, sqrt_half(HALF(f64, a, 0)), sqrt_half(HALF(f64, a, 1))))

INLINE vf64 fma_f64(vf64 a, vf64 b, vf64 c)
{
    return JOIN(f64, fma_half(HALF(f64, a, 0), HALF(f64, b, 0), HALF(f64, c, 0)),
                fma_half(HALF(f64, a, 1), HALF(f64, b, 1), HALF(f64, c, 1)));
}

#define DEFINE_FLOAT_OPS(C, U, sign)                                                    \
    DEFINE_UNARY(v##C, neg_##C, v##C, -a)                                               \
    DEFINE_UNARY(v##C, abs_##C, v##C, (v##C)((U)a & ~(sign)))                           \
    DEFINE_BINARY(v##C, copysign_##C, v##C, (v##C)(((U)a & ~(sign)) | ((U)b & (sign)))) \
    DEFINE_BINARY(v##C, add_##C, v##C, a + b)                                           \
    DEFINE_BINARY(v##C, sub_##C, v##C, a - b)                                           \
    DEFINE_BINARY(v##C, mul_##C, v##C, (a) * (b))                                       \
    DEFINE_BINARY(v##C, div_##C, v##C, a / b)                                           \
    DEFINE_BINARY(v##C, min_##C, v##C, select_##C(ne_##C(b, b), b, at_most_##C(a, b)))  \
    DEFINE_BINARY(v##C, max_##C, v##C, select_##C(ne_##C(b, b), b, at_least_##C(a, b)))
DEFINE_FLOAT_OPS(f32, vu32, 1U << 31)
DEFINE_FLOAT_OPS(f64, vu64, 1ULL << 63)

DEFINE_UNARY(vf32, floor_f32, vf32, ROUNDED(a, DOWNWARD))
DEFINE_UNARY(vf32, ceil_f32, vf32, ROUNDED(a, UPWARD))
DEFINE_UNARY(vf32, trunc_f32, vf32, ROUNDED(a, TOWARD_ZERO))
DEFINE_UNARY(vf32, round_f32, vf32, ROUNDED(a, TO_NEAREST))

/* ---- Across lanes ---- */

INLINE vi32 swap_i32(vi32 v, int distance)
{
#ifdef __clang__
    vi32 swapped = v;
    UNROLLED (lane, LANES)
        swapped[lane] = v[lane ^ distance];
    return swapped;
#else
    return __builtin_shuffle(v, lane_numbers() ^ distance);
#endif
}
#define swap_b8 swap_i32

INLINE vf32 swap_f32(vf32 v, int distance)
{
    return (vf32)swap_i32((vi32)v, distance);
}

INLINE vi64 swap_i64(vi64 v, int distance)
{
    HalfI64 low = HALF(i64, v, 0), high = HALF(i64, v, 1);
    if (distance == LANES / 2)
        return JOIN(i64, high, low);
    return JOIN(i64, (HalfI64)swap_i32((vi32)low, 2 * distance), (HalfI64)swap_i32((vi32)high, 2 * distance));
}

INLINE vf64 swap_f64(vf64 v, int distance)
{
    return (vf64)swap_i64((vi64)v, distance);
}

/* Lane j of vector i changes places with lane i of vector j. */
#define DEFINE_TRANSPOSE(C)                                                       \
    INLINE void transpose_##C(v##C *tile)                                         \
    {                                                                             \
        UNROLLED (step, __builtin_ctz(LANES)) {                                   \
            const int distance = 1 << step;                                       \
            const vb8 upper = (lane_numbers() & distance) != 0;                   \
            UNROLLED (i, LANES) {                                                 \
                if (i & distance)                                                 \
                    continue;                                                     \
                const v##C a = tile[i], b = tile[i + distance];                   \
                tile[i] = select_##C(upper, swap_##C(b, distance), a);            \
                tile[i + distance] = select_##C(upper, b, swap_##C(a, distance)); \
            }                                                                     \
        }                                                                         \
    }
DEFINE_TRANSPOSE(b8)
DEFINE_TRANSPOSE(i32)
DEFINE_TRANSPOSE(i64)
DEFINE_TRANSPOSE(f32)
DEFINE_TRANSPOSE(f64)
