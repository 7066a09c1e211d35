/* The ATen table: binding arguments, the forms that passes rely on, and run-time checks. Values are
 * compared with PyTorch's in exports_test.c. */
#include <string.h>

#include "base/files.h"
#include "graph/print.h"
#include "import/aten_table.h"
#include "passes/passes.h"
#include "support/guards.h"
#include "support/protect.h"
#include "support/snippet.h"

static const char INPUTS[] = "input x: f32[2, 4, 6, 6]; input w: f32[5, 6]; input b: f32[5]; input c: f32[4];"
                             "input i: i64[3]; input h: f16[3]; input k: f16[3, 3, 1];";

static const char *with_inputs(Arena *arena, const char *expression)
{
    return arena_printf(arena, "%s output %s", INPUTS, expression);
}

static const Graph *build(Arena *arena, const char *expression)
{
    return pass_simplify(arena, snippet_graph(arena, with_inputs(arena, expression)));
}

static const Node *result_of(const Graph *graph)
{
    return graph_node(graph, graph->body->results.items[0]);
}

/* The nodes behind a value, as a nested text with their types. */
static void describe(Text *text, const Graph *graph, Value value)
{
    const Node *node = graph_node(graph, value);
    primitive_describe(text, graph, node, NULL);
    text_add(text, " %s(", type_string(text->arena, graph_type(graph, value)));
    for (int i = 0; i < node->operand_count; i++)
        describe(text, graph, node->operands[i]);
    text_add(text, ")");
}

static const char *tree(Arena *arena, const char *expression)
{
    const Graph *graph = build(arena, expression);
    Text text = {arena};
    describe(&text, graph, graph->body->results.items[0]);
    return text_string(&text);
}

static int count_assertions(const Graph *graph)
{
    int count = 0;
    LIST_EACH (node, graph->body->nodes)
        count += (*node)->op == OP_ASSERT;
    return count;
}

Test(aten, finds_ops_by_name_overload_and_synonym)
{
    cr_expect(aten_find("add") && aten_find("add") == aten_find("add.Scalar"));
    cr_expect(aten_find("max.dim") && aten_find("max.dim") != aten_find("max.default"));
    cr_expect_eq(aten_find("multiply.Tensor"), aten_find("mul.Tensor"));
    static const char *const UNKNOWN[] = {"", "ad", "add_", "add.", "add.out", "add.Tens", "view.dtype"};
    for (int i = 0; i < COUNT_OF(UNKNOWN); i++)
        cr_expect_null(aten_find(UNKNOWN[i]), "%s", UNKNOWN[i]);
}

ARENA_TEST(aten, every_row_is_well_formed_and_documented)
{
    const char *manual = file_read_text(arena, HONE_SOURCE_DIR "/docs/models.md");
    for (const AtenOp *const *family = ATEN_FAMILIES; *family; family++) {
        for (const AtenOp *op = *family; op->name; op++) {
            int parameters = 1;
            for (const char *at = op->signature; *at; at++)
                parameters += *at == ',';
            cr_expect_leq(parameters, MAX_PARAMETERS, "%s", op->name);
            cr_expect_eq(!!op->tensor + !!op->general + !!op->unary, 1, "%s", op->name);
            const char *first =
                arena_printf(arena, "%s.%.*s", op->name, (int)strcspn(op->overloads, " "), op->overloads);
            cr_expect_eq(aten_find(first), op, "%s is hidden by another row", first);
            cr_expect(strstr(manual, arena_printf(arena, "`%s`", op->name)), "the manual lacks %s", op->name);
        }
    }
}

ARENA_TEST(aten, raw_and_decomposed_forms_give_the_same_nodes)
{
    static const char *const PAIRS[][2] = {
        {"aten.adaptive_avg_pool2d(x, [1, 1])", "aten.mean(x, [-1, -2], true)"},
        {"aten.linear(x, w, b)",
         "aten.view(aten.addmm(b, aten.view(x, [48, 6]), aten.permute(w, [1, 0])), [2, 4, 6, 5])"},
        {"aten.max_pool2d(x, 3, 2, 1)", "aten.max_pool2d_with_indices(x, [3, 3], [2, 2], [1, 1])"},
        {"aten.batch_norm(x, c, c, c, c)",
         "aten._native_batch_norm_legit_no_training(x, c, c, c, c, 0.1, 1e-5)[0]"},
        {"aten.conv2d(x, x, padding=1)",
         "aten.convolution(x, x, none, [1, 1], [1, 1], [1, 1], false, [0, 0], 1)"},
        {"aten.silu(x)", "aten.mul(x, aten.sigmoid(x))"},
        {"aten.relu6(x)", "aten.hardtanh(x, 0.0, 6.0)"},
    };
    for (int i = 0; i < COUNT_OF(PAIRS); i++)
        cr_expect_str_eq(tree(arena, PAIRS[i][0]), tree(arena, PAIRS[i][1]), "%s", PAIRS[i][0]);
}

