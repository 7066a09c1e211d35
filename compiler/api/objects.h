/* The public objects. Each lives in an arena of its own, and each API call is a protected boundary. */
#ifndef HONE_API_OBJECTS_H
#define HONE_API_OBJECTS_H

#include "runtime/compile.h"

struct hone_model {
    Arena *arena;
    const Graph *graph;
    const char *text; /* once it has been asked for */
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

typedef struct Step Step;

struct hone_program {
    Arena *arena;
    hone_target *target;
    const Graph *source;
    const Compiled *compiled; /* NULL for the interpreter, and for a step */
    Step *step;               /* NULL unless it is a training step */
    const char *key;
    LIST(hone_named_tensor) inputs, outputs;
    LIST(hone_choice) choices;
    const hone_facts *facts;
    Arena *exact; /* holds the last results of hone_program_exact */
};

/* The calls of hone.h, for use inside a protected boundary. `plan` may be NULL. */
hone_program *program_wrap(Arena *arena, hone_target *target, const Graph *source, const Compiled *compiled);
hone_program *program_compile(Arena *arena, hone_target *target, const Graph *graph, const Options *options,
                              const Plan *plan);
void program_build(hone_program *program);
void program_print_stage(Text *text, const hone_program *program, hone_stage stage);
const hone_facts *program_gather_facts(hone_program *program);
StringList program_candidates(hone_program *program, int choice);
hone_program *program_piece(Arena *arena, const hone_program *program, int choice, const char *value);
hone_runner *program_runner(Arena *arena, hone_program *program);

#endif
