/* The descriptor of kernels/cuda/gemm.cu: tiled products on tensor cores, or in true float32. */
#include <math.h>

#include "cuda/templates/implicit.h"
#include "cuda/templates/templates.h"

enum {
    LINE_BYTES = 128,     /* of k, that one step takes from each row and column */
    SMALLEST_TILE = 1024, /* four warps of 16 x 16 */
    SUM_PADDING = 8,      /* floats after each row of a tile's sums in shared memory */
    PLAIN_THREADS = 256,  /* in the launches that pack and combine */
};

/* The parameters, in order, and what follows from them. */
typedef struct {
    int rows, columns, warps, stages, split;
    bool cluster; /* the parts of a split meet in a cluster's shared memory, not in a second launch */
    int warp_rows, warp_columns;
    int shared_bytes;
} Tiling;

static bool uses_tensor_cores(const Problem *problem)
{
    return problem->tf32 || dtype_is_half(problem->operands[0].dtype);
}

/* Halving the longer side keeps a warp's tile square, which reads the least shared memory. Rows go
 * first, as each row costs a rounding in TF32 too. */
static Tiling tiling_of(const int *values)
{
    Tiling tiling = {values[0], values[1], values[2], values[3], values[4], values[5], values[0], values[1]};
    for (int warps = 1; warps < tiling.warps; warps *= 2) {
        if (tiling.warp_rows >= tiling.warp_columns)
            tiling.warp_rows /= 2;
        else
            tiling.warp_columns /= 2;
    }
    tiling.shared_bytes = MAX(tiling.stages * (tiling.rows + tiling.columns) * LINE_BYTES,
                              tiling.rows * (tiling.columns + SUM_PADDING) * (int)sizeof(float));
    return tiling;
}

/* ---- Cost ---- */

static int sums_per_thread(const Tiling *tiling)
{
    return tiling->warp_rows * tiling->warp_columns / 32;
}

/* The rows of activations whose addresses a thread keeps. */
static int rows_per_thread(const Tiling *tiling)
{
    return tiling->rows / (4 * tiling->warps);
}

static bool fits_machine(const Problem *problem, const Tiling *tiling)
{
    bool can_cluster = problem->machine->capability >= 90 &&
                       (tiling->split == 2 || tiling->split == 4 || tiling->split == 8);
    if (tiling->cluster && !can_cluster)
        return false;
    int sums = sums_per_thread(tiling), fewest_sums = tiling->warps == 4 ? 8 : 16;
    return MIN(tiling->rows, tiling->columns) >= 4 * tiling->warps && rows_per_thread(tiling) <= 8 &&
           sums >= fewest_sums && sums <= (uses_tensor_cores(problem) ? 128 : 64) &&
           tiling->shared_bytes <= problem->machine->shared_bytes_per_block;
}

/* A tiling laid over the hinted sizes. */
typedef struct {
    double rows, columns, tiles, blocks;
    double all_steps, steps; /* over k, and over one block's part of it */
} Work;

static Work work_of(const ImplicitGemm *gemm, const Tiling *tiling)
{
    Work work = {fmax(1, (double)sym_hint(gemm->rows)), fmax(1, (double)sym_hint(gemm->columns))};
    work.tiles = fmax(1, (double)sym_hint(gemm->batches)) * ceil(work.rows / tiling->rows) *
                 ceil(work.columns / tiling->columns);
    work.blocks = work.tiles * tiling->split;
    work.all_steps = fmax(1, ceil((double)sym_hint(gemm->depth) * dtype_bytes(gemm->dtype) / LINE_BYTES));
    work.steps = ceil(work.all_steps / tiling->split);
    return work;
}

/* Leaves out what could not win. An unsplit tile of 32 x 32 or of 64 x 64 always remains. */
static bool is_worth_trying(const Machine *machine, const Tiling *tiling, const Work *work)
{
    int area = tiling->rows * tiling->columns;
    double waves = work->blocks / machine->multiprocessors;
    if (area > SMALLEST_TILE && (tiling->rows >= 2 * work->rows || tiling->columns >= 2 * work->columns))
        return false;
    if (area > SMALLEST_TILE && waves < (tiling->split > 1 ? 0.6 : 0.35))
        return false;
    if (area < 64 * 64 && waves > 4 && work->rows >= 64 && work->columns >= 64)
        return false;
    bool has_idle_part = (tiling->split - 1) * work->steps >= work->all_steps;
    if (tiling->split > 1 && (waves > 2 || work->steps < 3 || has_idle_part))
        return false;
    if (tiling->stages == 2)
        return work->steps <= 4 || waves > 2;
    return tiling->stages <= work->steps && (tiling->stages <= 4 || waves <= 1);
}

