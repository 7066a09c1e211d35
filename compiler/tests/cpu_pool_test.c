/* Batches on the thread pool: every task once, launches in order, and the caller's environment. */
#include <fenv.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/cpu_unit.h"
#include "support/protect.h"

/* A batch of launches that all call `function(data, ...)`. */
static Batch *prepare(Device *device, Arena *arena, TaskFunction *function, void *data, Geometry geometry,
                      int count)
{
    const Geometry *kept = COPY_ARRAY(arena, &geometry, 1);
    Call *calls = NEW_ARRAY(arena, Call, count);
    for (int i = 0; i < count; i++)
        calls[i] = (Call){(void *)function, kept, .arguments = data};
    Batch *batch = device->backend->create_batch(device, arena, count, false);
    cr_assert(device->backend->prepare(batch, calls, NULL));
    return batch;
}

static void run_once(Device *device, Arena *arena, TaskFunction *function, void *data, Geometry geometry)
{
    cr_assert(device->backend->run(prepare(device, arena, function, data, geometry, 1), NULL, NULL));
}

/* ---- Order and coverage ---- */

enum { MOST_TASKS = 1000, SCRATCH_BYTES = 200, LAUNCHES = 10, RUNS = 30 };

typedef struct {
    const Backend *backend;
    Batch *batch;
    int64_t tasks;
    int visits[MOST_TASKS];
    _Atomic int64_t finished;
    atomic_int ranges, faults;
} Tally;

/* On a task's nth visit, every earlier launch must have finished and no later one begun. */
static void tally_tasks(const void *arguments, int64_t first, int64_t end, void *scratch)
{
    Tally *tally = (Tally *)arguments;
    volatile int64_t *own = (int64_t *)((char *)scratch + SCRATCH_BYTES) - 1;
    *own = first;
    tally->ranges++;
    for (int64_t task = first; task < end; task++)
        tally->faults += tally->finished++ / tally->tasks != tally->visits[task]++;
    tally->faults += first >= end || *own != first || (uintptr_t)scratch % 64 != 0;
}

static Tally *prepare_tally(Device *device, Arena *arena, int tasks, int threads, bool whole_shares)
{
    Tally *tally = NEW(arena, Tally);
    Geometry geometry = {sym_const(tasks), sym_const(SCRATCH_BYTES), threads, .whole_shares = whole_shares};
    *tally = (Tally){device->backend, prepare(device, arena, tally_tasks, tally, geometry, LAUNCHES), tasks};
    return tally;
}

static void *run_tally(void *data)
{
    Tally *tally = data;
    for (int i = 0; i < RUNS; i++)
        tally->faults += !tally->backend->run(tally->batch, NULL, NULL);
    return NULL;
}

static bool is_complete(const Tally *tally)
{
    return tally->faults == 0 && tally->finished == tally->tasks * LAUNCHES * RUNS;
}

ARENA_TEST(cpu_pool, runs_every_task_once_and_launches_in_order)
{
    static const int THREADS[] = {1, 2, 5, 40}, TASKS[] = {0, 1, 2, 3, 41, MOST_TASKS};
    for (int i = 0; i < COUNT_OF(THREADS); i++) {
        Device *device = cpu_open(arena, NULL, THREADS[i]);
        for (int j = 0; j < COUNT_OF(TASKS) * 2; j++) {
            int tasks = TASKS[j / 2], most_threads = j % 3 == 0 ? 3 : 0;
            bool whole_shares = j % 2;
            Tally *tally = prepare_tally(device, arena, tasks, most_threads, whole_shares);
            run_tally(tally);
            cr_assert(is_complete(tally), "%d tasks on %d threads", tasks, THREADS[i]);
            int shares = MIN(tasks, most_threads ? MIN(most_threads, THREADS[i]) : THREADS[i]);
            cr_assert(!whole_shares || tally->ranges == shares * LAUNCHES * RUNS);
        }
    }
}

ARENA_TEST(cpu_pool, serves_several_callers_at_once)
{
    enum { CALLERS = 3 };
    Device *device = cpu_open(arena, NULL, 3);
    Tally *tallies[CALLERS];
    pthread_t callers[CALLERS];
    for (int i = 0; i < CALLERS; i++) {
        tallies[i] = prepare_tally(device, arena, MOST_TASKS, i, false);
        cr_assert(pthread_create(&callers[i], NULL, run_tally, tallies[i]) == 0);
    }
    for (int i = 0; i < CALLERS; i++) {
        pthread_join(callers[i], NULL);
        cr_assert(is_complete(tallies[i]));
    }
}

