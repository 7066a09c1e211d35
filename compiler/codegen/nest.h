/* A kernel without a template, readied for the loop forms that can print it:
 *
 *   across   lanes run along an outer axis, and each lane does its own reductions
 *   rows     lanes, and a team of GPU threads, run along the reductions of one row at a time
 *   columns  on a CPU: as across, with many blocks side by side in each step of a long reduction
 *   tiles    on a CPU: as across, with loads that lie the other way transposed in registers */
#ifndef HONE_CODEGEN_NEST_H
#define HONE_CODEGEN_NEST_H

#include "codegen/printer.h"
#include "codegen/template.h"
#include "fuse/kernel.h"

enum { REGISTER_FILE = 65536 }; /* of a multiprocessor */

/* Loops, from the slowest to the fastest. None has an extent of 1. */
typedef struct {
    int count;
    Sym axes[AXIS_SLOTS];
} Axes;

typedef struct Nest {
    Arena *arena;
    ExprPool *pool;
    Axes outer, inner;
    ExprList stores; /* in pairs: a place, then its value */
    bool reduces;
    int node_count;
    double bytes_read, bytes_written; /* the sizes of the arrays that it touches */
    bool scales_blocks;               /* the option dynamic_scale_rblock */
    Map *surveys, *rows;              /* what costs have already worked out */
} Nest;

/* A kernel's stores, as such pairs. */
ExprList store_pairs(Arena *arena, ExprPool *pool, const Kernel *kernel);

/* Orders the axes as they lie in memory, and merges those that can be walked as one. */
Nest *nest_create(Arena *arena, ExprPool *pool, int rank, const Sym *sizes, AxisSet outer, ExprList stores);

/* The same for any loops: orders them as the largest array among the roots lies, and rewrites the roots. */
void axes_arrange(Arena *arena, ExprPool *pool, Axes *axes, ExprList *roots);

AxisSet axes_set(const Axes *axes);
Sym axes_extent(const Axes *axes);
double axes_hint(const Axes *axes);
ExprList exprs_rewrite(Arena *arena, ExprPool *pool, ExprList roots, const Rewrite *rewrite);

/* Declares the axes from the variable `task`, which counts them with `minor` further steps inside the
 * last. Returns the index among those steps. */
Sym print_task_axes(Printer *printer, const Axes *axes, Sym minor);

/* The values, then the stores, of the pairs whose place does, or does not, depend on `axes`. */
void print_stores(Printer *printer, ExprList stores, AxisSet axes, bool dependent);
void print_store_invariants(Printer *printer, ExprList stores);

/* Open the kernel's function, whose name the unit supplies. With `streams`, stores of whole blocks to large
 * arrays bypass the caches. `registers` caps those of a thread, unless it is 0. */
Scope print_cpu_entry(Printer *printer, bool streams);
Scope print_cuda_entry(Printer *printer, int threads, int registers);
void print_cpu_exit(Printer *printer, const Scope *entry);

/* What one pass over a block of lanes along an axis involves, with serial reductions counted in. */
typedef struct {
    double operations; /* vector operations */
    double runs;       /* accesses to adjacent elements, or to one element */
    double misaligned; /* those of the runs that a GPU cannot make 16 bytes wide */
    double scattered;  /* accesses made an element at a time */
    double steps;      /* of the longest serial reduction */
    int narrowest;     /* bytes in an element of the narrowest run */
} Survey;

/* Parts that depend on no axis of `loops` are left out, as they are computed before those begin. */
Survey nest_survey(Arena *arena, ExprPool *pool, ExprList roots, AxisSet loops, Sym axis, int lanes);

/* Time for one block: in a CPU core's seconds, or in a GPU thread's instructions. */
double survey_cpu_seconds(const Survey *survey, int lanes);
double survey_gpu_instructions(const Survey *survey, int lanes);

/* Whole-kernel times from those. `waits` is how many times a thread waits for memory, one after another, and
 * `values` is how many it holds at once, or 0 if few. */
double cpu_kernel_seconds(const Machine *machine, double core_seconds, double tasks, bool parallel);
double gpu_kernel_seconds(const Machine *machine, double threads, int block, double instructions,
                          double waits, double values);

/* Factors on a time, or INFINITY, for parameters that the forms share. */
double streaming_factor(const Problem *problem, bool streams);
double register_cap_factor(int registers, int threads, double values);
#define REGISTER_CAPS PARAMETER("registers", 0, 32, 64, 128)

extern const Template ACROSS_ON_CPU, ROWS_ON_CPU, COLUMNS_ON_CPU, TILES_ON_CPU, ACROSS_ON_CUDA, ROWS_ON_CUDA;

#endif
