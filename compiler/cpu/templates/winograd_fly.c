/* The descriptor of kernels/cpu/winograd_fly.c. */
#include "cpu/templates/templates.h"
#include "cpu/templates/tiling.h"

#include <math.h>

/* The most outputs of a tile each way, and the most rows of tiles in a block. */
enum { SIZE, ROWS };

/* A chunk's weights stay in L1 while each row of positions uses them. */
enum { MOST_CHUNK = 32, FEWEST_CHUNK = 8, FEWEST_ROWS = 2 };

/* Registers for a row of taps, a transformed weight and the transforms' constants. */
enum { WORKING_REGISTERS = 8, MOST_TAPS = 3 };

static bool applies(const Problem *problem)
{
    if (!tiling_applies(problem))
        return false;
    Convolution convolution = convolution_read(problem);
    return convolution.channels % FEWEST_CHUNK == 0 && sym_is_const(convolution.axes[X].output) &&
           convolution.axes[Y].taps <= MOST_TAPS && convolution.axes[X].taps <= MOST_TAPS;
}

static int64_t chunk_channels(const Tiling *tiling)
{
    int64_t channels = tiling->convolution.channels;
    return MIN(MOST_CHUNK, channels & -channels);
}

/* The multiplications of a row of tiles, in a row of positions. */
static int64_t slots_across(const Tiling *tiling)
{
    const Algorithms *across = &tiling->algorithms[X];
    return (sym_value(tiling->tiles[X]) - 1) * across->full.slot_count + across->shortened.slot_count;
}

/* For one channel of one row of positions, over `rows` rows of tiles. */
static double row_cycles(const Tiling *tiling, int64_t rows)
{
    double sums = (double)(rows * slots_across(tiling)), passes = (double)ceil_div(rows, tiling->tile.rows);
    double transforming = 6.0 + 4.0 / tiling->convolution.axes[X].step / tiling->convolution.axes[Y].step;
    /* A chunk of factors, with the products, should stay in L1. */
    int64_t bytes =
        tiling_positions(tiling) * tiling->block_tiles * (4 * chunk_channels(tiling) + LINE_BYTES);
    double each = bytes > tiling->convolution.problem->machine->l1_bytes ? 0.62 : 0.5;
    return each * (sums + passes * transforming) + (2 * sums + 20 * passes) / chunk_channels(tiling);
}

static bool plan(Tiling *tiling, const Problem *problem, const int *values)
{
    if (!tiling_start(tiling, problem, values[SIZE]))
        return false;
    Sym all_rows = sym_mul(tiling->convolution.images, tiling->tiles[Y]);
    int at_once =
        (int)MIN(FEWEST_ROWS, (problem->machine->registers - WORKING_REGISTERS) / slots_across(tiling));
    if (!at_once || (values[ROWS] > FEWEST_ROWS && values[ROWS] / 2 >= typical(all_rows)))
        return false;
    tiling->tile = (Tile){at_once, 1, 1U << at_once | 1U << 1, problem->operands[1].dtype};
    tiling->grain = sym_value(tiling->tiles[X]);
    tiling->blocks = sym_ceil_div(all_rows, sym_const(values[ROWS]));
    tiling->block_tiles =
        tiling->grain *
        (sym_is_const(all_rows) ? typical(sym_ceil_div(all_rows, tiling->blocks)) : values[ROWS]);

    const Algorithms *down = &tiling->algorithms[Y];
    int64_t rows = ceil_div(typical(all_rows), typical(tiling->blocks));
    int64_t full_rows = rows - rows / typical(tiling->tiles[Y]);
    double cycles = down->shortened.slot_count * row_cycles(tiling, rows) +
                    (down->full.slot_count - down->shortened.slot_count) * row_cycles(tiling, full_rows);
    int64_t channel_bytes =
        tiling->convolution.taps * problem->machine->lanes * dtype_bytes(tiling->tile.right);
    tiling->tile.right_prefetches = (int)ceil_div(
        channel_bytes, (int64_t)LINE_BYTES * down->shortened.slot_count * ceil_div(rows, at_once));
    double weight_bytes = (double)(channel_bytes * tiling->convolution.channels);
    tiling->tile.right_once = tiling_reads_once(tiling, weight_bytes);
    tiling->seconds = tiling_seconds(tiling, cycles * tiling->convolution.channels, weight_bytes);
    return true;
}

static double cost(const Problem *problem, const int *values)
{
    Tiling tiling;
    return plan(&tiling, problem, values) ? tiling.seconds : INFINITY;
}

static void instantiate(Instance *instance, const Problem *problem, const int *values)
{
    Tiling tiling;
    plan(&tiling, problem, values);
    Uses reads = tiling_define(instance, &tiling, false);
    reads |= tiling_weights(instance, &tiling);

    const Algorithm *down = &tiling.algorithms[Y].full;
    Text slots = {instance_arena(instance)}, across = {instance_arena(instance)};
    for (int slot = 0; slot < down->slot_count; slot++) {
        int only = toom_cook_only_tap(down, slot), top = (down->taps - 1) / down->step * down->step;
        text_add(&slots, "{%d, %d, %g}, ", only < 0 ? top : only, only < 0, down->slots[slot].point);
    }
    toom_cook_print_unscaled_weights(&across, &tiling.algorithms[X].full);
    instance_define_text(instance, "WEIGHT_SLOTS_Y", text_string(&slots));
    instance_define_text(instance, "WEIGHT_TRANSFORM_X", text_string(&across));
    instance_define_int(instance, "CHUNK", chunk_channels(&tiling));
    tiling_launch(instance, &tiling, reads);
}

const Template CPU_WINOGRAD_FLY = {"winograd_fly",
                                   "cpu/winograd_fly.c",
                                   {PARAMETER("size", 2, 3, 4, 5), PARAMETER("rows", 2, 4, 8, 16)},
                                   applies,
                                   cost,
                                   instantiate};
