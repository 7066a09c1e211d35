/* The text form: what it builds, that printing and reading undo each other, and its refusals. */
#include <string.h>

#include "graph/print.h"
#include "import/import.h"
#include "support/protect.h"

static const char *printed(Arena *arena, const Graph *graph)
{
    Text text = {arena};
    graph_print(&text, graph);
    return text_string(&text);
}

static const char *reprinted(Arena *arena, const char *text)
{
    return printed(arena, import_text(arena, text, "test", NULL));
}

/* In printed form, with every primitive. */
static const char EVERYTHING[] =
    "hone 1\n"
    "\n"
    "graph main {\n"
    "    size n in [2, inf] hint 8\n"
    "    guard -(n % 2) + 1, \"n is \\\"even\\\"\\n\\x09\\\\\"\n"
    "    input x: f32[n, 4]\n"
    "    input v1 \"the flag\": bool[]\n"
    "    weight v2 \"layer.w\": f32[2, 1, 3] = normal(0.0, 0.1, seed=-7)\n"
    "    weight odd: f32[7] = [inf, -inf, nan, -0.0, 0.1, 100.0, 1e-45]\n"
    "    weight far: i64[2] = [-9223372036854775808, 9223372036854775807]\n"
    "    weight v3 \"x\": bool[2] = [true, false]\n"
    "    weight absent: bf16[100]\n"
    "    origin \"first\"\n"
    "    v4: f64[] = literal(dtype=f64, value=0.30000000000000004)\n"
    "    v5: i64[] = size(sizes=[n // 2])\n"
    "    v6: i64[4] = iota(sizes=[4])\n"
    "    v7: i64[1, 4] = reshape(v6, sizes=[1, 4])\n"
    "    v8: i64[n, 4] = expand(v7, sizes=[n, 4])\n"
    "    v9: f32[n], v10: i64[n] = reduce.argmax(x, v8, axes=[1])\n"
    "    origin none\n"
    "    v11: f32[n, 1, 4] = reshape(x, sizes=[n, 1, 4])\n"
    "    v12: f32[n, 2, 2] = conv(v11, v2, step=[2], before=[1], after=[0], dilation=[1], groups=1)\n"
    "    v13: f32[n, 2, 2] = contract(v12, v12)\n"
    "    v14: f32[4, n] = permute(x, axes=[1, 0])\n"
    "    v15: f32[2] = slice(odd, start=[6], step=[-2], sizes=[2])\n"
    "    v16: f32[n + 1] = pad(v9, before=[1], after=[0], value=-inf)\n"
    "    v17: f32[n, 2] = window(v16, axes=[0], sizes=[2], step=[1], dilation=[1])\n"
    "    v18: f32[2 * n + 1] = concat(v9, v16, axis=0)\n"
    "    v19: f32[n] = gather(odd, v10)\n"
    "    v20: f16[n] = cond(v1) {\n"
    "        origin \"inner\"\n"
    "        v21: f16[n] = map.cast(v19, dtype=f16)\n"
    "        yield v21\n"
    "    } else {\n"
    "        call(text=\"checked\") {\n"
    "            assert(v1, v5, text=\"half is {}\")\n"
    "        }\n"
    "        v22: f32[n] = map.min(v9, v19)\n"
    "        v23: f16[n] = map.cast(v22, dtype=f16)\n"
    "        yield v23\n"
    "    }\n"
    "    output v20\n"
    "    output \"x\" = x\n"
    "    output v18\n"
    "}\n";

ARENA_TEST(text, printing_undoes_reading)
{
    cr_expect_str_eq(reprinted(arena, EVERYTHING), EVERYTHING);
}

ARENA_TEST(text, reads_a_file_as_people_save_it)
{
    Text text = {arena};
    text_add(&text, "\xef\xbb\xbf# A comment\r\n\r\n");
    for (const char *at = EVERYTHING; at[1]; at++) {
        if (*at == '\n')
            text_add(&text, "\t\r\n \r\n\t# } \"\r\n\t");
        else
            text_add(&text, "%c", *at);
    }
    cr_expect_str_eq(reprinted(arena, text.data), EVERYTHING);
}

ARENA_TEST(text, renames_what_it_could_not_read_back)
{
    Graph *graph = graph_create(arena, sym_pool_create(arena));
    Sym sizes[] = {sym_size(graph->pool, "x.size()[0]", (Interval){0, 9}, 2),
                   sym_size(graph->pool, "v1", (Interval){0, 9}, 2)};
    graph_add(graph, OP_INPUT, NULL, 0, &(Attributes){.text = "f32", .sizes = {sizes, 2}});
    graph_add(graph, OP_INPUT, NULL, 0, &(Attributes){.text = "input"});
    const char *text = printed(arena, graph);
    cr_expect_not_null(strstr(text, "input v3 \"f32\": bool[v1, v2]\n    input input: bool[]\n"), "%s", text);
    cr_expect_str_eq(reprinted(arena, text), text);
}

