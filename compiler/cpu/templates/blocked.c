/* Choosing blocks, packing the right operand, and the prelude of kernels/cpu/blocked.h. */
#include "cpu/templates/blocked.h"

#include <math.h>

/* Up to this many rows, a product is bound by reading its right operand. */
enum { FEW_ROWS = 24 };
enum { FEWEST_TILES = 2, FEWEST_STEPS = 128, VALUE_RATIO = 4 }; /* of BLOCKED_PARAMETERS */

bool blocked_uses_pairs(const Problem *problem, Sym depth)
{
    return problem->machine->bf16_dot && problem->operands[0].dtype == HONE_BF16 &&
           sym_divisor(depth) % 2 == 0;
}

DType blocked_left_type(const Problem *problem, Sym depth)
{
    return blocked_uses_pairs(problem, depth) ? HONE_BF16 : HONE_F32;
}

static int step_elements(const Blocking *blocking)
{
    return blocking->tile.pairs ? 2 : 1;
}

static int64_t panel_width(const Blocking *blocking)
{
    return (int64_t)blocking->tile.vectors * blocking->problem->machine->lanes;
}

/* The size of each of the fewest equal parts of `total` that are at most `limit`. */
static int64_t even_part(Sym total, int64_t limit)
{
    return sym_is_const(total) ? ceil_div(sym_value(total), ceil_div(sym_value(total), limit)) : limit;
}

static Tile choose_tile(const Problem *problem, const Product *product, int vectors)
{
    Tile tile = tile_of_width(problem->machine, vectors);
    if (!tile.rows)
        return tile;
    tile.rows = (int)even_part(product->rows, tile.rows);
    tile.heights = 1U << tile.rows;
    if (sym_is_const(product->rows))
        tile.heights |= 1U << sym_value(product->rows) % tile.rows & ~1U;
    else
        tile.heights |= 1U << 1 | 1U << 3;
    tile.pairs = blocked_uses_pairs(problem, product->depth);
    if (tile.pairs || typical(product->rows) <= FEW_ROWS)
        tile.right = problem->operands[1].dtype;
    return tile;
}

static double estimate(const Blocking *blocking)
{
    const Machine *machine = blocking->problem->machine;
    const Product *product = &blocking->product;
    const Tile *tile = &blocking->tile;
    int64_t rows = MIN(blocking->block_rows, typical(product->rows)), depth = typical(product->depth);
    int64_t blocks = ceil_div(typical(product->rows), rows), chunks = ceil_div(depth, blocking->chunk);
    int64_t panels = ceil_div(typical(product->columns), panel_width(blocking));
    int64_t tasks = typical(product->batch) * blocks * panels, tiles = ceil_div(rows, tile->rows);

    double runs = (double)product->taps * (double)chunks;
    double computing = tile_step_cycles(tile, rows) * product->taps * depth / step_elements(blocking) +
                       runs * (rows * product->tap_cycles + 6.0 * tiles) +
                       (chunks + 1.0) * (double)(rows * tile->vectors + 10 * tiles) + 60;

    double panel_bytes = (double)product->taps * depth * panel_width(blocking) * dtype_bytes(tile->right);
    double left_bytes = rows * product->row_bytes, chunk_bytes = panel_bytes / chunks;
    double panels_each = fmin(panels, ceil((double)tasks / machine->info.threads));
    double blocks_each = fmax(1, fmin(blocks, (double)tasks / machine->info.threads / panels));
    double right =
        weight_cycles(panel_bytes) / blocks_each +
        fetch_cycles(machine, panel_bytes, panel_bytes * panels + left_bytes) * (1 - 1 / blocks_each);
    /* Nothing prefetches what later tiles and panels read again. */
    double again =
        fetch_cycles(machine, panel_bytes * (tiles - 1), 2 * chunk_bytes + left_bytes / chunks) +
        fetch_cycles(machine, left_bytes, left_bytes + 2 * panel_bytes) * (panels_each - 1) / panels_each;
    /* Nor a thread's first chunk; and each run of a row that comes from afar waits for its first lines. */
    double starting =
        weight_cycles(chunk_bytes) / (double)ceil_div(tasks, machine->info.threads) +
        fetch_cycles(machine, 2.0 * LINE_BYTES * rows * (chunks - 1), left_bytes + 2 * panel_bytes);
    return tasks_seconds(machine, tasks, overlapped(computing, right + again) + starting);
}

