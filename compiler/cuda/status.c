/* See status.h. */
#include "cuda/status.h"

#include <stdarg.h>
#include <stdio.h>

/* CUDA's own words mislead where there is no driver at all, and are obscure for the wrong GPU. */
static const char *describe(cudaError_t status)
{
    int driver = 0;
    if (status == cudaErrorInsufficientDriver && cudaDriverGetVersion(&driver) == cudaSuccess && !driver)
        return "this machine has no NVIDIA driver";
    if (status == cudaErrorNoKernelImageForDevice)
        return "it was compiled for another architecture than this GPU's";
    return cudaGetErrorString(status);
}

bool cuda_succeeded(cudaError_t status, hone_error *error, const char *action, ...)
{
    if (status == cudaSuccess)
        return true;
    cudaGetLastError(); /* or the host program would take the error for its own */
    char what[256];
    va_list arguments;
    va_start(arguments, action);
    vsnprintf(what, sizeof what, action, arguments);
    va_end(arguments);
    return error_set(error, "could not %s: %s (%s)", what, describe(status), cudaGetErrorName(status));
}
