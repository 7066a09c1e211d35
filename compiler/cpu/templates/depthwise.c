/* The descriptor of kernels/cpu/depthwise.c. */
#include "cpu/templates/templates.h"
#include "cpu/templates/window.h"

#include <math.h>

static bool applies(const Problem *problem)
{
    return convolution_applies(problem) && sym_is(problem->operands[1].sizes[CHANNEL], 1) &&
           problem->at->groups > 1;
}

static int64_t vector_count(const Convolution *convolution)
{
    return ceil_div(convolution->groups * convolution->filters, convolution->problem->machine->lanes);
}

static Sym row_count(const Convolution *convolution)
{
    return sym_mul(convolution->images, sym_mul(convolution->axes[Z].output, convolution->axes[Y].output));
}

static Sym task_count(const Convolution *convolution, int strip)
{
    return sym_mul(row_count(convolution), sym_ceil_div(convolution->axes[X].output, sym_const(strip)));
}

static double cost(const Problem *problem, const int *values)
{
    Convolution convolution = convolution_read(problem);
    const Window *across = &convolution.axes[X];
    int strip = values[0];
    /* Beside each sum, the input that the next tap will use again. */
    if (2 * strip + 2 > problem->machine->registers || (strip > 2 && strip > typical(across->output) + 1))
        return INFINITY;
    double products = (double)(strip * across->taps);
    double inputs =
        across->dilation > 1 ? products : fmin(products, (strip - 1) * across->step + across->taps);
    double line = fmax(overlapped(products, inputs + across->taps) / 2, 3.0 * across->taps) + 2;
    double vector = line * convolution.taps / across->taps + 2 * strip + 6;
    return tasks_seconds(problem->machine, typical(task_count(&convolution, strip)),
                         vector * vector_count(&convolution) + 15);
}

/* Channels-last, with a channel for each filter. */
static Operand prepare_input(Instance *instance, const Convolution *convolution)
{
    const Problem *problem = convolution->problem;
    Operand input = convolution_standard(instance, problem, &problem->operands[0]);
    if (convolution->filters == 1 && is_contiguous_in(&input, input.dtype, CHANNEL))
        return input;
    View view = {.rank = STANDARD_RANK};
    for (int i = 0; i < STANDARD_RANK; i++)
        view.sizes[i] = i == CHANNEL ? problem->result.sizes[CHANNEL] : input.sizes[i];
    for (int i = 0; i < STANDARD_RANK; i++)
        view.coordinates[i] = view_axis(problem, &view, i);
    view.coordinates[CHANNEL] = sym_div(view.coordinates[CHANNEL], sym_const(convolution->filters));
    Operand repeated = instance_view(instance, &input, &view);
    return convolution_copy_channels_last(instance, problem, &repeated, input.dtype);
}

static Operand pack_weights(Instance *instance, const Convolution *convolution)
{
    const Problem *problem = convolution->problem;
    int lanes = problem->machine->lanes;
    View view = {3,
                 {sym_const(vector_count(convolution)), sym_const(convolution->taps), sym_const(lanes)},
                 .padded = true};
    view.coordinates[OUTER] =
        sym_add(sym_scale(view_axis(problem, &view, 0), lanes), view_axis(problem, &view, 2));
    view.coordinates[CHANNEL] = sym_const(0);
    convolution_split_tap(convolution, view_axis(problem, &view, 1), &view);
    Operand weights = convolution_standard(instance, problem, &problem->operands[1]);
    weights = instance_view(instance, &weights, &view);
    weights = instance_copy(instance, &weights, HONE_F32);
    return view_leading(instance, problem, &weights, weights.sizes, 1);
}

/* As [row][column][channel]. */
static Operand view_result(Instance *instance, const Convolution *convolution)
{
    const Problem *problem = convolution->problem;
    Operand result = convolution_standard(instance, problem, &problem->result);
    View view = {3, {row_count(convolution), convolution->axes[X].output, result.sizes[CHANNEL]}};
    Sym sizes[] = {convolution->images, convolution->axes[Z].output, convolution->axes[Y].output}, parts[3];
    sym_unflatten(view_axis(problem, &view, 0), sizes, COUNT_OF(sizes), parts);
    view.coordinates[OUTER] = parts[0];
    view.coordinates[CHANNEL] = view_axis(problem, &view, 2);
    view.coordinates[SPATIAL + Z] = parts[1];
    view.coordinates[SPATIAL + Y] = parts[2];
    view.coordinates[SPATIAL + X] = view_axis(problem, &view, 1);
    return instance_view(instance, &result, &view);
}

/* How many of the last strip's input columns come before the image's end. */
static int64_t safe_columns(const Window *across, int strip)
{
    if (!sym_is_const(across->input) || !sym_is_const(across->output))
        return 0;
    int64_t last_strip = (sym_value(across->output) - 1) / strip * strip;
    return sym_value(across->input) + across->before - last_strip * across->step;
}

static void instantiate(Instance *instance, const Problem *problem, const int *values)
{
    Convolution convolution = convolution_read(problem);
    int strip = values[0];
    Operand input = prepare_input(instance, &convolution), weights = pack_weights(instance, &convolution);
    Operand result = view_result(instance, &convolution);
    convolution_define(instance, &convolution, input.strides + SPATIAL);
    instance_define(instance, "CHANNELS", input.sizes[CHANNEL]);
    instance_define_int(instance, "STRIP", strip);
    instance_define_int(instance, "STORE_AT_ONCE", has_light_epilogue(problem));
    instance_define_int(instance, "SAFE_COLUMNS", safe_columns(&convolution.axes[X], strip));
    Uses reads = convolution_image_hook(instance, problem, &input);
    reads |= instance_address_hook(instance, "weights_at", &weights);
    Uses writes = instance_store_hook(instance, "store", &result, problem->machine->lanes);
    Geometry geometry =
        tasks_geometry(problem->machine, task_count(&convolution, strip), cost(problem, values));
    instance_launch(instance, "convolve", &geometry, reads, writes);
}

const Template CPU_DEPTHWISE = {
    "depthwise", "cpu/depthwise.c", {PARAMETER("strip", 2, 4, 5, 7, 8, 14)}, applies, cost, instantiate};
