/* A convolution in a standard form, with three spatial axes; see kernels/cpu/window.h. */
#ifndef HONE_CPU_TEMPLATES_WINDOW_H
#define HONE_CPU_TEMPLATES_WINDOW_H

#include "cpu/templates/tile.h"

enum { Z, Y, X, SPATIAL_AXES };

/* Operands in standard form are [OUTER][CHANNEL][Z][Y][X], where the outer axis is images or filters. */
enum { OUTER, CHANNEL, SPATIAL, STANDARD_RANK = SPATIAL + SPATIAL_AXES };

typedef struct {
    Sym input, output;
    int64_t taps, step, dilation, before;
} Window;

typedef struct {
    const Problem *problem;
    Sym images;
    int64_t groups;
    int64_t channels, filters; /* of one group */
    int64_t taps;              /* of all axes together */
    Window axes[SPATIAL_AXES];
} Convolution;

/* From the first window's first tap to the last one's last. */
Sym window_span(const Window *window);

/* Whether it is a float convolution of which only the batch and the image's sizes are dynamic. */
bool convolution_applies(const Problem *problem);
Convolution convolution_read(const Problem *problem);

/* Whether a window may reach outside the input. */
bool convolution_is_padded(const Convolution *convolution);

/* Output pixels, of all images. */
Sym convolution_pixels(const Convolution *convolution);

/* The input, weights or result, in standard form. */
Operand convolution_standard(Instance *instance, const Problem *problem, const Operand *operand);

/* A channels-last copy of a standard operand, itself in standard form. */
Operand convolution_copy_channels_last(Instance *instance, const Problem *problem, const Operand *input,
                                       DType dtype);

/* Defines input_at(image) and the element type Input, for a direct standard operand. */
Uses convolution_image_hook(Instance *instance, const Problem *problem, const Operand *input);

/* Sets a standard view's spatial coordinates from a row-major tap. */
void convolution_split_tap(const Convolution *convolution, Sym tap, View *view);

/* Sets a standard view's image and spatial coordinates from a row-major output pixel. */
void convolution_split_pixel(const Convolution *convolution, Sym pixel, View *view);

/* Defines name_Z, name_Y or name_X. */
void define_for_axis(Instance *instance, const char *name, int axis, Sym value);

/* The prelude of window.h, for an input with these strides in its spatial axes. */
void convolution_define(Instance *instance, const Convolution *convolution, const Sym *strides);

#endif
