/* The passes and the interpreter on seeded random graphs. */
#include "support/random_graph.h"

#include "graph/primitives.h"
#include "passes/passes.h"
#include "support/difference.h"
#include "support/protect.h"

enum { SEEDS = 300 };

static RandomGraph graph_for(Arena *arena, int seed)
{
    return random_graph(arena, (RandomGraphOptions){.seed = (uint64_t)seed,
                                                    .steps = 4 + seed % 37,
                                                    .symbolic = seed % 3 == 0,
                                                    .special = seed % 2});
}

static void expect_same_bits(Arena *arena, const RandomGraph *random, const Graph *rewritten)
{
    graph_verify(rewritten);
    RandomCall call = random_call(arena, random, random->options.seed);
    const Tensor *wanted = random_call_outputs(arena, random->graph, call);
    const Tensor *got = random_call_outputs(arena, rewritten, call);
    for (int i = 0; i < rewritten->output_names.count; i++) {
        const char *difference = tensor_difference(arena, &got[i], &wanted[i], SAME_BITS);
        cr_assert(!difference, "seed %d, output %d: %s", (int)random->options.seed, i, difference);
    }
}

static void for_each_graph(Arena *parent, void (*check)(Arena *arena, const RandomGraph *random))
{
    for (int seed = 0; seed < SEEDS; seed++) {
        Arena *arena = arena_create(parent);
        fail_set_subject(arena_printf(parent, "seed %d", seed));
        RandomGraph random = graph_for(arena, seed);
        check(arena, &random);
        arena_destroy(arena);
    }
}

static void check_simplify(Arena *arena, const RandomGraph *random)
{
    graph_verify(random->graph);
    const Graph *simple = pass_simplify(arena, random->graph);
    expect_same_bits(arena, random, simple);
    cr_assert_eq(pass_simplify(arena, simple)->values.count, simple->values.count,
                 "seed %d: simplifying again finds more", (int)random->options.seed);
}

ARENA_TEST(random_graph, simplifying_keeps_every_bit_and_needs_one_run)
{
    for_each_graph(arena, check_simplify);
}

static void check_copy(Arena *arena, const RandomGraph *random)
{
    const Graph *copy = pass_copy(arena, random->graph);
    cr_assert(copy->pool != random->graph->pool);
    cr_assert_eq(copy->values.count, random->graph->values.count);
    expect_same_bits(arena, random, copy);
}

ARENA_TEST(random_graph, copying_keeps_every_bit)
{
    for_each_graph(arena, check_copy);
}

/* The same values, with the first axis fastest and every axis running backward. */
static Tensor reversed_layout(Arena *arena, const Tensor *tensor)
{
    Tensor moved = tensor_allocate(arena, tensor->dtype, tensor->rank, tensor->sizes);
    if (!tensor_count(tensor))
        return moved;
    moved.data = (char *)moved.data + (tensor_count(tensor) - 1) * dtype_bytes(tensor->dtype);
    for (int64_t axis = 0, stride = -1; axis < tensor->rank; stride *= tensor->sizes[axis++])
        moved.strides[axis] = stride;
    tensor_copy(&moved, tensor);
    return moved;
}

static void check_strides(Arena *arena, const RandomGraph *random)
{
    const Graph *graph = random->graph;
    RandomCall call = random_call(arena, random, 0);
    Tensor *moved = NEW_ARRAY(arena, Tensor, graph->inputs.count);
    for (int i = 0; i < graph->inputs.count; i++)
        moved[i] = reversed_layout(arena, &call.inputs[i]);
    const Tensor *wanted = random_call_outputs(arena, graph, call);
    const Tensor *got = random_call_outputs(arena, graph, (RandomCall){call.sizes, moved});
    for (int i = 0; i < graph->output_names.count; i++) {
        const char *difference = tensor_difference(arena, &got[i], &wanted[i], SAME_BITS);
        cr_assert(!difference, "seed %d, output %d: %s", (int)random->options.seed, i, difference);
    }
}

ARENA_TEST(random_graph, strides_of_inputs_change_no_bit)
{
    for_each_graph(arena, check_strides);
}

ARENA_TEST(random_graph, covers_every_primitive_scalar_op_and_type)
{
    bool ops[OP_COUNT] = {0}, scalars[SCALAR_OP_COUNT] = {0}, dtypes[KERNEL_DTYPE_COUNT] = {0};
    for (int seed = 0; seed < SEEDS; seed++) {
        const Graph *graph = graph_for(arena, seed).graph;
        LIST_EACH (item, graph->body->nodes) {
            ops[(*item)->op] = scalars[(*item)->at.scalar] = true;
            dtypes[graph_type(graph, (*item)->result).dtype] = true;
        }
    }
    for (int op = 0; op < OP_COUNT; op++)
        cr_expect(ops[op] || op == OP_DETACH || op == OP_ATTENTION, "no %s", primitive_of((OpKind)op)->name);
    for (int op = 0; op < SCALAR_OP_COUNT; op++)
        cr_expect(scalars[op], "no %s", scalar_info((ScalarOp)op)->name);
    for (int dtype = 0; dtype < KERNEL_DTYPE_COUNT; dtype++)
        cr_expect(dtypes[dtype], "no %s", dtype_name((DType)dtype));
}
