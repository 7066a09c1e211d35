/* A worker process, and lines of JSON to and from it over its descriptor WORKER_CHANNEL. */
#ifndef HONE_MEASURE_PROCESS_H
#define HONE_MEASURE_PROCESS_H

#include "common/common.h"

enum { WORKER_CHANNEL = 3 };

/* Its arguments, which end with any number of input files. An empty graph means none. */
enum {
    WORKER_MODEL = 1,
    WORKER_GRAPH,
    WORKER_DEVICE,
    WORKER_ARCHITECTURE,
    WORKER_THREADS,
    WORKER_OPTIONS,
    WORKER_INPUTS,
};

typedef struct Process Process;

Process *process_start(char *const *arguments, hone_error *error);

/* Kills it, with any compilers that it started. If it had ended already, `cause` says how, with the
 * last that it printed. `cause` may be NULL. */
void process_stop(Process *process, hone_error *cause);

void process_send(Process *process, const json_t *message);

typedef enum { PROCESS_REPLIED, PROCESS_SILENT, PROCESS_ENDED } ProcessState;

/* Waits at most `seconds` for the next message. A signal ends the wait early. */
ProcessState process_receive(Process *process, double seconds, json_t **message);

#endif