static int resident_blocks(const Problem *problem, const Tiling *tiling)
{
    int fragments = tiling->warp_rows / 2 + tiling->warp_columns / (uses_tensor_cores(problem) ? 2 : 1);
    int registers = MIN(255, sums_per_thread(tiling) + fragments + 4 * rows_per_thread(tiling) + 40);
    return MIN(65536 / (32 * tiling->warps * registers),
               problem->machine->shared_bytes_per_multiprocessor / (tiling->shared_bytes + 1024));
}

/* Clocks for which one step of one block keeps its multiprocessor's arithmetic busy. */
static double arithmetic_clocks(const Problem *problem, const Tiling *tiling)
{
    int capability = problem->machine->capability;
    bool data_centre = capability == 80 || capability / 10 == 9 || capability / 10 == 10;
    /* 32-bit products per clock. Half types do twice as many, and a step holds twice as many. */
    double rate = uses_tensor_cores(problem) ? (data_centre ? 460 : 200) : (capability == 80 ? 52 : 96);
    return tiling->rows * tiling->columns * (LINE_BYTES / 4.0) / rate;
}

/* Blocks that the busiest multiprocessor runs. Large clusters do not fill the groups that
 * multiprocessors come in. */
static double queue_length(const Machine *machine, const Tiling *tiling, const Work *work)
{
    double usable = !tiling->cluster || tiling->split == 2 ? 1 : tiling->split == 4 ? 0.9 : 0.8;
    return ceil(work->blocks / (machine->multiprocessors * usable));
}

static double clocks_of(const Problem *problem, const Tiling *tiling, const Work *work)
{
    /* In clocks, and in bytes per clock and multiprocessor. */
    const double step_overhead = 100, cluster_barriers = 600, second_launch = 3000;
    const double shared_rate = 128, l2_share = 28, l2_port = 52, cluster_rate = 32;
    double queue = queue_length(problem->machine, tiling, work);
    double waves = ceil(queue / MAX(1, resident_blocks(problem, tiling)));
    double l2_rate = fmin(l2_port, l2_share * queue * problem->machine->multiprocessors / work->blocks);

    double lines = tiling->rows + tiling->columns;
    double reads = tiling->warps * (tiling->warp_rows + tiling->warp_columns);
    double on_chip = fmax(arithmetic_clocks(problem, tiling), (lines + reads) * LINE_BYTES / shared_rate);
    if (queue / waves * tiling->warps < 8) /* a scheduler with one warp has nothing to fill its stalls */
        on_chip *= 1.15;
    double loads = lines * LINE_BYTES / l2_rate;
    double busy = fmax(on_chip, loads) + 0.25 * fmin(on_chip, loads);
    double alone = fmax(on_chip + step_overhead, (MEMORY_LATENCY + loads) / (tiling->stages - 1));
    double loop = work->steps * (fmax(queue * busy, waves * alone) + 0.1 * waves * alone);

    double sums = queue * tiling->rows * tiling->columns * sizeof(float), ending = sums / l2_rate;
    if (tiling->cluster)
        ending = ending / tiling->split + sums / cluster_rate + cluster_barriers;
    else if (tiling->split > 1)
        ending = 2 * ending + second_launch;
    /* The next kernel can begin early only where its block finds room. */
    bool crowds = 2 * tiling->shared_bytes > problem->machine->shared_bytes_per_block;
    return loop + ending + (2 * waves + crowds) * MEMORY_LATENCY;
}

static double cost(const Problem *problem, const int *values)
{
    Tiling tiling = tiling_of(values);
    if (!fits_machine(problem, &tiling))
        return INFINITY;
    ImplicitGemm gemm = implicit_gemm(problem);
    Work work = work_of(&gemm, &tiling);
    if (!is_worth_trying(problem->machine, &tiling, &work))
        return INFINITY;
    return implicit_seconds(&gemm, clocks_of(problem, &tiling, &work));
}

/* ---- Instantiation ---- */

static Sym tiles_over(Sym size, int tile)
{
    return sym_ceil_div(size, sym_const(tile));
}

