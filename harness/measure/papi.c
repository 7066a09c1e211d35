/* CPU counters through PAPI, summed over the target's threads.
 *
 * Each event is counted alone, in calls of its own. So events never compete for the processor's few
 * registers, may come from different components, and fail one by one. An event is probed by really
 * counting it, because PAPI_query_event accepts events that cannot be added. */
#include <papi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "measure/counters_sources.h"

/* Short calls are repeated, to dwarf the 6 us that starting and stopping a counter take. */
enum { LEAST_COUNTED_NS = 2000000, MOST_CALLS = 10000 };

typedef struct {
    int set; /* PAPI_NULL on a thread that does not count */
    bool running;
} ThreadCount;

/* One event on all threads. Each thread owns its set, as attaching to another thread needs a PMU. */
typedef struct {
    int code;
    int counting_threads;
    ThreadCount *threads;
    pthread_mutex_t lock; /* PAPI fails at random when threads build sets at once */
    int status;           /* the first failure on any thread */
    long long total;
} Count;

static void note_status(Count *count, int status)
{
    if (count->status == PAPI_OK)
        count->status = status;
}

static void open_set(void *data, int thread)
{
    Count *count = data;
    ThreadCount *own = &count->threads[thread];
    *own = (ThreadCount){.set = PAPI_NULL};
    if (thread >= count->counting_threads)
        return;
    pthread_mutex_lock(&count->lock);
    int status = PAPI_register_thread();
    if (status == PAPI_OK)
        status = PAPI_create_eventset(&own->set);
    if (status == PAPI_OK)
        status = PAPI_add_event(own->set, count->code);
    note_status(count, status);
    pthread_mutex_unlock(&count->lock);
}

static void start_set(void *data, int thread)
{
    Count *count = data;
    ThreadCount *own = &count->threads[thread];
    if (own->set == PAPI_NULL)
        return;
    int status = PAPI_start(own->set);
    own->running = status == PAPI_OK;
    if (own->running)
        return;
    pthread_mutex_lock(&count->lock);
    note_status(count, status);
    pthread_mutex_unlock(&count->lock);
}

static void close_set(void *data, int thread)
{
    Count *count = data;
    ThreadCount *own = &count->threads[thread];
    if (own->set == PAPI_NULL)
        return;
    long long value = 0;
    int status = own->running ? PAPI_stop(own->set, &value) : PAPI_OK;
    pthread_mutex_lock(&count->lock);
    note_status(count, status);
    count->total += value;
    PAPI_cleanup_eventset(own->set);
    PAPI_destroy_eventset(&own->set);
    if (thread > 0) /* a later thread may get this worker's identifier */
        PAPI_unregister_thread();
    pthread_mutex_unlock(&count->lock);
}

/* Other components, such as rapl and the uncore, count for the whole machine and are read once. */
static bool is_per_thread(int code)
{
    const PAPI_component_info_t *component = PAPI_get_component_info(PAPI_get_event_component(code));
    return !component || !strcmp(component->name, "perf_event") || !strcmp(component->name, "sde");
}

/* PAPI reports most failures as an unknown event. The processor's component knows the real cause. */
static void explain(Counter *counter, int status)
{
    const PAPI_component_info_t *perf = PAPI_get_component_info(PAPI_get_component_index("perf_event"));
    const char *cause = "", *detail = "";
    if (perf && perf->disabled) {
        cause = "; its perf_event component is disabled on this machine: ";
        detail = perf->disabled_reason;
    } else if (status == PAPI_EPERM) {
        cause = "; see /proc/sys/kernel/perf_event_paranoid";
    } else {
        cause = "; the event is unknown on this processor, or a virtual machine hides its counters";
    }
    int version = PAPI_get_opt(PAPI_LIB_VERSION, NULL);
    snprintf(counter->absent, sizeof counter->absent, "PAPI %d.%d: %.80s%s%.120s",
             PAPI_VERSION_MAJOR(version), PAPI_VERSION_MINOR(version), PAPI_strerror(status), cause, detail);
}

static bool count_event(hone_target *target, const CounterRequest *request, ThreadCount *threads,
                        Counter *counter, hone_error *error)
{
    Count count = {.threads = threads, .lock = PTHREAD_MUTEX_INITIALIZER};
    count.status = PAPI_event_name_to_code(counter->name, &count.code);
    if (count.status != PAPI_OK) {
        explain(counter, count.status);
        return true;
    }
    count.counting_threads = is_per_thread(count.code) ? hone_target_describe(target)->threads : 1;
    hone_target_each_thread(target, open_set, &count);
    if (count.status == PAPI_OK)
        hone_target_each_thread(target, start_set, &count);
    bool called = true;
    int calls = 0;
    long long end = PAPI_get_real_nsec() + LEAST_COUNTED_NS;
    while (count.status == PAPI_OK && called && calls < MOST_CALLS &&
           (!calls || PAPI_get_real_nsec() < end)) {
        called = request->call(request->data, error);
        calls++;
    }
    hone_target_each_thread(target, close_set, &count);
    if (count.status == PAPI_OK)
        counter->value = (double)count.total / calls;
    else
        explain(counter, count.status);
    return called;
}

/* PAPI is never shut down, since the program around us may be using it too. */
static int start_papi(void)
{
    if (PAPI_is_initialized() == PAPI_NOT_INITED) {
        int version = PAPI_library_init(PAPI_VER_CURRENT);
        if (version != PAPI_VER_CURRENT)
            return version < 0 ? version : PAPI_EINVAL;
    }
    return PAPI_thread_init(pthread_self);
}

bool papi_count(hone_target *target, const CounterRequest *request, Counters *counters, hone_error *error)
{
    ThreadCount *threads = calloc(hone_target_describe(target)->threads, sizeof *threads);
    int status = threads ? start_papi() : PAPI_ENOMEM;
    if (status != PAPI_OK) {
        char reason[64];
        snprintf(reason, sizeof reason, "PAPI did not start (error %d)", status);
        counters_explain_absence(counters, reason);
    }
    bool called = true;
    for (int i = 0; status == PAPI_OK && called && i < counters->count; i++)
        called = count_event(target, request, threads, &counters->items[i], error);
    free(threads);
    return called;
}
