/* Seeded choices and tensors for tests. Start with `Dice dice = dice_seeded(seed)`. */
#ifndef HONE_TESTS_DICE_H
#define HONE_TESTS_DICE_H

#include "base/tensor.h"

typedef struct {
    unsigned short state[3];
} Dice;

Dice dice_seeded(uint64_t seed);
int dice_between(Dice *dice, int low, int high); /* inclusive */
bool dice_one_in(Dice *dice, int n);

enum { DICE_BOUND = 2 }; /* of the magnitude of finite floating-point values */

/* Values with many ties, zeros of both signs and integers' extremes; if `special`, NaN and infinities too. */
Scalar dice_scalar(Dice *dice, DType dtype, bool special);
Tensor dice_tensor(Dice *dice, Arena *arena, DType dtype, int rank, const int64_t *sizes, bool special);

#endif
