/* Loops as text: for people, and as the canonical form that keys are digests of. */
#ifndef HONE_LOOPS_PRINT_H
#define HONE_LOOPS_PRINT_H

#include "loops/loops.h"

/* Numbers stages and sizes in the order that they are met, so that equal problems read alike in any
 * model. Start one with describer_create. */
typedef struct {
    Text text;
    Map stages, sizes, nodes;
    bool by_id; /* name stages by their ids, and sizes by their names, instead */
    SymStyle style;
} Describer;

Describer *describer_create(Arena *arena);

/* The first mention of a stage declares it: its type, layout and whether it is constant. */
const char *describe_stage(Describer *describer, const Stage *stage);

const char *describe_syms(Describer *describer, const Sym *syms, int count);

/* Adds a line for each node that is new to the describer, and returns the root's name. */
const char *describe_expr(Describer *describer, const Expr *x);

/* A product's op and attributes, and its operands' elements; a constant operand only by its type. */
void describe_product(Describer *describer, const Stage *product, const Array *operands);

/* A stage's declaration and definition. */
void describe_definition(Describer *describer, const Stage *stage);

const char *describer_digest(const Describer *describer, Arena *arena);

/* Identifies the whole problem, but not its weights, their preparation, or the order of its stages. */
const char *loops_digest(Arena *arena, const Loops *loops);

/* Whether an element reads constants only, and no size that may change. */
bool array_is_constant(Arena *arena, Array array);

#endif