ARENA_TEST(aten, a_bias_is_added_before_rounding)
{
    const Graph *graph = build(arena, "aten.conv1d(k, k, h)");
    const Node *rounding = result_of(graph), *sum = graph_node(graph, rounding->operands[0]);
    cr_expect(rounding->at.scalar == SCALAR_CAST && rounding->at.dtype == HONE_F16);
    cr_expect(sum->at.scalar == SCALAR_ADD && graph_type(graph, sum->result).dtype == HONE_F32);
    cr_expect_eq(graph_node(graph, sum->operands[0])->op, OP_CONV);
}

ARENA_TEST(aten, a_matrix_takes_the_batch_as_rows)
{
    cr_expect(strstr(tree(arena, "aten.matmul(x, aten.t(w))"), "f32[1, 48, 5]("));
}

ARENA_TEST(aten, asserts_only_what_it_cannot_prove)
{
    static const struct {
        const char *expression;
        int assertions;
    } CASES[] = {
        {"aten.floor_divide(i, i)", 1},
        {"aten.floor_divide(i, -3)", 0},
        {"aten.floor_divide(x, x)", 0},
        {"aten.remainder(i, 0)", 1},
        {"aten.remainder(aten.to(i, u8), 256)", 1},
        {"aten.embedding(w, i)", 1},
        {"aten.embedding(w, aten.arange(5))", 0},
        {"aten.embedding(w, aten.arange(6))", 1},
        {"aten.index(w, [aten.full([2], -5)])", 0},
        {"aten.index(w, [aten.full([2], -6)])", 1},
        {"aten.embedding(w, aten.full([2], -1))", 1},
    };
    for (int i = 0; i < COUNT_OF(CASES); i++)
        cr_expect_eq(count_assertions(snippet_graph(arena, with_inputs(arena, CASES[i].expression))),
                     CASES[i].assertions, "%s", CASES[i].expression);
}

ARENA_TEST(aten, sizes_that_agree_only_at_the_example_become_a_guard)
{
    const Graph *graph = snippet_graph(arena, "size n in [1, 9] hint 4; size m in [1, 9] hint 4;"
                                              "input x: f32[n]; input y: f32[m]; output aten.add(x, y)");
    cr_expect(guards_admit(graph, (int64_t[]){7, 7}));
    cr_expect(!guards_admit(graph, (int64_t[]){7, 6}) && !guards_admit(graph, (int64_t[]){6, 7}));
}

ARENA_TEST(aten, refuses_calls_that_do_not_fit)
{
    static const char *const CASES[][2] = {
        {"aten.add(x)", "lacks its argument 'other'"},
        {"aten.relu(x, x)", "at most 1"},
        {"aten.add(x, x, beta=1)", "no argument 'beta'"},
        {"aten.add(x, x, other=x)", "two values for 'other'"},
        {"aten.relu(3)", "'self' must be a tensor"},
        {"aten.gelu(x, \"fast\")", "approximate='fast'"},
        {"aten.add(x, b)", "do not broadcast"},
        {"aten.sum(x, [4])", "axis 4 is outside"},
        {"aten.sum(x, [1, -3])", "axis 1 twice"},
        {"aten.mean(i)", "floating-point"},
        {"aten.amax(aten.zeros([0]))", "no elements"},
        {"aten.view(x, [7, -1])", "cannot reshape"},
        {"aten.view(x, [-1, -1])", "cannot reshape"},
        {"aten.expand(b, [6])", "should have size 6"},
        {"aten.select(w, 0, 5)", "outside axis 0"},
        {"aten.slice(w, 0, 0, 5, 0)", "step must be positive"},
        {"aten.split(w, [2, 2])", "do not add up"},
        {"aten.split(w, 0)", "must be positive"},
        {"aten.cat([w, b])", "too few axes"},
        {"aten.repeat(b, [-1])", "at least 0"},
        {"aten.unbind(aten.index(w, [aten.gt(b, 0)]))", "depends on data"},
        {"aten.pad(x, [6, 0], \"reflect\")", "too short"},
        {"aten.matmul(x, w)", "cannot multiply"},
        {"aten.einsum(\"ij,jk\", [w])", "does not fit"},
        {"aten.conv2d(x, aten.zeros([1, 4, 7, 7]))", "larger than the padded input"},
        {"aten.conv2d(x, x, b)", "one value for each channel"},
        {"aten.max_pool2d(x, 2, 2, 2)", "half of its window"},
        {"aten.max_pool2d(x, [2, 2, 2])", "one integer, or 2"},
        {"aten.layer_norm(x, [5])", "normalised sizes"},
        {"aten.batch_norm(x, c, c, c, c, true)", "model.eval()"},
        {"aten.alpha_dropout(x, 0.5, true)", "model.eval()"},
        {"aten.arange(0, 5, 0)", "step 0"},
    };
    for (int i = 0; i < COUNT_OF(CASES); i++) {
        const char *message = snippet_refusal(arena, with_inputs(arena, CASES[i][0]));
        cr_expect(message && strstr(message, CASES[i][1]), "%s: %s", CASES[i][0],
                  message ? message : "accepted");
    }
}
