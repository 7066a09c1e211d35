/* The interpreter's convolutions and matrix products, under the rules of elements.h. Sums are made in
 * double or in wrapping 64-bit integers, and rounded once. `scratch` holds the working memory. */
#ifndef HONE_GRAPH_PRODUCT_H
#define HONE_GRAPH_PRODUCT_H

#include "base/tensor.h"

enum { MAX_SPATIAL_AXES = 3 };

typedef struct {
    int64_t step[MAX_SPATIAL_AXES], before[MAX_SPATIAL_AXES], dilation[MAX_SPATIAL_AXES];
    int64_t groups;
} ConvGeometry;

void product_conv(Arena *scratch, const Tensor *x, const Tensor *w, const ConvGeometry *geometry,
                  const Tensor *result, int threads);
void product_contract(Arena *scratch, const Tensor *a, const Tensor *b, const Tensor *result, int threads);

#endif
