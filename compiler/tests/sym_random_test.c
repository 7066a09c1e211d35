/* Seeded random expressions, checked against plain integer arithmetic at sampled points. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "support/protect.h"
#include "sym/parse.h"

enum { SIZES = 3, AXES = 3, LEAVES = SIZES + AXES, POINTS = 48, STEPS = 24, ROUNDS = 1500 };

static const char *const LEAF_NAMES[LEAVES] = {"n", "m", "s", "i0", "i1", "i2"};

/* An expression, and the values that it ought to have. */
typedef struct {
    Sym sym;
    int64_t values[POINTS];
} Sample;

typedef struct {
    Arena *arena;
    unsigned seed;
    SymPool *pool;
    LIST(Sample) samples; /* the leaves come first */
    int point;            /* where leaf_value reads */
} Trial;

static int draw(Trial *trial, int count)
{
    return rand_r(&trial->seed) % count;
}

static Sample constant(int64_t value)
{
    Sample sample = {sym_const(value)};
    for (int p = 0; p < POINTS; p++)
        sample.values[p] = value;
    return sample;
}

typedef enum { ADD, SUB, MUL, DIV, MOD, LEAST, MOST, LESS, EQUAL, OPERATIONS } Operation;

static int64_t compute(Operation operation, int64_t a, int64_t b)
{
    int64_t quotient = b ? (int64_t)floor((double)a / (double)b) : 0;
    return (int64_t[]){a + b,     a - b,     a * b, quotient, b ? a - b * quotient : 0,
                       MIN(a, b), MAX(a, b), a < b, a == b}[operation];
}

static Sample apply(Operation operation, Sample a, Sample b)
{
    static Sym (*const FUNCTIONS[])(Sym, Sym) = {sym_add, sym_sub, sym_mul,  sym_div,  sym_mod,
                                                 sym_min, sym_max, sym_less, sym_equal};
    Sample result = {FUNCTIONS[operation](a.sym, b.sym)};
    for (int p = 0; p < POINTS; p++)
        result.values[p] = compute(operation, a.values[p], b.values[p]);
    return result;
}

static Sample small_constant(Trial *trial)
{
    static const int VALUES[] = {-4, -1, 0, 1, 2, 2, 3, 4, 4, 6, 8, 12, 16};
    return constant(VALUES[draw(trial, COUNT_OF(VALUES))]);
}

static Sample some_sample(Trial *trial)
{
    return trial->samples.items[draw(trial, trial->samples.count)];
}

static Sample some_divisor(Trial *trial)
{
    int kind = draw(trial, 8);
    Sample size = trial->samples.items[draw(trial, SIZES)];
    return kind < 4   ? small_constant(trial)
           : kind < 6 ? size
           : kind < 7 ? apply(MUL, size, small_constant(trial))
                      : some_sample(trial);
}

/* Only sizes that no extent uses may be 0, as the algebra assumes that extents are positive. */
static void add_leaves(Trial *trial)
{
    static const Interval RANGES[SIZES] = {{0, INT64_MAX}, {2, INT64_MAX}, {0, 6}};
    SymPool *pool = trial->pool = sym_pool_create(trial->arena);
    for (int i = 0; i < SIZES; i++) {
        Sample size = {sym_size(pool, LEAF_NAMES[i], RANGES[i], 4)};
        for (int p = 0; p < POINTS; p++)
            size.values[p] = i == 2 ? draw(trial, 7) : MAX(1, RANGES[i].low) + draw(trial, 6);
        LIST_PUSH(trial->arena, trial->samples, size);
    }
    for (int slot = 0; slot < AXES; slot++) {
        Sample extent = constant(2 << draw(trial, 4));
        if (draw(trial, 2))
            extent = apply(draw(trial, 2) ? MUL : ADD, trial->samples.items[draw(trial, 2)],
                           constant(1 + draw(trial, 4)));
        Sample axis = {sym_axis(pool, slot, extent.sym)};
        for (int p = 0; p < POINTS; p++)
            axis.values[p] = draw(trial, 3) ? draw(trial, (int)extent.values[p]) : extent.values[p] - 1;
        LIST_PUSH(trial->arena, trial->samples, axis);
    }
}

/* Favours the shapes of addresses, which are what the rules match. */
static Sample next_sample(Trial *trial)
{
    Sample x = some_sample(trial), d = some_divisor(trial), e = some_divisor(trial);
    switch (draw(trial, 6)) {
    case 0: return apply(ADD, apply(MUL, x, d), some_sample(trial));
    case 1: return apply(DIV, x, d);
    case 2: return apply(MOD, x, d);
    case 3: {
        Sample high = apply(DIV, x, d);
        return apply(ADD, apply(MUL, draw(trial, 3) ? apply(MOD, high, e) : high, d), apply(MOD, x, d));
    }
    default: return apply(draw(trial, OPERATIONS), x, draw(trial, 2) ? d : some_sample(trial));
    }
}

static Sym leaf_value(Sym leaf, void *data)
{
    const Trial *trial = data;
    Leaf info = sym_leaf(leaf);
    return sym_const(
        trial->samples.items[info.number + (info.kind == LEAF_AXIS ? SIZES : 0)].values[trial->point]);
}

