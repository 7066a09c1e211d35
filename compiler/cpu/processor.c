/* Detecting the processor's instructions, caches and usable cores. Whatever cannot be read has a default. */
#include "cpu/processor.h"

#include <math.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef __x86_64__
#include <cpuid.h>
#define HAS(feature) __builtin_cpu_supports(feature) /* this also asks whether the kernel enables it */
#define MADE_BY(vendor) __builtin_cpu_is(vendor)
#else
#define HAS(feature) false
#define MADE_BY(vendor) false
#endif

/* ---- Architectures ---- */

static bool has_f16c(void)
{
#ifdef __x86_64__
    unsigned a, b, c, d;
    return __get_cpuid(1, &a, &b, &c, &d) && (c & bit_F16C);
#else
    return false;
#endif
}

static bool has_avx2(void)
{
    return HAS("avx2") && HAS("fma") && HAS("bmi") && HAS("bmi2") && has_f16c();
}

static bool has_avx512(void)
{
    return HAS("avx512f") && HAS("avx512bw") && HAS("avx512dq") && HAS("avx512vl") && has_avx2();
}

static bool always(void)
{
    return true;
}

#define AVX2_FLAGS "-mavx2", "-mfma", "-mf16c", "-mbmi", "-mbmi2"

/* The best first. */
static const Architecture ARCHITECTURES[] = {
    {"avx512", 16, 32, has_avx512,
     (const char *const[]){AVX2_FLAGS, "-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl",
                           "-mprefer-vector-width=512", NULL}},
    /* With generic tuning, GCC copies vectors of 64-bit lanes in 16-byte pieces, and reading them stalls. */
    {"avx2", 8, 16, has_avx2, (const char *const[]){AVX2_FLAGS, "-mtune=skylake-avx512", NULL}},
    {"portable", 4, 16, always, (const char *const[]){"-ftree-slp-vectorize", NULL}},
};

const Architecture *processor_architecture(const char *name)
{
    for (int i = 0; i < COUNT_OF(ARCHITECTURES); i++)
        if (name ? strcmp(name, ARCHITECTURES[i].name) == 0 : ARCHITECTURES[i].is_present())
            return &ARCHITECTURES[i];
    fail("'%s' is not a CPU architecture: choose avx512, avx2 or portable", name);
}

/* ---- The kernel's reports ---- */

/* The beginning of a file in /proc or /sys, which cannot be mapped; "" if it cannot be read. */
static char *read_report(Arena *arena, const char *folder, const char *name)
{
    enum { LONGEST = 4000 };
    char *text = arena_allocate(arena, LONGEST + 1, 1);
    FILE *file = fopen(arena_printf(arena, "%s%s", folder, name), "re");
    if (file) {
        text[fread(text, 1, LONGEST, file)] = 0;
        fclose(file);
    }
    return text;
}

static const char *processor_name(Arena *arena)
{
    const char *line = strstr(read_report(arena, "/proc/", "cpuinfo"), "model name");
    char name[128];
    return line && sscanf(line, "model name : %127[^\n]", name) == 1 ? arena_printf(arena, "%s", name)
                                                                     : "CPU";
}

/* The C library asks the processor, but on AMD's it adds up L3 caches that no one core can use. */
static int64_t cache_bytes(Arena *arena, const char *index, int question, int64_t usual)
{
    const char *folder = arena_printf(arena, "/sys/devices/system/cpu/cpu0/cache/%s/", index);
    int64_t bytes = strtoll(read_report(arena, folder, "size"), NULL, 10) * 1024;
    if (bytes <= 0)
        bytes = sysconf(question);
    return bytes > 0 ? bytes : usual;
}

Machine processor_describe(Arena *arena, const Architecture *architecture, bool native)
{
    return (Machine){
        .info = {.device = HONE_CPU,
                 .name = processor_name(arena),
                 .architecture = architecture->name,
                 .driver = ""},
        .lanes = architecture->lanes,
        .registers = architecture->registers,
        .bf16_dot = native && architecture->lanes == 16 && HAS("avx512bf16"),
        .streams_through_l2 = native && MADE_BY("amd"),
        .l1_bytes = cache_bytes(arena, "index0", _SC_LEVEL1_DCACHE_SIZE, 32 << 10),
        .l2_bytes = cache_bytes(arena, "index2", _SC_LEVEL2_CACHE_SIZE, 512 << 10),
        .l3_bytes = cache_bytes(arena, "index3", _SC_LEVEL3_CACHE_SIZE, 8 << 20),
    };
}

/* ---- Cores ---- */

/* Version 2 has "quota period" in one file, and version 1 a file for each. No quota is "max" or -1. */
static double group_quota(Arena *arena, const char *folder)
{
    char *both = arena_printf(arena, "%s %s %s", read_report(arena, folder, "/cpu.max"),
                              read_report(arena, folder, "/cpu.cfs_quota_us"),
                              read_report(arena, folder, "/cpu.cfs_period_us"));
    double quota = strtod(both, &both), period = strtod(both, NULL);
    return quota > 0 && period > 0 ? quota / period : INFINITY;
}

/* In a container the group's own folder may be mounted as the root, which this walk reaches too. */
static double lineage_quota(Arena *arena, const char *mount, char *group)
{
    double quota = INFINITY;
    for (char *end = strchr(group, 0); end; end = strrchr(group, '/')) {
        *end = 0;
        quota = fmin(quota, group_quota(arena, arena_printf(arena, "%s%s", mount, group)));
    }
    return quota;
}

double processor_quota(Arena *arena, const char *membership_path, const char *root)
{
    double quota = INFINITY;
    char *lines = read_report(arena, membership_path, "");
    for (char *line; (line = strsep(&lines, "\n"));) { /* number:controllers:group */
        strsep(&line, ":");
        const char *controllers = strsep(&line, ":");
        if (line && !*controllers)
            quota = fmin(quota, lineage_quota(arena, root, line));
        else if (line && strstr(arena_printf(arena, ",%s,", controllers), ",cpu,"))
            quota = fmin(quota, lineage_quota(arena, arena_printf(arena, "%s/cpu", root), line));
    }
    return quota;
}

int processor_count_cores(Arena *arena)
{
    cpu_set_t masks[8]; /* room for 8192 processors, the most that Linux supports */
    long cores = sched_getaffinity(0, sizeof masks, masks) == 0 ? CPU_COUNT_S(sizeof masks, masks)
                                                                : sysconf(_SC_NPROCESSORS_ONLN);
    /* Rounded down: a thread that the quota throttles stalls all the others. */
    Arena *scratch = arena_create(arena);
    double quota = floor(processor_quota(scratch, "/proc/self/cgroup", "/sys/fs/cgroup"));
    arena_destroy(scratch);
    return (int)fmax(1, fmin((double)cores, quota));
}
