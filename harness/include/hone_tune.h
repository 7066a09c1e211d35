/* libhone_tune: searches for fast plans by measurement, stores them, and finds them again.
 *
 * It follows the conventions of hone.h, and uses nothing else of the compiler. Candidates run in
 * worker processes, so a faulty one cannot harm the caller. Calls that read or write a store use
 * HDF5, which serves one thread at a time unless it was built otherwise. Bookkeeping memory comes
 * from GLib, which aborts when there is none left. */
#ifndef HONE_TUNE_H
#define HONE_TUNE_H

#include "hone.h"

#include <signal.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Folders and texts returned as `char *` are the caller's to free(). */

/* The checkout's suites for a library in a build tree, else the installed ones. */
char *hone_suite_folder(void);

/* Picks a program's inputs from a file by name, in the program's order. A missing or unknown name
 * is an error, but a parameter may be left out. `path` stands for the file in messages. */
bool hone_inputs_match(const hone_program *program, const hone_tensor_file *file, const char *path,
                       hone_tensor *inputs, hone_error *error);

/* ---- The store ---- */

typedef struct hone_store hone_store;

/* Hears of trouble that the work survives, such as a damaged file. */
typedef void hone_warning(void *data, const char *message);

/* A NULL `folder` means $HONE_RESULTS; else the checkout's results/ for a library in a build tree;
 * else $XDG_DATA_HOME/hone. Opening touches no file, and a missing folder is an empty store. `warn`
 * may be NULL. */
hone_store *hone_store_open(const char *folder, hone_warning *warn, void *data);
const char *hone_store_folder(const hone_store *store);
void hone_store_free(hone_store *store);

typedef struct {
    bool tuned;
    char detail[1024]; /* the run that the plan came from, or which part of the key differed */
} hone_plan_origin;

/* Compiles under the store's winners for this target, or under the defaults where it has none that
 * fit. Nothing in the store can make it fail. */
hone_program *hone_store_compile(hone_store *store, const hone_model *model, hone_target *target,
                                 const hone_options *options, hone_plan_origin *origin, hone_error *error);

/* Says why each winner of the newest search for this model and target won. */
char *hone_store_explain(hone_store *store, const hone_model *model, hone_target *target,
                         const hone_options *options, hone_error *error);

/* A plan that gives each of the program's choices the value in force. */
hone_plan *hone_program_plan(const hone_program *program, hone_error *error);

/* ---- Tuning ---- */

/* A session measures cases one after another, and records them as one run of a store. */
typedef struct hone_session hone_session;

/* Fails if the store cannot be written. `label` and `command` describe the run, and may be NULL. */
hone_session *hone_session_begin(hone_store *store, const char *label, const char *command,
                                 hone_error *error);

/* The run's file, which exists once a case has been measured. */
const char *hone_session_file(const hone_session *session);

/* Marks the run as finished, and frees the session whether or not that succeeds. */
bool hone_session_end(hone_session *session, hone_error *error);

typedef enum {
    HONE_TUNE,    /* search, unless an earlier search had at least this budget or ran out of candidates */
    HONE_RETUNE,  /* search afresh */
    HONE_NO_TUNE, /* only time the stored winners, or the defaults */
} hone_tune_mode;

/* `seconds_left` is negative while the work is outside the budget. */
typedef void hone_progress(void *data, const char *activity, int trials, double seconds_left);

typedef struct {
    const char *name;  /* in reports, such as "resnet18/b16" */
    const char *model; /* a path, as for hone_model_load */
    const char *graph;
    hone_target *target; /* this machine's CPU or GPU */
    const hone_options *options;

    /* Safetensors files, ending with NULL. Plans are checked on all and timed on the first. With
     * none, floating-point inputs are random and others are zero. */
    const char *const *inputs;

    hone_tune_mode mode;
    double budget; /* seconds for the search and the final race, after the default plan has run */

    /* All that follows may be NULL. */
    const char *const *counters;       /* PAPI events or CUPTI metrics, ending with NULL */
    const volatile sig_atomic_t *stop; /* once it is set, the search ends with the best so far */
    hone_progress *progress;
    void *data;
    const char *worker; /* a program to run in place of hone-worker */

    bool cold; /* time each call after evicting the caches, and not in a run of calls */
} hone_case;

typedef struct {
    int measured; /* candidates that this search timed */
    int reused;   /* trials and winners taken from earlier runs */
    int spilled, wrong, crashed, timed_out;
    int failed; /* did not compile or load */
} hone_trial_counts;

/* Times are medians in microseconds. All but `default_us` describe the winning plan. A number that
 * is not known is NaN. */
typedef struct {
    double default_us, tuned_us;
    double call_us;       /* one call with its launch; on a CPU, the same as `tuned_us` */
    double error;         /* relative L2 distance from the same graph in float64 */
    double share_of_peak; /* the roofline's least time over `tuned_us` */
    int kernels, spills;
    bool searched;
    hone_plan_origin plan;
    hone_trial_counts trials;
    double seconds, search_seconds;
} hone_result;

/* Measures one case and publishes the run so far. After a failure the session can go on. */
bool hone_session_measure(hone_session *session, const hone_case *request, hone_result *result,
                          hone_error *error);

#ifdef __cplusplus
}
#endif

#endif
