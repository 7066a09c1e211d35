/* The CUDA runtime's statuses as Hone's errors. */
#ifndef HONE_CUDA_STATUS_H
#define HONE_CUDA_STATUS_H

#include <cuda_runtime_api.h>

#include "base/fail.h"

/* Whether `status` is success. If not, the error reads "could not <action>: <cause>". */
bool cuda_succeeded(cudaError_t status, hone_error *error, const char *action, ...) PRINTF_LIKE(3);

#endif
