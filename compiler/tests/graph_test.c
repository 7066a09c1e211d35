/* Type inference, its guards and refusals, scopes, and the verifier. */
#include "graph/graph.h"

#include <string.h>

#include "graph/primitives.h"
#include "support/guards.h"
#include "support/protect.h"
#include "support/snippet.h"

static const char INPUTS[] =
    "size n in [0, inf] hint 4; size m in [1, 100] hint 4\n"
    "input d: f32[n, m]; input x: f32[2, 3]; input h: f16[2, 3]; input i: i64[2, 3]\n"
    "input b: bool[2, 3]; input v: f32[6]; input e: f32[0, 3]; input s: f32[]\n"
    "input flag: bool[]; input k: i64[]; input image: f16[2, 4, 9]; input w: f16[6, 2, 3]\n";

static const char *with_inputs(Arena *arena, const char *expression)
{
    return arena_printf(arena, "%soutput %s", INPUTS, expression);
}

#define CONV_OF(operands, step, before, groups) \
    "conv(" operands ", step=" step ", before=" before ", after=[0], dilation=[2], groups=" groups ")"

ARENA_TEST(graph, infers_types)
{
    static const char *const CASES[][2] = {
        {"iota(sizes=[n + 1])", "i64[n + 1]"},
        {"size(sizes=[n - 9])", "i64[]"},
        {"map.lt(h, h)", "bool[2, 3]"},
        {"map.select(b, i, i)", "i64[2, 3]"},
        {"map.cast(d, dtype=u8)", "u8[n, m]"},
        {"reduce.sum(x, axes=[0])", "f32[3]"},
        {"reduce.max(e, axes=[0, 1])", "f32[]"},
        {"reduce.min(s, axes=[])", "f32[]"},
        {"reduce.argmax(h, i, axes=[1])[1]", "i64[2]"},
        {"contract(image, reshape(image, sizes=[2, 9, 4]))", "f32[2, 4, 4]"},
        {CONV_OF("image, w", "[2]", "[1]", "2"), "f32[2, 6, 3]"},
        {"reshape(e, sizes=[7, 0])", "f32[7, 0]"},
        {"reshape(s, sizes=[1, 1])", "f32[1, 1]"},
        {"permute(w, axes=[2, 0, 1])", "f16[3, 6, 2]"},
        {"expand(reshape(s, sizes=[1]), sizes=[0])", "f32[0]"},
        {"slice(v, start=[5], step=[-2], sizes=[3])", "f32[3]"},
        {"slice(v, start=[99], step=[1], sizes=[0])", "f32[0]"},
        {"pad(e, before=[1, 0], after=[2, 0], value=0)", "f32[3, 3]"},
        {"window(image, axes=[2], sizes=[3], step=[2], dilation=[2])", "f16[2, 4, 3, 3]"},
        {"concat(x, e, x, axis=0)", "f32[4, 3]"},
        {"gather(v, i)", "f32[2, 3]"},
        {"gather(s)", "f32[]"},
        {"cond(flag) { yield x } else { yield map.neg(x) }", "f32[2, 3]"},
    };
    for (int i = 0; i < COUNT_OF(CASES); i++) {
        const Graph *graph = snippet_graph(arena, with_inputs(arena, CASES[i][0]));
        const char *type = type_string(arena, graph_type(graph, graph->body->results.items[0]));
        cr_expect_str_eq(type, CASES[i][1], "%s is %s", CASES[i][0], type);
    }
}

