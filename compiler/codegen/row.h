/* One row of a nest as a series of passes: a loop for each group of reductions, then one for the stores.
 * Every pass counts its blocks in PASS_SLOT, so passes over equal ranges share equal expressions. */
#ifndef HONE_CODEGEN_ROW_H
#define HONE_CODEGEN_ROW_H

#include "codegen/nest.h"

typedef struct {
    ExprList reductions; /* none in the pass that stores */
    ExprList roots;      /* the reductions' tuples one after another, or the stores' pairs */
    Sym blocks;
    Sym count; /* of the lanes in use in a block */
    Sym whole; /* the blocks before this one use every lane */
    Survey survey;
    double repeated; /* of the survey's operations, those that keeping would save */
} Pass;

/* A value that one pass leaves for a later one. */
typedef struct {
    const Expr *value;
    int pass;
} Kept;

typedef struct {
    LIST(Pass) passes;
    LIST(Kept) kept; /* worth keeping, if the schedule keeps anything */
} Row;

/* A pass has at most `together` reductions. With `keep_loads`, even a value that is only loaded is worth
 * keeping. */
Row row_create(const Nest *nest, int lanes, int together, bool keep_loads);

/* Later passes find their data in the cache, which leaves memory idle, so they share the prefetching of what
 * the next row's first pass loads. These are the pass's loads for a block, which may lie outside their
 * arrays. */
ExprList row_prefetches(const Nest *nest, const Row *row, const Pass *pass);

#endif
