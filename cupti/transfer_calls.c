// The driver's calls that copy, fill, allocate and free memory.
#include "cupti/calls.h"
#include "cupti/extents.h"
#include "cupti/serve.h"
#include "cupti/staging.h"
#include "cupti/turn.h"
#include "interpose/libraries.h"

#include <string.h>

static void report_range(const struct call *call, enum transfer_kind kind, uint64_t destination, uint64_t source,
                         uint64_t size)
{
    transfers_report(
        call, (struct transfer){.kind = kind, .destination = destination, .source = source, .size = size, .rows = 1});
}

// The copy calls share their first parameters, whether they take a stream or not.
static void uploading(struct call *call)
{
    const cuMemcpyHtoD_v2_params *copy = call->parameters;
    report_range(call, TRANSFER_UPLOAD, copy->dstDevice, (uintptr_t)copy->srcHost, copy->ByteCount);
}

static void downloading(struct call *call)
{
    const cuMemcpyDtoH_v2_params *copy = call->parameters;
    report_range(call, TRANSFER_DOWNLOAD, (uintptr_t)copy->dstHost, copy->srcDevice, copy->ByteCount);
}

static void copying_on_device(struct call *call)
{
    const cuMemcpyDtoD_v2_params *copy = call->parameters;
    report_range(call, TRANSFER_COPY, copy->dstDevice, copy->srcDevice, copy->ByteCount);
}

static void copying_to_peer(struct call *call)
{
    const cuMemcpyPeer_params *copy = call->parameters;
    report_range(call, TRANSFER_COPY, copy->dstDevice, copy->srcDevice, copy->ByteCount);
}

static void copying_from_array(struct call *call)
{
    const cuMemcpyAtoD_v2_params *copy = call->parameters;
    report_range(call, TRANSFER_UPLOAD, copy->dstDevice, 0, copy->ByteCount);
}

// One end of a copy.
struct end {
    CUmemorytype type;
    uint64_t address, pitch, slice_pitch;
};

static bool is_on_device(struct end end)
{
    return end.type == CU_MEMORYTYPE_DEVICE || (end.type == CU_MEMORYTYPE_UNIFIED && is_device_memory(end.address));
}

// Arrays are opaque to kernels' loads, so what comes from one is as new as an upload, and what goes to one is ignored.
static void report_box(const struct call *call, struct end to, struct end from, uint64_t width, uint64_t height,
                       uint64_t depth)
{
    bool to_device = is_on_device(to), from_device = is_on_device(from);
    // A copy within the host may fill a pinned buffer in its stream's order.
    if (to.type != CU_MEMORYTYPE_ARRAY && !to_device && !from_device)
        staging_give_up();
    if (to.type == CU_MEMORYTYPE_ARRAY || (!to_device && !from_device))
        return;
    if (to.slice_pitch == to.pitch * height && from.slice_pitch == from.pitch * height) {
        height *= depth;
        depth = 1;
    }
    for (uint64_t slice = 0; slice < depth; slice++)
        transfers_report(call, (struct transfer){.kind = !from_device ? TRANSFER_UPLOAD
                                                         : to_device  ? TRANSFER_COPY
                                                                      : TRANSFER_DOWNLOAD,
                                                 .destination = to.address + slice * to.slice_pitch,
                                                 .source = from.address + slice * from.slice_pitch,
                                                 .size = width,
                                                 .rows = height,
                                                 .destination_pitch = to.pitch,
                                                 .source_pitch = from.pitch});
}

static void report_unified(const struct call *call, uint64_t destination, uint64_t source, uint64_t size)
{
    report_box(call, (struct end){CU_MEMORYTYPE_UNIFIED, destination, 0, 0},
               (struct end){CU_MEMORYTYPE_UNIFIED, source, 0, 0}, size, 1, 1);
}

static void copying(struct call *call)
{
    const cuMemcpy_params *copy = call->parameters;
    report_unified(call, copy->dst, copy->src, copy->ByteCount);
}

static void copying_batch(struct call *call)
{
    const struct {
        const CUdeviceptr *destinations, *sources;
        const size_t *sizes;
        size_t count;
    } *batch = call->parameters;
    for (size_t i = 0; batch->destinations && batch->sources && batch->sizes && i < batch->count; i++)
        report_unified(call, batch->destinations[i], batch->sources[i], batch->sizes[i]);
}

// CUDA_MEMCPY3D_BATCH_OP, which older headers lack.
struct box_copy {
    struct box_operand {
        unsigned type;
        uint64_t address, row_length, layer_height, hint;
    } from, to;
    uint64_t width, height, depth;
    unsigned order, flags;
};

