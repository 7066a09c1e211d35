/* The descriptor of kernels/cuda/skinny.cu: products of a few rows, bound by reading the weights. */
#include <math.h>

#include "cuda/templates/implicit.h"
#include "cuda/templates/templates.h"

enum { WARPS = 8, MOST_ROWS = 16, LOADS_IN_FLIGHT = 8 };

/* The parameters, in order. */
typedef struct {
    int rows, columns; /* that a warp sums */
    int split;         /* warps that share out k */
} Strip;

static int block_columns(Strip strip)
{
    return WARPS / strip.split * strip.columns;
}

static bool applies(const Problem *problem)
{
    if (!implicit_applies(problem))
        return false;
    ImplicitGemm gemm = implicit_gemm(problem);
    for (int axis = 0; axis < SPATIAL_AXES; axis++) {
        Window window = gemm.windows[axis];
        if (!sym_is(window.taps, 1) || !sym_is(window.before, 0) || !sym_is(window.after, 0))
            return false;
    }
    return sym_bounds(gemm.rows).low <= MOST_ROWS && sym_divisor(gemm.channels) % gemm.chunk == 0;
}

static double cost(const Problem *problem, const int *values)
{
    Strip strip = {values[0], values[1], values[2]};
    ImplicitGemm gemm = implicit_gemm(problem);
    double rows = fmax(1, (double)sym_hint(gemm.rows));
    double warp_loads = fmax(1, ceil((double)sym_hint(gemm.depth) / gemm.chunk / 32));
    if (rows > MOST_ROWS || strip.rows >= 2 * rows || 4 * strip.rows < rows || strip.split > warp_loads)
        return INFINITY;

    /* In clocks, and bytes per clock and multiprocessor. */
    const double l2_rate = 28, l1_rate = 64, resident_blocks = 3;
    double processors = problem->machine->multiprocessors, passes = ceil(rows / strip.rows);
    double blocks =
        (double)sym_hint(gemm.batches) * passes * ceil((double)sym_hint(gemm.columns) / block_columns(strip));
    double queue = ceil(blocks / processors), loads = ceil(warp_loads / strip.split);
    double bytes = WARPS * loads * 32 * CHUNK_BYTES; /* of one row or column, over a block's warps */
    double streaming = queue * bytes * strip.columns / l2_rate;
    double instructions = WARPS / 4.0 * strip.rows * strip.columns * (loads * gemm.chunk * 1.5 + 20);
    double on_chip = queue * fmax(bytes * (strip.rows + strip.columns) / l1_rate, instructions);
    double rounds = ceil(loads * strip.columns / LOADS_IN_FLIGHT);
    double latency = ceil(queue / resident_blocks) * (rounds + 1) * MEMORY_LATENCY;
    return implicit_seconds(&gemm, fmax(streaming, latency) + 0.5 * on_chip);
}

static void instantiate(Instance *instance, const Problem *problem, const int *values)
{
    Strip strip = {values[0], values[1], values[2]};
    ImplicitGemm gemm = implicit_gemm(problem);
    instance_define_int(instance, "WARPS", WARPS);
    instance_define_int(instance, "STRIP_ROWS", strip.rows);
    instance_define_int(instance, "STRIP_COLUMNS", strip.columns);
    instance_define_int(instance, "SPLIT", strip.split);
    instance_define_int(instance, "AHEAD", LOADS_IN_FLIGHT / MAX(strip.columns, strip.rows / 2));
    Uses reads = implicit_prelude(instance, &gemm);
    Operand weights = implicit_weights(instance, &gemm), result = implicit_result(instance, &gemm);
    reads |= instance_address_hook(instance, "weights_at", &weights);
    Sym strips = sym_mul(sym_ceil_div(gemm.rows, sym_const(strip.rows)),
                         sym_ceil_div(gemm.columns, sym_const(block_columns(strip))));
    Geometry geometry = {.tasks = sym_mul(gemm.batches, strips), .threads = 32 * WARPS};
    instance_launch(instance, "multiply", &geometry, reads,
                    instance_store_hook(instance, "store", &result, 1));
}

const Template CUDA_SKINNY = {
    .name = "skinny",
    .file = "cuda/skinny.cu",
    .parameters = {PARAMETER("rows", 1, 2, 4, 8), PARAMETER("columns", 1, 2, 4),
                   PARAMETER("split", 1, 2, 4, 8)},
    .applies = applies,
    .cost = cost,
    .instantiate = instantiate,
};
