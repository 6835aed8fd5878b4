// The driver's calls that copy, fill or wait for memory.
#include "base/memory.h"
#include "tests/simulated/callbacks.h"
#include "tests/simulated/device.h"
#include "tests/simulated/memory.h"
#include "tests/simulated/streams.h"

#include <string.h>

enum timing { QUEUED, BLOCKING };

// Only a capture takes a graph's memory before that graph has run, or after it has freed it.
static bool is_allocated(uint64_t address, uint64_t size, CUstream stream)
{
    struct range range = memory_find(address);
    range = !range.size && stream_is_capturing(stream) ? memory_find_of_graph(address) : range;
    return range.size && size <= range.base + range.size - address;
}

static bool is_valid_end(CUmemorytype type, uint64_t address, uint64_t size, CUstream stream)
{
    if (type == CU_MEMORYTYPE_DEVICE || memory_find(address).size || memory_find_of_graph(address).size)
        return is_allocated(address, size, stream);
    return type != CU_MEMORYTYPE_ARRAY && address;
}

static size_t extent(const CUDA_MEMCPY3D *copy, size_t pitch, size_t height)
{
    return ((copy->Depth - 1) * height + copy->Height - 1) * pitch + copy->WidthInBytes;
}

// CUDA Driver API, "API synchronization behavior": pageable memory has been read or written when the call returns, and
// a copy within the device never waits.
static CUresult copy_box(const CUDA_MEMCPY3D *copy, CUstream stream, enum timing timing)
{
    if (context_problem() || !copy->WidthInBytes || !copy->Height || !copy->Depth)
        return context_problem();
    uint64_t from = copy_source(copy), to = copy_destination(copy);
    size_t source_size = extent(copy, copy->srcPitch, copy->srcHeight);
    if (!is_valid_end(copy->srcMemoryType, from, source_size, stream) ||
        !is_valid_end(copy->dstMemoryType, to, extent(copy, copy->dstPitch, copy->dstHeight), stream))
        return CUDA_ERROR_INVALID_VALUE;
    struct work work = {WORK_COPY, .copy = *copy};
    if (stream_is_capturing(stream))
        return stream_submit(stream, work);
    enum memory_kind source = memory_find(from).kind, destination = memory_find(to).kind;
    bool within_device = source == MEMORY_DEVICE && destination == MEMORY_DEVICE;
    bool waits = !destination || (timing == BLOCKING && !within_device);
    if (!source && !waits) {
        work.bytes = memcpy(allocate(source_size, 1), (const void *)from, source_size);
        work.size = source_size;
    }
    return stream_submit(stream, work) ?: waits ? stream_synchronize(stream) : CUDA_SUCCESS;
}

static CUresult copy_range(CUmemorytype to_type, uint64_t to, CUmemorytype from_type, uint64_t from, size_t size,
                           CUstream stream, enum timing timing)
{
    CUDA_MEMCPY3D copy = {.srcMemoryType = from_type,
                          .srcHost = (const void *)from,
                          .srcDevice = from,
                          .srcPitch = size,
                          .srcHeight = 1,
                          .dstMemoryType = to_type,
                          .dstHost = (void *)to,
                          .dstDevice = to,
                          .dstPitch = size,
                          .dstHeight = 1,
                          .WidthInBytes = size,
                          .Height = 1,
                          .Depth = 1};
    return copy_box(&copy, stream, timing);
}

static CUresult copy_rows(const CUDA_MEMCPY2D *rows, CUstream stream, enum timing timing)
{
    CUDA_MEMCPY3D copy = {.srcXInBytes = rows->srcXInBytes,
                          .srcY = rows->srcY,
                          .srcMemoryType = rows->srcMemoryType,
                          .srcHost = rows->srcHost,
                          .srcDevice = rows->srcDevice,
                          .srcPitch = rows->srcPitch,
                          .dstXInBytes = rows->dstXInBytes,
                          .dstY = rows->dstY,
                          .dstMemoryType = rows->dstMemoryType,
                          .dstHost = rows->dstHost,
                          .dstDevice = rows->dstDevice,
                          .dstPitch = rows->dstPitch,
                          .WidthInBytes = rows->WidthInBytes,
                          .Height = rows->Height,
                          .Depth = 1};
    return copy_box(&copy, stream, timing);
}

