/* The interpreter's blocked products against naive loops. */
#include "graph/product.h"

#include <math.h>

#include "support/dice.h"
#include "support/difference.h"
#include "support/protect.h"

static void accumulate(Scalar *sum, DType dtype, Scalar a, Scalar b)
{
    if (dtype_is_float(dtype))
        sum->real += a.real * b.real;
    else
        sum->integer = (int64_t)((uint64_t)sum->integer + (uint64_t)a.integer * (uint64_t)b.integer);
}

/* Floating-point results are f64, so that a tight tolerance applies to operands of any type. */
static Tensor result_for(Arena *arena, DType dtype, int rank, const int64_t *sizes)
{
    return tensor_allocate(arena, dtype_is_float(dtype) ? HONE_F64 : dtype, rank, sizes);
}

static void store(const Tensor *tensor, int64_t index, Scalar value)
{
    dtype_store(tensor->dtype, (char *)tensor->data + index * dtype_bytes(tensor->dtype), 1, 1, &value);
}

static void unflatten(int64_t index, const Tensor *tensor, int first_axis, int64_t *coordinates)
{
    for (int axis = tensor->rank - 1; axis >= first_axis; index /= tensor->sizes[axis--])
        coordinates[axis] = index % tensor->sizes[axis];
}

static void naive_conv(const Tensor *x, const Tensor *w, const ConvGeometry *geometry, const Tensor *result)
{
    int64_t terms = w->strides[0], at[MAX_RANK] = {0}, tap[MAX_RANK] = {0};
    for (int64_t i = 0; i < tensor_count(result); i++) {
        unflatten(i, result, 0, at);
        int64_t group = at[1] / (w->sizes[0] / geometry->groups);
        Scalar sum = {0};
        for (int64_t term = 0; term < terms; term++) {
            unflatten(term, w, 1, tap);
            int64_t offset = at[0] * x->strides[0] + (group * w->sizes[1] + tap[1]) * x->strides[1];
            bool inside = true;
            for (int axis = 2; axis < x->rank; axis++) {
                int64_t position = at[axis] * geometry->step[axis - 2] +
                                   tap[axis] * geometry->dilation[axis - 2] - geometry->before[axis - 2];
                inside = inside && position >= 0 && position < x->sizes[axis];
                offset += position * x->strides[axis];
            }
            accumulate(&sum, x->dtype, inside ? tensor_element(x, offset) : (Scalar){0},
                       tensor_element(w, at[1] * terms + term));
        }
        store(result, i, sum);
    }
}

static void check_conv(Arena *arena, const Tensor *x, const Tensor *w, const ConvGeometry *geometry,
                       const int64_t *sizes, int seed)
{
    Tensor got = result_for(arena, x->dtype, x->rank, sizes),
           wanted = result_for(arena, x->dtype, x->rank, sizes);
    product_conv(arena, x, w, geometry, &got, 3);
    naive_conv(x, w, geometry, &wanted);
    const char *difference = tensor_difference(arena, &got, &wanted, 1e-11);
    cr_assert(!difference, "seed %d: %s", seed, difference);
}

static void check_random_conv(Arena *arena, int seed)
{
    Dice dice = dice_seeded((uint64_t)seed);
    int spatial = 1 + seed % 3;
    DType dtype = (DType)dice_between(&dice, HONE_U8, HONE_F64);
    ConvGeometry geometry = {.groups = dice_between(&dice, 1, 3)};
    int64_t channels = dice_between(&dice, 0, 5), filters = geometry.groups * dice_between(&dice, 1, 7);
    int64_t x_sizes[MAX_RANK] = {dice_between(&dice, 1, 3), geometry.groups * channels};
    int64_t w_sizes[MAX_RANK] = {filters, channels}, sizes[MAX_RANK] = {x_sizes[0], filters};
    for (int i = 0; i < spatial; i++) { /* what overhangs the input is the padding after it */
        x_sizes[2 + i] = dice_between(&dice, 0, 24 / spatial);
        w_sizes[2 + i] = dice_between(&dice, 1, 3);
        sizes[2 + i] = dice_between(&dice, 1, 14 / spatial);
        geometry.step[i] = dice_between(&dice, 1, 3);
        geometry.dilation[i] = dice_between(&dice, 1, 2);
        geometry.before[i] = dice_between(&dice, 0, 3);
    }
    Tensor x = dice_tensor(&dice, arena, dtype, 2 + spatial, x_sizes, seed % 4 == 0);
    Tensor w = dice_tensor(&dice, arena, dtype, 2 + spatial, w_sizes, false);
    check_conv(arena, &x, &w, &geometry, sizes, seed);
}

