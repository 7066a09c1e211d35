/* An implicit GEMM for sm_90a, on wgmma and the copy engine: matrix products, and convolutions over up to
 * two axes.
 *
 * A warpgroup puts 64 columns (output channels) on wgmma's M side, and a tile of rows (pixels) on its N
 * side, whose size may be any multiple of 8. One copy brings the tile with its border, the halo, for one
 * line of channels. In shared memory that is a list of lines ordered [y][image][x], and each tap of the
 * window is the same list read from a later line: the input is fetched once. The price is that the border's
 * columns are computed too, and dropped. A stride divides the taps into phases, with a halo for each.
 *
 * Besides the sizes of implicit.cuh:
 *   TILE_IMAGES, TILE_Y, TILE_X  a tile's pixels
 *   PITCH                        lines from one image row to the next
 *   HALO_LINES, ZERO_LINES       that a copy brings; and after those, where rows share their zero borders
 *   LINE, LINES                  bytes in a line, and wgmma's N
 *   WARPGROUPS, CHUNKS           in a block: warpgroups, and the lines of channels that it sums over
 *   PARTS, OWN_GROUPS            blocks of a cluster that share out k; groups of 8 lines that each finishes
 *   STAGES, HALOS, HALO_BYTES    depths of the two rings, and the room for one halo
 *   PARCELS_AT, BARRIERS_AT      in shared memory: the sums that other parts send, and the barriers
 *   RESIDENT                     blocks that a multiprocessor must have registers for
 *   MULTIPLY, SUMS               the wgmma instruction, and its accumulator operands
 * and what gemm_epilogue.cuh lists. */
#include "cuda/hopper.cuh"
#include "cuda/tiles.cuh"

enum {
    CONSUMERS = 128 * WARPGROUPS,
    THREADS = CONSUMERS + 64, /* one warp copies weights, and one copies halos */
    TILE_COLUMNS = 64 * WARPGROUPS,
    TILE_ROWS = 8 * OWN_GROUPS,
    GROUPS = LINES / 8,
    PARCEL_BYTES = 16 * CONSUMERS, /* one group's sums from one part */
    PARCELS_BARRIER = BARRIERS_AT + 16 * (STAGES + HALOS),
    LINE_CHANNELS = LINE / sizeof(ELEMENT),
    STAGE_BYTES = TILE_COLUMNS * LINE,
    PHASES_Y = STEP_Y < TAPS_Y ? STEP_Y : TAPS_Y,
    PHASES_X = STEP_X < TAPS_X ? STEP_X : TAPS_X,
};

typedef Ring<STAGES, STAGE_BYTES> WeightRing;
typedef Ring<HALOS, HALO_BYTES> HaloRing;

struct Tile {
    idx batch, image, y, x, column;
    int part;
    bool spare; /* it repeats another tile only to hold its multiprocessor, and stores nothing */
};

INLINE bool locate_row(const Args *args, const Tile &tile, u32 number, int *line, idx *row)
{
    u32 place = tile.part * TILE_ROWS + number, x = place % PITCH, strip = place / PITCH;
    idx image = tile.image + strip % TILE_IMAGES, y = tile.y + strip / TILE_IMAGES;
    *line = number;
    *row = (image * OUTPUTS_Y + y) * OUTPUTS_X + tile.x + x;
    return !tile.spare && x < TILE_X && strip < TILE_IMAGES * TILE_Y && image < IMAGES && y < OUTPUTS_Y &&
           tile.x + (idx)x < OUTPUTS_X;
}

#include "cuda/gemm_epilogue.cuh"

INLINE Tile tile_of_block(const Args *args)
{
    idx rest = blockIdx.x / PARTS;
    idx column = peel(&rest, tiles_over(COLUMNS, TILE_COLUMNS)) * TILE_COLUMNS;
    idx x = peel(&rest, tiles_over(OUTPUTS_X, TILE_X)) * TILE_X;
    idx y = peel(&rest, tiles_over(OUTPUTS_Y, TILE_Y)) * TILE_Y;
    idx image = peel(&rest, tiles_over(IMAGES, TILE_IMAGES)) * TILE_IMAGES;
    return {modulo(rest, BATCHES), image, y, x, column, (int)(blockIdx.x % PARTS), rest >= BATCHES};
}

