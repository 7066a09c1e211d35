/* Hopper's asynchronous machinery: transaction barriers, the copy engine (TMA) and wgmma. Shared
 * memory is addressed by 32-bit offsets. */
#ifndef HONE_CUDA_HOPPER_CUH
#define HONE_CUDA_HOPPER_CUH

INLINE bool elect_one()
{
    u32 elected;
    asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p; }" : "=r"(elected));
    return elected;
}

/* Makes this thread's earlier writes to shared memory visible to the copy engine and the tensor cores. */
INLINE void fence_for_async()
{
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

/* ---- Barriers ---- */

INLINE void barrier_init(u32 barrier, u32 arrivals)
{
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals) : "memory");
}

INLINE void barrier_arrive(u32 barrier)
{
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}

/* Arrives, and makes the phase wait for so many bytes too. */
INLINE void barrier_expect(u32 barrier, u32 bytes)
{
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes)
                 : "memory");
}

INLINE void barrier_wait(u32 barrier, u32 parity)
{
    asm volatile("{ .reg .pred p;\n"
                 "AGAIN: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1;\n"
                 "@!p bra AGAIN; }" ::"r"(barrier),
                 "r"(parity)
                 : "memory");
}

/* All threads of a cluster call this before any uses another block's barriers. */
INLINE void publish_barriers_to_cluster()
{
    asm volatile(
        "fence.mbarrier_init.release.cluster; barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::
            : "memory");
}

/* Writes four floats to another block's shared memory, and counts them on a barrier there. */
INLINE void send_to_peer(u32 rank, u32 address, u32 barrier, const f32 *values)
{
    asm volatile(
        "{ .reg .u32 to, on; mapa.shared::cluster.u32 to, %1, %0; mapa.shared::cluster.u32 on, %2, %0;\n"
        "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.f32 [to], {%3, %4, %5, %6}, [on]; }" ::
            "r"(rank),
        "r"(address), "r"(barrier), "f"(values[0]), "f"(values[1]), "f"(values[2]), "f"(values[3])
        : "memory");
}

/* Waits for a barrier's first phase, and for what other blocks have sent with it. */
INLINE void barrier_wait_for_peers(u32 barrier)
{
    asm volatile("{ .reg .pred p;\n"
                 "AGAIN: mbarrier.try_wait.parity.acquire.cluster.shared::cta.b64 p, [%0], 0;\n"
                 "@!p bra AGAIN; }" ::"r"(barrier)
                 : "memory");
}

/* One side's place in a ring of SLOTS buffers. Each has a "full" barrier, and an "empty" one after it. */
template <int SLOTS, int BYTES> struct Ring {
    u32 buffers, barriers;
    u32 slot = 0, lap = 0;

    __device__ __forceinline__ u32 buffer() const
    {
        return buffers + slot * BYTES;
    }

    __device__ __forceinline__ u32 full() const
    {
        return barriers + slot * 16;
    }

    __device__ __forceinline__ u32 empty() const
    {
        return full() + 8;
    }

    /* A new barrier passes a wait for the phase before its first, so the first lap does not wait. */
    __device__ __forceinline__ void begin_filling(u32 bytes) const
    {
        barrier_wait(empty(), lap ^ 1);
        barrier_expect(full(), bytes);
    }

    __device__ __forceinline__ void await_full() const
    {
        barrier_wait(full(), lap);
    }

    __device__ __forceinline__ void advance()
    {
        if (++slot == SLOTS) {
            slot = 0;
            lap ^= 1;
        }
    }
};

/* ---- The copy engine. Coordinates go from the contiguous axis up; outside the tensor it reads zeros. ----
 */

INLINE void prefetch_map(const TensorMap *map)
{
    asm volatile("prefetch.tensormap [%0];" ::"l"(map) : "memory");
}

INLINE void copy_box(u32 to, u32 barrier, const TensorMap *map, int a, int b, int c, int d)
{
    asm volatile("cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes"
                 " [%0], [%2, {%3, %4, %5, %6}], [%1];" ::"r"(to),
                 "r"(barrier), "l"(map), "r"(a), "r"(b), "r"(c), "r"(d)
                 : "memory");
}

INLINE void copy_box(u32 to, u32 barrier, const TensorMap *map, int a, int b, int c, int d, int e)
{
    asm volatile("cp.async.bulk.tensor.5d.shared::cluster.global.mbarrier::complete_tx::bytes"
                 " [%0], [%2, {%3, %4, %5, %6, %7}], [%1];" ::"r"(to),
                 "r"(barrier), "l"(map), "r"(a), "r"(b), "r"(c), "r"(d), "r"(e)
                 : "memory");
}

/* ---- wgmma ---- */

/* An operand of consecutive lines of BYTES bytes of k, swizzled by that width. The copy engine and wgmma
 * both swizzle by address, and each buffer's pattern starts on a multiple of 1024. So the base offset is
 * 0 whichever line the operand starts at. */
template <int BYTES> INLINE u64 matrix_descriptor(u32 address)
{
    const u64 swizzle = BYTES == 128 ? 1 : BYTES == 64 ? 2 : 3, eight_lines = 8 * BYTES >> 4;
    return swizzle << 62 | eight_lines << 32 | 1 << 16 | (address & 0x3ffff) >> 4;
}

#endif
