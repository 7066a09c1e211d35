/* See products.h. */
#include "ops/products.h"

#include <math.h>

#include "ops/dropout.h"
#include "ops/norms.h"
#include "ops/reduce.h"
#include "ops/views.h"

enum { MOST_UNEVEN_PHASES = 3 }; /* on one axis; each combination of phases is a kernel */

static Shape batch_of(const Graph *graph, Value x)
{
    return shape_part(ops_shape(graph, x), 0, ops_rank(graph, x) - 2);
}

/* Broadcasts a stack of matrices, and gives it one batch axis. */
static Value stack(Graph *graph, Value x, Shape batch, Sym rows, Sym columns)
{
    x = ops_broadcast(graph, x, shape_join(batch, (Shape){2, {rows, columns}}));
    return ops_flatten(graph, x, 0, batch.count);
}

/* The unrounded product of two stacks of matrices. */
static Value multiply_stacks(Graph *graph, Value a, Value b)
{
    int a_rank = ops_rank(graph, a), b_rank = ops_rank(graph, b);
    Sym rows = ops_size(graph, a, a_rank - 2), depth = ops_size(graph, b, b_rank - 2);
    Sym columns = ops_size(graph, b, b_rank - 1);
    if (ops_dtype(graph, a) != ops_dtype(graph, b) ||
        !ops_assume_equal(graph, ops_size(graph, a, a_rank - 1), depth))
        fail("cannot multiply %s by %s", ops_describe(graph, a), ops_describe(graph, b));
    Shape batch = ops_common_shape(graph, batch_of(graph, a), batch_of(graph, b));
    Shape result = shape_join(batch, (Shape){2, {rows, columns}});
    if (sym_is(shape_product(batch_of(graph, b)), 1)) {
        a = ops_flatten(graph, a, 0, a_rank - 1);
        b = ops_flatten(graph, b, 0, b_rank - 1);
        rows = ops_size(graph, a, 0);
        batch = (Shape){0};
    }
    Value operands[2];
    operands[0] = stack(graph, a, batch, rows, depth);
    operands[1] = stack(graph, b, batch, depth, columns);
    return ops_reshape(graph, graph_add(graph, OP_CONTRACT, operands, 2, NULL), result);
}

static Value multiply(Graph *graph, Value a, Value b)
{
    bool is_row = ops_rank(graph, a) == 1, is_column = ops_rank(graph, b) == 1;
    if (is_row)
        a = ops_unsqueeze(graph, a, 0);
    if (is_column)
        b = ops_unsqueeze(graph, b, 1);
    Value product = multiply_stacks(graph, a, b);
    int rank = ops_rank(graph, product);
    return ops_squeeze(graph, product, axes_between(rank - 1 - is_row, rank - 1 + is_column));
}

Value ops_matmul(Graph *graph, Value a, Value b)
{
    return ops_cast(graph, multiply(graph, a, b), ops_dtype(graph, a));
}

static Value scaled(Graph *graph, Value x, Operand factor)
{
    return operand_is(factor, 1) ? x : ops_mul(graph, x, ops_convert(graph, factor, ops_dtype(graph, x)));
}

Value ops_matmul_add(Graph *graph, Value a, Value b, Value bias, Operand alpha, Operand beta)
{
    Value sums = scaled(graph, multiply(graph, a, b), alpha);
    if (bias && !operand_is(beta, 0)) {
        Value addend = scaled(graph, ops_widen(graph, bias), beta);
        sums = ops_add(graph, sums, ops_broadcast(graph, addend, ops_shape(graph, sums)));
    }
    return ops_cast(graph, sums, ops_dtype(graph, a));
}

Value ops_linear(Graph *graph, Value x, Value weight, Value bias)
{
    int last = ops_rank(graph, x) - 1;
    Operand one = operand_known(HONE_I64, (Scalar){.integer = 1});
    bool flattens = !bias || ops_rank(graph, bias) <= 1;
    Value rows = flattens ? ops_flatten(graph, x, 0, last) : x;
    if (ops_rank(graph, weight) == 2)
        weight = ops_transpose(graph, weight, 0, 1);
    Value y = ops_matmul_add(graph, rows, weight, bias, one, one);
    return flattens ? ops_reshape_axes(graph, y, 0, 1, shape_part(ops_shape(graph, x), 0, last)) : y;
}

typedef Value Sums(Graph *graph, Value x, Value weight, const Convolution *convolution);

