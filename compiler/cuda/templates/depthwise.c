/* The descriptor of kernels/cuda/depthwise.cu. */
#include <math.h>

#include "cuda/templates/templates.h"

enum { STRIP, LANES, THREADS }; /* the parameters */
enum { Y, X };
enum { MAX_TAPS = 31, MAX_LIVE_VALUES = 168 };

typedef struct {
    int taps, step, dilation;
    Sym before, outputs;
} Axis;

/* A convolution over one axis has a Y of size 1. */
static Axis axis_of(const Problem *problem, int axis)
{
    int own = axis - (4 - problem->result.rank);
    if (own < 0)
        return (Axis){1, 1, 1, sym_const(0), sym_const(1)};
    const Attributes *at = problem->at;
    return (Axis){(int)sym_value(problem->operands[1].sizes[2 + own]), (int)sym_value(at->step.items[own]),
                  (int)sym_value(at->dilation.items[own]), at->before.items[own],
                  problem->result.sizes[2 + own]};
}

static bool applies(const Problem *problem)
{
    const Operand *input = &problem->operands[0], *weights = &problem->operands[1];
    if (problem->op != OP_CONV || input->rank > 4 || problem->result.dtype != HONE_F32 ||
        !sym_is(weights->sizes[1], 1) || !sym_is(weights->sizes[0], problem->at->groups) ||
        problem->at->groups < 8 || (input->direct && input->strides[1] != sym_const(1)))
        return false;
    for (int i = 0; i < input->rank - 2; i++) {
        const Sym limited[] = {weights->sizes[2 + i], problem->at->step.items[i],
                               problem->at->dilation.items[i]};
        for (int k = 0; k < COUNT_OF(limited); k++)
            if (!sym_is_const(limited[k]) || sym_value(limited[k]) > MAX_TAPS)
                return false;
    }
    return true;
}

static int span_of(Axis axis, int outputs)
{
    return (outputs - 1) * axis.step + (axis.taps - 1) * axis.dilation + 1;
}

static Sym thread_count(const Problem *problem, const int *values)
{
    const Sym factors[] = {problem->result.sizes[0], axis_of(problem, Y).outputs,
                           sym_ceil_div(axis_of(problem, X).outputs, sym_const(values[STRIP])),
                           sym_ceil_div(problem->result.sizes[1], sym_const(values[LANES]))};
    return sym_product(factors, COUNT_OF(factors));
}

static double cost(const Problem *problem, const int *values)
{
    Axis y = axis_of(problem, Y), x = axis_of(problem, X);
    int strip = values[STRIP], lanes = values[LANES], bytes = dtype_bytes(problem->operands[0].dtype);
    int inputs = MIN(span_of(x, strip), strip * x.taps), live = (inputs + strip) * lanes;
    if (live > MAX_LIVE_VALUES || lanes * bytes > 16 || strip > MAX(1, sym_hint(x.outputs)))
        return INFINITY;
    /* A thread's instructions: a load comes with its address and bounds, and half types are widened. */
    double load = 6 + (bytes == 2 ? lanes : 0), weight_load = 3 + lanes / 2.0;
    double instructions =
        40 + y.taps * (inputs * load + x.taps * (weight_load + strip * lanes)) + strip * (8 + 4 * lanes);
    double threads = fmax(1, (double)sym_hint(thread_count(problem, values))), block = values[THREADS];
    double blocks = ceil(ceil(threads / block) / problem->machine->multiprocessors);
    double resident = fmin(blocks, fmax(1, floor(fmin(2048, 65536.0 / (live + 40)) / block)));
    double issue = blocks * block * instructions / 128;
    double latency =
        ceil(blocks / resident) * (600.0 * (y.taps <= 3 ? 2 : 1 + y.taps / 2.0) + 2 * instructions);
    return hypot(issue, latency) / 1.7e9;
}

