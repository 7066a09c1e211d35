/* The public objects. Each lives in an arena of its own, and each API call is a protected boundary. */
#ifndef HONE_API_OBJECTS_H
#define HONE_API_OBJECTS_H

#include "runtime/compile.h"

struct hone_model {
    Arena *arena;
    const Graph *graph;
};

struct hone_target {
    Arena *arena;
    Device *device; /* NULL for the interpreter */
    hone_target_info info;
};

struct hone_options {
    Arena *arena;
    Options options;
    const char *text;
    Map values;
};

struct hone_plan {
    Plan plan;
};

struct hone_program {
    Arena *arena;
    hone_target *target;
    const Graph *source;
    const Compiled *compiled; /* NULL for the interpreter */
    const char *key;
    LIST(hone_named_tensor) inputs, outputs;
    LIST(hone_choice) choices;
    const hone_facts *facts;
    Arena *exact; /* holds the last results of hone_program_exact */
};

/* Fails if a unit does not compile. */
void program_build(hone_program *program);

#endif
