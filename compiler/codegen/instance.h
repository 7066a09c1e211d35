/* The compiler's side of the template contract. */
#ifndef HONE_CODEGEN_INSTANCE_H
#define HONE_CODEGEN_INSTANCE_H

#include "codegen/generate.h"
#include "codegen/nest.h"

/* What stands behind an Operand. */
typedef struct Access {
    /* An operand's element; or the result's stores, as pairs, with the sums as variable 0. */
    ExprList roots;
    bool is_result;
    bool dynamic; /* some size of the operand is */
} Access;

Operand operand_of_array(Arena *arena, Array array);
Operand operand_of_epilogue(Arena *arena, ExprPool *pool, const Kernel *kernel);

/* A product's stores, as pairs, with `sums` in the place of its elements. */
ExprList epilogue_stores(Arena *arena, ExprPool *pool, const Kernel *kernel, const Expr *sums);

/* A kernel that copies the array to new scratch memory, with its axes in `order`. The array is changed
 * to read that copy. */
const Kernel *copy_kernel(Generator *generator, Array *array, const int *order);

Generator *instance_generator(Instance *instance);
Source *instance_source(Instance *instance);

/* Generates a kernel, on its default schedule, ahead of the instance's own launches. */
void instance_prepare(Instance *instance, const Kernel *kernel);

/* Records what a hook touches: the stages that `roots` load, and those of the places among them. */
Uses instance_use(Instance *instance, const Access *access);

/* Launches the function of a loop form, which uses every pointer that its text mentions. */
void instance_launch_loops(Instance *instance, const Geometry *geometry);

#endif
