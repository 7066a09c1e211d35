/* Making, interning and ordering expressions. A handle with its low bit set holds a constant. */
#include "sym/node.h"

#include <assert.h>
#include <inttypes.h>

SymPool *sym_pool_create(Arena *arena)
{
    SymPool *pool = NEW(arena, SymPool);
    *pool = (SymPool){arena, {arena}, {arena}};
    return pool;
}

Sym node_const(Wide value)
{
    if (value >= SYM_LIMIT || value <= -SYM_LIMIT)
        return NULL;
    return (Sym)((uintptr_t)value << 1 | 1); /* NOLINT(performance-no-int-to-ptr): a tagged handle */
}

Sym sym_const(int64_t value)
{
    Sym constant = node_const(value);
    if (!constant)
        fail("the integer %" PRId64 " is too large for a size or an index", value);
    return constant;
}

bool sym_is_const(Sym x)
{
    return (uintptr_t)x & 1;
}

int64_t sym_value(Sym constant)
{
    assert(sym_is_const(constant));
    return (intptr_t)constant >> 1;
}

bool sym_is(Sym x, int64_t value)
{
    return sym_is_const(x) && sym_value(x) == value;
}

bool node_is(Sym x, SymKind kind)
{
    return x && !sym_is_const(x) && x->kind == kind;
}

/* ---- Leaves ---- */

static Sym leaf_create(struct SymNode leaf)
{
    bool bounded = leaf.bounds.low != INT64_MIN;
    leaf.magnitude = bounded ? MAX(-leaf.bounds.low, leaf.bounds.high) : INT64_MAX;
    leaf.divisor = leaf.weight = leaf.depth = leaf.degree = 1;
    struct SymNode *node = COPY_ARRAY(leaf.pool->arena, &leaf, 1);
    if (node->kind == SYM_AXIS && !sym_is_const(node->a))
        node->extents = (Syms){&node->a, 1};
    return node;
}

static Sym leaf_intern(struct SymNode leaf)
{
    uint64_t key[] = {leaf.kind, (uintptr_t)leaf.a, (uintptr_t)leaf.payload, leaf.number, leaf.axes};
    void **place = map_place(&leaf.pool->nodes, key, sizeof key);
    if (!*place)
        *place = (void *)leaf_create(leaf);
    return *place;
}

static Sym size_create(SymPool *pool, const char *name, Interval range, int64_t hint, int epoch)
{
    Sym size = leaf_create((struct SymNode){SYM_SIZE, pool, .number = pool->sizes.count,
                                            .name = arena_printf(pool->arena, "%s", name), .hint = hint,
                                            .bounds = range, .epoch = epoch});
    LIST_PUSH(pool->arena, pool->sizes, size);
    return size;
}

Sym sym_size(SymPool *pool, const char *name, Interval range, int64_t hint)
{
    return size_create(pool, name, range, hint, 0);
}

Sym sym_data_size(SymPool *pool, const char *name, Interval range, int64_t hint)
{
    return size_create(pool, name, range, hint, ++pool->epochs);
}

Syms sym_pool_sizes(const SymPool *pool)
{
    return (Syms){pool->sizes.items, pool->sizes.count};
}

Sym sym_axis(SymPool *pool, int slot, Sym extent)
{
    assert(slot >= 0 && slot < AXIS_SLOTS);
    if (sym_is(extent, 1))
        return sym_const(0);
    int64_t most = sym_bounds(extent).high;
    Interval range = {0, most == INT64_MAX ? most : MAX(most, 1) - 1};
    return leaf_intern(
        (struct SymNode){SYM_AXIS, pool, extent, .number = slot, .bounds = range, .axes = AXIS_BIT(slot)});
}

Sym sym_opaque(SymPool *pool, const void *payload, int order, AxisSet axes)
{
    return leaf_intern((struct SymNode){SYM_OPAQUE, pool, .number = order, .payload = payload,
                                        .bounds = {INT64_MIN, INT64_MAX}, .axes = axes});
}

