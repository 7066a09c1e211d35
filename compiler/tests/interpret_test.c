/* The interpreter, against values worked out by hand. */
#include "graph/interpret.h"

#include <sys/resource.h>

#include "support/difference.h"
#include "support/protect.h"
#include "support/snippet.h"

static const char WEIGHTS[] =
    "weight x: f32[2, 3] = [1, 2, 3, 4, 5, 6]; weight v: i32[5] = [10, 20, 30, 40, 50]\n"
    "weight e: f32[0, 2] = []; yes = literal(dtype=bool, value=true)\n";

static Tensor output_of(Arena *arena, const Graph *graph, int index, Interpretation request)
{
    Binding wanted = {graph->body->results.items[index]};
    request.wanted = &wanted;
    request.wanted_count = 1;
    graph_interpret(arena, graph, &request);
    return wanted.tensor;
}

/* Statements that define y, then its type and values. */
typedef const char *Case[2];

static void check_cases(Arena *arena, const Case *cases, int count, bool exact)
{
    for (int i = 0; i < count; i++) {
        const Graph *graph =
            snippet_graph(arena, arena_printf(arena, "%s%s\nweight wanted: %s\noutput y, wanted", WEIGHTS,
                                              cases[i][0], cases[i][1]));
        Tensor got = output_of(arena, graph, 0, (Interpretation){.exact = exact, .effects = true});
        Tensor wanted = output_of(arena, graph, 1, (Interpretation){0});
        const char *difference = tensor_difference(arena, &got, &wanted, SAME_BITS);
        cr_expect(!difference, "%s: %s", cases[i][0], difference);
    }
}

ARENA_TEST(interpret, views_and_moves)
{
    static const Case CASES[] = {
        {"y = iota(sizes=[3])", "i64[3] = [0, 1, 2]"},
        {"y = permute(x, axes=[1, 0])", "f32[3, 2] = [1, 4, 2, 5, 3, 6]"},
        {"y = reshape(permute(x, axes=[1, 0]), sizes=[2, 3])", "f32[2, 3] = [1, 4, 2, 5, 3, 6]"},
        {"y = reshape(expand(reshape(x, sizes=[1, 6]), sizes=[2, 6]), sizes=[2, 3, 2])",
         "f32[2, 3, 2] = [1, 2, 3, 4, 5, 6, 1, 2, 3, 4, 5, 6]"},
        {"y = slice(x, start=[1, 0], step=[-1, 2], sizes=[2, 2])", "f32[2, 2] = [4, 6, 1, 3]"},
        {"y = slice(v, start=[2], step=[2**61], sizes=[1])", "i32[1] = [30]"},
        {"y = pad(x, before=[0, 1], after=[1, 0], value=-inf)",
         "f32[3, 4] = [-inf, 1, 2, 3, -inf, 4, 5, 6, -inf, -inf, -inf, -inf]"},
        {"y = pad(e, before=[1, 0], after=[0, 0], value=-0.0)", "f32[1, 2] = [-0.0, -0.0]"},
        {"y = window(v, axes=[0], sizes=[2], step=[2], dilation=[2])", "i32[2, 2] = [10, 30, 30, 50]"},
        {"y = window(x, axes=[1, 0], sizes=[2, 2], step=[1, 1], dilation=[1, 1])",
         "f32[1, 2, 2, 2] = [1, 4, 2, 5, 2, 5, 3, 6]"},
        {"y = concat(x, permute(e, axes=[1, 0]), map.neg(x), axis=1)",
         "f32[2, 6] = [1, 2, 3, -1, -2, -3, 4, 5, 6, -4, -5, -6]"},
        {"weight i: i64[5] = [1, 0, 2, -1, 1]; weight j: i64[5] = [2, 1, 0, 0, 3]; y = gather(x, i, j)",
         "f32[5] = [6, 2, 0, 0, 0]"},
        {"i = iota(sizes=[2]); y = gather(e, i, i)", "f32[2] = [0, 0]"},
        {"y = gather(yes)", "bool[] = [true]"},
        {"y = map.exp(e)", "f32[0, 2] = []"},
    };
    check_cases(arena, CASES, COUNT_OF(CASES), false);
}

