#include "tests/simulated/errors.h"

#include <cuda.h>

CUresult cuGetErrorName(CUresult error, const char **name)
{
#define X(in_driver, in_runtime, text) error == in_driver ? #in_driver:
    *name = ERRORS(X) NULL;
#undef X
    return *name ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorString(CUresult error, const char **description)
{
#define X(in_driver, in_runtime, text) error == in_driver ? text:
    *description = ERRORS(X) NULL;
#undef X
    return *description ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
