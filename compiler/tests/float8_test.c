/* The float8 types on every device. The known values are PyTorch's. */
#include <string.h>

#include "support/calls.h"
#include "support/difference.h"
#include "support/snippet.h"

ARENA_TEST(float8, casts_round_and_overflow_as_in_pytorch)
{
    EXPECT_CALLS(
        "input x: f32[7]\n"
        "for t in [f8_e4m3fn, f8_e5m2, f8_e4m3fnuz, f8_e5m2fnuz, f8_e8m0fnu] { output map.cast(x, dtype=t) }",
        "f32[7]=-1e-9,1.5,248,465,61440,-inf,nan",
        "f8_e4m3fn[7]=-0,1.5,256,448,448,-448,nan "
        "f8_e5m2[7]=-0,1.5,256,448,inf,-inf,nan "
        "f8_e4m3fnuz[7]=0,1.5,nan,nan,nan,nan,nan "
        "f8_e5m2fnuz[7]=0,1.5,256,448,nan,nan,nan "
        "f8_e8m0fnu[7]=9.31322575e-10,2,256,512,65536,nan,nan");
}

ARENA_TEST(float8, is_stored_viewed_and_widened)
{
    EXPECT_CALLS("input x: f8_e8m0fnu[2, 2]; weight w: f8_e4m3fn[2] = [-1.75, 3]\n"
                 "output aten.pad(aten.t(x), [0, 1], value=8), aten.mul(aten.to(x, f32), aten.to(w, bf16))",
                 "f8_e8m0fnu[2,2]=1,2,4,0.5", "f8_e8m0fnu[2,3]=1,4,8,2,0.5,8 f32[2,2]=-1.75,6,-7,1.5");
}

ARENA_TEST(float8, has_no_arithmetic)
{
    const char *graphs[] = {"input x: f8_e5m2[2]; output aten.add(x, x)",
                            "input x: f8_e5m2[2]; output aten.amax(x)"};
    for (int i = 0; i < COUNT_OF(graphs); i++) {
        const char *message = snippet_refusal(arena, graphs[i]);
        cr_expect(message && strstr(message, "f8_e5m2 is only stored, moved and cast"), "%s", graphs[i]);
    }
}

/* Every bfloat16 includes each number of each format, and each tie between two. */
ARENA_TEST(float8, kernels_convert_every_bfloat16_as_the_host_does)
{
    const char *graph = "input x: bf16[65536]\n"
                        "for t in [f8_e4m3fn, f8_e5m2, f8_e4m3fnuz, f8_e5m2fnuz, f8_e8m0fnu] {\n"
                        "    output map.cast(map.cast(x, dtype=t), dtype=f32)\n"
                        "}";
    Tensor all = tensor_allocate(arena, HONE_BF16, 1, (int64_t[]){1 << 16});
    for (int bits = 0; bits < 1 << 16; bits++)
        ((uint16_t *)all.data)[bits] = (uint16_t)bits;
    expect_devices_agree(loaded_everywhere(arena, graph), &all, 1, SAME_BITS);
}
