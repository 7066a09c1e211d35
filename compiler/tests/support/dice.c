/* See dice.h. POSIX fixes erand48's sequence, so a seed means the same everywhere. */
#include "support/dice.h"

#include <math.h>
#include <stdlib.h>

Dice dice_seeded(uint64_t seed)
{
    uint64_t spread = (seed + 1) * 0x9e3779b97f4a7c15; /* or neighbouring seeds would begin alike */
    return (Dice){
        {(unsigned short)(spread >> 16), (unsigned short)(spread >> 32), (unsigned short)(spread >> 48)}};
}

int dice_between(Dice *dice, int low, int high)
{
    return low + (int)(erand48(dice->state) * (high - low + 1));
}

bool dice_one_in(Dice *dice, int n)
{
    return dice_between(dice, 1, n) == 1;
}

static double draw_real(Dice *dice, bool special)
{
    static const double SPECIALS[] = {NAN, INFINITY, -INFINITY, -0.0};
    if (special && dice_one_in(dice, 24))
        return SPECIALS[dice_between(dice, 0, COUNT_OF(SPECIALS) - 1)];
    double value = (2 * erand48(dice->state) - 1) * DICE_BOUND;
    return dice_one_in(dice, 3) ? round(2 * value) / 2 : value;
}

Scalar dice_scalar(Dice *dice, DType dtype, bool special)
{
    if (dtype_is_float(dtype))
        return scalar_cast((Scalar){.real = draw_real(dice, special)}, dtype, dtype);
    if (dtype == HONE_BOOL || dice_one_in(dice, 16))
        return dice_one_in(dice, 2) ? dtype_lowest(dtype) : dtype_highest(dtype);
    return scalar_cast((Scalar){.integer = dice_between(dice, -9, 9)}, dtype, dtype);
}

Tensor dice_tensor(Dice *dice, Arena *arena, DType dtype, int rank, const int64_t *sizes, bool special)
{
    Tensor tensor = tensor_allocate(arena, dtype, rank, sizes);
    for (int64_t i = 0, count = tensor_count(&tensor); i < count; i++) {
        Scalar value = dice_scalar(dice, dtype, special);
        dtype_store(dtype, (char *)tensor.data + i * dtype_bytes(dtype), 1, 1, &value);
    }
    return tensor;
}
