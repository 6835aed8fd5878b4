// The runtime's allocations, copies and memsets.
#include "tests/simulated/runtime.h"

enum { PITCH_ELEMENT_BYTES = 16 };

static int copy(void *to, const void *from, size_t size, enum cudaMemcpyKind kind)
{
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

// The addresses say where the memory is.
cudaError_t cudaMemcpy2D(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width, size_t height,
                         enum cudaMemcpyKind kind)
{
    (void)kind;
    CUDA_MEMCPY2D rows = {.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                          .srcDevice = (uintptr_t)from,
                          .srcPitch = from_pitch,
                          .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                          .dstDevice = (uintptr_t)to,
                          .dstPitch = to_pitch,
                          .WidthInBytes = width,
                          .Height = height};
    return THROUGH_DRIVER(cuMemcpy2DUnaligned(&rows));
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

cudaError_t cudaPointerGetAttributes(struct cudaPointerAttributes *facts, const void *pointer)
{
    unsigned type = 0, managed = 0;
    CUpointer_attribute attributes[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
                                        CU_POINTER_ATTRIBUTE_HOST_POINTER};
    void *values[] = {&type, &managed, &facts->device, (void *)&facts->devicePointer, (void *)&facts->hostPointer};
    cudaError_t error = THROUGH_DRIVER(
        cuPointerGetAttributes(sizeof attributes / sizeof *attributes, attributes, values, (uintptr_t)pointer));
    facts->type = managed ? cudaMemoryTypeManaged : (enum cudaMemoryType)type;
    return error;
}

// The driver refuses to allocate nothing; the runtime gives a null pointer.
static CUresult allocate_nothing(void **pointer)
{
    *pointer = NULL;
    return CUDA_SUCCESS;
}

// clang-format off
FORWARD(cudaMalloc, (void **pointer, size_t size),
        size ? cuMemAlloc((CUdeviceptr *)pointer, size) : allocate_nothing(pointer))
FORWARD(cudaMallocAsync, (void **pointer, size_t size, cudaStream_t stream),
        size ? cuMemAllocAsync((CUdeviceptr *)pointer, size, stream) : allocate_nothing(pointer))
FORWARD(cudaMallocManaged, (void **pointer, size_t size, unsigned flags),
        size ? cuMemAllocManaged((CUdeviceptr *)pointer, size, flags) : allocate_nothing(pointer))
FORWARD(cudaMallocPitch, (void **pointer, size_t *pitch, size_t width, size_t height),
        cuMemAllocPitch((CUdeviceptr *)pointer, pitch, width, height, PITCH_ELEMENT_BYTES))
FORWARD(cudaMallocHost, (void **pointer, size_t size), cuMemHostAlloc(pointer, size, 0))
FORWARD(cudaHostAlloc, (void **pointer, size_t size, unsigned flags), cuMemHostAlloc(pointer, size, flags))
FORWARD(cudaFree, (void *pointer), pointer ? cuMemFree((uintptr_t)pointer) : CUDA_SUCCESS)
FORWARD(cudaFreeAsync, (void *pointer, cudaStream_t stream),
        pointer ? cuMemFreeAsync((uintptr_t)pointer, stream) : CUDA_SUCCESS)
FORWARD(cudaFreeHost, (void *pointer), pointer ? cuMemFreeHost(pointer) : CUDA_SUCCESS)
FORWARD(cudaHostRegister, (void *pointer, size_t size, unsigned flags), cuMemHostRegister(pointer, size, flags))
FORWARD(cudaHostUnregister, (void *pointer), cuMemHostUnregister(pointer))
FORWARD(cudaHostGetDevicePointer, (void **on_device, void *pointer, unsigned flags),
        cuMemHostGetDevicePointer((CUdeviceptr *)on_device, pointer, flags))
FORWARD(cudaGetSymbolAddress, (void **pointer, const void *symbol), locate_part(symbol, 0, 0, pointer))

FORWARD(cudaMemcpy, (void *to, const void *from, size_t size, enum cudaMemcpyKind kind), copy(to, from, size, kind))
FORWARD(cudaMemcpyAsync, (void *to, const void *from, size_t size, enum cudaMemcpyKind kind, cudaStream_t stream),
        copy_later(to, from, size, kind, stream))
FORWARD(cudaMemset, (void *pointer, int value, size_t size), cuMemsetD8((uintptr_t)pointer, (uint8_t)value, size))
FORWARD(cudaMemsetAsync, (void *pointer, int value, size_t size, cudaStream_t stream),
        cuMemsetD8Async((uintptr_t)pointer, (uint8_t)value, size, stream))
// clang-format on
