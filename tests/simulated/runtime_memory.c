// The runtime's allocations, and what it says of an address.
#include "tests/simulated/runtime.h"

enum { PITCH_ELEMENT_BYTES = 16 };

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
FORWARD(cudaMemGetInfo, (size_t *available, size_t *total), cuMemGetInfo(available, total))
FORWARD(cudaFree, (void *pointer), pointer ? cuMemFree((uintptr_t)pointer) : CUDA_SUCCESS)
FORWARD(cudaFreeAsync, (void *pointer, cudaStream_t stream),
        pointer ? cuMemFreeAsync((uintptr_t)pointer, stream) : CUDA_SUCCESS)
FORWARD(cudaFreeHost, (void *pointer), pointer ? cuMemFreeHost(pointer) : CUDA_SUCCESS)
FORWARD(cudaHostRegister, (void *pointer, size_t size, unsigned flags), cuMemHostRegister(pointer, size, flags))
FORWARD(cudaHostUnregister, (void *pointer), cuMemHostUnregister(pointer))
FORWARD(cudaHostGetDevicePointer, (void **on_device, void *pointer, unsigned flags),
        cuMemHostGetDevicePointer((CUdeviceptr *)on_device, pointer, flags))
FORWARD(cudaGetSymbolAddress, (void **pointer, const void *symbol), runtime_find_variable(symbol, (CUdeviceptr *)pointer, NULL))
#if CUDART_VERSION >= 13000
FORWARD(cudaMemcpyBatchAsync,
        (void *const *to, const void *const *from, const size_t *sizes, size_t count,
         struct cudaMemcpyAttributes *attributes, size_t *firsts, size_t attribute_count, cudaStream_t stream),
        cuMemcpyBatchAsync((CUdeviceptr *)to, (CUdeviceptr *)from, (size_t *)sizes, count,
                           (CUmemcpyAttributes *)attributes, firsts, attribute_count, stream))
FORWARD(cudaMemcpy3DBatchAsync,
        (size_t count, struct cudaMemcpy3DBatchOp *boxes, unsigned long long flags, cudaStream_t stream),
        cuMemcpy3DBatchAsync(count, (CUDA_MEMCPY3D_BATCH_OP *)boxes, flags, stream))
#endif
// clang-format on
