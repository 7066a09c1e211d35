/* The one epilogue that is not element by element: a maximum over windows of a convolution's result. */
#ifndef HONE_FUSE_POOLING_H
#define HONE_FUSE_POOLING_H

#include "fuse/kernel.h"

/* Along one spatial axis, result p covers the convolution's outputs from p * step - before. */
typedef struct {
    int size, step, before;
} PoolingWindow;

typedef struct Pooling {
    PoolingWindow windows[2];
    const Expr *reduce; /* as the stores contain it */
    const Expr *value;  /* what it takes the maximum of, over the convolution's axes */
    const Expr *sum;    /* the load of the convolution in `value` */
} Pooling;

/* Recognises one in a kernel that has a product, and whose stores are aligned as plain loops. */
const Pooling *pooling_find(Arena *arena, ExprPool *pool, const Kernel *kernel);

#endif
