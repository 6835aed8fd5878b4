// libcudart.so: the runtime's calls, made through the driver's, as the real runtime makes them.
#pragma once
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <stdbool.h>

// Starts the driver, and gives the thread the primary context unless it has one.
CUresult runtime_enter(void);
// Keeps a failure for cudaGetLastError(). The driver and the runtime number their errors alike.
cudaError_t runtime_leave(int result);
// Takes a kernel's stand-in, or its handle.
int runtime_find_kernel(const void *function, CUkernel *kernel);
// The driver's address and size for a variable's stand-in on the host.
cudaError_t runtime_find_variable(const void *symbol, CUdeviceptr *address, size_t *size);

#define THROUGH_DRIVER(call) runtime_leave((int)runtime_enter() ?: (int)(call))

// Defines a call that is one expression.
#define FORWARD(name, parameters, call) \
    cudaError_t name parameters \
    { \
        return THROUGH_DRIVER(call); \
    }
