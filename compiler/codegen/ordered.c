/* The descriptors of scan, scatter and sort in kernels/cpu/ and kernels/cuda/. They have no parameters.
 *
 * All see BATCHES lines of LENGTH elements. A scan's and a scatter's elements are rows of WIDTH values, of
 * which a task takes BLOCK. They combine in a fixed order, and float32 in float64. */
#include "codegen/ordered.h"

#include <inttypes.h>
#include <math.h>

#include "codegen/instance.h"

enum { CUDA_THREADS = 256, DIGITS = 256 };

static bool always(const Problem *problem)
{
    (void)problem;
    return true;
}

static double cost(const Problem *problem, const int *values)
{
    (void)values;
    return 1e-9 * (double)sym_hint(sym_product(problem->result.sizes, problem->result.rank));
}

/* ---- Preludes ---- */

static void define_lines(Instance *instance, const Problem *problem)
{
    instance_define(instance, "BATCHES", problem->operands[0].sizes[0]);
    instance_define(instance, "LENGTH", problem->operands[0].sizes[1]);
}

static DType total_type(const Problem *problem)
{
    return dtype_is_float(problem->result.dtype) ? HONE_F64 : problem->result.dtype;
}

/* A reducer's identity, or a type's extreme. */
static const char *constant_text(Arena *arena, DType dtype, Scalar value)
{
    if (!dtype_is_float(dtype))
        return arena_printf(arena, "(%s)%#" PRIx64 "ULL", class_name(dtype), (uint64_t)value.integer);
    return !isinf(value.real) ? arena_printf(arena, "%g", value.real) : value.real > 0 ? "INF" : "-INF";
}

/* Defines Total, a lane of Totals; START, what they start from; and the words that work on them. Returns
 * the number of blocks in a row. */
static Sym define_totals(Instance *instance, const Problem *problem, int block)
{
    Arena *arena = instance_arena(instance);
    DType dtype = total_type(problem);
    const char *total = class_name(dtype), *lanes = "";
    if (problem->machine->info.device == HONE_CUDA)
        lanes = arena_printf(arena, "<%d>", block);
    const char *identity = constant_text(arena, dtype, reducer_identity(problem->at->reducer, 0, dtype));
    const char *combine = scalar_info(reducer_info(problem->at->reducer)->scalar)->name;
    bool widens = dtype != problem->result.dtype;
    Sym blocks = sym_ceil_div(problem->result.sizes[2], sym_const(block));
    define_lines(instance, problem);
    instance_define(instance, "WIDTH", problem->result.sizes[2]);
    instance_define_int(instance, "BLOCK", block);
    instance_define(instance, "BLOCKS", blocks);
    instance_define_text(instance, "Total", total);
    instance_define_text(instance, "Totals", arena_printf(arena, "v%s%s", total, lanes));
    instance_define_text(instance, "START", arena_printf(arena, "splat_%s%s(%s)", total, lanes, identity));
    instance_define_text(instance, "combine", arena_printf(arena, "%s_%s", combine, total));
    instance_define_text(instance, "load_totals", arena_printf(arena, "load_%s%s", total, lanes));
    instance_define_text(instance, "store_totals", arena_printf(arena, "store_%s", total));
    instance_define_text(instance, "to_totals", widens ? "cast_f32_to_f64" : "");
    instance_define_text(instance, "from_totals", widens ? "cast_f64_to_f32" : "");
    return blocks;
}

/* For kernels/sort_key.h. Returns how many of a key's bytes matter. */
static int define_sort_key(Instance *instance, DType dtype)
{
    int bytes = dtype_bytes(dtype_is_half(dtype) ? HONE_F32 : dtype);
    instance_define_int(instance, "KEY_BYTES", bytes);
    instance_define_text(instance, "Number", class_name(dtype));
    if (!dtype_is_float(dtype))
        instance_define_text(instance, "LOWEST",
                             constant_text(instance_arena(instance), dtype, dtype_lowest(dtype)));
    return bytes;
}

/* ---- CPU ---- */

static int cpu_block(const Problem *problem)
{
    return sym_is(problem->result.sizes[2], 1) ? 1 : problem->machine->lanes;
}

