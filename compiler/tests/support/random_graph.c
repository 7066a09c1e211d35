/* One step per primitive: each draws operands, adds its node and bounds the result's error. */
#include "support/random_graph.h"

#include <math.h>

#include "support/random_items.h"

enum { TAKES_NUMBER = TAKES_INTEGER | TAKES_FLOAT, MOST_OUTPUTS = 8 };

static void add_steps(Generator *g, int count);

static Type with_dtype(Type type, DType dtype)
{
    return (Type){dtype, type.rank, type.sizes};
}

static double largest(Sym size)
{
    return (double)sym_bounds(size).high;
}

/* An item of a type that `takes` allows, and most often of the type that it had. */
static Item pick_for(Generator *g, int takes, bool exact)
{
    Item x = item_pick(g, exact);
    return takes & scalar_kind(item_type(g, x).dtype) ? x : item_cast(g, x, random_dtype(g, takes));
}

/* ---- Maps ---- */

/* A function's last operand is clamped to [low, high], and any other to [-2, 2]. There `bound` limits
 * its magnitude and `slope` its derivatives. */
typedef struct {
    double low, high, bound, slope;
} Domain;

static const Domain DOMAINS[SCALAR_OP_COUNT] = {
    [SCALAR_DIV] = {0.5, 4, 4, 8},          [SCALAR_REM] = {0.5, 4, 4, 0},
    [SCALAR_POW] = {-2, 2, 4, 16},          [SCALAR_SQRT] = {0.25, 8, 3, 1},
    [SCALAR_EXP] = {-8, 2, 8, 8},           [SCALAR_EXPM1] = {-8, 2, 8, 8},
    [SCALAR_LOG] = {0.25, 8, 3, 4},         [SCALAR_LOG1P] = {-0.75, 8, 3, 4},
    [SCALAR_LOG2] = {0.25, 8, 3, 6},        [SCALAR_LOG10] = {0.25, 8, 1, 2},
    [SCALAR_SIN] = {-8, 8, 1, 1},           [SCALAR_COS] = {-8, 8, 1, 1},
    [SCALAR_TAN] = {-1, 1, 2, 4},           [SCALAR_ASIN] = {-0.875, 0.875, 2, 3},
    [SCALAR_ACOS] = {-0.875, 0.875, 3, 3},  [SCALAR_ATAN] = {-8, 8, 2, 1},
    [SCALAR_ATAN2] = {0.5, 4, 2, 2},        [SCALAR_SINH] = {-2, 2, 4, 4},
    [SCALAR_COSH] = {-2, 2, 4, 4},          [SCALAR_TANH] = {-8, 8, 1, 1},
    [SCALAR_ASINH] = {-8, 8, 3, 1},         [SCALAR_ACOSH] = {1.25, 8, 3, 2},
    [SCALAR_ATANH] = {-0.875, 0.875, 2, 5}, [SCALAR_ERF] = {-8, 8, 1, 2},
    [SCALAR_ERFC] = {-8, 8, 2, 2},
};

static bool is_discontinuous(ScalarOp op)
{
    return scalar_info(op)->compares || op == SCALAR_REM || (op >= SCALAR_FLOOR && op <= SCALAR_COPYSIGN);
}

/* Whether equal operands give equal results everywhere. */
static bool is_correctly_rounded(ScalarOp op)
{
    return op <= SCALAR_SQRT && op != SCALAR_POW && op != SCALAR_FMA;
}

static void fit_to_domain(Generator *g, ScalarOp op, Item *operands, int arity)
{
    const Domain *domain = &DOMAINS[op];
    Item *last = &operands[arity - 1];
    if (op == SCALAR_COPYSIGN) /* min and max may give either zero, and adding 0 gives +0 */
        *last = item_binary(g, SCALAR_ADD, *last, item_uniform(g, item_type(g, *last), 0));
    if (!domain->bound)
        return;
    *last = item_clamp(g, *last, domain->low, domain->high);
    if (arity == 2)
        operands[0] = item_clamp(g, operands[0], op == SCALAR_POW ? 0.5 : -2, 2);
}

