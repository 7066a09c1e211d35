/* A rough time for a kernel, by which default fusion decides and candidates are ordered. */
#include <math.h>

#include "fuse/kernel.h"

typedef struct {
    Map seen;
    AxisSet outer;
    double rows, elements, operations;
    double along_rows; /* loads in reductions that run along memory, less those that run across it */
} Tally;

static bool runs_along_reduction(const Expr *load)
{
    Sym address = stage_address(load->stage, load->syms.items);
    for (AxisSet axes = load->axes & ~PARALLEL_AXES; axes; axes &= axes - 1)
        if (sym_stride(address, __builtin_ctzll(axes)) == sym_const(1))
            return true;
    return false;
}

/* `trips` is how often the innermost reduction around `x` runs its body. */
static void tally_node(Tally *tally, const Expr *x, double trips)
{
    void **place = map_place(&tally->seen, &x, sizeof x);
    if (*place || x->kind == EXPR_CONSTANT)
        return;
    *place = tally;
    if (!(x->axes & ~PARALLEL_AXES))
        trips = x->axes & ~tally->outer ? tally->elements : tally->rows;
    else if (x->kind == EXPR_LOAD)
        tally->along_rows += runs_along_reduction(x) ? trips : -trips;
    if (x->kind == EXPR_REDUCE)
        trips *= expr_trips(x);
    tally->operations += trips * (x->kind == EXPR_MAP ? scalar_info((ScalarOp)x->op)->cost : 1);
    for (int i = 0; i < x->arg_count; i++)
        tally_node(tally, x->args[i], trips);
}

static double extent_of(const Kernel *kernel, AxisSet axes)
{
    double extent = 1;
    for (int i = 0; i < kernel->rank; i++)
        extent *= axes & AXIS_BIT(i) ? (double)sym_hint(kernel->sizes[i]) : 1;
    return extent;
}

static Tally tally_of(Arena *arena, const Kernel *kernel)
{
    Tally tally = {
        {arena}, kernel->outer, extent_of(kernel, kernel->outer), extent_of(kernel, PARALLEL_AXES)};
    LIST_EACH (store, kernel->stores) {
        tally_node(&tally, store->value, 0);
        tally.operations += stage_count(store->stage);
    }
    return tally;
}

double kernel_bytes(const Kernel *kernel)
{
    double bytes = 0;
    LIST_EACH (read, kernel->reads)
        bytes += stage_bytes(*read);
    LIST_EACH (store, kernel->stores)
        bytes += stage_bytes(store->stage);
    return bytes;
}

double kernel_seconds(Arena *arena, const Kernel *kernel, const Rates *rates)
{
    Tally tally = tally_of(arena, kernel);
    /* A row keeps a whole worker busy, but a column only one of its lanes. */
    double units = fmax(1, tally.rows / (tally.along_rows < 0 ? rates->lanes : 1));
    double busy = kernel->product ? 1 : fmin(1, units / rates->workers);
    return rates->launch_seconds +
           kernel_bytes(kernel) / (rates->bytes_per_second * fmin(1, busy * rates->lone_gain)) +
           tally.operations / (rates->operations_per_second * busy);
}
