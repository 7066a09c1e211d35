/* The cases that `bench` works on: a model, or graphs of suites. */
#ifndef HONE_CLI_CASES_H
#define HONE_CLI_CASES_H

#include "cli/setup.h"

typedef struct {
    char *suite; /* NULL for a model */
    char *name;  /* "suite/graph", or the model's file name */
    char *path, *graph;
    GStrv annotations;
} Case;

/* Every case of every suite, in order of the suites' names. */
GPtrArray *cases_of_all_suites(hone_error *error);

/* The only device on which a case runs, or NULL. */
const char *case_device(const Case *one);

/* What --suite, --case and --model select, with the device and the store. */
typedef struct {
    hone_target *target;
    hone_store *store;
    GPtrArray *cases;   /* that run on the target; at least one */
    GPtrArray *options; /* for each case */
} Selection;

ExitStatus cases_select(Selection *selection, const Arguments *arguments, hone_error *error);
void selection_clear(Selection *selection);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Selection, selection_clear)

#endif
