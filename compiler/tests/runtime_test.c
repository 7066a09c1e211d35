/* What every call checks and how it gets its memory, on each device; and the text of plans and options. */
#include <string.h>

#include "support/calls.h"

#define EXPECT_WORDS(text, words) cr_expect(strstr(text, words), "'%s' lacks '%s'", text, words)

/* ---- Inputs ---- */

ARENA_TEST(inputs, have_their_type_rank_and_static_sizes)
{
    EXPECT_CALLS("input x: f32[1, 2]; output map.neg(x)",                                //
                 "f64[1,2]", "Expected input x to have dtype f32, but got f64",          //
                 "f32[2]", "Expected input x to have 2 dimensions, but got 1",           //
                 "f32[1,3]", "Expected input at x.shape[1] to be equal to 2, but got 3", //
                 "f32[1,2]=1,-2", "f32[1,2]=-1,2",                                       //
                 "f32[2,1]", "Expected input at x.shape[0] to be equal to 1, but got 2", //
                 "f32[2,1]", "Expected input at x.shape[0] to be equal to 1, but got 2");
}

ARENA_TEST(inputs, stay_in_their_ranges)
{
    EXPECT_CALLS("size n in [3, 6] hint 4; input x: f32[1, n]; output aten.sum(x)", //
                 "f32[1,3]", "f32[]=3",                                             //
                 "f32[1,7]", "Expected input at x.shape[1] to be <= 6, but got 7",  //
                 "f32[1,6]", "f32[]=15",                                            //
                 "f32[1,2]", "Expected input at x.shape[1] to be >= 3, but got 2");
}

ARENA_TEST(inputs, share_and_derive_dimensions)
{
    EXPECT_CALLS("size n in [1, 9] hint 2; size m in [0, inf] hint 2\n"
                 "input both: i32[n + m]; input odd: i32[2 * n + 1]; input same: i32[n]\n"
                 "output size(sizes=[10 * n + m])",
                 "i32[5] i32[7] i32[3]", "i64[]=32",                                                    //
                 "i32[5] i32[7] i32[4]", "Expected input at same.shape[0] to be equal to 3, but got 4", //
                 "i32[5] i32[8] i32[3]", "Expected input at odd.shape[0] to be equal to 7, but got 8",  //
                 "i32[5] i32[21] i32[3]", "Expected input at odd.shape[0] to be <= 19, but got 21",     //
                 "i32[5] i32[1] i32[3]", "Expected input at odd.shape[0] to be >= 3, but got 1",        //
                 "i32[2] i32[7] i32[3]", "Expected input at both.shape[0] to be >= 3, but got 2",       //
                 "i32[1] i32[3] i32[1]", "i64[]=10");
}

ARENA_TEST(inputs, are_checked_though_unused)
{
    EXPECT_CALLS("size n in [3, inf] hint 4; input idle: f32[2, n]; input x: f32[]; output map.neg(x)", //
                 "f32[2,70] f32[]=1", "f32[]=-1",                                                       //
                 "f32[3,4] f32[]", "Expected input at idle.shape[0] to be equal to 2, but got 3",       //
                 "f32[2,2] f32[]", "Expected input at idle.shape[1] to be >= 3, but got 2",             //
                 "i8[2,4] f32[]", "Expected input idle to have dtype f32, but got i8");
}

ARENA_TEST(inputs, meet_stated_and_inferred_guards)
{
    EXPECT_CALLS(
        "size n in [0, inf] hint 8; guard n % 4 == 0; guard n != 12, \"not a dozen\"\n"
        "input x: f32[n]; unused = slice(x, start=[0], step=[1], sizes=[2]); output aten.sum(x)",
        "f32[4]", "f32[]=6",                                   //
        "f32[9]", "Guard failed: n % 4 == 0, where n is 9",    //
        "f32[12]", "Guard failed: not a dozen, where n is 12", //
        "f32[0]",
        "Guard failed: slice(f32[n]): elements 0 to 1 must lie inside axis 0, of size n, where n is 0");
}