static Item bound_map(ScalarOp op, DType dtype, const Item *operands)
{
    Item a = operands[0], b = operands[1], c = operands[2];
    Item result = {0, a.bound + b.bound + c.bound, a.error + b.error + c.error};
    if (DOMAINS[op].bound)
        result = (Item){0, DOMAINS[op].bound, DOMAINS[op].slope * result.error};
    else if (op == SCALAR_MUL || op == SCALAR_FMA)
        result = (Item){0, a.bound * b.bound + c.bound, a.error * b.bound + b.error * a.bound + c.error};
    else if (is_discontinuous(op))
        result.bound++;
    if (result.error > 0 || !is_correctly_rounded(op))
        result.error += (dtype_is_half(dtype) ? 1 : 8) * epsilon(dtype) * result.bound;
    return result;
}

static void step_map(Generator *g)
{
    ScalarOp op = (ScalarOp)roll(g, SCALAR_SELECT, one_in(g, 2) ? SCALAR_DIV : SCALAR_OP_COUNT - 1);
    if (op == SCALAR_COPYSIGN && g->options.special) /* it would show the sign of a NaN */
        op = SCALAR_MUL;
    const ScalarInfo *info = scalar_info(op);
    int last = info->arity - 1, lead = op == SCALAR_SELECT ? last : roll(g, 0, last);
    Item operands[MAX_ARITY] = {0};
    operands[lead] = pick_for(g, info->takes, is_discontinuous(op));
    Type type = item_type(g, operands[lead]);
    for (int i = 0; i <= last; i++)
        if (i != lead)
            operands[i] = item_of_type(g, op == SCALAR_SELECT && i == 0 ? with_dtype(type, HONE_BOOL) : type,
                                       is_discontinuous(op));
    if (dtype_is_float(type.dtype))
        fit_to_domain(g, op, operands, info->arity);
    Item result = bound_map(op, type.dtype, operands);
    Value values[MAX_ARITY] = {operands[0].value, operands[1].value, operands[2].value};
    result.value = graph_add(g->graph, OP_MAP, values, info->arity, &(Attributes){.scalar = op});
    item_keep(g, result);
}

static void step_cast(Generator *g)
{
    Item x = item_pick(g, false), cast = item_cast(g, x, random_dtype(g, TAKES_BOOL | TAKES_NUMBER));
    item_keep(g, one_in(g, 3) ? item_cast(g, cast, item_type(g, x).dtype) : cast);
}

/* Adds or multiplies by what is, or nearly is, the neutral element. */
static void step_neutral(Generator *g)
{
    static const double VALUES[] = {0.0, -0.0, 1};
    Item x = pick_for(g, TAKES_NUMBER, true);
    Item y = item_uniform(g, item_type(g, x), VALUES[roll(g, 0, COUNT_OF(VALUES) - 1)]);
    ScalarOp op = (ScalarOp)roll(g, SCALAR_ADD, SCALAR_MUL);
    Item result = one_in(g, 2) ? item_binary(g, op, x, y) : item_binary(g, op, y, x);
    item_keep(g, (Item){result.value, x.bound + 1});
}

/* ---- Reductions and products ---- */

/* A sum of terms that are each like `term`, in any order. */
static Item bound_sum(const Generator *g, Value value, Item term, double count)
{
    double bound = count * term.bound;
    double rounding = (2 + count / 4) * epsilon(graph_type(g->graph, value).dtype) * bound;
    return (Item){value, bound, count * term.error + rounding};
}

static Item bound_product(const Generator *g, Value value, Item a, Item b, double count)
{
    return bound_sum(g, value, (Item){0, a.bound * b.bound, a.error * b.bound + b.error * a.bound}, count);
}

