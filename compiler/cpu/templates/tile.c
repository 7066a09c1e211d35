/* The micro-kernel's shapes and prelude, and the terms of the costs. */
#include "cpu/templates/tile.h"

#include <math.h>

/* Eight row pointers leave general registers for the loop, and eight sums cover the latency of two units. */
enum { MOST_ROWS = 8, FEWEST_ROWS = 4 };

static const double CYCLE_SECONDS = 0.25e-9, FMA_LATENCY = 4, WAKE_CYCLES = 2000;
static const double L2_BYTES_A_CYCLE = 32, L3_BYTES_A_CYCLE = 14, MEMORY_BYTES_A_CYCLE = 7;

int64_t typical(Sym size)
{
    return MAX(1, sym_hint(size));
}

bool multiplies_in_f32(const Problem *problem)
{
    return problem->result.dtype == HONE_F32;
}

Tile tile_of_width(const Machine *machine, int vectors)
{
    /* Beside the sums: the right operand's vectors, and one broadcast element. */
    int rows = MIN(MOST_ROWS, (machine->registers - vectors - 1) / vectors);
    return (Tile){.rows = rows < FEWEST_ROWS ? 0 : rows, .vectors = vectors, .right = HONE_F32};
}

bool tile_is_too_wide(const Machine *machine, int vectors, int64_t columns)
{
    int64_t needed = ceil_div(columns, machine->lanes);
    return vectors > 1 && ceil_div(needed, vectors - 1) == ceil_div(needed, vectors);
}

int tile_right_prefetches(const Machine *machine, const Tile *tile, int64_t passes)
{
    int step_bytes = tile->vectors * machine->lanes * dtype_bytes(tile->right) * (tile->pairs ? 2 : 1);
    return (int)ceil_div(step_bytes, LINE_BYTES * passes);
}

void define_element(Instance *instance, const char *type, const char *load, DType dtype)
{
    instance_define_text(instance, type, dtype_name(dtype));
    instance_define_text(instance, load,
                         arena_printf(instance_arena(instance), "load_%s", dtype_name(dtype)));
}

void tile_define(Instance *instance, const Tile *tile)
{
    instance_define_int(instance, "ROWS", tile->rows);
    instance_define_int(instance, "VECTORS", tile->vectors);
    instance_define_int(instance, "HEIGHTS", tile->heights);
    instance_define_int(instance, "PAIRS", tile->pairs);
    instance_define_int(instance, "LEFT_PREFETCHES", tile->left_prefetches);
    instance_define_int(instance, "RIGHT_PREFETCHES", tile->right_prefetches);
    instance_define_int(instance, "RIGHT_ONCE", tile->right_once);
    define_element(instance, "Right", "load_right", tile->right);
}

Operand view_leading(Instance *instance, const Problem *problem, const Operand *operand, const Sym *sizes,
                     int rank)
{
    View view = {.rank = rank};
    for (int i = 0; i < rank; i++)
        view.sizes[i] = sizes[i];
    for (int i = 0; i < operand->rank; i++)
        view.coordinates[i] =
            i < rank && !sym_is(operand->sizes[i], 1) ? view_axis(problem, &view, i) : sym_const(0);
    return instance_view(instance, operand, &view);
}

bool is_linear(const Operand *operand)
{
    for (int i = 0; i < operand->rank; i++)
        if (!operand->strides[i])
            return false;
    return operand->direct;
}

bool is_contiguous_in(const Operand *operand, DType dtype, int axis)
{
    return is_linear(operand) && operand->dtype == dtype &&
           (sym_is(operand->strides[axis], 1) || sym_is(operand->sizes[axis], 1));
}

bool has_light_epilogue(const Problem *problem)
{
    enum { MOST_OPERATIONS = 8 };
    return problem->result.operations <= MOST_OPERATIONS;
}

double operand_bytes(const Operand *operand)
{
    double bytes = dtype_bytes(operand->dtype);
    for (int i = 0; i < operand->rank; i++)
        bytes *= (double)typical(operand->sizes[i]);
    return bytes;
}

bool outgrows_l2(const Machine *machine, const Operand *operand)
{
    return operand_bytes(operand) > 0.5 * (double)machine->l2_bytes * machine->info.threads;
}

/* Two multiplications or two loads a cycle, and the two get in each other's way a little. */
static double step_cycles(int64_t rows, int vectors)
{
    double multiplying = (double)(rows * vectors) / 2, loading = (double)(rows + vectors) / 2;
    return fmax(FMA_LATENCY, fmax(multiplying, loading) + 0.2 * loading);
}

double tile_step_cycles(const Tile *tile, int64_t rows)
{
    int64_t full = rows / tile->rows, rest = rows % tile->rows;
    return full * step_cycles(tile->rows, tile->vectors) + (rest ? step_cycles(rest, tile->vectors) : 0);
}

double fetch_cycles(const Machine *machine, double bytes, double distance)
{
    double in_l2 = fmin(1, pow(0.6 * machine->l2_bytes / distance, 2));
    double in_l3 = fmin(1, pow(0.25 * machine->l3_bytes / machine->info.threads / distance, 2));
    double beyond_l2 = in_l3 / L3_BYTES_A_CYCLE + (1 - in_l3) / MEMORY_BYTES_A_CYCLE;
    return bytes * (in_l2 / L2_BYTES_A_CYCLE + (1 - in_l2) * beyond_l2);
}

double weight_cycles(double bytes)
{
    return bytes / MEMORY_BYTES_A_CYCLE;
}

double overlapped(double a, double b)
{
    return fmax(a, b) + 0.2 * fmin(a, b);
}

double tasks_seconds(const Machine *machine, int64_t tasks, double task_cycles)
{
    return (double)ceil_div(tasks, machine->info.threads) * task_cycles * CYCLE_SECONDS;
}

Geometry tasks_geometry(const Machine *machine, Sym tasks, double seconds)
{
    Geometry geometry = {.tasks = tasks};
    if (sym_is_const(tasks)) {
        double cycles = seconds / CYCLE_SECONDS * (double)MIN(sym_value(tasks), machine->info.threads);
        if (cycles < WAKE_CYCLES * machine->info.threads)
            geometry.threads = (int)fmax(1, cycles / WAKE_CYCLES);
    }
    return geometry;
}
