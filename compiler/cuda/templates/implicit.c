/* See implicit.h. */
#include "cuda/templates/implicit.h"

#include <math.h>

enum { LAST = SPATIAL_AXES - 1 };

/* ---- The shape ---- */

static Sym round_up(Sym x, int multiple)
{
    return sym_divisor(x) % multiple == 0 ? x : sym_scale(sym_ceil_div(x, sym_const(multiple)), multiple);
}

static int spatial_rank(const Problem *problem)
{
    return problem->op == OP_CONV ? problem->result.rank - 2 : 0;
}

static Window window_of(const Problem *problem, int axis)
{
    Sym zero = sym_const(0), one = sym_const(1);
    int own = axis - (SPATIAL_AXES - spatial_rank(problem));
    if (own < 0)
        return (Window){one, one, one, one, one, zero, zero};
    const Attributes *at = problem->at;
    return (Window){.inputs = problem->operands[0].sizes[2 + own],
                    .outputs = problem->result.sizes[2 + own],
                    .taps = problem->operands[1].sizes[2 + own],
                    .step = at->step.items[own],
                    .dilation = at->dilation.items[own],
                    .before = at->before.items[own],
                    .after = at->after.items[own]};
}

static bool has_aligned_chunks(const ImplicitGemm *gemm, const Operand *operand, int axis)
{
    return operand->direct && operand->alignment == CHUNK_BYTES && operand->strides[axis] &&
           sym_is(operand->strides[axis], 1) && sym_divisor(gemm->channels) % gemm->chunk == 0;
}

static bool activations_are_usable(const ImplicitGemm *gemm)
{
    const Operand *activations = &gemm->problem->operands[0];
    for (int axis = 0; axis < spatial_rank(gemm->problem); axis++)
        if (!activations->strides[2 + axis])
            return false;
    return has_aligned_chunks(gemm, activations, gemm->problem->op == OP_CONV ? 1 : 2);
}

/* With few channels, padding each tap to a chunk wastes much of k. Neighbouring taps can share chunks
 * if every window starts on one, which padding the channels a little ensures. */
static void merge_last_axis(ImplicitGemm *gemm)
{
    Window last = gemm->windows[LAST];
    if (!sym_is(gemm->batches, 1) || !sym_is(last.dilation, 1) || !sym_is_const(last.step) ||
        !sym_is_const(last.taps) || !sym_is_const(gemm->channels))
        return;
    int64_t channels = sym_value(gemm->channels), taps = sym_value(last.taps);
    while (sym_value(last.step) % gemm->chunk * channels % gemm->chunk)
        channels++;
    Sym run = sym_const(taps * channels), padded_run = round_up(run, gemm->chunk);
    if (sym_value(padded_run) >= taps * sym_value(gemm->padded_run))
        return;
    gemm->merged_channels = (int)channels;
    gemm->run = run;
    gemm->padded_run = padded_run;
}

/* The taps of an axis that k counts apart from the run. */
static Sym separate_taps(const ImplicitGemm *gemm, int axis)
{
    return axis == LAST && gemm->merged_channels ? sym_const(1) : gemm->windows[axis].taps;
}

ImplicitGemm implicit_gemm(const Problem *problem)
{
    const Operand *a = &problem->operands[0], *b = &problem->operands[1];
    bool convolves = problem->op == OP_CONV;
    ImplicitGemm gemm = {.problem = problem, .dtype = a->dtype, .chunk = CHUNK_BYTES / dtype_bytes(a->dtype)};
    gemm.batches = convolves ? sym_const(problem->at->groups) : a->sizes[0];
    gemm.images = a->sizes[convolves ? 0 : 1];
    gemm.columns = convolves ? sym_div(b->sizes[0], gemm.batches) : b->sizes[2];
    gemm.run = gemm.channels = b->sizes[1];
    gemm.padded_run = round_up(gemm.run, gemm.chunk);
    for (int axis = 0; axis < SPATIAL_AXES; axis++)
        gemm.windows[axis] = window_of(problem, axis);
    gemm.activations_in_place = activations_are_usable(&gemm);
    gemm.weights_in_place = !convolves && !b->constant && b->strides[2] && has_aligned_chunks(&gemm, b, 1);
    if (convolves && !gemm.activations_in_place)
        merge_last_axis(&gemm);
    if (!gemm.merged_channels && (!convolves || sym_is(gemm.batches, 1)))
        gemm.run = gemm.padded_run; /* staging pads with zeros, unless another group's channels follow */
    gemm.rows = gemm.images;
    gemm.depth = gemm.padded_run;
    for (int axis = 0; axis < SPATIAL_AXES; axis++) {
        gemm.rows = sym_mul(gemm.rows, gemm.windows[axis].outputs);
        gemm.depth = sym_mul(gemm.depth, separate_taps(&gemm, axis));
    }
    return gemm;
}

