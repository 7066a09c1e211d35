/* The CPU's Winograd convolutions on awkward shapes, against the interpreter. */
#include "support/template_check.h"

ARENA_TEST(winograd, has_short_tiles_of_every_size)
{
    CHECK("winograd", LAYER("5, 13, 17, 37", "83, 37, 3, 3", .before = "1, 1"), .every_value = true);
    CHECK("winograd", LAYER("1, 16, 21, 72", "16, 72, 3, 3"), .setting = "size=5");
    CHECK("winograd", LAYER("1, 6, 7, 16", "16, 16, 3, 3", .before = "1, 1"), .setting = "size=4");
    template_check_everywhere(arena, "winograd",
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
    template_check_everywhere(arena, "winograd_fly", LAYER("1, 7, 4, 16", "11, 16, 3, 2", .before = "1, 0"));
}

ARENA_TEST(winograd, puts_infinities_and_nans_where_the_definition_does)
{
    CHECK("winograd", LAYER("2, 9, 6, 16", "21, 16, 3, 3", .before = "1, 1", .weights_vary = true),
          .special = true);
    CHECK("winograd_fly", LAYER("2, 9, 6, 16", "21, 16, 3, 3", .before = "1, 1", .weights_vary = true),
          .special = true);
    CHECK("winograd", LAYER("2, 3, 21, 26", "24, 3, 7, 7", "2, 2", "3, 3", .channels_first = true),
          .special = true);
}
