/* The descriptor of kernels/cuda/halo.cu: products on Hopper's wgmma and copy engine. */
#include <math.h>

#include "cuda/templates/hopper.h"
#include "cuda/templates/implicit.h"
#include "cuda/templates/templates.h"

enum { LINES, WARPGROUPS, SPLIT, RESIDENT }; /* the parameters; LINES is the most that a tile may take */
enum { Y, X };
enum {
    MAX_BOX = 256, /* elements along one axis of a copy */
    MAX_STAGES = 12,
    MAX_UNROLLED_TAPS = 49,
    SWIZZLE_PERIOD = 1024,
    RESTART_CLOCKS = 3000, /* what a launch loses by not starting early */
    SUM_PADDING = 4,       /* floats after each line of sums, which spreads wgmma's layout over the banks */
};

#define LINE_COUNTS 16, 32, 48, 64, 96, 112, 128, 168, 208, 232, 256

/* ---- The problem ---- */

/* A spatial axis as the copy engine walks it. Where its taps are merged into the run, a step is an output. */
typedef struct {
    int taps, step, dilation, before;
    int reach; /* how many lines the last tap lies past the first */
    Sym inputs, outputs;
} Axis;

typedef struct {
    ImplicitGemm gemm;
    Axis axes[2];
    int line; /* bytes */
    int chunks, phases, taps;
} Shape;

static Window window_at(const ImplicitGemm *gemm, int axis)
{
    return gemm->windows[SPATIAL_AXES - 2 + axis];
}

static Axis axis_of(const ImplicitGemm *gemm, int axis)
{
    Window window = window_at(gemm, axis);
    if (axis == X && gemm->merged_channels)
        return (Axis){1, 1, 1, 0, 0, window.outputs, window.outputs};
    Axis own = {(int)sym_value(window.taps),   (int)sym_value(window.step), (int)sym_value(window.dilation),
                (int)sym_value(window.before), .inputs = window.inputs,     .outputs = window.outputs};
    own.reach = (own.taps - 1) * own.dilation / own.step;
    return own;
}

static Shape shape_of(const Problem *problem)
{
    Shape shape = {implicit_gemm(problem), .line = 32, .phases = 1, .taps = 1};
    int64_t bytes = sym_value(shape.gemm.padded_run) * dtype_bytes(shape.gemm.dtype);
    while (shape.line < MIN(bytes, 128))
        shape.line *= 2;
    shape.chunks = (int)((bytes + shape.line - 1) / shape.line);
    for (int i = 0; i < 2; i++) {
        shape.axes[i] = axis_of(&shape.gemm, i);
        shape.phases *= MIN(shape.axes[i].step, shape.axes[i].taps);
        shape.taps *= shape.axes[i].taps;
    }
    return shape;
}

/* The copy engine steps by at most 8, and a phase's taps must lie whole steps apart. */
static bool suits_window(Window window)
{
    return is_constant_up_to(window.taps, 16) && is_constant_up_to(window.step, 8) &&
           is_constant_up_to(window.dilation, 32) && is_constant_up_to(window.before, MAX_BOX) &&
           (sym_is(window.step, 1) || sym_is(window.dilation, 1)) && sym_bounds(window.inputs).low > 0;
}

/* `shared` lets the first axis be a broadcast one. */
static bool has_forward_strides(const Operand *operand, bool shared)
{
    for (int i = 0; i < operand->rank; i++) {
        Sym stride = operand->strides[i];
        bool may_be_zero =
            sym_is(operand->sizes[i], 1) || (shared && i == 0 && sym_bounds(operand->sizes[0]).low > 0);
        if (!stride || sym_bounds(stride).low < 0 || (sym_is(stride, 0) && !may_be_zero))
            return false;
    }
    return true;
}