static double most(Sym size)
{
    return (double)sym_bounds(size).high;
}

static bool has_fixed_filter(const Problem *problem)
{
    for (int axis = 1; axis < problem->operands[1].rank; axis++)
        if (!sym_is_const(problem->operands[1].sizes[axis]))
            return false;
    return true;
}

bool implicit_applies(const Problem *problem)
{
    DType dtype = problem->operands[0].dtype;
    if (dtype != HONE_F32 && !dtype_is_half(dtype))
        return false;
    if (problem->op == OP_CONV && !has_fixed_filter(problem))
        return false;
    ImplicitGemm gemm = implicit_gemm(problem);
    double rows = most(gemm.rows), columns = most(gemm.columns), channels = most(gemm.channels);
    if (problem->op == OP_CONV) /* not depthwise, or nearly so */
        return channels * columns >= (sym_is(gemm.batches, 1) ? 4 : 16);
    /* A few rows would read the weights once, where staging them reads and writes them again. */
    if (rows <= 4 && !gemm.weights_in_place && !problem->operands[1].constant)
        return false;
    return columns >= 4 && channels >= 4 && (rows * columns >= 64 || sym_is(gemm.batches, 1));
}

static double bytes_of(const Operand *operand)
{
    double bytes = dtype_bytes(operand->dtype);
    for (int axis = 0; axis < operand->rank; axis++)
        bytes *= (double)sym_hint(operand->sizes[axis]);
    return bytes;
}

double implicit_seconds(const ImplicitGemm *gemm, double clocks)
{
    const double clocks_per_second = 1.7e9, launch_clocks = 2500;
    const Operand *operands = gemm->problem->operands;
    double memory_rate = 12.0 * gemm->problem->machine->multiprocessors; /* bytes per clock */
    double streaming = bytes_of(&operands[1]) / memory_rate;
    clocks = fmax(clocks, streaming) + 0.25 * fmin(clocks, streaming);
    bool in_place[] = {gemm->activations_in_place, gemm->weights_in_place};
    for (int i = 0; i < COUNT_OF(in_place); i++)
        if (!in_place[i] && !operands[i].constant)
            clocks += launch_clocks + 2 * bytes_of(&operands[i]) / memory_rate;
    return clocks / clocks_per_second;
}

/* ---- The operands ---- */

/* Gives a convolution's operand, or its result, the spatial coordinates that it really has. */
static void set_spatial(const Problem *problem, View *view, const Sym coordinates[SPATIAL_AXES])
{
    int rank = spatial_rank(problem);
    for (int axis = 0; axis < rank; axis++)
        view->coordinates[2 + axis] = coordinates[SPATIAL_AXES - rank + axis];
}