static Geometry cpu_geometry(const Problem *problem, Sym tasks, Sym scratch_bytes)
{
    enum { LEAST_SHARED = 4096 }; /* elements that are worth waking a thread for */
    const Operand *x = &problem->operands[problem->op == OP_SCATTER], *result = &problem->result;
    Sym elements = sym_max(sym_product(x->sizes, x->rank), sym_product(result->sizes, result->rank));
    return (Geometry){tasks, scratch_bytes, .threads = sym_bounds(elements).high < LEAST_SHARED};
}

static void scan_on_cpu(Instance *instance, const Problem *problem, const int *values)
{
    (void)values;
    int block = cpu_block(problem);
    Sym tasks = sym_mul(problem->result.sizes[0], define_totals(instance, problem, block));
    Uses reads = instance_load_hook(instance, "load", &problem->operands[0], block);
    Geometry geometry = cpu_geometry(problem, tasks, NULL);
    instance_launch(instance, "scan", &geometry, reads,
                    instance_store_hook(instance, "store", &problem->result, block));
}

static void scatter_on_cpu(Instance *instance, const Problem *problem, const int *values)
{
    (void)values;
    int block = cpu_block(problem);
    const Sym *sizes = problem->result.sizes;
    Sym tasks = sym_mul(sizes[0], define_totals(instance, problem, block));
    instance_define(instance, "PLACES", sizes[1]);
    Uses reads = instance_load_hook(instance, "load_place", &problem->operands[0], 1);
    reads |= instance_load_hook(instance, "load", &problem->operands[1], block);
    Sym totals = sym_mul(sizes[1], sym_min(sizes[2], sym_const(block)));
    Geometry geometry = cpu_geometry(problem, tasks, sym_scale(totals, dtype_bytes(total_type(problem))));
    instance_launch(instance, "scatter", &geometry, reads,
                    instance_store_hook(instance, "store", &problem->result, block));
}

static void sort_on_cpu(Instance *instance, const Problem *problem, const int *values)
{
    enum { ENTRY_BYTES = 16, COPIES = 2 };
    (void)values;
    const Operand *x = &problem->operands[0];
    define_lines(instance, problem);
    define_sort_key(instance, x->dtype);
    Uses reads = instance_load_hook(instance, "load", x, 1);
    Geometry geometry =
        cpu_geometry(problem, x->sizes[0], sym_scale(x->sizes[1], (int64_t)COPIES * ENTRY_BYTES));
    instance_launch(instance, "sort", &geometry, reads,
                    instance_store_hook(instance, "store", &problem->result, 1));
}

/* ---- CUDA ---- */

static Geometry cuda_threads(Sym count)
{
    return (Geometry){sym_ceil_div(count, sym_const(CUDA_THREADS)), .threads = CUDA_THREADS};
}

/* Divides each line into PARTS of PART_LENGTH elements. */
static Sym define_parts(Instance *instance, Sym length, int least_length, int64_t most_parts)
{
    Sym parts = sym_min(sym_ceil_div(length, sym_const(least_length)), sym_const(most_parts));
    parts = sym_max(parts, sym_const(1));
    instance_define_int(instance, "THREADS", CUDA_THREADS);
    instance_define(instance, "PARTS", parts);
    instance_define(instance, "PART_LENGTH", sym_ceil_div(length, parts));
    return parts;
}

static void scan_on_cuda(Instance *instance, const Problem *problem, const int *values)
{
    enum { LEAST_PART = 32, MOST_PARTS = 2048, THREADS_PER_MULTIPROCESSOR = 1024 };
    (void)values;
    const Sym *sizes = problem->result.sizes;
    Sym lines = sym_mul(sizes[0], define_totals(instance, problem, 1));
    int64_t wanted = (int64_t)problem->machine->multiprocessors * THREADS_PER_MULTIPROCESSOR;
    Sym parts =
        define_parts(instance, sizes[1], LEAST_PART, MIN(wanted / MAX(sym_hint(lines), 1), MOST_PARTS));
    Geometry geometry = cuda_threads(sym_mul(lines, parts));
    Uses reads = instance_load_hook(instance, "load", &problem->operands[0], 1);
    Uses totals = instance_scratch(instance, "totals", total_type(problem), sym_mul(lines, parts));
    if (!sym_is(parts, 1))
        instance_launch(instance, "total", &geometry, reads, totals);
    instance_launch(instance, "scan", &geometry, reads | (sym_is(parts, 1) ? 0 : totals),
                    instance_store_hook(instance, "store", &problem->result, 1));
}

