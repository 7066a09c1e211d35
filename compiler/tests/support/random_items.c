/* See random_items.h. */
#include "support/random_items.h"

#include <math.h>

enum { MODERATE = 8, MOST_ELEMENTS = 30000, MOST_RANK = 6, TRIES = 8 };
static const double MOST_ERROR = 0.125;

int roll(Generator *g, int low, int high)
{
    return dice_between(&g->dice, low, high);
}

bool one_in(Generator *g, int n)
{
    return dice_one_in(&g->dice, n);
}

DType random_dtype(Generator *g, int takes)
{
    for (;;) {
        DType dtype = one_in(g, 3) ? HONE_F32 : (DType)roll(g, 0, KERNEL_DTYPE_COUNT - 1);
        if (takes & scalar_kind(dtype))
            return dtype;
    }
}

Sym random_size(Generator *g)
{
    static const int SIZES[] = {1, 1, 2, 2, 3, 3, 4, 5, 6, 7, 8, 9, 13, 16, 17, 33};
    Syms symbols = sym_pool_sizes(g->graph->pool);
    Sym symbol = symbols.count && one_in(g, 5) ? symbols.items[roll(g, 0, symbols.count - 1)] : NULL;
    if (symbol && !sym_epoch(symbol))
        return symbol;
    return sym_const(one_in(g, 60) ? 0 : SIZES[roll(g, 0, COUNT_OF(SIZES) - 1)]);
}

Type item_type(const Generator *g, Item item)
{
    return graph_type(g->graph, item.value);
}

double epsilon(DType dtype)
{
    static const double EPSILONS[KERNEL_DTYPE_COUNT] = {
        [HONE_F16] = 0x1p-10, [HONE_BF16] = 0x1p-7, [HONE_F32] = 0x1p-23, [HONE_F64] = 0x1p-52};
    return EPSILONS[dtype];
}

Type with_dtype(Type type, DType dtype)
{
    return (Type){dtype, type.rank, type.sizes};
}

double largest(Sym size)
{
    return (double)sym_bounds(size).high;
}

int shortfall(Sym size, Sym window, Sym dilation)
{
    int64_t span = sym_value(dilation) * (sym_value(window) - 1) + 1;
    return (int)MAX(0, span - MAX(0, sym_bounds(size).low));
}

/* ---- Small nodes ---- */

Item item_view(Generator *g, OpKind op, Item x, Attributes at)
{
    return (Item){graph_add(g->graph, op, &x.value, 1, &at), x.bound, x.error};
}

Item item_resize(Generator *g, OpKind op, Item x, const Sym *sizes, int rank)
{
    return item_view(g, op, x, (Attributes){.sizes = {sizes, rank}});
}

Item item_binary(Generator *g, ScalarOp op, Item a, Item b)
{
    Value value = graph_add(g->graph, OP_MAP, (Value[]){a.value, b.value}, 2, &(Attributes){.scalar = op});
    return (Item){value, a.bound, a.error};
}

Item item_spread(Generator *g, Item x, Type like)
{
    Sym ones[MAX_RANK];
    for (int axis = 0; axis < like.rank; axis++)
        ones[axis] = sym_const(1);
    return item_resize(g, OP_EXPAND, item_resize(g, OP_RESHAPE, x, ones, like.rank), like.sizes, like.rank);
}

static Item literal(Generator *g, Type type, Scalar value, double bound)
{
    Attributes at = {.dtype = type.dtype, .value = value};
    return item_spread(g, (Item){graph_add(g->graph, OP_LITERAL, NULL, 0, &at), bound}, type);
}

Item item_uniform(Generator *g, Type type, double value)
{
    return literal(g, type, scalar_cast((Scalar){.real = value}, HONE_F64, type.dtype), fabs(value));
}

Item item_clamp(Generator *g, Item x, double low, double high)
{
    if (low > -x.bound)
        x = item_binary(g, SCALAR_MAX, x, item_uniform(g, item_type(g, x), low));
    if (high < x.bound)
        x = item_binary(g, SCALAR_MIN, x, item_uniform(g, item_type(g, x), high));
    x.bound = fmax(fmin(x.bound, fmax(-low, high)), low);
    return x;
}

/* ---- New data ---- */

Item item_input(Generator *g, Type type)
{
    Attributes at = {.dtype = type.dtype, .sizes = {type.sizes, type.rank}};
    at.text = arena_printf(g->arena, "x%d", g->graph->inputs.count);
    return (Item){graph_add(g->graph, OP_INPUT, NULL, 0, &at), DICE_BOUND};
}

