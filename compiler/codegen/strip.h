/* A nest with one outer axis cut into blocks of lanes: what the forms across, columns and tiles share. */
#ifndef HONE_CODEGEN_STRIP_H
#define HONE_CODEGEN_STRIP_H

#include "codegen/nest.h"

typedef struct {
    const Nest *nest;
    Sym axis; /* the vector axis; NULL if the nest has no such outer one */
    Axes others;
    int lanes;
    Sym extent, blocks;
} Strip;

/* `from_fastest` counts among the outer axes. */
Strip strip_create(const Nest *nest, int from_fastest, int lanes);

/* The roots with the vector axis as the block in PASS_SLOT and the lane in LANE_SLOT. */
ExprList strip_rewrite(const Strip *strip, ExprList roots);

bool strip_has_tail(const Strip *strip);

/* Within a scope that has set `block`, and that is to use only the lanes inside the extent. */
void strip_print_count(Printer *printer, const Strip *strip);

/* Of one block, with the body of the inner loops counted once. */
Survey strip_survey(const Strip *strip);

/* A CPU core's time for all the blocks, if their data is at hand. */
double strip_cpu_seconds(const Strip *strip);

#endif
