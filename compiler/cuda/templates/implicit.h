/* A matrix product or a convolution, seen as one kind of problem: an implicit GEMM.
 *
 *     result[batch, row, column] = sum over k of activations[batch, row, k] * weights[batch, column, k]
 *
 * A convolution's batches are its groups, its rows are its output pixels, and k runs over the taps of
 * the window and then over a run of adjacent elements: a pixel's channels. It always has three spatial
 * axes here, the leading ones of size 1. A matrix product is one whose images are single pixels.
 *
 * Kernels read both operands in aligned chunks of 16 bytes along k, so an operand that is not laid out
 * for that is staged. kernels/cuda/implicit.cuh is the other half. */
#ifndef HONE_CUDA_IMPLICIT_H
#define HONE_CUDA_IMPLICIT_H

#include "codegen/template.h"

enum { SPATIAL_AXES = 3, CHUNK_BYTES = 16, MEMORY_LATENCY = 900 /* clocks */ };

/* The axes of implicit_activations. */
enum { AXIS_BATCH, AXIS_IMAGE, AXIS_Z, AXIS_Y, AXIS_X, AXIS_CHANNEL, ACTIVATION_RANK };

/* Along one spatial axis, output o and tap t read input o * step + t * dilation - before. */
typedef struct {
    Sym inputs, outputs, taps, step, dilation, before, after;
} Window;

typedef struct {
    const Problem *problem;
    DType dtype;
    int chunk; /* elements in 16 bytes */
    Sym batches, rows, columns, depth;
    Sym images, channels; /* channels are those of one group */
    Window windows[SPATIAL_AXES];
    Sym run, padded_run; /* elements that a tap reads, and the same in whole chunks */
    /* If not 0, the last spatial axis is merged into the run, which then covers all its taps. The
     * activations are staged with that axis's padding written out and this many channels to a pixel. */
    int merged_channels;
    bool activations_in_place, weights_in_place;
} ImplicitGemm;

/* Whether the problem has a type and a shape that a GEMM does well. The rest needs this to hold. */
bool implicit_applies(const Problem *problem);

/* Quick, and so fit for a cost function. */
ImplicitGemm implicit_gemm(const Problem *problem);

/* Rough seconds per call, for a kernel that takes `clocks` with its operands in the L2 cache. It adds
 * the staging, and the time that the weights take to come from memory. */
double implicit_seconds(const ImplicitGemm *gemm, double clocks);

/* [batch, image, z, y, x, channel], direct, with linear spatial strides and aligned channels. */
Operand implicit_activations(Instance *instance, const ImplicitGemm *gemm);

/* [batch, column, k] as a mere view, with zeros where a run is padded. Its first size is 1 if all
 * batches share the weights. */
Operand implicit_weight_view(Instance *instance, const ImplicitGemm *gemm);

/* The same, direct and aligned, with a linear stride between columns. */
Operand implicit_weights(Instance *instance, const ImplicitGemm *gemm);

/* [batch, row, column]. */
Operand implicit_result(Instance *instance, const ImplicitGemm *gemm);

/* Whether neighbouring rows, and not columns, are adjacent in the result's memory. */
bool implicit_rows_are_adjacent(const ImplicitGemm *gemm);

/* Defines the product's sizes and windows, as implicit.cuh lists them. */
void implicit_define_sizes(Instance *instance, const ImplicitGemm *gemm);

/* The hook `store` over implicit_result, with the constants that gemm_epilogue.cuh needs for it. */
Uses implicit_store_hook(Instance *instance, const ImplicitGemm *gemm);

/* The sizes, and what implicit.cuh needs to find activations: their strides, and the hook activations_at. */
Uses implicit_prelude(Instance *instance, const ImplicitGemm *gemm);

#endif
