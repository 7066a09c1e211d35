/* The requests that a worker serves for measure/worker_lab.c. */
#ifndef HONE_WORKER_SERVE_H
#define HONE_WORKER_SERVE_H

#include "common/common.h"

typedef struct Server Server;

/* Takes the worker's arguments, as measure/process.h lists them. A server lasts until its process is
 * killed. */
Server *server_open(char **arguments, hone_error *error);

/* The reply, or NULL with `error`. */
json_t *server_answer(Server *server, const json_t *fields, hone_error *error);

#endif
