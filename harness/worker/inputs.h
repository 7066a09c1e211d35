/* The inputs on which a program is checked and timed, in host memory. */
#ifndef HONE_WORKER_INPUTS_H
#define HONE_WORKER_INPUTS_H

#include "common/tensors.h"

/* From the file at `path`; with NULL, floating-point inputs are random and others are zero. Parameters have
 * the model's values unless the file has others, and the outputs' gradients are random if it has none. */
Tensors *inputs_make(const hone_program *program, const char *path, hone_error *error);

#endif
