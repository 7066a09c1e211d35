/* Writing to positions that other tensors hold: the opposite of OP_GATHER.
 *
 * `indices` has an i64 tensor of the source's sizes for each axis of the result. They are not checked:
 * an element whose position lies outside the result is dropped. */
#ifndef HONE_OPS_SCATTER_H
#define HONE_OPS_SCATTER_H

#include "ops/core.h"

/* A tensor of `sizes`, each of whose elements reduces those of `source` that go there. It has the type
 * that arithmetic on the source is done in; i32 for bool. */
Value ops_scatter(Graph *graph, Reducer reducer, Shape sizes, const Value *indices, Value source);

typedef struct {
    Reducer reducer;
    bool averages; /* a sum is divided by its number of terms; integers round down */
    bool alone;    /* where anything is written, x's own element takes no part */
} Merge;

/* x with the source's elements reduced into it. Both have one dtype. */
Value ops_scatter_into(Graph *graph, Merge merge, Value x, const Value *indices, Value source);

/* x with elements replaced by the source's. Of several that go to one place, the last stays. */
Value ops_put(Graph *graph, Value x, const Value *indices, Value source);

#endif
