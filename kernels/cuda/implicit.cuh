/* Where an implicit GEMM's activations are. See compiler/cuda/templates/implicit.h.
 *
 * The address of element (row, k) is a part that depends on the row plus a part that depends on k.
 * Either may lead outside the image, so both are worked out here and not by the hook.
 *
 *   ELEMENT                        the operands' type
 *   BATCHES, ROWS, COLUMNS, DEPTH  the product's sizes
 *   IMAGES                         that the rows come from
 *   RUN, PADDED_RUN, RAGGED_RUN    elements that a tap reads; the same in whole chunks; whether they differ
 *   SHORT_RUN                      whether a run is less than a cache line
 *   CONSTANT_WEIGHTS               whether the weights may be read before wait_for_inputs
 *
 * Each axis Z, Y and X has INPUTS_, OUTPUTS_, TAPS_, STEP_, DILATION_, BEFORE_, STRIDE_, and PADDED_, which
 * says whether a window can leave the image.
 *
 * TAPS_ and the flags are constants; any other size may read `args`. */
#ifndef HONE_CUDA_IMPLICIT_CUH
#define HONE_CUDA_IMPLICIT_CUH

#include "cuda/tiles.cuh"

enum {
    CHUNK = 16 / sizeof(ELEMENT), /* elements that are read at once */
    TAPS = TAPS_Z * TAPS_Y * TAPS_X,
    TAP_MASKS = TAPS <= 32 && (PADDED_Z || PADDED_Y || PADDED_X), /* bounds are checked once, not at each k */
};

struct Pixel {
    idx z, y, x;
};

INLINE i64 pixel_offset(const Args *args, Pixel pixel)
{
    return (i64)pixel.z * STRIDE_Z + (i64)pixel.y * STRIDE_Y + (i64)pixel.x * STRIDE_X;
}

/* How far a tap lies from the first. */
INLINE Pixel tap_distance(const Args *args, idx tap)
{
    idx x = peel(&tap, TAPS_X) * DILATION_X;
    idx y = peel(&tap, TAPS_Y) * DILATION_Y;
    idx z = peel(&tap, TAPS_Z) * DILATION_Z;
    return {z, y, x};
}

INLINE bool in_range(bool padded, idx coordinate, idx inputs)
{
    return !padded || (unsigned_idx)coordinate < (unsigned_idx)inputs;
}

INLINE bool in_image(const Args *args, Pixel first, Pixel distance)
{
    return in_range(PADDED_Z, first.z + distance.z, INPUTS_Z) &
           in_range(PADDED_Y, first.y + distance.y, INPUTS_Y) &
           in_range(PADDED_X, first.x + distance.x, INPUTS_X);
}

/* A bit for each of one axis's taps that is in range, `spacing` bits apart. The product of the three
 * axes' masks has a bit for each tap of the window that is in the image. */
template <int AXIS_TAPS> INLINE u32 axis_mask(bool padded, idx first, idx dilation, idx inputs, int spacing)
{
    u32 mask = 0;
    UNROLLED (tap, AXIS_TAPS)
        mask |= in_range(padded, first + tap * dilation, inputs) ? 1U << tap * spacing % 32 : 0;
    return mask;
}

/* A row's first tap. */
struct Origin {
    const ELEMENT *address;
    Pixel pixel;
    u32 taps_in_image; /* a bit each, if TAP_MASKS */
};

INLINE Origin origin_of(const Args *args, idx batch, idx row)
{
    Origin origin = {};
    origin.pixel.x = peel(&row, OUTPUTS_X) * STEP_X - BEFORE_X;
    origin.pixel.y = peel(&row, OUTPUTS_Y) * STEP_Y - BEFORE_Y;
    origin.pixel.z = peel(&row, OUTPUTS_Z) * STEP_Z - BEFORE_Z;
    origin.address = activations_at(args, batch, row, 0, 0, 0, 0) + pixel_offset(args, origin.pixel);
    if (TAP_MASKS)
        origin.taps_in_image =
            axis_mask<TAPS_X>(PADDED_X, origin.pixel.x, DILATION_X, INPUTS_X, 1) *
            axis_mask<TAPS_Y>(PADDED_Y, origin.pixel.y, DILATION_Y, INPUTS_Y, TAPS_X) *
            axis_mask<TAPS_Z>(PADDED_Z, origin.pixel.z, DILATION_Z, INPUTS_Z, TAPS_X * TAPS_Y);
    return origin;
}

/* From a row's first tap to some k. */
struct Reach {
    i64 offset;
    Pixel distance;
    bool exists; /* k is before the end */
    u32 tap_bit; /* 0 unless it exists */
    int bytes;   /* of the chunk at k that belong to the run */
};

/* For k = first + within, where `first` is a multiple of `span` and `within` is less than that. If runs
 * are whole spans, the tap depends on `first` alone, and a warp works it out once. */
INLINE Reach reach_of(const Args *args, idx first, int within, int span, idx end)
{
    idx k = first + within;
    idx tap = TAPS == 1 ? 0 : quotient(modulo(PADDED_RUN, span) == 0 ? first : k, PADDED_RUN);
    idx element = k - tap * PADDED_RUN;
    Pixel distance = tap_distance(args, tap);
    int bytes = RAGGED_RUN ? min_idx(CHUNK, RUN - element) * sizeof(ELEMENT) : 16;
    return {pixel_offset(args, distance) + element, distance, k < end, k < end ? 1U << tap % 32 : 0, bytes};
}

/* Whether there is an element there, and not padding. */
INLINE bool has_element(const Args *args, const Origin &origin, const Reach &reach)
{
    return TAP_MASKS ? (origin.taps_in_image & reach.tap_bit) != 0
                     : reach.exists & in_image(args, origin.pixel, reach.distance);
}

#endif
