/* A convolution over a few channels for sm_90a, as a network's first layer is, with an optional maximum
 * over windows of its result.
 *
 * A block reads a patch of the input through the load hook, so in any layout, into shared memory as
 * cells: 16 bytes that hold whole pixels. The cells of a row are dealt out to PLANES planes, such that
 * neighbouring outputs read neighbouring cells of one plane. That is wgmma's unswizzled layout, so every
 * tap reads the patch in place, from a later cell. The weights of 64 output channels stay in registers.
 *
 * The block computes one row of outputs at a time. A thread has the same channels and columns of every
 * row, so it pools down the rows in registers; pooling along a row goes through shared memory.
 *
 *   ELEMENT, TF32, CHANNELS, CELL_CHANNELS  the input's type and channels, and those padded for a cell
 *   READ, PACK                              vector.cuh's words for that type
 *   COLUMNS                                 output channels
 *   RAGGED_X, RAGGED_COLUMNS                an input row's, or a pixel's, last vector may be partial
 *   CONSTANT_WEIGHTS                        they may be read before wait_for_inputs
 *   CELLS, LEADING                          that one row of taps covers, and the pixels before its first tap
 *   TILE_Y, TILE_X                          a block's results
 *   LINES, PITCH, PATCH_ROWS                wgmma's N; cells in a plane's row; rows in the patch
 *   SUMS_AT, SUM_PITCH                      where a row of sums is laid out in shared memory, in floats
 *   STORE_LANES, POOLS                      of the store hook; whether the hook `value` precedes a pooling
 *   MULTIPLY, SUMS                          the wgmma instruction, and its accumulator operands
 *
 * Axes Y and X each have INPUTS_, OUTPUTS_, TAPS_, STEP_ and BEFORE_ for the convolution, and RESULTS_,
 * WINDOW_, WINDOW_STEP_ and WINDOW_BEFORE_ for the pooling. */
#include "cuda/hopper.cuh"
#include "cuda/tiles.cuh"

enum {
    THREADS = 128,
    CHUNK = 16 / sizeof(ELEMENT),
    WORD = CHUNK / 4, /* elements in 32 bits */
    CELL_PIXELS = CHUNK / CELL_CHANNELS,
    PLANES = STEP_X / CELL_PIXELS,
    ROW_CELLS = PLANES * PITCH,
    DEPTH_CELLS = TAPS_Y * CELLS,
    STEPS = (DEPTH_CELLS + 1) / 2, /* one wgmma takes two cells */
    OUTPUT_ROWS = (TILE_Y - 1) * WINDOW_STEP_Y + WINDOW_Y,
};

struct Tile {
    idx image, column;
    idx y, x;               /* of its first result */
    idx output_y, output_x; /* of the first output that it computes; only the row may be outside */
};

INLINE Tile tile_of_block(const Args *args)
{
    idx image = blockIdx.x, column = peel(&image, tiles_over(COLUMNS, 64)) * 64;
    idx x = peel(&image, tiles_over(RESULTS_X, TILE_X)) * TILE_X;
    idx y = peel(&image, tiles_over(RESULTS_Y, TILE_Y)) * TILE_Y;
    return {image,
            column,
            y,
            x,
            y * WINDOW_STEP_Y - WINDOW_BEFORE_Y,
            max_idx(0, x * WINDOW_STEP_X - WINDOW_BEFORE_X)};
}

/* ---- Depth ---- */

/* Which of a row's CELLS comes n-th. They go plane by plane, as wgmma needs rising addresses. */
INLINE constexpr int cell_in_order(int n)
{
    int plane = 0;
    for (; n >= (CELLS - plane + PLANES - 1) / PLANES; plane++)
        n -= (CELLS - plane + PLANES - 1) / PLANES;
    return n * PLANES + plane;
}

/* How far the k-th cell of the depth lies from the first, in cells. */
INLINE constexpr int depth_offset(int k)
{
    int cell = cell_in_order(k % CELLS);
    return k / CELLS * ROW_CELLS + cell % PLANES * PITCH + cell / PLANES;
}

INLINE u32 operand_bits(u32 bits)
{
    if (TF32)
        asm("cvt.rn.tf32.f32 %0, %1;" : "=r"(bits) : "f"(__uint_as_float(bits)));
    return bits;
}

/* A thread's two output channels lie 8 apart. */
INLINE idx own_column(const Tile &tile, int half)
{
    return tile.column + threadIdx.x / 32 * 16 + threadIdx.x % 32 / 4 + 8 * half;
}

/* A lane's words of one cell, for its two channels. */
INLINE const ELEMENT *weight_words(const Args *args, const Tile &tile, int y, int cell, int lane)
{
    return weights_at(args, tile.column / 16 + threadIdx.x / 32, y, cell, lane, 0, 0);
}

