/* ATen's loss functions. */
#include "import/aten_table.h"
#include "ops/losses.h"

static LossReduction reduction_of(const Call *call)
{
    int64_t reduction = call_integer(call, "reduction");
    if (reduction < LOSS_EACH || reduction > LOSS_SUM)
        fail("reduction must be 0 (none), 1 (mean) or 2 (sum)");
    return (LossReduction)reduction;
}

static double real_or_zero(const Call *call, const char *name)
{
    return call_has(call, name) ? call_real(call, name) : 0;
}

static Value squared_loss(const Call *call)
{
    return ops_squared_loss(call->graph, call_self(call), call_tensor(call, "target"), reduction_of(call));
}

static Value distance_loss(const Call *call)
{
    return ops_distance_loss(call->graph, call_self(call), call_tensor(call, "target"),
                             real_or_zero(call, "beta"), reduction_of(call));
}

enum { OF_LOGARITHMS, OF_LOGITS };

static Value class_loss(const Call *call)
{
    Classes classes = {call_optional_tensor(call, "weight"), reduction_of(call),
                       call_size(call, "ignore_index"), real_or_zero(call, "label_smoothing")};
    return ops_class_loss(call->graph, call_self(call), call->variant == OF_LOGITS,
                          call_tensor(call, "target"), classes);
}

static Value binary_logit_loss(const Call *call)
{
    return ops_binary_logit_loss(call->graph, call_self(call), call_tensor(call, "target"),
                                 call_optional_tensor(call, "weight"),
                                 call_optional_tensor(call, "pos_weight"), reduction_of(call));
}

#define CLASSES "self, target, weight=None, reduction=1, ignore_index=-100"

const AtenOp ATEN_LOSSES[] = {
    {"mse_loss", "default", "self, target, reduction=1", squared_loss},
    {"l1_loss", "default", "self, target, reduction=1", distance_loss},
    {"smooth_l1_loss", "default", "self, target, reduction=1, beta=1.0", distance_loss},
    {"nll_loss", "default", CLASSES, class_loss, .variant = OF_LOGARITHMS},
    {"nll_loss_nd", "default", CLASSES, class_loss, .variant = OF_LOGARITHMS},
    {"cross_entropy_loss", "default", CLASSES ", label_smoothing=0.0", class_loss, .variant = OF_LOGITS},
    {"binary_cross_entropy_with_logits", "default", "self, target, weight=None, pos_weight=None, reduction=1",
     binary_logit_loss},
    {0},
};
