/* The descriptor of kernels/cuda/patch.cu: convolutions over a few channels, with pooling, on Hopper. */
#include <math.h>

#include "cuda/templates/hopper.h"
#include "cuda/templates/templates.h"

enum { ROWS, LINES }; /* the parameters: a block's rows of results, and the most outputs in one of its rows */
enum { Y, X };
enum {
    CELL_BYTES = 16,
    SUM_PITCH = 68,
    MAX_WEIGHT_REGISTERS = 104,
    MAX_REGISTERS = 255,
    OTHER_REGISTERS = 36
};

typedef struct {
    int taps[2], steps[2], before[2];
    PoolingWindow windows[2];
    int chunk, channels, cell_channels, cell_pixels; /* `cell_channels` is 0 if no cell suits */
    int leading, cells, planes;
    int multiplies; /* wgmma instructions in a row */
} Shape;

static Shape shape_of(const Problem *problem)
{
    const Operand *weights = &problem->operands[1];
    Shape shape = {.planes = 1,
                   .chunk = CELL_BYTES / dtype_bytes(weights->dtype),
                   .channels = (int)sym_value(weights->sizes[1])};
    for (int i = 0; i < 2; i++) {
        shape.taps[i] = (int)sym_value(weights->sizes[2 + i]);
        shape.steps[i] = (int)sym_value(problem->at->step.items[i]);
        shape.before[i] = (int)sym_value(problem->at->before.items[i]);
        shape.windows[i] = problem->pooling ? problem->pooling->windows[i] : (PoolingWindow){1, 1, 0};
    }
    /* Each output's taps must begin at the same place in a cell. */
    for (int padded = shape.chunk; padded >= shape.channels && shape.steps[X] % (shape.chunk / padded) == 0;
         padded /= 2)
        if ((shape.cell_channels = padded) == 1)
            break;
    if (!shape.cell_channels)
        return shape;
    shape.cell_pixels = shape.chunk / shape.cell_channels;
    shape.leading = (shape.cell_pixels - shape.before[X] % shape.cell_pixels) % shape.cell_pixels;
    shape.cells = (int)parts_over(shape.leading + shape.taps[X], shape.cell_pixels);
    shape.planes = shape.steps[X] / shape.cell_pixels;
    shape.multiplies = (shape.taps[Y] * shape.cells + 1) / 2;
    return shape;
}

static bool applies(const Problem *problem)
{
    const Operand *input = &problem->operands[0], *weights = &problem->operands[1];
    const Attributes *at = problem->at;
    if (problem->op != OP_CONV || input->rank != 4 || at->groups != 1 || !hopper_takes(problem) ||
        !is_constant_up_to(weights->sizes[1], 8))
        return false;
    for (int i = 0; i < 2; i++)
        if (!is_constant_up_to(weights->sizes[2 + i], 16) || !is_constant_up_to(at->step.items[i], 8) ||
            !is_constant_up_to(at->before.items[i], 64) || !sym_is(at->dilation.items[i], 1) ||
            sym_bounds(input->sizes[2 + i]).low <= 0)
            return false;
    Shape shape = shape_of(problem);
    PoolingWindow along = shape.windows[X];
    Sym last_start = sym_offset(sym_scale(problem->result.sizes[3], along.step), -along.step - along.before);
    if (along.before >= along.size || !sym_proves_at_most(sym_offset(last_start, 1), problem->convolved[3]))
        return false; /* a window could lie wholly outside */
    int shared_rows = shape.windows[Y].size - shape.windows[Y].step;
    return shape.cell_channels && 4 * shape.multiplies <= MAX_WEIGHT_REGISTERS &&
           (shared_rows == 0 || shared_rows == 1);
}

typedef struct {
    int y, x; /* results; `x` is 0 if there is no such tile */
    int output_rows, lines, pitch, patch_rows, patch_bytes, shared_bytes;
} Tile;