static void launch_plain(Instance *instance, const char *entry, Sym threads, Uses reads, Uses writes)
{
    Geometry geometry = {.tasks = tiles_over(threads, PLAIN_THREADS), .threads = PLAIN_THREADS};
    instance_launch(instance, entry, &geometry, reads, writes);
}

/* Constant TF32 weights are rounded once, as they are packed, and not in the inner loop. */
static Uses provide_weights(Instance *instance, const ImplicitGemm *gemm, bool tf32)
{
    bool rounded = tf32 && gemm->problem->operands[1].constant;
    instance_define_int(instance, "ROUNDED_WEIGHTS", rounded);
    if (!rounded) {
        Operand weights = implicit_weights(instance, gemm);
        instance_define(instance, "COLUMN_STRIDE", weights.strides[1]);
        return instance_address_hook(instance, "weights_at", &weights);
    }
    Operand weights = implicit_weight_view(instance, gemm);
    Sym count = sym_product(weights.sizes, weights.rank);
    instance_define(instance, "WEIGHT_BATCHES", weights.sizes[0]);
    instance_define(instance, "COLUMN_STRIDE", gemm->depth);
    Uses scratch = instance_scratch(instance, "rounded", HONE_F32, count);
    launch_plain(instance, "round_weights", count, instance_load_hook(instance, "load_weight", &weights, 1),
                 scratch);
    return scratch;
}

static void define_tiling(Instance *instance, const Tiling *tiling)
{
    instance_define_int(instance, "TILE_ROWS", tiling->rows);
    instance_define_int(instance, "TILE_COLUMNS", tiling->columns);
    instance_define_int(instance, "WARP_ROWS", tiling->warp_rows);
    instance_define_int(instance, "WARP_COLUMNS", tiling->warp_columns);
    instance_define_int(instance, "STAGES", tiling->stages);
    instance_define_int(instance, "SPLIT", tiling->split);
    instance_define_int(instance, "CLUSTER", tiling->cluster ? tiling->split : 1);
    instance_define_int(instance, "SUM_PITCH", tiling->columns + SUM_PADDING);
    instance_define_int(instance, "ROUND_VALUES", 32);
    instance_define_int(instance, "PLAIN_THREADS", PLAIN_THREADS);
}

static void instantiate(Instance *instance, const Problem *problem, const int *values)
{
    Tiling tiling = tiling_of(values);
    ImplicitGemm gemm = implicit_gemm(problem);
    bool tf32 = problem->tf32 && gemm.dtype == HONE_F32;
    define_tiling(instance, &tiling);
    instance_define_int(instance, "TENSOR_CORES", uses_tensor_cores(problem));
    instance_define_int(instance, "TF32", tf32);
    Uses reads = implicit_prelude(instance, &gemm);
    reads |= provide_weights(instance, &gemm, tf32);
    Uses store = implicit_store_hook(instance, &gemm);

    Sym tiles = sym_mul(tiles_over(gemm.rows, tiling.rows), tiles_over(gemm.columns, tiling.columns));
    Geometry geometry = {.tasks = sym_scale(sym_mul(gemm.batches, tiles), tiling.split),
                         .scratch_bytes = sym_const(tiling.shared_bytes),
                         .threads = 32 * tiling.warps,
                         .cluster = tiling.cluster ? tiling.split : 0};
    if (tiling.split == 1 || tiling.cluster) {
        instance_launch(instance, "multiply", &geometry, reads, store);
        return;
    }
    Sym vectors = sym_mul(sym_mul(gemm.batches, gemm.rows), tiles_over(gemm.columns, gemm.chunk));
    Sym count = sym_scale(vectors, (int64_t)gemm.chunk * tiling.split);
    Uses partials = instance_scratch(instance, "partials", HONE_F32, count);
    instance_launch(instance, "multiply", &geometry, reads, partials);
    launch_plain(instance, "combine", vectors, partials, store);
}

const Template CUDA_GEMM = {
    .name = "gemm",
    .file = "cuda/gemm.cu",
    .parameters = {PARAMETER("rows", 16, 32, 64, 128, 256), PARAMETER("columns", 16, 32, 64, 128, 256),
                   PARAMETER("warps", 4, 8), PARAMETER("stages", 2, 3, 4, 6),
                   PARAMETER("split", 1, 2, 3, 4, 8, 16, 32), PARAMETER("cluster", 0, 1)},
    .applies = implicit_applies,
    .cost = cost,
    .instantiate = instantiate,
};
