/* What the two Winograd templates share: tiles, staging, the transforms' cost and the prelude. */
#include "cpu/templates/tiling.h"

#include <math.h>

/* With fewer channels or filters, the transforms cost more than they save. */
enum { FEWEST_CHANNELS = 8 };
enum { PATCH = 2, PATCH_PIXELS = PATCH * PATCH, LINE_FLOATS = LINE_BYTES / 4 };

/* A strided convolution of few channels gains more of them by taking patches for pixels. */
static bool takes_patches(const Convolution *convolution)
{
    return convolution->axes[Y].step == PATCH && convolution->axes[X].step == PATCH &&
           convolution->channels < FEWEST_CHANNELS;
}

/* The convolution that the tiles compute. */
static Convolution as_tiled(Convolution convolution)
{
    if (!takes_patches(&convolution))
        return convolution;
    convolution.channels *= PATCH_PIXELS;
    for (int axis = Y; axis <= X; axis++) {
        Window *window = &convolution.axes[axis];
        *window = (Window){
            .output = window->output, .taps = ceil_div(window->taps, PATCH), .step = 1, .dilation = 1};
        window->input = window_span(window);
    }
    convolution.taps = convolution.axes[Y].taps * convolution.axes[X].taps;
    return convolution;
}

bool tiling_applies(const Problem *problem)
{
    if (!convolution_applies(problem) || problem->result.rank == STANDARD_RANK || problem->at->groups > 1)
        return false;
    Convolution convolution = convolution_read(problem);
    if (convolution.axes[Y].dilation > 1 || convolution.axes[X].dilation > 1)
        return false;
    convolution = as_tiled(convolution);
    const Window *down = &convolution.axes[Y], *across = &convolution.axes[X];
    return convolution.channels >= FEWEST_CHANNELS && convolution.filters >= FEWEST_CHANNELS &&
           (down->taps > down->step || across->taps > across->step) &&
           toom_cook_most_outputs(down->taps, down->step) > 1 &&
           toom_cook_most_outputs(across->taps, across->step) > 1;
}

bool tiling_start(Tiling *tiling, const Problem *problem, int size)
{
    Convolution convolution = convolution_read(problem);
    *tiling = (Tiling){as_tiled(convolution), takes_patches(&convolution), .grain = 1};
    bool is_new = false;
    for (int axis = Y; axis <= X; axis++) {
        const Window *window = &tiling->convolution.axes[axis];
        int outputs = MIN(size, toom_cook_most_outputs(window->taps, window->step)), last = outputs;
        if (sym_is_const(window->output)) {
            outputs = (int)MIN(outputs, sym_value(window->output));
            last = (int)((sym_value(window->output) - 1) % outputs) + 1;
        }
        tiling->algorithms[axis] = toom_cook_create((int)window->taps, (int)window->step, outputs, last);
        tiling->tiles[axis] = sym_ceil_div(window->output, sym_const(outputs));
        is_new |= outputs == size;
    }
    return is_new;
}

Sym tiling_tile_count(const Tiling *tiling)
{
    return sym_mul(tiling->convolution.images, sym_mul(tiling->tiles[Y], tiling->tiles[X]));
}

int64_t tiling_positions(const Tiling *tiling)
{
    return (int64_t)tiling->algorithms[Y].full.slot_count * tiling->algorithms[X].full.slot_count;
}

static int64_t panel_width(const Tiling *tiling)
{
    return (int64_t)tiling->tile.vectors * tiling->convolution.problem->machine->lanes;
}

int64_t tiling_panels(const Tiling *tiling)
{
    return ceil_div(tiling->convolution.filters, panel_width(tiling));
}

/* ---- Scratch, in floats. A stride of an odd number of cache lines visits every set of the cache. ---- */

static int64_t odd_lines(int64_t floats)
{
    return (ceil_div(floats, LINE_FLOATS) | 1) * LINE_FLOATS;
}