static void step_reduce(Generator *g)
{
    Reducer reducer = one_in(g, 3) ? REDUCE_SUM : (Reducer)roll(g, 0, REDUCER_COUNT - 1);
    bool accumulates = reducer <= REDUCE_PROD, finds = reducer_info(reducer)->width == 2;
    Item x = pick_for(g, TAKES_NUMBER | (accumulates ? 0 : TAKES_BOOL), finds);
    if (accumulates)
        x = item_cast(g, x, dtype_arithmetic(item_type(g, x).dtype));
    Type type = item_type(g, x);
    if (reducer == REDUCE_PROD && dtype_is_float(type.dtype))
        x = item_clamp(g, x, -1, 1);

    Sym axes[MAX_RANK], terms = sym_const(1);
    int count = 0;
    for (int axis = 0; axis < type.rank; axis++) {
        if (one_in(g, 2)) {
            axes[count++] = sym_const(axis);
            terms = sym_mul(terms, type.sizes[axis]);
        }
    }
    Value operands[] = {x.value, finds ? item_of_type(g, with_dtype(type, HONE_I64), true).value : 0};
    Value value = graph_add(g->graph, OP_REDUCE, operands, 1 + finds,
                            &(Attributes){.reducer = reducer, .axes = {axes, count}});
    Item result = {value, x.bound, x.error};
    if (reducer == REDUCE_SUM)
        result = bound_sum(g, value, x, largest(terms));
    else if (reducer == REDUCE_PROD)
        result = (Item){value, 1, largest(terms) * (x.error + epsilon(type.dtype))};
    else if (sym_bounds(terms).low <= 0) /* the identity is infinite */
        result.bound = INFINITY;
    item_keep(g, result);
    if (finds)
        item_keep(g, (Item){value + 1});
}

/* A number item of a given rank: axes are merged, or ones of size 1 are put in. */
static Item pick_with_rank(Generator *g, int rank)
{
    Item x = pick_for(g, one_in(g, 4) ? TAKES_NUMBER : TAKES_FLOAT, false);
    Type type = item_type(g, x);
    Sym sizes[MAX_RANK];
    for (int axis = 0; axis < rank; axis++)
        sizes[axis] = sym_const(1);
    for (int axis = 0; axis < type.rank; axis++) {
        int target = MAX(0, axis + rank - type.rank);
        sizes[target] = sym_mul(sizes[target], type.sizes[axis]);
    }
    return type.rank == rank ? x : item_resize(g, OP_RESHAPE, x, sizes, rank);
}

static void step_contract(Generator *g)
{
    Item x = pick_with_rank(g, 3);
    Type type = item_type(g, x);
    bool is_left = !one_in(g, 3);
    Sym free = random_size(g), shared = type.sizes[is_left ? 2 : 1];
    Sym sizes[] = {type.sizes[0], is_left ? shared : free, is_left ? free : shared};
    Item y = item_of_type(g, (Type){type.dtype, 3, sizes}, false);
    Value operands[] = {is_left ? x.value : y.value, is_left ? y.value : x.value};
    item_keep(g,
              bound_product(g, graph_add(g->graph, OP_CONTRACT, operands, 2, NULL), x, y, largest(shared)));
}

/* How much padding a window needs to fit in an axis of any size that it may have. */
static int shortfall(Sym size, Sym window, Sym dilation)
{
    int64_t span = sym_value(dilation) * (sym_value(window) - 1) + 1;
    return (int)MAX(0, span - MAX(0, sym_bounds(size).low));
}

