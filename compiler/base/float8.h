/* The 8-bit floating-point formats. Conversions round as PyTorch 2.13's do. */
#ifndef HONE_BASE_FLOAT8_H
#define HONE_BASE_FLOAT8_H

#include "hone.h"

float float8_widen(hone_dtype dtype, uint8_t code);
uint8_t float8_narrow(hone_dtype dtype, float value);

#endif
