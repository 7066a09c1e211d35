/* The public arithmetic. Every result passes through `finish`, which joins the digits of a number
 * back together, so that flattening undoes unflattening, and which fails past a limit. */
#include "sym/node.h"

/* ---- Recombination ---- */

enum { MAX_DIGITS = 32 };

/* A modulo in a sum, and all that multiplies it there. */
typedef struct {
    Sym atom, scale;
} Digit;

static int find_digits(Sym sum, Digit digits[MAX_DIGITS])
{
    int count = 0;
    for (int i = 0; i < sum->term_count; i++)
        FACTOR_EACH (rest, sum->terms[i].monomial) {
            Sym atom = monomial_first(rest);
            bool wanted = atom->kind == SYM_MOD && count < MAX_DIGITS;
            for (int j = 0; wanted && j < count; j++)
                wanted = digits[j].atom != atom;
            if (wanted && prove_positive(atom->b, sum))
                digits[count++] = (Digit){atom, poly_split(sum, atom).quotient};
        }
    return count;
}

static bool is_simpler(Sym a, Sym b)
{
    if (!a || !b || sym_is_const(b))
        return false;
    if (sym_is_const(a))
        return true;
    return a->axis_divisions != b->axis_divisions ? a->axis_divisions < b->axis_divisions
                                                  : a->divisions < b->divisions;
}

static Sym replace_digit(Sym sum, Digit digit, Sym by)
{
    return poly_add(sum, poly_mul(digit.scale, poly_sub(by, digit.atom)));
}

/* x % d as x - d * (x / d). */
static Sym expand_modulo(Sym modulo)
{
    return poly_sub(modulo->a, poly_mul(modulo->b, divide(modulo->a, modulo->b).quotient));
}

/* d * (x / d) + x % d is x. Unless the quotient cancels, the digits are the more useful form. */
static Sym join_quotient(Sym sum, Digit low)
{
    Sym form = replace_digit(sum, low, expand_modulo(low.atom));
    return is_simpler(form, replace_digit(sum, low, sym_const(0))) ? form : NULL;
}

/* d * (y % e) + x % d is (d * y + x % d) % (d * e), which is simpler if y holds x / d. */
static Sym join_digits(Sym sum, Digit high, Digit low)
{
    Sym d = low.atom->b;
    if (high.scale != poly_mul(low.scale, d))
        return NULL;
    Sym upper = poly_mul(d, high.atom->a), joined = poly_add(upper, expand_modulo(low.atom));
    if (!is_simpler(joined, upper))
        return NULL;
    Sym both = divide(joined, poly_mul(d, high.atom->b)).remainder;
    return replace_digit(replace_digit(sum, high, sym_const(0)), low, both);
}

/* A form of `sum` with fewer divisions, or NULL. */
static Sym recombine(Sym sum)
{
    if (!node_is(sum, SYM_SUM) || sum->term_count < 2 || sum->divisions < 2)
        return NULL;
    Digit digits[MAX_DIGITS];
    int count = find_digits(sum, digits);
    for (int low = 0; low < count; low++) {
        Sym form = join_quotient(sum, digits[low]);
        for (int high = 0; high < count && !is_simpler(form, sum); high++)
            form = high == low ? NULL : join_digits(sum, digits[high], digits[low]);
        if (is_simpler(form, sum))
            return form;
    }
    return NULL;
}

static Sym finish(Sym x)
{
    if (!x)
        fail(
            "a size or an index is too large: numbers must be below 2^62, and an expression may have at most "
            "%d terms and %d parts, nested %d deep",
            SYM_MAX_TERMS, SYM_MAX_WEIGHT, SYM_MAX_DEPTH);
    for (Sym simpler; (simpler = recombine(x));)
        x = simpler;
    return x;
}

/* ---- Operations ---- */

Sym sym_add(Sym a, Sym b)
{
    return finish(poly_add(a, b));
}

Sym sym_sub(Sym a, Sym b)
{
    return finish(poly_sub(a, b));
}

Sym sym_mul(Sym a, Sym b)
{
    return finish(poly_mul(a, b));
}

Sym sym_div(Sym a, Sym b)
{
    return finish(divide(a, b).quotient);
}

Sym sym_mod(Sym a, Sym b)
{
    return finish(divide(a, b).remainder);
}