Operand implicit_activations(Instance *instance, const ImplicitGemm *gemm)
{
    const Problem *problem = gemm->problem;
    Window last = gemm->windows[LAST];
    View view = {.rank = ACTIVATION_RANK, .sizes = {gemm->batches, gemm->images}};
    for (int axis = 0; axis < SPATIAL_AXES; axis++)
        view.sizes[AXIS_Z + axis] = gemm->windows[axis].inputs;
    view.sizes[AXIS_CHANNEL] = gemm->padded_run;
    if (gemm->merged_channels) { /* a whole number of steps to a line keeps every line aligned */
        Sym width = sym_add(sym_add(last.before, last.inputs), last.after);
        view.sizes[AXIS_X] = sym_mul(sym_ceil_div(width, last.step), last.step);
        view.sizes[AXIS_CHANNEL] = sym_const(gemm->merged_channels);
    }
    view.padded = gemm->merged_channels || gemm->padded_run != gemm->channels;

    Sym at[ACTIVATION_RANK];
    for (int axis = 0; axis < ACTIVATION_RANK; axis++)
        at[axis] = view_axis(problem, &view, axis);
    if (gemm->merged_channels)
        at[AXIS_X] = sym_sub(at[AXIS_X], last.before);
    if (problem->op == OP_CONV) { /* padding may get the next group's channels, but kernels stop at `run` */
        view.coordinates[0] = at[AXIS_IMAGE];
        view.coordinates[1] = sym_add(sym_mul(at[AXIS_BATCH], gemm->channels), at[AXIS_CHANNEL]);
        set_spatial(problem, &view, &at[AXIS_Z]);
    } else {
        view.coordinates[0] = at[AXIS_BATCH];
        view.coordinates[1] = at[AXIS_IMAGE];
        view.coordinates[2] = at[AXIS_CHANNEL];
    }
    Operand activations = instance_view(instance, &problem->operands[0], &view);
    return gemm->activations_in_place ? activations : instance_copy(instance, &activations, gemm->dtype);
}

/* Splits k into a filter's channel and taps. */
static void set_filter_coordinates(const ImplicitGemm *gemm, View *view, Sym k)
{
    Sym sizes[SPATIAL_AXES + 1], at[SPATIAL_AXES + 1];
    for (int axis = 0; axis < SPATIAL_AXES; axis++)
        sizes[axis] = separate_taps(gemm, axis);
    sizes[SPATIAL_AXES] = gemm->padded_run;
    sym_unflatten(k, sizes, SPATIAL_AXES + 1, at);
    Sym channel = at[SPATIAL_AXES];
    if (gemm->merged_channels) {
        at[LAST] = sym_div(channel, sym_const(gemm->merged_channels));
        channel = sym_mod(channel, sym_const(gemm->merged_channels));
    }
    view->coordinates[1] = channel;
    set_spatial(gemm->problem, view, at);
}

Operand implicit_weight_view(Instance *instance, const ImplicitGemm *gemm)
{
    const Problem *problem = gemm->problem;
    const Operand *weights = &problem->operands[1];
    bool shared = problem->op == OP_CONTRACT && weights->direct && weights->strides[0] &&
                  sym_is(weights->strides[0], 0) && sym_bounds(gemm->batches).low > 0;
    View view = {.rank = 3,
                 .sizes = {shared ? sym_const(1) : gemm->batches, gemm->columns, gemm->depth},
                 .padded = gemm->merged_channels || gemm->padded_run != gemm->channels};
    Sym batch = view_axis(problem, &view, 0), column = view_axis(problem, &view, 1);
    Sym k = view_axis(problem, &view, 2);
    if (problem->op == OP_CONV) {
        view.coordinates[0] = sym_add(sym_mul(batch, gemm->columns), column);
        set_filter_coordinates(gemm, &view, k);
    } else {
        view.coordinates[0] = batch;
        view.coordinates[1] = k;
        view.coordinates[2] = column;
    }
    return instance_view(instance, weights, &view);
}

Operand implicit_weights(Instance *instance, const ImplicitGemm *gemm)
{
    Operand weights = implicit_weight_view(instance, gemm);
    return gemm->weights_in_place ? weights : instance_copy(instance, &weights, gemm->dtype);
}

Operand implicit_result(Instance *instance, const ImplicitGemm *gemm)
{
    const Problem *problem = gemm->problem;
    if (problem->op == OP_CONTRACT)
        return problem->result;
    View view = {.rank = 3, .sizes = {gemm->batches, gemm->rows, gemm->columns}};
    Sym sizes[1 + SPATIAL_AXES] = {gemm->images}, at[1 + SPATIAL_AXES];
    for (int axis = 0; axis < SPATIAL_AXES; axis++)
        sizes[1 + axis] = gemm->windows[axis].outputs;
    sym_unflatten(view_axis(problem, &view, 1), sizes, 1 + SPATIAL_AXES, at);
    view.coordinates[0] = at[0];
    view.coordinates[1] =
        sym_add(sym_mul(view_axis(problem, &view, 0), gemm->columns), view_axis(problem, &view, 2));
    set_spatial(problem, &view, at + 1);
    return instance_view(instance, &problem->result, &view);
}