Leaf sym_leaf(Sym x)
{
    if (node_is(x, SYM_SIZE))
        return (Leaf){LEAF_SIZE, x->number, .name = x->name};
    if (node_is(x, SYM_AXIS))
        return (Leaf){LEAF_AXIS, x->number, .extent = x->a};
    if (node_is(x, SYM_OPAQUE))
        return (Leaf){LEAF_OPAQUE, x->number, .payload = x->payload};
    return (Leaf){LEAF_NONE};
}

/* ---- Compound expressions ---- */

/* Keys of leaves, of binary nodes and of sums cannot collide, for their lengths differ. */
static Sym intern(struct SymNode *node, const void *key, size_t length)
{
    void **place = map_place(&node->pool->nodes, key, length);
    if (*place)
        return *place;
    facts_derive(node);
    if (node->weight > SYM_MAX_WEIGHT || node->depth > SYM_MAX_DEPTH)
        return NULL;
    if (node->terms)
        node->terms = COPY_ARRAY(node->pool->arena, node->terms, node->term_count);
    return *place = COPY_ARRAY(node->pool->arena, node, 1);
}

Sym node_binary(SymKind kind, Sym a, Sym b)
{
    if (!a || !b)
        return NULL;
    uint64_t key[] = {kind, (uintptr_t)a, (uintptr_t)b};
    return intern(&(struct SymNode){kind, (sym_is_const(a) ? b : a)->pool, a, b}, key, sizeof key);
}

Sym node_sum(const Term *terms, int count)
{
    if (count == 0)
        return sym_const(0);
    if (sym_is_const(terms[0].monomial))
        return node_const(terms[0].coefficient);
    if (count == 1 && terms[0].coefficient == 1)
        return terms[0].monomial;
    struct SymNode sum = {SYM_SUM, terms[0].monomial->pool, .terms = terms, .term_count = count};
    return intern(&sum, terms, (size_t)count * sizeof *terms);
}

int term_count(Sym x)
{
    return node_is(x, SYM_SUM) ? x->term_count : !sym_is(x, 0);
}

Term term_at(Sym x, int index)
{
    if (sym_is_const(x))
        return (Term){sym_value(x), sym_const(1)};
    return x->kind == SYM_SUM ? x->terms[index] : (Term){1, x};
}

Sym monomial_first(Sym monomial)
{
    return monomial->kind == SYM_PRODUCT ? monomial->a : monomial;
}

Sym monomial_rest(Sym monomial)
{
    return monomial->kind == SYM_PRODUCT ? monomial->b : sym_const(1);
}

/* ---- Order ---- */

static int compare_integers(Wide a, Wide b)
{
    return (a > b) - (a < b);
}

static int compare_sums(Sym a, Sym b)
{
    int order = compare_integers(a->term_count, b->term_count);
    for (int i = 0; !order && i < a->term_count; i++) {
        order = node_compare(a->terms[i].monomial, b->terms[i].monomial);
        order = order ? order : compare_integers(a->terms[i].coefficient, b->terms[i].coefficient);
    }
    return order;
}

/* On monomials this is the graded lexicographic order, which multiplication preserves. Equal parts
 * are equal handles, so it descends one path only. */
int node_compare(Sym a, Sym b)
{
    if (a == b)
        return 0;
    if (sym_is_const(a))
        return sym_is_const(b) ? compare_integers(sym_value(a), sym_value(b)) : 1;
    if (sym_is_const(b))
        return -1;
    if (a->degree != b->degree)
        return compare_integers(b->degree, a->degree);
    if (a->kind != b->kind)
        return compare_integers(a->kind, b->kind);
    if (a->number != b->number)
        return compare_integers(a->number, b->number);
    assert(a->pool == b->pool);
    if (a->kind == SYM_OPAQUE && a->axes != b->axes)
        return compare_integers(a->axes, b->axes);
    if (a->kind == SYM_OPAQUE) /* only if two payloads were given one order */
        return compare_integers((uintptr_t)a->payload, (uintptr_t)b->payload);
    if (a->kind == SYM_SUM)
        return compare_sums(a, b);
    return a->a != b->a ? node_compare(a->a, b->a) : node_compare(a->b, b->b);
}