static bool applies(const Problem *problem)
{
    if (!hopper_takes(problem) || problem->result.rank > 4 || !implicit_applies(problem))
        return false;
    ImplicitGemm gemm = implicit_gemm(problem);
    if (!is_constant_up_to(gemm.padded_run, 1 << 24) || !suits_window(window_at(&gemm, Y)) ||
        !suits_window(window_at(&gemm, X)))
        return false;
    return (!gemm.activations_in_place || has_forward_strides(&problem->operands[0], false)) &&
           (!gemm.weights_in_place || has_forward_strides(&problem->operands[1], true)) &&
           shape_of(problem).taps <= MAX_UNROLLED_TAPS && sym_hint(gemm.columns) >= 24;
}

/* ---- Tiles ---- */

typedef struct {
    int images, y, x, pitch;
    int lines; /* 0 if there is no such tile */
    double count;
} Tile;

/* Whole rows can share their zero borders: one row's right border is the next one's left. */
static int pitch_of(const Axis *axis, int width)
{
    int pitch = width + axis->reach;
    if (axis->step > 1 || !sym_is(axis->outputs, width) || !sym_is_const(axis->inputs))
        return pitch;
    int64_t shared = MAX(axis->before + sym_value(axis->inputs), MAX(width, pitch - axis->before));
    return (int)MIN(pitch, shared);
}

static int halo_lines(const Shape *shape, const Tile *tile)
{
    return (tile->y + shape->axes[Y].reach) * tile->images * tile->pitch;
}

/* What all tiles cost, in lines: those multiplied, those copied, and a share of each tile's fixed time. */
static double tile_cost(const Shape *shape, const Tile *tile)
{
    return tile->count * (tile->lines + 24 + 0.2 * halo_lines(shape, tile));
}

static Tile best_tile(const Shape *shape, int most_lines)
{
    int64_t images = hinted_extent(shape->gemm.images), height = hinted_extent(shape->axes[Y].outputs);
    int64_t width = hinted_extent(shape->axes[X].outputs);
    Tile best = {0};
    for (int most_x = (int)MIN(width, most_lines); most_x > 0;) {
        Tile tile = {.x = even_part(width, most_x)};
        most_x = tile.x - 1;
        tile.pitch = pitch_of(&shape->axes[X], tile.x);
        int strips = (most_lines - tile.x) / tile.pitch + 1;
        for (int most_y = (int)MIN(height, strips); most_y > 0; most_y = tile.y - 1) {
            tile.y = even_part(height, most_y);
            tile.images = even_part(images, strips / tile.y);
            tile.lines = (int)parts_over((tile.y * tile.images - 1) * tile.pitch + tile.x, 8) * 8;
            tile.count = (double)parts_over(images, tile.images) * (double)parts_over(height, tile.y) *
                         (double)parts_over(width, tile.x);
            bool fits = tile.pitch * shape->axes[X].step <= MAX_BOX &&
                        (tile.y + shape->axes[Y].reach) * shape->axes[Y].step <= MAX_BOX;
            if (fits && (!best.lines || tile_cost(shape, &tile) < tile_cost(shape, &best)))
                best = tile;
        }
    }
    return best;
}

/* ---- A block ---- */

typedef struct {
    Tile tile;
    int warpgroups, split, resident;
    int chunks, halos, stages; /* `stages` is 0 if the rings do not fit */
    int zero_lines, halo_bytes, stage_bytes, own_groups, parcels_at, barriers_at;
    int registers;
} Block;

static int shared_bytes(const Block *block)
{
    return block->barriers_at + 16 * (block->stages + block->halos + 1);
}

/* The deepest rings that fit, with the halos covering as many taps as the weights do. */
static void size_rings(const Machine *machine, const Shape *shape, Block *block)
{
    int budget = hopper_shared_budget(machine, block->resident);
    int all_stages = block->chunks * shape->taps, all_halos = block->chunks * shape->phases;
    int sums = 8 * block->own_groups * (64 * block->warpgroups + SUM_PADDING) * (int)sizeof(float);
    int parcels = 8 * block->own_groups * 64 * block->warpgroups * (block->split - 1) * (int)sizeof(float);
    for (block->stages = MIN(MAX_STAGES, all_stages); block->stages >= MIN(2, all_stages); block->stages--) {
        int covering = (int)parts_over((int64_t)block->stages * shape->phases, shape->taps);
        block->halos = MIN(all_halos, MAX(2, covering));
        block->parcels_at = MAX(sums, block->halos * block->halo_bytes + block->stages * block->stage_bytes);
        block->barriers_at = block->parcels_at + parcels;
        if (shared_bytes(block) <= budget)
            return;
    }
    block->stages = 0;
}