ARENA_TEST(interpret, reductions_and_products)
{
    static const Case CASES[] = {
        {"y = reduce.sum(x, axes=[0])", "f32[3] = [5, 7, 9]"},
        {"y = reduce.prod(x, axes=[1])", "f32[2] = [6, 120]"},
        {"y = reduce.min(v, axes=[0])", "i32[] = [10]"},
        {"y = reduce.sum(e, axes=[0])", "f32[2] = [0, 0]"},
        {"y = reduce.max(e, axes=[0, 1])", "f32[] = [-inf]"},
        {"weight a: f32[3] = [16777216, 1, 1]; y = reduce.sum(a, axes=[0])", "f32[] = [16777218]"},
        {"weight a: i32[2] = [65536, 65537]; y = reduce.prod(a, axes=[0])", "i32[] = [65536]"},
        {"weight a: f16[3] = [1, nan, 2]; y = reduce.max(a, axes=[0])", "f16[] = [nan]"},
        {"weight a: f32[4] = [9, nan, inf, nan]; y = reduce.argmin(a, iota(sizes=[4]), axes=[0])[1]",
         "i64[] = [1]"},
        {"weight a: f32[3] = [-inf, -inf, -inf]; weight i: i64[3] = [7, 5, 6]; y = reduce.argmax(a, i, "
         "axes=[0])[1]",
         "i64[] = [5]"},
        {"y = reduce.sum(reshape(iota(sizes=[2002]), sizes=[1001, 2]), axes=[0])",
         "i64[2] = [1001000, 1002001]"},
        {"i = iota(sizes=[1000]); a = map.cast(i, dtype=i8); y = reduce.argmin(a, i, axes=[0])[1]",
         "i64[] = [128]"},
        {"y = contract(reshape(x, sizes=[1, 2, 3]), reshape(x, sizes=[1, 3, 2]))",
         "f32[1, 2, 2] = [22, 28, 49, 64]"},
        {"weight a: i8[1, 1, 1] = [100]; y = contract(a, a)", "i8[1, 1, 1] = [16]"},
        {"weight a: f16[1, 1, 1] = [2047]; y = contract(a, a)", "f32[1, 1, 1] = [4190209]"},
        {"weight w: f32[2, 1, 2] = [1, 10, -1, 1]\n"
         "y = conv(reshape(x, sizes=[1, 2, 3]), w, step=[2], before=[1], after=[1], dilation=[2], groups=2)",
         "f32[1, 2, 2] = [20, 2, 5, -5]"},
    };
    check_cases(arena, CASES, COUNT_OF(CASES), false);
}

ARENA_TEST(interpret, a_map_overwrites_no_value_that_is_still_needed)
{
    static const Case CASES[] = {
        {"a = map.neg(x); y = map.add(map.abs(a), a)", "f32[2, 3] = [0, 0, 0, 0, 0, 0]"},
        {"a = map.neg(v); y = map.add(a, slice(a, start=[4], step=[-1], sizes=[5]))",
         "i32[5] = [-60, -60, -60, -60, -60]"},
        {"a = map.neg(x); b = cond(yes) { yield a } else { yield x }; y = map.sub(map.neg(b), a)",
         "f32[2, 3] = [2, 4, 6, 8, 10, 12]"},
        {"a = map.neg(x); y = cond(map.not(yes)) { yield map.neg(a) } else { yield map.mul(a, a) }",
         "f32[2, 3] = [1, 4, 9, 16, 25, 36]"},
    };
    check_cases(arena, CASES, COUNT_OF(CASES), false);
}

ARENA_TEST(interpret, exact_mode_rounds_nowhere)
{
    static const char SUM[] = "weight a: f16[1] = [2048]; weight b: f16[1] = [1]; y = map.add(a, b)";
    static const char CAST[] = "weight a: f32[1] = [257]; y = map.cast(a, dtype=bf16)";
    static const char INTEGER[] = "weight a: i32[1] = [16777217]; y = map.cast(a, dtype=f32)";
    static const Case ROUNDED[] = {
        {SUM, "f16[1] = [2048]"}, {CAST, "bf16[1] = [256]"}, {INTEGER, "f32[1] = [16777216]"}};
    static const Case EXACT[] = {
        {SUM, "f64[1] = [2049]"}, {CAST, "f64[1] = [257]"}, {INTEGER, "f64[1] = [16777217]"}};
    check_cases(arena, ROUNDED, COUNT_OF(ROUNDED), false);
    check_cases(arena, EXACT, COUNT_OF(EXACT), true);
}