ARENA_TEST(graph, refuses_what_does_not_fit)
{
    static const char *const CASES[][2] = {
        {"iota(sizes=[-1])", "a size (-1) must be at least 0"},
        {"iota(sizes=[-1 - n])", "must be at least 0"},
        {"iota(sizes=[2, 2])", "sizes must have 1 entry, not 2"},
        {"iota(x, sizes=[2])", "takes 0 operands, not 1"},
        {"size(sizes=[])", "sizes must have 1 entry"},
        {"map.add(x)", "add(f32[2, 3]): it takes 2 operands, not 1"},
        {"map.add(x, h)", "operand 1 must be f32"},
        {"map.add(x, v)", "operand 1 must have rank 2"},
        {"map.add(x, e)", "sizes (2 and 0) must be equal"},
        {"map.add(b, b)", "does not take bool"},
        {"map.exp(i)", "does not take i64"},
        {"map.xor(x, x)", "does not take f32"},
        {"map.select(x, x, x)", "operand 0 must be bool"},
        {"reduce.sum(h, axes=[0])", "sum takes i32, i64, f32 or f64"},
        {"reduce.prod(b, axes=[0])", "prod takes i32"},
        {"reduce.sum(x, axes=[2])", "axis 2 is out of range for rank 2"},
        {"reduce.sum(x, axes=[-1])", "axis -1 is out of range"},
        {"reduce.sum(x, axes=[1, 1])", "axis 1 is repeated"},
        {"reduce.sum(x, axes=[1, 0])", "axes must ascend"},
        {"reduce.sum(x, axes=[n])", "axes must be constant"},
        {"reduce.argmax(x, axes=[0])", "takes 2 operands"},
        {"reduce.argmax(x, x, axes=[0])", "operand 1 must be i64"},
        {"contract(x, x)", "operand 0 must have rank 3"},
        {"contract(image, w)", "batch sizes (2 and 6)"},
        {"contract(image, image)", "contracted sizes (9 and 4)"},
        {"contract(reshape(b, sizes=[6, 1, 1]), reshape(b, sizes=[6, 1, 1]))", "does not take bool"},
        {CONV_OF("x, x", "[1]", "[0]", "1"), "rank 3, 4 or 5"},
        {CONV_OF("image, map.cast(w, dtype=f32)", "[1]", "[0]", "2"), "operand 1 must be f16"},
        {CONV_OF("image, w", "[1]", "[0]", "0"), "groups (0) must be at least 1"},
        {CONV_OF("image, w", "[1]", "[0]", "1"), "(4 and 2) must be equal"},
        {CONV_OF("image, reshape(w, sizes=[9, 2, 2])", "[1]", "[0]", "2"),
         "must divide the output channels (9)"},
        {CONV_OF("image, reshape(w, sizes=[2, 2, 9])", "[1]", "[0]", "2"), "span (17) must be at most 9"},
        {CONV_OF("image, w", "[0]", "[0]", "2"), "step (0) must be at least 1"},
        {CONV_OF("image, w", "[m]", "[0]", "2"), "step must be constant"},
        {CONV_OF("image, w", "[1, 1]", "[0]", "2"), "step must have 1 entry"},
        {CONV_OF("image, w", "[1]", "[-1]", "2"), "before (-1) must be at least 0"},
        {"reshape(x, sizes=[7])", "element counts (6 and 7)"},
        {"reshape(x, sizes=[-2, -3])", "a size (-2)"},
        {"reshape(e, sizes=[0, 2**40, 2**40])", "at most 2^56 elements"},
        {"reshape(s, sizes=[1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1])",
         "rank 17 is over the limit"},
        {"permute(x, axes=[0])", "axes must have 2 entries"},
        {"permute(x, axes=[0, 0])", "axis 0 is repeated"},
        {"expand(x, sizes=[4, 3])", "(2 and 4) must be equal"},
        {"expand(s, sizes=[4])", "sizes must have 0 entries"},
        {"expand(reshape(s, sizes=[1, 1]), sizes=[2**32, 2**32])", "at most 2^56 elements"},
        {"slice(v, start=[4], step=[1], sizes=[3])", "elements 4 to 6 must lie inside axis 0, of size 6"},
        {"slice(v, start=[-1], step=[1], sizes=[3])", "elements -1 to 1"},
        {"slice(v, start=[3], step=[-2], sizes=[3])", "elements 3 to -1"},
        {"slice(v, start=[6], step=[-1], sizes=[1])", "elements 6 to 6"},
        {"slice(v, start=[0], step=[0], sizes=[9])", "step must not be 0"},
        {"slice(x, start=[0], step=[1, 1], sizes=[1, 1])", "start must have 2 entries"},
        {"pad(v, before=[0], after=[-1], value=0)", "after (-1) must be at least 0"},
        {"pad(v, before=[2**56], after=[0], value=0)", "at most 2^56 elements"},
        {"window(v, axes=[0], sizes=[4], step=[1], dilation=[2])", "span (7) must be at most 6"},
        {"window(v, axes=[0], sizes=[2], step=[1], dilation=[0])", "dilation (0) must be at least 1"},
        {"window(v, axes=[1], sizes=[2], step=[1], dilation=[1])", "axis 1 is out of range"},
        {"concat(axis=0)", "needs an operand"},
        {"concat(s, s, axis=0)", "axis 0 is out of range for rank 0"},
        {"concat(x, e, axis=1)", "sizes (2 and 0)"},
        {"concat(x, h, axis=1)", "operand 1 must be f32"},
        {"gather(x, i)", "takes 3 operands"},
        {"gather(v, x)", "operand 1 must be i64"},
        {"gather(x, i, k)", "operand 2 must have rank 2"},
        {"assert(b, text=\"no\")", "operand 0 must have rank 0"},
        {"assert(flag, s, text=\"{}\")", "operand 1 must be i64"},
        {"assert(flag, k, k, text=\"{}\")", "no {} for operand 2"},
        {"cond(k) { yield x } else { yield x }", "operand 0 must be bool"},
        {"cond(flag) { yield x } else { yield h }", "give f32[2, 3] and f16[2, 3] as result 0"},
        {"cond(flag) { yield x, x } else { yield x }", "give 2 and 1 results"},
        {"x; output \"output_0\" = x", "two outputs are named 'output_0'"},
        {"x; input again \"x\": f32[]", "two inputs are named 'x'"},
    };
    for (int i = 0; i < COUNT_OF(CASES); i++) {
        const char *message = snippet_refusal(arena, with_inputs(arena, CASES[i][0]));
        cr_expect(message && strstr(message, CASES[i][1]), "%s: %s", CASES[i][0],
                  message ? message : "accepted");
    }
}

