/* From kernels to source and launches. */
#ifndef HONE_CODEGEN_GENERATE_H
#define HONE_CODEGEN_GENERATE_H

#include "codegen/backend.h"
#include "fuse/region.h"

typedef struct {
    Unit *unit;
    int entry;
    Geometry geometry;
    StageList pointers; /* the Args struct's; NULL where this launch does not use one */
    const int *sizes;   /* the numbers of the size symbols that follow them */
    int size_count;
    StageList reads, writes;
    bool at_load;
    const struct Site *site;
} Launch;

typedef struct {
    Arena *arena;
    ExprPool *pool;
    const Device *device;
    const Options *options;
    Map units_by_source;
    LIST(Unit *) units;
    LIST(Launch) launches;
} Generator;

/* A kernel, with the templates or loop forms that could compute it. */
typedef struct Site {
    const Kernel *kernel;
    const char *key, *summary;
    bool tf32;
    LIST(const Template *) templates;
    Problem problem;
    KernelList preparations; /* copies that a product in a loop form needs first */
} Site;

typedef struct {
    const Template *template;
    int values[MAX_PARAMETERS];
    double seconds;
} Schedule;

typedef LIST(Schedule) ScheduleList;

/* A kernel with a pooling may find no template; any other does. */
Site *site_create(Generator *generator, const Kernel *kernel);

/* Every legal schedule, the cheapest first. There is always one. */
ScheduleList site_schedules(Arena *arena, const Site *site);

/* Such as "rows keep=1 unroll=2". */
const char *schedule_string(Arena *arena, const Schedule *schedule);

/* The cheapest schedule that agrees with the text, which may leave parameters out; NULL if none does. */
const Schedule *schedule_find(Arena *arena, ScheduleList schedules, const char *text);

/* Appends the site's launches. */
void site_generate(Generator *generator, const Site *site, const Schedule *schedule);

/* Whether the options let a float32 product be rounded to TF32 on this device. */
bool product_may_use_tf32(const Device *device, const Options *options, const Stage *product);

Rates device_rates(const Device *device);

#endif
