/* The rules of floor division and modulo.
 *
 * Each rule gives both results, so that the two always have matching forms and can be recombined.
 * Each recurs on a smaller problem, and results are remembered. A digit of a number is always
 * written (x / a) % b, never (x % (a * b)) / a. */
#include "sym/node.h"

#include <stdlib.h>

static const Split NO_RULE = {NULL, NULL};

static bool applies(Split rule)
{
    return rule.quotient && rule.remainder;
}

/* The quotient is one constant. `context` is the whole dividend, of which `x` may be a part. */
static Split pin_quotient(Sym x, Sym d, Sym context)
{
    int64_t guesses[] = {0, -1};
    int count = COUNT_OF(guesses);
    if (sym_is_const(d) && sym_bounds(x).low != INT64_MIN) {
        guesses[0] = (int64_t)integer_floor_div(sym_bounds(x).low, sym_value(d));
        guesses[1] = guesses[0] + 1; /* an interval may be loose */
    }
    for (int i = 0; i < count; i++) {
        Split guess = {node_const(guesses[i]), poly_sub(x, poly_mul(node_const(guesses[i]), d))};
        if (prove_not_negative(poly_offset(poly_sub(d, guess.remainder), -1), context) &&
            prove_not_negative(guess.remainder, context))
            return guess;
    }
    return NO_RULE;
}

/* (a * d + r) / d is a + r / d. */
static Split take_multiples(Sym x, Sym d)
{
    Split whole = poly_split(x, d);
    if (sym_is(whole.quotient, 0))
        return NO_RULE;
    Split part = pin_quotient(whole.remainder, d, x);
    if (!applies(part))
        part = divide(whole.remainder, d);
    return (Split){poly_add(whole.quotient, part.quotient), part.remainder};
}

/* (y % (d * e)) / d is (y / d) % e, and (y % (d * e)) % d is y % d. */
static Split divide_modulo(Sym x, Sym d)
{
    Sym e = node_is(x, SYM_MOD) ? sym_exact_div(x->b, d) : NULL;
    if (!prove_positive(e, x))
        return NO_RULE;
    Split inner = divide(x->a, d);
    return (Split){divide(inner.quotient, e).remainder, inner.remainder};
}

/* With 0 <= r < g, (g * y + r) / (g * k) is y / k, and the remainder is g * (y % k) + r. */
static Split cancel(Sym x, Sym d, Sym g)
{
    Sym k = g && !sym_is(g, 1) && g != d ? sym_exact_div(d, g) : NULL;
    if (!k || !prove_positive(g, x))
        return NO_RULE;
    Split whole = poly_split(x, g);
    Split low = sym_is(whole.quotient, 0) ? NO_RULE : pin_quotient(whole.remainder, g, x);
    if (!applies(low))
        return NO_RULE;
    Split high = divide(poly_add(whole.quotient, low.quotient), k);
    return (Split){high.quotient, poly_add(poly_mul(g, high.remainder), low.remainder)};
}

/* The number that divides `d` and each term of `x` whose coefficient is at least `least`. */
static int64_t common_number(Sym x, Sym d, int64_t least)
{
    int64_t common = 0;
    for (int i = 0; i < term_count(d); i++)
        common = integer_gcd(common, term_at(d, i).coefficient);
    for (int i = 0; i < term_count(x); i++) {
        Term term = term_at(x, i);
        if (llabs(term.coefficient) >= least && !sym_is_const(term.monomial))
            common = integer_gcd(common, term.coefficient);
    }
    return common;
}

/* The factors of a monomial that also divide `d`. */
static Sym common_atoms(Sym monomial, Sym d)
{
    Sym common = sym_const(1);
    FACTOR_EACH (rest, monomial) {
        Sym larger = poly_mul(common, monomial_first(rest));
        if (sym_exact_div(d, larger))
            common = larger;
    }
    return common;
}

/* Looks for `cancel`'s factor among the terms, then among the extents, which may be sums. */
static Split cancel_any_factor(Sym x, Sym d)
{
    for (int i = 0; i < term_count(x); i++) {
        Term term = term_at(x, i);
        Sym number = sym_const(common_number(x, d, llabs(term.coefficient)));
        Split result = cancel(x, d, poly_mul(number, common_atoms(term.monomial, d)));
        if (applies(result))
            return result;
    }
    Syms extents = facts_extents(x);
    LIST_EACH (extent, extents) {
        Split result = cancel(x, d, *extent);
        if (applies(result))
            return result;
    }
    return NO_RULE;
}

/* Saving a division is not worth 64-bit indices. */
static bool is_cheaper(Sym dividend, Sym x)
{
    return dividend && !sym_is_const(dividend) && dividend->divisions < x->divisions &&
           (dividend->magnitude <= INT32_MAX || x->magnitude > INT32_MAX);
}

/* (y + z / a) / d is (a * y + z) / (a * d). In an index, a quotient of sizes is left as a size. */
static Split merge_quotients(Sym x, Sym d)
{
    for (int i = 0; i < term_count(x); i++) {
        Term term = term_at(x, i);
        Sym inner = term.monomial;
        if (term.coefficient != 1 || !node_is(inner, SYM_DIV) || (x->axes && !inner->axes) ||
            !prove_positive(inner->b, x))
            continue;
        Sym dividend = poly_add(poly_mul(poly_sub(x, inner), inner->b), inner->a);
        Sym divisor = poly_mul(inner->b, d);
        if (is_cheaper(dividend, x) && prove_positive(divisor, dividend))
            return (Split){divide(dividend, divisor).quotient, node_binary(SYM_MOD, x, d)};
    }
    return NO_RULE;
}

static Split apply_rules(Sym x, Sym d)
{
    static Split (*const RULES[])(Sym x, Sym d) = {take_multiples, divide_modulo, cancel_any_factor,
                                                   merge_quotients};
    Split result = pin_quotient(x, d, x);
    if (applies(result))
        return result;
    bool positive = prove_positive(d, x);
    for (int i = 0; positive && i < COUNT_OF(RULES); i++) {
        result = RULES[i](x, d);
        if (applies(result))
            return result;
    }
    return (Split){node_binary(SYM_DIV, x, d),
                   sym_exact_div(x, d) ? sym_const(0) : node_binary(SYM_MOD, x, d)};
}

Split divide(Sym x, Sym d)
{
    Sym zero = sym_const(0);
    if (!x || !d)
        return NO_RULE;
    if (x == zero || d == zero)
        return (Split){zero, zero};
    if (sym_is(d, 1))
        return (Split){x, zero};
    if (sym_is_const(x) && sym_is_const(d))
        return (Split){node_const(integer_floor_div(sym_value(x), sym_value(d))),
                       node_const(integer_floor_mod(sym_value(x), sym_value(d)))};
    if (sym_is_const(d) && sym_value(d) < 0) {
        Split mirrored = divide(poly_sub(zero, x), poly_sub(zero, d));
        return (Split){mirrored.quotient, poly_sub(zero, mirrored.remainder)};
    }
    SymPool *pool = (sym_is_const(x) ? d : x)->pool;
    Sym key[] = {x, d};
    void **known = map_place(&pool->divisions, key, sizeof key);
    if (!*known) {
        Split result = apply_rules(x, d);
        *known = COPY_ARRAY(pool->arena, &result, 1);
    }
    return *(Split *)*known;
}
