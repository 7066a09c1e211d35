/* The CPU's matmul template on awkward shapes, against the interpreter. */
#include "support/template_check.h"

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
    template_check_everywhere(arena, "matmul", linear(arena, "f32", "13", 5, 35));
    CHECK("matmul", linear(arena, "f32", "1", 1, 3));
    CHECK("matmul", linear(arena, "f32", "20011", 99, 5)); /* large enough to be prefetched */
}

ARENA_TEST(matmul, widens_half_types)
{
    template_check_everywhere(arena, "matmul", linear(arena, "f16", "3", 40, 21));
    CHECK("matmul", linear(arena, "f16", "37", 40, 21));
    CHECK("matmul", linear(arena, "bf16", "37", 302, 70), .setting = "steps=128");
    CHECK("matmul", linear(arena, "bf16", "5", 33, 70));
    CHECK("matmul",
          "size n in [1, inf] hint 50; input a: bf16[3, 9, n, 2]; input b: bf16[3, n, 2, n]\n"
          "output contract(reshape(a, sizes=[3, 9, 2 * n]), reshape(b, sizes=[3, 2 * n, n]))",
          .hint = 50, .sizes = {1, 139});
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

ARENA_TEST(matmul, stays_accurate_over_a_long_depth)
{
    CHECK("matmul", "input a: f32[1, 2, 400000]; input b: f32[1, 400000, 3]\n"
                    "output contract(map.abs(a), map.abs(b))");
}
