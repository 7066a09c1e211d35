/* Small words that all the CPU's templates use. */
#pragma once

#define OUT_OF_LINE static __attribute__((noinline, noclone))

/* The opposite of UNROLLED: a loop whose body is compiled once, which keeps compiling quick. */
#define ROLLED(i, count) _Pragma("GCC unroll 1") for (idx i = 0, i##_end = (count); i < i##_end; i++)

enum { LINE_BYTES = 64 };

INLINE idx ceil_div(idx a, idx b)
{
    return quotient(a + b - 1, b);
}

/* How many lanes of the vector that starts at `first` lie before `end`. */
INLINE int lanes_before(idx end, idx first)
{
    return __builtin_constant_p(end) && end % LANES == 0 ? LANES : min_idx(LANES, end - first);
}

INLINE void prefetch(const void *address)
{
    __builtin_prefetch(address, 0, 2);
}
