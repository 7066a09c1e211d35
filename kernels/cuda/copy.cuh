/* Asynchronous copies of 16-byte chunks into stages of shared memory, for sm_80 and later. */
#pragma once

/* Neighbouring rows share the cache lines of short runs, so those go through L1. */
#if defined(SHORT_RUN) && SHORT_RUN
#define COPY_CHUNK "cp.async.ca.shared.global [%0], [%1], 16"
#else
#define COPY_CHUNK "cp.async.cg.shared.global [%0], [%1], 16"
#endif

/* Writes zeros, and reads nothing, unless `wanted`. */
INLINE void copy_chunk(u32 to, const ELEMENT *from, bool wanted)
{
    asm volatile("{ .reg .pred skip; setp.eq.u32 skip, %2, 0; " COPY_CHUNK ", skip; }"
                 :
                 : "r"(to), "l"(from), "r"((u32)wanted)
                 : "memory");
}

/* Reads `bytes` bytes and fills up with zeros, at the cost of more instructions. */
INLINE void copy_start_of_chunk(u32 to, const ELEMENT *from, int bytes)
{
    asm volatile(COPY_CHUNK ", %2;" : : "r"(to), "l"(from), "r"(bytes) : "memory");
}

INLINE void close_stage()
{
    asm volatile("cp.async.commit_group;" ::: "memory");
}

/* Waits until all threads' copies have landed, but for those of the latest stages. */
template <int LATEST> INLINE void await_stages()
{
    asm volatile("cp.async.wait_group %0;" ::"n"(LATEST) : "memory");
    __syncthreads();
}