static int64_t factors_tile(const Tiling *tiling)
{
    return odd_lines(tiling->convolution.channels);
}

/* In tiles: the micro-kernel's last pass may run over. */
static int64_t block_room(const Tiling *tiling)
{
    return ceil_div(tiling->block_tiles, tiling->tile.rows) * tiling->tile.rows;
}

static int64_t factors_position(const Tiling *tiling)
{
    return odd_lines(block_room(tiling) * factors_tile(tiling));
}

static int64_t products_position(const Tiling *tiling)
{
    return odd_lines(block_room(tiling) * panel_width(tiling));
}

int64_t tiling_scratch_bytes(const Tiling *tiling)
{
    return 4 * tiling_positions(tiling) * (factors_position(tiling) + products_position(tiling));
}

/* ---- Cost ---- */

bool tiling_reads_once(const Tiling *tiling, double weight_bytes)
{
    const Machine *machine = tiling->convolution.problem->machine;
    return machine->streams_through_l2 && typical(tiling->blocks) == 1 &&
           weight_bytes * tiling_panels(tiling) > (double)machine->l2_bytes * machine->info.threads;
}

/* The slots that a tile has along an axis, on average. */
static double mean_slots(const Tiling *tiling, int axis)
{
    const Algorithms *both = &tiling->algorithms[axis];
    return both->full.slot_count -
           (double)(both->full.slot_count - both->shortened.slot_count) / typical(tiling->tiles[axis]);
}

double tiling_seconds(const Tiling *tiling, double multiplying_cycles, double weight_bytes)
{
    const Convolution *convolution = &tiling->convolution;
    const Machine *machine = convolution->problem->machine;
    const Algorithm *down = &tiling->algorithms[Y].full, *across = &tiling->algorithms[X].full;
    int64_t blocks = typical(tiling->blocks), panels = tiling_panels(tiling);
    double tiles = (double)typical(tiling_tile_count(tiling)) / blocks;
    double positions = mean_slots(tiling, Y) * mean_slots(tiling, X);
    double factor_bytes = 4 * positions * tiles * convolution->channels;
    double product_bytes = 4 * positions * tiles * panel_width(tiling);
    double working_set =
        factor_bytes + product_bytes + fmin(weight_bytes * panels, (double)machine->l2_bytes);

    /* About a cycle for each vector that a pass of a transform handles. What the input transform writes
     * and the output transform reads crosses the caches twice, and nothing hides that. */
    double input = tiles * ceil_div(convolution->channels, machine->lanes) * 1.1 *
                       (positions + mean_slots(tiling, Y) * toom_cook_span(across)) +
                   tiles * (tiling->patches ? 300 : 100) +
                   fetch_cycles(machine, 2 * factor_bytes, working_set);
    double output = tiles * tiling->tile.vectors * 1.1 * (positions + down->outputs * mean_slots(tiling, X)) +
                    tiles * 50 + fetch_cycles(machine, 2 * product_bytes, working_set);

    int64_t tasks_each = ceil_div(blocks * panels, machine->info.threads);
    double blocks_each = (double)ceil_div(tasks_each, panels);
    double weights =
        weight_cycles(weight_bytes) / blocks_each +
        fetch_cycles(machine, weight_bytes, weight_bytes * panels + working_set) * (1 - 1 / blocks_each);
    double reading = weights + fetch_cycles(machine, factor_bytes + product_bytes, working_set);
    return tasks_seconds(machine, blocks * panels,
                         overlapped(multiplying_cycles, reading) + output + input * blocks_each / tasks_each);
}

/* ---- The prelude ---- */

