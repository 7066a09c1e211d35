/* See strip.h. */
#include "codegen/strip.h"

#include <math.h>

Strip strip_create(const Nest *nest, int from_fastest, int lanes)
{
    Strip strip = {nest, .lanes = lanes, .extent = sym_const(1)};
    for (int i = 0; i < nest->outer.count; i++) {
        if (i == nest->outer.count - 1 - from_fastest)
            strip.axis = nest->outer.axes[i];
        else
            strip.others.axes[strip.others.count++] = nest->outer.axes[i];
    }
    if (strip.axis)
        strip.extent = sym_leaf(strip.axis).extent;
    strip.blocks = sym_ceil_div(strip.extent, sym_const(lanes));
    return strip;
}

ExprList strip_rewrite(const Strip *strip, ExprList roots)
{
    const Nest *nest = strip->nest;
    if (!strip->axis)
        return roots;
    SymPool *syms = nest->pool->syms;
    Rewrite rewrite = {0};
    rewrite.axes[sym_leaf(strip->axis).number] =
        sym_add(sym_scale(sym_axis(syms, PASS_SLOT, strip->blocks), strip->lanes),
                sym_axis(syms, LANE_SLOT, sym_const(strip->lanes)));
    return exprs_rewrite(nest->arena, nest->pool, roots, &rewrite);
}

bool strip_has_tail(const Strip *strip)
{
    return strip->axis && sym_divisor(strip->extent) % strip->lanes != 0;
}

void strip_print_count(Printer *printer, const Strip *strip)
{
    if (!strip_has_tail(strip))
        return;
    text_line(printer->out, "const int count = min_idx(%d, %s - block * %d);", strip->lanes,
              print_index(printer, strip->extent), strip->lanes);
    printer->count = "count";
}

/* Each schedule's cost asks for these, so the nest remembers them. */
static Survey survey_within(const Strip *strip, AxisSet loops)
{
    const Nest *nest = strip->nest;
    const uint64_t key[] = {loops, (uintptr_t)strip->axis, (uint64_t)strip->lanes};
    void **place = map_place(nest->surveys, key, sizeof key);
    if (!*place) {
        Survey survey = nest_survey(nest->arena, nest->pool, nest->stores, loops, strip->axis, strip->lanes);
        *place = COPY_ARRAY(nest->arena, &survey, 1);
    }
    return *(const Survey *)*place;
}

Survey strip_survey(const Strip *strip)
{
    const Nest *nest = strip->nest;
    /* Without an outer axis nothing would count as being in a loop. */
    Survey survey =
        survey_within(strip, strip->axis ? axes_set(&nest->outer) | axes_set(&nest->inner) : PARALLEL_AXES);
    survey.steps = fmax(survey.steps, axes_hint(&nest->inner));
    return survey;
}

double strip_cpu_seconds(const Strip *strip)
{
    const Axes *inner = &strip->nest->inner;
    Survey once = strip_survey(strip), repeated = survey_within(strip, axes_set(inner));
    double block = survey_cpu_seconds(&once, strip->lanes) +
                   (axes_hint(inner) - 1) * survey_cpu_seconds(&repeated, strip->lanes);
    return axes_hint(&strip->others) * (2e-9 + (double)sym_hint(strip->blocks) * block);
}