static struct end end_of_operand(const struct box_copy *copy, const struct box_operand *operand)
{
    enum { OPERAND_IS_POINTER = 1 };
    uint64_t pitch = operand->row_length ? operand->row_length : copy->width;
    if (operand->type != OPERAND_IS_POINTER)
        return (struct end){.type = CU_MEMORYTYPE_ARRAY};
    return (struct end){CU_MEMORYTYPE_UNIFIED, operand->address, pitch,
                        pitch * (operand->layer_height ? operand->layer_height : copy->height)};
}

// An array's elements are taken for bytes, so only the start of what comes from one counts as uploaded.
static void report_boxes(const struct call *call, const struct box_copy *copies, size_t count)
{
    for (const struct box_copy *copy = copies; copies && copy < copies + count; copy++)
        report_box(call, end_of_operand(copy, &copy->to), end_of_operand(copy, &copy->from), copy->width, copy->height,
                   copy->depth);
}

static void copying_box(struct call *call)
{
    report_boxes(call, *(const struct box_copy *const *)call->parameters, 1);
}

static void copying_boxes(struct call *call)
{
    const struct {
        size_t count;
        const struct box_copy *copies;
    } *batch = call->parameters;
    report_boxes(call, batch->copies, batch->count);
}

// What the GPU unpacks is as new as an upload.
static void decompressing(struct call *call)
{
    const struct {
        const struct {
            uint64_t packed_size, size, size_out, source, destination, rest[3];
        } * pieces; // CUmemDecompressParams
        size_t count;
    } *batch = call->parameters;
    for (size_t i = 0; batch->pieces && i < batch->count; i++)
        report_range(call, TRANSFER_UPLOAD, batch->pieces[i].destination, 0, batch->pieces[i].size);
}

// The memory then holds no more than a new allocation does.
static void discarded(struct call *call)
{
    const struct {
        const CUdeviceptr *addresses;
        const size_t *sizes;
        size_t count;
    } *batch = call->parameters;
    for (size_t i = 0; call->succeeded && i < batch->count; i++)
        report_range(call, TRANSFER_ALLOCATE, batch->addresses[i], 0, batch->sizes[i]);
}