static void step_conv(Generator *g)
{
    int spatial = one_in(g, 2) ? 2 : roll(g, 1, 3);
    Item x = pick_with_rank(g, 2 + spatial);
    Type type = item_type(g, x);
    int channels = sym_is_const(type.sizes[1]) ? (int)sym_value(type.sizes[1]) : 0;
    int groups = channels && one_in(g, 2) ? roll(g, 1, channels) : 1;
    while (channels % groups)
        groups++;

    Sym sizes[MAX_RANK] = {sym_const((int64_t)groups * roll(g, 1, groups > 1 ? 2 : 9)),
                           sym_div(type.sizes[1], sym_const(groups))};
    Sym step[3], before[3], after[3], dilation[3];
    for (int i = 0; i < spatial; i++) {
        sizes[2 + i] = sym_const(roll(g, 1, 3));
        step[i] = sym_const(one_in(g, 2) ? 1 : roll(g, 1, 3));
        dilation[i] = sym_const(1 + one_in(g, 4));
        int missing = shortfall(type.sizes[2 + i], sizes[2 + i], dilation[i]), first = roll(g, 0, 2);
        before[i] = sym_const(first);
        after[i] = sym_const(MAX(missing - first, 0) + roll(g, 0, 1));
    }
    Item w = item_of_type(g, (Type){type.dtype, type.rank, sizes}, false);
    Attributes at = {.groups = groups,
                     .step = {step, spatial},
                     .before = {before, spatial},
                     .after = {after, spatial},
                     .dilation = {dilation, spatial}};
    Value value = graph_add(g->graph, OP_CONV, (Value[]){x.value, w.value}, 2, &at);
    item_keep(g, bound_product(g, value, x, w, largest(sym_product(sizes + 1, 1 + spatial))));
}

/* ---- Views ---- */

/* Splits sizes into factors, and merges neighbouring factors again at other places. */
static void step_reshape(Generator *g)
{
    Item x = item_pick(g, false);
    Type type = item_type(g, x);
    Sym sizes[MAX_RANK];
    int rank = 0;
    for (int axis = 0; axis < type.rank; axis++) {
        int factor = roll(g, 1, 4);
        Sym part = sym_const(sym_divisor(type.sizes[axis]) % factor ? 1 : factor);
        Sym parts[] = {sym_div(type.sizes[axis], part), part};
        for (int i = 0; i < COUNT_OF(parts); i++) {
            if (rank && !one_in(g, sym_is(parts[i], 1) ? 6 : 2))
                sizes[rank - 1] = sym_mul(sizes[rank - 1], parts[i]);
            else
                sizes[rank++] = parts[i];
        }
    }
    item_keep(g, item_resize(g, OP_RESHAPE, x, sizes, rank));
}

static void step_permute(Generator *g)
{
    Item x = item_pick(g, false);
    int rank = item_type(g, x).rank;
    Sym axes[MAX_RANK] = {0};
    for (int i = 0; i < rank; i++) {
        int other = roll(g, 0, i);
        axes[i] = axes[other];
        axes[other] = sym_const(i);
    }
    item_keep(g, item_view(g, OP_PERMUTE, x, (Attributes){.axes = {axes, rank}}));
}

static void step_expand(Generator *g)
{
    Item x = item_pick(g, false);
    Type type = item_type(g, x);
    Sym sizes[MAX_RANK];
    int rank = type.rank + one_in(g, 2), added = roll(g, 0, type.rank);
    for (int axis = 0, old = 0; axis < rank; axis++)
        sizes[axis] = rank > type.rank && axis == added ? sym_const(1) : type.sizes[old++];
    if (rank > type.rank)
        x = item_resize(g, OP_RESHAPE, x, sizes, rank);
    for (int axis = 0; axis < rank; axis++)
        if (sym_is(sizes[axis], 1) && !one_in(g, 3))
            sizes[axis] = random_size(g);
    item_keep(g, item_resize(g, OP_EXPAND, x, sizes, rank));
}

static void step_slice(Generator *g)
{
    Item x = item_pick(g, false);
    Type type = item_type(g, x);
    Sym start[MAX_RANK], step[MAX_RANK], sizes[MAX_RANK];
    for (int axis = 0; axis < type.rank; axis++) {
        Sym size = type.sizes[axis];
        bool whole = one_in(g, 2), backward = !whole && one_in(g, 3);
        int skipped = whole || largest(size) < 3 ? 0 : roll(g, 0, 2), stride = whole ? 1 : roll(g, 1, 3);
        start[axis] = backward ? sym_offset(size, -1 - skipped) : sym_const(skipped);
        step[axis] = sym_const(backward ? -stride : stride);
        sizes[axis] = sym_ceil_div(sym_max(sym_offset(size, -skipped), sym_const(0)), sym_const(stride));
    }
    Attributes at = {.start = {start, type.rank}, .step = {step, type.rank}, .sizes = {sizes, type.rank}};
    item_keep(g, item_view(g, OP_SLICE, x, at));
}

