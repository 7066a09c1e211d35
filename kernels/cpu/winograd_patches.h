/* Part of winograd.h: a convolution of stride 2 as one of stride 1, with four times the channels.
 *
 * Channel (c, y, x) of pixel (Y, X) is the true input's channel c at (2 Y + y, 2 X + x), counted from the
 * start of its padding. The taps are filled up to whole patches in the same way. The prelude's TRUE_
 * constants describe the true input, and its others a buffer that holds one tile's pixels. */

enum { PATCH_ELEMENTS = SPAN_Y * STRIDE_Y };

INLINE int is_filler(int tap, int channel)
{
    return tap / TAPS_X * 2 + channel / 2 % 2 >= TRUE_TAPS_Y || tap % TAPS_X * 2 + channel % 2 >= TRUE_TAPS_X;
}

/* `from` points at column `x`. A row outside the image has a `width` of 0. */
INLINE void gather_row(const Args *args, const Input *from, idx x, idx width, Input *to)
{
    if (TRUE_STRIDE_X == 1 && x >= 0 && x + 2 * SPAN_X <= width) {
        UNROLLED (i, SPAN_X)
            __builtin_memcpy(to + i * STRIDE_X, from + 2 * i, 2 * sizeof(Input));
        return;
    }
    ROLLED (i, SPAN_X)
        UNROLLED (j, 2)
            to[i * STRIDE_X + j] = is_below(x + 2 * i + j, width) ? from[(2 * i + j) * TRUE_STRIDE_X] : 0;
}

/* Returns a tile's first pixel. */
OUT_OF_LINE const Input *tile_input(const Args *args, idx image, Point corner, Input *patches)
{
    idx top = 2 * corner.y - TRUE_BEFORE_Y, x = 2 * corner.x - TRUE_BEFORE_X;
    const Input *first = input_at(args, image) + top * TRUE_STRIDE_Y + x * TRUE_STRIDE_X;
    ROLLED (channel, CHANNELS / 4) {
        ROLLED (y, 2 * SPAN_Y) {
            const Input *from = first + channel * TRUE_CHANNEL_STRIDE + y * TRUE_STRIDE_Y;
            prefetch(from + 2 * TILE_Y * TRUE_STRIDE_Y); /* for the tile below */
            gather_row(args, from, x, is_below(top + y, TRUE_INPUT_Y) ? TRUE_INPUT_X : 0,
                       patches + (y >> 1) * STRIDE_Y + 4 * channel + 2 * (y & 1));
        }
    }
    return patches;
}
