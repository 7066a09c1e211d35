/* The micro-kernel under every product: a tile of sums that stays in registers.
 *
 * Each step of the depth loads VECTORS vectors of the right operand and multiplies them by one broadcast
 * element from each row of the left one. The prelude gives:
 *   ROWS, VECTORS     the largest tile
 *   HEIGHTS           the heights to compile, as a mask; they must add up to any count of rows that occurs
 *   Right, load_right the right operand's element type, and its load_T
 *   PAIRS             1: a step takes two bf16 from each operand, through the dot-product instruction
 *   RIGHT_PREFETCHES, LEFT_PREFETCHES   prefetches a step, from the two streams
 *   RIGHT_ONCE        1: the right operand is prefetched so as not to push other data out of the caches */
#pragma once

#include "cpu/template.h"

enum { PANEL = VECTORS * LANES, STEP = PAIRS ? 2 : 1 };

#if PAIRS
typedef bf16 Left;
#else
typedef f32 Left;
#endif

/* Memory to bring into L2 bit by bit, so that the fetches hide behind the multiplications. */
typedef struct {
    const char *at;
    idx step;
} Stream;

typedef struct {
    Stream left, right;
} Streams;

INLINE Stream stream_over(const void *from, idx bytes, idx prefetches)
{
    return (Stream){from, min_idx(LINE_BYTES, ceil_div(bytes, max_idx(prefetches, 1)))};
}

INLINE void stream_advance(Stream *stream, int prefetches, int once)
{
    UNROLLED (i, prefetches) {
        if (once)
            __builtin_prefetch(stream->at, 0, 0);
        else
            prefetch(stream->at);
        stream->at += stream->step;
    }
}

#if PAIRS
/* A pair travels as the bits of one float. */
typedef f32 Pair __attribute__((aligned(2), may_alias));

INLINE vf32 tile_left(const Left *at)
{
    return splat_f32(*(const Pair *)at);
}

INLINE vf32 tile_right(const Right *at)
{
    return load_f32((const f32 *)at, LANES);
}

INLINE vf32 tile_multiply_add(vf32 left, vf32 right, vf32 sum)
{
    __asm__("vdpbf16ps %1, %2, %0" : "+v"(sum) : "v"(left), "v"(right));
    return sum;
}
#else
INLINE vf32 tile_left(const Left *at)
{
    return splat_f32(*at);
}

INLINE vf32 tile_right(const Right *at)
{
    return load_right(at, LANES);
}

#define tile_multiply_add fma_f32
#endif

/* The height of the next tile, with `rows` to go. */
INLINE int tile_height(idx rows)
{
    return rows >= ROWS || HEIGHTS == 1 << ROWS ? ROWS : 31 - __builtin_clz(HEIGHTS & ((2 << rows) - 1));
}

/* Calls an INLINE function whose first argument, the height, must be a constant. */
#define AT_HEIGHT(constant, function, height, ...)         \
    if (HEIGHTS >> (constant)&1 && (height) == (constant)) \
    function(constant, __VA_ARGS__)
#define WITH_HEIGHT(...)           \
    do {                           \
        AT_HEIGHT(8, __VA_ARGS__); \
        AT_HEIGHT(7, __VA_ARGS__); \
        AT_HEIGHT(6, __VA_ARGS__); \
        AT_HEIGHT(5, __VA_ARGS__); \
        AT_HEIGHT(4, __VA_ARGS__); \
        AT_HEIGHT(3, __VA_ARGS__); \
        AT_HEIGHT(2, __VA_ARGS__); \
        AT_HEIGHT(1, __VA_ARGS__); \
    } while (0)

INLINE void tile_clear(int height, vf32 sums[ROWS][VECTORS])
{
    UNROLLED (r, height)
        UNROLLED (v, VECTORS)
            sums[r][v] = (vf32){0};
}

INLINE void tile_save(int height, vf32 sums[ROWS][VECTORS], vf32 *to)
{
    UNROLLED (r, height)
        UNROLLED (v, VECTORS)
            to[r * VECTORS + v] = sums[r][v];
}

/* Adds `steps` steps. The strides are the elements from one step to the next. */
INLINE void tile_accumulate(int height, vf32 sums[ROWS][VECTORS], const Left *const rows[ROWS],
                            idx left_stride, const Right *right, idx right_stride, idx steps, Streams *ahead)
{
    ROLLED (k, steps) {
        vf32 columns[VECTORS];
        stream_advance(&ahead->right, RIGHT_PREFETCHES, RIGHT_ONCE);
        stream_advance(&ahead->left, LEFT_PREFETCHES, 0);
        UNROLLED (v, VECTORS)
            columns[v] = tile_right(right + k * right_stride + v * LANES * STEP);
        UNROLLED (r, height) {
            vf32 element = tile_left(rows[r] + k * left_stride);
            UNROLLED (v, VECTORS)
                sums[r][v] = tile_multiply_add(element, columns[v], sums[r][v]);
        }
    }
}