// The driver's descriptions name their fields alike, with src or dst in front.
#define END(copy, side, z, height) \
    (struct end) \
    { \
        (copy)->side##MemoryType, \
            ((copy)->side##MemoryType == CU_MEMORYTYPE_HOST ? (uintptr_t)(copy)->side##Host : (copy)->side##Device) + \
                ((z) * (height) + (copy)->side##Y) * (copy)->side##Pitch + (copy)->side##XInBytes, \
            (copy)->side##Pitch, (height) * (copy)->side##Pitch \
    }

static void copying_2d(struct call *call)
{
    const CUDA_MEMCPY2D *copy = ((const cuMemcpy2D_v2_params *)call->parameters)->pCopy;
    if (copy)
        report_box(call, END(copy, dst, 0, copy->Height), END(copy, src, 0, copy->Height), copy->WidthInBytes,
                   copy->Height, 1);
}

// CUDA_MEMCPY3D_PEER has contexts where this has reserved fields, and is otherwise the same.
void transfers_report_copy(const struct call *call, const CUDA_MEMCPY3D *copy)
{
    if (copy)
        report_box(call, END(copy, dst, copy->dstZ, copy->dstHeight), END(copy, src, copy->srcZ, copy->srcHeight),
                   copy->WidthInBytes, copy->Height, copy->Depth);
}

static void copying_3d(struct call *call)
{
    transfers_report_copy(call, ((const cuMemcpy3D_v2_params *)call->parameters)->pCopy);
}

#define FILL_HANDLERS(bits) \
    static void filling_##bits(struct call *call) \
    { \
        const cuMemsetD##bits##_v2_params *fill = call->parameters; \
        report_range(call, TRANSFER_FILL, fill->dstDevice, 0, fill->N *((bits) / 8)); \
    } \
    static void filling_rows_##bits(struct call *call) \
    { \
        const cuMemsetD2D##bits##_v2_params *fill = call->parameters; \
        transfers_report(call, (struct transfer){.kind = TRANSFER_FILL, \
                                                 .destination = fill->dstDevice, \
                                                 .size = fill->Width * ((bits) / 8), \
                                                 .rows = fill->Height, \
                                                 .destination_pitch = fill->dstPitch}); \
    }
FILL_HANDLERS(8)
FILL_HANDLERS(16)
FILL_HANDLERS(32)

// Returns the tag, or 0. Memory from a pool is filled in its stream's order, and other memory before the call returns.
static uint32_t poison(const struct call *call, CUdeviceptr address, size_t size)
{
    static atomic_uint allocations;
    bool ordered = call->handler->stream_offset;
    CUstream stream = call_stream(call);
    if (!watch_options->poison || streams_are_capturing() ||
        (!ordered && driver.cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING) != CUDA_SUCCESS))
        return 0;
    uint32_t tag = allocations++ % (POISON_TAGS - 1) + 1;
    bool filled = driver.cuMemsetD32Async(address, poison_word(tag), size / sizeof(uint32_t), stream) == CUDA_SUCCESS;
    if (!ordered) {
        driver.cuStreamSynchronize(stream);
        driver.cuStreamDestroy(stream);
    }
    return filled ? tag : 0;
}

static void report_fresh(const struct call *call, CUdeviceptr address, size_t size)
{
    static _Atomic unsigned long long searched;
    // Ray tracing and the video engines write device memory through no call of the driver's API.
    if (library_has_come("*/lib@(nvoptix|nvcuvid|nvidia-encode|nvidia-opticalflow).so*", &searched))
        order_note_outsider();
    transfers_report(call, (struct transfer){.kind = TRANSFER_ALLOCATE,
                                             .destination = address,
                                             .size = size,
                                             .rows = 1,
                                             .poison_tag = poison(call, address, size),
                                             .is_unwritten = !strstr(call->name, "Managed"),
                                             .is_whole_array = true});
}

static void allocated(struct call *call)
{
    const cuMemAlloc_v2_params *allocation = call->parameters;
    if (call->succeeded)
        report_fresh(call, *allocation->dptr, allocation->bytesize);
}

static void allocated_rows(struct call *call)
{
    const cuMemAllocPitch_v2_params *allocation = call->parameters;
    if (call->succeeded)
        report_fresh(call, *allocation->dptr, *allocation->pPitch * allocation->Height);
}

// Host memory is the program's to fill, and a mapping may show memory that is in use, so neither is poisoned.
static void allocated_on_host(struct call *call)
{
    const cuMemAllocHost_v2_params *allocation = call->parameters;
    if (call->succeeded)
        report_range(call, TRANSFER_ALLOCATE, (uintptr_t)*allocation->pp, 0, allocation->bytesize);
}

static void mapped(struct call *call)
{
    const cuMemUnmap_params *range = call->parameters;
    if (call->succeeded)
        report_range(call, TRANSFER_ALLOCATE, range->ptr, 0, range->size);
}

static void unmapping(struct call *call)
{
    const cuMemUnmap_params *range = call->parameters;
    extent_begin_remapping(call);
    report_range(call, TRANSFER_FREE, range->ptr, 0, range->size);
}

static void freeing(struct call *call)
{
    uint64_t address = ((const cuMemFree_v2_params *)call->parameters)->dptr;
    report_range(call, TRANSFER_FREE, address, 0, find_allocation(address).size);
}

enum {
    QUEUES = CALL_USES_GPU,
    BLOCKS = CALL_USES_GPU | CALL_PRINTS | CALL_AWAITS_STREAM,
    TAKES = CALL_USES_GPU | CALL_TAKES_MEMORY
};

// Older headers lack the batch calls. Their stream follows this many parameters of eight bytes.
#define STREAM_AFTER(count) ((count) * sizeof(void *) + 1)

const struct handler transfer_handlers[] = {
    {"cuMemcpy", BLOCKS, copying, NULL, 0},
    {"cuMemcpyAsync", QUEUES, copying, NULL, STREAM_OF(cuMemcpyAsync)},
    {"cuMemcpyHtoD_v2", BLOCKS, uploading, NULL, 0},
    {"cuMemcpyHtoDAsync_v2", QUEUES, uploading, NULL, STREAM_OF(cuMemcpyHtoDAsync_v2)},
    {"cuMemcpyDtoH_v2", BLOCKS, downloading, NULL, 0},
    {"cuMemcpyDtoHAsync_v2", QUEUES, downloading, NULL, STREAM_OF(cuMemcpyDtoHAsync_v2)},
    {"cuMemcpyDtoD_v2", QUEUES, copying_on_device, NULL, 0},
    {"cuMemcpyDtoDAsync_v2", QUEUES, copying_on_device, NULL, STREAM_OF(cuMemcpyDtoDAsync_v2)},
    {"cuMemcpyPeer", QUEUES, copying_to_peer, NULL, 0},
    {"cuMemcpyPeerAsync", QUEUES, copying_to_peer, NULL, STREAM_OF(cuMemcpyPeerAsync)},
    {"cuMemcpyAtoD_v2", QUEUES, copying_from_array, NULL, 0},
    {"cuMemcpy2D_v2", BLOCKS, copying_2d, NULL, 0},
    {"cuMemcpy2DUnaligned_v2", BLOCKS, copying_2d, NULL, 0},
    {"cuMemcpy2DAsync_v2", QUEUES, copying_2d, NULL, STREAM_OF(cuMemcpy2DAsync_v2)},
    {"cuMemcpy3D_v2", BLOCKS, copying_3d, NULL, 0},
    {"cuMemcpy3DAsync_v2", QUEUES, copying_3d, NULL, STREAM_OF(cuMemcpy3DAsync_v2)},
    {"cuMemcpy3DPeer", QUEUES, copying_3d, NULL, 0},
    {"cuMemcpy3DPeerAsync", QUEUES, copying_3d, NULL, STREAM_OF(cuMemcpy3DPeerAsync)},
    {"cuMemcpyBatchAsync", QUEUES, copying_batch, NULL, STREAM_AFTER(8)},
    {"cuMemcpyBatchAsync_v2", QUEUES, copying_batch, NULL, STREAM_AFTER(7)},
    {"cuMemcpy3DBatchAsync", QUEUES, copying_boxes, NULL, STREAM_AFTER(4)},
    {"cuMemcpy3DBatchAsync_v2", QUEUES, copying_boxes, NULL, STREAM_AFTER(3)},
    {"cuMemcpyWithAttributesAsync", QUEUES, copying, NULL, STREAM_AFTER(4)},
    {"cuMemcpy3DWithAttributesAsync", QUEUES, copying_box, NULL, STREAM_AFTER(2)},
    {"cuMemBatchDecompressAsync", QUEUES, decompressing, NULL, STREAM_AFTER(4)},
    {"cuMemDiscardBatchAsync", QUEUES, NULL, discarded, STREAM_AFTER(4)},
    {"cuMemDiscardAndPrefetchBatchAsync", QUEUES, NULL, discarded, STREAM_AFTER(7)},
    {"cuMemcpy[ADH]toA_v2", QUEUES, NULL, NULL, 0},
    {"cuMemcpyHtoAAsync_v2", QUEUES, NULL, NULL, 0},
    {"cuMemcpyAtoH_v2", BLOCKS, NULL, NULL, 0},
    {"cuMemcpyAtoHAsync_v2", QUEUES, NULL, NULL, 0},
    {"cuMemsetD8_v2", QUEUES, filling_8, NULL, 0},
    {"cuMemsetD16_v2", QUEUES, filling_16, NULL, 0},
    {"cuMemsetD32_v2", QUEUES, filling_32, NULL, 0},
    {"cuMemsetD8Async", QUEUES, filling_8, NULL, STREAM_OF(cuMemsetD8Async)},
    {"cuMemsetD16Async", QUEUES, filling_16, NULL, STREAM_OF(cuMemsetD16Async)},
    {"cuMemsetD32Async", QUEUES, filling_32, NULL, STREAM_OF(cuMemsetD32Async)},
    {"cuMemsetD2D8_v2", QUEUES, filling_rows_8, NULL, 0},
    {"cuMemsetD2D16_v2", QUEUES, filling_rows_16, NULL, 0},
    {"cuMemsetD2D32_v2", QUEUES, filling_rows_32, NULL, 0},
    {"cuMemsetD2D8Async", QUEUES, filling_rows_8, NULL, STREAM_OF(cuMemsetD2D8Async)},
    {"cuMemsetD2D16Async", QUEUES, filling_rows_16, NULL, STREAM_OF(cuMemsetD2D16Async)},
    {"cuMemsetD2D32Async", QUEUES, filling_rows_32, NULL, STREAM_OF(cuMemsetD2D32Async)},
    {"cuMemAlloc_v2", TAKES, NULL, allocated, 0},
    {"cuMemAllocManaged", TAKES, NULL, allocated, 0},
    {"cuMemAllocPitch_v2", TAKES, NULL, allocated_rows, 0},
    {"cuMemAllocAsync", TAKES, NULL, allocated, STREAM_OF(cuMemAllocAsync)},
    {"cuMemAllocFromPoolAsync", TAKES, NULL, allocated, STREAM_OF(cuMemAllocFromPoolAsync)},
    {"cuMemCreate", CALL_TAKES_MEMORY, NULL, NULL, 0},
    {"cu*Array*Create*", CALL_TAKES_MEMORY, NULL, NULL, 0},
    {"cuMemAllocHost_v2", QUEUES, NULL, allocated_on_host, 0},
    {"cuMemHostAlloc", QUEUES, NULL, allocated_on_host, 0},
    {"cuMemHostRegister_v2", QUEUES, NULL, mapped, 0},
    {"cuMemMap", QUEUES, NULL, mapped, 0},
    {"cuMemUnmap", QUEUES, unmapping, extent_end_remapping, 0},
    {"cuMemSetAccess", 0, extent_begin_remapping, extent_end_remapping, 0},
    {"cuMemFree_v2", BLOCKS, freeing, NULL, 0},
    {"cuMemFreeAsync", QUEUES, freeing, NULL, STREAM_OF(cuMemFreeAsync)},
    {"cuMemFreeHost", BLOCKS, freeing, NULL, 0},
    {"cuMemHostUnregister", QUEUES, freeing, NULL, 0},
    {0},
};