static int64_t value_at(Trial *trial, Sym x, int point)
{
    trial->point = point;
    return sym_value(sym_rewrite(x, leaf_value, trial));
}

static Sym find_leaf(const char **cursor, void *data)
{
    const Trial *trial = data;
    for (int i = 0; i < LEAVES; i++)
        if (strncmp(*cursor, LEAF_NAMES[i], strlen(LEAF_NAMES[i])) == 0) {
            *cursor += strlen(LEAF_NAMES[i]);
            return trial->samples.items[i].sym;
        }
    return NULL;
}

/* Criterion's own assertions report each success to another process, which is slow. */
#define REQUIRE(condition, text) \
    if (!(condition))            \
    cr_assert_fail("%s fails for %s", #condition, text)

static void check(Trial *trial, const Sample *sample)
{
    Sym x = sample->sym;
    const char *text = sym_string(trial->arena, x), *cursor = text;
    Sym parsed = sym_parse(&cursor, find_leaf, trial);
    REQUIRE(parsed && !*cursor, text);
    REQUIRE(sym_axes(x) || parsed == x, text);

    Sample other = some_sample(trial);
    bool below = sym_proves_at_most(x, other.sym), above = sym_proves_at_most(other.sym, x);
    int slot = draw(trial, AXES);
    Sym stride = sym_stride(x, slot), by_slot[AXIS_SLOTS] = {0};
    by_slot[slot] = sym_const(0);
    Sym base = sym_substitute(x, by_slot);

    for (int p = 0; p < POINTS; p++) {
        const Sample *leaves = trial->samples.items;
        int64_t value = sample->values[p],
                sizes[SIZES] = {leaves[0].values[p], leaves[1].values[p], leaves[2].values[p]};
        REQUIRE(value_at(trial, x, p) == value, text);
        REQUIRE(parsed == x || value_at(trial, parsed, p) == value, text);
        REQUIRE(sym_axes(x) || sym_evaluate(x, sizes) == value, text);
        REQUIRE(sym_bounds(x).low <= value && value <= sym_bounds(x).high, text);
        REQUIRE(llabs(value) <= sym_magnitude(x), text);
        REQUIRE(value == 0 || value % sym_divisor(x) == 0, text);
        REQUIRE((!below || value <= other.values[p]) && (!above || value >= other.values[p]), text);
        REQUIRE(!stride || value == value_at(trial, base, p) +
                                        sym_evaluate(stride, sizes) * leaves[SIZES + slot].values[p],
                text);
    }
}

static bool is_modest(Trial *trial, const Sample *sample)
{
    for (int p = 0; p < POINTS; p++)
        if (llabs(sample->values[p]) > 5000)
            return false;
    return strlen(sym_string(trial->arena, sample->sym)) < 120;
}

ARENA_TEST(sym_random, agrees_with_integers)
{
    for (unsigned seed = 1; seed <= ROUNDS; seed++) {
        Trial trial = {arena_create(arena), seed};
        add_leaves(&trial);
        for (int step = 0; step < STEPS; step++) {
            Sample sample = next_sample(&trial);
            check(&trial, &sample);
            if (is_modest(&trial, &sample))
                LIST_PUSH(trial.arena, trial.samples, sample);
        }
        arena_destroy(trial.arena);
    }
}

enum { FACTORS = 6, VIEW_RANK = 4 };

/* Deals the factors out among the axes of a shape. */
static void deal_sizes(Trial *trial, const Sym factors[FACTORS], Sym sizes[VIEW_RANK])
{
    for (int i = 0; i < VIEW_RANK; i++)
        sizes[i] = sym_const(1);
    for (int i = 0; i < FACTORS; i++) {
        Sym *size = &sizes[draw(trial, VIEW_RANK)];
        *size = sym_mul(*size, factors[i]);
    }
}

ARENA_TEST(sym_random, reshaping_leaves_a_dense_address_as_it_was)
{
    for (unsigned seed = 1; seed <= ROUNDS; seed++) {
        Trial trial = {arena_create(arena), seed};
        add_leaves(&trial);
        SymPool *pool = trial.pool;
        Sym factors[FACTORS], sizes[VIEW_RANK], coordinates[VIEW_RANK];
        for (int i = 0; i < FACTORS; i++)
            factors[i] = seed % 2 && i < SIZES ? trial.samples.items[i].sym : sym_const(2 + draw(&trial, 6));
        deal_sizes(&trial, factors, sizes);
        for (int i = 0; i < VIEW_RANK; i++)
            coordinates[i] = sym_axis(pool, i, sizes[i]);
        Sym address = sym_flatten(coordinates, sizes, VIEW_RANK);
        deal_sizes(&trial, factors, sizes);
        sym_unflatten(address, sizes, VIEW_RANK, coordinates);
        Sym again = sym_flatten(coordinates, sizes, VIEW_RANK);
        cr_expect(again == address, "%s  became  %s", sym_string(arena, address), sym_string(arena, again));
        arena_destroy(trial.arena);
    }
}
