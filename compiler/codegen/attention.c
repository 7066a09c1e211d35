/* See attention.h. */
#include "codegen/attention.h"

#include <math.h>

enum { FIRST_MASK = 3, RANK = 4 };

static double hinted(const Problem *problem, int operand, int axis)
{
    return fmax(1, (double)sym_hint(problem->operands[operand].sizes[axis]));
}

AttentionSizes attention_sizes(const Problem *problem)
{
    return (AttentionSizes){hinted(problem, QUERY, HEADS_BATCH) * hinted(problem, QUERY, HEADS_HEAD),
                            hinted(problem, QUERY, HEADS_ROW), hinted(problem, KEY, HEADS_ROW),
                            hinted(problem, KEY, HEADS_COLUMN), hinted(problem, VALUE, HEADS_COLUMN)};
}

bool attention_is_offered(const Device *device, bool tf32, const Type *operands)
{
    Problem problem = {&device->machine, .op = OP_ATTENTION, .tf32 = tf32 && operands->dtype == HONE_F32};
    for (int i = 0; i < FIRST_MASK; i++) {
        problem.operands[i] = (Operand){operands[i].dtype, RANK};
        for (int axis = 0; axis < RANK; axis++)
            problem.operands[i].sizes[axis] = operands[i].sizes[axis];
    }
    int count;
    const Template *const *templates = device->backend->templates(&count);
    for (int i = 0; i < count; i++)
        if (templates[i]->attends && templates[i]->applies(&problem))
            return true;
    return false;
}

bool attention_widths_fit(const Problem *problem, int most)
{
    for (int operand = KEY; operand <= VALUE; operand++) {
        Sym width = problem->operands[operand].sizes[HEADS_COLUMN];
        if (!sym_is_const(width) || sym_value(width) > most)
            return false;
    }
    return true;
}

int attention_mask_count(const Problem *problem)
{
    return (problem->operands[FIRST_MASK].rank > 0) + (problem->operands[FIRST_MASK + 1].rank > 0);
}

double attention_keys_seen(const Problem *problem, double row)
{
    Syms diagonal = problem->at->diagonal;
    double keys = hinted(problem, KEY, HEADS_ROW);
    return diagonal.count ? fmin(keys, row + (double)sym_hint(diagonal.items[0]) + 1) : keys;
}

static void define_real(Instance *instance, const char *name, double value)
{
    const char *special = isnan(value) ? "NOT_A_NUMBER" : value < 0 ? "(-INF)" : "INF";
    instance_define_text(
        instance, name, isfinite(value) ? arena_printf(instance_arena(instance), "(%.17g)", value) : special);
}

/* A mask that takes arithmetic is worked out beforehand, and not once for each head. */
static Uses mask_hook(Instance *instance, const Problem *problem, Operand mask, int lanes)
{
    const Sym *queries = problem->operands[QUERY].sizes;
    View view = {RANK,
                 {queries[HEADS_BATCH], queries[HEADS_HEAD], queries[HEADS_ROW],
                  problem->operands[KEY].sizes[HEADS_ROW]}};
    for (int axis = 0; axis < RANK; axis++)
        view.coordinates[axis] = sym_is(mask.sizes[axis], 1) ? sym_const(0) : view_axis(problem, &view, axis);
    if (!mask.direct)
        mask = instance_copy(instance, &mask, mask.dtype);
    mask = instance_view(instance, &mask, &view);
    return instance_load_hook(instance, mask.dtype == HONE_BOOL ? "load_keep" : "load_bias", &mask, lanes);
}

static void define_sizes(Instance *instance, const Operand *operands)
{
    instance_define(instance, "BATCHES", operands[QUERY].sizes[HEADS_BATCH]);
    instance_define(instance, "HEADS", operands[QUERY].sizes[HEADS_HEAD]);
    instance_define(instance, "QUERIES", operands[QUERY].sizes[HEADS_ROW]);
    instance_define(instance, "KEYS", operands[KEY].sizes[HEADS_ROW]);
    instance_define(instance, "KEY_WIDTH", operands[KEY].sizes[HEADS_COLUMN]);
    instance_define(instance, "VALUE_WIDTH", operands[VALUE].sizes[HEADS_COLUMN]);
}

Uses attention_prelude(Instance *instance, const Problem *problem, int lanes)
{
    const Attributes *at = problem->at;
    define_sizes(instance, problem->operands);
    define_real(instance, "SCALE", at->scale);
    define_real(instance, "FILL", at->fill);
    instance_define_text(instance, "ROUND_SCORES",
                         at->dtype == HONE_F32   ? ""
                         : at->dtype == HONE_F16 ? "narrow_f16"
                                                 : "narrow_bf16");
    instance_define_int(instance, "ZEROES_BLIND_ROWS", at->zeroes != 0);
    instance_define_int(instance, "CAUSAL", at->diagonal.count);
    instance_define(instance, "DIAGONAL", at->diagonal.count ? at->diagonal.items[0] : sym_const(0));

    int masks = attention_mask_count(problem);
    bool has_keep = problem->operands[FIRST_MASK + masks - 1].dtype == HONE_BOOL;
    instance_define_int(instance, "MASKED", masks > 0);
    instance_define_int(instance, "HAS_KEEP", has_keep);
    instance_define_int(instance, "HAS_BIAS", masks > has_keep);
    Uses reads = 0;
    for (int i = 0; i < masks; i++)
        reads |= mask_hook(instance, problem, problem->operands[FIRST_MASK + i], lanes);
    return reads;
}