static Item pad(Generator *g, Item x, const Sym *before, const Sym *after)
{
    Type type = item_type(g, x);
    Attributes at = {.before = {before, type.rank},
                     .after = {after, type.rank},
                     .value = dice_scalar(&g->dice, type.dtype, g->options.special)};
    x.bound = fmax(x.bound, DICE_BOUND);
    return item_view(g, OP_PAD, x, at);
}

static void step_pad(Generator *g)
{
    Item x = item_pick(g, false);
    Sym before[MAX_RANK], after[MAX_RANK];
    for (int axis = 0; axis < item_type(g, x).rank; axis++) {
        int most = one_in(g, 2) ? 2 : 0;
        before[axis] = sym_const(roll(g, 0, most));
        after[axis] = sym_const(roll(g, 0, most));
    }
    item_keep(g, pad(g, x, before, after));
}

static void step_window(Generator *g)
{
    Item x = item_pick(g, false);
    Type type = item_type(g, x);
    Sym axes[2], sizes[2], step[2], dilation[2], before[MAX_RANK], after[MAX_RANK];
    int count = 0, padding = 0;
    for (int axis = 0; axis < type.rank; axis++) {
        before[axis] = after[axis] = sym_const(0);
        if (count == COUNT_OF(axes) || one_in(g, 2))
            continue;
        axes[count] = sym_const(axis);
        sizes[count] = sym_const(roll(g, 1, 3));
        step[count] = sym_const(roll(g, 1, 3));
        dilation[count] = sym_const(1 + one_in(g, 4));
        int missing = shortfall(type.sizes[axis], sizes[count], dilation[count]);
        after[axis] = sym_const(missing);
        padding += missing;
        count++;
    }
    Attributes at = {
        .axes = {axes, count}, .sizes = {sizes, count}, .step = {step, count}, .dilation = {dilation, count}};
    item_keep(g, item_view(g, OP_WINDOW, padding ? pad(g, x, before, after) : x, at));
}

/* ---- Moving data ---- */

/* Widens the bounds of `result` to cover `part`. */
static void cover(Item *result, Item part)
{
    result->bound = fmax(result->bound, part.bound);
    result->error = fmax(result->error, part.error);
}

static void step_concat(Generator *g)
{
    Item result = item_pick(g, false);
    if (!item_type(g, result).rank)
        result = item_resize(g, OP_RESHAPE, result, (Sym[]){sym_const(1)}, 1);
    Type type = item_type(g, result);
    Sym *sizes = COPY_ARRAY(g->arena, type.sizes, type.rank);
    Value parts[4] = {result.value};
    int axis = roll(g, 0, type.rank - 1), count = roll(g, 1, COUNT_OF(parts));
    for (int i = 1; i < count; i++) {
        sizes[axis] = one_in(g, 2) ? type.sizes[axis] : random_size(g);
        Item part = item_of_type(g, (Type){type.dtype, type.rank, sizes}, false);
        parts[i] = part.value;
        cover(&result, part);
    }
    result.value = graph_add(g->graph, OP_CONCAT, parts, count, &(Attributes){.axis = axis});
    item_keep(g, result);
}

static Item iota(Generator *g, Sym size)
{
    return (Item){graph_add(g->graph, OP_IOTA, NULL, 0, &(Attributes){.sizes = {&size, 1}})};
}

static Item size_item(Generator *g, Sym size)
{
    return (Item){graph_add(g->graph, OP_SIZE, NULL, 0, &(Attributes){.sizes = {&size, 1}})};
}

/* Mostly inside the axis, and sometimes anywhere at all. */
static Item random_index(Generator *g, Type type, Sym size)
{
    Item index = item_of_type(g, type, true);
    if (one_in(g, 8))
        return index;
    index = item_binary(g, SCALAR_REM, index, item_spread(g, size_item(g, size), type));
    return item_view(g, OP_MAP, index, (Attributes){.scalar = SCALAR_ABS});
}

