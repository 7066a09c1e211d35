/* Errors, clocks and small conversions. */
#include "common/common.h"

#include <math.h>
#include <sched.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

bool refuse(hone_error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (error)
        g_strlcpy(error->message, message, sizeof error->message);
    return false;
}

double clock_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

char *clock_timestamp(void)
{
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    return g_date_time_format(now, "%Y-%m-%dT%H:%M:%S.%fZ");
}

static int ascending(const void *first, const void *second)
{
    double a = *(const double *)first, b = *(const double *)second;
    return (a > b) - (a < b);
}

double sort_for_median(double *values, int count)
{
    if (count == 0)
        return NAN;
    qsort(values, (size_t)count, sizeof *values, ascending);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

const char *device_name(hone_device device)
{
    static const char *const names[] = {
        [HONE_CPU] = "cpu", [HONE_CUDA] = "cuda", [HONE_REFERENCE] = "reference"};
    return names[device];
}

hone_device device_named(const char *name)
{
    hone_device device = HONE_CPU;
    while (device < HONE_REFERENCE && strcmp(name, device_name(device)) != 0)
        device++;
    return device;
}

int machine_cores(void)
{
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed)
                                                               : (int)g_get_num_processors();
}

int64_t machine_memory_bytes(void)
{
    return (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
}

bool options_apply(hone_options *options, const char *setting, hone_error *error)
{
    g_auto(GStrv) parts = g_strsplit(setting, "=", 2);
    return hone_options_set(options, parts[0], parts[1] ? parts[1] : "", error);
}

Duration duration_format(double microseconds)
{
    static const char *const units[] = {"us", "ms", "s"};
    Duration duration = {"-"};
    double value = microseconds;
    size_t unit = 0;
    for (; value >= 999.5 && unit + 1 < G_N_ELEMENTS(units); unit++)
        value /= 1000;
    int decimals = value < 1 ? 3 : value < 10 ? 2 : value < 100;
    if (!isnan(value))
        snprintf(duration.text, sizeof duration.text, "%.*f %s", decimals, value, units[unit]);
    return duration;
}

json_t *json_number(double number)
{
    return isfinite(number) ? json_real(number) : json_null();
}

json_t *json_text(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text ? text : "", -1);
    return json_string(valid);
}