ARENA_TEST(text, inlines_defs_and_loops)
{
    const char *text = "hone 1\n"
                       "graph g {\n"
                       "    xs = for i in range(2) { input x: f32[i + 2]; yield x }\n"
                       "    for x, t in [[xs[-1], f16],\n"
                       "                 [xs[0], i8],] { output halves(t=t, x=x) }\n"
                       "}\n"
                       "def halves(x, t) {\n"
                       "    size = shape(x)[0] // 2\n"
                       "    return map.cast(slice(x, start=[size], step=[1], sizes=[size]), dtype=t), x\n"
                       "}\n";
    cr_expect_str_eq(reprinted(arena, text),
                     "hone 1\n\ngraph main {\n"
                     "    input x_0: f32[2]\n"
                     "    input x_1: f32[3]\n"
                     "    v1: f32[1] = slice(x_1, start=[1], step=[1], sizes=[1])\n"
                     "    v2: f16[1] = map.cast(v1, dtype=f16)\n"
                     "    v3: f32[1] = slice(x_0, start=[1], step=[1], sizes=[1])\n"
                     "    v4: i8[1] = map.cast(v3, dtype=i8)\n"
                     "    output v2\n    output x_1\n    output v4\n    output x_0\n}\n");
}

ARENA_TEST(text, seeds_each_weight_differently)
{
    const char *text = "hone 1; def make() { weight w: f32[50] = uniform(2, 4, fan=4); return w }\n"
                       "graph g { output make(), make() }";
    const Graph *graph = import_text(arena, text, "test", "g");
    const Graph *again = import_text(arena, printed(arena, graph), "test", NULL);
    const float *first = graph_node(graph, 1)->at.weight->tensor.data,
                *second = graph_node(graph, 2)->at.weight->tensor.data;
    for (int i = 0; i < 50; i++)
        cr_assert(first[i] >= 1 && first[i] <= 2 && first[i] != second[i]);
    cr_expect_arr_eq(second, graph_node(again, 2)->at.weight->tensor.data, 50 * sizeof(float));
}

ARENA_TEST(text, calls_aten_ops)
{
    const char *text =
        reprinted(arena, "hone 1\n"
                         "graph g {\n"
                         "    size h in [3, 99] hint 9\n"
                         "    input x: bf16[1, 2, h, 8]\n"
                         "    weight w: bf16[4, 2, 3, 3]\n"
                         "    y: bf16[1, 4, (h - 3) // 2 + 1, 3] = aten.conv2d(x, w, stride=[2, 2])\n"
                         "    output aten.softmax(y, dim=-1), aten.arange(aten.item(aten.argmax(y)))\n"
                         "}\n");
    cr_expect_not_null(strstr(text, "origin \"aten.conv2d (line 6)\""), "%s", text);
    cr_expect_str_eq(reprinted(arena, text), text);
}

static void note_graph(void *text, const char *graph, const char *const *properties)
{
    text_add(text, "%s:", graph);
    for (; *properties; properties++)
        text_add(text, " %s", *properties);
    text_add(text, ";");
}

ARENA_TEST(text, lists_without_building)
{
    Text seen = {arena};
    import_text_list(
        arena, "hone 1\ngraph 2x8-a k=1 a.b=c=d k=2{ weight w: f32[2 ** 50] = normal(0, 1) }\ngraph b {}",
        "test", note_graph, &seen);
    cr_expect_str_eq(seen.data, "2x8-a: k=1 a.b=c=d k=2;b:;");
}

/* ---- Refusals ---- */

static void import(Arena *arena, void *text)
{
    import_text(arena, text, "test", NULL);
}

Test(text, refuses_bad_files)
{
    static const char *const CASES[][2] = {
        {"", "test: not a text graph"},
        {"PK\x03\x04", "test: not a text graph"},
        {"hone 2\n$", "test: this is version 2"},
        {"hone 1\n", "test: the file has no graph"},
        {"hone 1\ngraph a {\n input x: f32[1", "test:3:14: this '[' is never closed"},
        {"hone 1\ngraph a {}\ngraph b {}", "name one of: a, b"},
        {"hone 1\ngraph a {}\ngraph a {}", "test:3:7: 'a' is already defined, on line 2"},
        {"hone 1\ngraph a cuda {}", "test:2:9: expected key=value, not 'cuda'"},
        {"hone 1\ndef f(a, a) {}", "two parameters are named 'a'"},
        {"hone 1\ndef f() { f() }\ngraph a { f() }", "f uses itself"},
        {"hone 1\ndef f(width) {\n\treturn widht }\ngraph a {\nf(1) }",
         "test:3:9: unknown name 'widht'; did you mean 'width'? (in f, used on line 5)"},
        {"hone 1\ndef f() { aten.one() }\ndef unused() { aten.three() }\ngraph a { aten.two(f()); aten.two() "
         "}",
         "test:4:11: unsupported ops: aten.two (line 4), aten.one (line 2)"},
    };
    for (int i = 0; i < COUNT_OF(CASES); i++)
        expect_failure(import, (void *)CASES[i][0], CASES[i][1]);
}

