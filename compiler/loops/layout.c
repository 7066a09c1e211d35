/* Chooses each stage's order of axes in memory, before fusion and whatever the plan.
 *
 * The caller's tensors are row-major. Convolutions want channels last, in and out. Anything else
 * follows the largest array that it reads, so that loads and stores run along the same axis. */
#include "loops/loops.h"

void stage_set_order(Arena *arena, Stage *stage, const int *order)
{
    int rank = stage->type.rank, *copy = NEW_ARRAY(arena, int, rank);
    Sym *strides = NEW_ARRAY(arena, Sym, rank), stride = sym_const(1);
    for (int i = rank - 1; i >= 0; i--) {
        copy[i] = order ? order[i] : i;
        Sym size = stage->type.sizes[copy[i]];
        strides[copy[i]] = sym_is(size, 1) ? sym_const(0) : stride;
        stride = sym_mul(stride, size);
    }
    stage->order = copy;
    stage->strides = strides;
}

Sym stage_address(const Stage *stage, const Sym *coordinates)
{
    Sym address = sym_const(0);
    for (int i = 0; i < stage->type.rank; i++)
        address = sym_add(address, sym_mul(coordinates[i], stage->strides[i]));
    return address;
}

double stage_count(const Stage *stage)
{
    return (double)sym_hint(type_count(stage->type));
}

double stage_bytes(const Stage *stage)
{
    return stage_count(stage) * dtype_bytes(stage->type.dtype);
}

/* Sorts the axes that have a stride by it, largest first, within the places that they hold. */
static void order_by_strides(const int64_t *strides, int rank, int *order)
{
    for (int i = 0; i < rank; i++)
        order[i] = i;
    for (int i = 0; i < rank; i++) {
        for (int j = i + 1; j < rank && strides[order[i]]; j++) {
            if (strides[order[j]] > strides[order[i]]) {
                int faster = order[i];
                order[i] = order[j];
                order[j] = faster;
            }
        }
    }
}

/* A weight stays as it lies in its file. */
static void adopt_weight_layout(Arena *arena, Stage *stage)
{
    const Tensor *tensor = &stage->node->at.weight->tensor;
    stage_set_order(arena, stage, NULL);
    if (!tensor->data)
        return;
    Sym *strides = NEW_ARRAY(arena, Sym, tensor->rank);
    for (int i = 0; i < tensor->rank; i++)
        strides[i] = sym_const(tensor->sizes[i] == 1 ? 0 : tensor->strides[i]);
    stage->strides = strides;
}

static bool is_conv(const Stage *stage)
{
    return stage->kind == STAGE_PRODUCT && stage->node->op == OP_CONV;
}

static bool wants_channels_last(const Stage *stage)
{
    LIST_EACH (user, stage->users)
        if (is_conv(*user) && (*user)->node->operands[0] == stage->value)
            return true;
    return is_conv(stage);
}

static const Expr *largest_load(Arena *arena, const Stage *stage)
{
    const Expr *largest = NULL;
    ExprList nodes = expr_collect(arena, &stage->body, 1);
    LIST_EACH (node, nodes)
        if ((*node)->kind == EXPR_LOAD &&
            (!largest || stage_count((*node)->stage) > stage_count(largest->stage)))
            largest = *node;
    return largest;
}

static void follow_largest_load(Arena *arena, const Stage *stage, int *order)
{
    int64_t strides[MAX_RANK] = {0};
    const Expr *load = stage->body ? largest_load(arena, stage) : NULL;
    Sym address = load ? stage_address(load->stage, load->syms.items) : sym_const(0);
    for (int i = 0; i < stage->type.rank; i++) {
        Sym stride = sym_stride(address, i);
        int64_t hint = stride ? sym_hint(stride) : 0;
        strides[i] = hint < 0 ? -hint : hint;
    }
    order_by_strides(strides, stage->type.rank, order);
}

/* Whether every matrix product that reads the stage in place finds a stride for each of its own axes. */
static bool suits_products(const Stage *stage)
{
    LIST_EACH (user, stage->users) {
        for (int i = 0; (*user)->kind == STAGE_PRODUCT && (*user)->node->op == OP_CONTRACT && i < 2; i++) {
            Array operand = (*user)->operands[i];
            if (operand.element->stage != stage)
                continue;
            Sym address = stage_address(stage, operand.element->syms.items);
            for (int axis = 0; axis < operand.type.rank; axis++)
                if (!sym_stride(address, axis))
                    return false;
        }
    }
    return true;
}

/* A product flattens axes, such as batch and sequence, in an order of its own. Exchanging two slow axes
 * costs whatever writes the stage nothing. */
static void set_order_for_products(Arena *arena, Stage *stage, const int *order)
{
    int rank = stage->type.rank;
    stage_set_order(arena, stage, order);
    for (int a = 0; a < rank - 1 && !suits_products(stage); a++) {
        for (int b = a + 1; b < rank - 1 && !suits_products(stage); b++) {
            int *exchanged = COPY_ARRAY(arena, order, rank);
            exchanged[a] = order[b];
            exchanged[b] = order[a];
            stage_set_order(arena, stage, exchanged);
        }
    }
    if (!suits_products(stage))
        stage_set_order(arena, stage, order);
}

void loops_choose_layouts(Arena *arena, Loops *loops)
{
    LIST_EACH (each, loops->stages) {
        Stage *stage = *each;
        int rank = stage->type.rank, order[MAX_RANK] = {0};
        if (stage->kind == STAGE_WEIGHT) {
            adopt_weight_layout(arena, stage);
        } else if (stage->kind == STAGE_INPUT || stage->exposed || stage->is_copy) {
            stage_set_order(arena, stage, NULL);
        } else if (wants_channels_last(stage)) {
            for (int i = 0; i < rank; i++)
                order[i] = i == 0 ? 0 : i == rank - 1 ? 1 : i + 1;
            stage_set_order(arena, stage, order);
        } else {
            follow_largest_load(arena, stage, order);
            set_order_for_products(arena, stage, order);
        }
    }
}
