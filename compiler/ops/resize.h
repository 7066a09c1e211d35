/* Resampling the last axes to new sizes, as torch.nn.functional.interpolate does without antialiasing. */
#ifndef HONE_OPS_RESIZE_H
#define HONE_OPS_RESIZE_H

#include "ops/core.h"

typedef enum {
    RESIZE_NEAREST,       /* the element under a result's leading edge */
    RESIZE_NEAREST_EXACT, /* the one under its centre */
    RESIZE_LINEAR,
    RESIZE_CUBIC,
} ResizeMode;

typedef struct {
    ResizeMode mode;
    bool align_corners;
    Shape sizes;
    double factors[MAX_RANK]; /* result over source; 0 means the ratio of the sizes */
} Resize;

Value ops_resize(Graph *graph, Value x, const Resize *resize);

/* floor(size * factor), exactly as double arithmetic gives it. */
Sym ops_scaled_size(Graph *graph, Sym size, double factor);

#endif
