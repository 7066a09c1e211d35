/* What every part of the harness needs: errors, time, its own files, and scoped libhone objects. */
#ifndef HONE_COMMON_COMMON_H
#define HONE_COMMON_COMMON_H

#include "hone_tune.h"

#include <glib.h>
#include <jansson.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(hone_model, hone_model_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(hone_options, hone_options_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(hone_plan, hone_plan_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(hone_program, hone_program_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(hone_runner, hone_runner_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(hone_store, hone_store_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(hone_target, hone_target_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(hone_tensor_file, hone_tensor_file_free)

/* Writes the message and returns false. An argument may point into `error`. */
bool refuse(hone_error *error, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Seconds on a monotonic clock. */
double clock_seconds(void);

/* The time of day in UTC, in ISO 8601 to the microsecond, so that text order is time order. */
char *clock_timestamp(void);

/* Sorts the values, and gives their median; NaN if there are none. */
double sort_for_median(double *values, int count);

const char *device_name(hone_device device);
hone_device device_named(const char *name); /* which must be a device's */

int machine_cores(void); /* that this process may use */
int64_t machine_memory_bytes(void);

/* Applies "key=value". */
bool options_apply(hone_options *options, const char *setting, hone_error *error);

/* Microseconds with a fitting unit, such as "3.21 ms", or "-" for NaN. */
typedef struct {
    char text[24];
} Duration;
Duration duration_format(double microseconds);

/* JSON has neither NaN, which becomes null, nor bytes that are not UTF-8, which are replaced. */
json_t *json_number(double number);
json_t *json_text(const char *text);

/* The checkout whose build tree holds this library, or NULL for an installed one. */
char *locate_checkout(void);
char *locate_worker(void);

#endif