/* Both rings are filled and drained in this order. */
template <class OnHalo, class OnTap> INLINE void walk_depth(const Tile &tile, OnHalo on_halo, OnTap on_tap)
{
#pragma unroll 1
    for (int chunk = 0; chunk < CHUNKS; chunk++) {
        int channel = (tile.part * CHUNKS + chunk) * LINE_CHANNELS;
        UNROLLED (phase, PHASES_Y * PHASES_X) {
            int first_y = phase / PHASES_X, first_x = phase % PHASES_X;
            on_halo(channel, first_y, first_x);
#pragma unroll
            for (int y = first_y; y < TAPS_Y; y += STEP_Y)
#pragma unroll
                for (int x = first_x; x < TAPS_X; x += STEP_X)
                    on_tap(channel, y, x);
        }
    }
}

/* Constant weights set out while the previous kernel is still running. */
INLINE void copy_weights(const Tile &tile, WeightRing ring, const TensorMap *map)
{
    if (!CONSTANT_WEIGHTS)
        wait_for_inputs();
    walk_depth(
        tile, [](int, int, int) {},
        [&](int channel, int y, int x) {
            ring.begin_filling(STAGE_BYTES);
            copy_box(ring.buffer(), ring.full(), map, channel, tile.column, y * TAPS_X + x,
                     SHARED_WEIGHTS ? 0 : tile.batch);
            ring.advance();
        });
}

INLINE void copy_halos(const Args *args, const Tile &tile, HaloRing ring, const TensorMap *map)
{
    prefetch_map(map);
    wait_for_inputs();
    walk_depth(
        tile,
        [&](int channel, int y, int x) {
            ring.begin_filling(HALO_LINES * LINE);
            copy_box(ring.buffer(), ring.full(), map, channel, tile.x * STEP_X + x - BEFORE_X, tile.image,
                     tile.y * STEP_Y + y - BEFORE_Y, tile.batch);
            ring.advance();
        },
        [](int, int, int) {});
}

