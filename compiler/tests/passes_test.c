/* What simplifying and folding do, and leave alone. random_graph_test.c checks that bits are kept. */
#include "passes/passes.h"

#include "graph/primitives.h"
#include "graph/print.h"
#include "import/import.h"
#include "support/difference.h"
#include "support/protect.h"
#include "support/random_graph.h"
#include "support/snippet.h"

static const char *printed(Arena *arena, const Graph *graph)
{
    Text text = {arena};
    graph_verify(graph);
    graph_print(&text, graph);
    return text_string(&text);
}

static Graph *joined_graph(Arena *arena, const char *start, const char *rest)
{
    return snippet_graph(arena, arena_printf(arena, "%s\n%s", start, rest));
}

/* ---- Simplifying ---- */

static const char INPUTS[] = "input x: f32[2, 3]; input h: f16[2, 3]; input i: i32[2, 3]; input flag: bool[]";

#define ALL(dtype, value) \
    "expand(reshape(literal(dtype=" dtype ", value=" value "), sizes=[1, 1]), sizes=[2, 3])"

/* The second text must be in the order that simplifying gives. */
static void expect_simplified(Arena *arena, const char *before, const char *after)
{
    const char *got = printed(arena, pass_simplify(arena, joined_graph(arena, INPUTS, before)));
    cr_expect_str_eq(got, printed(arena, joined_graph(arena, INPUTS, after)), "%s\ngave\n%s", before, got);
}

ARENA_TEST(simplify, reaches_the_simple_form)
{
    static const char *const CASES[][2] = {
        {"unused = map.exp(x); output h", "output h"},
        {"output map.exp(x), map.exp(x)", "y = map.exp(x); output y, y"},
        {"output map.mul(" ALL("f32", "1") ", map.div(x, " ALL("f32", "1") "))", "output x"},
        {"output map.sub(map.add(x, " ALL("f32", "-0.0") "), " ALL("f32", "0") ")", "output x"},
        {"output map.add(" ALL("i32", "0") ", i)", "output i"},
        {"output map.select(" ALL("bool", "false") ", map.neg(x), x)", "output x"},
        {"output map.cast(map.add(" ALL("i32", "2048") ", " ALL("i32", "1") "), dtype=f16)",
         "output " ALL("f16", "2048")},
        {"output reshape(permute(" ALL("f32", "2") ", axes=[1, 0]), sizes=[2, 3])",
         "output " ALL("f32", "2")},
        {"output size(sizes=[7])", "output literal(dtype=i64, value=7)"},
        {"output map.cast(map.cast(h, dtype=f32), dtype=f16), map.cast(x, dtype=f32)", "output h, x"},
        {"output map.cast(map.cast(i, dtype=f64), dtype=i32)", "output i"},
        {"output reshape(reshape(x, sizes=[6]), sizes=[3, 2])", "output reshape(x, sizes=[3, 2])"},
        {"output permute(permute(x, axes=[1, 0]), axes=[1, 0])", "output x"},
        {"y = iota(sizes=[24]); output permute(permute(reshape(y, sizes=[2, 3, 4]), axes=[1, 0, 2]), "
         "axes=[0, 2, 1])",
         "y = iota(sizes=[24]); output permute(reshape(y, sizes=[2, 3, 4]), axes=[1, 2, 0])"},
        {"output permute(reshape(x, sizes=[1, 6]), axes=[1, 0])", "output reshape(x, sizes=[6, 1])"},
        {"output expand(expand(reshape(flag, sizes=[1, 1]), sizes=[1, 3]), sizes=[2, 3])",
         "output expand(reshape(flag, sizes=[1, 1]), sizes=[2, 3])"},
        {"output pad(slice(x, start=[0, 0], step=[1, 1], sizes=[2, 3]), before=[0, 0], after=[0, 0], "
         "value=1)",
         "output x"},
        {"output concat(slice(x, start=[0, 0], step=[1, 1], sizes=[0, 3]), x, axis=0)", "output x"},
        {"output call(text=\"f\") { yield map.neg(x) }", "output map.neg(x)"},
        {"output cond(literal(dtype=bool, value=false)) { assert(flag, text=\"no\"); yield x } else { yield "
         "map.neg(x) }",
         "output map.neg(x)"},
        {"a, b = cond(flag) { yield map.exp(x), h } else { yield x, map.neg(h) }; output b",
         "output cond(flag) { yield h } else { yield map.neg(h) }"},
        {"assert(literal(dtype=bool, value=true), text=\"no\"); output x", "output x"},
        {"weight w: f32[2, 3]; y = map.neg(x); output map.add(y, w)",
         "y = map.neg(x); weight w: f32[2, 3]; output map.add(y, w)"},
    };
    for (int i = 0; i < COUNT_OF(CASES); i++)
        expect_simplified(arena, CASES[i][0], CASES[i][1]);
}

