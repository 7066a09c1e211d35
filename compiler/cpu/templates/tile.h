/* What every descriptor shares: the micro-kernel of kernels/cpu/tile.h, and the terms of their costs.
 *
 * Costs are counted in cycles of one core with two multiply-add units. They only have to rank settings. */
#ifndef HONE_CPU_TEMPLATES_TILE_H
#define HONE_CPU_TEMPLATES_TILE_H

#include "codegen/template.h"

enum { LINE_BYTES = 64 };

typedef struct {
    int rows, vectors;
    unsigned heights; /* bit n: tiles of n rows are compiled */
    DType right;
    bool pairs;
    int left_prefetches, right_prefetches;
    bool right_once;
} Tile;

static inline int64_t ceil_div(int64_t a, int64_t b)
{
    return (a + b - 1) / b;
}

/* A size's example value, or 1 if that is 0. */
int64_t typical(Sym size);

/* Whether the operands are float32, or narrower floats that widen to it. */
bool multiplies_in_f32(const Problem *problem);

/* The tallest tile of that width that the registers hold; it has no rows if it is not worth having. */
Tile tile_of_width(const Machine *machine, int vectors);

/* Whether a narrower tile covers `columns` in as few panels. */
bool tile_is_too_wide(const Machine *machine, int vectors, int64_t columns);

/* Enough prefetches a step to fetch the next right operand while `passes` tiles use this one. */
int tile_right_prefetches(const Machine *machine, const Tile *tile, int64_t passes);

void tile_define(Instance *instance, const Tile *tile);

/* Defines `type` as the C type of `dtype`, and `load` as its load_T. */
void define_element(Instance *instance, const char *type, const char *load, DType dtype);

/* Keeps an operand's first `rank` axes, with these sizes; the others stay at 0, as does an axis of size 1. */
Operand view_leading(Instance *instance, const Problem *problem, const Operand *operand, const Sym *sizes,
                     int rank);

/* Whether the operand is direct, with a stride for every axis. */
bool is_linear(const Operand *operand);

/* Whether it is also of `dtype`, and contiguous in `axis`. */
bool is_contiguous_in(const Operand *operand, DType dtype, int axis);

/* Whether the epilogue is small enough to copy for each sum, with its constants in registers beside them. */
bool has_light_epilogue(const Problem *problem);

double operand_bytes(const Operand *operand);
bool outgrows_l2(const Machine *machine, const Operand *operand);

/* Of one step of the depth, summed over the tiles that `rows` rows take. */
double tile_step_cycles(const Tile *tile, int64_t rows);

/* For a thread to read `bytes` that were last touched `distance` bytes of its own traffic ago. */
double fetch_cycles(const Machine *machine, double bytes, double distance);

/* The same for data that the previous kernel or call left behind, while other layers came between. */
double weight_cycles(double bytes);

/* Of two activities that mostly hide each other. */
double overlapped(double a, double b);

/* For `tasks` equal tasks, dealt out evenly. */
double tasks_seconds(const Machine *machine, int64_t tasks, double task_cycles);

/* Wakes no more threads than a job of `seconds`, as tasks_seconds gave them, can repay. */
Geometry tasks_geometry(const Machine *machine, Sym tasks, double seconds);

#endif