// Defines a copy and its twin that takes a stream.
#define COPIES(blocking, queued, to_type, to_memory, from_type, from_memory) \
    CUresult blocking(to_type to, from_type from, size_t size) \
    { \
        REPORTED(blocking, copy_range(to_memory, (uint64_t)to, from_memory, (uint64_t)from, size, NULL, BLOCKING), to, \
                 from, size); \
    } \
    CUresult queued(to_type to, from_type from, size_t size, CUstream stream) \
    { \
        REPORTED(queued, copy_range(to_memory, (uint64_t)to, from_memory, (uint64_t)from, size, stream, QUEUED), to, \
                 from, size, stream); \
    }
COPIES(cuMemcpy, cuMemcpyAsync, CUdeviceptr, CU_MEMORYTYPE_UNIFIED, CUdeviceptr, CU_MEMORYTYPE_UNIFIED)
COPIES(cuMemcpyHtoD, cuMemcpyHtoDAsync, CUdeviceptr, CU_MEMORYTYPE_DEVICE, const void *, CU_MEMORYTYPE_HOST)
COPIES(cuMemcpyDtoH, cuMemcpyDtoHAsync, void *, CU_MEMORYTYPE_HOST, CUdeviceptr, CU_MEMORYTYPE_DEVICE)
COPIES(cuMemcpyDtoD, cuMemcpyDtoDAsync, CUdeviceptr, CU_MEMORYTYPE_DEVICE, CUdeviceptr, CU_MEMORYTYPE_DEVICE)

static CUresult synchronize_with(CUcontext context)
{
    CUresult result = cuCtxPushCurrent(context);
    if (result)
        return result;
    result = streams_synchronize();
    cuCtxPopCurrent(NULL);
    return result;
}

// CUDA Driver API, "cuMemcpyPeer": it follows the work of both contexts, and what comes later follows it.
static CUresult copy_to_peer(const cuMemcpyPeer_params *copy)
{
    CUresult result = synchronize_with(copy->srcContext) ?: synchronize_with(copy->dstContext);
    if (!result)
        result = copy_range(CU_MEMORYTYPE_DEVICE, copy->dstDevice, CU_MEMORYTYPE_DEVICE, copy->srcDevice,
                            copy->ByteCount, NULL, BLOCKING);
    return result ?: stream_synchronize(NULL);
}

CUresult cuMemcpyPeer(CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context, size_t size)
{
    REPORTED(cuMemcpyPeer, copy_to_peer(&given), to, to_context, from, from_context, size);
}

CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context, size_t size,
                           CUstream stream)
{
    REPORTED(cuMemcpyPeerAsync, copy_range(CU_MEMORYTYPE_DEVICE, to, CU_MEMORYTYPE_DEVICE, from, size, stream, QUEUED),
             to, to_context, from, from_context, size, stream);
}

CUresult cuMemcpy2DUnaligned(const CUDA_MEMCPY2D *copy)
{
    REPORTED(cuMemcpy2DUnaligned, copy_rows(copy, NULL, BLOCKING), copy);
}

CUresult cuMemcpy3DAsync(const CUDA_MEMCPY3D *copy, CUstream stream)
{
    REPORTED(cuMemcpy3DAsync, copy_box(copy, stream, QUEUED), copy, stream);
}

#if CUDA_VERSION >= 13000
static CUresult copy_batch(const CUdeviceptr *to, const CUdeviceptr *from, const size_t *sizes, size_t count,
                           CUstream stream)
{
    CUresult result = CUDA_SUCCESS;
    for (size_t i = 0; !result && i < count; i++)
        result = copy_range(CU_MEMORYTYPE_UNIFIED, to[i], CU_MEMORYTYPE_UNIFIED, from[i], sizes[i], stream, QUEUED);
    return result;
}

