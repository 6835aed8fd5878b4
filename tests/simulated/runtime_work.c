// The runtime's copies, memsets and launches. This is compiled again for programs whose threads each have a default
// stream, where CUDA's headers rename the calls on both sides.
#include "tests/simulated/callbacks.h"
#include "tests/simulated/runtime.h"

#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
#define __cudaLaunchKernel __cudaLaunchKernel_ptsz
#endif

static int copy(void *to, const void *from, size_t size, enum cudaMemcpyKind kind)
{
    simulated_report_runtime(CUPTI_RUNTIME_TRACE_CBID_cudaMemcpy_v3020);
    switch (kind) {
    case cudaMemcpyHostToDevice: return cuMemcpyHtoD((uintptr_t)to, from, size);
    case cudaMemcpyDeviceToHost: return cuMemcpyDtoH(to, (uintptr_t)from, size);
    case cudaMemcpyDeviceToDevice: return cuMemcpyDtoD((uintptr_t)to, (uintptr_t)from, size);
    case cudaMemcpyHostToHost:
    case cudaMemcpyDefault: return cuMemcpy((uintptr_t)to, (uintptr_t)from, size);
    default: return cudaErrorInvalidMemcpyDirection;
    }
}

static int copy_later(void *to, const void *from, size_t size, enum cudaMemcpyKind kind, CUstream stream)
{
    switch (kind) {
    case cudaMemcpyHostToDevice: return cuMemcpyHtoDAsync((uintptr_t)to, from, size, stream);
    case cudaMemcpyDeviceToHost: return cuMemcpyDtoHAsync(to, (uintptr_t)from, size, stream);
    case cudaMemcpyDeviceToDevice: return cuMemcpyDtoDAsync((uintptr_t)to, (uintptr_t)from, size, stream);
    case cudaMemcpyHostToHost:
    case cudaMemcpyDefault: return cuMemcpyAsync((uintptr_t)to, (uintptr_t)from, size, stream);
    default: return cudaErrorInvalidMemcpyDirection;
    }
}

static int locate_part(const void *symbol, size_t offset, size_t size, void **part)
{
    CUdeviceptr address = 0;
    size_t whole = 0;
    cudaError_t error = runtime_find_variable(symbol, &address, &whole);
    *part = (void *)(address + offset);
    return (int)(error ?: offset > whole || size > whole - offset ? cudaErrorInvalidValue : cudaSuccess);
}

cudaError_t cudaMemcpyToSymbol(const void *symbol, const void *from, size_t size, size_t offset,
                               enum cudaMemcpyKind kind)
{
    void *to = NULL;
    return THROUGH_DRIVER(locate_part(symbol, offset, size, &to) ?: copy(to, from, size, kind));
}

cudaError_t cudaMemcpyFromSymbol(void *to, const void *symbol, size_t size, size_t offset, enum cudaMemcpyKind kind)
{
    void *from = NULL;
    return THROUGH_DRIVER(locate_part(symbol, offset, size, &from) ?: copy(to, from, size, kind));
}

static int launch(const void *function, dim3 grid, dim3 block, void **arguments, size_t shared_size,
                  cudaStream_t stream)
{
    CUkernel kernel = NULL;
    return runtime_find_kernel(function, &kernel)
               ?: (int)cuLaunchKernel((CUfunction)kernel, grid.x, grid.y, grid.z, block.x, block.y, block.z,
                                      (unsigned)shared_size, stream, arguments, NULL);
}

cudaError_t __cudaLaunchKernel(cudaKernel_t kernel, dim3 grid, dim3 block, void **arguments, size_t shared_size,
                               cudaStream_t stream)
{
    return THROUGH_DRIVER(launch(kernel, grid, block, arguments, shared_size, stream));
}

cudaError_t cudaLaunchKernel(const void *function, dim3 grid, dim3 block, void **arguments, size_t shared_size,
                             cudaStream_t stream)
{
    return THROUGH_DRIVER(launch(function, grid, block, arguments, shared_size, stream));
}

cudaError_t cudaLaunchCooperativeKernel(const void *function, dim3 grid, dim3 block, void **arguments,
                                        size_t shared_size, cudaStream_t stream)
{
    CUkernel kernel = NULL;
    return THROUGH_DRIVER(runtime_find_kernel(function, &kernel)
                              ?: (int)cuLaunchCooperativeKernel((CUfunction)kernel, grid.x, grid.y, grid.z, block.x,
                                                                block.y, block.z, (unsigned)shared_size, stream,
                                                                arguments));
}

// The runtime's launch attributes are laid out as the driver's.
cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *given, const void *function, void **arguments)
{
    CUkernel kernel = NULL;
    CUlaunchConfig config = {given->gridDim.x,
                             given->gridDim.y,
                             given->gridDim.z,
                             given->blockDim.x,
                             given->blockDim.y,
                             given->blockDim.z,
                             (unsigned)given->dynamicSmemBytes,
                             given->stream,
                             (CUlaunchAttribute *)given->attrs,
                             given->numAttrs};
    return THROUGH_DRIVER(runtime_find_kernel(function, &kernel)
                              ?: (int)cuLaunchKernelEx(&config, (CUfunction)kernel, arguments, NULL));
}

// clang-format off
FORWARD(cudaMemcpy, (void *to, const void *from, size_t size, enum cudaMemcpyKind kind), copy(to, from, size, kind))
FORWARD(cudaMemcpyAsync, (void *to, const void *from, size_t size, enum cudaMemcpyKind kind, cudaStream_t stream),
        copy_later(to, from, size, kind, stream))
FORWARD(cudaMemset, (void *pointer, int value, size_t size), cuMemsetD8((uintptr_t)pointer, (uint8_t)value, size))
FORWARD(cudaMemsetAsync, (void *pointer, int value, size_t size, cudaStream_t stream),
        cuMemsetD8Async((uintptr_t)pointer, (uint8_t)value, size, stream))
FORWARD(cudaStreamSynchronize, (cudaStream_t stream), cuStreamSynchronize(stream))
FORWARD(cudaGraphLaunch, (cudaGraphExec_t executable, cudaStream_t stream), cuGraphLaunch(executable, stream))
// clang-format on