ARENA_TEST(inputs, change_size_between_calls_and_may_have_0_or_1_rows)
{
    EXPECT_CALLS("size n in [0, inf] hint 2; input x: f32[n, 2]; weight w: f32[2, 2] = [1, 0, 1, 1]\n"
                 "y = aten.matmul(x, w); output aten.sum(y, [0]), aten.slice(y, 0, 0, 2)",
                 "f32[2,2]", "f32[2]=6,4 f32[2,2]=1,1,5,3",                //
                 "f32[0,2]", "f32[2]=0,0 f32[0,2]",                        //
                 "f32[1000,2]", "f32[2]=1999000,1000000 f32[2,2]=1,1,5,3", //
                 "f32[1,2]=3,4", "f32[2]=7,4 f32[1,2]=7,4");
}

ARENA_TEST(inputs, need_data_at_a_usable_address)
{
    Loaded *loaded = loaded_create(arena, HONE_CPU, "input x: f32[2]; output map.neg(x)");
    hone_tensor x = loaded_tensor(loaded, "f32[2]");
    void *addresses[] = {(char *)x.data + 1, NULL};
    for (int i = 0; i < COUNT_OF(addresses); i++) {
        x.data = addresses[i];
        cr_assert_null(loaded_run(loaded, &x));
        EXPECT_WORDS(loaded->error.message, "the data of x at an address that is a multiple of 4");
    }
}

/* ---- Outputs and memory ---- */

ARENA_TEST(outputs, go_to_the_callers_memory_or_the_runners)
{
    LoadedList devices =
        loaded_everywhere(arena, "size n in [1, 9] hint 2; input x: f32[n]; y = map.neg(x); output y, y, x");
    LIST_EACH (each, devices) {
        Loaded *loaded = *each;
        hone_tensor own = loaded->outputs[1] = loaded_tensor(loaded, "f32[2]");
        cr_expect_str_eq(loaded_call(loaded, "f32[2]=1,2"), "f32[2]=-1,-2 f32[2]=-1,-2 f32[2]=1,2");
        cr_expect_eq(loaded->outputs[1].data, own.data);
        cr_expect_str_eq(loaded_call(loaded, "f32[1]=5"),
                         "Expected output at output_1.shape[0] to be equal to 1, but got 2");
        loaded->outputs[1] = loaded_tensor(loaded, "i32[1]");
        cr_expect_str_eq(loaded_call(loaded, "f32[1]=5"),
                         "Expected output output_1 to have dtype f32, but got i32");
        loaded->outputs[1].data = NULL;
        cr_expect_str_eq(loaded_call(loaded, "f32[1]=5"), "f32[1]=-5 f32[1]=-5 f32[1]=5");
    }
}

static int64_t peak_bytes_of_chain(Arena *arena, int length)
{
    Loaded *loaded = loaded_create(
        arena, HONE_CPU,
        arena_printf(arena, "input x: f32[64, 64]; y = x; for i in range(%d) { y = aten.mm(y, x) }; output y",
                     length));
    const hone_facts *facts = hone_program_facts(loaded->program, &loaded->error);
    cr_assert(facts && facts->kernel_count >= length, "%s", loaded->error.message);
    return facts->peak_bytes;
}

ARENA_TEST(memory, is_reused_along_a_chain)
{
    int64_t short_chain = peak_bytes_of_chain(arena, 4), matrix = (int64_t)64 * 64 * 4;
    cr_expect_geq(short_chain, 2 * matrix);
    cr_expect_leq(peak_bytes_of_chain(arena, 24), short_chain + matrix);
}

ARENA_TEST(weights, that_are_only_declared_compile_but_do_not_run)
{
    LoadedList devices =
        loaded_everywhere(arena, "input x: f32[2]; weight gain: f32[2]; output map.mul(x, gain)");
    LIST_EACH (each, devices) {
        Loaded *loaded = *each;
        const char *message = loaded_call(loaded, "f32[2]");
        EXPECT_WORDS(message, "gain");
        EXPECT_WORDS(message, "values");
    }
}

ARENA_TEST(state, is_an_input_with_a_first_value)
{
    Loaded *loaded =
        loaded_create(arena, HONE_CPU,
                      "input x: i32[2]; input total: i32[2] = [5, 7]; output \"total\" = map.add(total, x)");
    int count;
    const hone_named_tensor *inputs = hone_program_inputs(loaded->program, &count);
    cr_assert(count == 2 && !inputs[0].tensor.data);
    const Tensor *next =
        loaded_run(loaded, (hone_tensor[]){loaded_tensor(loaded, "i32[2]=1,2"), inputs[1].tensor});
    cr_assert(next, "%s", loaded->error.message);
    cr_expect_arr_eq(next->data, ((int32_t[]){6, 9}), 2 * sizeof(int32_t));
}

