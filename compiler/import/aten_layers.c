/* ATen's normalisation, pooling and resampling layers. */
#include <float.h>

#include "import/aten_table.h"
#include "ops/norms.h"
#include "ops/pool.h"
#include "ops/reduce.h"
#include "ops/resize.h"
#include "ops/views.h"

static Norm norm_of(const Call *call, double default_epsilon)
{
    return (Norm){call_optional_tensor(call, "weight"), call_optional_tensor(call, "bias"),
                  call_has(call, "eps") ? call_real(call, "eps") : default_epsilon};
}

/* The variant is the set of axes, besides the spatial ones, that x's own statistics are taken over. */
static Value channel_norm(const Call *call)
{
    Value x = call_self(call);
    if (!call_flag(call, "training") && !call_flag(call, "use_input_stats"))
        return ops_batch_norm(call->graph, x, call_tensor(call, "running_mean"),
                              call_tensor(call, "running_var"), norm_of(call, 0));
    if (call_has(call, "running_mean") || call_has(call, "running_var"))
        fail("this norm cannot update its running statistics: call model.eval() before exporting");
    return ops_channel_norm(call->graph, x, (Axes)call->variant | ALL_AXES << 2, norm_of(call, 0));
}

/* Its other results serve only the backward pass, and differ between devices. */
static Argument native_batch_norm(const Call *call)
{
    return argument_tensors(call->graph, (Value[]){channel_norm(call), 0, 0}, 3);
}

/* Its last two results are the new running statistics. */
static Argument functional_batch_norm(const Call *call)
{
    Value x = call_self(call);
    Value results[] = {0, 0, 0, call_tensor(call, "running_mean"), call_tensor(call, "running_var")};
    bool trains = call_flag(call, "training");
    results[0] =
        trains ? ops_channel_norm(call->graph, x, ~axes_between(1, 2), norm_of(call, 0)) : channel_norm(call);
    if (trains)
        ops_update_statistics(call->graph, x, call_real(call, "momentum"), results + 3);
    return argument_tensors(call->graph, results, COUNT_OF(results));
}

static Normalized layer_normalized(const Call *call)
{
    return ops_layer_norm(call->graph, call_self(call), call_shape(call, "normalized_shape"),
                          norm_of(call, 0));
}

static Value layer_norm(const Call *call)
{
    return layer_normalized(call).result;
}

static Argument native_layer_norm(const Call *call)
{
    Normalized layer = layer_normalized(call);
    return argument_tensors(call->graph, (Value[]){layer.result, layer.mean, layer.inverse_deviation}, 3);
}

static Value rms_norm(const Call *call)
{
    Value x = call_self(call);
    double epsilon = ops_dtype(call->graph, x) == HONE_F64 ? DBL_EPSILON : FLT_EPSILON;
    return ops_rms_norm(call->graph, x, call_shape(call, "normalized_shape"), norm_of(call, epsilon));
}

static Value group_norm(const Call *call)
{
    return ops_group_norm(call->graph, call_self(call), call_size(call, "num_groups"), norm_of(call, 0))
        .result;
}

static Argument native_group_norm(const Call *call)
{
    Graph *graph = call->graph;
    Normalized group = ops_group_norm(graph, call_self(call), call_size(call, "group"), norm_of(call, 0));
    Value mean = ops_squeeze(graph, group.mean, ALL_AXES << 2);
    return argument_tensors(
        graph, (Value[]){group.result, mean, ops_squeeze(graph, group.inverse_deviation, ALL_AXES << 2)}, 3);
}

/* The axis is the one that is kept, but -1 keeps none. */
static Value weight_norm(const Call *call)
{
    int axis = call_axis(call, "dim");
    Axes kept = call_integer(call, "dim") == -1 ? 0 : axes_between(axis, axis + 1);
    return ops_weight_norm(call->graph, call_self(call), call_tensor(call, "g"), ~kept);
}

/* From here on, the variant is the number of spatial axes. */

static Pool pool_of(const Call *call)
{
    int count = call->variant;
    bool has_step = call_has(call, "stride") && call_list(call, "stride").list.count > 0;
    return (Pool){.window = call_per_axis(call, "kernel_size", count),
                  .step = call_per_axis(call, has_step ? "stride" : "kernel_size", count),
                  .padding = call_per_axis(call, "padding", count),
                  .dilation = call_has(call, "dilation") ? call_per_axis(call, "dilation", count)
                                                         : shape_filled(count, 1),
                  .ceil_mode = call_flag(call, "ceil_mode")};
}

static Value max_pool(const Call *call)
{
    Pool pool = pool_of(call);
    return ops_max_pool(call->graph, call_self(call), &pool);
}

static Argument max_pool_with_indices(const Call *call)
{
    Pool pool = pool_of(call);
    Value values = max_pool(call);
    return argument_tensors(
        call->graph, (Value[]){values, ops_max_pool_positions(call->graph, call_self(call), &pool)}, 2);
}

static Value average_pool(const Call *call)
{
    Pool pool = pool_of(call);
    Sym divisor = call_has(call, "divisor_override") ? call_size(call, "divisor_override") : NULL;
    return ops_average_pool(call->graph, call_self(call), &pool, call_flag(call, "count_include_pad"),
                            divisor);
}

static Value patches(const Call *call)
{
    Pool pool = pool_of(call);
    return ops_patches(call->graph, call_self(call), &pool);
}

static Shape output_size(const Call *call)
{
    return call_per_axis(call, "output_size", call->variant);
}

