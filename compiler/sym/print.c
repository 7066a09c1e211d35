/* Expressions as Python or as C. The outermost level has no parentheses. */
#include "sym/node.h"

#include <inttypes.h>
#include <stdlib.h>

static void print_number(Text *text, int64_t value, const SymStyle *style)
{
    text_add(text, "%" PRId64 "%s", value, style->source && llabs(value) > INT32_MAX ? "LL" : "");
}

static void print_leaf(Text *text, Sym leaf, const SymStyle *style)
{
    if (style->leaf)
        style->leaf(text, leaf, style->data);
    else if (leaf->kind == SYM_SIZE)
        text_add(text, "%s", leaf->name);
    else
        text_add(text, "%s%d", leaf->kind == SYM_AXIS ? "i" : "opaque", leaf->number);
}

/* The function that computes an atom; NULL for Python's operators. */
static const char *function_name(Sym atom, const SymStyle *style)
{
    if (atom->kind == SYM_MIN)
        return style->source ? "min_idx" : "min";
    if (atom->kind == SYM_MAX)
        return style->source ? "max_idx" : "max";
    if (!style->source)
        return NULL;
    bool natural = sym_bounds(atom->a).low >= 0 && sym_bounds(atom->b).low > 0;
    if (atom->kind == SYM_DIV)
        return natural ? "quotient" : "floor_div";
    return natural ? "modulo" : "floor_mod";
}

static bool has_operator(Sym x, const SymStyle *style)
{
    if (sym_is_const(x))
        return sym_value(x) < 0;
    return x->kind == SYM_SUM || x->kind == SYM_PRODUCT ||
           (sym_leaf(x).kind == LEAF_NONE && !function_name(x, style));
}

static void print_operand(Text *text, Sym x, const SymStyle *style)
{
    bool enclosed = has_operator(x, style);
    text_add(text, "%s", enclosed ? "(" : "");
    sym_print(text, x, style);
    text_add(text, "%s", enclosed ? ")" : "");
}

static void print_atom(Text *text, Sym atom, const SymStyle *style)
{
    const char *function = function_name(atom, style);
    if (function) {
        text_add(text, "%s(", function);
        sym_print(text, atom->a, style);
        text_add(text, ", ");
        sym_print(text, atom->b, style);
        text_add(text, ")");
    } else {
        print_operand(text, atom->a, style);
        text_add(text, "%s", atom->kind == SYM_DIV ? " // " : " % ");
        print_operand(text, atom->b, style);
    }
}

static void print_term(Text *text, Term term, bool first, const SymStyle *style)
{
    bool negative = term.coefficient < 0,
         numbered = llabs(term.coefficient) != 1 || sym_is_const(term.monomial);
    text_add(text, "%s", first ? (negative ? "-" : "") : (negative ? " - " : " + "));
    if (numbered) {
        print_number(text, llabs(term.coefficient), style);
    } else if (!(first && negative) && term.monomial->kind != SYM_PRODUCT) {
        sym_print(text, term.monomial, style);
        return;
    }
    FACTOR_EACH (rest, term.monomial) {
        text_add(text, "%s", numbered || rest != term.monomial ? " * " : "");
        print_operand(text, monomial_first(rest), style);
    }
}

void sym_print(Text *text, Sym x, const SymStyle *style)
{
    if (!style)
        sym_print(text, x, &(SymStyle){0});
    else if (sym_is_const(x))
        print_number(text, sym_value(x), style);
    else if (sym_leaf(x).kind != LEAF_NONE)
        print_leaf(text, x, style);
    else if (x->kind != SYM_SUM && x->kind != SYM_PRODUCT)
        print_atom(text, x, style);
    else
        for (int i = 0; i < term_count(x); i++)
            print_term(text, term_at(x, i), i == 0, style);
}

const char *sym_string(Arena *arena, Sym x)
{
    Text text = {arena};
    sym_print(&text, x, NULL);
    return text_string(&text);
}