/* Each element's position along one axis. */
static Item positions(Generator *g, Type type, int along)
{
    Sym sizes[MAX_RANK];
    for (int axis = 0; axis < type.rank; axis++)
        sizes[axis] = axis == along ? type.sizes[axis] : sym_const(1);
    Item column = item_resize(g, OP_RESHAPE, iota(g, type.sizes[along]), sizes, type.rank);
    return item_resize(g, OP_EXPAND, column, type.sizes, type.rank);
}

/* Axes are either indexed at random, or kept as they are. */
static void step_gather(Generator *g)
{
    Item x = item_pick(g, false);
    Type type = item_type(g, x);
    Sym sizes[MAX_RANK];
    bool kept[MAX_RANK];
    for (int axis = 0; axis < type.rank; axis++) {
        kept[axis] = one_in(g, 2);
        sizes[axis] = kept[axis] ? type.sizes[axis] : sym_const(roll(g, 1, 5));
    }
    Type index_type = {HONE_I64, type.rank, sizes};
    Value operands[1 + MAX_RANK] = {x.value};
    for (int axis = 0; axis < type.rank; axis++)
        operands[1 + axis] =
            (kept[axis] ? positions(g, index_type, axis) : random_index(g, index_type, type.sizes[axis]))
                .value;
    item_keep(g, (Item){graph_add(g->graph, OP_GATHER, operands, 1 + type.rank, NULL), x.bound, x.error});
}

static void step_source(Generator *g)
{
    Sym sizes[4];
    int rank = roll(g, 0, COUNT_OF(sizes));
    for (int axis = 0; axis < rank; axis++)
        sizes[axis] = random_size(g);
    if (one_in(g, 3))
        item_keep(g, rank ? iota(g, sizes[0]) : size_item(g, random_size(g)));
    else
        item_keep(g, item_of_type(g, (Type){random_dtype(g, TAKES_BOOL | TAKES_NUMBER), rank, sizes}, false));
}

/* ---- Control ---- */

static Item random_condition(Generator *g)
{
    return item_of_type(g, (Type){HONE_BOOL}, true);
}

static void step_assert(Generator *g)
{
    Item condition = random_condition(g);
    Item opposite = item_view(g, OP_MAP, condition, (Attributes){.scalar = SCALAR_NOT});
    Value operands[] = {item_binary(g, SCALAR_OR, condition, opposite).value,
                        item_of_type(g, (Type){HONE_I64}, true).value};
    graph_add(g->graph, OP_ASSERT, operands, 2, &(Attributes){.text = "a tautology failed at {}"});
}

/* The first region chooses the results' types, and a second one follows it. */
static const Region *random_region(Generator *g, Item *results, int count)
{
    int stocked = g->stock.count;
    graph_open_region(g->graph);
    add_steps(g, roll(g, 0, 3));
    Value values[2];
    for (int i = 0; i < count; i++) {
        Item item = results[i].value ? item_of_type(g, item_type(g, results[i]), false) : item_pick(g, false);
        values[i] = results[i].value = item.value;
        cover(&results[i], item);
    }
    g->stock.count = stocked;
    return graph_close_region(g->graph, values, count);
}

static void step_regions(Generator *g)
{
    bool branches = one_in(g, 2);
    Value condition = branches ? random_condition(g).value : 0;
    Item results[2] = {0};
    int count = 1 + one_in(g, 2);
    const Region *regions[MAX_REGIONS] = {random_region(g, results, count)};
    if (branches)
        regions[1] = random_region(g, results, count);
    Value first = graph_add_with_regions(g->graph, branches ? OP_COND : OP_CALL, &condition, branches,
                                         &(Attributes){.text = "part"}, regions);
    for (int i = 0; i < count; i++)
        item_keep(g, (Item){first + (Value)i, results[i].bound, results[i].error});
}

/* ---- Graphs and calls ---- */