static Value direct_sums(Graph *graph, Value x, Value weight, const Convolution *convolution)
{
    for (int i = 0; i < convolution->step.count; i++) {
        Sym reach = sym_mul(sym_offset(ops_size(graph, weight, 2 + i), -1), convolution->dilation.items[i]);
        Sym padding = sym_add(convolution->before.items[i], convolution->after.items[i]);
        if (!ops_assume_at_most(graph, sym_offset(reach, 1), sym_add(ops_size(graph, x, 2 + i), padding)))
            fail("the kernel %s is larger than the padded input %s", ops_describe(graph, weight),
                 ops_describe(graph, x));
    }
    Attributes at = {.step = shape_syms(&convolution->step),
                     .before = shape_syms(&convolution->before),
                     .after = shape_syms(&convolution->after),
                     .dilation = shape_syms(&convolution->dilation),
                     .groups = convolution->groups};
    return graph_add(graph, OP_CONV, (Value[]){x, weight}, 2, &at);
}

/* [C, K / groups, taps...] to [K * phases, C / groups, taps / phases...], with the taps reversed. */
static Value phase_weights(Graph *graph, Value weight, Shape phases, int groups)
{
    weight = ops_reshape_axes(graph, weight, 0, 1, (Shape){2, {sym_const(groups), sym_const(-1)}});
    weight = ops_space_to_depth(graph, weight, phases);
    weight = ops_flatten(graph, ops_transpose(graph, weight, 1, 2), 0, 2);
    return ops_flip(graph, weight, axes_between(2, 2 + phases.count));
}

static Sums transposed_sums;

/* On an axis whose step does not divide the kernel, the phases of the output have different numbers of taps.
 * Each is then a transposed convolution of its own, with a step of 1. */
static Value uneven_phases(Graph *graph, Value x, Value weight, const Convolution *transposed, int i)
{
    int axis = 2 + i;
    int64_t step = sym_value(transposed->step.items[i]), taps = sym_value(ops_size(graph, weight, axis));
    int64_t most = (taps + step - 1) / step;
    Convolution one = *transposed;
    one.step.items[i] = sym_const(1);
    one.before.items[i] = sym_const(0);
    Value parts[MOST_UNEVEN_PHASES] = {0};
    for (int64_t phase = 0; phase < MIN(step, taps); phase++) {
        int64_t count = (taps - phase + step - 1) / step;
        one.after.items[i] = sym_const(count - most);
        Value some = ops_strided(graph, weight, axis, sym_const(phase), sym_const(step), sym_const(count));
        parts[phase] = ops_unsqueeze(graph, transposed_sums(graph, x, some, &one), axis + 1);
    }
    for (int64_t phase = taps; phase < step; phase++)
        parts[phase] = ops_broadcast(graph, ops_constant(graph, parts[0], 0), ops_shape(graph, parts[0]));
    Value sums = ops_flatten(graph, ops_concat(graph, parts, (int)step, axis + 1), axis, axis + 2);
    Shape before = shape_filled(one.step.count, 0), after = before;
    before.items[i] = sym_scale(transposed->before.items[i], -1);
    after.items[i] = sym_sub(sym_const(taps - most * step), transposed->after.items[i]);
    return ops_pad(graph, sums, before, after, (Scalar){0});
}

static bool has_uneven_phases(Sym taps, Sym step, Sym dilation)
{
    return sym_is(dilation, 1) && sym_is_const(taps) && sym_is_const(step) && sym_value(step) > 1 &&
           sym_value(step) <= MOST_UNEVEN_PHASES && sym_value(taps) % sym_value(step) != 0;
}

/* Pads less, in place of cropping afterwards what the padding gave. */
static void absorb_crop(Sym *padding, Sym *growth)
{
    if (sym_proves_at_most(*growth, sym_const(0)) &&
        sym_proves_at_most(sym_const(0), sym_add(*padding, *growth))) {
        *padding = sym_add(*padding, *growth);
        *growth = sym_const(0);
    }
}

/* Where the step divides the kernel, each phase of the output is a small dense convolution, and the
 * phases are interleaved afterwards. With a dilation or a long step, the input is spread out with zeros.
 * Filling out the kernel with zeros instead would turn an infinite input into NaNs that PyTorch does not
 * give. */
