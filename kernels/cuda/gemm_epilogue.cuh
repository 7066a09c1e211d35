/* The end of a tiled product: from a tile of sums in shared memory to the store hook, in whole vectors.
 *
 * Where k is split, each part's sums stay in float32 and are added in the order of the parts, so
 * results never vary. The blocks of a cluster read one another's tiles, and each finishes a share of
 * the rows. Without a cluster the parts go to `partials`, and a second launch finishes them.
 *
 * The includer has a Tile, and locate_row, which gives the line of sums and the result's row for one of a
 * tile's TILE_ROWS rows, and says whether the result has that row.
 *   SPLIT, CLUSTER             parts of k; and SPLIT if their blocks form a cluster, else 1
 *   SUM_PITCH                  floats between the rows of a tile of sums
 *   STORE_LANES                of the store hook
 *   RAGGED_COLUMNS             a row's last vector may be partial
 *   ADJACENT_ROWS              the result's rows, and not its columns, are adjacent in memory
 *   ROUND_VALUES               of a thread's, whose loads may be in flight at once */

#define TWO_LAUNCHES (SPLIT > CLUSTER)

typedef vf32<STORE_LANES> SumVector;

enum {
    SHARE_ROWS = (TILE_ROWS + CLUSTER - 1) / CLUSTER,
    ROW_VECTORS = TILE_COLUMNS / STORE_LANES,
    SHARE_VECTORS = SHARE_ROWS * ROW_VECTORS,
    TURNS = (SHARE_VECTORS + THREADS - 1) / THREADS, /* vectors to a thread */
    ROUNDS = (TURNS + ROUND_VALUES / STORE_LANES - 1) / (ROUND_VALUES / STORE_LANES),
    ROUND = (TURNS + ROUNDS - 1) / ROUNDS,
    /* So few are fetched before the product, as they hardly add to its registers. */
    FETCHES_FIRST = !TWO_LAUNCHES && TURNS * STORE_LANES <= 16,
};

/* One of a thread's vectors. */
struct Place {
    int offset;      /* in the tile of sums */
    idx row, column; /* moved inside the result, if need be, so that fetching needs no branch */
    bool inside;
};

INLINE int lanes_from(const Args *args, idx column)
{
    return RAGGED_COLUMNS ? min_idx(STORE_LANES, COLUMNS - column) : STORE_LANES;
}

/* Neighbouring threads take vectors that are neighbours in memory. */
INLINE Place place_of(const Args *args, const Tile &tile, int turn)
{
    const bool down = ADJACENT_ROWS && !TWO_LAUNCHES;
    u32 vector = turn * THREADS + threadIdx.x;
    u32 number = tile.part % CLUSTER * SHARE_ROWS + (down ? vector : vector / ROW_VECTORS) % SHARE_ROWS;
    int column = (down ? vector / SHARE_ROWS : vector) % ROW_VECTORS * STORE_LANES, line;
    idx row;
    bool has_row = locate_row(args, tile, min(number, TILE_ROWS - 1u), &line, &row) && number < TILE_ROWS;
    bool has_column = tile.column + column < COLUMNS;
    return {line * SUM_PITCH + column, has_row ? row : 0, has_column ? tile.column + column : 0,
            has_row && has_column && vector < SHARE_VECTORS};
}

#if CLUSTER > 1

/* A plain release would wait for all of the thread's accesses to global memory too. */
INLINE void publish_sums()
{
    asm volatile("fence.release.sync_restrict::shared::cta.cluster;"
                 "barrier.cluster.arrive.relaxed; barrier.cluster.wait.acquire;" ::
                     : "memory");
}

/* A block's shared memory must outlive its peers' reads. */
INLINE void retire_sums()
{
    asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
}

INLINE SumVector read_sums(const f32 *sums)
{
    SumVector total = {};
    UNROLLED (part, CLUSTER) {
        const f32 *theirs = (const f32 *)__cluster_map_shared_rank(sums, part);
        total = add_f32(total, load_aligned_f32<STORE_LANES>(theirs, STORE_LANES));
    }
    return total;
}

#else

INLINE void publish_sums()
{
    __syncthreads();
}

INLINE void retire_sums()
{
}

INLINE SumVector read_sums(const f32 *sums)
{
    return load_aligned_f32<STORE_LANES>(sums, STORE_LANES);
}

#endif

#if TWO_LAUNCHES

/* [part][batch][row][column], with rows of whole vectors. */
INLINE f32 *partial_at(const Args *args, int part, idx batch, idx row, idx column)
{
    i64 pitch = tiles_over(COLUMNS, STORE_LANES) * STORE_LANES;
    return (f32 *)args->partials + (((i64)part * BATCHES + batch) * ROWS + row) * pitch + column;
}

struct Fetched {
};

INLINE void fetch_round(const Args *, const Tile &, int, Fetched &)
{
}

INLINE void finish_vector(const Args *args, const Tile &tile, const Place &place, SumVector sums,
                          const Fetched &, int)
{
    store_aligned_f32(partial_at(args, tile.part, tile.batch, place.row, place.column), sums, STORE_LANES);
}

extern "C" __global__ void __launch_bounds__(PLAIN_THREADS)
    ENTRY(combine)(const __grid_constant__ Args arguments)
{
    const Args *args = &arguments;
    idx batch = (idx)blockIdx.x * PLAIN_THREADS + threadIdx.x;
    idx column = peel(&batch, tiles_over(COLUMNS, STORE_LANES)) * STORE_LANES, row = peel(&batch, ROWS);
    wait_for_inputs();
    if (batch >= BATCHES)
        return;
    int count = lanes_from(args, column);
    store_loads loads = store_fetch(args, batch, row, column, count);
    SumVector total = {};
    UNROLLED (part, SPLIT) {
        const f32 *partial = partial_at(args, part, batch, row, column);
        total = add_f32(total, load_aligned_f32<STORE_LANES>(partial, STORE_LANES));
    }
    store_finish(args, batch, row, column, total, loads, count);
}

#else

struct Fetched {
    store_loads loads[ROUND];
};

INLINE void fetch_round(const Args *args, const Tile &tile, int round, Fetched &fetched)
{
    UNROLLED (i, ROUND) {
        Place place = place_of(args, tile, round * ROUND + i);
        fetched.loads[i] =
            store_fetch(args, tile.batch, place.row, place.column, lanes_from(args, place.column));
    }
}

INLINE void finish_vector(const Args *args, const Tile &tile, const Place &place, SumVector sums,
                          const Fetched &fetched, int i)
{
    store_finish(args, tile.batch, place.row, place.column, sums, fetched.loads[i],
                 lanes_from(args, place.column));
}

#endif

/* The caller has written its sums to `sums`, and has fetched the first round if FETCHES_FIRST. */
INLINE void finish_tile(const Args *args, const Tile &tile, const f32 *sums, Fetched &fetched)
{
    if (!FETCHES_FIRST)
        fetch_round(args, tile, 0, fetched);
    publish_sums();
#pragma unroll 1 /* the epilogue may be long */
    for (int round = 0; round < ROUNDS; round++) {
        if (round > 0)
            fetch_round(args, tile, round, fetched);
        SumVector totals[ROUND];
        UNROLLED (i, ROUND)
            totals[i] = read_sums(sums + place_of(args, tile, round * ROUND + i).offset);
        UNROLLED (i, ROUND) {
            Place place = place_of(args, tile, round * ROUND + i);
            if (place.inside)
                finish_vector(args, tile, place, totals[i], fetched, i);
        }
    }
    retire_sums();
}
