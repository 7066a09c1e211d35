/* The integer algebra of sizes, strides, indices and guards.
 *
 * An expression is a sum of products of atoms: size symbols, loop axes, opaque run-time integers,
 * floor division, modulo, minimum and maximum. Expressions are simplified and interned as they are
 * made, so equal forms are equal handles and `==` compares them. A constant is held in the handle
 * itself and needs no pool; any other expression knows its pool. NULL is "no expression".
 *
 * The canonical order of terms depends on structure alone, never on addresses or on the order of
 * creation, so printed text can be hashed. Arithmetic past 2^62 fails. */
#ifndef HONE_SYM_SYM_H
#define HONE_SYM_SYM_H

#include "base/text.h"

typedef const struct SymNode *Sym;
typedef struct SymPool SymPool;

typedef struct {
    const Sym *items;
    int count;
} Syms;

/* Inclusive. INT64_MIN and INT64_MAX stand for "unbounded". */
typedef struct {
    int64_t low, high;
} Interval;

/* Every constant and coefficient is smaller than this in magnitude. */
#define SYM_LIMIT ((int64_t)1 << 62)

/* A loop axis occupies one of 64 slots, and a set of axes is a mask of slots. */
enum { AXIS_SLOTS = 64 };
typedef uint64_t AxisSet;
#define AXIS_BIT(slot) ((AxisSet)1 << (slot))

SymPool *sym_pool_create(Arena *arena);

/* ---- Leaves ---- */

Sym sym_const(int64_t value);
bool sym_is_const(Sym x);
int64_t sym_value(Sym constant);
bool sym_is(Sym x, int64_t value);

/* A new size symbol, numbered from 0 in order of creation. `hint` is its example value, which steers
 * profit and never legality. */
Sym sym_size(SymPool *pool, const char *name, Interval range, int64_t hint);
Syms sym_pool_sizes(const SymPool *pool);

/* The same, for a size that a call learns from its data. Each starts an epoch: 1, 2, ... */
Sym sym_data_size(SymPool *pool, const char *name, Interval range, int64_t hint);

/* The first epoch in which an expression over sizes is known; 0 if it does not depend on data. */
int sym_epoch(Sym x);
int syms_epoch(const Sym *items, int count);

/* The axis that runs over [0, extent) in a slot; the constant 0 if the extent is 1. Bounds and
 * simplifications may assume that the extent is positive, as nothing runs otherwise. */
Sym sym_axis(SymPool *pool, int slot, Sym extent);

/* An unbounded integer that the owner of `payload` computes at run time from `axes`. `order` is
 * unique to the payload, and places it among other opaque leaves. */
Sym sym_opaque(SymPool *pool, const void *payload, int order, AxisSet axes);

typedef enum { LEAF_NONE, LEAF_SIZE, LEAF_AXIS, LEAF_OPAQUE } LeafKind;
typedef struct {
    LeafKind kind;
    int number;          /* a size's number or an axis's slot */
    const char *name;    /* of a size */
    Sym extent;          /* of an axis */
    const void *payload; /* of an opaque leaf */
} Leaf;

/* What `x` is, if it is a single leaf. */
Leaf sym_leaf(Sym x);

/* ---- Arithmetic. Division rounds down, modulo has the divisor's sign, and both give 0 for a divisor of 0.
 */

Sym sym_add(Sym a, Sym b);
Sym sym_sub(Sym a, Sym b);
Sym sym_mul(Sym a, Sym b);
Sym sym_div(Sym a, Sym b);
Sym sym_mod(Sym a, Sym b);
Sym sym_min(Sym a, Sym b);
Sym sym_max(Sym a, Sym b);
Sym sym_ceil_div(Sym a, Sym b);
Sym sym_offset(Sym a, int64_t b); /* a + b */
Sym sym_scale(Sym a, int64_t b);  /* a * b */
Sym sym_product(const Sym *factors, int count);

/* The q for which a is q * b as written, even where b may be 0; otherwise NULL. */
Sym sym_exact_div(Sym a, Sym b);

/* Conditions are 1 or 0: "and" is a product and "not" is 1 - x. */
Sym sym_less(Sym a, Sym b);
Sym sym_equal(Sym a, Sym b);

/* Row-major flattening of coordinates, and its inverse. Each undoes the other exactly, for symbolic
 * sizes too, when the coordinates are axes over those sizes or the index is one over their product. */
Sym sym_flatten(const Sym *coordinates, const Sym *sizes, int rank);
void sym_unflatten(Sym index, const Sym *sizes, int rank, Sym *coordinates);

/* ---- Knowledge ---- */

Interval sym_bounds(Sym x);

/* The largest magnitude of any value met while computing `x` as printed; INT64_MAX if unbounded. */
int64_t sym_magnitude(Sym x);

/* A number that always divides `x`; 0 for the constant 0. */
int64_t sym_divisor(Sym x);

/* Whether a <= b for every value of the leaves. False may mean "unknown". */
bool sym_proves_at_most(Sym a, Sym b);

/* The slots that `x` depends on. */
AxisSet sym_axes(Sym x);

/* Whether a leaf occurs in `x`, other than in an axis's extent. It neither allocates nor fails. */
bool sym_mentions(Sym x, Sym leaf);

/* How much `x` grows per step of an axis, if that depends on no axis; otherwise NULL. */
Sym sym_stride(Sym x, int slot);

/* How many divisions and modulos in `x` depend on an axis. */
int sym_division_count(Sym x);

/* The value of an expression over sizes alone: given the sizes by number, or at their hints. Neither
 * allocates or fails; a result that overflows saturates. */
int64_t sym_evaluate(Sym x, const int64_t *sizes);
int64_t sym_hint(Sym x);

/* ---- Rewriting and printing ---- */

/* Rebuilds `x` with each leaf replaced by what `replace` returns, which may be of another pool. It
 * does not look inside an axis's extent. */
Sym sym_rewrite(Sym x, Sym (*replace)(Sym leaf, void *data), void *data);

/* Replaces the axes of the slots that have a non-NULL entry, all at once. Opaque leaves stay. */
Sym sym_substitute(Sym x, const Sym by_slot[AXIS_SLOTS]);

typedef struct {
    /* C source calls floor_div, floor_mod, min_idx and max_idx, or quotient and modulo where the
     * divisor is positive and the dividend not negative. Otherwise the text is Python. */
    bool source;
    void (*leaf)(Text *text, Sym leaf, void *data); /* NULL: a size's name, or i<slot> */
    void *data;
} SymStyle;

/* `style` may be NULL. The text is not enclosed in parentheses. */
void sym_print(Text *text, Sym x, const SymStyle *style);
const char *sym_string(Arena *arena, Sym x);

#endif