/* ---- Assertions and branches ---- */

ARENA_TEST(assertions, fail_in_order_with_their_details)
{
    EXPECT_CALLS(
        "input a: i64[]; input b: i64[]\n"
        "assert(aten.ge(a, 0), a, text=\"{} is negative\"); assert(map.lt(a, b), a, b, text=\"{} >= {}\")\n"
        "output a",
        "i64[]=1 i64[]=2", "i64[]=1",          //
        "i64[]=3 i64[]=2", "3 >= 2",           //
        "i64[]=-1 i64[]=-2", "-1 is negative", //
        "i64[]=0 i64[]=2", "i64[]=0");
}

ARENA_TEST(assertions, catch_bad_indices_and_divisors)
{
    EXPECT_CALLS("input x: i32[3]; input i: i64[1]; output aten.floor_divide(x, aten.index(x, [i]))",
                 "i32[3]=-7,0,2 i64[1]=-1", "i32[3]=-4,0,1",                                         //
                 "i32[3] i64[1]=1e12", "index 1000000000000 is out of bounds for an axis of size 3", //
                 "i32[3] i64[1]=0", "integer division by zero");
}

ARENA_TEST(branches, assert_only_when_taken)
{
    EXPECT_CALLS("input outer: bool[]; input inner: bool[]; input x: i64[]\n"
                 "output cond(outer) {\n"
                 "    assert(aten.ne(x, 1), text=\"first\"); yield aten.add(x, 10)\n"
                 "} else {\n"
                 "    yield cond(inner) { assert(aten.ne(x, 2), text=\"second\"); yield aten.add(x, 20) } "
                 "else { yield x }\n"
                 "}",
                 "bool[]=1 bool[]=1 i64[]=2", "i64[]=12", //
                 "bool[]=1 bool[]=0 i64[]=1", "first",    //
                 "bool[]=0 bool[]=1 i64[]=1", "i64[]=21", //
                 "bool[]=0 bool[]=1 i64[]=2", "second",   //
                 "bool[]=0 bool[]=0 i64[]=2", "i64[]=2");
}

/* ---- Sizes that depend on data ---- */

ARENA_TEST(items, are_sizes_within_their_range)
{
    EXPECT_CALLS(
        "input x: i64[]; assert(aten.ne(x, 9), text=\"nine\"); size n in [2, 5] hint 3 = x; guard n != 4\n"
        "output iota(sizes=[2 * n - 3]), aten.sum(aten.ones([n, 1000]))",
        "i64[]=2", "i64[1]=0 f32[]=2000",                          //
        "i64[]=5", "i64[7]=0,1,2,3,4,5,6 f32[]=5000",              //
        "i64[]=6", "n (6) is outside of inline constraint [2, 5]", //
        "i64[]=6", "n (6) is outside of inline constraint [2, 5]", //
        "i64[]=4", "Guard failed: n != 4, where n is 4",           //
        "i64[]=9", "nine",                                         //
        "i64[]=2", "i64[1]=0 f32[]=2000");
}

ARENA_TEST(items, follow_masks_and_each_other)
{
    EXPECT_CALLS("size n in [0, inf] hint 2; input x: f32[n]; early = aten.cumsum(x, 0)\n"
                 "kept = aten.masked_select(x, aten.gt(x, 1)); totals = aten.cumsum(kept, 0)\n"
                 "output aten.nonzero(aten.lt(totals, 6)), aten.sum(aten.cat([early, totals]))",
                 "f32[4]=2,0,3,4", "i64[2,1]=0,1 f32[]=34", //
                 "f32[4]=0,1,0,1", "i64[0,1] f32[]=4",      //
                 "f32[200]", "i64[2,1]=0,1 f32[]=2666401",  //
                 "f32[0]", "i64[0,1] f32[]=0",              //
                 "f32[1]=5", "i64[1,1]=0 f32[]=10");
}

ARENA_TEST(items, may_reshape_what_was_computed_before_them)
{
    EXPECT_CALLS("input x: f32[4]; input rows: i64[]; y = aten.cumsum(x, 0); n = aten.item(rows)\n"
                 "output aten.reshape(y, [n, -1])",
                 "f32[4] i64[]=2", "f32[2,2]=0,1,3,6", //
                 "f32[4] i64[]=1", "f32[1,4]=0,1,3,6");
}

