/* Part of vector.h: elementary functions.
 *
 * The common float32 ones are inline, and within 2 ULP for every argument. Their polynomials are
 * minimax fits, with each coefficient rounded to float32 before the next was fitted. All the others
 * call the C library for each lane. No lane's result depends on another lane. */

#define DEFINE_BY_LANE(name, C, call, ...)       \
    INLINE v##C name##_##C(__VA_ARGS__)          \
    {                                            \
        for (int lane = 0; lane < LANES; lane++) \
            a[lane] = __builtin_##call;          \
        return a;                                \
    }
#define LIBRARY_F64(name, function) DEFINE_BY_LANE(name, f64, function(a[lane]), vf64 a)
#define LIBRARY_UNARY(name) LIBRARY_F64(name, name) DEFINE_BY_LANE(name, f32, name##f(a[lane]), vf32 a)
#define LIBRARY_BINARY(name, function)                                    \
    DEFINE_BY_LANE(name, f64, function(a[lane], b[lane]), vf64 a, vf64 b) \
    DEFINE_BY_LANE(name, f32, function##f(a[lane], b[lane]), vf32 a, vf32 b)
LIBRARY_F64(floor, floor)
LIBRARY_F64(ceil, ceil)
LIBRARY_F64(trunc, trunc)
LIBRARY_F64(round, rint)
LIBRARY_F64(exp, exp)
LIBRARY_F64(expm1, expm1)
LIBRARY_F64(log, log)
LIBRARY_F64(log1p, log1p)
LIBRARY_F64(sin, sin)
LIBRARY_F64(cos, cos)
LIBRARY_F64(tanh, tanh)
LIBRARY_F64(erf, erf)
LIBRARY_UNARY(log2)
LIBRARY_UNARY(log10)
LIBRARY_UNARY(tan)
LIBRARY_UNARY(asin)
LIBRARY_UNARY(acos)
LIBRARY_UNARY(atan)
LIBRARY_UNARY(sinh)
LIBRARY_UNARY(cosh)
LIBRARY_UNARY(asinh)
LIBRARY_UNARY(acosh)
LIBRARY_UNARY(atanh)
LIBRARY_UNARY(erfc)
LIBRARY_BINARY(rem, fmod)
LIBRARY_BINARY(pow, pow)
LIBRARY_BINARY(atan2, atan2)

/* One step of Horner's rule. */
INLINE vf32 horner(vf32 sum, vf32 x, f32 coefficient)
{
    return fused_f32(sum, x, splat_f32(coefficient));
}

/* x - n * step */
INLINE vf32 step_back(vf32 x, vf32 n, f32 step)
{
    return fused_f32(n, splat_f32(-step), x);
}

/* Adding this rounds a small number to an integer, which the sum's low bits then hold. */
#define ROUNDER 0x1.8p23f

#define LOG2_E 0x1.715476p0f
#define LN2_HIGH 0x1.62e4p-1f /* short enough that its multiples are exact */
#define LN2_LOW 0x1.7f7d1cp-20f

/* 2^n * exp(r), with |r| <= ln(2) / 2. */
INLINE vf32 exp_f32(vf32 x)
{
    x = at_most_f32(x, splat_f32(89));
    vf32 n = horner(x, splat_f32(LOG2_E), ROUNDER) - ROUNDER;
    vf32 r = step_back(step_back(x, n, LN2_HIGH), n, LN2_LOW);
    vf32 p = horner(splat_f32(0.008262642f), r, 0.041898537f);
    p = horner(horner(p, r, 0.16668174f), r, 0.49999145f);
    p = horner(horner(p, r, 0.99999946f), r, 1);
    return scale_f32(p, n);
}

/* 2^n * expm1(r) + 2^n - 1, computed at half scale because 2^128 is no float. */
INLINE vf32 expm1_f32(vf32 x)
{
    x = at_least_f32(at_most_f32(x, splat_f32(89)), splat_f32(-20));
    vf32 rounded = horner(x, splat_f32(LOG2_E), ROUNDER), n = rounded - ROUNDER;
    vf32 r = step_back(step_back(x, n, LN2_HIGH), n, LN2_LOW);
    vf32 p = horner(splat_f32(0.00019763334f), r, 0.0013932327f);
    p = horner(horner(p, r, 0.008333544f), r, 0.041666493f);
    p = horner(horner(p, r, 0.16666666f), r, 0.5f);
    vf32 half_scale = (vf32)(((vu32)rounded + 126) << 23);
    vf32 half = fused_f32(fused_f32(r * r, p, r), half_scale, half_scale - 0.5f);
    return select_f32(abs_f32(x) < 0x1p-25f, x, half + half);
}

/* log(x) + extra, for a tiny `extra`. It writes x as 2^n * (1 + f), with 1 + f within sqrt(2) of 1. */
INLINE vf32 log_plus(vf32 x, vf32 extra)
{
    const u32 root_half = 0x3f3504f3;
    vb8 subnormal = x < 0x1p-126f;
    vu32 bits = (vu32)select_f32(subnormal, x * 0x1p23f, x) - root_half;
    vf32 n = cast_i32_to_f32(((vi32)bits >> 23) - (subnormal & 23));
    vf32 f = (vf32)((bits & 0x7fffff) + root_half) - 1.0f;
    vf32 p = horner(splat_f32(-0.07624611f), f, 0.12911023f);
    p = horner(horner(p, f, -0.13245304f), f, 0.14180931f);
    p = horner(horner(p, f, -0.16608666f), f, 0.20002007f);
    p = horner(horner(p, f, -0.25001603f), f, 0.33333325f);
    p = horner(p, f, -0.49999988f);
    vf32 small = fused_f32(f * f, p, step_back(extra, n, -LN2_LOW));
    vf32 ordinary = step_back(f + small, n, -LN2_HIGH);
    vf32 edge = select_f32(x == 0.0f, splat_f32(-INF), splat_f32(NOT_A_NUMBER));
    return select_f32(x > 0.0f, select_f32(x == INF, x, ordinary), edge);
}

INLINE vf32 log_f32(vf32 x)
{
    return log_plus(x, splat_f32(-0.0f));
}

/* The derivative of log makes up for the rounding of 1 + x. */
INLINE vf32 log1p_f32(vf32 x)
{
    vf32 sum = x + 1.0f;
    return select_f32(abs_f32(x) < 0x1p-25f, x, log_plus(sum, (x - (sum - 1.0f)) / sum));
}

/* 1 - 2 / (exp(2x) + 1), but a polynomial near 0, where that would cancel. */
INLINE vf32 tanh_f32(vf32 x)
{
    vf32 a = abs_f32(x), square = a * a;
    vf32 p = horner(splat_f32(-0.00514049f), square, 0.020094356f);
    p = horner(horner(p, square, -0.053559966f), square, 0.13329132f);
    vf32 near = fused_f32(horner(p, square, -0.3333319f) * square, a, a);
    vf32 far = 1.0f - 2.0f / (exp_f32(at_most_f32(a + a, splat_f32(20))) + 1.0f);
    return copysign_f32(select_f32(a < 0.7f, near, far), x);
}

/* A polynomial for each interval around a multiple of ERF_STEP. A row holds one power's coefficients,
 * so that a single permutation fetches them for all lanes. The first interval's is of erf(x) - x, which
 * loses less to rounding, and x takes the place of its constant, 0. From 3.99 on, erf rounds to 1. */
#if TABLE_SIZE == 16
#define ERF_STEP (33.0f / 128)
#define ERF_DEGREE 5
static const f32 ERF_TABLE[ERF_DEGREE + 1][TABLE_SIZE] ALIGNED(64) = {
    {0.0f, 0.28459144f, 0.534123f, 0.72595984f, 0.8552718f, 0.9316981f, 0.9713021f, 0.9892959f, 0.9964638f,
     0.9989671f, 0.9997337f, 0.99993944f, 0.99998784f, 0.99999785f, 0.99999964f, 0.99999994f},
    {0.12837917f, 1.0558171f, 0.8649471f, 0.62037987f, 0.38957676f, 0.21418828f, 0.10310163f, 0.04345129f,
     0.016032714f, 0.005179391f, 0.0014649323f, 0.00036276356f, 7.864969e-05f, 1.4929238e-05f, 2.481107e-06f,
     3.6101116e-07f},
    {3.3047763e-07f, -0.27220044f, -0.44596756f, -0.47982135f, -0.40175477f, -0.27610952f, -0.15948685f,
     -0.07841178f, -0.033079132f, -0.012007298f, -0.0037861282f, -0.001028987f, -0.00022968584f,
     -4.6807516e-05f, 3.336332e-06f, 5.432446e-06f},
    {-0.37614432f, -0.3051751f, -0.13498451f, 0.040608853f, 0.14634478f, 0.16587618f, 0.13010354f,
     0.079861425f, 0.040123727f, 0.016863618f, 0.006002911f, 0.0018240119f, 0.0004755964f, 0.00010680771f,
     2.0716787e-05f, 3.4777977e-06f},
    {0.00032536377f, 0.12925115f, 0.18140405f, 0.14364292f, 0.05880893f, -0.014067632f, -0.04708633f,
     -0.046062954f, -0.029670967f, -0.01623885f, -0.005961011f, -0.0022524856f, -0.001479287f, -0.0003583027f,
     -0.00077068113f, -0.00041505057f},
    {0.1107951f, 0.07911271f, 0.0013866201f, -0.056083355f, -0.067729495f, -0.04190733f, -0.009838517f,
     0.009038827f, 0.0129514f, 0.009374958f, 0.0048985803f, 0.0020130286f, 0.00067474355f, 0.000188412f,
     4.432067e-05f, 8.854187e-06f},
};
#else
#define ERF_STEP (137.0f / 256)
#define ERF_DEGREE 7
static const f32 ERF_TABLE[ERF_DEGREE + 1][TABLE_SIZE] ALIGNED(64) = {
    {0.0f, 0.55084544f, 0.8698855f, 0.97682124f, 0.99753255f, 0.99984574f, 0.9999944f, 0.9999999f},
    {0.12837917f, 0.8473767f, 0.35887304f, 0.08571327f, 0.011545112f, 0.0008769829f, 3.756877e-05f,
     9.0762353e-07f},
    {2.4686972e-07f, -0.45348346f, -0.38411203f, -0.13760532f, -0.024720734f, -0.0023448193f, -0.00011995659f,
     -2.9071912e-06f},
    {-0.3761366f, -0.120679535f, 0.15444979f, 0.11871485f, 0.03142009f, 0.003893686f, 0.00024570472f,
     8.189156e-06f},
    {0.00015293204f, 0.18358259f, 0.04561088f, -0.049595006f, -0.025137866f, -0.004493539f, -0.00037890894f,
     -3.2414886e-05f},
    {0.11182862f, -0.0027401715f, -0.06568831f, -0.003892232f, 0.01232103f, 0.0035709096f, 0.0003811249f,
     1.8789062e-05f},
    {0.002881647f, -0.048809726f, 0.008737711f, 0.016741104f, -0.0042511327f, -0.0013902916f, -9.3083894e-05f,
     0.00014803364f},
    {-0.029339183f, 0.004873616f, 0.011362585f, -0.005757368f, -0.0017762443f, 0.000665942f, 0.0002007407f,
     1.7531765e-05f},
};
#endif

INLINE vf32 erf_f32(vf32 x)
{
    vf32 a = at_most_f32(abs_f32(x), splat_f32(3.99f));
    vf32 rounded = horner(a, splat_f32(1 / ERF_STEP), ROUNDER);
    vf32 t = step_back(a, rounded - ROUNDER, ERF_STEP);
    vf32 p = look_up_f32(ERF_TABLE[ERF_DEGREE], (vi32)rounded);
    UNROLLED (i, ERF_DEGREE - 1)
        p = fused_f32(p, t, look_up_f32(ERF_TABLE[ERF_DEGREE - 1 - i], (vi32)rounded));
    vi32 constant = (vi32)look_up_f32(ERF_TABLE[0], (vi32)rounded) | ((rounded == ROUNDER) & (vi32)a);
    return copysign_f32(fused_f32(p, t, (vf32)constant), x);
}

/* Up to here, three floats hold enough of pi / 2 to reduce an argument. */
#define LARGEST_REDUCIBLE 65536.0f

static __attribute__((noinline, cold, unused)) vf32 mend_large_angles(vf32 results, vf32 x, int cosine)
{
    for (int lane = 0; lane < LANES; lane++)
        if (__builtin_fabsf(x[lane]) > LARGEST_REDUCIBLE)
            results[lane] = cosine ? __builtin_cosf(x[lane]) : __builtin_sinf(x[lane]);
    return results;
}

/* |x| = n * pi / 2 + r, and the quadrant picks the sine or cosine of r, and its sign. */
INLINE vf32 sine_or_cosine(vf32 x, int cosine)
{
    vf32 a = abs_f32(x);
    vf32 rounded = horner(a, splat_f32(0x1.45f306p-1f), ROUNDER), n = rounded - ROUNDER;
    vf32 r = step_back(step_back(step_back(a, n, 0x1.921fb6p0f), n, -0x1.777a5cp-25f), n, -0x1.ee59dap-50f);
    vf32 square = r * r;
    vf32 odd = horner(horner(splat_f32(-0.0001950554f), square, 0.008332095f), square, -0.16666654f);
    vf32 even = horner(horner(splat_f32(2.441208e-05f), square, -0.001388713f), square, 0.04166664f);
    odd = fused_f32(odd * square, r, r);
    even = horner(horner(even, square, -0.5f), square, 1);
    vu32 quadrant = (vu32)rounded + (u32)cosine;
    vu32 sign = (quadrant << 30 ^ (cosine ? (vu32){0} : (vu32)x)) & 0x80000000;
    vf32 results = (vf32)((vu32)select_f32((quadrant & 1) == 0, odd, even) ^ sign);
    return any_lane(a > LARGEST_REDUCIBLE) ? mend_large_angles(results, x, cosine) : results;
}

DEFINE_UNARY(vf32, sin_f32, vf32, sine_or_cosine(a, 0))
DEFINE_UNARY(vf32, cos_f32, vf32, sine_or_cosine(a, 1))
