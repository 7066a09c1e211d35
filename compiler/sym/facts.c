/* What is known of an expression from its parts alone: bounds, divisors, strides and values. Nothing
 * here overflows: INT64_MIN and INT64_MAX are infinities, and a bound only ever moves outwards. */
#include "sym/node.h"

#include <assert.h>
#include <stdlib.h>

int64_t integer_gcd(int64_t a, int64_t b)
{
    return b ? integer_gcd(b, a % b) : llabs(a);
}

Wide integer_floor_div(Wide a, Wide b)
{
    return b ? a / b - (a % b != 0 && (a < 0) != (b < 0)) : 0;
}

Wide integer_floor_mod(Wide a, Wide b)
{
    return b ? a - b * integer_floor_div(a, b) : 0;
}

static int64_t saturate(Wide value)
{
    return value > INT64_MAX ? INT64_MAX : value < INT64_MIN ? INT64_MIN : (int64_t)value;
}

/* ---- Intervals ---- */

static bool is_infinite(int64_t bound)
{
    return bound == INT64_MIN || bound == INT64_MAX;
}

/* A lower bound that saturates upwards is still finite, and likewise an upper one. */
static Interval interval_of(int64_t low, int64_t high)
{
    return (Interval){MIN(low, INT64_MAX - 1), MAX(high, INT64_MIN + 1)};
}

static int64_t bound_add(int64_t a, int64_t b)
{
    return is_infinite(a) ? a : is_infinite(b) ? b : saturate((Wide)a + b);
}

static int64_t bound_mul(int64_t a, int64_t b)
{
    if (a && b && (is_infinite(a) || is_infinite(b)))
        return (a < 0) == (b < 0) ? INT64_MAX : INT64_MIN;
    return saturate((Wide)a * b);
}

/* For a positive `b`. */
static int64_t bound_div(int64_t a, int64_t b)
{
    return is_infinite(a) ? a : (int64_t)integer_floor_div(a, b);
}

/* For an operation whose extremes lie at the corners. */
static Interval interval_corners(int64_t (*apply)(int64_t, int64_t), Interval a, Interval b)
{
    int64_t corners[] = {apply(a.low, b.low), apply(a.low, b.high), apply(a.high, b.low),
                         apply(a.high, b.high)};
    Interval hull = {corners[0], corners[0]};
    for (int i = 1; i < COUNT_OF(corners); i++)
        hull = (Interval){MIN(hull.low, corners[i]), MAX(hull.high, corners[i])};
    return interval_of(hull.low, hull.high);
}

static int64_t interval_magnitude(Interval x)
{
    return MAX(bound_mul(x.low, -1), x.high);
}

static Interval interval_div(Interval a, Interval b)
{
    if (b.low < 0)
        return (Interval){bound_mul(interval_magnitude(a), -1), interval_magnitude(a)};
    Interval result = interval_corners(bound_div, a, (Interval){MAX(b.low, 1), MAX(b.high, 1)});
    return b.low > 0 ? result : (Interval){MIN(result.low, 0), MAX(result.high, 0)};
}

static Interval interval_mod(Interval a, Interval b)
{
    Interval result = {b.low < 0 ? bound_add(b.low, 1) : 0, b.high > 0 ? bound_add(b.high, -1) : 0};
    if (a.low >= 0)
        result.high = MIN(result.high, a.high);
    return result;
}

static Interval binary_bounds(SymKind kind, Interval a, Interval b)
{
    switch (kind) {
    case SYM_DIV: return interval_div(a, b);
    case SYM_MOD: return interval_mod(a, b);
    case SYM_MIN: return (Interval){MIN(a.low, b.low), MIN(a.high, b.high)};
    case SYM_MAX: return (Interval){MAX(a.low, b.low), MAX(a.high, b.high)};
    default: return interval_corners(bound_mul, a, b);
    }
}

/* ---- Deriving a node's facts ---- */

static void add_extent(struct SymNode *node, Sym extent)
{
    enum { MOST_EXTENTS = 16 }; /* forgetting the others only weakens proofs */
    int count = node->extents.count;
    for (int i = 0; i < count; i++)
        if (node->extents.items[i] == extent)
            return;
    if (count == MOST_EXTENTS)
        return;
    Sym *items = NEW_ARRAY(node->pool->arena, Sym, count + 1);
    for (int i = 0; i < count; i++)
        items[i] = node->extents.items[i];
    items[count] = extent;
    node->extents = (Syms){items, count + 1};
}

static void absorb(struct SymNode *node, Sym part)
{
    node->magnitude = MAX(node->magnitude, sym_magnitude(part));
    node->weight += sym_is_const(part) ? 1 : part->weight;
    if (sym_is_const(part))
        return;
    node->axes |= part->axes;
    if (!node->extents.count)
        node->extents = part->extents;
    LIST_EACH (extent, part->extents)
        add_extent(node, *extent);
    node->depth = MAX(node->depth, part->depth + 1);
    node->divisions += part->divisions;
    node->axis_divisions += part->axis_divisions;
}

/* Either factor alone divides a product too large to hold. */
static int64_t divisor_product(int64_t a, int64_t b)
{
    int64_t product;
    return __builtin_mul_overflow(a, b, &product) ? MAX(a, b) : product;
}

/* Covers every partial product, in any order. */
static int64_t term_magnitude(Term term)
{
    int64_t magnitude = llabs(term.coefficient);
    FACTOR_EACH (rest, term.monomial)
        magnitude = bound_mul(magnitude, MAX(1, interval_magnitude(monomial_first(rest)->bounds)));
    return magnitude;
}

