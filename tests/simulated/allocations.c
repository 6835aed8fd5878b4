// The driver's calls that allocate, pin, map, free and describe memory.
#include "base/memory.h"
#include "tests/simulated/callbacks.h"
#include "tests/simulated/device.h"
#include "tests/simulated/memory.h"
#include "tests/simulated/streams.h"

#include <stdlib.h>
#include <sys/mman.h>

enum { PITCH_ALIGNMENT = 512, MAPPING_GRANULE = 2 << 20 };

static CUresult pinning_problem(void)
{
    return getenv("SIMULATED_NO_PINNING") ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_SUCCESS;
}

static CUresult allocate_as(enum memory_kind kind, CUdeviceptr *address, size_t size)
{
    CUresult problem = context_problem() ?: !address || !size ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
    if (problem)
        return problem;
    *address = memory_allocate(size, kind);
    return *address ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

static CUresult allocate_pinned(void **pointer, size_t size)
{
    CUdeviceptr address = 0;
    CUresult result = pinning_problem() ?: allocate_as(MEMORY_PINNED, &address, size);
    *pointer = (void *)address;
    return result;
}

static bool starts_one_of(enum memory_kind kind, uint64_t address)
{
    struct range found = memory_find(address);
    return found.base == address && (found.kind == MEMORY_MANAGED ? MEMORY_DEVICE : found.kind) == kind;
}

// A free waits for all work, as the real one does.
static CUresult free_as(enum memory_kind kind, uint64_t address)
{
    CUresult problem = context_problem()
                           ?: starts_one_of(kind, address) ? streams_synchronize()
                                                           : CUDA_ERROR_INVALID_VALUE;
    if (!problem)
        memory_free(address);
    return problem;
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t size)
{
    REPORTED(cuMemAlloc, allocate_as(MEMORY_DEVICE, address, size), address, size);
}

static CUresult allocate_in_order(CUdeviceptr *address, size_t size, CUstream stream)
{
    if (!stream_is_capturing(stream))
        return allocate_as(MEMORY_DEVICE, address, size);
    return allocate_as(MEMORY_UNMAPPED, address, size)
               ?: stream_submit(stream, (struct work){WORK_ALLOCATE, .allocation = {*address, size}});
}

CUresult cuMemAllocAsync(CUdeviceptr *address, size_t size, CUstream stream)
{
    REPORTED(cuMemAllocAsync, allocate_in_order(address, size, stream), address, size, stream);
}

CUresult cuMemAllocManaged(CUdeviceptr *address, size_t size, unsigned flags)
{
    REPORTED(cuMemAllocManaged, allocate_as(MEMORY_MANAGED, address, size), address, size, flags);
}

CUresult cuMemAllocPitch(CUdeviceptr *address, size_t *pitch, size_t width, size_t height, unsigned element_size)
{
    *pitch = (width + PITCH_ALIGNMENT - 1) / PITCH_ALIGNMENT * PITCH_ALIGNMENT;
    REPORTED(cuMemAllocPitch, allocate_as(MEMORY_DEVICE, address, *pitch * height), address, pitch, width, height,
             element_size);
}

CUresult cuMemAllocHost(void **pointer, size_t size)
{
    REPORTED(cuMemAllocHost, allocate_pinned(pointer, size), pointer, size);
}

CUresult cuMemHostAlloc(void **pointer, size_t size, unsigned flags)
{
    REPORTED(cuMemHostAlloc, allocate_pinned(pointer, size), pointer, size, flags);
}

CUresult cuMemFree(CUdeviceptr address)
{
    REPORTED(cuMemFree, free_as(MEMORY_DEVICE, address), address);
}

static void free_now(void *address)
{
    memory_free((uintptr_t)address);
}

// A graph's allocation stays mapped, so it can go at once.
static CUresult free_in_order(CUdeviceptr address, CUstream stream)
{
    bool of_graph = memory_find_of_graph(address).base == address;
    if (stream_is_capturing(stream))
        return of_graph ? stream_submit(stream, (struct work){WORK_FREE, .allocation.address = address})
                        : CUDA_ERROR_INVALID_VALUE;
    if (!starts_one_of(MEMORY_DEVICE, address))
        return CUDA_ERROR_INVALID_VALUE;
    if (!of_graph)
        return stream_submit(stream, (struct work){WORK_HOST, .host = {free_now, (void *)address}});
    memory_free(address);
    return CUDA_SUCCESS;
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream)
{
    REPORTED(cuMemFreeAsync, free_in_order(address, stream), address, stream);
}

// What is in use is not counted.
CUresult cuMemGetInfo(size_t *spare, size_t *total)
{
    *spare = *total = MEMORY_CAPACITY;
    return context_problem();
}

CUresult cuMemFreeHost(void *pointer)
{
    REPORTED(cuMemFreeHost, free_as(MEMORY_PINNED, (uintptr_t)pointer), pointer);
}

static CUresult register_host(void *pointer, size_t size)
{
    if (!pointer || !size)
        return CUDA_ERROR_INVALID_VALUE;
    return memory_adopt((struct range){(uintptr_t)pointer, size, MEMORY_REGISTERED, device_current()})
               ? CUDA_SUCCESS
               : CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
}

CUresult cuMemHostRegister(void *pointer, size_t size, unsigned flags)
{
    REPORTED(cuMemHostRegister, context_problem() ?: pinning_problem() ?: register_host(pointer, size), pointer, size, flags);
}

CUresult cuMemHostUnregister(void *pointer)
{
    REPORTED(cuMemHostUnregister, free_as(MEMORY_REGISTERED, (uintptr_t)pointer), pointer);
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr *address, void *pointer, unsigned flags)
{
    *address = (uintptr_t)pointer;
    return !flags && is_on_host(memory_find(*address).kind) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemAddressReserve(CUdeviceptr *address, size_t size, size_t alignment, CUdeviceptr wish,
                             unsigned long long flags)
{
    REPORTED(cuMemAddressReserve, (*address = memory_reserve(wish, size)) ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY,
             address, size, alignment, wish, flags);
}

// Memory comes into being where it is mapped, so two mappings of one handle share nothing.
CUresult cuMemCreate(CUmemGenericAllocationHandle *memory, size_t size, const CUmemAllocationProp *properties,
                     unsigned long long flags)
{
    REPORTED(cuMemCreate, (*memory = size, CUDA_SUCCESS), memory, size, properties, flags);
}

static CUresult map_at(CUdeviceptr address, size_t size)
{
    bool mapped = mprotect((void *)address, size, PROT_READ | PROT_WRITE) == 0 &&
                  memory_adopt((struct range){address, size, MEMORY_DEVICE, device_current()});
    return mapped ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemMap(CUdeviceptr address, size_t size, size_t offset, CUmemGenericAllocationHandle memory,
                  unsigned long long flags)
{
    REPORTED(cuMemMap, map_at(address, size), address, size, offset, memory, flags);
}

static CUresult unmap_at(CUdeviceptr address, size_t size)
{
    CUresult problem = starts_one_of(MEMORY_DEVICE, address) ? streams_synchronize() : CUDA_ERROR_INVALID_VALUE;
    for (struct range part; !problem && size && (part = memory_find(address)).size; address += part.size) {
        memory_free(part.base);
        mprotect((void *)part.base, part.size, PROT_NONE);
        size -= MIN(size, part.size);
    }
    return problem;
}

CUresult cuMemUnmap(CUdeviceptr address, size_t size)
{
    REPORTED(cuMemUnmap, unmap_at(address, size), address, size);
}

CUresult cuMemRelease(CUmemGenericAllocationHandle memory)
{
    REPORTED(cuMemRelease, CUDA_SUCCESS, memory);
}

// The addresses are not used again.
CUresult cuMemAddressFree(CUdeviceptr address, size_t size)
{
    REPORTED(cuMemAddressFree, memory_reservation(address).size ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE, address,
             size);
}

CUresult cuMemGetAllocationGranularity(size_t *granule, const CUmemAllocationProp *properties,
                                       CUmemAllocationGranularity_flags option)
{
    (void)properties, (void)option;
    *granule = MAPPING_GRANULE;
    return CUDA_SUCCESS;
}

CUresult cuMemSetAccess(CUdeviceptr address, size_t size, const CUmemAccessDesc *access, size_t count)
{
    REPORTED(cuMemSetAccess, memory_find(address).size ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE, address, size, access,
             count);
}

CUresult cuMemGetAddressRange(CUdeviceptr *base, size_t *size, CUdeviceptr address)
{
    struct range found = memory_find(address);
    if (found.size && base)
        *base = found.base;
    if (found.size && size)
        *size = found.size;
    return context_problem() ?: found.size ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

static bool describe(struct range range, CUdeviceptr address, CUpointer_attribute attribute, void *value)
{
    bool known = range.size, on_host = is_on_host(range.kind), managed = range.kind == MEMORY_MANAGED;
    struct range whole = known && memory_reservation(address).size ? memory_reservation(address) : range;
    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT: *(CUcontext *)value = known ? context_primary_of(range.device) : NULL; break;
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        *(unsigned *)value = !known ? 0 : on_host ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
        break;
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER: *(CUdeviceptr *)value = known ? address : 0; break;
    case CU_POINTER_ATTRIBUTE_HOST_POINTER: *(void **)value = on_host || managed ? (void *)address : NULL; break;
    case CU_POINTER_ATTRIBUTE_IS_MANAGED: *(unsigned *)value = managed; break;
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: *(int *)value = known ? range.device : CU_DEVICE_INVALID; break;
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR: *(CUdeviceptr *)value = whole.base; break;
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE: *(size_t *)value = whole.size; break;
    case CU_POINTER_ATTRIBUTE_ACCESS_FLAGS:
        *(unsigned *)value = known ? CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READWRITE : 0;
        break;
    default: return false;
    }
    return true;
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **values, CUdeviceptr address)
{
    struct range range = memory_find(address);
    for (unsigned i = 0; i < count; i++)
        if (!describe(range, address, attributes[i], values[i]))
            return CUDA_ERROR_NOT_SUPPORTED;
    return CUDA_SUCCESS;
}

CUresult cuPointerGetAttribute(void *value, CUpointer_attribute attribute, CUdeviceptr address)
{
    return memory_find(address).kind ? cuPointerGetAttributes(1, &attribute, &value, address)
                                     : CUDA_ERROR_INVALID_VALUE;
}
