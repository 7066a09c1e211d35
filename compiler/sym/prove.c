/* Proofs that an expression is not negative, by eliminating one atom at a time.
 *
 * The goal is written as factor * atom + rest. Once the factor's sign is proved, the atom is replaced
 * by its bound on the side that hurts. Bounds are expressions, so `axis < extent` holds for symbolic
 * extents. A proof has a fixed number of steps, after which the answer is "unknown". */
#include "sym/node.h"

enum { PROOF_STEPS = 400 };

typedef struct {
    Sym sources[2]; /* the extents of their axes are positive */
    int steps;
} Proof;

/* factor * atom + rest >= 0. */
typedef struct {
    Sym factor, atom, rest;
    bool rising; /* the factor is not negative; otherwise it is not positive */
} Goal;

static bool holds(Proof *proof, Sym x);

static bool is_multiple(Sym extent, Sym x)
{
    return sym_exact_div(extent, x);
}

static bool is_at_most_one_above(Sym extent, Sym x)
{
    Sym gap = poly_sub(extent, x);
    return sym_is_const(gap) && sym_value(gap) <= 1;
}

static bool some_extent(const Proof *proof, bool (*relation)(Sym extent, Sym x), Sym x)
{
    for (int i = 0; i < COUNT_OF(proof->sources) && !sym_axes(x); i++) {
        Syms extents = facts_extents(proof->sources[i]);
        LIST_EACH (extent, extents)
            if (relation(*extent, x))
                return true;
    }
    return false;
}

/* A factor of a positive extent is not zero. */
static bool is_positive(Proof *proof, Sym x)
{
    if (sym_bounds(x).low > 0)
        return true;
    return some_extent(proof, is_multiple, x) ? holds(proof, x) : holds(proof, poly_offset(x, -1));
}

static bool holds_at(Proof *proof, Goal goal, Sym bound)
{
    return holds(proof, poly_add(poly_mul(goal.factor, bound), goal.rest));
}

static bool holds_at_interval(Proof *proof, Goal goal)
{
    int64_t bound = goal.rising ? goal.atom->bounds.low : goal.atom->bounds.high;
    if (goal.rising && bound == 0 && some_extent(proof, is_multiple, goal.atom))
        bound = 1;
    return holds_at(proof, goal, node_const(bound));
}

/* With d > 0, a - d < d * (a / d) <= a; and an integer x is not negative if d * x > -d. */
static bool holds_undivided(Proof *proof, Goal goal)
{
    Sym a = goal.atom->a, d = goal.atom->b, slack = poly_offset(d, -1);
    goal.rest = poly_add(poly_mul(goal.rest, d), slack);
    return holds_at(proof, goal, goal.rising ? poly_sub(a, slack) : a);
}

/* Dividing the goal by its factor first keeps the fact that a quotient is whole. */
static bool holds_for_quotient(Proof *proof, Goal goal)
{
    Sym sign = sym_const(goal.rising ? 1 : -1);
    Split split = poly_split(goal.rest, poly_mul(goal.factor, sign));
    if (sign != goal.factor && holds(proof, split.remainder) &&
        holds_undivided(proof, (Goal){sign, goal.atom, split.quotient, goal.rising}))
        return true;
    return holds_undivided(proof, goal);
}

static bool holds_for_modulo(Proof *proof, Goal goal)
{
    Sym a = goal.atom->a, d = goal.atom->b;
    if (goal.rising)
        return goal.atom->bounds.low < 0 && holds_at(proof, goal, sym_const(0));
    return (!sym_is_const(d) && holds_at(proof, goal, poly_offset(d, -1))) ||
           (holds(proof, a) && holds_at(proof, goal, a));
}

static bool holds_without_atom(Proof *proof, Goal goal)
{
    Sym atom = goal.atom;
    if (atom->kind == SYM_AXIS)
        return holds_at(proof, goal, goal.rising ? sym_const(0) : poly_offset(atom->a, -1));
    if (holds_at_interval(proof, goal))
        return true;
    switch (atom->kind) {
    case SYM_DIV: return is_positive(proof, atom->b) && holds_for_quotient(proof, goal);
    case SYM_MOD: return is_positive(proof, atom->b) && holds_for_modulo(proof, goal);
    case SYM_MIN:
    case SYM_MAX:
        if (goal.rising == (atom->kind == SYM_MIN))
            return holds_at(proof, goal, atom->a) && holds_at(proof, goal, atom->b);
        return holds_at(proof, goal, atom->a) || holds_at(proof, goal, atom->b);
    default: return false;
    }
}

/* The axes that occur inside other atoms. */
static AxisSet enclosed_axes(Sym x)
{
    AxisSet enclosed = 0;
    for (int i = 0; i < term_count(x); i++)
        FACTOR_EACH (rest, term_at(x, i).monomial)
            enclosed |= monomial_first(rest)->kind == SYM_AXIS ? 0 : monomial_first(rest)->axes;
    return enclosed;
}

/* An axis that stands alone goes first, as nothing is lost by bounding it. Any other atom goes before
 * those that its bounds may bring in: axes before sizes, and outer before inner. */
static int urgency(Sym atom, AxisSet enclosed)
{
    int tier = !atom->axes ? 0 : atom->axes & enclosed ? 1 : 2;
    return tier * SYM_MAX_DEPTH + atom->depth;
}

static Sym most_urgent_atom(Sym x)
{
    AxisSet enclosed = enclosed_axes(x);
    Sym best = monomial_first(term_at(x, 0).monomial);
    for (int i = 0; i < term_count(x); i++)
        FACTOR_EACH (rest, term_at(x, i).monomial)
            if (urgency(monomial_first(rest), enclosed) > urgency(best, enclosed))
                best = monomial_first(rest);
    return best;
}

/* Whether x is linear in axes of constant extent, so that its interval is exact. */
static bool has_exact_bounds(Sym x)
{
    for (int i = 0; i < term_count(x); i++) {
        Sym monomial = term_at(x, i).monomial;
        if (!sym_is_const(monomial) && !(monomial->kind == SYM_AXIS && sym_is_const(monomial->a)))
            return false;
    }
    return true;
}

static bool holds(Proof *proof, Sym x)
{
    if (!x)
        return false;
    Interval bounds = sym_bounds(x);
    if (bounds.low >= 0)
        return true;
    if (bounds.high < 0 || has_exact_bounds(x) || --proof->steps < 0)
        return false;
    if (some_extent(proof, is_at_most_one_above, x))
        return true;
    Sym atom = most_urgent_atom(x);
    Split split = poly_split(x, atom);
    Goal goal = {split.quotient, atom, split.remainder, holds(proof, split.quotient)};
    return (goal.rising || holds(proof, poly_sub(sym_const(0), goal.factor))) &&
           holds_without_atom(proof, goal);
}

bool prove_not_negative(Sym x, Sym context)
{
    return holds(&(Proof){{x, context}, PROOF_STEPS}, x);
}

bool prove_positive(Sym x, Sym context)
{
    return x && is_positive(&(Proof){{x, context}, PROOF_STEPS}, x);
}

bool sym_proves_at_most(Sym a, Sym b)
{
    if (a == b || (sym_bounds(a).high <= sym_bounds(b).low))
        return true;
    return holds(&(Proof){{a, b}, PROOF_STEPS}, poly_sub(b, a));
}