static Block block_of(const Machine *machine, const Shape *shape, const int *values)
{
    Block block = {best_tile(shape, values[LINES]), values[WARPGROUPS], values[SPLIT], values[RESIDENT]};
    const Tile *tile = &block.tile;
    if (!tile->lines || shape->chunks % block.split)
        return block;
    block.chunks = shape->chunks / block.split;
    block.own_groups = (int)parts_over(tile->lines / 8, block.split);
    block.zero_lines = tile->x + shape->axes[X].reach - tile->pitch;
    int last_tap = shape->axes[Y].reach * tile->images * tile->pitch + shape->axes[X].reach;
    int lines = MAX(halo_lines(shape, tile) + block.zero_lines, last_tap + tile->lines);
    block.halo_bytes = (int)parts_over((int64_t)lines * shape->line, SWIZZLE_PERIOD) * SWIZZLE_PERIOD;
    block.stage_bytes = 64 * block.warpgroups * shape->line;
    /* Each of four schedulers has a quarter of the registers, for its share of the warps. */
    int warps = (int)parts_over((int64_t)block.resident * (4 * block.warpgroups + 2), 4);
    block.registers = MIN(255, 512 / warps / 8 * 8);
    if (tile->lines / 2 + 32 <= block.registers)
        size_rings(machine, shape, &block);
    return block;
}

/* ---- Cost ---- */

static bool repeats_smaller_tile(const Tile *tile, int most_lines)
{
    static const int COUNTS[] = {LINE_COUNTS};
    for (int i = 0; i < COUNT_OF(COUNTS) && COUNTS[i] < most_lines; i++)
        if (tile->lines <= COUNTS[i])
            return true;
    return false;
}

/* Clocks for which one block keeps the tensor cores busy. A small N is bound by reading the weights. */
static double multiply_clocks(const Shape *shape, const Block *block)
{
    double lines = block->tile.lines, steps = block->chunks * shape->taps * (shape->line / 32.0);
    return steps * block->warpgroups * fmax(lines / 2, 20 + lines / 4);
}

/* Whether a launch gets spare blocks, so that it has exactly one on each multiprocessor. The next such launch
 * then finds exactly one place on each, and can start early. */
static bool fills_machine(const Machine *machine, const Block *block, double blocks)
{
    return block->resident == 2 && block->split <= 2 && machine->multiprocessors % block->split == 0 &&
           blocks <= machine->multiprocessors && blocks >= 0.75 * machine->multiprocessors;
}

static double clocks_of(const Machine *machine, const Shape *shape, const Block *block, double blocks)
{
    const double l2_share = 58, l2_port = 64; /* bytes per clock and multiprocessor */
    double usable = machine->multiprocessors * (block->split <= 2 ? 1 : block->split == 4 ? 0.9 : 0.8);
    double queue = ceil(blocks / usable), waves = ceil(queue / block->resident);
    double taps = block->chunks * shape->taps, multiply = multiply_clocks(shape, block);
    /* Overlapping lines straddle cache lines. */
    double line_cost = shape->gemm.merged_channels ? 3 * shape->line : MAX(shape->line, 64);
    double bytes = taps * block->stage_bytes +
                   block->chunks * shape->phases * halo_lines(shape, &block->tile) * line_cost;
    double copy = bytes / fmin(l2_port, l2_share * queue * machine->multiprocessors / blocks);
    double starved = taps > block->stages ? taps * MEMORY_LATENCY / (block->stages - 1) : 0;
    double busy = fmax(multiply, copy) + 0.15 * fmin(multiply, copy);
    double exchange =
        block->split > 1 ? 400 + (6.0 + 1.5 * block->split) * block->tile.lines * block->warpgroups : 0;
    double finish = 8.0 * block->own_groups * (block->warpgroups == 1 ? 9 : 19) + exchange;
    double alone = 2 * MEMORY_LATENCY + fmax(busy, starved) + finish;
    double crowded = 2 * MEMORY_LATENCY + queue * (busy + 0.4 * finish) + 0.6 * finish;
    /* The next kernel can begin early only where its block finds room, and only if this one is spread evenly.
     */
    bool even = fills_machine(machine, block, blocks);
    return fmax(waves * alone, crowded) + (even ? 0 : block->resident == 1 ? 0.7 : 0.3) * RESTART_CLOCKS;
}

