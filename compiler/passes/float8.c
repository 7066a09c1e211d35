/* Replaces the float8 types with their bytes. Casts become look-ups in tables that are made from the
 * host's own conversions, so that no kernel knows the formats. */
#include <math.h>
#include <string.h>

#include "ops/index.h"
#include "ops/order.h"
#include "ops/views.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

enum { CODES = 256, INFINITY_BITS = 0x7f800000 };

static uint8_t code_of(DType dtype, double value)
{
    uint8_t code;
    dtype_store(dtype, &code, 1, 1, &(Scalar){.real = value});
    return code;
}

static Value add_table(Graph *graph, const char *name, DType dtype, const void *elements, int64_t count)
{
    Weight *table = NEW(graph->arena, Weight);
    table->tensor = tensor_dense(
        arena_copy(graph->arena, elements, (size_t)count, (size_t)dtype_bytes(dtype)), dtype, 1, &count);
    Sym size = sym_const(count);
    return graph_add(graph, OP_WEIGHT, NULL, 0,
                     &(Attributes){.text = name, .dtype = dtype, .sizes = {&size, 1}, .weight = table});
}

static Value decode(Graph *graph, Value codes, DType dtype)
{
    float values[CODES];
    for (int code = 0; code < CODES; code++) {
        Scalar value;
        dtype_load(dtype, &(uint8_t){(uint8_t)code}, 1, 1, &value);
        values[code] = (float)value.real;
    }
    return ops_take(graph, add_table(graph, "float8_values", HONE_F32, values, CODES), 0,
                    ops_cast(graph, codes, HONE_I64));
}

static float from_bits(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* The bits of the greatest float32 that has the same code as those given, which are not negative. */
static uint32_t end_of_run(DType dtype, uint32_t first)
{
    uint32_t last = first;
    for (uint32_t step = 1U << 30; step; step /= 2)
        if (last + step <= INFINITY_BITS &&
            code_of(dtype, from_bits(last + step)) == code_of(dtype, from_bits(first)))
            last += step;
    return last;
}

/* Searches for the run of magnitudes that a value is in. Each run has a code for either sign. */
static Value encode(Graph *graph, Value x, DType dtype)
{
    float ends[CODES];
    uint8_t codes[CODES][2];
    int runs = 0;
    for (uint32_t bits = 0; bits <= INFINITY_BITS; bits++, runs++) {
        bits = end_of_run(dtype, bits);
        ends[runs] = from_bits(bits);
        codes[runs][0] = code_of(dtype, ends[runs]);
        codes[runs][1] = code_of(dtype, -ends[runs]);
    }
    Value run = ops_search(graph, add_table(graph, "float8_ends", HONE_F32, ends, runs),
                           ops_unary(graph, SCALAR_ABS, x), false);
    Value sign = ops_binary(graph, SCALAR_COPYSIGN, ops_constant(graph, x, 1), x);
    Value negative = ops_cast(graph, ops_with_constant(graph, SCALAR_LT, sign, 0), HONE_I64);
    Value code = ops_take(graph, add_table(graph, "float8_codes", HONE_U8, codes, (int64_t)2 * runs), 0,
                          ops_add(graph, ops_add(graph, run, run), negative));
    return ops_select(graph, ops_binary(graph, SCALAR_EQ, x, x), code,
                      ops_constant(graph, code, code_of(dtype, NAN)));
}

static Value convert(Graph *graph, Value x, DType from, DType to)
{
    x = dtype_is_float8(from) ? decode(graph, x, from) : x;
    return dtype_is_float8(to) ? encode(graph, ops_cast(graph, x, HONE_F32), to) : ops_cast(graph, x, to);
}

static void replace_float8(Rewriter *rewriter, const Node *node)
{
    DType dtype = node->result_count ? graph_type(rewriter->from, node->result).dtype : HONE_BOOL;
    if (node->op == OP_MAP && node->at.scalar == SCALAR_CAST) {
        Value x = node->operands[0];
        rewriter->map[node->result] =
            convert(rewriter->to, rewriter->map[x], ops_dtype(rewriter->from, x), dtype);
        return;
    }
    Attributes at = node->at;
    if (dtype_is_float8(dtype)) {
        at.dtype = HONE_U8;
        at.value.integer = code_of(dtype, at.value.real);
    }
    if (dtype_is_float8(dtype) && at.weight) {
        Weight bytes = {at.weight->tensor};
        bytes.tensor.dtype = HONE_U8;
        at.weight = COPY_ARRAY(rewriter->to->arena, &bytes, 1);
    }
    rewrite_copy_with(rewriter, node, &at);
}

const Graph *pass_float8_as_bytes(Arena *arena, const Graph *graph)
{
    LIST_EACH (value, graph->values) {
        if (dtype_is_float8(value->type.dtype)) {
            Rewriter rewriter = rewrite_start(arena, graph, replace_float8, NULL);
            return rewrite_finish(&rewriter);
        }
    }
    return graph;
}
