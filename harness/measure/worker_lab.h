/* The real lab, which builds and runs trials in worker processes. */
#ifndef HONE_MEASURE_WORKER_LAB_H
#define HONE_MEASURE_WORKER_LAB_H

#include "measure/lab.h"

typedef struct {
    const hone_case *request;
    const hone_model *model;
    bool for_search; /* so that the worker for pieces starts early, alongside the other */

    /* Called a few times a second, but never while something is being timed. */
    void (*tick)(void *data);
    void *data;
} LabSetup;

Lab *worker_lab_open(const LabSetup *setup, Ledger *ledger);
void worker_lab_close(Lab *lab);

/* The program under a plan, compiled in this process and kept by the lab; NULL if it is not legal. */
hone_program *worker_lab_program(Lab *lab, const char *plan);

/* What follows is for whole programs that run, and never changes a trial's outcome. */

typedef struct {
    double call_us; /* one call, from launch to finished outputs */
    double peak_flops, peak_bandwidth;
} Surroundings;

Surroundings worker_lab_surroundings(Lab *lab, Trial *trial);
void worker_lab_count(Lab *lab, Trial *trial);

#endif
