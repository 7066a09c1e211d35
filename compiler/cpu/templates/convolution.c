/* The descriptor of kernels/cpu/convolution.c. */
#include "cpu/templates/blocked.h"
#include "cpu/templates/templates.h"
#include "cpu/templates/window.h"

/* With fewer channels than this to a tap, testing where each tap falls costs more than a padded copy. */
enum { FEW_CHANNELS = 16 };

static bool reads_in_place(const Convolution *convolution)
{
    const Operand *input = &convolution->problem->operands[0];
    DType dtype = blocked_left_type(convolution->problem, sym_const(convolution->channels));
    return is_contiguous_in(input, dtype, CHANNEL) &&
           (convolution->channels >= FEW_CHANNELS || !convolution_is_padded(convolution));
}

static Blocking plan(const Convolution *convolution, const int *values)
{
    const Problem *problem = convolution->problem;
    bool tests_taps = reads_in_place(convolution) && convolution_is_padded(convolution);
    Product product = {.batch = sym_const(convolution->groups),
                       .rows = convolution_pixels(convolution),
                       .columns = sym_const(convolution->filters),
                       .depth = sym_const(convolution->channels),
                       .taps = convolution->taps,
                       .tap_cycles = tests_taps ? 2 : 0.5};
    product.row_bytes = operand_bytes(&problem->operands[0]) / typical(sym_mul(product.rows, product.batch));
    return blocked_plan(problem, &product, values);
}

static double cost(const Problem *problem, const int *values)
{
    Convolution convolution = convolution_read(problem);
    return plan(&convolution, values).seconds;
}

/* Copies the input with its padding, which the convolution then no longer has. */
static Operand stage(Instance *instance, Convolution *convolution, const Operand *input)
{
    const Problem *problem = convolution->problem;
    View view = {.rank = STANDARD_RANK, .sizes = {input->sizes[OUTER], input->sizes[CHANNEL]}};
    view.padded = convolution_is_padded(convolution);
    for (int axis = 0; axis < SPATIAL_AXES; axis++)
        view.sizes[SPATIAL + axis] = window_span(&convolution->axes[axis]);
    for (int i = 0; i < STANDARD_RANK; i++)
        view.coordinates[i] = view_axis(problem, &view, i);
    for (int axis = 0; axis < SPATIAL_AXES; axis++) {
        Sym *coordinate = &view.coordinates[SPATIAL + axis];
        *coordinate = sym_offset(*coordinate, -convolution->axes[axis].before);
        convolution->axes[axis].before = 0;
        convolution->axes[axis].input = view.sizes[SPATIAL + axis];
    }
    Operand padded = instance_view(instance, input, &view);
    DType dtype = blocked_left_type(problem, sym_const(convolution->channels));
    /* A few planes copy faster as they are, and a tile reads them no slower. */
    if (dtype == HONE_F32 && sym_value(input->sizes[CHANNEL]) < FEW_CHANNELS / 2)
        return instance_copy(instance, &padded, dtype);
    return convolution_copy_channels_last(instance, problem, &padded, dtype);
}

/* The input or the result as [group][output pixel][channel]; an input's pixels are their windows' corners. */
static Operand view_pixels(Instance *instance, const Convolution *convolution, const Operand *operand,
                           bool is_input)
{
    const Problem *problem = convolution->problem;
    int64_t channels = is_input ? convolution->channels : convolution->filters;
    View view = {3, {sym_const(convolution->groups), convolution_pixels(convolution), sym_const(channels)}};
    convolution_split_pixel(convolution, view_axis(problem, &view, 1), &view);
    view.coordinates[CHANNEL] =
        sym_add(sym_scale(view_axis(problem, &view, 0), channels), view_axis(problem, &view, 2));
    for (int axis = 0; is_input && axis < SPATIAL_AXES; axis++)
        view.coordinates[SPATIAL + axis] =
            sym_scale(view.coordinates[SPATIAL + axis], convolution->axes[axis].step);
    return instance_view(instance, operand, &view);
}

/* As [group][tap][channel][filter]. */
static Operand view_weights(Instance *instance, const Convolution *convolution)
{
    const Problem *problem = convolution->problem;
    Operand weights = convolution_standard(instance, problem, &problem->operands[1]);
    View view = {4,
                 {sym_const(convolution->groups), sym_const(convolution->taps),
                  sym_const(convolution->channels), sym_const(convolution->filters)}};
    view.coordinates[OUTER] =
        sym_add(sym_scale(view_axis(problem, &view, 0), convolution->filters), view_axis(problem, &view, 3));
    view.coordinates[CHANNEL] = view_axis(problem, &view, 2);
    convolution_split_tap(convolution, view_axis(problem, &view, 1), &view);
    return instance_view(instance, &weights, &view);
}

static void instantiate(Instance *instance, const Problem *problem, const int *values)
{
    Convolution convolution = convolution_read(problem);
    Blocking blocking = plan(&convolution, values);
    bool in_place = reads_in_place(&convolution);
    instance_define_int(instance, "PADDED", in_place && convolution_is_padded(&convolution));
    Operand input = convolution_standard(instance, problem, &problem->operands[0]);
    if (!in_place)
        input = stage(instance, &convolution, &input);
    convolution_define(instance, &convolution, input.strides + SPATIAL);
    instance_define(instance, "CHANNEL_STRIDE", input.strides[CHANNEL]);

    Operand left = view_pixels(instance, &convolution, &input, true),
            right = view_weights(instance, &convolution);
    instance_define_int(instance, "EVEN_ROWS", left.strides[1] != NULL);
    instance_define(instance, "ROW_STRIDE", left.strides[1] ? left.strides[1] : sym_const(0));
    Operand result = convolution_standard(instance, problem, &problem->result);
    result = view_pixels(instance, &convolution, &result, false);
    Uses reads = instance_address_hook(instance, "left_at", &left);
    reads |= blocked_right(instance, &blocking, &right);
    blocked_launch(instance, &blocking, &result, reads);
}

const Template CPU_CONVOLUTION = {"convolution", "cpu/convolution.c", BLOCKED_PARAMETERS, convolution_applies,
                                  cost,          instantiate};
