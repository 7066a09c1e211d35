/* The CPU's templates on awkward shapes, against the interpreter. */

#include "base/text.h"
#include "support/template_check.h"

static const char *const ARCHITECTURES[] = {"avx512", "avx2", "portable"};

#define CHECK(...) template_check(arena, (TemplateCheck){__VA_ARGS__})

static void check_everywhere(Arena *arena, const char *template, const char *graph)
{
    for (int i = 0; i < COUNT_OF(ARCHITECTURES); i++)
        CHECK(template, graph, ARCHITECTURES[i]);
}

/* ---- Matrix products ---- */

static const char *linear(Arena *arena, const char *dtype, const char *rows, int depth, int columns)
{
    return arena_printf(arena,
                        "input x: %s[1, %s, %d]; input skip: f32[1, %s, %d]\n"
                        "weight w: %s[1, %d, %d] = normal(0, 1)\n"
                        "output aten.relu(aten.add(contract(x, permute(w, axes=[0, 2, 1])), skip))",
                        dtype, rows, depth, rows, columns, dtype, columns, depth);
}

ARENA_TEST(matmul, has_tails_in_every_axis)
{
    CHECK("matmul", linear(arena, "f32", "269", 601, 187), .every_value = true);
    check_everywhere(arena, "matmul", linear(arena, "f32", "13", 5, 35));
    CHECK("matmul", linear(arena, "f32", "1", 1, 3));
}

ARENA_TEST(matmul, widens_half_types)
{
    check_everywhere(arena, "matmul", linear(arena, "f16", "3", 40, 21));
    CHECK("matmul", linear(arena, "f16", "37", 40, 21));
    CHECK("matmul", linear(arena, "bf16", "37", 302, 70), .setting = "steps=128");
    CHECK("matmul", linear(arena, "bf16", "5", 33, 70));
}

ARENA_TEST(matmul, takes_dynamic_sizes)
{
    const char *rows =
        arena_printf(arena, "size m in [1, inf] hint 50\n%s", linear(arena, "f32", "m", 20, 70));
    CHECK("matmul", rows, .hint = 50, .sizes = {1, 11, 263});
    CHECK("matmul",
          "size n in [1, inf] hint 50; input a: f32[n, n, n]; input b: f32[n, n, n]; output contract(a, b)",
          .hint = 50, .sizes = {1, 7, 131});
}

ARENA_TEST(matmul, stages_operands_or_reads_them_in_place)
{
    CHECK("matmul", "input a: f32[3, 21, 19]; input b: f32[3, 37, 21]\n"
                    "output contract(permute(a, axes=[0, 2, 1]), permute(b, axes=[0, 2, 1]))");
    CHECK("matmul", "input a: f32[3, 4, 150]; input b: f32[3, 150, 128]; output contract(a, b)",
          .every_value = true);
    CHECK("matmul", "input a: f32[3, 9, 10]; input b: f32[1, 10, 19]\n"
                    "output contract(a, expand(b, sizes=[3, 10, 19]))");
}

ARENA_TEST(matmul, keeps_infinities_to_their_rows_and_columns)
{
    CHECK("matmul", "input a: f32[2, 23, 131]; input b: f32[2, 131, 37]; output contract(a, b)",
          .special = true);
    CHECK("matmul", "input a: bf16[2, 23, 130]; input b: bf16[2, 130, 37]; output contract(a, b)",
          .special = true);
}

/* ---- Convolutions ---- */

typedef struct {
    const char *input;   /* sizes, channels last */
    const char *weights; /* sizes */
    const char *step, *before, *after, *dilation;
    int groups;
    const char *dtype;
    const char *sizes;   /* statements that declare dynamic sizes */
    bool channels_first; /* as the input's sizes then are */
    bool weights_vary;
} Layer;

static const char *given(const char *text, const char *otherwise)
{
    return text ? text : otherwise;
}

