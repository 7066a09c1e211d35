/* A warp's tensor-core instructions for sm_80 and later, on ELEMENT or, if TF32, on that.
 *
 * In each block of sums, of 16 rows by 8 columns, thread t has rows t / 4 and t / 4 + 8, and in each of
 * them the columns t % 4 * 2 and the next. */
#pragma once

/* To the nearest TF32 value; tensor cores would just drop the low bits. The two forms differ only in
 * ties. The first is one instruction, and the second several. */
INLINE u32 round_to_tf32(u32 bits)
{
#if __CUDA_ARCH__ >= 900
    asm("cvt.rn.tf32.f32 %0, %1;" : "=r"(bits) : "f"(__uint_as_float(bits)));
#else
    asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(__uint_as_float(bits)));
#endif
    return bits;
}

/* Each group of 8 threads names 8 chunks. From group i, thread t gets word t % 4 of chunk t / 4. */
INLINE void load_matrices(u32 *words, u32 address)
{
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                 : "r"(address)
                 : "memory");
}

/* The same for 16-bit elements, with each 8 x 8 matrix transposed. */
INLINE void load_transposed_matrices(u32 *words, u32 address)
{
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                 : "r"(address)
                 : "memory");
}

#define QUOTED(word) #word
#define HALF_SHAPE(type) "m16n8k16.row.col.f32." QUOTED(type) "." QUOTED(type) ".f32"
#if TF32
#define MMA_SHAPE "m16n8k8.row.col.f32.tf32.tf32.f32"
#else
#define MMA_SHAPE HALF_SHAPE(ELEMENT)
#endif

INLINE void mma(f32 *sums, const u32 *a, const u32 *b)
{
    asm volatile("mma.sync.aligned." MMA_SHAPE
                 " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}

template <int BLOCKS> INLINE void round_fragments(u32 (&words)[BLOCKS][4])
{
    UNROLLED (i, BLOCKS * 4)
        words[i / 4][i % 4] = round_to_tf32(words[i / 4][i % 4]);
}