ARENA_TEST(interpret, a_cut_needs_nothing_above_it_and_may_lie_in_a_branch)
{
    const Graph *graph =
        snippet_graph(arena, "input flag: bool[]; input x: f32[2]; weight absent: f32[2]\n"
                             "output cond(flag) { yield map.neg(map.mul(x, absent)) } else { yield x }");
    const Node *negation =
        graph_node(graph, graph_node(graph, graph->body->results.items[0])->regions[0]->results.items[0]);
    double memory[] = {1.5, 0, -3};
    Binding given = {negation->operands[0], {memory + 2, HONE_F64, 1, {2}, {-2}}},
            wanted = {negation->result};
    graph_interpret(
        arena, graph,
        &(Interpretation){.given = &given, .given_count = 1, .wanted = &wanted, .wanted_count = 1});
    Tensor due = tensor_dense((float[]){3, -1.5F}, HONE_F32, 1, (int64_t[]){2});
    cr_assert_null(tensor_difference(arena, &wanted.tensor, &due, 0));
    cr_assert_eq(memory[0], 1.5);
}

ARENA_TEST(interpret, frees_values_as_it_goes)
{
    /* Each step makes 8 MB, and only maps could overwrite theirs. */
    const Graph *graph =
        snippet_graph(arena, "x = iota(sizes=[2**20]); for i in range(100) { x = concat(x, axis=0) }\n"
                             "output reduce.max(x, axes=[0])");
    Tensor got = output_of(arena, graph, 0, (Interpretation){0});
    cr_assert_eq(tensor_element(&got, 0).integer, (1 << 20) - 1);
#ifndef __SANITIZE_ADDRESS__ /* it keeps freed memory */
    struct rusage usage;
    cr_assert_eq(getrusage(RUSAGE_SELF, &usage), 0);
    cr_assert_lt(usage.ru_maxrss, 200 << 10);
#endif
}

/* ---- Failures ---- */

typedef struct {
    const char *statements, *words;
    int64_t size;  /* of n */
    int64_t given; /* the length of the tensor given for the first input, if it is not 0 */
} Failure;

static void run_failure(Arena *arena, void *data)
{
    const Failure *failure = data;
    const Graph *graph = snippet_graph(
        arena, arena_printf(arena, "size n in [1, 6] hint 2; input x: f32[n]\n%s", failure->statements));
    Binding given = {graph->inputs.items[0], tensor_allocate(arena, HONE_F32, 1, &failure->given)};
    output_of(arena, graph, 0, (Interpretation){&failure->size, &given, failure->given > 0, .effects = true});
}

Test(interpret, failures_name_their_cause)
{
    Failure failures[] = {
        {"output x", "input 'x' was not given", 2, 0},
        {"output x", "the tensor given for x is not f32[n]", 2, 3},
        {"output x", "Expected size n to be <= 6, but got 7", 7, 7},
        {"weight w: f32[2]; output w", "weight 'w' is declared without values", 2, 2},
        {"output slice(x, start=[2], step=[1], sizes=[1])", "elements 2 to 2 must lie inside axis 0", 2, 2},
        {"k = size(sizes=[n]); call(text=\"f\") { assert(map.ne(k, k), k, map.neg(k), text=\"{} is not {}\") "
         "}; output x",
         "2 is not -2", 2, 2},
    };
    for (int i = 0; i < COUNT_OF(failures); i++)
        expect_failure(run_failure, &failures[i], failures[i].words);
}

ARENA_TEST(interpret, assertions_run_only_on_request_and_in_the_branch_taken)
{
    const char *start = "no = literal(dtype=bool, value=false); output no\n";
    const Graph *plain = snippet_graph(arena, arena_printf(arena, "%sassert(no, text=\"ran\")", start));
    const Graph *branch =
        snippet_graph(arena, arena_printf(arena, "%scond(no) { assert(no, text=\"ran\") } else { }", start));
    cr_assert_eq(output_of(arena, plain, 0, (Interpretation){0}).dtype, HONE_BOOL);
    cr_assert_eq(output_of(arena, branch, 0, (Interpretation){.effects = true}).dtype, HONE_BOOL);
}

ARENA_TEST(interpret, an_assertion_message_is_filled_in_and_cut_to_fit)
{
    hone_error error;
    assertion_message(&error, "%s {} of {} {}", (int64_t[]){INT64_MIN, 3}, 2);
    cr_assert_str_eq(error.message, "%s -9223372036854775808 of 3 {}");
    int room = sizeof error.message - 1;
    assertion_message(&error, arena_printf(arena, "%*s{} and more", room - 2, ""), (int64_t[]){12345}, 1);
    cr_assert_str_eq(error.message + room - 2, "12");
}