Blocking blocked_plan(const Problem *problem, const Product *product, const int *values)
{
    const Machine *machine = problem->machine;
    int vectors = values[BLOCKED_VECTORS], tiles = values[BLOCKED_TILES], steps = values[BLOCKED_STEPS];
    Blocking blocking = {problem, *product, choose_tile(problem, product, vectors), .seconds = INFINITY};
    Tile *tile = &blocking.tile;
    if (!tile->rows || tile_is_too_wide(machine, vectors, typical(product->columns)))
        return blocking;
    Sym all_tiles = sym_ceil_div(product->rows, sym_const(tile->rows));
    Sym all_steps = sym_div(product->depth, sym_const(step_elements(&blocking)));
    if ((tiles > FEWEST_TILES && tiles / VALUE_RATIO >= typical(all_tiles)) ||
        (steps > FEWEST_STEPS && steps / VALUE_RATIO >= product->taps * typical(all_steps)))
        return blocking;

    int64_t block_tiles = even_part(all_tiles, tiles);
    blocking.block_rows = block_tiles * tile->rows;
    /* A chunk takes at least a cache line of each tap. */
    blocking.chunk =
        even_part(all_steps, MAX(LINE_BYTES / 4, steps / product->taps)) * step_elements(&blocking);
    tile->right_prefetches = tile_right_prefetches(machine, tile, MIN(block_tiles, typical(all_tiles)));
    double left_bytes = product->row_bytes * typical(product->rows) * typical(product->batch);
    tile->left_prefetches = product->taps == 1 && typical(product->depth) <= blocking.chunk &&
                            left_bytes > (double)machine->l2_bytes * machine->info.threads;
    blocking.seconds = estimate(&blocking);
    return blocking;
}

/* Packing is a waste if few rows will use the copy, or if the steps lie close together as they are. */
static bool reads_in_place(const Blocking *blocking, const Operand *right)
{
    enum { NEAR_BYTES = 512 };
    const Product *product = &blocking->product;
    if (right->constant || !right->direct || right->dtype != blocking->tile.right || product->taps > 1 ||
        !right->strides[2] || !right->strides[3] || !sym_is(right->strides[3], 1) ||
        sym_divisor(product->columns) % panel_width(blocking))
        return false;
    return typical(product->rows) <= FEW_ROWS ||
           typical(right->strides[2]) * dtype_bytes(right->dtype) <= NEAR_BYTES;
}

static Sym panel_count(const Blocking *blocking)
{
    return sym_ceil_div(blocking->product.columns, sym_const(panel_width(blocking)));
}

static Sym chunk_count(const Blocking *blocking)
{
    return sym_ceil_div(blocking->product.depth, sym_const(blocking->chunk));
}

/* A view as [batch][panel][chunk], then, if `whole`, [tap][step][column]. */
static Operand view_chunks(Instance *instance, const Blocking *blocking, const Operand *right, bool whole)
{
    const Product *product = &blocking->product;
    bool same_in_batch = right->direct && right->strides[0] && sym_is(right->strides[0], 0);
    View view = {.rank = whole ? 6 : 3,
                 .sizes = {whole && same_in_batch ? sym_const(1) : product->batch, panel_count(blocking),
                           chunk_count(blocking), sym_const(product->taps), sym_const(blocking->chunk),
                           sym_const(panel_width(blocking))},
                 .padded = whole};
    Sym axes[6];
    for (int i = 0; i < COUNT_OF(axes); i++)
        axes[i] = i < view.rank ? view_axis(blocking->problem, &view, i) : sym_const(0);
    view.coordinates[0] = axes[0];
    view.coordinates[1] = axes[3];
    view.coordinates[2] = sym_add(sym_scale(axes[2], blocking->chunk), axes[4]);
    view.coordinates[3] = sym_add(sym_scale(axes[1], panel_width(blocking)), axes[5]);
    return instance_view(instance, right, &view);
}