ARENA_TEST(simplify, leaves_what_could_change_a_bit_or_fail)
{
    static const char *const CASES[] = {
        "output map.add(x, " ALL("f32", "0") ")",
        "output map.sub(x, " ALL("f32", "-0.0") ")",
        "output map.mul(x, " ALL("f32", "0") ")",
        "output map.div(" ALL("f32", "1") ", x)",
        "output map.sub(x, x), map.eq(x, x)",
        "output literal(dtype=f32, value=0.0); output literal(dtype=f32, value=-0.0)",
        "output map.cast(map.cast(x, dtype=f16), dtype=f32)",
        "output map.cast(map.cast(h, dtype=bf16), dtype=f16)",
        "output map.cast(map.cast(i, dtype=f32), dtype=i32)",
        "output map.cast(map.cast(i, dtype=bool), dtype=i32)",
        "output pad(" ALL("f32", "1") ", before=[1, 0], after=[0, 0], value=0)",
        "output reduce.sum(x, axes=[])",
        "assert(flag, text=\"no\"); assert(literal(dtype=bool, value=false), text=\"never\"); output x",
        "cond(flag) { assert(map.not(flag), text=\"no\") } else { }; output x",
        "output cond(flag) { yield map.exp(x) } else { yield map.exp(x) }; output map.exp(x)",
    };
    for (int i = 0; i < COUNT_OF(CASES); i++)
        expect_simplified(arena, CASES[i], CASES[i]);
}

ARENA_TEST(simplify, keeps_guards_and_the_spelling_of_sizes)
{
    const Graph *graph = snippet_graph(arena, "size n in [1, 9] hint 1; input x: f32[n]; guard n != 5\n"
                                              "one = reshape(literal(dtype=f32, value=1), sizes=[1])\n"
                                              "output expand(map.mul(one, x), sizes=[4])");
    const Graph *simple = pass_simplify(arena, graph);
    graph_verify(simple);
    cr_assert_str_eq(type_string(arena, graph_type(simple, simple->body->results.items[0])), "f32[4]");
    cr_assert_geq(simple->guards.count, 2);
    cr_assert_eq(simple->guards.items[0].holds, graph->guards.items[0].holds);
}

ARENA_TEST(simplify, a_very_long_chain_needs_no_deep_stack)
{
    Graph *graph = snippet_graph(arena, "input x: f32[2]; output x");
    Value x = graph->inputs.items[0];
    for (int i = 0; i < 30000; i++)
        x = graph_add(graph, OP_MAP, &x, 1, &(Attributes){.scalar = SCALAR_SIN});
    graph_add_output(graph, "last", x);
    cr_assert_eq(pass_fold_scales(arena, pass_copy(arena, graph))->body->nodes.count, 30001);
}

ARENA_TEST(copy, outlives_the_original_and_prints_alike)
{
    Arena *brief = arena_create(arena);
    const Graph *graph =
        snippet_graph(brief, "size n in [2, inf] hint 8; guard n % 2 == 0; input x: f32[n]\n"
                             "origin \"here\"; dead = reshape(x, sizes=[2, n // 2]); output x");
    const char *before = printed(arena, graph);
    const Graph *copy = pass_copy(arena, graph);
    arena_destroy(brief);
    cr_assert_str_eq(printed(arena, copy), before);
}

/* ---- Folding scales ---- */

static const char LAYERS[] =
    "hone 1\n"
    "def along(c, sizes, y) { return expand(reshape(c, sizes=sizes), sizes=shape(y)) }\n"
    "def scale(y, c) { return map.mul(y, along(c, [1, 4, 1], y)) }\n"
    "def shift(y, c) { return map.add(along(c, [1, 4, 1], y), y) }\n"
    "def convolve(x, w) { return conv(x, w, step=[1], before=[1], after=[1], dilation=[1], groups=2) }\n"
    "def round(y, t) { return map.cast(map.cast(y, dtype=t), dtype=f32) }\n"
    "graph main {\n"
    "size n in [1, 3] hint 2; input x: f32[n, 4, 4]; input h: f16[n, 4, 4]; input free: f32[4]\n"
    "weight w: f32[4, 2, 3] = normal(0, 1); weight g: f16[4, 2, 3] = normal(0, 1); weight m: f32[1, 4, 4] = "
    "normal(0, 1)\n"
    "weight a: f32[4] = uniform(0.5, 2); weight b: f32[4] = normal(0, 1); weight c: f32[4] = normal(0, 1)\n";