ARENA_TEST(graph, guards_what_it_cannot_prove)
{
    static const struct {
        const char *expression;
        int64_t good[2], bad[2];
    } CASES[] = {
        {"slice(d, start=[2, 0], step=[1, 1], sizes=[3, m])", {5, 1}, {4, 1}},
        {"slice(d, start=[0, 7], step=[1, 1], sizes=[n, m - 1])", {3, 1}, {3, 2}},
        {"slice(v, start=[0], step=[m], sizes=[2])", {0, 5}, {0, 6}},
        {"slice(v, start=[0], step=[m - 2], sizes=[2])", {0, 3}, {0, 1}},
        {"reshape(d, sizes=[12])", {3, 4}, {3, 5}},
        {"reshape(d, sizes=[n // 2, 2, m])", {6, 1}, {7, 1}},
        {"iota(sizes=[n - 2])", {2, 1}, {1, 1}},
        {"map.add(d, permute(d, axes=[1, 0]))", {4, 4}, {4, 5}},
        {"expand(d, sizes=[3, m])", {3, 1}, {1, 1}},
        {"window(d, axes=[0], sizes=[3], step=[2], dilation=[1])", {3, 1}, {2, 1}},
        {"pad(v, before=[n - 1], after=[0], value=0)", {1, 1}, {0, 1}},
        {"expand(reshape(s, sizes=[1, 1]), sizes=[n, n])", {1 << 28, 1}, {(int64_t)1 << 32, 1}},
    };
    for (int i = 0; i < COUNT_OF(CASES); i++) {
        const Graph *graph = snippet_graph(arena, with_inputs(arena, CASES[i].expression));
        cr_expect(guards_admit(graph, CASES[i].good), "%s is too strict", CASES[i].expression);
        cr_expect(!guards_admit(graph, CASES[i].bad), "%s is not guarded", CASES[i].expression);
    }
}

ARENA_TEST(graph, needs_no_guard_for_what_it_proves_and_one_for_a_repeated_fact)
{
    const char *start = "size n in [0, 99] hint 4; input x: f32[n, 4]\n";
    const char *proved =
        "output slice(reshape(x, sizes=[2, 2 * n]), start=[0, 2 * n - 1], step=[1, -1], sizes=[2, 2 * n])";
    const char *twice = "for i in range(2) { output slice(x, start=[0, 0], step=[1, 1], sizes=[1, 4]) }";
    cr_expect_eq(snippet_graph(arena, arena_printf(arena, "%s%s", start, proved))->guards.count, 0);
    cr_expect_eq(snippet_graph(arena, arena_printf(arena, "%s%s", start, twice))->guards.count, 1);
}

