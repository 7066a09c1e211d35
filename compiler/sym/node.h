/* The representation of expressions, private to this folder.
 *
 * An expression is a constant, an atom, a product of atoms or a sum. The layers, each using only
 * those before it, are node.c with facts.c, polynomial.c, prove.c, divide.c and arithmetic.c. Below the last,
 * a result that would pass a limit is NULL, and NULL operands give NULL: a proof that grows too large is then
 * merely unproved, while sym.h's arithmetic fails. */
#ifndef HONE_SYM_NODE_H
#define HONE_SYM_NODE_H

#include "base/map.h"
#include "sym/sym.h"

/* The order of the kinds is the canonical order of atoms. */
typedef enum {
    SYM_AXIS,
    SYM_OPAQUE,
    SYM_SIZE,
    SYM_DIV,
    SYM_MOD,
    SYM_MIN,
    SYM_MAX,
    SYM_PRODUCT,
    SYM_SUM
} SymKind;

/* Expressions share their parts, so a small one in memory can be vast in print. Limiting the printed
 * size and the depth bounds the time and stack of every walk. */
enum { SYM_MAX_TERMS = 256, SYM_MAX_WEIGHT = 1 << 16, SYM_MAX_DEPTH = 200 };

typedef __int128 Wide;

/* A monomial is the constant 1, an atom or a product. */
typedef struct {
    int64_t coefficient;
    Sym monomial;
} Term;

struct SymNode {
    SymKind kind;
    SymPool *pool;
    Sym a, b;          /* operands. A product is its first atom and the rest; an axis has its extent in `a` */
    const Term *terms; /* of a sum: in canonical order, so of falling degree */
    int term_count;
    int number; /* a size's number, an axis's slot or an opaque leaf's order */
    const char *name;
    const void *payload;
    int64_t hint;

    /* What follows from the above, worked out once. */
    Interval bounds;
    int64_t magnitude, divisor;
    AxisSet axes;
    Syms extents; /* the distinct extents of its axes that are not constant */
    int weight, depth, degree, divisions, axis_divisions, epoch;
};

struct SymPool {
    Arena *arena;
    Map nodes, divisions;
    LIST(Sym) sizes;
    int epochs;
};

/* ---- node.c ---- */

Sym node_const(Wide value);
Sym node_binary(SymKind kind, Sym a, Sym b); /* as given, unsimplified; one operand is not constant */
Sym node_sum(const Term *terms, int count);  /* of ordered, distinct, non-zero terms */
bool node_is(Sym x, SymKind kind);
int node_compare(Sym a, Sym b);

/* Any expression, seen as a sum. */
int term_count(Sym x);
Term term_at(Sym x, int index);

/* Any monomial but 1, seen as a product. */
Sym monomial_first(Sym monomial);
Sym monomial_rest(Sym monomial);
#define FACTOR_EACH(rest, monomial) \
    for (Sym rest = (monomial); !sym_is_const(rest); (rest) = monomial_rest(rest))

/* ---- facts.c ---- */

/* Fills in the derived members of a node that is not a leaf. */
void facts_derive(struct SymNode *node);
Syms facts_extents(Sym x);
int64_t integer_gcd(int64_t a, int64_t b);
Wide integer_floor_div(Wide a, Wide b);
Wide integer_floor_mod(Wide a, Wide b);

/* ---- polynomial.c: arithmetic that treats atoms as unrelated ---- */

Sym poly_add(Sym a, Sym b);
Sym poly_sub(Sym a, Sym b);
Sym poly_mul(Sym a, Sym b);
Sym poly_offset(Sym a, int64_t b);

/* x = quotient * d + remainder, with as much in the quotient as divides term by term. */
typedef struct {
    Sym quotient, remainder;
} Split;
Split poly_split(Sym x, Sym d);

/* ---- prove.c. Both assume that the extents of the axes in `x` and `context` are positive. ---- */

bool prove_not_negative(Sym x, Sym context);
bool prove_positive(Sym x, Sym context);

/* ---- divide.c ---- */

/* The simplest forms of x / d and x % d. */
Split divide(Sym x, Sym d);

#endif