/* See kernels/cpu/winograd_patches.h. */
static Operand view_patch_weights(Instance *instance, const Tiling *tiling, const Operand *weights)
{
    const Problem *problem = tiling->convolution.problem;
    const Window *axes = tiling->convolution.axes;
    View view = {STANDARD_RANK,
                 {weights->sizes[OUTER], sym_const(tiling->convolution.channels), sym_const(1),
                  sym_const(axes[Y].taps), sym_const(axes[X].taps)},
                 .padded = true};
    Sym sizes[] = {weights->sizes[CHANNEL], sym_const(PATCH), sym_const(PATCH)}, parts[3];
    sym_unflatten(view_axis(problem, &view, CHANNEL), sizes, COUNT_OF(sizes), parts);
    view.coordinates[OUTER] = view_axis(problem, &view, OUTER);
    view.coordinates[CHANNEL] = parts[0];
    view.coordinates[SPATIAL + Z] = sym_const(0);
    for (int axis = Y; axis <= X; axis++)
        view.coordinates[SPATIAL + axis] =
            sym_add(sym_scale(view_axis(problem, &view, SPATIAL + axis), PATCH), parts[axis]);
    return instance_view(instance, weights, &view);
}

static Uses define_patches(Instance *instance, const Tiling *tiling)
{
    const Problem *problem = tiling->convolution.problem;
    Convolution given = convolution_read(problem);
    Operand input = convolution_standard(instance, problem, &problem->operands[0]);
    if (!is_linear(&input))
        input = instance_copy(instance, &input, input.dtype);
    instance_define(instance, "TRUE_CHANNEL_STRIDE", input.strides[CHANNEL]);
    for (int axis = Y; axis <= X; axis++) {
        define_for_axis(instance, "TRUE_INPUT", axis, given.axes[axis].input);
        define_for_axis(instance, "TRUE_STRIDE", axis, input.strides[SPATIAL + axis]);
        define_for_axis(instance, "TRUE_TAPS", axis, sym_const(given.axes[axis].taps));
        define_for_axis(instance, "TRUE_BEFORE", axis, sym_const(given.axes[axis].before));
    }
    int64_t pixel = ceil_div(tiling->convolution.channels, LINE_FLOATS) * LINE_FLOATS;
    Sym strides[] = {sym_const(0), sym_const(pixel * toom_cook_span(&tiling->algorithms[X].full)),
                     sym_const(pixel)};
    convolution_define(instance, &tiling->convolution, strides);
    return convolution_image_hook(instance, problem, &input);
}

static Uses define_pixels(Instance *instance, const Tiling *tiling)
{
    const Problem *problem = tiling->convolution.problem;
    Operand input = convolution_standard(instance, problem, &problem->operands[0]);
    if (!is_contiguous_in(&input, input.dtype, CHANNEL))
        input = convolution_copy_channels_last(instance, problem, &input, input.dtype);
    convolution_define(instance, &tiling->convolution, input.strides + SPATIAL);
    return convolution_image_hook(instance, problem, &input);
}

static void define_forms(Instance *instance, const Tiling *tiling, bool scaled)
{
    Arena *arena = instance_arena(instance);
    Text forms = {arena}, inputs = {arena}, outputs = {arena};
    for (int form = 0; form < 4; form++) {
        const Algorithms *both = &tiling->algorithms[Y + form / 2];
        const Algorithm *algorithm = form % 2 ? &both->shortened : &both->full;
        text_add(&forms, "{%d, %d, %d}, ", algorithm->outputs, algorithm->slot_count,
                 toom_cook_span(algorithm));
        if (form % 2 && algorithm->outputs == both->full.outputs)
            continue;
        text_add(&inputs, " \\\n    case %d:", form);
        toom_cook_print_input(&inputs, algorithm, &both->full, scaled);
        text_add(&inputs, " break;");
        text_add(&outputs, " \\\n    case %d:", form);
        toom_cook_print_output(&outputs, algorithm);
        text_add(&outputs, " break;");
    }
    instance_define_text(instance, "FORMS", text_string(&forms));
    instance_define_text(instance, "INPUT_TRANSFORMS", text_string(&inputs));
    instance_define_text(instance, "OUTPUT_TRANSFORMS", text_string(&outputs));
}