INLINE void start_tap(f32 *sums, u32 weights, u32 pixels)
{
    u64 a = matrix_descriptor<LINE>(weights), b = matrix_descriptor<LINE>(pixels);
    asm volatile("wgmma.fence.sync.aligned;" : SUMS::"memory");
    UNROLLED (k, LINE / 32) /* a descriptor counts in units of 16 bytes */
        asm volatile(MULTIPLY:SUMS : "l"(a + 2 * k), "l"(b + 2 * k) : "memory");
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

/* A tap's buffers are handed back once the next tap has started, so the tensor cores never idle. */
INLINE void multiply(const Tile &tile, WeightRing weights, HaloRing halos, u32 warp, f32 *sums)
{
    const u32 lane = threadIdx.x % 32;
    u32 halo = 0, halo_empty = 0, spent_halo = 0, spent_weights = 0;
    walk_depth(
        tile,
        [&](int, int, int) {
            halos.await_full();
            spent_halo = halo_empty;
            halo = halos.buffer();
            halo_empty = halos.empty();
            halos.advance();
        },
        [&](int, int y, int x) {
            weights.await_full();
            int line = y * DILATION_Y / STEP_Y * TILE_IMAGES * PITCH + x * DILATION_X / STEP_X;
            start_tap(sums, weights.buffer() + warp / 4 * 64 * LINE, halo + line * LINE);
            asm volatile("wgmma.wait_group.sync.aligned 1;" ::: "memory");
            if (lane == 0 && spent_weights)
                barrier_arrive(spent_weights);
            if (lane == 0 && spent_halo)
                barrier_arrive(spent_halo);
            spent_weights = weights.empty();
            spent_halo = 0;
            weights.advance();
        });
    asm volatile("wgmma.wait_group.sync.aligned 0;" : SUMS::"memory");
}

/* Where the owner of a group keeps one sender's sums of it, for this thread. */
INLINE u32 parcel_offset(int group, int sender_among_others)
{
    return PARCELS_AT + (group % OWN_GROUPS * (PARTS - 1) + sender_among_others) * PARCEL_BYTES +
           16 * threadIdx.x;
}

/* Each part sends its sums to the groups' owners, which add them in a fixed order, and lay them out as
 * lines. Of a group, a thread has two neighbouring lines, for two columns that lie 8 apart. */
INLINE void spread_sums(const Tile &tile, const f32 *sums, u32 warp, f32 *shared)
{
    const u32 base = (u32)__cvta_generic_to_shared(shared), lane = threadIdx.x % 32;
    UNROLLED (group, PARTS > 1 ? GROUPS : 0) {
        const int owner = group / OWN_GROUPS;
        if (owner != tile.part)
            send_to_peer(owner, base + parcel_offset(group, tile.part - (tile.part > owner)),
                         base + PARCELS_BARRIER, sums + 4 * group);
    }
    asm volatile("bar.sync 1, %0;" ::"n"((int)CONSUMERS) : "memory"); /* the lines take the rings' place */
    if (PARTS > 1)
        barrier_wait_for_peers(base + PARCELS_BARRIER);
    f32 *own = shared + lane % 4 * 2 * SUM_PITCH + warp * 16 + lane / 4;
    UNROLLED (group, GROUPS) {
        if (group / OWN_GROUPS != tile.part)
            continue;
        vf32<4> total = load_f32<4>(sums + 4 * group, 4);
        UNROLLED (other, PARTS - 1)
            total = add_f32(total, load_aligned_f32<4>(shared + parcel_offset(group, other) / 4, 4));
        UNROLLED (i, 4)
            own[(group % OWN_GROUPS * 8 + i % 2) * SUM_PITCH + i / 2 * 8] = total[i];
    }
}

INLINE void prepare_shared(const Tile &tile, f32 *shared)
{
    const u32 base = (u32)__cvta_generic_to_shared(shared);
    if (threadIdx.x < 2 * (STAGES + HALOS))
        barrier_init(base + BARRIERS_AT + 8 * threadIdx.x, threadIdx.x % 2 ? 4 * WARPGROUPS : 1);
    if (PARTS > 1 && threadIdx.x == 0) {
        int groups = max(0, min(OWN_GROUPS, GROUPS - tile.part * OWN_GROUPS));
        barrier_init(base + PARCELS_BARRIER, 1);
        barrier_expect(base + PARCELS_BARRIER, groups * (PARTS - 1) * PARCEL_BYTES);
    }
    UNROLLED (halo, HALOS)
        for (int i = threadIdx.x; i < ZERO_LINES * LINE / 4; i += THREADS)
            shared[(halo * HALO_BYTES + HALO_LINES * LINE) / 4 + i] = 0;
    fence_for_async();
    if (PARTS > 1)
        publish_barriers_to_cluster();
    __syncthreads();
}

extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT)
    ENTRY(halo)(const __grid_constant__ Args arguments, const __grid_constant__ TensorMap activations,
                const __grid_constant__ TensorMap weights)
{
    extern __shared__ __align__(1024) f32 shared[];
    const Args *args = &arguments;
    const u32 base = (u32)__cvta_generic_to_shared(shared), barriers = base + BARRIERS_AT;
    const u32 warp = __shfl_sync(0xffffffff, threadIdx.x / 32, 0); /* so the compiler knows it is uniform */
    const HaloRing halo_ring = {base, barriers};
    const WeightRing weight_ring = {base + HALOS * HALO_BYTES, barriers + 16 * HALOS};
    const Tile tile = tile_of_block(args);
    prepare_shared(tile, shared);

    if (warp < CONSUMERS / 32) {
        f32 sums[LINES / 2] = {};
        multiply(tile, weight_ring, halo_ring, warp, sums);
        spread_sums(tile, sums, warp, shared);
    } else if (warp == CONSUMERS / 32) {
        if (elect_one())
            copy_weights(tile, weight_ring, &weights);
    } else if (elect_one()) {
        copy_halos(args, tile, halo_ring, &activations);
    }
    __syncwarp();
    wait_for_inputs();
    Fetched fetched;
    if (FETCHES_FIRST)
        fetch_round(args, tile, 0, fetched);
    finish_tile(args, tile, shared, fetched);
}
