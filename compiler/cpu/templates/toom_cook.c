/* Building Toom-Cook algorithms, and printing their transforms.
 *
 * The two slots of a pair print their common parts twice, and the C compiler computes them once. */
#include "cpu/templates/toom_cook.h"

#include <math.h>

/* The positive points, by how many pairs there are. They lie near tan(k pi / points), which halves the
 * error of the textbook 1 and 2, and their products are exact. */
static const double PAIR_POINTS[][3] = {{0}, {1}, {0.625, 1.5}, {0.5, 1.25, 4}};

static int phase_taps(int taps, int step, int phase)
{
    return (taps - phase + step - 1) / step;
}

int toom_cook_most_outputs(int64_t taps, int64_t step)
{
    if (step > MOST_PHASES || taps > MOST_SLOTS)
        return 0;
    return MOST_POINTS + 1 - phase_taps((int)taps, (int)step, 0);
}

/* A short tile does without whole pairs, from the last, and then without infinity or else zero. */
static void add_phase(Algorithm *kept, Algorithm *spare, int phase, int taps, int outputs)
{
    int points = outputs + taps - 1, pairs = (points - 1) / 2, dropped = outputs - kept->outputs;
    for (int i = 0; i < points; i++) {
        Slot slot = {SLOT_POINT, phase};
        bool is_spare;
        if (taps == 1) {
            slot = (Slot){SLOT_DIRECT, phase, .output = i};
            is_spare = i >= kept->outputs;
        } else if (i < 2 * pairs) {
            slot.point = i % 2 ? -PAIR_POINTS[pairs][i / 2] : PAIR_POINTS[pairs][i / 2];
            is_spare = i / 2 >= pairs - dropped / 2;
        } else {
            slot.kind = i == 2 * pairs ? SLOT_POINT : SLOT_INFINITY;
            is_spare = dropped % 2 && i == points - 1;
        }
        Algorithm *home = is_spare ? spare : kept;
        home->slots[home->slot_count++] = slot;
    }
}

Algorithms toom_cook_create(int taps, int step, int outputs, int fewer_outputs)
{
    Algorithm kept = {taps, step, fewer_outputs}, spare = {0};
    for (int phase = 0; phase < MIN(step, taps); phase++)
        add_phase(&kept, &spare, phase, phase_taps(taps, step, phase), outputs);
    Algorithm full = kept;
    full.outputs = outputs;
    for (int i = 0; i < spare.slot_count; i++)
        full.slots[full.slot_count++] = spare.slots[i];
    return (Algorithms){full, kept};
}

int toom_cook_span(const Algorithm *algorithm)
{
    return (algorithm->outputs - 1) * algorithm->step + algorithm->taps;
}

static bool is_point_of(const Slot *slot, int phase)
{
    return slot->kind == SLOT_POINT && slot->phase == phase;
}

/* The denominator of a slot's Lagrange polynomial. */
static double divisor(const Algorithm *algorithm, int index)
{
    const Slot *slot = &algorithm->slots[index];
    double product = 1;
    for (int i = 0; slot->kind == SLOT_POINT && i < algorithm->slot_count; i++)
        if (i != index && is_point_of(&algorithm->slots[i], slot->phase))
            product *= slot->point - algorithm->slots[i].point;
    return product;
}

int toom_cook_only_tap(const Algorithm *algorithm, int slot)
{
    const Slot *it = &algorithm->slots[slot];
    if (it->kind == SLOT_INFINITY)
        return it->phase + (phase_taps(algorithm->taps, algorithm->step, it->phase) - 1) * algorithm->step;
    return it->point == 0 ? it->phase : -1;
}

double toom_cook_weight(const Algorithm *full, int slot, int tap)
{
    const Slot *it = &full->slots[slot];
    int only = toom_cook_only_tap(full, slot), power = tap / full->step;
    double share = only >= 0 ? tap == only : tap % full->step == it->phase ? pow(it->point, power) : 0;
    return share / divisor(full, slot);
}

/* ---- Printing ---- */

