/* The CPU device: detection, building, loading and counting spills. */
#include <math.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cpu/processor.h"
#include "cpu/spills.h"
#include "support/cpu_unit.h"
#include "support/protect.h"

static Unit *answering(Arena *arena, const char *name, int answer)
{
    return cpu_unit(arena, name, arena_printf(arena, "*(int *)args = %d;", answer));
}

static int ask(TaskFunction *kernel)
{
    int answer = -1;
    kernel(&answer, 0, 1, NULL);
    return answer;
}

static void build_one(Arena *arena, void *answer)
{
    Unit *unit = answering(arena, "kernel", *(int *)answer);
    cr_assert_eq(ask(cpu_unit_load(cpu_open(arena, NULL, 1), arena, unit)), *(int *)answer);
}

static const char *write_file(Arena *arena, const char *folder, const char *name, const char *text)
{
    const char *path = arena_printf(arena, "%s/%s", folder, name);
    file_publish(arena, path, &(Bytes){text, strlen(text)}, 1);
    chmod(path, 0700);
    return path;
}

/* Makes the compiler a script that logs a byte for each run. Returns the log's path. */
static const char *count_compiler_runs(Arena *arena)
{
    const char *folder = use_empty_cache(arena);
    setenv("HONE_CC",
           write_file(arena, folder, "a compiler", "#!/bin/sh\necho >>\"$0.log\"\nexec cc \"$@\"\n"), 1);
    return arena_printf(arena, "%s/a compiler.log", folder);
}

static size_t runs_so_far(Arena *arena, const char *log)
{
    return strlen(file_read_text(arena, log));
}

ARENA_TEST(cpu_build, shares_files_and_finds_each_unit_again_without_a_process)
{
    enum { UNITS = 40 };
    const char *log = count_compiler_runs(arena);
    Device *device = cpu_open(arena, NULL, 1);
    Unit *units[UNITS];
    for (int i = 0; i < UNITS; i++) /* each twice */
        units[i] = answering(arena, arena_printf(arena, "kernel%d", i / 2), i / 2);
    cpu_units_build(device, arena, units, UNITS);
    size_t runs = runs_so_far(arena, log);
    cr_assert_leq(runs, 1 + 2 * (size_t)processor_count_cores(arena));
    for (int i = 0; i < UNITS; i++)
        cr_assert_eq(ask(cpu_unit_load(device, arena, units[i])), i / 2);

    cr_assert_eq(ask(cpu_unit_load(cpu_open(arena, NULL, 1), arena, answering(arena, "kernel7", 7))), 7);
    cr_assert_eq(runs_so_far(arena, log), runs);
    if (device->machine.lanes > 4) {
        cpu_unit_load(cpu_open(arena, "portable", 1), arena, answering(arena, "kernel7", 7));
        cr_assert_gt(runs_so_far(arena, log), runs);
    }
}

ARENA_TEST(cpu_build, fails_only_the_faulty_units)
{
    Device *device = cpu_open(arena, NULL, 1);
    Unit *units[] = {answering(arena, "first", 1), cpu_unit(arena, "broken", "no_such_word();"),
                     answering(arena, "third", 3), answering(arena, "fourth", 4)};
    units[3]->entries.items[0].name = "misnamed";
    cpu_units_build(device, arena, units, COUNT_OF(units));
    cr_assert(!units[1]->binary && strstr(units[1]->failure, "no_such_word"));
    cr_assert(!units[3]->binary && strstr(units[3]->failure, "misnamed"));
    cr_assert(ask(cpu_unit_load(device, arena, units[0])) == 1 &&
              ask(cpu_unit_load(device, arena, units[2])) == 3);
}

ARENA_TEST(cpu_build, rebuilds_whichever_entry_is_damaged)
{
    const char *folder = use_empty_cache(arena);
    build_one(arena, &(int){5});
    int count;
    char **paths = cache_entry_paths(arena, folder, &count);
    cr_assert_geq(count, 2);
    for (int i = 0; i < count; i++) {
        cr_assert(truncate(paths[i], 33) == 0);
        build_one(arena, &(int){5});
    }
}

