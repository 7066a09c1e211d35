/* A lab whose program, times and faults come from a table, and whose clock only its work moves. */
#ifndef HONE_TESTS_SCRIPTED_LAB_H
#define HONE_TESTS_SCRIPTED_LAB_H

#include "measure/lab.h"

typedef struct {
    const char *name;
    double us;            /* for a region, on top of its kernels' */
    double us_in_program; /* if that is different */
    int spills;
    double error;
    int crashes_after; /* this many samples, if positive */
} ScriptedValue;

enum { MOST_SCRIPTED_VALUES = 400 };

typedef struct {
    const char *name;
    const ScriptedValue *values; /* the default first; the last has no name */
    hone_tier tier;
    int uses;          /* 0 means 1 */
    const char *under; /* the value of the choice "region" that has this kernel; NULL for all */
} ScriptedChoice;

typedef struct {
    Lab lab;
    const ScriptedChoice *script; /* the last has no name */
    double noise;                 /* each sample is up to this share too long */
    double drift;                 /* and the machine slows by this share with each */
    double clock, slowdown;
    GRand *random;
    GPtrArray *owned;
} ScriptedLab;

/* A trial takes a tenth of a second to build. */
ScriptedLab *scripted_lab_create(const ScriptedChoice *script, guint32 seed);
void scripted_lab_free(ScriptedLab *scripted);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ScriptedLab, scripted_lab_free)

/* A choice's key, as text of the lab's ledger. */
const char *scripted_key(Lab *lab, const char *name);

/* A plan that gives one choice a value, as text of the lab's ledger. */
const char *scripted_plan(ScriptedLab *scripted, const char *name, const char *value);

/* The value that a plan gives a choice, or NULL. */
const char *scripted_value_in(ScriptedLab *scripted, const char *plan, const char *name);

#endif
