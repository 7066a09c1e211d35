/* The descriptor of kernels/cuda/attention.cu. */
#include "codegen/attention.h"

#include <math.h>

#include "cuda/templates/implicit.h"
#include "cuda/templates/templates.h"

enum {
    MOST_WIDTH = 256,
    MOST_WARPS = 8,
    SUM_PADDING = 8,            /* floats after each row of sums in shared memory */
    MOST_HELD_REGISTERS = 32,   /* of queries */
    LONE_BLOCK_BYTES = 1 << 18, /* that one block streams in the time of the launches that fusing saves */
};

/* The parameters, in order, and what follows from them. */
typedef struct {
    int rows, keys; /* a warp's */
    int row_warps, key_warps;
    int key_span, value_span;
    int line_bytes; /* of a key and its value */
    bool holds_queries;
    int registers, shared_bytes;
} Tiling;

static int span_of(const Problem *problem, int operand)
{
    return (int)(sym_value(problem->operands[operand].sizes[HEADS_COLUMN]) + 15) / 16 * 16;
}

static Tiling tiling_of(const Problem *problem, const int *values)
{
    Tiling tiling = {
        values[0], values[1], values[2], values[3], span_of(problem, KEY), span_of(problem, VALUE)};
    int bytes = dtype_bytes(problem->operands[QUERY].dtype), rows = tiling.rows * tiling.row_warps;
    int query_registers = tiling.rows * tiling.key_span * bytes / 128;
    tiling.line_bytes = (tiling.key_span + tiling.value_span) * bytes;
    tiling.holds_queries = query_registers <= MOST_HELD_REGISTERS;
    tiling.registers = tiling.rows * (tiling.keys + tiling.value_span) / 32 +
                       (tiling.holds_queries ? query_registers : 16) + 44 + tiling.rows / 4;
    int queries = rows * (tiling.key_span * bytes + CHUNK_BYTES);
    int stage = tiling.keys * tiling.key_warps * (tiling.line_bytes + 2 * CHUNK_BYTES);
    int sums = tiling.key_warps * rows * (tiling.value_span + SUM_PADDING) * (int)sizeof(float);
    tiling.shared_bytes = MAX(queries + 2 * stage, sums);
    return tiling;
}

static int thread_count(const Tiling *tiling)
{
    return 32 * tiling->row_warps * tiling->key_warps;
}

static bool fits_machine(const Machine *machine, const Tiling *tiling)
{
    int longest_line = MAX(tiling->key_span, tiling->value_span) * tiling->line_bytes /
                       (tiling->key_span + tiling->value_span);
    return thread_count(tiling) <= 32 * MOST_WARPS && thread_count(tiling) * CHUNK_BYTES >= longest_line &&
           tiling->registers <= 232 && tiling->shared_bytes <= machine->shared_bytes_per_block;
}

/* A block goes through all of a head's keys. So a few long rows are left to the expansion, whose products
 * spread over the whole machine. */
static bool applies(const Problem *problem)
{
    if ((!problem->tf32 && !dtype_is_half(problem->operands[QUERY].dtype)) ||
        !attention_widths_fit(problem, MOST_WIDTH))
        return false;
    AttentionSizes sizes = attention_sizes(problem);
    Tiling least = tiling_of(problem, (int[]){16, 16, 2, 1});
    bool fills_machine = 2 * sizes.heads * ceil(sizes.queries / 16) >= problem->machine->multiprocessors;
    return fits_machine(problem->machine, &least) &&
           (fills_machine || sizes.keys * least.line_bytes <= LONE_BLOCK_BYTES);
}

/* ---- Cost ---- */

static int resident_blocks(const Problem *problem, const Tiling *tiling)
{
    int registers =
        MIN(255, tiling->registers + attention_mask_count(problem) * tiling->rows * tiling->keys / 32);
    return MAX(1, MIN(65536 / (thread_count(tiling) * registers),
                      problem->machine->shared_bytes_per_multiprocessor / (tiling->shared_bytes + 1024)));
}

/* Leaves out what could not win. The least tiling of `applies` always remains. */
static bool is_worth_trying(const AttentionSizes *sizes, const Tiling *tiling)
{
    int rows = tiling->rows * tiling->row_warps, step = tiling->keys * tiling->key_warps;
    return thread_count(tiling) >= 64 &&
           (rows < 2 * sizes->queries || rows == 16 || (step == 16 && rows == 32)) &&
           (step < 2 * sizes->keys || step == 16);
}

/* Clocks for which a step of one warp keeps its quarter of a multiprocessor busy. */
static double warp_clocks(const Problem *problem, const Tiling *tiling)
{
    /* In bytes of operand per clock: for one row on tensor cores, and from shared memory. */
    const double tensor_rate = 680, shared_rate = 46, overhead = 45;
    double scores = tiling->rows * tiling->keys, bytes = tiling->keys * tiling->line_bytes;
    double tensor = tiling->rows * bytes / tensor_rate, reads = bytes / shared_rate;
    double softmax =
        (scores * (7 + 4 * attention_mask_count(problem)) + tiling->rows * tiling->value_span) / 32 +
        2 * tiling->rows + (problem->tf32 ? bytes / 64 : 0);
    return fmax(tensor, reads) + 0.3 * fmin(tensor, reads) + 0.53 * softmax + overhead;
}