/* wgmma's A operands: one word of each of two cells, for both of the thread's channels. */
INLINE void load_weights(const Args *args, const Tile &tile, u32 (*weights)[4])
{
    UNROLLED (k, 2 * STEPS) {
        uint2 words = {0, 0};
        if (k < DEPTH_CELLS)
            words = *(const uint2 *)weight_words(args, tile, k / CELLS, cell_in_order(k % CELLS),
                                                 threadIdx.x % 32);
        weights[k / 2][k % 2 * 2] = operand_bits(words.x);
        weights[k / 2][k % 2 * 2 + 1] = operand_bits(words.y);
    }
}

/* ---- The patch ---- */

INLINE void write_cell(uint4 *to, const f32 *values)
{
    u32 words[4];
    UNROLLED (i, 4)
        words[i] = TF32 ? operand_bits(__float_as_uint(values[i]))
                        : PACK(values[2 * i % CHUNK], values[(2 * i + 1) % CHUNK]);
    *to = {words[0], words[1], words[2], words[3]};
}

/* Threads read aligned vectors along x, of every channel. Returns whether the patch is all finite. */
INLINE bool load_patch(const Args *args, const Tile &tile, uint4 *patch)
{
    enum {
        VECTORS = (ROW_CELLS * CELL_PIXELS + 2 * CHUNK - 2) / CHUNK,
        TURNS = (PATCH_ROWS * VECTORS + THREADS - 1) / THREADS,
    };
    const idx top = tile.output_y * STEP_Y - BEFORE_Y, left = tile.output_x * STEP_X - BEFORE_X - LEADING;
    f32 poison = 0;
#pragma unroll 6
    for (int turn = 0; turn < TURNS; turn++) {
        const int number = min(turn * THREADS + (int)threadIdx.x, PATCH_ROWS * VECTORS - 1),
                  row = number / VECTORS;
        const idx y = top + row, x = (left & -CHUNK) + number % VECTORS * CHUNK;
        const bool inside = y >= 0 && y < INPUTS_Y && x >= 0 && x < INPUTS_X;
        const int count = RAGGED_X ? min_idx(CHUNK, INPUTS_X - (inside ? x : 0)) : CHUNK;
        f32 pixels[CHUNK * CELL_CHANNELS] = {};
        UNROLLED (channel, CHANNELS) {
            const vf32<CHUNK> loaded =
                load_input(args, tile.image, channel, inside ? y : 0, inside ? x : 0, count);
            UNROLLED (i, CHUNK) {
                const f32 value = inside && i < count ? loaded[i] : 0;
                pixels[i * CELL_CHANNELS + channel] = value;
                poison = fmaf(value, 0, poison);
            }
        }
        UNROLLED (i, CELL_CHANNELS) {
            const u32 cell = (x - left) / CELL_PIXELS + i;
            if (cell < ROW_CELLS && turn * THREADS + threadIdx.x < PATCH_ROWS * VECTORS)
                write_cell(patch + row * ROW_CELLS + cell % PLANES * PITCH + cell / PLANES,
                           pixels + i * CHUNK);
        }
    }
    fence_for_async();
    /* The shuffle shows the compiler that a branch on this is uniform, which wgmma's issue rate needs. */
    return __shfl_sync(0xffffffff, __syncthreads_and(poison == 0), 0);
}

/* ---- One row of outputs. Of each 8, a thread has two neighbours, for each of its channels. ---- */

INLINE int own_line(int i)
{
    return i / 4 * 8 + threadIdx.x % 4 * 2 + i % 2;
}

INLINE void multiply_row(u32 (*weights)[4], const uint4 *row, f32 *sums)
{
    const u32 first = (u32)__cvta_generic_to_shared(row) / 16;
    asm volatile("wgmma.fence.sync.aligned;" : SUMS::"memory");
    UNROLLED (step, STEPS) {
        const int one = depth_offset(2 * step),
                  other = 2 * step + 1 < DEPTH_CELLS ? depth_offset(2 * step + 1) : one;
        /* In cells: the start, the distance to the second half of k, and that to the next 8 lines. */
        const u64 pixels = 8ULL << 32 | (u32)(other - one) << 16 | (first + one);
        const u32 *a = weights[step];
        asm volatile(MULTIPLY:SUMS : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(pixels) : "memory");
    }
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
    asm volatile("wgmma.wait_group.sync.aligned 0;" : SUMS::"memory");
}

/* Cells hold pixels beside the taps. Their weights are 0, but 0 times an infinity would spread NaN to
 * outputs whose windows are finite. So such a patch is multiplied here, by the real taps alone. */