/* The launches of kernels/cuda/radix.cuh, over the lines of operand 0. Returns what holds the order. */
static Uses launch_radix_sort(Instance *instance, const Problem *problem, int key_bytes)
{
    enum { LEAST_PART = 2048, MOST_PARTS = 128 };
    const Operand *x = &problem->operands[0];
    Sym count = sym_product(x->sizes, x->rank),
        parts = define_parts(instance, x->sizes[1], LEAST_PART, MOST_PARTS);
    Geometry geometry = {sym_mul(x->sizes[0], parts), .threads = CUDA_THREADS};
    DType key = key_bytes > 4 ? HONE_I64 : HONE_I32;
    DType position = sym_bounds(x->sizes[1]).high > INT32_MAX ? HONE_I64 : HONE_I32;
    Uses sorted = instance_scratch(instance, "keys", key, count);
    sorted |= instance_scratch(instance, "positions", position, count);
    Uses spare = instance_scratch(instance, "spare_keys", key, count);
    spare |= instance_scratch(instance, "spare_positions", position, count);
    spare |= instance_scratch(instance, "counts", position, sym_scale(geometry.tasks, DIGITS));
    Uses reads = instance_load_hook(instance, "load_key", x, 1);
    bool alone = sym_is(parts, 1);
    instance_define_int(instance, "BLOCK_PER_LINE", alone);
    instance_launch(instance, "start", &geometry, reads, alone ? sorted | spare : sorted);
    for (int pass = 0; !alone && pass < key_bytes; pass++) {
        instance_launch(instance, "count", &geometry, sorted, spare);
        instance_launch(instance, "move", &geometry, spare, sorted);
    }
    return reads | sorted;
}

static void scatter_on_cuda(Instance *instance, const Problem *problem, const int *values)
{
    (void)values;
    const Sym *sizes = problem->result.sizes;
    int block = sym_hint(sizes[2]) >= 32 ? 4 : 1, key_bytes = 1;
    while (key_bytes < 8 && sym_bounds(sizes[1]).high >> 8 * key_bytes)
        key_bytes++;
    Sym blocks = define_totals(instance, problem, block);
    instance_define(instance, "PLACES", sizes[1]);
    instance_define_int(instance, "KEY_BYTES", key_bytes);
    Uses reads = launch_radix_sort(instance, problem, key_bytes);
    reads |= instance_load_hook(instance, "load", &problem->operands[1], block);
    Geometry geometry = cuda_threads(sym_mul(sym_product(sizes, 2), blocks));
    instance_launch(instance, "scatter", &geometry, reads,
                    instance_store_hook(instance, "store", &problem->result, block));
}

static void sort_on_cuda(Instance *instance, const Problem *problem, const int *values)
{
    (void)values;
    define_lines(instance, problem);
    Uses reads = launch_radix_sort(instance, problem, define_sort_key(instance, problem->operands[0].dtype));
    Geometry geometry = cuda_threads(sym_product(problem->result.sizes, 2));
    instance_launch(instance, "sort", &geometry, reads,
                    instance_store_hook(instance, "store", &problem->result, 1));
}

const Template *ordered_template(const Problem *problem)
{
    static const Template TEMPLATES[][2] = {
        [OP_SCAN] = {{"scan", "cpu/scan.c", .applies = always, cost, scan_on_cpu},
                     {"scan", "cuda/scan.cu", .applies = always, cost, scan_on_cuda}},
        [OP_SCATTER] = {{"scatter", "cpu/scatter.c", .applies = always, cost, scatter_on_cpu},
                        {"scatter", "cuda/scatter.cu", .applies = always, cost, scatter_on_cuda}},
        [OP_SORT] = {{"sort", "cpu/sort.c", .applies = always, cost, sort_on_cpu},
                     {"sort", "cuda/sort.cu", .applies = always, cost, sort_on_cuda}},
    };
    return &TEMPLATES[problem->op][problem->machine->info.device == HONE_CUDA];
}
