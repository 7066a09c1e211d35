/* A stable sort: radix.cuh finds the order, and a thread then stores each position. */
#include "sort_key.h"

INLINE Key key_of(const Args *args, idx batch, idx i)
{
    return sort_key(load_key(args, batch, i, 1)[0]);
}

#include "cuda/radix.cuh"

extern "C" __global__ void ENTRY(sort)(const __grid_constant__ Args arguments)
{
    const Args *args = &arguments;
    idx batch = (idx)blockIdx.x * THREADS + threadIdx.x;
    const idx i = peel(&batch, LENGTH);
    wait_for_inputs();
    if (batch < BATCHES)
        store(args, batch, i, splat_i64<1>(args->positions[batch * LENGTH + i]), 1);
}