ARENA_TEST(cpu_build, kernels_outlive_their_units_and_the_cache)
{
    use_empty_cache(arena);
    setenv("HONE_CACHE_BYTES", "0", 1);
    Device *device = cpu_open(arena, NULL, 1);
    TaskFunction *kernels[3];
    for (int i = 0; i < COUNT_OF(kernels); i++) {
        Arena *owner = arena_create(arena);
        Unit *unit = answering(owner, "same_name", i);
        cpu_units_build(device, owner, &unit, 1);
        kernels[i] = cpu_unit_load(device, arena, unit);
        arena_destroy(owner);
    }
    for (int i = 0; i < COUNT_OF(kernels); i++)
        cr_assert_eq(ask(kernels[i]), i);
}

ARENA_TEST(cpu_build, loads_more_libraries_than_files_may_be_open)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = 64;
    cr_assert(setrlimit(RLIMIT_NOFILE, &limit) == 0);
    for (int i = 0; i < 100; i++)
        build_one(arena, &(int){i % 2});
}

ARENA_TEST(cpu_build, leaves_no_temporary_files_and_tolerates_ignored_children)
{
    use_empty_cache(arena);
    const char *temporary = folder_create_temporary(arena);
    setenv("TMPDIR", temporary, 1);
    signal(SIGCHLD, SIG_IGN);
    build_one(arena, &(int){1});
    cr_assert(rmdir(temporary) == 0);
}

ARENA_TEST(cpu_build, blames_a_missing_or_broken_compiler_only_when_building)
{
    const char *folder = use_empty_cache(arena);
    setenv("HONE_CC", "no-such-compiler", 1);
    cr_assert_str_eq(cpu_open(arena, NULL, 1)->machine.info.compiler, "none");
    expect_failure(build_one, &(int){1}, "cannot find the C compiler 'no-such-compiler'");
    setenv("HONE_CC",
           write_file(arena, folder, "cc", "#!/bin/sh\necho no assembler\n[ \"$1\" = --version ]\n"), 1);
    expect_failure(build_one, &(int){1}, "cannot build kernels: no assembler");
}

/* ---- Spills ---- */

static int spills_with_accumulators(Arena *arena, const char *architecture, int accumulators)
{
    Unit *unit =
        cpu_unit(arena, "canary",
                 arena_printf(arena,
                              "enum { N = %d }; const f32 *in = args[0]; vf32 sums[N];"
                              "UNROLLED (j, N) sums[j] = splat_f32(0);"
                              "for (idx i = first; i < end; i++)"
                              "    UNROLLED (j, N) sums[j] += load_f32(in + (i * N + j) * LANES, LANES);"
                              "UNROLLED (j, N) store_f32((f32 *)args[1] + j * LANES, sums[j], LANES);",
                              accumulators));
    cpu_units_build(cpu_open(arena, architecture, 1), arena, &unit, 1);
    cr_assert(!unit->failure, "%s", unit->failure);
    return unit->entries.items[0].spills;
}

ARENA_TEST(cpu_spills, canaries)
{
    use_empty_cache(arena);
    for (int from_cache = 0; from_cache < 2; from_cache++) {
        cr_assert_eq(spills_with_accumulators(arena, NULL, 8), 0);
        cr_assert_gt(spills_with_accumulators(arena, NULL, 48), 0);
    }
}

