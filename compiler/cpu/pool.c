/* The thread pool.
 *
 * The caller announces each parallel launch as a numbered round. Its tasks are cut into a share per
 * thread, and each share into slices, which the owner claims from the front and others from the back.
 * A round ends when its tasks are done, not when every thread has been seen, so nobody waits for a
 * thread that holds no work.
 *
 * A late thread may therefore still be looking at a round that has ended. That is harmless: all that
 * round's shares are exhausted or stamped with a later number, so it can claim nothing, and only
 * a successful claim entitles a thread to read the launch itself. */
#include "cpu/pool.h"

#include <fenv.h>
#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    LINE_BYTES = 128, /* processors fetch cache lines in pairs */
    SLICES = 32,      /* in a share, at most */
};

/* How long a thread waits, in nanoseconds, before each step. */
enum {
    STEAL_AFTER = 1000,         /* sooner, moving the data costs more than waiting for its owner */
    YIELD_CROWDED_AFTER = 3000, /* stealing comes first: it is cheaper than a switch of threads */
    YIELD_AFTER = 30000,        /* by now, the thread that we wait for may need our core */
    SLEEP_AFTER = 300000,       /* long enough to bridge calls in a loop */
    SLEEP_MID_RUN_AFTER = 5000000,
};

/* What a thread must know to claim work. */
typedef struct {
    uint64_t number;
    int64_t tasks;
    int threads;
    int slices; /* in a share, at most; 0 means one, which only its owner may take */
} Round;

/* A share's state is the number of the last round that touched it, then the slices claimed from the
 * back and from the front, a byte each. So a new round needs no pass to reset the shares. */
enum { BACK_SHIFT = 8, NUMBER_SHIFT = 16, COUNT_MASK = 0xff };

typedef struct {
    alignas(LINE_BYTES) _Atomic uint64_t share;
    Pool *pool;
    pthread_t handle;
} Thread;

struct Pool { /* NOLINT(clang-analyzer-optin.performance.Padding): the padding keeps writers apart */
    /* The round. `number` is odd while the rest is changing. */
    alignas(LINE_BYTES) _Atomic uint64_t number;
    _Atomic int64_t tasks;
    atomic_int threads, slices;
    TaskFunction *function;
    const void *arguments;
    PoolScratch scratch;
    femode_t modes;

    alignas(LINE_BYTES) _Atomic int64_t unfinished; /* tasks of the round */

    alignas(LINE_BYTES) atomic_uint sleepers; /* see sleeper_bit */
    atomic_uint alarm;                        /* the futex that they sleep on */
    atomic_bool running, stopping;

    alignas(LINE_BYTES) pthread_mutex_t turn;

    alignas(LINE_BYTES) int size;
    bool crowded; /* there are more threads than cores */
    pid_t process;
    Thread members[];
};

/* ---- Waiting ---- */

typedef struct {
    unsigned spins;
    int64_t began, waited; /* in nanoseconds */
} Wait;

/* One step of a busy wait. The clock is read only now and then, and never in a short wait. */
static void spin(const Pool *pool, Wait *wait)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
    if (++wait->spins % 16 != 0)
        return;
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    int64_t now = time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
    if (!wait->began)
        wait->began = now;
    wait->waited = now - wait->began;
    if (wait->waited > (pool->crowded ? YIELD_CROWDED_AFTER : YIELD_AFTER))
        sched_yield();
}

/* A futex can wake chosen sleepers, by a mask of 32 bits. The later threads share the last bit. */
static unsigned sleeper_bit(int thread)
{
    return 1U << MIN(thread, 31);
}

static void sleep_unless_changed(Pool *pool, int thread, uint64_t number)
{
    unsigned alarm = atomic_load(&pool->alarm);
    atomic_fetch_or(&pool->sleepers, sleeper_bit(thread));
    if (atomic_load(&pool->number) == number && !atomic_load(&pool->stopping))
        syscall(SYS_futex, &pool->alarm, FUTEX_WAIT_BITSET_PRIVATE, alarm, NULL, NULL, sleeper_bit(thread));
}

static void wake(Pool *pool, int threads)
{
    unsigned wanted = sleeper_bit(threads - 1) * 2 - 1;
    if (!(atomic_load(&pool->sleepers) & wanted))
        return;
    atomic_fetch_and(&pool->sleepers, ~wanted);
    atomic_fetch_add(&pool->alarm, 1);
    syscall(SYS_futex, &pool->alarm, FUTEX_WAKE_BITSET_PRIVATE, INT_MAX, NULL, NULL, wanted);
}

