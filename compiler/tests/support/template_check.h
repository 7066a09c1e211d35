/* Checking one of the CPU's templates against the interpreter, through hone.h. */
#ifndef HONE_TESTS_TEMPLATE_CHECK_H
#define HONE_TESTS_TEMPLATE_CHECK_H

#include "support/protect.h"

typedef struct {
    const char *template;
    const char *graph;        /* the statements of a text graph with one product and one float32 output */
    const char *architecture; /* NULL for this machine's; the check passes over one that it lacks */
    const char *setting;      /* such as "size=4"; NULL for the template's cheapest */
    bool every_value;         /* try further settings, until each value of each parameter has been used */
    bool special;             /* put a few infinities and NaNs into each input */
    int64_t hint;             /* an input's sizes that equal this are dynamic, */
    int64_t sizes[3];         /* and take each of these too, up to the first 0 */
} TemplateCheck;

/* The test fails unless the template applies, its infinities and NaNs are the interpreter's, and the rest
 * of the output is within a relative L2 distance of 1e-5. */
void template_check(Arena *arena, TemplateCheck check);

#define CHECK(...) template_check(arena, (TemplateCheck){__VA_ARGS__})

/* Checks the template's cheapest setting on each architecture. */
void template_check_everywhere(Arena *arena, const char *template, const char *graph);

/* A convolution. Lists are text, such as "2, 1", and those left out take their usual defaults. */
typedef struct {
    const char *input;   /* sizes, channels last */
    const char *weights; /* sizes */
    const char *step, *before, *after, *dilation;
    int groups;
    const char *dtype;
    const char *sizes;   /* statements that declare dynamic sizes */
    bool channels_first; /* as the input's sizes then are */
    bool weights_vary;
    const char *activation; /* an ATen op, such as "silu" */
} Layer;

/* Its statements, with a bias for an epilogue. */
const char *layer_text(Arena *arena, Layer layer);

#define LAYER(...) layer_text(arena, (Layer){__VA_ARGS__})
#define BATCH "size n in [1, inf] hint 4"
#define SIDE "size s in [3, inf] hint 12"

#endif