ARENA_TEST(items, are_read_only_in_the_branch_that_is_taken)
{
    EXPECT_CALLS(
        "input flag: bool[]; input at: i64[]; input x: f32[4]\n"
        "output cond(flag) { size i in [0, inf] hint 0 = at; yield aten.narrow(x, 0, i, 2) } else {\n"
        "    size j in [0, 1] hint 0 = aten.clamp(at, 0, 1); yield aten.full([2], j, dtype=f32)\n"
        "}",
        "bool[]=1 i64[]=2 f32[4]", "f32[2]=2,3",                                            //
        "bool[]=1 i64[]=-1 f32[4]", "i (-1) is outside of inline constraint [0, inf]",      //
        "bool[]=1 i64[]=1e12 f32[4]", "Guard failed: i + 2 <= 4, where i is 1000000000000", //
        "bool[]=0 i64[]=1e12 f32[4]", "f32[2]=1,1",                                         //
        "bool[]=1 i64[]=0 f32[4]", "f32[2]=0,1");
}

ARENA_TEST(items, decide_whether_the_callers_output_fits)
{
    LoadedList devices = loaded_everywhere(arena, "input x: i64[]; output aten.arange(aten.item(x))");
    LIST_EACH (each, devices) {
        Loaded *loaded = *each;
        loaded->outputs[0] = loaded_tensor(loaded, "i64[2]=7,7");
        cr_expect_str_eq(loaded_call(loaded, "i64[]=3"),
                         "Expected output at output_0.shape[0] to be equal to 3, but got 2");
        cr_expect_str_eq(loaded_call(loaded, "i64[]=2"), "i64[2]=0,1");
    }
}

/* ---- Plans and options ---- */

#define KEY "0123456789abcdef0123456789abcdef"

Test(plans, read_the_same_however_they_were_saved)
{
    const char *clean = "hone-plan 1\n" KEY " rows keep=1\n";
    const char *texts[] = {clean, "\xef\xbb\xbfhone-plan 1\r\n" KEY " rows keep=1\r\n",
                           "\n# a note\n\thone-plan\t1\n\n  " KEY "\trows keep=1  # tuned"};
    for (int i = 0; i < COUNT_OF(texts); i++) {
        hone_error error;
        hone_plan *plan = hone_plan_parse(texts[i], "p", &error);
        cr_assert(plan, "%s", error.message);
        cr_expect_str_eq(hone_plan_text(plan, &error), clean);
        hone_plan_free(plan);
    }
}

Test(plans, are_refused_with_a_place_and_a_cause)
{
    const char *cases[][2] = {
        {" \r\n", "p is empty"},
        {"hone 1", "p:1:1: this is not a plan"},
        {"hone-plan 2", "format '2'"},
        {"hone-plan 1\n  abc rows", "p:2:3: 'abc' is not a choice's key"},
        {"hone-plan 1\r\n" KEY "\r\n", "p:2:1: the key " KEY " has no value"},
        {"hone-plan 1\n" KEY " a\n" KEY " b", "p:3:1: the key " KEY " already has another value"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        hone_error error;
        cr_assert_null(hone_plan_parse(cases[i][0], "p", &error));
        EXPECT_WORDS(error.message, cases[i][1]);
    }
}

Test(options, refuse_what_they_do_not_know_and_keep_their_values)
{
    const char *cases[][3] = {
        {"max_fusion_sise", "3", "the nearest is 'max_fusion_size'"},
        {"max_fusion_size", "0", "at least 1, not '0'"},
        {"max_fusion_size", "3x", "not '3x'"},
        {"max_fusion_size", "99999999999999999999", "whole number"},
        {"matmul_precision", "medium", "must be highest or high, not 'medium'"},
    };
    hone_error error;
    hone_options *options = hone_options_create(&error);
    for (int i = 0; i < COUNT_OF(cases); i++) {
        cr_assert_not(hone_options_set(options, cases[i][0], cases[i][1], &error));
        EXPECT_WORDS(error.message, cases[i][2]);
    }
    cr_expect_str_eq(hone_options_text(options), "");
    cr_expect_null(hone_options_get(options, "max_fusion_sise"));
    hone_options_free(options);
}