ARENA_TEST(cpu_pool, works_in_the_child_of_a_fork)
{
    Arena *owner = arena_create(arena);
    Tally *tally = prepare_tally(cpu_open(owner, NULL, 3), arena, MOST_TASKS, 0, false);
    pid_t child = fork();
    run_tally(tally);
    arena_destroy(owner);
    if (child == 0)
        _exit(!is_complete(tally));
    int status;
    cr_assert(waitpid(child, &status, 0) == child && status == 0 && is_complete(tally));
}

/* ---- Sharing ---- */

/* Whoever takes task 0 is stuck until all other work is done, which takes a thief. */
static void stall_on_first_task(const void *arguments, int64_t first, int64_t end,
                                __attribute__((unused)) void *scratch)
{
    _Atomic int64_t *left = (_Atomic int64_t *)arguments;
    *left -= end - first;
    while (first == 0 && *left > 0)
        usleep(100);
}

ARENA_TEST(cpu_pool, others_take_the_tail_of_a_stalled_share)
{
    _Atomic int64_t left = 64;
    run_once(cpu_open(arena, NULL, 2), arena, stall_on_first_task, &left, (Geometry){sym_const(64)});
    cr_assert_eq(left, 0);
}

typedef struct {
    atomic_int arrived, rounding_upward;
} Meeting;

static void meet(const void *arguments, __attribute__((unused)) int64_t first,
                 __attribute__((unused)) int64_t end, __attribute__((unused)) void *scratch)
{
    Meeting *meeting = (Meeting *)arguments;
    volatile float tiny = 0x1p-30F;
    meeting->rounding_upward += 1 + tiny > 1;
    for (meeting->arrived++; meeting->arrived < 3;)
        usleep(100);
}

ARENA_TEST(cpu_pool, workers_follow_the_callers_floating_point_modes)
{
    Device *device = cpu_open(arena, NULL, 3);
    for (int upward = 1; upward >= 0; upward--) {
        fesetround(upward ? FE_UPWARD : FE_TONEAREST);
        Meeting meeting = {0};
        run_once(device, arena, meet, &meeting, (Geometry){sym_const(3)});
        cr_assert_eq(meeting.rounding_upward, 3 * upward);
    }
}

static void note_thread(void *identities, int thread)
{
    ((pid_t *)identities)[thread] = gettid();
}

static bool is_asleep(Arena *arena, pid_t thread)
{
    FILE *file = fopen(arena_printf(arena, "/proc/self/task/%d/stat", thread), "re");
    char state = 0;
    cr_assert(file && fscanf(file, "%*d (%*[^)]) %c", &state) == 1);
    fclose(file);
    return state == 'S';
}

ARENA_TEST(cpu_pool, idle_workers_sleep_and_each_can_be_woken)
{
    enum { THREADS = 35 };
    Device *device = cpu_open(arena, NULL, THREADS);
    pid_t first[THREADS] = {0}, second[THREADS] = {0};
    device->backend->each_thread(device, note_thread, first);
    cr_assert_eq(first[0], gettid());
    for (int i = 1; i < THREADS; i++) {
        for (int j = 0; j < i; j++)
            cr_assert_neq(first[i], first[j]);
        while (!is_asleep(arena, first[i]))
            usleep(1000);
    }
    device->backend->each_thread(device, note_thread, second);
    cr_assert(memcmp(first, second, sizeof first) == 0);
}

/* ---- Memory ---- */

ARENA_TEST(cpu_memory, is_aligned_or_refused)
{
    Device *device = cpu_open(arena, NULL, 1);
    hone_error error;
    for (size_t bytes = 0; bytes < 8 << 20; bytes = bytes * 7 + 1) {
        char *memory = device->backend->allocate(device, bytes, &error);
        cr_assert(memory && (uintptr_t)memory % 256 == 0);
        memset(memory, 1, bytes);
        device->backend->release(device, memory);
    }
    cr_assert(!device->backend->allocate(device, SIZE_MAX, &error) && strstr(error.message, "out of memory"));
}