static Tile tile_of(const Problem *problem, const Shape *shape, const int *values)
{
    PoolingWindow down = shape->windows[Y], along = shape->windows[X];
    Sym outputs = problem->convolved[3];
    int64_t results = hinted_extent(problem->result.sizes[3]);
    bool whole_rows = is_constant_up_to(outputs, values[LINES]) && sym_is_const(problem->result.sizes[3]);
    Tile tile = {even_part(hinted_extent(problem->result.sizes[2]), values[ROWS])};
    if (!whole_rows && values[LINES] < along.size)
        return tile;
    tile.x = whole_rows ? (int)results : even_part(results, (values[LINES] - along.size) / along.step + 1);
    tile.lines =
        8 * (int)parts_over(whole_rows ? sym_value(outputs) : (tile.x - 1) * along.step + along.size, 8);
    tile.output_rows = (tile.y - 1) * down.step + down.size;
    tile.pitch = tile.lines + (shape->cells - 1) / shape->planes;
    tile.patch_rows = (tile.output_rows - 1) * shape->steps[Y] + shape->taps[Y];
    tile.patch_bytes = tile.patch_rows * shape->planes * tile.pitch * CELL_BYTES;
    tile.shared_bytes = tile.patch_bytes + tile.lines * SUM_PITCH * (int)sizeof(float);
    return tile;
}

static Sym task_count(const Problem *problem, const Tile *tile)
{
    const int parts[] = {1, 64, tile->y, tile->x};
    Sym tasks = sym_const(1);
    for (int i = 0; i < COUNT_OF(parts); i++)
        tasks = sym_mul(tasks, sym_ceil_div(problem->result.sizes[i], sym_const(parts[i])));
    return tasks;
}

static double cost(const Problem *problem, const int *values)
{
    const Machine *machine = problem->machine;
    Shape shape = shape_of(problem);
    Tile tile = tile_of(problem, &shape, values);
    int registers = 4 * shape.multiplies + tile.lines / (problem->pooling ? 1 : 2) + OTHER_REGISTERS;
    bool repeats = (tile.y < values[ROWS] && values[ROWS] > 1) ||
                   (tile.lines <= values[LINES] - 32 && values[LINES] > 32);
    if (!tile.x || repeats || registers > MAX_REGISTERS ||
        tile.shared_bytes > hopper_shared_budget(machine, 2))
        return INFINITY;
    /* In clocks. Two blocks share a multiprocessor, and one's tensor cores run while the other finishes rows.
     */
    double multiply = (double)tile.output_rows * shape.multiplies * fmax(tile.lines / 2.0, 36);
    double rest =
        tile.output_rows * (500.0 + 3 * tile.lines) + tile.y * (200.0 + 2 * tile.lines + 8 * tile.x);
    double load = 4000 + tile.patch_bytes / 24.0;
    double queue = ceil((double)hinted_extent(task_count(problem, &tile)) / machine->multiprocessors);
    double clocks = fmax(ceil(queue / 2) * (load + multiply + rest), load + queue * (multiply + 0.3 * rest));
    return clocks / 1.7e9;
}

/* [16 columns, tap y, cell, lane, half, element of a word]: a warp's registers for one cell lie together.
 * A lane has one word of the cell, for two columns that lie 8 apart. Where a cell holds no tap it is 0. */
static Uses provide_weights(Instance *instance, const Problem *problem, const Shape *shape)
{
    const Operand *weights = &problem->operands[1];
    int word = shape->chunk / 4;
    View view = {.rank = 6,
                 .sizes = {sym_scale(sym_ceil_div(weights->sizes[0], sym_const(64)), 4), weights->sizes[2],
                           sym_const(shape->cells), sym_const(32), sym_const(2), sym_const(word)},
                 .padded = true};
    Sym at[6], four = sym_const(4), channels = sym_const(shape->cell_channels);
    for (int i = 0; i < view.rank; i++)
        at[i] = view_axis(problem, &view, i);
    Sym element =
        sym_add(sym_add(sym_scale(at[2], shape->chunk), sym_scale(sym_mod(at[3], four), word)), at[5]);
    view.coordinates[0] = sym_add(sym_add(sym_scale(at[0], 16), sym_scale(at[4], 8)), sym_div(at[3], four));
    view.coordinates[1] = sym_mod(element, channels);
    view.coordinates[2] = at[1];
    view.coordinates[3] = sym_offset(sym_div(element, channels), -shape->leading);
    Operand viewed = instance_view(instance, weights, &view),
            packed = instance_copy(instance, &viewed, weights->dtype);
    instance_define_int(instance, "CONSTANT_WEIGHTS", weights->constant);
    return instance_address_hook(instance, "weights_at", &packed);
}

