/* A depthwise convolution over one or two axes, in float32 arithmetic.
 *
 * A thread computes a strip of neighbouring outputs for a few adjacent channels. It loads each input of a
 * row once for the whole strip, and neighbouring threads take neighbouring channels.
 *
 *   IMAGES, OUTPUTS_Y, OUTPUTS_X, CHANNELS  the result's sizes
 *   TAPS_, STEP_, DILATION_                 for Y and X
 *   STRIP, LANES, THREADS                   a thread's outputs and channels, and a block's threads
 *   RAGGED_CHANNELS                         the last vector of channels may be partial
 *
 * The hook load_input has the padding written out, far enough for the last strip. */
#include "cuda/tiles.cuh"

enum { SPAN = (STRIP - 1) * STEP_X + (TAPS_X - 1) * DILATION_X + 1 };

extern "C" __global__ void __launch_bounds__(THREADS) ENTRY(depthwise)(const __grid_constant__ Args arguments)
{
    const Args *args = &arguments;
    idx image = (idx)blockIdx.x * THREADS + threadIdx.x;
    const idx channel = peel(&image, tiles_over(CHANNELS, LANES)) * LANES;
    const idx x = peel(&image, tiles_over(OUTPUTS_X, STRIP)) * STRIP, y = peel(&image, OUTPUTS_Y);
    const int count = RAGGED_CHANNELS ? min_idx(LANES, CHANNELS - channel) : LANES;
    wait_for_inputs();
    if (image >= IMAGES)
        return;

    vf32<LANES> sums[STRIP] = {};
#pragma unroll(TAPS_Y <= 3 ? TAPS_Y : 1)
    for (int tap_y = 0; tap_y < TAPS_Y; tap_y++) {
        vf32<LANES> inputs[SPAN];
        UNROLLED (i, SPAN) /* those that no tap meets are dropped */
            inputs[i] =
                load_input(args, image, y * STEP_Y + tap_y * DILATION_Y, x * STEP_X + i, channel, count);
        UNROLLED (tap_x, TAPS_X) {
            const vf32<LANES> weight = load_weight(args, tap_y, tap_x, channel, count);
            UNROLLED (i, STRIP)
                sums[i] = fma_f32(inputs[i * STEP_X + tap_x * DILATION_X], weight, sums[i]);
        }
    }
    store_loads loads[STRIP];
    UNROLLED (i, STRIP)
        loads[i] = store_fetch(args, image, y, min_idx(x + i, OUTPUTS_X - 1), channel, count);
    UNROLLED (i, STRIP)
        if (x + i < OUTPUTS_X)
            store_finish(args, image, y, x + i, channel, sums[i], loads[i], count);
}
