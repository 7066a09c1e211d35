/* Prints expressions as statements in the vector vocabulary of docs/templates.md, for either device.
 *
 * Every value is a vector. One that does not depend on LANE_SLOT has the same value in each lane.
 * A node is printed once in a scope, and its name serves until an axis that it uses is bound anew. */
#ifndef HONE_CODEGEN_PRINTER_H
#define HONE_CODEGEN_PRINTER_H

#include "codegen/source.h"

typedef struct Name Name;

typedef struct {
    Source *source;
    Arena *arena;
    Text *out;
    int lanes;
    const char *count; /* how many lanes are in use; NULL for all */
    AxisSet bound;
    bool streams; /* see print_cpu_entry */

    Map names;
    LIST(struct Shadow) shadows;
    int clock, bound_at[AXIS_SLOTS];
    int temporaries;
} Printer;

typedef struct {
    const char *count;
    AxisSet bound;
    int shadow_count, bound_at[AXIS_SLOTS];
} Scope;

Printer *printer_create(Source *source, int lanes);

/* Opens a block, after the line's text, that gives the axes in `binds` new values. */
Scope printer_open(Printer *printer, AxisSet binds, const char *format, ...) PRINTF_LIKE(3);
void printer_close(Printer *printer, const Scope *scope);

/* Says that variables for these axes have just been declared. */
void printer_bind(Printer *printer, AxisSet axes);

/* Gives a node a name that the caller has declared. */
void printer_name(Printer *printer, const Expr *x, const char *name);
const char *printer_fresh_name(Printer *printer, const char *prefix);

/* Prints whatever `x` needs, and returns text for its value. */
const char *print_value(Printer *printer, const Expr *x);

/* The same, where the user rounds to the type anyway. */
const char *print_unrounded(Printer *printer, const Expr *x);

/* Prints the largest parts of the roots that depend on no axis of `unbound`, nor on any unbound one. */
void print_invariants(Printer *printer, const Expr *const *roots, int count, AxisSet unbound);

const char *print_index(Printer *printer, Sym index);
const char *axis_name(Printer *printer, int slot);
const char *storage_name(DType dtype);
const char *class_name(DType dtype);
const char *vector_type(Printer *printer, DType dtype);

/* `<W>` on CUDA, for the words whose width cannot be deduced. */
const char *width_suffix(Printer *printer);
const char *lane_count(Printer *printer);

/* ---- Memory. A place is the load of the element to be written. ---- */

enum { LEAST_STREAMED_BYTES = 1 << 20 };

const char *print_load(Printer *printer, const Expr *load);
const char *print_index_vector(Printer *printer, const Expr *x);
void print_store(Printer *printer, const Expr *place, const Expr *value);

/* Conditions under which an EXPR_INSIDE may hold, and may fail, in some lane. False if there are none
 * that are cheap to test. */
bool print_lane_conditions(Printer *printer, const Expr *inside, const char *conditions[2]);

/* A pointer to the first lane's element. */
const char *print_pointer(Printer *printer, const Expr *load, bool written);

/* ---- Reductions ---- */

typedef struct {
    const Expr *reduce;
    const char *names[MAX_TUPLE];
} Accumulator;

Accumulator accumulator_start(Printer *printer, const Expr *reduce);
void accumulator_add(Printer *printer, const Accumulator *into, const char *const *values);

/* The same from another accumulator, which may be of another precision. */
void accumulator_merge(Printer *printer, const Accumulator *into, const Accumulator *from);

/* Names each member of the reduction after the accumulator. */
void accumulator_publish(Printer *printer, const Accumulator *accumulator);

/* Whether a long run of additions must be summed in parts, to keep its rounding error small. */
bool accumulates_error(const Expr *reduce, Sym trips);
enum { SUM_PART = 64 };

/* The reduction that is to gather those parts: the same in float64, if even the parts are many. */
const Expr *reduction_of_parts(Printer *printer, const Expr *reduce, Sym trips);

/* Each lane reduces on its own, in loops. */
void print_serial_reduction(Printer *printer, const Expr *reduce);

#endif