/* With a bias, so that a sum that went through the epilogue twice would show. */
static const char *layer(Arena *arena, Layer l)
{
    static const char *const ONES[] = {"1", "1, 1", "1, 1, 1"}, *const ZEROS[] = {"0", "0, 0", "0, 0, 0"};
    static const char *const INWARD[] = {"0, 2, 1", "0, 3, 1, 2", "0, 4, 1, 2, 3"};
    static const char *const OUTWARD[] = {"0, 2, 1", "0, 2, 3, 1", "0, 2, 3, 4, 1"};
    int last = -2; /* spatial axis */
    for (const char *c = l.weights; *c; c++)
        last += *c == ',';
    const char *dtype = given(l.dtype, "f32"), *before = given(l.before, ZEROS[last]);
    Text text = {arena};
    text_line(&text, "%s\ninput x: %s[%s]", given(l.sizes, ""), dtype, l.input);
    text_line(&text, l.weights_vary ? "input w: %s[%s]" : "weight w: %s[%s] = normal(0, 1)", dtype,
              l.weights);
    text_line(&text, "weight bias: f32[shape(w)[0]] = normal(0, 1)");
    if (!l.channels_first)
        text_line(&text, "x = permute(x, axes=[%s])", INWARD[last]);
    text_line(&text, "y = conv(x, w, step=[%s], before=[%s], after=[%s], dilation=[%s], groups=%d)",
              given(l.step, ONES[last]), before, given(l.after, before), given(l.dilation, ONES[last]),
              MAX(1, l.groups));
    text_line(&text, "output aten.add(permute(y, axes=[%s]), bias)", OUTWARD[last]);
    return text_string(&text);
}

#define LAYER(...) layer(arena, (Layer){__VA_ARGS__})

static const char BATCH[] = "size n in [1, inf] hint 4", SIDE[] = "size s in [3, inf] hint 12";

ARENA_TEST(convolution, takes_any_window)
{
    CHECK("convolution", LAYER("2, 13, 11, 67", "83, 67, 3, 3", .before = "1, 1"), .every_value = true);
    check_everywhere(arena, "convolution",
                     LAYER("2, 9, 14, 34", "22, 17, 2, 3", "2, 3", "0, 4", "3, 1", "3, 2", 2));
    CHECK("convolution", LAYER("3, 31, 18", "5, 18, 4", "2", "3"));
    CHECK("convolution", LAYER("2, 5, 6, 7, 16", "19, 16, 3, 2, 3", "1, 2, 1", "1, 0, 2"));
    CHECK("convolution", LAYER("2, 7, 7, 5", "40, 5, 1, 1", "2, 2"));
}

ARENA_TEST(convolution, stages_few_channels_and_other_layouts)
{
    CHECK("convolution", LAYER("2, 3, 20, 23", "24, 3, 7, 7", "2, 2", "3, 3", .channels_first = true));
    CHECK("convolution", LAYER("2, 20, 6, 7", "9, 20, 3, 3", .before = "1, 1", .channels_first = true));
    CHECK("convolution", LAYER("1, 6, 7, 12", "9, 4, 3, 3", .before = "1, 1", .groups = 3));
    CHECK("convolution", LAYER("1, 6, 7, 1", "9, 1, 3, 3"));
}

ARENA_TEST(convolution, takes_half_types_and_dynamic_sizes)
{
    CHECK("convolution", LAYER("2, 6, 7, 18", "20, 18, 3, 3", .before = "1, 1", .dtype = "bf16"));
    CHECK("convolution",
          LAYER("2, 2, 6, 7", "20, 2, 3, 3", .before = "1, 1", .dtype = "bf16", .channels_first = true));
    CHECK("convolution",
          LAYER("n, 6, 7, 17", "20, 17, 3, 3", .before = "1, 1", .dtype = "f16", .sizes = BATCH), .hint = 4,
          .sizes = {1, 9});
    CHECK("convolution", LAYER("2, s, s, 16", "20, 16, 3, 3", "2, 2", "1, 1", .sizes = SIDE), .hint = 12,
          .sizes = {3, 17});
}

ARENA_TEST(depthwise, takes_any_window)
{
    CHECK("depthwise", LAYER("2, 5, 17, 37", "37, 1, 3, 3", .before = "1, 1", .groups = 37),
          .every_value = true);
    check_everywhere(arena, "depthwise",
                     LAYER("2, 9, 20, 19", "19, 1, 2, 5", "2, 3", "2, 7", "0, 3", "1, 2", 19));
    CHECK("depthwise",
          LAYER("2, 7, 40", "21, 1, 13", .before = "12", .after = "0", .groups = 7, .channels_first = true));
    CHECK("depthwise",
          LAYER("1, 4, 5, 6, 18", "18, 1, 3, 3, 3", .before = "1, 1, 1", .groups = 18, .dtype = "bf16"));
    CHECK("depthwise", LAYER("2, s, s, 16", "16, 1, 3, 3", "2, 2", "1, 1", .groups = 16, .sizes = SIDE),
          .hint = 12, .sizes = {3, 17});
}

