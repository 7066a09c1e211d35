/* See dropout.h. The hashing is in 32 bits, which every vector unit multiplies quickly. */
#include "ops/dropout.h"

#include <math.h>

#include "ops/views.h"

static const char STATE_NAME[] = "random_state";

enum { DRAWN_BITS = 24 };

static Value random_state(Graph *graph)
{
    if (graph->random_state)
        return graph->random_state;
    if (graph->open != graph->body)
        fail("a model's first dropout cannot be within a cond");
    Weight *first = NEW(graph->arena, Weight);
    first->tensor = tensor_allocate(graph->arena, HONE_I64, 0, (int64_t[]){0});
    Attributes at = {.text = STATE_NAME, .dtype = HONE_I64, .weight = first};
    return graph->random_state = graph_add(graph, OP_INPUT, NULL, 0, &at);
}

/* The highest `count` bits of an i32, as an unsigned number. */
static Value high_bits(Graph *graph, Value x, int count)
{
    return ops_with_constant(graph, SCALAR_AND, ops_with_constant(graph, SCALAR_SHR, x, 32 - count),
                             (1 << count) - 1);
}

static Value fold_bits(Graph *graph, Value x, int count)
{
    return ops_binary(graph, SCALAR_XOR, x, high_bits(graph, x, count));
}

/* MurmurHash3's finaliser, after adding a key: one to one, and each bit changes about half of all. */
static Value scramble(Graph *graph, Value x, Value key)
{
    x = fold_bits(graph, ops_add(graph, x, key), 16);
    x = fold_bits(graph, ops_with_constant(graph, SCALAR_MUL, x, (int32_t)0x85ebca6b), 19);
    return fold_bits(graph, ops_with_constant(graph, SCALAR_MUL, x, (int32_t)0xc2b2ae35), 16);
}

/* Each of a dropout's two keys depends on the whole state. */
static Value draw_key(Graph *graph)
{
    Value state = random_state(graph), low = ops_cast(graph, state, HONE_I32);
    Value high = ops_cast(graph, ops_with_constant(graph, SCALAR_SHR, state, 32), HONE_I32);
    Value stream =
        scramble(graph, ops_constant(graph, low, graph->random_keys++), ops_constant(graph, low, 1));
    return scramble(graph, scramble(graph, low, stream), high);
}

Value ops_dropout_mask(Graph *graph, Shape sizes, double p)
{
    if (!(p >= 0 && p <= 1))
        fail("a dropout's probability must be between 0 and 1, not %g", p);
    Value bits = ops_cast(graph, ops_reshape(graph, ops_iota(graph, shape_product(sizes)), sizes), HONE_I32);
    for (int round = 0; round < 2; round++)
        bits = scramble(graph, bits, draw_key(graph));
    Value drawn = high_bits(graph, bits, DRAWN_BITS);
    return ops_binary(graph, SCALAR_LE, ops_constant(graph, drawn, round(ldexp(p, DRAWN_BITS))), drawn);
}

Value ops_dropout(Graph *graph, Value x, Value mask, double p)
{
    if (!dtype_is_float(ops_dtype(graph, x)))
        fail("dropout takes a floating-point tensor, not %s", ops_describe(graph, x));
    Value wide = ops_widen(graph, x), kept = ops_constant(graph, wide, p < 1 ? 1 / (1 - p) : 0);
    Value scale = ops_select(graph, mask, kept, ops_constant(graph, wide, 0));
    return ops_cast(graph, ops_mul(graph, wide, scale), ops_dtype(graph, x));
}

void ops_advance_random_state(Graph *graph)
{
    if (graph->random_state)
        graph_add_output(graph, STATE_NAME, ops_with_constant(graph, SCALAR_ADD, graph->random_state, 1));
}
