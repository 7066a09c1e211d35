/* See pool.h. Every pool is a reduction over a view of its windows. */
#include "ops/pool.h"

#include "ops/index.h"
#include "ops/reduce.h"
#include "ops/views.h"

static int first_pooled(const Graph *graph, Value x, int count)
{
    if (ops_rank(graph, x) <= count)
        fail("%s has too few axes to pool over %d", ops_describe(graph, x), count);
    return ops_rank(graph, x) - count;
}

/* The padding after pooled axis i that gives the right number of windows. */
static Sym trailing_padding(const Pool *pool, int i, Sym size)
{
    Sym padding = pool->padding.items[i], step = pool->step.items[i];
    Sym reach = sym_offset(sym_mul(sym_offset(pool->window.items[i], -1), pool->dilation.items[i]), 1);
    if (sym_hint(padding) < 0 || sym_hint(padding) > sym_hint(reach) / 2)
        fail("a pool's padding must be between 0 and half of its window");
    if (!pool->ceil_mode)
        return padding;
    Sym end = sym_add(size, padding);
    Sym last = sym_min(sym_ceil_div(sym_sub(sym_add(end, padding), reach), step),
                       sym_div(sym_offset(end, -1), step));
    return sym_max(sym_sub(sym_add(sym_mul(last, step), reach), end), sym_const(0));
}

static Value windows(Graph *graph, Value x, const Pool *pool, Scalar outside)
{
    int first = first_pooled(graph, x, pool->window.count);
    Shape after = {0};
    for (int i = 0; i < pool->window.count; i++)
        shape_push(&after, trailing_padding(pool, i, ops_size(graph, x, first + i)));
    Value padded = ops_pad(graph, x, pool->padding, after, outside);
    return ops_window(graph, padded, first, pool->window, pool->step, pool->dilation);
}

static Axes window_axes(const Graph *graph, Value x, const Pool *pool)
{
    return axes_between(ops_rank(graph, x), ops_rank(graph, x) + pool->window.count);
}

/* Numbers the elements of x's last `count` axes, in a tensor of x's rank. */
static Value numbered(Graph *graph, Value x, int count)
{
    int first = first_pooled(graph, x, count);
    Shape pooled = shape_part(ops_shape(graph, x), first, first + count);
    return ops_reshape(graph, ops_iota(graph, shape_product(pooled)),
                       shape_join(shape_filled(first, 1), pooled));
}

static Value window_positions(Graph *graph, Value x, const Pool *pool)
{
    return windows(graph, numbered(graph, x, pool->window.count), pool, dtype_highest(HONE_I64));
}

Value ops_max_pool(Graph *graph, Value x, const Pool *pool)
{
    Value values = windows(graph, x, pool, dtype_lowest(ops_dtype(graph, x)));
    return ops_pick_extreme(graph, REDUCE_MAX, values, window_positions(graph, x, pool),
                            window_axes(graph, x, pool));
}

Value ops_max_pool_positions(Graph *graph, Value x, const Pool *pool)
{
    Value values = windows(graph, x, pool, dtype_lowest(ops_dtype(graph, x)));
    Value positions = window_positions(graph, x, pool);
    return ops_reduce_positions(graph, REDUCE_ARGMAX, values, positions, window_axes(graph, x, pool));
}

Value ops_patches(Graph *graph, Value x, const Pool *pool)
{
    int count = pool->window.count, first = first_pooled(graph, x, count);
    x = ops_pad(graph, x, pool->padding, pool->padding, (Scalar){0});
    x = ops_window(graph, x, first, pool->window, pool->step, pool->dilation);
    x = ops_flatten(graph, ops_flatten(graph, x, first, first + count), first + 1, first + 1 + count);
    return ops_flatten(graph, ops_transpose(graph, x, first, first + 1), first - 1, first + 1);
}

/* How many elements each of the `count` windows on pooled axis i averages: 0-d if they all agree. */
static Value window_lengths(Graph *graph, const Pool *pool, int i, Sym size, Sym count, bool count_padding)
{
    Sym padding = pool->padding.items[i], window = pool->window.items[i], step = pool->step.items[i];
    Sym low = count_padding ? sym_const(0) : padding;
    Sym high = sym_add(size, sym_scale(padding, count_padding ? 2 : 1));
    Sym last_end = sym_add(sym_mul(sym_offset(count, -1), step), window);
    if (sym_is(low, 0) && (!pool->ceil_mode || sym_proves_at_most(last_end, high)))
        return ops_from_size(graph, window, HONE_I64);
    Value start = ops_with_size(graph, SCALAR_MUL, ops_iota(graph, count), step);
    Value end = ops_with_size(graph, SCALAR_MIN, ops_with_size(graph, SCALAR_ADD, start, window), high);
    return ops_sub(graph, end, ops_with_size(graph, SCALAR_MAX, start, low));
}

