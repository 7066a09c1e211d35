/* The descriptor of kernels/cpu/winograd.c. */
#include "cpu/templates/templates.h"
#include "cpu/templates/tiling.h"

#include <math.h>

/* The most outputs of a tile each way, the micro-kernel's width in vectors, and the most tiles in a block. */
enum { SIZE, VECTORS, TILES };
enum { FEWEST_TILES = 6, MOST_SCRATCH_BYTES = 32 << 20 };

static void choose_blocks(Tiling *tiling, int most_tiles)
{
    int threads = tiling->convolution.problem->machine->info.threads;
    Sym tiles = tiling_tile_count(tiling);
    tiling->blocks = sym_ceil_div(tiles, sym_const(most_tiles));
    tiling->block_tiles = most_tiles;
    if (!sym_is_const(tiles))
        return;
    int64_t blocks = sym_value(tiling->blocks);
    if (blocks > threads)
        blocks = MIN(ceil_div(blocks, threads) * threads, sym_value(tiles));
    tiling->blocks = sym_const(blocks);
    tiling->block_tiles = ceil_div(sym_value(tiles), blocks);
}

/* The share of the tiles that use an axis's spare slots. */
static double spare_share(const Tiling *tiling, int axis)
{
    return 1 - 1.0 / (double)typical(tiling->tiles[axis]);
}

/* Each height costs compile time. Two make up any large count of tiles, and three any but the smallest. */
static int lowest_height(const Tiling *tiling)
{
    int rows = tiling->tile.rows;
    return MAX(1, rows - (tiling->block_tiles > (int64_t)(rows - 3) * rows ? 1 : 2));
}

static double multiplying_cycles(const Tiling *tiling)
{
    const Algorithms *down = &tiling->algorithms[Y], *across = &tiling->algorithms[X];
    int rows[2] = {down->shortened.slot_count, down->full.slot_count - down->shortened.slot_count};
    int columns[2] = {across->shortened.slot_count, across->full.slot_count - across->shortened.slot_count};
    double block = (double)typical(tiling_tile_count(tiling)) / typical(tiling->blocks), cycles = 0;
    for (int i = 0; i < 2; i++)
        for (int j = 0; j < 2; j++) {
            int64_t tiles =
                llround(block * (i ? spare_share(tiling, Y) : 1) * (j ? spare_share(tiling, X) : 1));
            tiles = MAX(tiles, ceil_div(tiles, tiling->tile.rows) * lowest_height(tiling));
            double position =
                tile_step_cycles(&tiling->tile, tiles) * tiling->convolution.channels +
                (double)(tiles * tiling->tile.vectors + 15 * ceil_div(tiles, tiling->tile.rows)) + 20;
            cycles += position * rows[i] * columns[j];
        }
    return cycles;
}

static bool plan(Tiling *tiling, const Problem *problem, const int *values)
{
    const Machine *machine = problem->machine;
    if (!tiling_start(tiling, problem, values[SIZE]))
        return false;
    Tile *tile = &tiling->tile;
    *tile = tile_of_width(machine, values[VECTORS]);
    if (!tile->rows || tile_is_too_wide(machine, tile->vectors, tiling->convolution.filters) ||
        (values[TILES] > FEWEST_TILES && values[TILES] / 2 >= typical(tiling_tile_count(tiling))))
        return false;
    choose_blocks(tiling, values[TILES]);
    tile->rows = (int)ceil_div(tiling->block_tiles, ceil_div(tiling->block_tiles, tile->rows));
    tile->heights = (2U << tile->rows) - (1U << lowest_height(tiling));
    tile->right_prefetches = tile_right_prefetches(machine, tile, ceil_div(tiling->block_tiles, tile->rows));
    tile->left_prefetches = tiling_scratch_bytes(tiling) > machine->l2_bytes / 2;

    double weight_bytes =
        4.0 * tiling_positions(tiling) * tiling->convolution.channels * tile->vectors * machine->lanes;
    tile->right_once = tiling_reads_once(tiling, weight_bytes);
    tiling->seconds = tiling_seconds(tiling, multiplying_cycles(tiling), weight_bytes);
    if (!problem->operands[1].constant)
        tiling->seconds += tasks_seconds(machine, tiling_panels(tiling), 2 * weight_cycles(weight_bytes));
    return tiling_scratch_bytes(tiling) <= MOST_SCRATCH_BYTES;
}

static double cost(const Problem *problem, const int *values)
{
    Tiling tiling;
    return plan(&tiling, problem, values) ? tiling.seconds : INFINITY;
}

static void define_weight_matrix(Instance *instance, const char *name, const Algorithm *full)
{
    Text text = {instance_arena(instance)};
    for (int slot = 0; slot < full->slot_count; slot++)
        for (int tap = 0; tap < full->taps; tap++)
            text_add(&text, "%s%.17g%s", tap ? "" : "{", toom_cook_weight(full, slot, tap),
                     tap + 1 < full->taps ? ", " : "}, ");
    instance_define_text(instance, name, text_string(&text));
}

static void instantiate(Instance *instance, const Problem *problem, const int *values)
{
    Tiling tiling;
    plan(&tiling, problem, values);
    Uses input = tiling_define(instance, &tiling, true), weights = tiling_weights(instance, &tiling);
    define_weight_matrix(instance, "WEIGHT_MATRIX_Y", &tiling.algorithms[Y].full);
    define_weight_matrix(instance, "WEIGHT_MATRIX_X", &tiling.algorithms[X].full);
    instance_define_int(instance, "PREFETCH_RESULTS", outgrows_l2(problem->machine, &problem->result));

    int64_t tasks = tiling_panels(&tiling) * tiling.convolution.channels;
    int64_t floats = tasks * tiling_positions(&tiling) * tiling.tile.vectors * problem->machine->lanes;
    Uses transformed = instance_scratch(instance, "transformed", HONE_F32, sym_const(floats));
    instance_launch(instance, "transform_weights", &(Geometry){sym_const(tasks)}, weights, transformed);
    tiling_launch(instance, &tiling, input | weights | transformed);
}

const Template CPU_WINOGRAD = {"winograd",
                               "cpu/winograd.c",
                               {PARAMETER("size", 2, 3, 4, 5), PARAMETER("vectors", 1, 2, 3, 4),
                                PARAMETER("tiles", 6, 12, 24, 48, 96, 192)},
                               tiling_applies,
                               cost,
                               instantiate};
