/* What code generation hands to a back end: source files, and how to launch their functions. */
#ifndef HONE_CODEGEN_UNIT_H
#define HONE_CODEGEN_UNIT_H

#include "base/dtype.h"
#include "base/files.h"
#include "sym/sym.h"

/* An exported function. On a CPU it is
 *     void name(const Args *args, idx first, idx end, void *scratch)
 * and does tasks [first, end), with scratch memory of the calling thread's own, aligned to 64 bytes
 * and not cleared. On CUDA it is
 *     extern "C" __global__ void name(const __grid_constant__ Args args [, each tensor map])
 * with a block per task. Args holds pointers, then 64-bit sizes. */
typedef struct {
    const char *name;
    int registers, spills; /* set by building; see hone_kernel */
} Entry;

/* One source file. It includes only the files of kernels/, by their paths there. */
typedef struct {
    const char *source;
    LIST(Entry) entries;
    /* Every name that it defines is unique to its content and it leaves no macro behind, so it may
     * share a file with other such units. */
    bool batchable;

    /* Set by building: one or the other. */
    void *binary;        /* the back end's own record */
    const char *failure; /* the compiler's complaint */
} Unit;

enum { MAX_TENSOR_MAPS = 4, TENSOR_MAP_RANK = 5 };

/* A tiled TMA descriptor over one of a launch's pointers. Axis 0 is the contiguous one. */
typedef struct {
    int pointer; /* its place in Args */
    DType dtype;
    int rank;
    Sym offset;                                           /* of the first element */
    Sym sizes[TENSOR_MAP_RANK], strides[TENSOR_MAP_RANK]; /* in elements; strides[0] is 1 */
    int box[TENSOR_MAP_RANK];
    int steps[TENSOR_MAP_RANK]; /* elements between those that the box takes; 0 means 1 */
    int swizzle_bytes;          /* 0, 32, 64 or 128 */
    bool tf32;                  /* the copy rounds float32 to TF32 */
} TensorMap;

/* A launch that pairs takes half of a multiprocessor, so that one of the next launch fits beside it. */
typedef enum {
    PAIRS_NOT,
    PAIRS,
    PAIRS_AND_MUST_SPREAD, /* two of its own blocks on one multiprocessor would cost more than a late start */
} Pairing;

typedef struct {
    Sym tasks;         /* nothing is launched when there are none */
    Sym scratch_bytes; /* CPU: per thread. CUDA: dynamic shared memory. NULL means none */
    int threads;       /* CUDA: per block. CPU: the most threads worth waking; 0 means all */
    bool whole_shares; /* CPU: starting on a range of tasks is costly, so give each thread just one */
    int cluster;       /* CUDA: blocks in a cluster; 0 means no clusters */
    const TensorMap *tensor_maps;
    int tensor_map_count;
    Pairing pairing; /* CUDA */
} Geometry;

/* The files of kernels/, embedded when the library is built. */
typedef struct {
    const char *path; /* such as "cpu/vector.h" */
    const char *text;
} KernelFile;

const KernelFile *kernel_files(int *count);
const char *kernel_files_digest(void);

#endif