/* Divides by the product of a length, or a vector of lengths, for each of the last axes. */
static Value divide_by_lengths(Graph *graph, Value sums, const Value *lengths, int count)
{
    Value product = 0;
    for (int i = 0; i < count; i++) {
        Value factor = ops_rank(graph, lengths[i]) ? ops_along(graph, lengths[i], i, count) : lengths[i];
        product = product ? ops_mul(graph, product, factor) : factor;
    }
    return ops_div(graph, sums, ops_cast(graph, product, ops_dtype(graph, sums)));
}

Value ops_average_pool(Graph *graph, Value x, const Pool *pool, bool count_padding, Sym divisor)
{
    int count = pool->window.count, first = first_pooled(graph, x, count);
    Value values = ops_widen(graph, windows(graph, x, pool, (Scalar){0}));
    Value sums = ops_reduce(graph, REDUCE_SUM, values, window_axes(graph, x, pool)), lengths[MAX_RANK];
    if (divisor)
        return ops_cast(graph, ops_with_size(graph, SCALAR_DIV, sums, divisor), ops_dtype(graph, x));
    for (int i = 0; i < count; i++)
        lengths[i] = window_lengths(graph, pool, i, ops_size(graph, x, first + i),
                                    ops_size(graph, sums, first + i), count_padding);
    return ops_cast(graph, divide_by_lengths(graph, sums, lengths, count), ops_dtype(graph, x));
}

/* x with each pooled axis made two: the bin, and the place in it. */
typedef struct {
    Value values;
    Axes places;
    Value lengths[MAX_RANK];
} Bins;

/* Bin i covers [floor(i * size / count), ceil((i + 1) * size / count)). The spare places of a short bin
 * hold zeros, or else its last element again. */
static Value uneven_bins(Graph *graph, Value x, int axis, Sym count, bool zeros, Value *lengths)
{
    Sym size = ops_size(graph, x, axis);
    Value scaled = ops_with_size(graph, SCALAR_MUL, ops_along(graph, ops_iota(graph, count), 0, 2), size);
    Value start = ops_with_size(graph, SCALAR_DIV, scaled, count);
    Value last = ops_with_size(graph, SCALAR_DIV,
                               ops_with_size(graph, SCALAR_ADD, scaled, sym_offset(size, -1)), count);
    *lengths = ops_with_constant(graph, SCALAR_ADD, ops_sub(graph, last, start), 1);
    Value index = ops_add(graph, start, ops_iota(graph, sym_offset(sym_ceil_div(size, count), 1)));
    Value spare = zeros ? ops_constant(graph, index, -1) : last;
    return ops_take(graph, x, axis,
                    ops_select(graph, ops_binary(graph, SCALAR_LE, index, last), index, spare));
}

static Bins adaptive_bins(Graph *graph, Value x, Shape sizes, bool zeros)
{
    int first = first_pooled(graph, x, sizes.count);
    ops_require_elements(graph, x, axes_between(first, first + sizes.count));
    Bins bins = {.values = x};
    for (int i = 0; i < sizes.count; i++) {
        int axis = first + 2 * i;
        Sym size = ops_size(graph, bins.values, axis), count = sizes.items[i];
        bins.places |= axes_between(axis + 1, axis + 2);
        if (sym_is(sym_mod(size, count), 0) && !sym_is(count, 0)) {
            Sym length = sym_div(size, count);
            bins.values = ops_reshape_axes(graph, bins.values, axis, axis + 1, (Shape){2, {count, length}});
            bins.lengths[i] = ops_from_size(graph, length, HONE_I64);
        } else {
            bins.values = uneven_bins(graph, bins.values, axis, count, zeros, &bins.lengths[i]);
        }
    }
    return bins;
}

Value ops_adaptive_average_pool(Graph *graph, Value x, Shape sizes)
{
    if (sym_is(shape_product(sizes), 1)) {
        Axes pooled = axes_between(first_pooled(graph, x, sizes.count), ops_rank(graph, x));
        return ops_keep_axes(graph, ops_mean(graph, x, pooled), x, pooled);
    }
    Bins bins = adaptive_bins(graph, x, sizes, true);
    Value sums = ops_reduce(graph, REDUCE_SUM, ops_widen(graph, bins.values), bins.places);
    return ops_cast(graph, divide_by_lengths(graph, sums, bins.lengths, sizes.count), ops_dtype(graph, x));
}

Value ops_adaptive_max_pool(Graph *graph, Value x, Shape sizes)
{
    Bins bins = adaptive_bins(graph, x, sizes, false);
    return ops_pick_extreme(graph, REDUCE_MAX, bins.values, 0, bins.places);
}

Value ops_adaptive_max_pool_positions(Graph *graph, Value x, Shape sizes)
{
    Bins bins = adaptive_bins(graph, x, sizes, false);
    Value positions = adaptive_bins(graph, numbered(graph, x, sizes.count), sizes, false).values;
    return ops_reduce_positions(graph, REDUCE_ARGMAX, bins.values, positions, bins.places);
}