/* The ops that depend on an input, views aside: those that every call pays for. */
static const char *run_time_ops(Arena *arena, const Graph *graph)
{
    bool *varies = NEW_ARRAY(arena, bool, graph->values.count);
    Text text = {arena};
    LIST_EACH (item, graph->body->nodes) {
        const Node *node = *item;
        for (int i = 0; i < node->operand_count; i++)
            varies[node->result] |= varies[node->operands[i]];
        if (varies[node->result] && !primitive_of(node->op)->is_view)
            text_add(&text, "%s%s", text.length ? " " : "",
                     node->op == OP_MAP ? scalar_info(node->at.scalar)->name : primitive_of(node->op)->name);
        varies[node->result] |= node->op == OP_INPUT;
    }
    return text_string(&text);
}

static void expect_folded(Arena *arena, const char *statements, const char *ops, double tolerance)
{
    const Graph *graph =
        import_text(arena, arena_printf(arena, "%s%s\n}", LAYERS, statements), "layers", NULL);
    const Graph *folded = pass_fold_scales(arena, pass_simplify(arena, graph));
    graph_verify(folded);
    cr_expect_str_eq(run_time_ops(arena, folded), ops, "%s: %s", statements, run_time_ops(arena, folded));
    RandomCall call = random_call(arena, &(RandomGraph){.graph = graph}, 1);
    const Tensor *wanted = random_call_outputs(arena, graph, call),
                 *got = random_call_outputs(arena, folded, call);
    for (int i = 0; i < graph->output_names.count; i++) {
        const char *difference = tensor_difference(arena, &got[i], &wanted[i], tolerance);
        cr_expect(!difference, "%s: %s", statements, difference);
    }
}

ARENA_TEST(fold_scales, leaves_one_product_and_one_shift)
{
    static const char *const CASES[][2] = {
        {"output scale(convolve(x, w), a)", "conv"},
        {"output shift(scale(shift(convolve(x, w), c), a), b)", "conv add"},
        {"output shift(scale(shift(scale(convolve(x, w), a), b), c), a)", "conv add"},
        {"output scale(convolve(x, w), a), scale(convolve(map.neg(x), w), b)", "conv neg conv"},
        {"output shift(scale(convolve(shift(scale(convolve(x, w), a), b), w), a), b)", "conv add conv add"},
        {"y = scale(convolve(x, w), a); output y, shift(y, b)", "conv add"},
        {"y = reshape(contract(reshape(x, sizes=[1, 4 * n, 4]), m), sizes=[4 * n, 4])\n"
         "output map.mul(along(a, [1, 4], y), map.add(y, along(b, [1, 4], y)))",
         "contract add"},
        {"output scale(contract(m, reshape(x, sizes=[1, 4, 4 * n])), a)", "contract"},
    };
    for (int i = 0; i < COUNT_OF(CASES); i++)
        expect_folded(arena, CASES[i][0], CASES[i][1], 1e-4);
}

ARENA_TEST(fold_scales, drops_only_a_half_products_own_rounding)
{
    expect_folded(arena, "output shift(scale(round(shift(convolve(h, g), c), f16), a), b)", "conv fma", 0.02);
    expect_folded(arena, "output scale(round(scale(round(convolve(h, g), f16), a), f16), a)",
                  "conv mul cast cast mul", 0.05);
}

ARENA_TEST(fold_scales, leaves_the_rest_alone)
{
    static const char *const CASES[][2] = {
        {"y = convolve(x, w); output y, scale(y, a)", "conv mul"},
        {"y = convolve(x, w); output scale(y, a), scale(y, b)", "conv mul mul"},
        {"y = shift(convolve(x, w), b); output y, scale(y, a)", "conv add mul"},
        {"output scale(convolve(x, w), free)", "conv mul"},
        {"output scale(shift(convolve(x, w), free), a)", "conv add mul"},
        {"output scale(contract(x, x), a)", "contract mul"},
        {"y = convolve(x, w); output map.mul(y, along(a, [1, 1, 4], y))", "conv mul"},
        {"y = reshape(convolve(x, w), sizes=[4 * n, 4, 1]); output scale(y, a)", "conv mul"},
        {"output scale(map.abs(convolve(x, w)), a)", "conv abs mul"},
        {"output scale(round(convolve(x, w), f16), a)", "conv cast cast mul"},
        {"output scale(round(convolve(h, g), bf16), a)", "conv cast cast mul"},
        {"output shift(round(convolve(h, g), f16), b)", "conv cast cast add"},
    };
    for (int i = 0; i < COUNT_OF(CASES); i++)
        expect_folded(arena, CASES[i][0], CASES[i][1], SAME_BITS);
}