static Value transposed_sums(Graph *graph, Value x, Value weight, const Convolution *transposed)
{
    int count = transposed->step.count;
    for (int i = 0; i < count; i++)
        if (has_uneven_phases(ops_size(graph, weight, 2 + i), transposed->step.items[i],
                              transposed->dilation.items[i]))
            return uneven_phases(graph, x, weight, transposed, i);
    Convolution full = {
        .step = shape_filled(count, 1), .dilation = transposed->dilation, .groups = transposed->groups};
    Shape phases = {0}, before = {0}, after = {0};
    for (int i = 0; i < count; i++) {
        Sym taps = ops_size(graph, weight, 2 + i), step = transposed->step.items[i],
            dilation = full.dilation.items[i];
        if (sym_hint(step) < 1)
            fail("a convolution's stride must be positive");
        bool divides = sym_is(dilation, 1) && sym_is(sym_mod(taps, step), 0);
        shape_push(&phases, divides ? step : sym_const(1));
        if (!divides)
            x = ops_spread(graph, x, 2 + i, step);
        shape_push(&full.before, sym_mul(sym_offset(sym_div(taps, phases.items[i]), -1), dilation));
        shape_push(&before, sym_scale(transposed->before.items[i], -1));
        shape_push(&after, sym_scale(transposed->after.items[i], -1));
    }
    full.after = full.before;
    for (int i = 0; i < count; i++) {
        if (sym_is(phases.items[i], 1)) {
            absorb_crop(&full.before.items[i], &before.items[i]);
            absorb_crop(&full.after.items[i], &after.items[i]);
        }
    }
    Value sums = direct_sums(graph, x, phase_weights(graph, weight, phases, full.groups), &full);
    return ops_pad(graph, ops_depth_to_space(graph, sums, phases), before, after, (Scalar){0});
}

static Value convolve(Graph *graph, Value x, Value weight, Value bias, const Convolution *convolution,
                      Sums *sums)
{
    int rank = convolution->step.count + 2;
    bool unbatched = ops_rank(graph, x) == rank - 1;
    if (ops_rank(graph, weight) != rank || ops_rank(graph, x) + unbatched != rank)
        fail("cannot convolve %s with %s over %d axes", ops_describe(graph, x), ops_describe(graph, weight),
             rank - 2);
    Value y = sums(graph, unbatched ? ops_unsqueeze(graph, x, 0) : x, weight, convolution);
    if (bias)
        y = ops_add(graph, y, ops_per_channel(graph, bias, y));
    return ops_squeeze(graph, ops_cast(graph, y, ops_dtype(graph, x)), axes_between(0, unbatched));
}

Value ops_convolution(Graph *graph, Value x, Value weight, Value bias, const Convolution *convolution)
{
    return convolve(graph, x, weight, bias, convolution, direct_sums);
}

Value ops_transposed_convolution(Graph *graph, Value x, Value weight, Value bias,
                                 const Convolution *convolution)
{
    return convolve(graph, x, weight, bias, convolution, transposed_sums);
}

static Value share_heads(Graph *graph, Value x, Value query)
{
    int axis = ops_rank(graph, x) - 3;
    Sym heads = ops_size(graph, query, ops_rank(graph, query) - 3);
    return ops_repeat_each(graph, x, axis, sym_div(heads, ops_size(graph, x, axis)));
}

static Value apply_mask(Graph *graph, Value scores, Value mask)
{
    mask = ops_broadcast(graph, mask, ops_shape(graph, scores));
    if (ops_dtype(graph, mask) == HONE_BOOL)
        return ops_select(graph, mask, scores, ops_constant(graph, scores, -INFINITY));
    return ops_add(graph, scores, ops_cast(graph, mask, ops_dtype(graph, scores)));
}

/* The scores stay unrounded, and the weights are rounded once, as in PyTorch's fused kernels. */
Value ops_attention(Graph *graph, Value query, Value key, Value value, const Attention *attention)
{
    if (attention->shared_heads) {
        key = share_heads(graph, key, query);
        value = share_heads(graph, value, query);
    }
    int key_rank = ops_rank(graph, key);
    Sym keys = ops_size(graph, key, key_rank - 2), width = ops_size(graph, key, key_rank - 1);
    Value scores = multiply_stacks(graph, query, ops_transpose(graph, key, key_rank - 2, key_rank - 1));
    int last = ops_rank(graph, scores) - 1;
    if (attention->scale)
        scores = scaled(graph, scores, *attention->scale);
    else
        scores =
            ops_mul(graph, scores, ops_rsqrt(graph, ops_from_size(graph, width, ops_dtype(graph, scores))));
    if (attention->mask)
        scores = apply_mask(graph, scores, attention->mask);
    if (attention->causal) {
        Value seen = ops_triangle_mask(graph, ops_size(graph, scores, last - 1), keys, sym_const(0), false);
        scores = apply_mask(graph, scores, seen);
    }
    Value weights = ops_softmax(graph, scores, last, attention->mask ? SOFTMAX_MASKED : SOFTMAX_PLAIN);
    if (attention->dropout != 0)
        weights = ops_dropout(graph, weights,
                              ops_dropout_mask(graph, ops_shape(graph, weights), attention->dropout),
                              attention->dropout);
    return ops_matmul(graph, ops_cast(graph, weights, ops_dtype(graph, value)), value);
}
