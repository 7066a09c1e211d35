/* What the commands share: making a target, options, a store and a program from their flags, and
 * telling the user about them. */
#ifndef HONE_CLI_SETUP_H
#define HONE_CLI_SETUP_H

#include "cli/arguments.h"

hone_target *setup_target(const Arguments *arguments, hone_error *error);
hone_store *setup_store(const Arguments *arguments);

/* A graph's annotations for this device, and then --set. `annotations` may be NULL. */
hone_options *setup_options(const Arguments *arguments, const char *const *annotations, hone_device device,
                            hone_error *error);

/* The annotations of a text file's graph, which may be NULL for the only one. A .pt2 has none. */
GStrv setup_annotations(const char *path, const char *graph);

/* A model, compiled under --plan or the store's winners. */
typedef struct {
    hone_target *target;
    hone_store *store;
    hone_model *model;
    hone_program *program;
    hone_plan_origin origin;
} Compiled;

bool setup_compile(Compiled *compiled, const Arguments *arguments, hone_error *error);
void compiled_clear(Compiled *compiled);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Compiled, compiled_clear)

/* Names the device, store and plan: on standard error, or as the start of a JSON object. */
void compiled_announce(const Compiled *compiled);
json_t *compiled_json(const Compiled *compiled);
json_t *origin_json(const hone_target *target, const hone_store *store, const hone_plan_origin *origin);

/* A line on standard error, after the program's name. It replaces any line of progress. */
void say(const char *format, ...) G_GNUC_PRINTF(1, 2);
void say_target(const hone_target *target, const hone_store *store);
const char *plan_word(const hone_plan_origin *origin);

/* Prints the object as one line, and frees it. */
void json_print(json_t *object);

#endif