bool implicit_rows_are_adjacent(const ImplicitGemm *gemm)
{
    const Operand *result = &gemm->problem->result;
    Sym stride = result->strides[gemm->problem->op == OP_CONV ? result->rank - 1 : 1];
    return stride && sym_is(stride, 1);
}

/* ---- The prelude ---- */

/* Each axis's constants, in the order in which define_window lists their values. */
#define WINDOW_NAMES(axis)                                                                             \
    {                                                                                                  \
        "INPUTS_" axis, "OUTPUTS_" axis, "TAPS_" axis, "STEP_" axis, "DILATION_" axis, "BEFORE_" axis, \
            "PADDED_" axis                                                                             \
    }
static const char *const NAMES[SPATIAL_AXES][7] = {WINDOW_NAMES("Z"), WINDOW_NAMES("Y"), WINDOW_NAMES("X")};

static void define_window(Instance *instance, const ImplicitGemm *gemm, int axis)
{
    Window window = gemm->windows[axis];
    if (axis == LAST && gemm->merged_channels)
        window.before = window.after = sym_const(0);
    bool padded = !sym_is(window.before, 0) || !sym_is(window.after, 0);
    Sym values[] = {window.inputs,   window.outputs, separate_taps(gemm, axis), window.step,
                    window.dilation, window.before,  sym_const(padded)};
    for (int i = 0; i < COUNT_OF(values); i++)
        instance_define(instance, NAMES[axis][i], values[i]);
}

void implicit_define_sizes(Instance *instance, const ImplicitGemm *gemm)
{
    instance_define_text(instance, "ELEMENT", dtype_name(gemm->dtype));
    instance_define(instance, "BATCHES", gemm->batches);
    instance_define(instance, "IMAGES", gemm->images);
    instance_define(instance, "ROWS", gemm->rows);
    instance_define(instance, "COLUMNS", gemm->columns);
    instance_define(instance, "DEPTH", gemm->depth);
    instance_define(instance, "RUN", gemm->run);
    instance_define(instance, "PADDED_RUN", gemm->padded_run);
    instance_define_int(instance, "RAGGED_RUN", gemm->run != gemm->padded_run);
    instance_define_int(instance, "SHORT_RUN", sym_hint(gemm->padded_run) < 8L * gemm->chunk);
    instance_define_int(instance, "CONSTANT_WEIGHTS", gemm->problem->operands[1].constant);
    for (int axis = 0; axis < SPATIAL_AXES; axis++)
        define_window(instance, gemm, axis);
}

Uses implicit_store_hook(Instance *instance, const ImplicitGemm *gemm)
{
    instance_define_int(instance, "ADJACENT_ROWS", implicit_rows_are_adjacent(gemm));
    instance_define_int(instance, "STORE_LANES", gemm->chunk);
    instance_define_int(instance, "RAGGED_COLUMNS", sym_divisor(gemm->columns) % gemm->chunk != 0);
    Operand result = implicit_result(instance, gemm);
    return instance_store_hook(instance, "store", &result, gemm->chunk);
}

Uses implicit_prelude(Instance *instance, const ImplicitGemm *gemm)
{
    static const char *const STRIDES[SPATIAL_AXES] = {"STRIDE_Z", "STRIDE_Y", "STRIDE_X"};
    Operand activations = implicit_activations(instance, gemm);
    implicit_define_sizes(instance, gemm);
    for (int axis = 0; axis < SPATIAL_AXES; axis++)
        instance_define(instance, STRIDES[axis], activations.strides[AXIS_Z + axis]);
    return instance_address_hook(instance, "activations_at", &activations);
}
