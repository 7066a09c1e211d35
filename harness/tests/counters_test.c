/* Counting on a CPU. PAPI's software-defined events go through the same code as the processor's,
 * and are exact on any machine. */
#include <criterion/criterion.h>
#include <math.h>
#include <papi.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#ifdef HONE_WITH_SDE
#include <sde_lib.h>
#endif

#include "measure/counters.h"

enum { THREADS = 3, PAGES = 50 };

TestSuite(counters, .timeout = 120);

/* Like a hardware counter, each thread's is readable only by that thread. */
static _Thread_local long long widgets;

static void make_widgets(__attribute__((unused)) void *unused, int thread)
{
    widgets += 100 + thread;
}

static bool call_widgets(void *target, __attribute__((unused)) hone_error *error)
{
    hone_target_each_thread(target, make_widgets, NULL);
    return true;
}

static hone_target *open_target(hone_device device)
{
    hone_error error;
    hone_target *target = hone_target_open(device, NULL, THREADS, &error);
    cr_assert(target, "%s", error.message);
    return target;
}

__attribute__((unused)) static long long take_widgets(__attribute__((unused)) void *unused)
{
    long long made = widgets;
    widgets = 0;
    return made;
}

static void define_widgets(void)
{
#ifdef HONE_WITH_SDE
    papi_sde_register_counter_cb(papi_sde_init("shop"), "widgets", PAPI_SDE_RO | PAPI_SDE_INSTANT,
                                 PAPI_SDE_long_long, take_widgets, NULL);
    PAPI_library_init(PAPI_VER_CURRENT);
    if (PAPI_get_component_index("sde") >= 0)
        return;
#endif
    cr_skip_test("this PAPI has no software-defined events");
}

static Counters *collect(hone_target *target, const char *const *names, bool (*call)(void *, hone_error *))
{
    hone_error error;
    Counters *counters = counters_collect(target, &(CounterRequest){names, call, target}, &error);
    cr_assert(counters, "%s", error.message);
    return counters;
}

Test(counters, sums_one_call_over_all_threads)
{
    define_widgets();
    const char *names[] = {"sde:::shop::widgets", NULL};
    for (int i = 0; i < 4; i++) { /* new workers may inherit the identifiers of old ones */
        hone_target *target = open_target(HONE_CPU);
        Counters *counters = collect(target, names, call_widgets);
        cr_assert_str_empty(counters->items[0].absent, "%s", counters->items[0].absent);
        cr_assert(counters->items[0].value == 100 + 101 + 102, "%g", counters->items[0].value);
        counters_free(counters);
        hone_target_free(target);
    }
}

Test(counters, an_unknown_event_is_absent_alone)
{
    define_widgets();
    hone_target *target = open_target(HONE_CPU);
    const char *names[] = {"NO_SUCH_EVENT", "sde:::shop::widgets", NULL};
    Counters *counters = collect(target, names, call_widgets);
    cr_assert(isnan(counters->items[0].value));
    cr_assert(strstr(counters->items[0].absent, "PAPI"), "%s", counters->items[0].absent);
    cr_assert(counters->items[1].value == 303);
    counters_free(counters);
    hone_target_free(target);
}

Test(counters, each_default_has_a_value_or_a_reason)
{
    hone_target *target = open_target(HONE_CPU);
    Counters *counters = collect(target, NULL, call_widgets);
    cr_assert_gt(counters->count, 0);
    for (int i = 0; i < counters->count; i++) {
        const Counter *counter = &counters->items[i];
        cr_assert(counter->absent[0] ? isnan(counter->value) : counter->value >= 0, "%s", counter->name);
    }
    counters_free(counters);
    hone_target_free(target);
}

static void touch_pages(__attribute__((unused)) void *unused, __attribute__((unused)) int thread)
{
    size_t page = sysconf(_SC_PAGESIZE);
    volatile char *memory = mmap(NULL, PAGES * page, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int i = 0; i < PAGES; i++)
        memory[i * page] = 1;
    munmap((void *)memory, PAGES * page);
}

static bool call_pages(void *target, __attribute__((unused)) hone_error *error)
{
    hone_target_each_thread(target, touch_pages, NULL);
    return true;
}

Test(counters, the_kernel_counts_page_faults)
{
    hone_target *target = open_target(HONE_CPU);
    Counters *counters = collect(target, (const char *[]){"perf::PAGE-FAULTS", NULL}, call_pages);
    Counter faults = counters->items[0];
    counters_free(counters);
    hone_target_free(target);
    if (faults.absent[0])
        cr_skip_test("%s", faults.absent);
    cr_assert(faults.value >= THREADS * PAGES && faults.value < 2 * THREADS * PAGES, "%g", faults.value);
}

static bool call_failing(__attribute__((unused)) void *unused, hone_error *error)
{
    snprintf(error->message, sizeof error->message, "the call broke");
    return false;
}

Test(counters, a_failed_call_fails_and_leaves_no_counter_running)
{
    define_widgets();
    hone_target *target = open_target(HONE_CPU);
    const char *names[] = {"sde:::shop::widgets", NULL};
    hone_error error;
    cr_assert_null(counters_collect(target, &(CounterRequest){names, call_failing}, &error));
    cr_assert_str_eq(error.message, "the call broke");
    Counters *counters = collect(target, names, call_widgets);
    cr_assert(counters->items[0].value == 303);
    counters_free(counters);
    hone_target_free(target);
}

Test(counters, the_interpreter_has_none)
{
    hone_target *target = open_target(HONE_REFERENCE);
    Counters *counters = collect(target, NULL, call_failing);
    cr_assert_str_eq(counters->items[0].absent, "the interpreter has no counters");
    counters_free(counters);
    hone_target_free(target);
}