static Value adaptive_average_pool(const Call *call)
{
    return ops_adaptive_average_pool(call->graph, call_self(call), output_size(call));
}

static Argument adaptive_max_pool(const Call *call)
{
    Value x = call_self(call), values = ops_adaptive_max_pool(call->graph, x, output_size(call));
    return argument_tensors(
        call->graph, (Value[]){values, ops_adaptive_max_pool_positions(call->graph, x, output_size(call))},
        2);
}

static Value resize(const Call *call, ResizeMode mode)
{
    Graph *graph = call->graph;
    Value x = call_self(call);
    Resize options = {.mode = mode, .align_corners = call_flag(call, "align_corners")};
    if (call_has(call, "output_size")) {
        options.sizes = output_size(call);
        return ops_resize(graph, x, &options);
    }
    Argument factors = call_list(call, "scale_factors");
    if (factors.list.count != call->variant)
        fail("resizing needs output_size, or %d scale_factors", call->variant);
    for (int i = 0; i < call->variant; i++) {
        options.factors[i] = argument_real(graph, factors.list.items[i]);
        shape_push(&options.sizes, ops_scaled_size(graph, ops_size(graph, x, 2 + i), options.factors[i]));
    }
    return ops_resize(graph, x, &options);
}

static Value nearest(const Call *call)
{
    return resize(call, RESIZE_NEAREST);
}

static Value nearest_exact(const Call *call)
{
    return resize(call, RESIZE_NEAREST_EXACT);
}

static Value linear(const Call *call)
{
    return resize(call, RESIZE_LINEAR);
}

static Value cubic(const Call *call)
{
    return resize(call, RESIZE_CUBIC);
}

enum { OVER_EACH_SAMPLE = 0, OVER_THE_BATCH = 1 };

#define STATISTICS "input, weight, bias, running_mean, running_var, "
#define MAX_POOL "self, kernel_size, stride=None, padding=0, dilation=1, ceil_mode=False"
#define AVERAGE_POOL                                                                       \
    "self, kernel_size, stride=None, padding=0, ceil_mode=False, count_include_pad=True, " \
    "divisor_override=None"
#define NEAREST "input, output_size, scale_factors=None"
#define BLENDED "input, output_size, align_corners, scale_factors=None"

/* Rows for name1d, name2d and name3d. */
#define EACH_RANK(name, suffix, overload, signature, ...)                   \
    {name "1d" suffix, overload, signature, __VA_ARGS__, .variant = 1},     \
        {name "2d" suffix, overload, signature, __VA_ARGS__, .variant = 2}, \
    {                                                                       \
        name "3d" suffix, overload, signature, __VA_ARGS__, .variant = 3    \
    }

const AtenOp ATEN_LAYERS[] = {
    {"batch_norm", "default", STATISTICS "training=False, momentum=0.1, eps=1e-5, cudnn_enabled=True",
     channel_norm, OVER_THE_BATCH},
    {"instance_norm", "default", STATISTICS "use_input_stats, momentum, eps, cudnn_enabled", channel_norm,
     OVER_EACH_SAMPLE},
    {"_native_batch_norm_legit_no_training", "default", STATISTICS "momentum, eps",
     .general = native_batch_norm},
    {"_native_batch_norm_legit", "no_stats", "input, weight, bias, training, momentum, eps",
     .general = native_batch_norm, .variant = OVER_THE_BATCH},
    {"_native_batch_norm_legit_functional", "default", STATISTICS "training, momentum, eps",
     .general = functional_batch_norm},
    {"layer_norm", "default", "input, normalized_shape, weight=None, bias=None, eps=1e-5, cudnn_enable=True",
     layer_norm},
    {"native_layer_norm", "default", "input, normalized_shape, weight, bias, eps",
     .general = native_layer_norm},
    {"rms_norm", "default", "input, normalized_shape, weight=None, eps=None", rms_norm},
    {"_weight_norm", "default", "v, g, dim=0", weight_norm},
    {"group_norm", "default", "input, num_groups, weight=None, bias=None, eps=1e-5, cudnn_enabled=True",
     group_norm},
    {"native_group_norm", "default", "input, weight, bias, N, C, HxW, group, eps",
     .general = native_group_norm},

    EACH_RANK("max_pool", "", "default", MAX_POOL, max_pool),
    EACH_RANK("max_pool", "_with_indices", "default", MAX_POOL, .general = max_pool_with_indices),
    EACH_RANK("avg_pool", "", "default", AVERAGE_POOL, average_pool),
    {"im2col", "default", "self, kernel_size, dilation, padding, stride", patches, 2},
    EACH_RANK("adaptive_avg_pool", "", "default", "self, output_size", adaptive_average_pool),
    {"_adaptive_avg_pool2d", "default", "self, output_size", adaptive_average_pool, 2},
    {"_adaptive_avg_pool3d", "default", "self, output_size", adaptive_average_pool, 3},
    EACH_RANK("adaptive_max_pool", "", "default", "self, output_size", .general = adaptive_max_pool),

    EACH_RANK("upsample_nearest", "", "vec", NEAREST, nearest),
    EACH_RANK("_upsample_nearest_exact", "", "vec", NEAREST, nearest_exact),
    {"upsample_linear1d", "vec", BLENDED, linear, 1},
    {"upsample_bilinear2d", "vec", BLENDED, linear, 2},
    {"upsample_trilinear3d", "vec", BLENDED, linear, 3},
    {"upsample_bicubic2d", "vec", BLENDED, cubic, 2},
    {0},
};