INLINE void multiply_row_exactly(const Args *args, const Tile &tile, const uint4 *row, f32 *sums)
{
#pragma unroll 1
    for (int k = 0; k < TAPS_Y * TAPS_X * CHANNELS; k++) {
        const int channel = k % CHANNELS, x = k / CHANNELS % TAPS_X + LEADING, y = k / (CHANNELS * TAPS_X);
        const int cell = x / CELL_PIXELS, element = x % CELL_PIXELS * CELL_CHANNELS + channel;
        const uint4 *cells = row + y * ROW_CELLS + cell % PLANES * PITCH + cell / PLANES;
        const ELEMENT *words = weight_words(args, tile, y, cell, threadIdx.x % 32 / 4 * 4 + element / WORD);
        const f32 weights[2] = {READ(words + element % WORD), READ(words + WORD + element % WORD)};
        UNROLLED (i, LINES / 2)
            sums[i] =
                fmaf(READ((const ELEMENT *)(cells + own_line(i)) + element), weights[i / 2 % 2], sums[i]);
    }
}

INLINE f32 value_to_pool(const Args *args, const Tile &tile, idx y, int i, f32 sum)
{
#if POOLS
    idx x = min_idx(tile.output_x + own_line(i), OUTPUTS_X - 1);
    return value(args, tile.image, min_idx(own_column(tile, i / 2 % 2), COLUMNS - 1), y, x, {sum}, 1)[0];
#else
    return sum;
#endif
}

/* ---- One row of results ---- */

INLINE void store_row(const Args *args, const Tile &tile, idx y, const f32 *best, f32 *lines)
{
    enum { VECTORS = 64 / STORE_LANES, TURNS = (TILE_X * VECTORS + THREADS - 1) / THREADS };
    __syncthreads(); /* the last row has been read */
    UNROLLED (i, LINES / 2)
        lines[own_line(i) * SUM_PITCH + own_column(tile, i / 2 % 2) - tile.column] = best[i];
    __syncthreads();
    const int offset = threadIdx.x % VECTORS * STORE_LANES;
    const int count = RAGGED_COLUMNS ? min_idx(STORE_LANES, COLUMNS - tile.column - offset) : STORE_LANES;
    if (tile.column + offset >= COLUMNS)
        return;
    const idx end = min_idx(tile.x + TILE_X, RESULTS_X);
#pragma unroll 4
    for (int turn = 0; turn < TURNS; turn++) {
        const idx x = tile.x + turn * (THREADS / VECTORS) + threadIdx.x / VECTORS;
        /* A tap outside the row repeats the nearest one inside, so that no load waits behind a branch. */
        vf32<STORE_LANES> result;
        UNROLLED (tap, WINDOW_X) {
            const idx output = min_idx(x, end - 1) * WINDOW_STEP_X - WINDOW_BEFORE_X + tap;
            const f32 *line =
                lines + (min_idx(max_idx(output, 0), OUTPUTS_X - 1) - tile.output_x) * SUM_PITCH;
            const vf32<STORE_LANES> loaded = load_aligned_f32<STORE_LANES>(line + offset, STORE_LANES);
            result = tap ? max_f32(result, loaded) : loaded;
        }
        if (x < end)
            store(args, tile.image, y, x, tile.column + offset, result, count);
    }
}

extern "C" __global__ void __launch_bounds__(THREADS, 2) ENTRY(patch)(const __grid_constant__ Args arguments)
{
    extern __shared__ __align__(128) uint4 patch[];
    const Args *args = &arguments;
    const Tile tile = tile_of_block(args);
    u32 weights[STEPS][4];
    if (!CONSTANT_WEIGHTS)
        wait_for_inputs();
    load_weights(args, tile, weights);
    wait_for_inputs();
    const bool finite = load_patch(args, tile, patch);

    f32 best[LINES / 2];
    UNROLLED (i, LINES / 2)
        best[i] = -INF;
#pragma unroll 1
    for (int row = 0; row < OUTPUT_ROWS; row++) {
        const idx y = tile.output_y + row;
        f32 sums[LINES / 2];
        if (y >= 0 && y < OUTPUTS_Y) {
            UNROLLED (i, LINES / 2)
                sums[i] = 0;
            if (finite)
                multiply_row(weights, patch + row * STEP_Y * ROW_CELLS, sums);
            else
                multiply_row_exactly(args, tile, patch + row * STEP_Y * ROW_CELLS, sums);
            UNROLLED (i, LINES / 2) {
                sums[i] = value_to_pool(args, tile, y, i, sums[i]);
                best[i] = POOLS ? larger(best[i], sums[i]) : sums[i];
            }
        } else {
            UNROLLED (i, LINES / 2)
                sums[i] = -INF;
        }
        const int past = row - (WINDOW_Y - 1);
        if (past < 0 || past % WINDOW_STEP_Y)
            continue;
        if (tile.y + past / WINDOW_STEP_Y >= RESULTS_Y)
            break;
        store_row(args, tile, tile.y + past / WINDOW_STEP_Y, best, (f32 *)patch + SUMS_AT);
        UNROLLED (i, LINES / 2) /* neighbouring windows share at most this row */
            best[i] = WINDOW_Y > WINDOW_STEP_Y ? sums[i] : -INF;
    }
}