static double cost(const Problem *problem, const int *values)
{
    Tiling tiling = tiling_of(problem, values);
    AttentionSizes sizes = attention_sizes(problem);
    if (!fits_machine(problem->machine, &tiling) || !is_worth_trying(&sizes, &tiling))
        return INFINITY;
    const double clocks_per_second = 1.7e9, l2_rate = 36, step_overhead = 480;
    double rows = tiling.rows * tiling.row_warps, step = tiling.keys * tiling.key_warps;
    double tiles = ceil(sizes.queries / rows), warps = thread_count(&tiling) / 32.0;
    double longest = ceil(attention_keys_seen(problem, sizes.queries - 1) / step);
    double steps = (ceil(attention_keys_seen(problem, rows - 1) / step) + longest) / 2;
    double queue = ceil(sizes.heads * tiles / problem->machine->multiprocessors);
    double together = fmin(queue, resident_blocks(problem, &tiling));

    double arithmetic = warp_clocks(problem, &tiling), loads = step * tiling.line_bytes / l2_rate;
    double busy = fmax(arithmetic * warps / 4, loads) + 0.25 * fmin(arithmetic * warps / 4, loads);
    double alone = fmax(1.5 * arithmetic + step_overhead, 0.65 * MEMORY_LATENCY + loads);
    double ends = 2 * MEMORY_LATENCY + rows * tiling.line_bytes / l2_rate + loads;
    double throughput = queue * (steps * busy + rows * tiling.line_bytes / l2_rate);
    double latency = fmax(queue / together * (steps * alone + ends), longest * alone + ends);
    return (fmax(throughput, latency) + 0.3 * fmin(throughput, latency)) / clocks_per_second;
}

/* ---- Instantiation ---- */

/* Rows are copied in aligned chunks, so an operand that is not laid out for that is staged. */
static Uses provide_rows(Instance *instance, const Problem *problem, int index)
{
    static const char *const NAMES[][2] = {
        {"query_at", "QUERY_STRIDE"}, {"key_at", "KEY_STRIDE"}, {"value_at", "VALUE_STRIDE"}};
    Operand operand = problem->operands[index];
    int64_t chunk = CHUNK_BYTES / dtype_bytes(operand.dtype), width = sym_value(operand.sizes[HEADS_COLUMN]);
    if (!operand.direct || !operand.strides[HEADS_ROW] || operand.strides[HEADS_COLUMN] != sym_const(1) ||
        operand.alignment < CHUNK_BYTES || width % chunk) {
        View view = {operand.rank, .padded = width % chunk != 0};
        for (int axis = 0; axis < view.rank; axis++) {
            view.sizes[axis] =
                axis == HEADS_COLUMN ? sym_const((width + chunk - 1) / chunk * chunk) : operand.sizes[axis];
            view.coordinates[axis] = view_axis(problem, &view, axis);
        }
        operand = instance_view(instance, &operand, &view);
        operand = instance_copy(instance, &operand, operand.dtype);
    }
    instance_define(instance, NAMES[index][1], operand.strides[HEADS_ROW]);
    return instance_address_hook(instance, NAMES[index][0], &operand);
}

static void instantiate(Instance *instance, const Problem *problem, const int *values)
{
    Tiling tiling = tiling_of(problem, values);
    AttentionSizes sizes = attention_sizes(problem);
    const Operand *queries = &problem->operands[QUERY];
    double band = (double)problem->machine->l2_bytes / 3 / (sizes.keys * tiling.line_bytes);
    const NamedInt constants[] = {
        {"TF32", problem->tf32},
        {"WARP_ROWS", tiling.rows},
        {"WARP_KEYS", tiling.keys},
        {"ROW_WARPS", tiling.row_warps},
        {"KEY_WARPS", tiling.key_warps},
        {"KEY_SPAN", tiling.key_span},
        {"VALUE_SPAN", tiling.value_span},
        {"HOLDS_QUERIES", tiling.holds_queries},
        {"RESIDENT_BLOCKS", MIN(resident_blocks(problem, &tiling), 512 / thread_count(&tiling))},
        {"BAND", (int64_t)ceil(sizes.heads / ceil(sizes.heads / fmax(1, band)))},
    };
    instance_define_all(instance, constants, COUNT_OF(constants));
    instance_define_text(instance, "ELEMENT", dtype_name(queries->dtype));
    Uses reads = attention_prelude(instance, problem, 2);
    for (int index = QUERY; index <= VALUE; index++)
        reads |= provide_rows(instance, problem, index);

    Sym tiles = sym_ceil_div(queries->sizes[HEADS_ROW], sym_const((int64_t)tiling.rows * tiling.row_warps));
    Geometry geometry = {.tasks = sym_mul(sym_product(queries->sizes, HEADS_ROW), tiles),
                         .scratch_bytes = sym_const(tiling.shared_bytes),
                         .threads = thread_count(&tiling)};
    int lanes = CHUNK_BYTES / dtype_bytes(queries->dtype);
    instance_launch(instance, "attend", &geometry, reads,
                    instance_store_hook(instance, "store", &problem->result, lanes));
}

const Template CUDA_ATTENTION = {
    .name = "attention",
    .file = "cuda/attention.cu",
    .parameters = {PARAMETER("rows", 16, 32), PARAMETER("keys", 16, 32, 64, 128),
                   PARAMETER("row_warps", 1, 2, 4, 8), PARAMETER("key_warps", 1, 2, 4, 8)},
    .applies = applies,
    .cost = cost,
    .instantiate = instantiate,
    .attends = true,
};