/* ---- Claiming and doing work ---- */

typedef struct {
    int64_t first, end;
} Range;

/* Where part `part` begins, when `total` is cut into `parts` that differ by at most one. */
static int64_t cut(int64_t total, int parts, int part)
{
    return total / parts * part + MIN(part, total % parts);
}

/* The owner takes three quarters of what is left and a thief half, so that claims are few, and small
 * only near the end. The range is empty if nothing is left. */
static Range claim(Pool *pool, const Round *round, int owner, bool stealing)
{
    int64_t first = cut(round->tasks, round->threads, owner);
    int64_t tasks = cut(round->tasks, round->threads, owner + 1) - first;
    int slices = (int)MIN(tasks, MAX(round->slices, 1));
    _Atomic uint64_t *share = &pool->members[owner].share;
    uint64_t seen = atomic_load(share);
    while (seen >> NUMBER_SHIFT <= round->number) {
        uint64_t state = MAX(seen, round->number << NUMBER_SHIFT);
        int front = (int)(state & COUNT_MASK), back = slices - (int)(state >> BACK_SHIFT & COUNT_MASK);
        int left = back - front, taken = left - left / (stealing ? 2 : 4);
        if (left == 0)
            break;
        int from = stealing ? back - taken : front;
        if (atomic_compare_exchange_weak(share, &seen,
                                         state + ((uint64_t)taken << (stealing ? BACK_SHIFT : 0))))
            return (Range){first + cut(tasks, slices, from), first + cut(tasks, slices, from + taken)};
    }
    return (Range){0};
}

/* Does all that is left of one share. */
static void drain(Pool *pool, const Round *round, int thread, int owner)
{
    int64_t done = 0;
    for (Range range; range = claim(pool, round, owner, thread != owner), range.first < range.end;) {
        if (thread != 0 && done == 0)
            fesetmode(&pool->modes);
        char *scratch = pool->scratch.memory ? pool->scratch.memory + thread * pool->scratch.stride : NULL;
        pool->function(pool->arguments, range.first, range.end, scratch);
        done += range.end - range.first;
    }
    if (done)
        atomic_fetch_sub(&pool->unfinished, done);
}

/* Workers watch only the number, which keeps them off the line that the busy threads must write. */
static bool has_ended(Pool *pool, const Round *round, int thread)
{
    return thread == 0 ? atomic_load(&pool->unfinished) == 0 : atomic_load(&pool->number) != round->number;
}

static void take_part(Pool *pool, const Round *round, int thread)
{
    drain(pool, round, thread, thread);
    if (round->slices == 0)
        return;
    for (Wait wait = {0}; wait.waited < STEAL_AFTER && !has_ended(pool, round, thread);)
        spin(pool, &wait);
    for (int i = 1; i < round->threads && !has_ended(pool, round, thread); i++)
        drain(pool, round, thread, (thread + i) % round->threads);
}

/* ---- Workers ---- */

/* Returns false if the round was changing meanwhile. */
static bool read_round(Pool *pool, uint64_t number, Round *round)
{
    *round =
        (Round){number, atomic_load(&pool->tasks), atomic_load(&pool->threads), atomic_load(&pool->slices)};
    return number % 2 == 0 && atomic_load(&pool->number) == number;
}

static void *work(void *data)
{
    Pool *pool = ((Thread *)data)->pool;
    int thread = (int)((Thread *)data - pool->members);
    uint64_t last = 0;
    Wait wait = {0};
    while (!atomic_load(&pool->stopping)) {
        uint64_t number = atomic_load(&pool->number);
        Round round;
        if (number != last && read_round(pool, number, &round)) {
            last = number;
            if (thread < round.threads) {
                take_part(pool, &round, thread);
                wait = (Wait){0};
            }
        } else if (wait.waited < SLEEP_AFTER ||
                   (wait.waited < SLEEP_MID_RUN_AFTER && atomic_load(&pool->running))) {
            spin(pool, &wait);
        } else {
            sleep_unless_changed(pool, thread, last);
        }
    }
    return NULL;
}

static bool has_workers(const Pool *pool)
{
    return pool->size > 1 && pool->process == getpid();
}

static void destroy(void *object)
{
    Pool *pool = object;
    if (has_workers(pool)) {
        atomic_store(&pool->stopping, true);
        wake(pool, pool->size);
        for (int i = 1; i < pool->size; i++)
            pthread_join(pool->members[i].handle, NULL);
    }
    free(pool);
}

