/* A store is a folder of run files. This is how the rest of the harness adds to it and looks in it. */
#ifndef HONE_STORE_STORE_H
#define HONE_STORE_STORE_H

#include "store/record.h"

void store_warn(const hone_store *store, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Creates the folder if need be, and proves that a file can be written in it. */
bool store_check_writable(const hone_store *store, hone_error *error);
bool store_publish(hone_store *store, const Record *record, const char *path, hone_error *error);

/* One of the store's runs, kept until the store next changes. NULL if it cannot be read. */
const Record *store_read(hone_store *store, const char *file);

/* Its text belongs to `target` and `options`, which may be NULL. */
Context context_of(const hone_target *target, const hone_options *options);

/* How well a winner suits a context, from worst to best. */
typedef enum {
    FIT_NONE,    /* the store has no winner for the problem */
    FIT_FOREIGN, /* found on another machine, or under other options */
    FIT_STALE,   /* found with another code generator or compiler: only a starting point */
    FIT_USABLE,  /* the options differ only in ways that the keys of choices cover */
    FIT_EXACT,
} Fit;

typedef struct {
    Fit fit;
    char *differences; /* the parts of the key that differ, in words */
    char *value;       /* a choice's value, or a program's plan */
    char *file;
    int case_index;
    double budget;
    bool exhausted;
} Winner;

void winner_clear(Winner *winner);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Winner, winner_clear)

typedef enum {
    FIND_CONFIRMED, /* only winners that a final race confirmed */
    FIND_ANY,       /* also the leaders of searches that were cut short */
} FindScope;

/* The best fitting winner for the key of a program or choice; of equals, the newest. */
Winner store_find(hone_store *store, const char *problem, const Context *context, FindScope scope);

/* The value that won for the same kind of problem at the nearest sizes, for the caller to free; or NULL. */
char *store_find_nearby(hone_store *store, const char *summary, const Context *context);

/* hone_store_compile, for winners that fit at least as well as `least`. FIT_STALE asks for a
 * starting point, and so also takes unconfirmed ones. */
hone_program *store_compile(hone_store *store, const hone_model *model, hone_target *target,
                            const hone_options *options, const Context *context, Fit least,
                            hone_plan_origin *origin, hone_error *error);

#endif
