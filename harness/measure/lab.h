/* A lab is all that the search knows of the compiler, the machine and the clock, so that tests can
 * put a scripted one in its place. It does one thing at a time: no build disturbs a timing.
 *
 * A lab reports facts and leaves verdicts to the search, but it rejects a trial that cannot go on:
 * one that fails to build, crashes, hangs or writes out of bounds. */
#ifndef HONE_MEASURE_LAB_H
#define HONE_MEASURE_LAB_H

#include "measure/trial.h"

typedef struct {
    hone_choice is;
    const char *const *candidates; /* the values other than the one in force, the most promising first */
    int candidate_count;
} Choice;

typedef struct Lab Lab;
struct Lab {
    Ledger *ledger;
    int width; /* how many trials it builds at once */

    /* After this time on its clock, or once `*stop` is set, work is abandoned: calls return at once
     * and leave their trials as they were. `stop` may be NULL. */
    double deadline;
    const volatile sig_atomic_t *stop;

    double (*now)(Lab *lab);

    /* The program's choices under a plan, for the life of the lab; NULL if the plan is not legal. */
    const Choice *(*choices)(Lab *lab, const char *plan, int *count);

    /* Sets `built`, and the kernels, registers, spills and tolerance. */
    void (*build)(Lab *lab, Trial *const *trials, int count);

    /* Runs a trial that was built on poisoned outputs. Sets `runs`, `accuracy` and `setup_seconds`. */
    void (*check)(Lab *lab, Trial *trial);

    /* Microseconds a call, for a trial that runs; NaN if it no longer does, or time is up. */
    double (*sample)(Lab *lab, Trial *trial);

    /* Frees what a trial holds. It can still be used, at the cost of loading it again. */
    void (*release)(Lab *lab, Trial *trial);
};

static inline bool lab_is_late(Lab *lab)
{
    return (lab->stop && *lab->stop) || lab->now(lab) >= lab->deadline;
}

#endif