/* Source for sum + factor * term, where a NULL sum or term is zero. */
static const char *add_term(Arena *arena, const char *sum, double factor, const char *term)
{
    if (factor == 0 || !term)
        return sum;
    if (!sum)
        return factor == 1 ? term : arena_printf(arena, "(%#.9gf * %s)", factor, term);
    if (fabs(factor) == 1)
        return arena_printf(arena, "(%s %c %s)", sum, factor > 0 ? '+' : '-', term);
    return arena_printf(arena, "ADD_MULTIPLE(%s, %#.9gf, %s)", sum, factor, term);
}

static const char *input(Arena *arena, int index)
{
    return arena_printf(arena, "in[%d]", index);
}

static void print_assignment(Text *text, int index, const char *value)
{
    text_add(text, " \\\n        out[%d] = %s;", index, value);
}

/* The monic polynomial whose roots are the points of a slot's phase, but for its own and their opposite,
 * applied to the phase's inputs from the `shift`-th on. */
static const char *apply_other_points(Arena *arena, const Algorithm *algorithm, const Slot *slot, int shift)
{
    double coefficients[MOST_POINTS + 1] = {1}; /* from the highest power */
    int degree = 0;
    for (int i = 0; i < algorithm->slot_count; i++) {
        const Slot *other = &algorithm->slots[i];
        if (!is_point_of(other, slot->phase) ||
            (slot->kind == SLOT_POINT && fabs(other->point) == fabs(slot->point)))
            continue;
        for (int k = ++degree; k > 0; k--)
            coefficients[k] -= other->point * coefficients[k - 1];
    }
    const char *sum = NULL;
    for (int k = 0; k <= degree; k++)
        sum = add_term(arena, sum, coefficients[k],
                       input(arena, (degree - k + shift) * algorithm->step + slot->phase));
    return sum;
}

void toom_cook_print_input(Text *text, const Algorithm *algorithm, const Algorithm *full, bool scaled)
{
    Arena *arena = text->arena;
    for (int i = 0; i < algorithm->slot_count; i++) {
        const Slot *slot = &algorithm->slots[i];
        const char *value = slot->kind == SLOT_DIRECT
                                ? input(arena, slot->output * algorithm->step + slot->phase)
                                : apply_other_points(arena, algorithm, slot, 0);
        if (slot->point != 0)
            value = add_term(arena, apply_other_points(arena, algorithm, slot, 1), slot->point, value);
        double scale = (scaled ? divisor(full, i) : 1) / divisor(algorithm, i);
        print_assignment(text, i, add_term(arena, NULL, scale, value));
    }
}

void toom_cook_print_unscaled_weights(Text *text, const Algorithm *algorithm)
{
    Arena *arena = text->arena;
    for (int i = 0; i < algorithm->slot_count; i++) {
        const Slot *slot = &algorithm->slots[i];
        int only = toom_cook_only_tap(algorithm, i);
        const char *halves[2] = {NULL, NULL}; /* the even powers, and the odd ones over the point */
        for (int n = 0, tap = slot->phase; tap < algorithm->taps; n++, tap += algorithm->step)
            halves[n % 2] = add_term(arena, halves[n % 2], pow(slot->point, n - n % 2), input(arena, tap));
        /* A pair shares the product, which leaves fewer multiplications and constants than two fused ones. */
        const char *odd = add_term(arena, NULL, fabs(slot->point), halves[1]);
        print_assignment(text, i,
                         only >= 0 ? input(arena, only)
                                   : add_term(arena, halves[0], copysign(1, slot->point), odd));
    }
}

void toom_cook_print_output(Text *text, const Algorithm *algorithm)
{
    Arena *arena = text->arena;
    for (int output = 0; output < algorithm->outputs; output++) {
        const char *sum = NULL;
        for (int i = algorithm->slot_count - 1; i >= 0; i--) {
            const Slot *slot = &algorithm->slots[i];
            if (slot->point > 0) /* its opposite comes next */
                sum = add_term(arena, sum, pow(slot->point, output),
                               add_term(arena, input(arena, i), output % 2 ? -1 : 1, input(arena, i + 1)));
            else if (slot->point == 0)
                sum =
                    add_term(arena, sum,
                             output == (slot->kind == SLOT_INFINITY ? algorithm->outputs - 1 : slot->output),
                             input(arena, i));
        }
        print_assignment(text, output, sum);
    }
}