ARENA_TEST(graph, describes_nodes_without_names)
{
    const Graph *graph =
        snippet_graph(arena, "input secret: f16[2]; output pad(secret, before=[1], after=[0], value=0.1)");
    Text text = {arena};
    LIST_EACH (node, graph->body->nodes) {
        primitive_describe(&text, graph, *node, NULL);
        text_add(&text, ";");
    }
    cr_assert_str_eq(text_string(&text),
                     "input f16 sizes=[2];pad before=[1] after=[0] value=0.0999755859375;");
}

/* ---- Mistakes that only a pass or an importer can make ---- */

typedef struct {
    void (*make)(Graph *graph);
    const char *words;
} Mistake;

enum { X = 1, NEGATED = 2 }; /* the values of the graph that each mistake starts from */

static Value negate(Graph *graph, Value x)
{
    return graph_add(graph, OP_MAP, &x, 1, &(Attributes){.scalar = SCALAR_NEG});
}

static void use_an_unknown_value(Graph *graph)
{
    negate(graph, 99);
}

static void use_a_value_of_a_closed_region(Graph *graph)
{
    graph_open_region(graph);
    Value inner = negate(graph, X);
    graph_close_region(graph, &inner, 1);
    negate(graph, inner);
}

static void nest_without_end(Graph *graph)
{
    for (int i = 0; i <= MAX_REGION_DEPTH; i++)
        graph_open_region(graph);
}

static void leave_a_region_open(Graph *graph)
{
    graph_open_region(graph);
}

static void omit_a_region(Graph *graph)
{
    graph_add(graph, OP_CALL, NULL, 0, NULL);
}

static void put_an_input_in_a_region(Graph *graph)
{
    graph_open_region(graph);
    graph_add(graph, OP_INPUT, NULL, 0, &(Attributes){.text = "y"});
}

static void misdescribe_a_weight(Graph *graph)
{
    Weight weight = {tensor_allocate(graph->arena, HONE_F32, 1, (int64_t[]){2})};
    Attributes at = {.text = "w", .dtype = HONE_F32, .sizes = {(Sym[]){sym_const(3)}, 1}, .weight = &weight};
    graph_add(graph, OP_WEIGHT, NULL, 0, &at);
}

static void guard_the_impossible(Graph *graph)
{
    graph_add_guard(graph, sym_const(0), "0 > 1");
}

static void swap_two_nodes(Graph *graph)
{
    graph->body->nodes.items[0] = graph_node(graph, NEGATED);
    graph->body->nodes.items[1] = graph_node(graph, X);
}

static void change_a_type(Graph *graph)
{
    graph->values.items[NEGATED].type.dtype = HONE_F64;
}

static void lose_the_guards(Graph *graph)
{
    graph->guard_set = (Map){graph->arena};
}

static void make_mistake(Arena *arena, void *data)
{
    Graph *graph = snippet_graph(arena, "size n in [0, inf] hint 2; input x: f32[n]; output map.neg(x)");
    ((const Mistake *)data)->make(graph);
    graph_verify(graph);
}

Test(graph, building_or_verifying_finds_each_mistake)
{
    Mistake mistakes[] = {
        {use_an_unknown_value, "value 99 is not defined"},
        {use_a_value_of_a_closed_region, "outside the region that defines it"},
        {nest_without_end, "more than 64 deep"},
        {leave_a_region_open, "still open"},
        {omit_a_region, "call needs 1 region"},
        {put_an_input_in_a_region, "input 'y' is inside a region"},
        {misdescribe_a_weight, "the values of 'w' are not f32[3]"},
        {guard_the_impossible, "can never hold: 0 > 1"},
        {swap_two_nodes, "used before its definition"},
        {change_a_type, "is f64[n], but its map gives f32[n]"},
        {lose_the_guards, "a guard is missing"},
    };
    for (int i = 0; i < COUNT_OF(mistakes); i++)
        expect_failure(make_mistake, &mistakes[i], mistakes[i].words);
}