ARENA_TEST(winograd, has_short_tiles_of_every_size)
{
    CHECK("winograd", LAYER("5, 13, 17, 37", "83, 37, 3, 3", .before = "1, 1"), .every_value = true);
    CHECK("winograd", LAYER("1, 16, 21, 72", "16, 72, 3, 3"), .setting = "size=5");
    CHECK("winograd", LAYER("1, 6, 7, 16", "16, 16, 3, 3", .before = "1, 1"), .setting = "size=4");
    check_everywhere(arena, "winograd",
                     LAYER("2, 9, 5, 21", "27, 21, 3, 3", .before = "0, 3", .after = "2, 0"));
}

ARENA_TEST(winograd, takes_other_windows)
{
    CHECK("winograd", LAYER("2, 21, 18, 24", "20, 24, 3, 3", "2, 2", "1, 1"), .setting = "size=4");
    CHECK("winograd", LAYER("1, 11, 19, 16", "20, 16, 5, 7", "1, 2", "2, 3"), .setting = "size=4");
    CHECK("winograd", LAYER("1, s, s, 5", "9, 5, 4, 5", "2, 2", "1, 2", .dtype = "f16", .sizes = SIDE),
          .hint = 12, .sizes = {3, 37});
    CHECK("winograd", LAYER("3, 33, 16", "20, 16, 2"), .setting = "size=5");
    CHECK("winograd", LAYER("2, 3, 21, 26", "24, 3, 7, 7", "2, 2", "3, 3", .channels_first = true),
          .setting = "size=4");
}

ARENA_TEST(winograd, takes_half_types_and_dynamic_sizes)
{
    CHECK("winograd", LAYER("n, 6, 7, 17", "20, 17, 3, 3", .before = "1, 1", .dtype = "bf16", .sizes = BATCH),
          .hint = 4, .sizes = {1, 19});
    CHECK("winograd",
          LAYER("2, 16, s, s", "20, 16, 3, 3", .before = "1, 1", .sizes = SIDE, .channels_first = true),
          .hint = 12, .sizes = {3, 17});
}

/* The result outgrows any L2, so that the kernel prefetches; and the depth is as long as networks have. */
ARENA_TEST(winograd, stays_accurate_on_large_layers)
{
    CHECK("winograd", LAYER("2, 121, 123, 9", "70, 9, 3, 3", .before = "1, 1"), .setting = "size=5");
    CHECK("winograd", LAYER("1, 10, 10, 1024", "16, 1024, 3, 3"), .setting = "size=5");
}

ARENA_TEST(winograd_fly, matches_the_interpreter)
{
    CHECK("winograd_fly", LAYER("3, 9, 7, 64", "37, 64, 3, 3", .before = "1, 1"), .every_value = true);
    CHECK("winograd_fly",
          LAYER("n, 13, 14, 24", "16, 24, 3, 3", "2, 2", "1, 1", .dtype = "f16", .sizes = BATCH), .hint = 4,
          .sizes = {1, 7});
    check_everywhere(arena, "winograd_fly", LAYER("1, 7, 4, 16", "11, 16, 3, 2", .before = "1, 0"));
}

ARENA_TEST(convolutions, put_infinities_and_nans_where_the_definition_does)
{
    static const char *const TEMPLATES[] = {"convolution", "winograd", "winograd_fly"};
    for (int i = 0; i < COUNT_OF(TEMPLATES); i++)
        CHECK(TEMPLATES[i], LAYER("2, 9, 6, 16", "21, 16, 3, 3", .before = "1, 1", .weights_vary = true),
              .special = true);
    CHECK("winograd", LAYER("2, 3, 21, 26", "24, 3, 7, 7", "2, 2", "3, 3", .channels_first = true),
          .special = true);
    CHECK("depthwise",
          LAYER("2, 5, 9, 19", "19, 1, 3, 3", .before = "1, 1", .groups = 19, .weights_vary = true),
          .special = true);
}
