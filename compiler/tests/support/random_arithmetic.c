/* See random_arithmetic.h. */
#include "support/random_arithmetic.h"

#include <math.h>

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

void step_map(Generator *g)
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

void step_cast(Generator *g)
{
    Item x = item_pick(g, false), cast = item_cast(g, x, random_dtype(g, TAKES_ANY));
    item_keep(g, one_in(g, 3) ? item_cast(g, cast, item_type(g, x).dtype) : cast);
}

/* Adds or multiplies by what is, or nearly is, the neutral element. */
void step_neutral(Generator *g)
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

/* The bounds of a value whose elements each reduce up to `terms` of x's, or none if `may_be_empty`. */
static Item bound_reduction(Generator *g, Value value, Reducer reducer, Item x, Sym terms, bool may_be_empty)
{
    if (reducer == REDUCE_SUM)
        return bound_sum(g, value, x, largest(terms));
    if (reducer == REDUCE_PROD)
        return (Item){value, 1, largest(terms) * (x.error + epsilon(item_type(g, x).dtype))};
    return (Item){value, may_be_empty ? INFINITY : x.bound, x.error}; /* the identity is infinite */
}

void step_reduce(Generator *g)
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
    item_keep(g, bound_reduction(g, value, reducer, x, terms, sym_bounds(terms).low <= 0));
    if (finds)
        item_keep(g, (Item){value + 1});
}

/* Merges an item's axes into `rank` of them, some of which may have size 1. */
static Item with_rank(Generator *g, Item x, int rank)
{
    Type type = item_type(g, x);
    Sym sizes[] = {sym_const(1), sym_const(1), sym_const(1)};
    for (int axis = 0, place = 0; axis < type.rank; axis++) {
        place = MIN(place + (int)!one_in(g, axis ? 4 : 2), rank - 1);
        sizes[place] = sym_mul(sizes[place], type.sizes[axis]);
    }
    return item_resize(g, OP_RESHAPE, x, sizes, rank);
}

static Item pick_rows(Generator *g, Reducer reducer)
{
    Item x = with_rank(g, pick_for(g, TAKES_NUMBER, false), 3);
    x = item_cast(g, x, dtype_arithmetic(item_type(g, x).dtype));
    return reducer == REDUCE_PROD && dtype_is_float(item_type(g, x).dtype) ? item_clamp(g, x, -1, 1) : x;
}

void step_ordered(Generator *g)
{
    Attributes at = {.reducer = (Reducer)roll(g, REDUCE_SUM, REDUCE_MAX)};
    OpKind op = (OpKind)roll(g, OP_SCAN, OP_SORT);
    if (op == OP_SORT) {
        Item keys = with_rank(g, pick_for(g, TAKES_NUMBER, true), 2);
        item_keep(g, (Item){graph_add(g->graph, op, &keys.value, 1, NULL)});
        return;
    }
    Item x = pick_rows(g, at.reducer);
    Type type = item_type(g, x);
    Value operands[] = {x.value, x.value};
    Sym places = random_size(g);
    if (op == OP_SCATTER) {
        Type index = {HONE_I64, 2, type.sizes};
        operands[0] =
            item_binary(g, SCALAR_REM, item_of_type(g, index, true), item_uniform(g, index, 7)).value;
        at.sizes = (Syms){&places, 1};
    }
    Value value = graph_add(g->graph, op, operands, 1 + (op == OP_SCATTER), &at);
    item_keep(g, bound_reduction(g, value, at.reducer, x, type.sizes[1], op == OP_SCATTER));
}

/* A number item of a given rank: axes are merged, or ones of size 1 are put in. */
static Item pick_with_rank(Generator *g, int rank)
{
    Item x = pick_for(g, one_in(g, 4) ? TAKES_NUMBER : TAKES_FLOAT, false);
    Type type = item_type(g, x);
    Sym sizes[MAX_RANK];
    for (int axis = 0; axis < MAX_RANK; axis++)
        sizes[axis] = sym_const(1);
    for (int axis = 0; axis < type.rank; axis++) {
        int target = MAX(0, axis + rank - type.rank);
        sizes[target] = sym_mul(sizes[target], type.sizes[axis]);
    }
    return type.rank == rank ? x : item_resize(g, OP_RESHAPE, x, sizes, rank);
}

void step_contract(Generator *g)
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

void step_conv(Generator *g)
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
