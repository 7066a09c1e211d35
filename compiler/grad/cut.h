/* The partitioner: which values the forward pass saves, and so which the backward pass computes again.
 *
 * A cut's cost estimates time, in bytes moved. Saving a value costs a read, and a write unless the forward
 * pass stores it anyway. Recomputing is free if it fuses into its users, and otherwise costs its traffic
 * and its multiplications. Sizes are the hinted ones. */
#ifndef HONE_GRAD_CUT_H
#define HONE_GRAD_CUT_H

#include "grad/joint.h"
#include "grad/sources.h"

/* What fusion and the caller make of a value of the joint graph. */
typedef struct {
    bool stored;      /* the forward pass writes it to memory, saved or not */
    bool is_static;   /* an input that outlives the step, so that keeping it costs nothing */
    const int *order; /* its axes from the slowest in memory to the fastest; NULL for row-major */
} Residence;

/* One for each value of the joint graph's body. A node's facts are with its first result. */
typedef struct {
    Residence residence;
    bool is_backward; /* it depends on a seed */
    bool
        is_mutated; /* an input that the caller overwrites after the forward pass, so it is saved as a copy */
    double bytes;   /* that saving it holds */
    double saving;  /* INFINITY if it is never worth saving */

    ValueList sources;
    double recomputing; /* INFINITY for an input */
    double arithmetic;  /* the instructions that recomputing repeats, though it fuses */
} Candidate;

typedef struct {
    const Joint *joint;
    Candidate *values;
} Partitioner;

/* `residences` is by value. */
Partitioner partitioner_create(Arena *arena, const Joint *joint, const Residence *residences);

/* By value: whether computing `wanted` needs it, if those marked `known` are not computed. `known` may be
 * NULL. */
bool *partitioner_needs(Arena *arena, const Partitioner *partitioner, ValueList wanted, const bool *known);

ValueList joint_gradients(const Joint *joint);

typedef struct {
    ValueList saved; /* ascending, each needed by the backward pass; inputs too */
    double bytes, cost;
} Cut;

/* The cut that saves those of `offered` that are of use, and any input that is needed besides. `offered` is
 * by value, marks no backward one, and may be NULL. */
Cut cut_saving(Arena *arena, const Partitioner *partitioner, const bool *offered);

/* What a unit of each is worth. */
typedef struct {
    double cost, bytes, arithmetic;
} Prices;

/* The cheapest cut, and among equals the one nearest to the backward pass. */
Cut cut_cheapest(Arena *arena, const Partitioner *partitioner, Prices prices);

/* The most bytes that a budget allows: a share from 0 to 1, or else that many. Fails if no cut is so small.
 */
double cut_limit(Arena *arena, const Partitioner *partitioner, double budget);

/* The cut to take without measurements. */
Cut cut_for_budget(Arena *arena, const Partitioner *partitioner, double budget);

/* Cuts that are worth measuring, whatever their bytes, the most promising first. Some may be equal. */
typedef LIST(Cut) CutList;
CutList cut_alternatives(Arena *arena, const Partitioner *partitioner);

#endif
