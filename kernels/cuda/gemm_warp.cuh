/* A warp's share of gemm.cu: multiplying lines in shared memory, on tensor cores or in float32.
 *
 * A line is 128 bytes of k for one row or column. Its chunk c lies at place c ^ line % 8, so the same
 * chunk of eight consecutive lines covers every bank once. A line is multiplied in SLICES slices.
 *
 * Both forms keep their sums as mma does. */
#include "cuda/mma.cuh"

enum { LINE = 128, ROW_BLOCKS = WARP_ROWS / 16, COLUMN_BLOCKS = WARP_COLUMNS / 8 };

struct Sums {
    f32 at[ROW_BLOCKS][COLUMN_BLOCKS][4];
};

INLINE u32 chunk_offset(u32 line, u32 chunk)
{
    return line * LINE + (chunk ^ line % 8) * 16;
}

#if TENSOR_CORES

enum { SLICES = 4 };

/* Counted in bytes, the operands of m16n8k8 in TF32 and of m16n8k16 in half types are laid out alike. */
struct Fragments {
    u32 rows[ROW_BLOCKS][4], columns[COLUMN_BLOCKS / 2][4];
};

/* `rows` and `columns` are the shared addresses of the warp's first lines. As lines are aligned, a
 * slice's chunks are an exclusive or away from the first slice's, which spares a register for each. */
INLINE void load_slice(Fragments &to, u32 rows, u32 columns, int slice)
{
    u32 lane = threadIdx.x % 32;
    rows = (rows + chunk_offset(lane % 16, lane / 16)) ^ slice * 32;
    columns = (columns + chunk_offset(lane % 8 + lane / 16 * 8, lane / 8 % 2)) ^ slice * 32;
    UNROLLED (i, ROW_BLOCKS)
        load_matrices(to.rows[i], rows + i * 16 * LINE);
    UNROLLED (j, COLUMN_BLOCKS / 2)
        load_matrices(to.columns[j], columns + j * 16 * LINE);
}

INLINE void multiply_slice(Sums &sums, Fragments &slice)
{
    if (TF32)
        round_fragments(slice.rows);
    if (TF32 && !ROUNDED_WEIGHTS)
        round_fragments(slice.columns);
    UNROLLED (i, ROW_BLOCKS)
        UNROLLED (j, COLUMN_BLOCKS)
            mma(sums.at[i][j], slice.rows[i], &slice.columns[j / 2][j % 2 * 2]);
}

#else

enum { SLICES = 16 };

/* Two elements of each row and column that the thread sums. Whole chunks would spill. */
struct Fragments {
    f32 rows[2 * ROW_BLOCKS][2], columns[2 * COLUMN_BLOCKS][2];
};

INLINE void load_pair(f32 *values, u32 address)
{
    asm volatile("ld.shared.v2.f32 {%0, %1}, [%2];"
                 : "=f"(values[0]), "=f"(values[1])
                 : "r"(address)
                 : "memory");
}

INLINE void load_slice(Fragments &to, u32 rows, u32 columns, int slice)
{
    u32 lane = threadIdx.x % 32;
    UNROLLED (i, 2 * ROW_BLOCKS)
        load_pair(to.rows[i], ((rows + chunk_offset(lane / 4, 0)) ^ slice * 8) + i * 8 * LINE);
    UNROLLED (j, 2 * COLUMN_BLOCKS)
        load_pair(to.columns[j],
                  ((columns + chunk_offset(lane % 4 * 2 + j % 2, 0)) ^ slice * 8) + j / 2 * 8 * LINE);
}

INLINE void multiply_slice(Sums &sums, Fragments &slice)
{
    UNROLLED (k, 2)
        UNROLLED (i, 2 * ROW_BLOCKS)
            UNROLLED (j, 2 * COLUMN_BLOCKS) {
                f32 &sum = sums.at[i / 2][j / 2][i % 2 * 2 + j % 2];
                sum = fmaf(slice.rows[i][k], slice.columns[j][k], sum);
            }
}

#endif

/* Writes the sums as rows, SUM_PITCH apart, from the warp's corner of the tile. */
INLINE void spread_sums(f32 *corner, const Sums &sums)
{
    u32 lane = threadIdx.x % 32;
    corner += lane / 4 * SUM_PITCH + lane % 4 * 2;
    UNROLLED (i, 2 * ROW_BLOCKS)
        UNROLLED (j, COLUMN_BLOCKS) {
            const f32 *pair = &sums.at[i / 2][j][i % 2 * 2];
            *(float2 *)(corner + i * 8 * SUM_PITCH + j * 8) = make_float2(pair[0], pair[1]);
        }
}