static void expect_refusal(Arena *arena, const char *statements, const char *words)
{
    expect_failure(
        import, arena_printf(arena, "hone 1\ngraph g { input x: f32[2]; input p: bool[]\n%s\n}", statements),
        words);
}

ARENA_TEST(text, refuses_bad_statements)
{
    static const char *const CASES[][2] = {
        {"y = map.ad(x, x)", "test:3:5: unknown op 'map.ad'; did you mean 'map.add'?"},
        {"y = relu(x)", "did you mean 'aten.relu'?"},
        {"y = map.add(x, p)", "test:3:5: add(f32[2], bool[])"},
        {"y = aten.softmax(x, 3)", "test:3:5: aten.softmax"},
        {"y = x + x", "test:3:7: '+' cannot be used here"},
        {"y = 2 * x", "an operand of arithmetic must be an integer, not a tensor"},
        {"y = 2 * 0.5", "test:3:9: expected integer arithmetic"},
        {"y = 2 ** 62", "too large"},
        {"y = 1e999", "the number 1e999 is too large"},
        {"y = 3x", "neither a number nor a name"},
        {"y = \"abc", "does not end on its line"},
        {"y = \"\\q\"", "unknown escape"},
        {"y = [1, 2)", "does not close the '[' of line 3"},
        {"y = [1][1]", "expected the end of the statement"},
        {"y = shape(x)[1]", "index 1 is outside a list of 1"},
        {"y =", "expected a value before the end of the line"},
        {"y: f32[3] = x", "y is f32[2], not f32[3]"},
        {"a, b = x", "2 names for 1 value"},
        {"f32 = 1", "reserved word"},
        {"ouput x", "did you mean 'output'?"},
        {"return x", "a graph has outputs"},
        {"output 1", "an output must be a tensor, not an integer"},
        {"y = reshape(x)", "reshape needs 'sizes'"},
        {"y = shape(x, x)", "shape takes 1 argument, not 2"},
        {"y = reshape(x, size=[2])", "did you mean 'sizes'?"},
        {"y = reshape(sizes=[2], x)", "expected key=value"},
        {"y = concat(x, axis=0, axis=0)", "given 'axis' twice"},
        {"y = literal(dtype=u8, value=256)", "does not fit in u8"},
        {"cond(p) { y = x } else { }; output y", "unknown name 'y'"},
        {"size n in [1, 4] hint 5", "outside the range"},
        {"guard 1 > 2", "can never hold: 1 > 2"},
        {"weight w: f32[3] = [1, 2]", "needs 3 values, not 2"},
        {"weight w: i32[3] = normal(0, 1)", "must be floating-point"},
        {"weight w: f32[3] = uniform(1, 0)", "low <= high"},
        {"weight w: f32[-3]", "not negative"},
        {"weight w: f32[2 ** 40] = normal(0, 1)", "at most 16 GiB"},
        {"for a in range(9999) { for b in range(9999) { } }", "expand to more than"},
        {"y = [x]; for a in range(99) { y = [y, y] }; output y", "expand to more than"},
        {"y = [x]; for a in range(9999) { y = [y] }; output y", "nest more than"},
    };
    for (int i = 0; i < COUNT_OF(CASES); i++)
        expect_refusal(arena, CASES[i][0], CASES[i][1]);
}

ARENA_TEST(text, refuses_deep_nesting)
{
    static const char *const PREFIXES[] = {"[", "(", "-", "not ", "1 ** ", "map.neg(", "call(text=\"\") { "};
    for (int i = 0; i < COUNT_OF(PREFIXES); i++) {
        Text text = {arena};
        for (int depth = 0; depth < 20000; depth++)
            text_add(&text, "%s", PREFIXES[i]);
        expect_refusal(arena, arena_printf(arena, "y = %s1", text.data), " deep");
    }
    Text chain = {arena};
    text_add(&chain, "hone 1\ngraph g { step0() }\n");
    for (int i = 0; i < 20000; i++)
        text_add(&chain, "def step%d() { step%d() }\n", i, i + 1);
    expect_failure(import, chain.data, "nest more than");
}

/* Whatever is left must be read, or refused with the file's name. */
ARENA_TEST(text, survives_the_loss_of_any_character)
{
    for (int lost = 0; EVERYTHING[lost]; lost++) {
        hone_error error;
        char *text = arena_printf(arena, "%.*s%s", lost, EVERYTHING, EVERYTHING + lost + 1);
        if (!arena_scope(import, text, &error))
            cr_assert(strncmp(error.message, "test:", 5) == 0, "%s", error.message);
    }
}
