/* A plan: a value for each of some choices, by key. docs/options.md gives its text form. */
#ifndef HONE_RUNTIME_PLAN_H
#define HONE_RUNTIME_PLAN_H

#include "base/map.h"

typedef struct {
    Arena *arena;
    Map values;
    LIST(const char *) keys; /* in the order that they were first set */
} Plan;

Plan plan_create(Arena *arena);

/* `from` may be NULL. */
Plan plan_copy(Arena *arena, const Plan *from);

void plan_set(Plan *plan, const char *key, const char *value);
const char *plan_get(const Plan *plan, const char *key);

void plan_parse(Plan *plan, const char *text, const char *label);
const char *plan_string(Arena *arena, const Plan *plan);

#endif
