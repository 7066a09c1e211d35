/* See float8.h. */
#include "base/float8.h"

#include <math.h>

enum { SIGN = 0x80 };

typedef struct {
    int fraction_bits, bias;
    int largest;  /* the code of the largest finite number */
    int overflow; /* what anything larger becomes: that number, infinity or NaN */
    int nan;      /* SIGN where it takes the place of -0 */
} Format;

static const Format FORMATS[] = {
    [HONE_F8_E4M3FN] = {3, 7, 0x7e, 0x7e, 0x7f},    [HONE_F8_E5M2] = {2, 15, 0x7b, 0x7c, 0x7f},
    [HONE_F8_E4M3FNUZ] = {3, 8, 0x7f, SIGN, SIGN},  [HONE_F8_E5M2FNUZ] = {2, 16, 0x7f, SIGN, SIGN},
    [HONE_F8_E8M0FNU] = {0, 127, 0xfe, 0xff, 0xff}, /* powers of two, with no sign and no zero */
};

float float8_widen(hone_dtype dtype, uint8_t code)
{
    Format format = FORMATS[dtype];
    if (code == format.nan)
        return NAN;
    if (dtype == HONE_F8_E8M0FNU)
        return ldexpf(1, code - format.bias);
    int bits = code & ~SIGN, one = 1 << format.fraction_bits, exponent = bits / one;
    float magnitude = ldexpf((float)(exponent ? one + bits % one : bits),
                             (exponent ? exponent : 1) - format.bias - format.fraction_bits);
    if (bits > format.largest)
        magnitude = bits == format.overflow ? INFINITY : NAN;
    return code & SIGN ? -magnitude : magnitude;
}

uint8_t float8_narrow(hone_dtype dtype, float value)
{
    Format format = FORMATS[dtype];
    if (isnan(value))
        return (uint8_t)format.nan;
    int code = format.overflow;
    if (isfinite(value)) {
        int exponent = ilogbf(fmaxf(fabsf(value), ldexpf(1, 1 - format.bias)));
        int steps = (int)rint(ldexp(fabsf(value), format.fraction_bits - exponent));
        int rounded = ((exponent + format.bias - 1) << format.fraction_bits) + steps;
        code = rounded > format.largest ? format.overflow : rounded;
    }
    bool keeps_sign = dtype != HONE_F8_E8M0FNU && (code || format.nan != SIGN);
    return (uint8_t)(keeps_sign && signbit(value) ? code | SIGN : code);
}
