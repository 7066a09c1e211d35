/* Sums, products and long division of polynomials whose variables are atoms. */
#include "sym/node.h"

#include <string.h>

/* A sum being built; its terms stay in canonical order. */
typedef struct {
    int count;
    bool overflowed;
    Term terms[SYM_MAX_TERMS];
} Sum;

/* The terms are left uninitialized, as clearing them would cost more than most sums do. */
static void sum_start(Sum *sum)
{
    sum->count = 0;
    sum->overflowed = false;
}

static void sum_add(Sum *sum, Wide coefficient, Sym monomial)
{
    int at = sum->count;
    while (monomial && at > 0 && node_compare(sum->terms[at - 1].monomial, monomial) >= 0)
        at--;
    Term *place = &sum->terms[at];
    bool present = at < sum->count && place->monomial == monomial;
    coefficient += present ? place->coefficient : 0;
    if (!monomial || !node_const(coefficient) || (!present && sum->count == SYM_MAX_TERMS)) {
        sum->overflowed = true;
        return;
    }
    int kept = coefficient != 0;
    memmove(place + kept, place + present, (size_t)(sum->count - at - present) * sizeof *place);
    sum->count += kept - present;
    if (kept)
        *place = (Term){(int64_t)coefficient, monomial};
}

static Sym sum_finish(const Sum *sum)
{
    return sum->overflowed ? NULL : node_sum(sum->terms, sum->count);
}

static Sym monomial_mul(Sym a, Sym b)
{
    if (!a || !b)
        return NULL;
    if (sym_is_const(a) || sym_is_const(b))
        return sym_is_const(a) ? b : a;
    if (node_compare(monomial_first(a), monomial_first(b)) > 0)
        return monomial_mul(b, a);
    return node_binary(SYM_PRODUCT, monomial_first(a), monomial_mul(monomial_rest(a), b));
}

/* NULL unless every factor of `b` is one of `a`. */
static Sym monomial_div(Sym a, Sym b)
{
    if (sym_is_const(b))
        return a;
    if (sym_is_const(a))
        return NULL;
    if (monomial_first(a) == monomial_first(b))
        return monomial_div(monomial_rest(a), monomial_rest(b));
    return monomial_mul(monomial_first(a), monomial_div(monomial_rest(a), b));
}

static void sum_add_multiple(Sum *sum, Sym x, Term factor)
{
    for (int i = 0; i < term_count(x) && !sum->overflowed; i++) {
        Term term = term_at(x, i);
        sum_add(sum, (Wide)term.coefficient * factor.coefficient,
                monomial_mul(term.monomial, factor.monomial));
    }
}

static Sym add_scaled(Sym a, Sym b, int scale)
{
    if (!a || !b)
        return NULL;
    if (sym_is_const(a) && sym_is_const(b))
        return node_const(sym_value(a) + scale * sym_value(b));
    if (sym_is(b, 0))
        return a;
    Sum sum;
    sum_start(&sum);
    sum_add_multiple(&sum, a, (Term){1, sym_const(1)});
    sum_add_multiple(&sum, b, (Term){scale, sym_const(1)});
    return sum_finish(&sum);
}

Sym poly_add(Sym a, Sym b)
{
    return add_scaled(a, b, 1);
}

Sym poly_sub(Sym a, Sym b)
{
    return add_scaled(a, b, -1);
}

Sym poly_offset(Sym a, int64_t b)
{
    return add_scaled(a, node_const(b), 1);
}

Sym poly_mul(Sym a, Sym b)
{
    if (!a || !b)
        return NULL;
    if (sym_is_const(a) && sym_is_const(b))
        return node_const((Wide)sym_value(a) * sym_value(b));
    if (sym_is(a, 1) || sym_is(b, 1))
        return sym_is(a, 1) ? b : a;
    Sum sum;
    sum_start(&sum);
    for (int i = 0; i < term_count(b); i++)
        sum_add_multiple(&sum, a, term_at(b, i));
    return sum_finish(&sum);
}

Split poly_split(Sym x, Sym d)
{
    Split nothing = {sym_const(0), x};
    if (!x || !d || sym_is(d, 0))
        return nothing;
    Sum quotient, rest;
    sum_start(&quotient);
    sum_start(&rest);
    sum_add_multiple(&rest, x, (Term){1, sym_const(1)});
    Term lead = term_at(d, 0);
    /* Each step cancels the term at `i`, and changes only those after it. */
    for (int i = 0; i < rest.count && !rest.overflowed && !quotient.overflowed;) {
        Term term = rest.terms[i];
        bool divides = term.coefficient % lead.coefficient == 0 || sym_is_const(term.monomial);
        Term step = {(int64_t)integer_floor_div(term.coefficient, lead.coefficient),
                     divides ? monomial_div(term.monomial, lead.monomial) : NULL};
        if (step.monomial && step.coefficient) {
            sum_add(&quotient, step.coefficient, step.monomial);
            sum_add_multiple(&rest, d, (Term){-step.coefficient, step.monomial});
        } else {
            i++;
        }
    }
    Split split = {sum_finish(&quotient), sum_finish(&rest)};
    return split.quotient && split.remainder ? split : nothing;
}

Sym sym_exact_div(Sym a, Sym b)
{
    Split split = poly_split(a, b);
    return sym_is(split.remainder, 0) && !sym_is(b, 0) ? split.quotient : NULL;
}
