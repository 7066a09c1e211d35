/* The CPU's direct and depthwise convolutions on awkward shapes, against the interpreter. */
#include "support/template_check.h"

ARENA_TEST(convolution, takes_any_window)
{
    CHECK("convolution", LAYER("2, 13, 11, 67", "83, 67, 3, 3", .before = "1, 1"), .every_value = true);
    template_check_everywhere(arena, "convolution",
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

ARENA_TEST(convolution, puts_infinities_and_nans_where_the_definition_does)
{
    CHECK("convolution", LAYER("2, 9, 6, 16", "21, 16, 3, 3", .before = "1, 1", .weights_vary = true),
          .special = true);
}

ARENA_TEST(convolutions, take_long_epilogues)
{
    CHECK("convolution", LAYER("2, 7, 7, 5", "40, 5, 1, 1", .activation = "silu"));
    CHECK("depthwise",
          LAYER("2, 5, 11, 19", "19, 1, 3, 3", .before = "1, 1", .groups = 19, .activation = "gelu"),
          .setting = "strip=4");
}

ARENA_TEST(depthwise, takes_any_window)
{
    CHECK("depthwise", LAYER("2, 5, 17, 37", "37, 1, 3, 3", .before = "1, 1", .groups = 37),
          .every_value = true);
    template_check_everywhere(arena, "depthwise",
                              LAYER("2, 9, 20, 19", "19, 1, 2, 5", "2, 3", "2, 7", "0, 3", "1, 2", 19));
    CHECK("depthwise",
          LAYER("2, 7, 40", "21, 1, 13", .before = "12", .after = "0", .groups = 7, .channels_first = true));
    CHECK("depthwise",
          LAYER("1, 4, 5, 6, 18", "18, 1, 3, 3, 3", .before = "1, 1, 1", .groups = 18, .dtype = "bf16"));
    CHECK("depthwise", LAYER("2, s, s, 16", "16, 1, 3, 3", "2, 2", "1, 1", .groups = 16, .sizes = SIDE),
          .hint = 12, .sizes = {3, 17});
}

ARENA_TEST(depthwise, puts_infinities_and_nans_where_the_definition_does)
{
    CHECK("depthwise",
          LAYER("2, 5, 9, 19", "19, 1, 3, 3", .before = "1, 1", .groups = 19, .weights_vary = true),
          .special = true);
}