static void derive_sum(struct SymNode *node)
{
    int64_t total = 0;
    for (int i = 0; i < node->term_count; i++) {
        Term term = node->terms[i];
        absorb(node, term.monomial);
        Interval part = interval_corners(bound_mul, sym_bounds(term.monomial),
                                         (Interval){term.coefficient, term.coefficient});
        node->bounds =
            interval_of(bound_add(node->bounds.low, part.low), bound_add(node->bounds.high, part.high));
        node->divisor =
            integer_gcd(node->divisor, divisor_product(llabs(term.coefficient), sym_divisor(term.monomial)));
        total = bound_add(total, term_magnitude(term));
    }
    node->magnitude = MAX(node->magnitude, total);
}

static void derive_binary(struct SymNode *node)
{
    absorb(node, node->a);
    absorb(node, node->b);
    node->bounds = binary_bounds(node->kind, sym_bounds(node->a), sym_bounds(node->b));
    node->degree = 1;
    node->divisor = node->kind == SYM_DIV ? 1 : integer_gcd(sym_divisor(node->a), sym_divisor(node->b));
    if (node->kind == SYM_PRODUCT) {
        node->degree += node->b->degree;
        node->divisor = divisor_product(node->a->divisor, node->b->divisor);
        node->magnitude = MAX(node->magnitude, term_magnitude((Term){1, node}));
    } else if (node->kind == SYM_DIV || node->kind == SYM_MOD) {
        node->divisions++;
        node->axis_divisions += node->axes != 0;
    }
}

void facts_derive(struct SymNode *node)
{
    if (node->kind == SYM_SUM)
        derive_sum(node);
    else
        derive_binary(node);
    if (node->kind != SYM_SUM)
        node->epoch = MAX(sym_epoch(node->a), sym_epoch(node->b));
    for (int i = 0; i < node->term_count; i++)
        node->epoch = MAX(node->epoch, sym_epoch(node->terms[i].monomial));
}

/* ---- Questions ---- */

Interval sym_bounds(Sym x)
{
    return sym_is_const(x) ? (Interval){sym_value(x), sym_value(x)} : x->bounds;
}

int64_t sym_magnitude(Sym x)
{
    return sym_is_const(x) ? llabs(sym_value(x)) : x->magnitude;
}

int64_t sym_divisor(Sym x)
{
    return sym_is_const(x) ? llabs(sym_value(x)) : x->divisor;
}

int sym_epoch(Sym x)
{
    return sym_is_const(x) ? 0 : x->epoch;
}

int syms_epoch(const Sym *items, int count)
{
    int epoch = 0;
    for (int i = 0; i < count; i++)
        epoch = MAX(epoch, sym_epoch(items[i]));
    return epoch;
}

AxisSet sym_axes(Sym x)
{
    return sym_is_const(x) ? 0 : x->axes;
}

Syms facts_extents(Sym x)
{
    return sym_is_const(x) ? (Syms){0} : x->extents;
}

int sym_division_count(Sym x)
{
    return sym_is_const(x) ? 0 : x->axis_divisions;
}

bool sym_mentions(Sym x, Sym leaf)
{
    if (x == leaf || sym_is_const(x) || sym_leaf(x).kind != LEAF_NONE)
        return x == leaf;
    if (x->kind != SYM_SUM)
        return sym_mentions(x->a, leaf) || sym_mentions(x->b, leaf);
    for (int i = 0; i < x->term_count; i++)
        if (sym_mentions(x->terms[i].monomial, leaf))
            return true;
    return false;
}

Sym sym_stride(Sym x, int slot)
{
    Sym stride = sym_const(0);
    for (int i = 0; i < term_count(x); i++) {
        Term term = term_at(x, i);
        if (!(sym_axes(term.monomial) & AXIS_BIT(slot)))
            continue;
        Sym rest = monomial_rest(term.monomial); /* axes sort first among the factors */
        Sym first = monomial_first(term.monomial);
        if (first->kind != SYM_AXIS || sym_axes(rest))
            return NULL;
        stride = poly_add(stride, poly_mul(rest, node_const(term.coefficient)));
    }
    return stride;
}

static int64_t evaluate_sum(Sym x, const int64_t *sizes)
{
    Wide total = 0;
    for (int i = 0; i < x->term_count; i++) {
        int64_t term = bound_mul(x->terms[i].coefficient, sym_evaluate(x->terms[i].monomial, sizes));
        if (is_infinite(term))
            return term;
        total += term;
    }
    return saturate(total);
}

int64_t sym_evaluate(Sym x, const int64_t *sizes)
{
    if (sym_is_const(x))
        return sym_value(x);
    if (x->kind == SYM_SUM)
        return evaluate_sum(x, sizes);
    if (x->kind == SYM_SIZE)
        return sizes ? sizes[x->number] : x->hint;
    assert(x->kind != SYM_AXIS && x->kind != SYM_OPAQUE);
    int64_t a = sym_evaluate(x->a, sizes), b = sym_evaluate(x->b, sizes);
    switch (x->kind) {
    case SYM_DIV: return b > 0 ? bound_div(a, b) : saturate(integer_floor_div(a, b));
    case SYM_MOD: return (int64_t)integer_floor_mod(a, b);
    case SYM_MIN: return MIN(a, b);
    case SYM_MAX: return MAX(a, b);
    default: return bound_mul(a, b);
    }
}

int64_t sym_hint(Sym x)
{
    return sym_evaluate(x, NULL);
}