static Sym extreme(SymKind kind, Sym a, Sym b)
{
    if (node_compare(a, b) > 0)
        return extreme(kind, b, a);
    if (sym_proves_at_most(a, b))
        return kind == SYM_MIN ? a : b;
    if (sym_proves_at_most(b, a))
        return kind == SYM_MIN ? b : a;
    return finish(node_binary(kind, a, b));
}

Sym sym_min(Sym a, Sym b)
{
    return extreme(SYM_MIN, a, b);
}

Sym sym_max(Sym a, Sym b)
{
    return extreme(SYM_MAX, a, b);
}

Sym sym_ceil_div(Sym a, Sym b)
{
    if (sym_proves_at_most(sym_const(0), b))
        return sym_div(sym_add(a, sym_offset(b, -1)), b);
    return sym_scale(sym_div(sym_scale(a, -1), b), -1);
}

Sym sym_offset(Sym a, int64_t b)
{
    return sym_add(a, sym_const(b));
}

Sym sym_scale(Sym a, int64_t b)
{
    return sym_mul(a, sym_const(b));
}

Sym sym_product(const Sym *factors, int count)
{
    Sym product = sym_const(1);
    for (int i = 0; i < count; i++)
        product = sym_mul(product, factors[i]);
    return product;
}

Sym sym_less(Sym a, Sym b)
{
    if (sym_proves_at_most(b, a))
        return sym_const(0);
    if (prove_positive(poly_sub(b, a), a))
        return sym_const(1);
    return sym_min(sym_max(sym_sub(b, a), sym_const(0)), sym_const(1));
}

Sym sym_equal(Sym a, Sym b)
{
    if (sym_is_const(a) && sym_is_const(b))
        return sym_const(a == b);
    Sym distance = sym_max(sym_sub(a, b), sym_sub(b, a));
    return sym_max(sym_sub(sym_const(1), distance), sym_const(0));
}

Sym sym_flatten(const Sym *coordinates, const Sym *sizes, int rank)
{
    Sym index = sym_const(0);
    for (int i = 0; i < rank; i++)
        index = sym_add(sym_mul(index, sizes[i]), coordinates[i]);
    return index;
}

void sym_unflatten(Sym index, const Sym *sizes, int rank, Sym *coordinates)
{
    for (int i = rank - 1; i > 0; i--) {
        coordinates[i] = sym_mod(index, sizes[i]);
        index = sym_div(index, sizes[i]);
    }
    if (rank > 0)
        coordinates[0] = sym_is(sizes[0], 1) ? sym_const(0) : index;
}

/* ---- Rewriting ---- */

typedef struct {
    Sym (*replace)(Sym leaf, void *data);
    void *data;
    AxisSet only; /* if not empty, parts without these axes stay as they are */
} Rewrite;

static Sym rewrite(Sym x, const Rewrite *how)
{
    static Sym (*const OPERATIONS[])(Sym, Sym) = {[SYM_DIV] = sym_div,
                                                  [SYM_MOD] = sym_mod,
                                                  [SYM_MIN] = sym_min,
                                                  [SYM_MAX] = sym_max,
                                                  [SYM_PRODUCT] = sym_mul};
    if (sym_is_const(x) || (how->only && !(x->axes & how->only)))
        return x;
    if (sym_leaf(x).kind != LEAF_NONE)
        return how->replace(x, how->data);
    if (x->kind != SYM_SUM) {
        Sym a = rewrite(x->a, how);
        return OPERATIONS[x->kind](a, rewrite(x->b, how));
    }
    Sym sum = sym_const(0);
    for (int i = 0; i < x->term_count; i++)
        sum = poly_add(sum, poly_mul(rewrite(x->terms[i].monomial, how), sym_const(x->terms[i].coefficient)));
    return finish(sum);
}

Sym sym_rewrite(Sym x, Sym (*replace)(Sym leaf, void *data), void *data)
{
    return rewrite(x, &(Rewrite){replace, data});
}

static Sym substitute_axis(Sym leaf, void *by_slot)
{
    return leaf->kind == SYM_AXIS ? ((const Sym *)by_slot)[leaf->number] : leaf;
}

Sym sym_substitute(Sym x, const Sym by_slot[AXIS_SLOTS])
{
    AxisSet replaced = 0;
    for (AxisSet left = sym_axes(x); left; left &= left - 1) {
        int slot = __builtin_ctzll(left);
        replaced |= by_slot[slot] ? AXIS_BIT(slot) : 0;
    }
    return replaced ? rewrite(x, &(Rewrite){substitute_axis, (void *)by_slot, replaced}) : x;
}