static double cost(const Problem *problem, const int *values)
{
    Shape shape = shape_of(problem);
    Block block = block_of(problem->machine, &shape, values);
    if (!block.stages || repeats_smaller_tile(&block.tile, values[LINES]))
        return INFINITY;
    int64_t columns = hinted_extent(shape.gemm.columns);
    double blocks = block.tile.count * (double)hinted_extent(shape.gemm.batches) *
                    (double)parts_over(columns, 64 * (int64_t)block.warpgroups) * block.split;
    double waves = blocks / problem->machine->multiprocessors;
    bool too_fine = (block.split > 1 && waves > 2) || (block.tile.lines <= 64 && waves > 8);
    if (too_fine || columns <= 64 * (int64_t)(block.warpgroups - 1))
        return INFINITY;
    return implicit_seconds(&shape.gemm, clocks_of(problem->machine, &shape, &block, blocks));
}

/* ---- Instantiation ---- */

static void set_axis(TensorMap *map, Sym size, Sym stride, int box, int step)
{
    int axis = map->rank++;
    map->sizes[axis] = size;
    map->strides[axis] = sym_is(stride, 0) ? sym_const(CHUNK_BYTES) : stride; /* it is never multiplied */
    map->box[axis] = box * step;
    map->steps[axis] = step;
}

/* Merged taps make neighbouring lines overlap in memory, which the copy engine allows. */
static Uses map_activations(Instance *instance, const Shape *shape, const Tile *tile, TensorMap *map)
{
    const ImplicitGemm *gemm = &shape->gemm;
    const Axis *x = &shape->axes[X], *y = &shape->axes[Y];
    Operand activations = implicit_activations(instance, gemm);
    const Sym *strides = activations.strides;
    Sym x_stride =
        gemm->merged_channels ? sym_mul(strides[AXIS_X], window_at(gemm, X).step) : strides[AXIS_X];
    set_axis(map, gemm->run, sym_const(1), shape->line / dtype_bytes(gemm->dtype), 1);
    set_axis(map, x->inputs, x_stride, tile->pitch, x->step);
    set_axis(map, gemm->images, strides[AXIS_IMAGE], tile->images, 1);
    set_axis(map, y->inputs, strides[AXIS_Y], tile->y + y->reach, y->step);
    set_axis(map, gemm->batches, strides[AXIS_BATCH], 1, 1);
    return instance_tensor_map(instance, map, &activations);
}

static Uses map_weights(Instance *instance, const Shape *shape, const Block *block, TensorMap *map)
{
    const ImplicitGemm *gemm = &shape->gemm;
    Operand weights = implicit_weights(instance, gemm);
    instance_define_int(instance, "SHARED_WEIGHTS", sym_is(weights.sizes[0], 1));
    set_axis(map, gemm->padded_run, sym_const(1), shape->line / dtype_bytes(gemm->dtype), 1);
    set_axis(map, gemm->columns, weights.strides[1], 64 * block->warpgroups, 1);
    set_axis(map, sym_const(shape->taps), gemm->padded_run, 1, 1);
    set_axis(map, weights.sizes[0], weights.strides[0], 1, 1);
    return instance_tensor_map(instance, map, &weights);
}

