/* The random graph generator's stock of values, and the ways to get an operand from it.
 *
 * Each value carries a bound on its magnitude, and one on how far two right implementations may differ
 * on it. Integers never differ, so only values without error may reach a discontinuous op. */
#ifndef HONE_TESTS_RANDOM_ITEMS_H
#define HONE_TESTS_RANDOM_ITEMS_H

#include "support/dice.h"
#include "support/random_graph.h"

typedef struct {
    Value value;
    double bound, error; /* of floating-point values */
    bool used;
} Item;

typedef struct {
    Arena *arena;
    Graph *graph;
    RandomGraphOptions options;
    Dice dice;
    LIST(Item) stock; /* those in scope */
} Generator;

int roll(Generator *g, int low, int high);
bool one_in(Generator *g, int n);
DType random_dtype(Generator *g, int takes); /* TAKES_ flags */
Sym random_size(Generator *g);
Type item_type(const Generator *g, Item item);
Type with_dtype(Type type, DType dtype);
double largest(Sym size);

/* How much padding a window needs to fit in an axis of any size that it may have. */
int shortfall(Sym size, Sym window, Sym dilation);

/* The spacing of a type's values around 1; 0 for integers. */
double epsilon(DType dtype);

/* A node over one item, which only moves its elements. */
Item item_view(Generator *g, OpKind op, Item x, Attributes at);
Item item_resize(Generator *g, OpKind op, Item x, const Sym *sizes, int rank);

/* `op` on two items; the result has the bounds of the first. */
Item item_binary(Generator *g, ScalarOp op, Item a, Item b);

/* Repeats a 0-d item. */
Item item_spread(Generator *g, Item x, Type like);
Item item_uniform(Generator *g, Type type, double value);
Item item_clamp(Generator *g, Item x, double low, double high);
Item item_input(Generator *g, Type type);

/* Where an inexact item cannot become an integer, a new one is made instead. */
Item item_cast(Generator *g, Item x, DType dtype);

/* An item of moderate magnitude from the stock, most often a recent one. */
Item item_pick(Generator *g, bool exact);

/* An item of a given type: from the stock, or else a new input, weight or literal. */
Item item_of_type(Generator *g, Type type, bool exact);

/* Stocks an item, unless it is too large or too uncertain to be of use. */
void item_keep(Generator *g, Item item);

#endif