static Uses pack_pairs(Instance *instance, const Blocking *blocking, const Operand *right)
{
    Sym runs = sym_mul(blocking->product.batch, sym_mul(panel_count(blocking), chunk_count(blocking)));
    Sym steps = sym_scale(runs, blocking->product.taps * blocking->chunk / 2);
    instance_define_int(instance, "RIGHT_STRIDE", 2 * panel_width(blocking));
    Uses values = instance_load_hook(instance, "right_values", right, blocking->problem->machine->lanes);
    Uses packed =
        instance_scratch(instance, "packed", HONE_BF16, sym_scale(steps, 2 * panel_width(blocking)));
    instance_launch(instance, "pack_pairs", &(Geometry){steps}, values, packed);
    return packed;
}

Uses blocked_right(Instance *instance, const Blocking *blocking, const Operand *right)
{
    if (blocking->tile.pairs)
        return pack_pairs(instance, blocking, right);
    if (reads_in_place(blocking, right)) {
        Operand chunks = view_chunks(instance, blocking, right, false);
        instance_define(instance, "RIGHT_STRIDE", right->strides[2]);
        return instance_address_hook(instance, "right_at", &chunks);
    }
    Operand steps = view_chunks(instance, blocking, right, true);
    Operand packed = instance_copy(instance, &steps, blocking->tile.right);
    Sym sizes[] = {blocking->product.batch, packed.sizes[1], packed.sizes[2]};
    Operand chunks = view_leading(instance, blocking->problem, &packed, sizes, COUNT_OF(sizes));
    instance_define_int(instance, "RIGHT_STRIDE", panel_width(blocking));
    return instance_address_hook(instance, "right_at", &chunks);
}

static bool has_short_depth(const Blocking *blocking)
{
    enum { MOST_STEPS = 96 };
    Sym depth = blocking->product.depth;
    return sym_is_const(depth) && sym_value(depth) <= blocking->chunk &&
           sym_value(depth) * blocking->product.taps / step_elements(blocking) <= MOST_STEPS;
}

void blocked_launch(Instance *instance, const Blocking *blocking, const Operand *result, Uses reads)
{
    const Machine *machine = blocking->problem->machine;
    const Product *product = &blocking->product;
    tile_define(instance, &blocking->tile);
    instance_define(instance, "ROW_COUNT", product->rows);
    instance_define(instance, "COLUMN_COUNT", product->columns);
    instance_define(instance, "DEPTH", product->depth);
    instance_define_int(instance, "TAPS", product->taps);
    instance_define_int(instance, "CHUNK", blocking->chunk);
    instance_define_int(instance, "BLOCK_ROWS", blocking->block_rows);
    instance_define_int(instance, "STORE_AT_ONCE",
                        has_short_depth(blocking) && has_light_epilogue(blocking->problem));
    instance_define_int(instance, "PREFETCH_RESULTS", outgrows_l2(machine, result));
    Uses writes = instance_store_hook(instance, "store", result, machine->lanes);

    Sym blocks = sym_ceil_div(product->rows, sym_const(blocking->block_rows));
    Sym tasks = sym_mul(product->batch, sym_mul(blocks, panel_count(blocking)));
    Geometry geometry = tasks_geometry(machine, tasks, blocking->seconds);
    geometry.scratch_bytes = sym_const(blocking->block_rows * panel_width(blocking) * 4);
    instance_launch(instance, "multiply", &geometry, reads, writes);
}