Uses tiling_define(Instance *instance, const Tiling *tiling, bool scaled)
{
    const Convolution *convolution = &tiling->convolution;
    const Problem *problem = convolution->problem;

    tile_define(instance, &tiling->tile);
    define_forms(instance, tiling, scaled);
    for (int axis = Y; axis <= X; axis++) {
        const Algorithm *full = &tiling->algorithms[axis].full;
        define_for_axis(instance, "TILE", axis, sym_const(full->outputs));
        define_for_axis(instance, "SLOTS", axis, sym_const(full->slot_count));
        define_for_axis(instance, "SPAN", axis, sym_const(toom_cook_span(full)));
        define_for_axis(instance, "HAS_SHORT", axis,
                        sym_const(tiling->algorithms[axis].shortened.outputs < full->outputs));
        define_for_axis(instance, "TILES", axis, tiling->tiles[axis]);
    }
    instance_define(instance, "IMAGES", convolution->images);
    instance_define_int(instance, "CHANNELS", convolution->channels);
    instance_define_int(instance, "FILTERS", convolution->filters);
    instance_define_int(instance, "PATCHES", tiling->patches);
    instance_define(instance, "BLOCKS", tiling->blocks);
    instance_define_int(instance, "GRAIN", tiling->grain);
    instance_define_int(instance, "FACTORS_TILE", factors_tile(tiling));
    instance_define_int(instance, "FACTORS_POSITION", factors_position(tiling));
    instance_define_int(instance, "PRODUCTS_POSITION", products_position(tiling) / problem->machine->lanes);
    return tiling->patches ? define_patches(instance, tiling) : define_pixels(instance, tiling);
}

Uses tiling_weights(Instance *instance, const Tiling *tiling)
{
    const Convolution *convolution = &tiling->convolution;
    const Problem *problem = convolution->problem;
    Operand weights = convolution_standard(instance, problem, &problem->operands[1]);
    if (tiling->patches)
        weights = view_patch_weights(instance, tiling, &weights);
    View view = {4,
                 {sym_const(tiling_panels(tiling)), sym_const(convolution->channels),
                  sym_const(convolution->taps), sym_const(panel_width(tiling))},
                 .padded = true};
    view.coordinates[OUTER] =
        sym_add(sym_scale(view_axis(problem, &view, 0), panel_width(tiling)), view_axis(problem, &view, 3));
    view.coordinates[CHANNEL] = view_axis(problem, &view, 1);
    convolution_split_tap(convolution, view_axis(problem, &view, 2), &view);
    weights = instance_view(instance, &weights, &view);
    weights = instance_copy(instance, &weights, tiling->tile.right);
    weights = view_leading(instance, problem, &weights, weights.sizes, 1);
    return instance_address_hook(instance, "weights_at", &weights);
}

void tiling_launch(Instance *instance, const Tiling *tiling, Uses reads)
{
    const Problem *problem = tiling->convolution.problem;
    Operand result = convolution_standard(instance, problem, &problem->result);
    View view = {
        4,
        {result.sizes[OUTER], result.sizes[SPATIAL + Y], result.sizes[SPATIAL + X], result.sizes[CHANNEL]}};
    view.coordinates[OUTER] = view_axis(problem, &view, 0);
    view.coordinates[CHANNEL] = view_axis(problem, &view, 3);
    view.coordinates[SPATIAL + Z] = sym_const(0);
    view.coordinates[SPATIAL + Y] = view_axis(problem, &view, 1);
    view.coordinates[SPATIAL + X] = view_axis(problem, &view, 2);
    result = instance_view(instance, &result, &view);
    Uses writes = instance_store_hook(instance, "store", &result, problem->machine->lanes);

    Sym tasks = sym_scale(tiling->blocks, tiling_panels(tiling));
    Geometry geometry = tasks_geometry(problem->machine, tasks, tiling->seconds);
    geometry.scratch_bytes = sym_const(tiling_scratch_bytes(tiling));
    geometry.whole_shares = true;
    instance_launch(instance, "convolve", &geometry, reads, writes);
}