/* Returns 0, or the errno of what went wrong. Workers block signals, which are for the host program's
 * own threads, but not the faults that they may cause themselves. */
static int start_workers(Pool *pool, int threads)
{
    sigset_t blocked, callers;
    sigfillset(&blocked);
    static const int OWN[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGPROF};
    for (int i = 0; i < COUNT_OF(OWN); i++)
        sigdelset(&blocked, OWN[i]);
    pthread_sigmask(SIG_BLOCK, &blocked, &callers);
    int cause = 0;
    while (pool->size < threads && !cause) {
        Thread *member = &pool->members[pool->size];
        member->pool = pool;
        cause = pthread_create(&member->handle, NULL, work, member);
        pool->size += !cause;
    }
    pthread_sigmask(SIG_SETMASK, &callers, NULL);
    return cause;
}

Pool *pool_create(Arena *arena, int threads, int cores)
{
    size_t bytes = sizeof(Pool) + (size_t)threads * sizeof(Thread);
    Pool *pool = aligned_alloc(LINE_BYTES, bytes);
    if (!pool)
        fail("out of memory");
    memset(pool, 0, bytes);
    pthread_mutex_init(&pool->turn, NULL);
    pool->size = 1;
    pool->crowded = threads > cores;
    pool->process = getpid();
    arena_defer(arena, destroy, pool);
    int cause = start_workers(pool, threads);
    if (cause)
        fail("cannot start %d threads: %s", threads, strerror(cause));
    return pool;
}

/* ---- The caller ---- */

static void begin_turn(Pool *pool)
{
    pthread_mutex_lock(&pool->turn);
    atomic_store_explicit(&pool->running, true, memory_order_relaxed);
}

static void end_turn(Pool *pool)
{
    atomic_store_explicit(&pool->running, false, memory_order_relaxed);
    pthread_mutex_unlock(&pool->turn);
}

static void run_round(Pool *pool, const PoolLaunch *launch, int slices, PoolScratch scratch)
{
    Round round = {atomic_load(&pool->number) + 2, launch->tasks, launch->threads, slices};
    atomic_store_explicit(&pool->unfinished, round.tasks, memory_order_relaxed);
    femode_t modes;
    fegetmode(&modes);
    atomic_store_explicit(&pool->number, round.number - 1, memory_order_release);
    atomic_store_explicit(&pool->tasks, round.tasks, memory_order_release);
    atomic_store_explicit(&pool->threads, round.threads, memory_order_release);
    atomic_store_explicit(&pool->slices, round.slices, memory_order_release);
    pool->function = launch->function;
    pool->arguments = launch->arguments;
    pool->scratch = scratch;
    pool->modes = modes;
    atomic_store(&pool->number, round.number);
    wake(pool, round.threads);

    take_part(pool, &round, 0);
    for (Wait wait = {0}; !has_ended(pool, &round, 0);)
        spin(pool, &wait);
}

void pool_run(Pool *pool, const PoolLaunch *launches, int count, PoolScratch scratch)
{
    bool has_turn = false;
    for (const PoolLaunch *launch = launches; launch < launches + count; launch++) {
        if (launch->threads > 1 && !has_turn && has_workers(pool)) {
            begin_turn(pool);
            has_turn = true;
        }
        if (launch->threads > 1 && has_turn)
            run_round(pool, launch, launch->whole_shares ? 1 : SLICES, scratch);
        else if (launch->tasks > 0)
            launch->function(launch->arguments, 0, launch->tasks, scratch.memory);
    }
    if (has_turn)
        end_turn(pool);
}

typedef struct {
    void (*function)(void *data, int thread);
    void *data;
} Visit;

static void visit_threads(const void *arguments, int64_t first, int64_t end,
                          __attribute__((unused)) void *scratch)
{
    const Visit *visit = arguments;
    for (int64_t thread = first; thread < end; thread++)
        visit->function(visit->data, (int)thread);
}

void pool_each_thread(Pool *pool, void (*function)(void *data, int thread), void *data)
{
    Visit visit = {function, data};
    if (!has_workers(pool)) {
        visit_threads(&visit, 0, pool->size, NULL);
        return;
    }
    begin_turn(pool);
    run_round(pool, &(PoolLaunch){visit_threads, &visit, pool->size, pool->size}, 0, (PoolScratch){0});
    end_turn(pool);
}