CUresult cuMemcpyBatchAsync(CUdeviceptr *to, CUdeviceptr *from, size_t *sizes, size_t count,
                            CUmemcpyAttributes *attributes, size_t *firsts, size_t attribute_count, CUstream stream)
{
    REPORTED(cuMemcpyBatchAsync, copy_batch(to, from, sizes, count, stream), to, from, sizes, count, attributes, firsts,
             attribute_count, stream);
}

static CUresult copy_boxes(const CUDA_MEMCPY3D_BATCH_OP *boxes, size_t count, CUstream stream)
{
    CUresult result = CUDA_SUCCESS;
    for (const CUDA_MEMCPY3D_BATCH_OP *box = boxes; !result && box < boxes + count; box++) {
        CUDA_MEMCPY3D copy = {.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                              .srcDevice = box->src.op.ptr.ptr,
                              .srcPitch = box->src.op.ptr.rowLength ?: box->extent.width,
                              .srcHeight = box->src.op.ptr.layerHeight ?: box->extent.height,
                              .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                              .dstDevice = box->dst.op.ptr.ptr,
                              .dstPitch = box->dst.op.ptr.rowLength ?: box->extent.width,
                              .dstHeight = box->dst.op.ptr.layerHeight ?: box->extent.height,
                              .WidthInBytes = box->extent.width,
                              .Height = box->extent.height,
                              .Depth = box->extent.depth};
        result = copy_box(&copy, stream, QUEUED);
    }
    return result;
}

CUresult cuMemcpy3DBatchAsync(size_t count, CUDA_MEMCPY3D_BATCH_OP *boxes, unsigned long long flags, CUstream stream)
{
    REPORTED(cuMemcpy3DBatchAsync, copy_boxes(boxes, count, stream), count, boxes, flags, stream);
}
#endif

// A memset waits only when the host could see it.
static CUresult fill(CUdeviceptr address, unsigned value, unsigned element_size, size_t count, CUstream stream,
                     enum timing timing)
{
    if (context_problem() || !count)
        return context_problem();
    if (address % element_size || !is_allocated(address, count * element_size, stream))
        return CUDA_ERROR_INVALID_VALUE;
    struct work work = {WORK_FILL, .fill = {address, 0, value, element_size, count, 1}};
    bool waits = timing == BLOCKING && memory_find(address).kind != MEMORY_DEVICE;
    return stream_submit(stream, work) ?: waits ? stream_synchronize(stream) : CUDA_SUCCESS;
}

#define FILLS(blocking, queued, type) \
    CUresult blocking(CUdeviceptr address, type value, size_t count) \
    { \
        REPORTED(blocking, fill(address, value, sizeof value, count, NULL, BLOCKING), address, value, count); \
    } \
    CUresult queued(CUdeviceptr address, type value, size_t count, CUstream stream) \
    { \
        REPORTED(queued, fill(address, value, sizeof value, count, stream, QUEUED), address, value, count, stream); \
    }
FILLS(cuMemsetD8, cuMemsetD8Async, unsigned char)
FILLS(cuMemsetD16, cuMemsetD16Async, unsigned short)
FILLS(cuMemsetD32, cuMemsetD32Async, unsigned)

CUresult cuStreamWriteValue32(CUstream stream, CUdeviceptr address, cuuint32_t value, unsigned flags)
{
    REPORTED(cuStreamWriteValue32, fill(address, value, sizeof value, 1, stream, QUEUED), stream, address, value,
             flags);
}

CUresult cuStreamWaitValue32(CUstream stream, CUdeviceptr address, cuuint32_t value, unsigned flags)
{
    struct work work = {WORK_AWAIT_VALUE, .awaited = {address, value, flags}};
    REPORTED(cuStreamWaitValue32,
             is_allocated(address, sizeof value, stream) ? stream_submit(stream, work) : CUDA_ERROR_INVALID_VALUE,
             stream, address, value, flags);
}
