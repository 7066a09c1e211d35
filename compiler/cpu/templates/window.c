/* Reading a convolution into standard form, and the views and prelude that its templates share. */
#include "cpu/templates/window.h"

static bool all_constant(const Sym *values, int count)
{
    for (int i = 0; i < count; i++)
        if (!sym_is_const(values[i]))
            return false;
    return true;
}

bool convolution_applies(const Problem *problem)
{
    const Attributes *at = problem->at;
    return problem->op == OP_CONV && multiplies_in_f32(problem) &&
           all_constant(problem->operands[1].sizes, problem->operands[1].rank) &&
           all_constant(at->step.items, at->step.count) && all_constant(at->before.items, at->before.count) &&
           all_constant(at->dilation.items, at->dilation.count);
}

Convolution convolution_read(const Problem *problem)
{
    const Attributes *at = problem->at;
    const Operand *input = &problem->operands[0], *weights = &problem->operands[1];
    Convolution convolution = {.problem = problem,
                               .images = input->sizes[OUTER],
                               .groups = at->groups,
                               .channels = sym_value(weights->sizes[CHANNEL]),
                               .filters = sym_value(weights->sizes[OUTER]) / at->groups,
                               .taps = 1};
    for (int axis = 0; axis < SPATIAL_AXES; axis++) {
        int given = axis - (STANDARD_RANK - input->rank);
        Window *window = &convolution.axes[axis];
        if (given < 0)
            *window = (Window){sym_const(1), sym_const(1), 1, 1, 1, 0};
        else
            *window = (Window){input->sizes[SPATIAL + given],
                               problem->result.sizes[SPATIAL + given],
                               sym_value(weights->sizes[SPATIAL + given]),
                               sym_value(at->step.items[given]),
                               sym_value(at->dilation.items[given]),
                               sym_value(at->before.items[given])};
        convolution.taps *= window->taps;
    }
    return convolution;
}

Sym window_span(const Window *window)
{
    return sym_offset(sym_scale(sym_offset(window->output, -1), window->step),
                      (window->taps - 1) * window->dilation + 1);
}

bool convolution_is_padded(const Convolution *convolution)
{
    Syms after = convolution->problem->at->after;
    LIST_EACH (amount, after)
        if (!sym_is(*amount, 0))
            return true;
    return convolution->axes[Z].before || convolution->axes[Y].before || convolution->axes[X].before;
}

Sym convolution_pixels(const Convolution *convolution)
{
    const Window *axes = convolution->axes;
    Sym sizes[] = {convolution->images, axes[Z].output, axes[Y].output, axes[X].output};
    return sym_product(sizes, COUNT_OF(sizes));
}

Operand convolution_standard(Instance *instance, const Problem *problem, const Operand *operand)
{
    int missing = STANDARD_RANK - operand->rank;
    View view = {.rank = STANDARD_RANK, .sizes = {operand->sizes[OUTER], operand->sizes[CHANNEL]}};
    for (int i = SPATIAL; i < STANDARD_RANK; i++)
        view.sizes[i] = i - missing < SPATIAL ? sym_const(1) : operand->sizes[i - missing];
    for (int i = 0; i < operand->rank; i++)
        view.coordinates[i] = view_axis(problem, &view, i < SPATIAL ? i : i + missing);
    return instance_view(instance, operand, &view);
}

/* The result's axis i is the operand's axes[i]. */
static Operand permute(Instance *instance, const Problem *problem, const Operand *operand, const int *axes)
{
    View view = {.rank = STANDARD_RANK};
    for (int i = 0; i < STANDARD_RANK; i++)
        view.sizes[i] = operand->sizes[axes[i]];
    for (int i = 0; i < STANDARD_RANK; i++)
        view.coordinates[axes[i]] = view_axis(problem, &view, i);
    return instance_view(instance, operand, &view);
}

Operand convolution_copy_channels_last(Instance *instance, const Problem *problem, const Operand *input,
                                       DType dtype)
{
    Operand pixels = permute(instance, problem, input, (int[]){0, 2, 3, 4, 1});
    Operand copy = instance_copy(instance, &pixels, dtype);
    return permute(instance, problem, &copy, (int[]){0, 4, 1, 2, 3});
}

Uses convolution_image_hook(Instance *instance, const Problem *problem, const Operand *input)
{
    define_element(instance, "Input", "load_input", input->dtype);
    Operand images = view_leading(instance, problem, input, input->sizes, 1);
    return instance_address_hook(instance, "input_at", &images);
}

void convolution_split_tap(const Convolution *convolution, Sym tap, View *view)
{
    const Window *axes = convolution->axes;
    Sym sizes[] = {sym_const(axes[Z].taps), sym_const(axes[Y].taps), sym_const(axes[X].taps)};
    sym_unflatten(tap, sizes, SPATIAL_AXES, view->coordinates + SPATIAL);
}

void convolution_split_pixel(const Convolution *convolution, Sym pixel, View *view)
{
    const Window *axes = convolution->axes;
    Sym sizes[] = {convolution->images, axes[Z].output, axes[Y].output, axes[X].output}, parts[4];
    sym_unflatten(pixel, sizes, COUNT_OF(sizes), parts);
    view->coordinates[OUTER] = parts[0];
    for (int axis = 0; axis < SPATIAL_AXES; axis++)
        view->coordinates[SPATIAL + axis] = parts[1 + axis];
}

void define_for_axis(Instance *instance, const char *name, int axis, Sym value)
{
    instance_define(instance, arena_printf(instance_arena(instance), "%s_%c", name, "ZYX"[axis]), value);
}

void convolution_define(Instance *instance, const Convolution *convolution, const Sym *strides)
{
    for (int axis = 0; axis < SPATIAL_AXES; axis++) {
        const Window *window = &convolution->axes[axis];
        define_for_axis(instance, "INPUT", axis, window->input);
        define_for_axis(instance, "STRIDE", axis, strides[axis]);
        define_for_axis(instance, "OUTPUT", axis, window->output);
        define_for_axis(instance, "TAPS", axis, sym_const(window->taps));
        define_for_axis(instance, "STEP", axis, sym_const(window->step));
        define_for_axis(instance, "DILATION", axis, sym_const(window->dilation));
        define_for_axis(instance, "BEFORE", axis, sym_const(window->before));
    }
}