static void define_block(Instance *instance, const Shape *shape, const Block *block)
{
    const Tile *tile = &block->tile;
    const NamedInt constants[] = {
        {"TILE_IMAGES", tile->images},
        {"TILE_Y", tile->y},
        {"TILE_X", tile->x},
        {"PITCH", tile->pitch},
        {"HALO_LINES", halo_lines(shape, tile)},
        {"ZERO_LINES", block->zero_lines},
        {"LINE", shape->line},
        {"LINES", tile->lines},
        {"WARPGROUPS", block->warpgroups},
        {"CHUNKS", block->chunks},
        {"STAGES", block->stages},
        {"HALOS", block->halos},
        {"HALO_BYTES", block->halo_bytes},
        {"BARRIERS_AT", block->barriers_at},
        {"RESIDENT", block->resident},
        {"PARCELS_AT", block->parcels_at},
        {"PARTS", block->split},
        {"OWN_GROUPS", block->own_groups},
        {"SPLIT", 1}, /* the parts have met before the shared epilogue begins */
        {"CLUSTER", 1},
        {"SUM_PITCH", 64 * block->warpgroups + SUM_PADDING},
        {"ROUND_VALUES", MAX(16, MIN(80, (block->registers - 56) * 2 / 3))},
    };
    instance_define_all(instance, constants, COUNT_OF(constants));
}

static void instantiate(Instance *instance, const Problem *problem, const int *values)
{
    Shape shape = shape_of(problem);
    const ImplicitGemm *gemm = &shape.gemm;
    Block block = block_of(problem->machine, &shape, values);
    TensorMap maps[2] = {{.swizzle_bytes = shape.line, .tf32 = problem->tf32}};
    maps[1] = maps[0];
    Uses reads = map_activations(instance, &shape, &block.tile, &maps[0]);
    reads |= map_weights(instance, &shape, &block, &maps[1]);

    /* To this kernel, merged taps are one tap, at a step of one line. */
    ImplicitGemm walked = *gemm;
    if (gemm->merged_channels)
        walked.windows[SPATIAL_AXES - 1].step = sym_const(1);
    implicit_define_sizes(instance, &walked);
    define_block(instance, &shape, &block);
    hopper_define_multiply(instance, gemm->dtype, block.tile.lines, false);
    Uses store = implicit_store_hook(instance, gemm);

    const Sym sizes[] = {gemm->batches, gemm->images, shape.axes[Y].outputs, shape.axes[X].outputs,
                         gemm->columns};
    const int tile[] = {1, block.tile.images, block.tile.y, block.tile.x, 64 * block.warpgroups};
    Geometry geometry = {sym_const(block.split),      sym_const(shared_bytes(&block)),
                         128 * block.warpgroups + 64, .cluster = block.split > 1 ? block.split : 0,
                         .tensor_maps = maps,         .tensor_map_count = 2};
    if (block.resident == 2) {
        geometry.scratch_bytes = sym_const(hopper_shared_budget(problem->machine, 2));
        geometry.pairing = multiply_clocks(&shape, &block) > RESTART_CLOCKS ? PAIRS_AND_MUST_SPREAD : PAIRS;
    }
    for (int i = 0; i < COUNT_OF(sizes); i++)
        geometry.tasks = sym_mul(geometry.tasks, sym_ceil_div(sizes[i], sym_const(tile[i])));
    if (sym_is_const(geometry.tasks) &&
        fills_machine(problem->machine, &block, (double)sym_value(geometry.tasks)))
        geometry.tasks = sym_const(problem->machine->multiprocessors);
    instance_launch(instance, "halo", &geometry, reads, store);
}

const Template CUDA_HALO = {
    .name = "halo",
    .file = "cuda/halo.cu",
    .parameters = {PARAMETER("lines", LINE_COUNTS), PARAMETER("warpgroups", 1, 2),
                   PARAMETER("split", 1, 2, 4, 8), PARAMETER("resident", 1, 2, 3)},
    .applies = applies,
    .cost = cost,
    .instantiate = instantiate,
};
