/* Matrix products, convolutions and attention. A bias is added to the unrounded sums, and may be 0. */
#ifndef HONE_OPS_PRODUCTS_H
#define HONE_OPS_PRODUCTS_H

#include "ops/pointwise.h"

/* NumPy's matmul. Where `b` is a matrix, the batch of `a` becomes more rows of one product. */
Value ops_matmul(Graph *graph, Value a, Value b);

/* beta * bias + alpha * matmul(a, b). A beta of 0 ignores the bias, and so its NaNs. */
Value ops_matmul_add(Graph *graph, Value a, Value b, Value bias, Operand alpha, Operand beta);

/* x times the transpose of weight[out, in]. */
Value ops_linear(Graph *graph, Value x, Value weight, Value bias);

/* Einstein's notation, such as "bij,bjk->bik". Operands are contracted from left to right. */
Value ops_einsum(Graph *graph, const char *equation, const Value *operands, int count);

typedef struct {
    Shape step, before, after, dilation; /* one entry for each spatial axis */
    int groups;
} Convolution;

/* x is [N, C, ...] or [C, ...], and weight is [K, C / groups, ...]. */
Value ops_convolution(Graph *graph, Value x, Value weight, Value bias, const Convolution *convolution);

/* Its transpose, with weight [C, K / groups, ...]. `before` and `after` are cropped from the result. */
Value ops_transposed_convolution(Graph *graph, Value x, Value weight, Value bias,
                                 const Convolution *convolution);

typedef struct {
    Value mask; /* 0; or bool, true where a key may be seen; or added to the scores */
    bool causal;
    bool shared_heads;    /* groups of query heads share a head of the keys and values */
    const Operand *scale; /* NULL: one over the root of the head's width */
    double dropout;       /* the probability that a weight is dropped */
} Attention;

Value ops_attention(Graph *graph, Value query, Value key, Value value, const Attention *attention);

#endif
