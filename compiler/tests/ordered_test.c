/* Scans, scatters and sorts: known values on every device, and long random lines against the interpreter. */
#include "support/calls.h"
#include "support/dice.h"

ARENA_TEST(ordered, sorts_are_stable_with_nan_greatest)
{
    EXPECT_CALLS(
        "input x: f32[7]; output aten.argsort(x), aten.argsort(x, descending=true), aten.topk(x, 2)[0]",
        "f32[7]=0,nan,-0,-inf,3,-nan,3", "i64[7]=3,0,2,4,6,1,5 i64[7]=1,5,4,6,0,2,3 f32[2]=nan,nan");
}

ARENA_TEST(ordered, scans_run_along_any_axis)
{
    EXPECT_CALLS(
        "input x: f32[2, 3]; output aten.cumsum(x, 0), aten.cumprod(x, 1), aten.cummax(x, 1)",
        "f32[2,3]=2,2,1,4,nan,5",
        "f32[2,3]=2,2,1,6,nan,6 f32[2,3]=2,4,4,4,nan,nan f32[2,3]=2,2,2,4,nan,nan i64[2,3]=0,1,1,0,1,1");
}

ARENA_TEST(ordered, scatters_keep_the_last_write_and_ignore_or_refuse_strays)
{
    EXPECT_CALLS("input i: i64[1, 4]; input x: f32[1, 4, 1]\n"
                 "output scatter.sum(i, x, sizes=[3]), scatter.max(i, x, sizes=[2])",
                 "i64[1,4]=2,-1,2,4294967296 f32[1,4,1]=1,2,4,8", "f32[1,3,1]=0,0,5 f32[1,2,1]=-inf,-inf");
    EXPECT_CALLS("input x: i32[2, 2]; input i: i64[3]; input rows: i32[3, 2]\n"
                 "output aten.index_put(x, [i], rows), aten.index_add(x, 1, aten.abs(i), aten.t(rows))",
                 "i32[2,2] i64[3]=1,-1,1 i32[3,2]", "i32[2,2]=0,1,4,5 i32[2,2]=0,7,2,12", //
                 "i32[2,2] i64[3]=1,5,1 i32[3,2]", "index 5 is out of bounds for an axis of size 2");
}

ARENA_TEST(ordered, long_float_sums_do_not_drift)
{
    EXPECT_CALLS("input x: f32[]; n = 4000000; tenths = aten.expand(x, [n])\n"
                 "output aten.select(aten.cumsum(tenths, 0), 0, -1)",
                 "f32[]=0.1", "f32[]=400000");
}

typedef struct {
    int64_t batches, length, width;
} Lines;

/* The graph takes `i`, with places from -1 to `places`, and `x`. */
static void expect_agreement(Arena *arena, const char *statements, DType dtype, int places,
                             const Lines *calls)
{
    LoadedList devices = loaded_everywhere(arena, statements);
    Dice dice = dice_seeded(1);
    for (const Lines *call = calls; call->width; call++) {
        int64_t sizes[] = {call->batches, call->length, call->width};
        Tensor index = tensor_allocate(arena, HONE_I64, 2, sizes);
        Tensor x = dice_tensor(&dice, arena, dtype, 3, sizes, call->batches > 1);
        for (int64_t i = 0; i < tensor_count(&index); i++)
            ((int64_t *)index.data)[i] = dice_between(&dice, -1, places);
        expect_devices_agree(devices, (Tensor[]){index, x}, 2, 1e-5);
    }
}

static const char *with_inputs(Arena *arena, DType dtype, const char *length, int width, const char *outputs)
{
    return arena_printf(
        arena, "size b in [0, 9] hint 2; size n in %s; input i: i64[b, n]; input x: %s[b, n, %d]; output %s",
        length, dtype_name(dtype), width, outputs);
}

ARENA_TEST(ordered, sorts_agree_for_every_type)
{
    const DType dtypes[] = {HONE_U8, HONE_I8, HONE_I16, HONE_I32, HONE_I64, HONE_F16, HONE_F32, HONE_F64};
    for (int i = 0; i < COUNT_OF(dtypes); i++) {
        bool long_lines = i % 2 == 0;
        const char *graph = with_inputs(arena, dtypes[i], long_lines ? "[0, inf] hint 9" : "[0, 300] hint 9",
                                        1, "sort(reshape(x, sizes=[b, n]))");
        expect_agreement(arena, graph, dtypes[i], 0,
                         (Lines[]){{2, 0, 1}, {3, 1, 1}, {1, 64, 1}, {2, long_lines ? 2100 : 300, 1}, {0}});
    }
}

ARENA_TEST(ordered, scans_and_scatters_agree_for_narrow_and_wide_rows)
{
    const char *outputs = "aten.neg(scan.sum(x)), scan.min(x), aten.neg(scatter.sum(i, x, sizes=[300])),"
                          "scatter.max(i, x, sizes=[b + 1])";
    expect_agreement(arena, with_inputs(arena, HONE_F32, "[0, inf] hint 9", 1, outputs), HONE_F32, 300,
                     (Lines[]){{0, 5, 1}, {2, 0, 1}, {1, 2100, 1}, {3, 70, 1}, {0}});
    expect_agreement(arena, with_inputs(arena, HONE_I64, "[0, 99] hint 9", 35, outputs), HONE_I64, 3,
                     (Lines[]){{2, 1, 35}, {2, 70, 35}, {0}});
}