/* The store hook takes [image, y, x, column]. */
static Uses provide_epilogue(Instance *instance, const Problem *problem, const Shape *shape)
{
    const Sym *sizes = problem->result.sizes;
    View view = {.rank = 4, .sizes = {sizes[0], sizes[2], sizes[3], sizes[1]}};
    const int places[] = {0, 3, 1, 2};
    for (int i = 0; i < 4; i++)
        view.coordinates[i] = view_axis(problem, &view, places[i]);
    Operand result = instance_view(instance, &problem->result, &view);
    instance_define_int(instance, "STORE_LANES", shape->chunk);
    instance_define_int(instance, "RAGGED_COLUMNS", sym_divisor(sizes[1]) % shape->chunk != 0);
    instance_define_int(instance, "POOLS", problem->pooling != NULL);
    return instance_store_hook(instance, "store", &result, shape->chunk) |
           (problem->pooling ? instance_pooled_hook(instance, "value", problem) : 0);
}

static void define_axis(Instance *instance, const Problem *problem, const Shape *shape, int axis)
{
    PoolingWindow window = shape->windows[axis];
    const struct {
        const char *name;
        Sym value;
    } constants[] = {
        {"INPUTS", problem->operands[0].sizes[2 + axis]},
        {"OUTPUTS", problem->convolved[2 + axis]},
        {"RESULTS", problem->result.sizes[2 + axis]},
        {"TAPS", sym_const(shape->taps[axis])},
        {"STEP", sym_const(shape->steps[axis])},
        {"BEFORE", sym_const(shape->before[axis])},
        {"WINDOW", sym_const(window.size)},
        {"WINDOW_STEP", sym_const(window.step)},
        {"WINDOW_BEFORE", sym_const(window.before)},
    };
    for (int i = 0; i < COUNT_OF(constants); i++)
        instance_define(instance,
                        arena_printf(instance_arena(instance), "%s_%c", constants[i].name, "YX"[axis]),
                        constants[i].value);
}

static void instantiate(Instance *instance, const Problem *problem, const int *values)
{
    Arena *arena = instance_arena(instance);
    Shape shape = shape_of(problem);
    Tile tile = tile_of(problem, &shape, values);
    const Operand *input = &problem->operands[0];
    bool tf32 = input->dtype == HONE_F32;
    const NamedInt constants[] = {
        {"TF32", tf32},
        {"CHANNELS", shape.channels},
        {"CELL_CHANNELS", shape.cell_channels},
        {"CELLS", shape.cells},
        {"LEADING", shape.leading},
        {"TILE_Y", tile.y},
        {"TILE_X", tile.x},
        {"LINES", tile.lines},
        {"PITCH", tile.pitch},
        {"PATCH_ROWS", tile.patch_rows},
        {"SUMS_AT", tile.patch_bytes / (int)sizeof(float)},
        {"SUM_PITCH", SUM_PITCH},
        {"RAGGED_X", sym_divisor(input->sizes[3]) % shape.chunk != 0},
    };
    instance_define_all(instance, constants, COUNT_OF(constants));
    instance_define(instance, "COLUMNS", problem->result.sizes[1]);
    instance_define_text(instance, "ELEMENT", dtype_name(input->dtype));
    instance_define_text(instance, "READ", arena_printf(arena, "read_%s", dtype_name(input->dtype)));
    instance_define_text(instance, "PACK", input->dtype == HONE_BF16 ? "pack_bf16" : "pack_f16");
    define_axis(instance, problem, &shape, Y);
    define_axis(instance, problem, &shape, X);
    hopper_define_multiply(instance, input->dtype, tile.lines, true);
    Uses reads = instance_load_hook(instance, "load_input", input, shape.chunk);
    reads |= provide_weights(instance, problem, &shape);
    Uses store = provide_epilogue(instance, problem, &shape);
    instance_launch(instance, "patch",
                    &(Geometry){task_count(problem, &tile), sym_const(tile.shared_bytes), 128}, reads, store);
}

const Template CUDA_PATCH = {
    .name = "patch",
    .file = "cuda/patch.cu",
    .parameters = {PARAMETER("rows", 1, 2, 3, 4, 5, 6, 7, 8), PARAMETER("lines", 32, 64, 96, 128)},
    .applies = applies,
    .cost = cost,
    .instantiate = instantiate,
    .pools = true,
};