static void add_steps(Generator *g, int count)
{
    enum { CONTROL_STEPS = 2 }; /* they come last */
    static void (*const STEPS[])(Generator *) = {
        step_map,     step_map,     step_map,     step_map,     step_map,    step_map,     step_map,
        step_map,     step_cast,    step_neutral, step_reduce,  step_reduce, step_conv,    step_contract,
        step_reshape, step_reshape, step_permute, step_permute, step_expand, step_slice,   step_pad,
        step_window,  step_concat,  step_gather,  step_source,  step_assert, step_regions,
    };
    for (int i = 0; i < count; i++)
        STEPS[roll(g, 0, COUNT_OF(STEPS) - 1 - (g->options.straight ? CONTROL_STEPS : 0))](g);
}

static void add_first_input(Generator *g)
{
    Sym sizes[4];
    int rank = 0;
    if (g->options.symbolic) {
        sizes[rank++] = sym_size(g->graph->pool, "n", (Interval){0, 6}, 3);
        sizes[rank++] = sym_size(g->graph->pool, "m", (Interval){1, 19}, 8);
    }
    for (int wanted = roll(g, 1, COUNT_OF(sizes)); rank < wanted; rank++)
        sizes[rank] = sym_const(roll(g, 1, rank == wanted - 1 ? 21 : 7));
    item_keep(g, item_input(g, (Type){random_dtype(g, TAKES_NUMBER), rank, sizes}));
}

RandomGraph random_graph(Arena *arena, RandomGraphOptions options)
{
    Graph *graph = graph_create(arena, sym_pool_create(arena));
    Generator g = {arena, graph, options, dice_seeded(options.seed)};
    add_first_input(&g);
    add_steps(&g, options.steps);

    double *tolerances = NEW_ARRAY(arena, double, MOST_OUTPUTS);
    for (int i = g.stock.count - 1, count = 0; i >= 0 && count < MOST_OUTPUTS; i--) {
        Item item = g.stock.items[i];
        if (count == 0 || !item.used || one_in(&g, 8)) {
            graph_add_output(graph, arena_printf(arena, "output_%d", count), item.value);
            tolerances[count++] = item.error;
        }
    }
    return (RandomGraph){options, graph, tolerances};
}

RandomCall random_call(Arena *arena, const RandomGraph *random, uint64_t seed)
{
    const Graph *graph = random->graph;
    Dice dice = dice_seeded(~seed);
    Syms symbols = sym_pool_sizes(graph->pool);
    int64_t *sizes = NEW_ARRAY(arena, int64_t, symbols.count);
    for (int i = 0; i < symbols.count; i++)
        sizes[i] = dice_between(&dice, (int)sym_bounds(symbols.items[i]).low, (int)largest(symbols.items[i]));

    Tensor *inputs = NEW_ARRAY(arena, Tensor, graph->inputs.count);
    for (int i = 0; i < graph->inputs.count; i++) {
        Type type = graph_type(graph, graph->inputs.items[i]);
        int64_t known[MAX_RANK];
        for (int axis = 0; axis < type.rank; axis++)
            known[axis] = sym_evaluate(type.sizes[axis], sizes);
        inputs[i] = dice_tensor(&dice, arena, type.dtype, type.rank, known, random->options.special);
    }
    return (RandomCall){sizes, inputs};
}

const Tensor *random_call_outputs(Arena *arena, const Graph *graph, RandomCall call)
{
    int count = graph->body->results.count;
    Binding *given = NEW_ARRAY(arena, Binding, graph->inputs.count),
            *wanted = NEW_ARRAY(arena, Binding, count);
    for (int i = 0; i < graph->inputs.count; i++)
        given[i] = (Binding){graph->inputs.items[i], call.inputs[i]};
    for (int i = 0; i < count; i++)
        wanted[i].value = graph->body->results.items[i];
    graph_interpret(
        arena, graph,
        &(Interpretation){call.sizes, given, graph->inputs.count, wanted, count, .effects = true});
    Tensor *outputs = NEW_ARRAY(arena, Tensor, count);
    for (int i = 0; i < count; i++)
        outputs[i] = wanted[i].tensor;
    return outputs;
}
