/* A target as data: all that code generation may know of the machine. */
#ifndef HONE_CODEGEN_MACHINE_H
#define HONE_CODEGEN_MACHINE_H

#include "hone.h"

typedef struct {
    hone_target_info info;

    /* CPU */
    int lanes;     /* float32 lanes in a vector: 16, 8 or 4 */
    int registers; /* vector registers */
    bool bf16_dot; /* has AVX512-BF16's dot product */
    /* A non-temporal prefetch waits in L2, as on AMD. Elsewhere it waits in L1, and must be used soon. */
    bool streams_through_l2;
    int64_t l1_bytes, l2_bytes, l3_bytes;

    /* CUDA; it also fills in l2_bytes */
    int capability; /* 80, 86, 90, ... */
    bool hopper;    /* compiled for sm_90a: has wgmma */
    int multiprocessors;
    int shared_bytes_per_block, shared_bytes_per_multiprocessor;
} Machine;

#endif