/* [image, y, x, channel] over an operand or the result, whose y and x are shifted by `before`. */
static Operand channels_last(Instance *instance, const Problem *problem, const Operand *operand, View view,
                             const Sym *before)
{
    view.coordinates[0] = view_axis(problem, &view, 0);
    view.coordinates[1] = view_axis(problem, &view, 3);
    for (int axis = 4 - operand->rank, own = 2; axis <= X; axis++, own++)
        view.coordinates[own] = sym_sub(view_axis(problem, &view, 1 + axis), before[axis]);
    return instance_view(instance, operand, &view);
}

static Uses provide_weights(Instance *instance, const Problem *problem, int lanes)
{
    const Operand *weights = &problem->operands[1];
    View view = {.rank = 3,
                 .sizes = {sym_const(axis_of(problem, Y).taps), sym_const(axis_of(problem, X).taps),
                           weights->sizes[0]}};
    view.coordinates[0] = view_axis(problem, &view, 2);
    view.coordinates[1] = sym_const(0);
    for (int axis = 4 - weights->rank, own = 2; axis <= X; axis++, own++)
        view.coordinates[own] = view_axis(problem, &view, axis);
    Operand viewed = instance_view(instance, weights, &view),
            packed = instance_copy(instance, &viewed, HONE_F32);
    return instance_load_hook(instance, "load_weight", &packed, lanes);
}

static void instantiate(Instance *instance, const Problem *problem, const int *values)
{
    Axis y = axis_of(problem, Y), x = axis_of(problem, X);
    Sym images = problem->result.sizes[0], channels = problem->result.sizes[1], zero = sym_const(0);
    const NamedInt constants[] = {
        {"TAPS_Y", y.taps},           {"TAPS_X", x.taps},
        {"STEP_Y", y.step},           {"STEP_X", x.step},
        {"DILATION_Y", y.dilation},   {"DILATION_X", x.dilation},
        {"STRIP", values[STRIP]},     {"LANES", values[LANES]},
        {"THREADS", values[THREADS]}, {"RAGGED_CHANNELS", sym_divisor(channels) % values[LANES] != 0},
    };
    instance_define_all(instance, constants, COUNT_OF(constants));
    instance_define(instance, "IMAGES", images);
    instance_define(instance, "CHANNELS", channels);
    instance_define(instance, "OUTPUTS_Y", y.outputs);
    instance_define(instance, "OUTPUTS_X", x.outputs);

    Sym columns = sym_scale(sym_ceil_div(x.outputs, sym_const(values[STRIP])), values[STRIP]);
    Sym height = sym_offset(sym_scale(y.outputs, y.step), span_of(y, 0));
    Sym width = sym_offset(sym_scale(columns, x.step), span_of(x, 0));
    Operand input = channels_last(instance, problem, &problem->operands[0],
                                  (View){4, {images, height, width, channels}, .padded = true},
                                  (Sym[]){y.before, x.before});
    Operand result = channels_last(instance, problem, &problem->result,
                                   (View){4, {images, y.outputs, x.outputs, channels}}, (Sym[]){zero, zero});
    Uses reads = instance_load_hook(instance, "load_input", &input, values[LANES]);
    reads |= provide_weights(instance, problem, values[LANES]);
    Uses store = instance_store_hook(instance, "store", &result, values[LANES]);
    Geometry geometry = {sym_ceil_div(thread_count(problem, values), sym_const(values[THREADS])),
                         .threads = values[THREADS]};
    instance_launch(instance, "depthwise", &geometry, reads, store);
}

const Template CUDA_DEPTHWISE = {
    .name = "depthwise",
    .file = "cuda/depthwise.cu",
    .parameters = {PARAMETER("strip", 1, 2, 4, 7, 8), PARAMETER("lanes", 1, 2, 4, 8),
                   PARAMETER("threads", 128, 256)},
    .applies = applies,
    .cost = cost,
    .instantiate = instantiate,
};