ARENA_TEST(cpu_spills, counts_only_marked_vectors_in_innermost_loops)
{
    Assembly *assembly = spills_read_assembly(arena, "helper:\n"
                                                     ".LBB0_1:   # =>This Inner Loop Header\n"
                                                     "\tvmovaps\t%zmm1, 64(%rsp)  # 64-byte Spill\n"
                                                     "\tjne\t.LBB0_1\n"
                                                     "\tretq\n"
                                                     "nested:\n"
                                                     "\tvmovaps\t%zmm0, (%rsp)\t# x, %sfp\n"
                                                     ".L1:\n"
                                                     "\tvmovaps\t%zmm0, (%rsp)\t# x, %sfp\n"
                                                     ".L2:\n"
                                                     "\tmovq\t8(%rsp), %rax\t# %sfp, i\n"
                                                     "\tvmovaps\t%zmm0, 64(%rsp)\t# x, array\n"
                                                     "\tja\t.L4\t#,\n"
                                                     ".L3:\n"
                                                     "\tjne\t.L2\t#,\n"
                                                     "\tcall\thelper\t#\n"
                                                     "\tjne\t.L1\t#,\n"
                                                     "\tjmp\thelper\t#\n"
                                                     ".L4:\n"
                                                     "\tvmovaps\t(%rsp), %zmm0\t# %sfp, x\n"
                                                     "\tjmp\t.L3\t#\n"
                                                     "straight:\n"
                                                     "\tja\t.L6\t#,\n"
                                                     ".L5:\n"
                                                     "\tret\t\n"
                                                     ".L6:\n"
                                                     "\tvmovaps\t(%rsp), %zmm0\t# %sfp, x\n"
                                                     "\tjmp\t.L5\t#\n");
    cr_assert_eq(spills_count(assembly, "nested"), 2);
    cr_assert_eq(spills_count(assembly, "helper"), 1);
    cr_assert_eq(spills_count(assembly, "straight"), 0);
    cr_assert_eq(spills_count(assembly, "absent"), -1);
}

/* ---- Detection ---- */

static void open_architecture(Arena *arena, void *name)
{
    cpu_open(arena, name, 1);
}

ARENA_TEST(cpu_processor, describes_the_machine)
{
    const Machine *machine = &cpu_open(arena, NULL, 0)->machine;
    cr_assert(*machine->info.name && machine->info.threads == processor_count_cores(arena));
    cr_assert(machine->l1_bytes >= 16 << 10 && machine->l2_bytes > machine->l1_bytes);
    machine = &cpu_open(arena, "avx512", 3)->machine;
    cr_assert(machine->lanes == 16 && machine->registers == 32 && !machine->bf16_dot &&
              machine->info.threads == 3);
    expect_failure(open_architecture, "sm_90a", "not a CPU architecture");
}

ARENA_TEST(cpu_processor, respects_affinity)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    cr_assert(sched_setaffinity(0, sizeof one, &one) == 0);
    cr_assert_eq(processor_count_cores(arena), 1);
}

ARENA_TEST(cpu_processor, reads_quotas_of_both_cgroup_versions)
{
    const char *root = folder_create_temporary(arena);
    static const char *const FOLDERS[] = {"outer", "outer/inner", "cpu", "cpu/job"};
    for (int i = 0; i < COUNT_OF(FOLDERS); i++)
        mkdir(arena_printf(arena, "%s/%s", root, FOLDERS[i]), 0700);
    const char *second = write_file(arena, root, "second", "0::/outer/inner\n");
    write_file(arena, root, "outer/inner/cpu.max", "max 100000\n");
    cr_assert(isinf(processor_quota(arena, second, root)));
    write_file(arena, root, "outer/cpu.max", "250000 100000\n");
    cr_assert_eq(processor_quota(arena, second, root), 2.5);

    const char *first = write_file(arena, root, "first", "5:cpuset:/outer\n4:cpu,cpuacct:/job\n");
    write_file(arena, root, "cpu/job/cpu.cfs_period_us", "50000\n");
    write_file(arena, root, "cpu/job/cpu.cfs_quota_us", "-1\n");
    cr_assert(isinf(processor_quota(arena, first, root)));
    write_file(arena, root, "cpu/job/cpu.cfs_quota_us", "200000\n");
    cr_assert_eq(processor_quota(arena, first, root), 4.0);
}
