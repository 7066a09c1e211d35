/* The pipeline. What no plan changes is worked out once, as a Lowered; each plan then gives a Compiled. */
#ifndef HONE_RUNTIME_COMPILE_H
#define HONE_RUNTIME_COMPILE_H

#include "runtime/plan.h"
#include "runtime/program.h"

typedef struct {
    const Device *device;
    Options options;
    const Graph *source; /* as the user gave it */
    const Loops *loops;
    const char *key;
    Fusion fusion;
    KernelList at_load;
    RegionList regions;
} Lowered;

typedef struct {
    hone_choice shown;
    /* Its first use: a region and its kernels, or a kernel and its schedules. */
    const FusionRegion *region;
    KernelList kernels;
    const Site *site;
    ScheduleList schedules;
    const Schedule *schedule;
    bool listed; /* a search can try it alone */
    bool planned;
} Choice;

typedef struct {
    Arena *arena;
    const Lowered *lowered;
    Plan plan;
    Plan amended; /* defaults that differ from the estimate's, to keep to max_spills */
    bool is_piece;
    KernelList kernels; /* in order, those that run at load too */
    LIST(Choice *) choices;
    Map choice_of;
    Program program;
} Compiled;

Lowered *compile_lower(Arena *arena, const Graph *graph, const Device *device, const Options *options);

/* Either plan may be NULL. */
Compiled *compile_whole(Arena *arena, const Lowered *lowered, const Plan *plan, const Plan *amended);

/* See hone_program_piece and hone_program_candidates. */
Compiled *compile_piece(Arena *arena, const Compiled *whole, const Choice *choice, const char *value,
                        const Plan *amended);
StringList compile_candidates(Arena *arena, const Compiled *compiled, const Choice *choice);

#endif
