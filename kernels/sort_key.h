/* Numbers as unsigned keys in the same order, of which only the low KEY_BYTES are not zero. */
#pragma once

#if KEY_BYTES > 4
typedef u64 Key;
#else
typedef u32 Key;
#endif

#if defined(LOWEST)

INLINE Key sort_key(Number x)
{
    return (Key)x - (Key)LOWEST;
}

#elif defined(Number)

/* The two zeros are equal, and every NaN is the greatest. */
INLINE Key sort_key(Number x)
{
    const Key sign = (Key)1 << (8 * KEY_BYTES - 1);
    union {
        Number value;
        Key bits;
    } number = {x == 0 ? 0 : x};
    if (x != x)
        return ~(Key)0;
    return number.bits & sign ? ~number.bits : number.bits | sign;
}

#endif
