/* Measures a CPU's peak rates on all the target's threads at once. Disturbances only slow a round
 * down, so the best of several short rounds is the peak.
 *
 * This file is always built optimised and without sanitizers, and may contract a * b + c. */
#include "measure/peak_cpu.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>
#ifdef __x86_64__
#include <immintrin.h>
#endif

enum {
    CHAINS = 12,      /* independent sums: two units with a latency of six, within sixteen registers */
    STEPS = 1 << 19,  /* about a millisecond */
    FLOP_ROUNDS = 96, /* a thread that has just woken may share a core for tens of milliseconds */
    COPY_ROUNDS = 3,
    HUGE_PAGE = 2 << 20,
};

static double best_seconds(hone_target *target, void (*work)(void *data, int thread), void *data, int rounds)
{
    double best = INFINITY;
    for (int round = 0; round < rounds; round++) {
        struct timespec start, end;
        clock_gettime(CLOCK_MONOTONIC, &start);
        hone_target_each_thread(target, work, data);
        clock_gettime(CLOCK_MONOTONIC, &end);
        best = fmin(best, (double)(end.tv_sec - start.tv_sec) + 1e-9 * (double)(end.tv_nsec - start.tv_nsec));
    }
    return best;
}

/* ---- Arithmetic ---- */

typedef struct {
    void (*run)(void *unused, int thread);
    int flops; /* of one instruction */
} Loop;

/* A row defines a loop of CHAINS * STEPS instructions. Volatile variables hide the operand and keep
 * the sums, which start unequal, so that the compiler can neither fold nor merge the chains. */
#define LOOP(name, attributes, bytes, step)                                             \
    attributes static void name(void *unused, int thread)                               \
    {                                                                                   \
        typedef float Vector __attribute__((vector_size(bytes)));                       \
        (void)unused, (void)thread;                                                     \
        volatile Vector hidden = (Vector){0} + 0.5F;                                    \
        Vector x = hidden, sums[CHAINS];                                                \
        _Pragma("GCC unroll 16") for (int c = 0; c < CHAINS; c++) sums[c] = hidden;     \
        for (int i = 0; i < STEPS; i++) {                                               \
            _Pragma("GCC unroll 16") for (int c = 0; c < CHAINS; c++) sums[c] = (step); \
        }                                                                               \
        _Pragma("GCC unroll 16") for (int c = 0; c < CHAINS; c++) hidden = sums[c];     \
    }

LOOP(portable_loop, , 16, x *sums[c] + x)
#ifdef __x86_64__
LOOP(avx2_loop, __attribute__((target("avx2,fma"))), 32, _mm256_fmadd_ps(sums[c], x, x))
LOOP(avx512_loop, __attribute__((target("avx512f"))), 64, _mm512_fmadd_ps(sums[c], x, x))
LOOP(bf16_loop, __attribute__((target("avx512bf16"))), 64,
     _mm512_dpbf16_ps(sums[c], (__m512bh)x, (__m512bh)x))
#endif

/* The widest loop that the target's kernels may use and that this machine runs. */
static Loop choose_loop(__attribute__((unused)) const char *architecture, __attribute__((unused)) bool bf16)
{
#ifdef __x86_64__
    bool avx512 = strstr(architecture, "avx512") && __builtin_cpu_supports("avx512f");
    if (avx512 && bf16 && __builtin_cpu_supports("avx512bf16"))
        return (Loop){bf16_loop, 64};
    if (avx512)
        return (Loop){avx512_loop, 32};
    if (strstr(architecture, "avx") && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return (Loop){avx2_loop, 16};
#endif
    return (Loop){portable_loop, 8};
}

static double loop_flops(hone_target *target, Loop loop)
{
    double flops = (double)hone_target_describe(target)->threads * CHAINS * STEPS * loop.flops;
    return flops / best_seconds(target, loop.run, NULL, FLOP_ROUNDS);
}

double peak_cpu_flops(hone_target *target, hone_dtype precision)
{
    const char *architecture = hone_target_describe(target)->architecture;
    double single = loop_flops(target, choose_loop(architecture, false));
    if (precision == HONE_BF16) /* on some processors the dot product is the slower way */
        return fmax(single, loop_flops(target, choose_loop(architecture, true)));
    return precision == HONE_F64 ? single / 2 : single; /* half the lanes */
}

/* ---- Memory ---- */

typedef struct {
    char *memory;
    size_t share; /* each thread copies this many bytes to just after them */
} Copy;

/* Each thread touches its own pages first, which places them on its NUMA node. */
static void touch_share(void *data, int thread)
{
    const Copy *copy = data;
    memset(copy->memory + 2 * copy->share * thread, 1, 2 * copy->share);
}

static void copy_share(void *data, int thread)
{
    const Copy *copy = data;
    char *from = copy->memory + 2 * copy->share * thread, *to = from + copy->share;
#ifdef __x86_64__
    /* An ordinary store would first read the line that it overwrites. */
    for (size_t i = 0; i < copy->share; i += sizeof(__m128i))
        _mm_stream_si128((__m128i *)(to + i), _mm_load_si128((const __m128i *)(from + i)));
    _mm_sfence();
#else
    memcpy(to, from, copy->share);
#endif
}

double peak_cpu_bandwidth(hone_target *target)
{
    /* Read twice the last cache, within limits that keep this quick. */
    size_t threads = hone_target_describe(target)->threads;
    double source = fmin(fmax(2.0 * (double)sysconf(_SC_LEVEL3_CACHE_SIZE), 64 << 20), 512 << 20);
    Copy copy = {.share = (size_t)ceil(source / (double)threads / HUGE_PAGE) * HUGE_PAGE};
    size_t bytes = 2 * copy.share * threads;
    copy.memory = aligned_alloc(HUGE_PAGE, bytes);
    if (!copy.memory)
        return NAN;
    madvise(copy.memory, bytes, MADV_HUGEPAGE);
    hone_target_each_thread(target, touch_share, &copy);
    double seconds = best_seconds(target, copy_share, &copy, COPY_ROUNDS);
    free(copy.memory);
    return (double)bytes / seconds;
}