static Item new_weight(Generator *g, Type type)
{
    int64_t sizes[MAX_RANK];
    for (int axis = 0; axis < type.rank; axis++)
        sizes[axis] = sym_value(type.sizes[axis]);
    Weight *weight = NEW(g->arena, Weight);
    weight->tensor = dice_tensor(&g->dice, g->arena, type.dtype, type.rank, sizes, g->options.special);
    Attributes at = {.dtype = type.dtype, .sizes = {type.sizes, type.rank}, .weight = weight};
    at.text = arena_printf(g->arena, "w%d", g->graph->values.count);
    return (Item){graph_add(g->graph, OP_WEIGHT, NULL, 0, &at), DICE_BOUND};
}

/* It is expanded along some axes, and along any whose size it could not have. */
static Item new_item(Generator *g, Type type)
{
    if (one_in(g, 8))
        return literal(g, type, dice_scalar(&g->dice, type.dtype, g->options.special), DICE_BOUND);
    bool is_input = g->graph->open == g->graph->body && one_in(g, 2), broadcasts = one_in(g, 3);
    Sym sizes[MAX_RANK];
    for (int axis = 0; axis < type.rank; axis++) {
        Sym size = type.sizes[axis];
        bool possible = sym_is_const(size) || (is_input && sym_leaf(size).kind == LEAF_SIZE);
        sizes[axis] = possible && !(broadcasts && one_in(g, 2)) ? size : sym_const(1);
    }
    Type small = {type.dtype, type.rank, sizes};
    Item item = is_input ? item_input(g, small) : new_weight(g, small);
    return type_equal(small, type) ? item : item_resize(g, OP_EXPAND, item, type.sizes, type.rank);
}

/* ---- Operands ---- */

Item item_cast(Generator *g, Item x, DType dtype)
{
    Type type = item_type(g, x);
    bool from_float = dtype_is_float(type.dtype), to_float = dtype_is_float(dtype);
    if (type.dtype == dtype)
        return x;
    if (!to_float && x.error > 0)
        return new_item(g, (Type){dtype, type.rank, type.sizes});
    if (from_float && dtype == HONE_U8) /* a value out of range has no defined cast */
        x = item_clamp(g, x, 0, MODERATE);
    if (!from_float && to_float && type.dtype != HONE_BOOL)
        x = item_binary(g, SCALAR_REM, x, item_uniform(g, type, 5));
    x = item_view(g, OP_MAP, x, (Attributes){.scalar = SCALAR_CAST, .dtype = dtype});
    x.bound = from_float ? x.bound : 4;
    if (x.error > 0)
        x.error += epsilon(dtype) * x.bound;
    return x;
}

static Item take(Generator *g, Item *stocked)
{
    stocked->used = true;
    Item item = {stocked->value, stocked->bound, stocked->error};
    return dtype_is_float(item_type(g, item).dtype) ? item_clamp(g, item, -MODERATE, MODERATE) : item;
}

static Item *draw(Generator *g)
{
    int last = g->stock.count - 1;
    return &g->stock.items[roll(g, one_in(g, 4) ? 0 : MAX(0, last - 2), last)];
}

Item item_pick(Generator *g, bool exact)
{
    Item *item = draw(g);
    return exact && item->error > 0 ? new_item(g, item_type(g, *item)) : take(g, item);
}

Item item_of_type(Generator *g, Type type, bool exact)
{
    for (int i = one_in(g, 3) ? TRIES : 0; i < TRIES; i++) {
        Item *item = draw(g);
        if (type_same_sizes(item_type(g, *item), type) && !(exact && item->error > 0))
            return item_cast(g, take(g, item), type.dtype);
    }
    return new_item(g, type);
}

void item_keep(Generator *g, Item item)
{
    Type type = item_type(g, item);
    int64_t most = 1; /* counts 0 as 1, since a reduction can take that axis away */
    for (int axis = 0; axis < type.rank; axis++)
        most *= MAX(1, sym_bounds(type.sizes[axis]).high);
    if (!dtype_is_float(type.dtype))
        item.error = 0;
    if (type.rank <= MOST_RANK && most <= MOST_ELEMENTS && item.error <= MOST_ERROR)
        LIST_PUSH(g->arena, g->stock, item);
}