ARENA_TEST(product, convolutions_of_any_geometry_and_type)
{
    for (int seed = 0; seed < 240; seed++) {
        Arena *own = arena_create(arena);
        check_random_conv(own, seed);
        arena_destroy(own);
    }
}

ARENA_TEST(product, a_convolution_of_several_blocks_slabs_and_threads)
{
    Dice dice = dice_seeded(0);
    Tensor x = dice_tensor(&dice, arena, HONE_F32, 4, (int64_t[]){3, 15, 9, 11}, false);
    Tensor w = dice_tensor(&dice, arena, HONE_F32, 4, (int64_t[]){137, 15, 3, 3}, false);
    check_conv(arena, &x, &w, &(ConvGeometry){{1, 1}, {1, 1}, {1, 1}, 1}, (int64_t[]){3, 137, 9, 11}, 0);
}

ARENA_TEST(product, depthwise_convolutions_with_small_and_very_large_kernels)
{
    Dice dice = dice_seeded(0);
    Tensor x = dice_tensor(&dice, arena, HONE_F32, 4, (int64_t[]){2, 3, 13, 13}, false);
    for (int64_t k = 3; k <= 13; k += 10) {
        Tensor w = dice_tensor(&dice, arena, HONE_F32, 4, (int64_t[]){3, 1, k, k}, false);
        check_conv(arena, &x, &w, &(ConvGeometry){{1, 1}, {k / 2, k / 2}, {1, 1}, 3}, x.sizes, (int)k);
    }
}

ARENA_TEST(product, an_infinity_reaches_only_the_windows_that_hold_it)
{
    Tensor x = tensor_dense((double[]){INFINITY, 1, 2, 3}, HONE_F64, 3, (int64_t[]){1, 1, 4});
    Tensor w = tensor_dense((double[]){1, 10, 100}, HONE_F64, 3, (int64_t[]){1, 1, 3});
    Tensor wanted = tensor_dense((double[]){INFINITY, INFINITY, 321, 32}, HONE_F64, 3, x.sizes);
    Tensor got = result_for(arena, HONE_F64, 3, x.sizes);
    product_conv(arena, &x, &w, &(ConvGeometry){{1}, {1}, {1}, 1}, &got, 1);
    cr_assert_null(tensor_difference(arena, &got, &wanted, 0));
}

/* The right operand is stored transposed, as a linear layer's weight is. */
static void check_contract(Arena *arena, DType dtype, int64_t batch, int64_t m, int64_t k, int64_t n)
{
    Dice dice = dice_seeded((uint64_t)k);
    Tensor a = dice_tensor(&dice, arena, dtype, 3, (int64_t[]){batch, m, k}, false);
    Tensor stored = dice_tensor(&dice, arena, dtype, 3, (int64_t[]){batch, n, k}, false);
    Tensor b = {stored.data, dtype, 3, {batch, k, n}, {n * k, 1, k}};
    int64_t sizes[] = {batch, m, n}, at[MAX_RANK] = {0};
    Tensor got = result_for(arena, dtype, 3, sizes), wanted = result_for(arena, dtype, 3, sizes);
    product_contract(arena, &a, &b, &got, 2);
    for (int64_t i = 0; i < tensor_count(&wanted); i++) {
        unflatten(i, &wanted, 0, at);
        Scalar sum = {0};
        for (int64_t j = 0; j < k; j++)
            accumulate(&sum, dtype, tensor_element(&a, (at[0] * m + at[1]) * k + j),
                       tensor_element(&stored, (at[0] * n + at[2]) * k + j));
        store(&wanted, i, sum);
    }
    const char *difference = tensor_difference(arena, &got, &wanted, 1e-11);
    cr_assert(!difference, "%s with %d terms: %s", dtype_name(dtype), (int)k, difference);
}

ARENA_TEST(product, matrix_products_at_the_edges_of_tiles_and_blocks)
{
    check_contract(arena, HONE_F32, 1, 1, 1, 1);
    check_contract(arena, HONE_F32, 2, 3, 0, 5);
    check_contract(arena, HONE_F16, 3, 7, 128, 9);
    check_contract(arena, HONE_BF16, 1, 1, 1000, 1);
    check_contract(arena, HONE_F64, 1, 133, 129, 257);
    check_contract(arena, HONE_I8, 2, 5, 300, 11);
    check_contract(arena, HONE_I64, 1, 140, 17, 260);
}
