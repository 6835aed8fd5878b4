// The runtime's arrays, textures and surfaces.
#include "tests/simulated/runtime.h"

#include <string.h>

struct cudaChannelFormatDesc cudaCreateChannelDesc(int x, int y, int z, int w, enum cudaChannelFormatKind kind)
{
    return (struct cudaChannelFormatDesc){x, y, z, w, kind};
}

static CUarray_format format_of(struct cudaChannelFormatDesc channels)
{
    if (channels.f == cudaChannelFormatKindFloat)
        return channels.x == 16 ? CU_AD_FORMAT_HALF : CU_AD_FORMAT_FLOAT;
    return (channels.f == cudaChannelFormatKindSigned ? CU_AD_FORMAT_SIGNED_INT8 : CU_AD_FORMAT_UNSIGNED_INT8) +
           (unsigned)channels.x / 16;
}

static unsigned count_of(struct cudaChannelFormatDesc channels)
{
    return channels.w ? 4 : channels.y ? 2 : 1;
}

static size_t element_size(cudaArray_t array)
{
    CUDA_ARRAY3D_DESCRIPTOR shape;
    cuArray3DGetDescriptor(&shape, (CUarray)array);
    unsigned doublings = shape.Format == CU_AD_FORMAT_FLOAT         ? 2
                         : shape.Format == CU_AD_FORMAT_HALF        ? 1
                         : shape.Format >= CU_AD_FORMAT_SIGNED_INT8 ? shape.Format - CU_AD_FORMAT_SIGNED_INT8
                                                                    : shape.Format - CU_AD_FORMAT_UNSIGNED_INT8;
    return (size_t)shape.NumChannels << doublings;
}

static CUDA_RESOURCE_DESC resource_of(const struct cudaResourceDesc *given)
{
    if (given->resType == cudaResourceTypeLinear)
        return (CUDA_RESOURCE_DESC){CU_RESOURCE_TYPE_LINEAR,
                                    .res.linear = {(uintptr_t)given->res.linear.devPtr,
                                                   format_of(given->res.linear.desc), count_of(given->res.linear.desc),
                                                   given->res.linear.sizeInBytes}};
    if (given->resType == cudaResourceTypePitch2D)
        return (CUDA_RESOURCE_DESC){CU_RESOURCE_TYPE_PITCH2D,
                                    .res.pitch2D = {(uintptr_t)given->res.pitch2D.devPtr,
                                                    format_of(given->res.pitch2D.desc),
                                                    count_of(given->res.pitch2D.desc), given->res.pitch2D.width,
                                                    given->res.pitch2D.height, given->res.pitch2D.pitchInBytes}};
    return (CUDA_RESOURCE_DESC){(CUresourcetype)given->resType, .res.array = {(CUarray)given->res.array.array}};
}

cudaError_t cudaCreateTextureObject(cudaTextureObject_t *created, const struct cudaResourceDesc *given,
                                    const struct cudaTextureDesc *how, const struct cudaResourceViewDesc *view)
{
    CUDA_RESOURCE_DESC resource = resource_of(given);
    CUDA_TEXTURE_DESC sampling = {.filterMode = (CUfilter_mode)how->filterMode,
                                  .flags = (how->readMode == cudaReadModeElementType ? CU_TRSF_READ_AS_INTEGER : 0U) |
                                           (how->normalizedCoords ? CU_TRSF_NORMALIZED_COORDINATES : 0U)};
    memcpy(sampling.addressMode, how->addressMode, sizeof sampling.addressMode);
    memcpy(sampling.borderColor, how->borderColor, sizeof sampling.borderColor);
    return THROUGH_DRIVER(cuTexObjectCreate(created, &resource, &sampling, (const CUDA_RESOURCE_VIEW_DESC *)view));
}

cudaError_t cudaCreateSurfaceObject(cudaSurfaceObject_t *created, const struct cudaResourceDesc *given)
{
    CUDA_RESOURCE_DESC resource = resource_of(given);
    return THROUGH_DRIVER(cuSurfObjectCreate(created, &resource));
}

cudaError_t cudaMalloc3DArray(cudaArray_t *created, const struct cudaChannelFormatDesc *channels,
                              struct cudaExtent extent, unsigned flags)
{
    CUDA_ARRAY3D_DESCRIPTOR shape = {extent.width,         extent.height,       extent.depth,
                                     format_of(*channels), count_of(*channels), flags};
    return THROUGH_DRIVER(cuArray3DCreate((CUarray *)created, &shape));
}

cudaError_t cudaMallocArray(cudaArray_t *created, const struct cudaChannelFormatDesc *channels, size_t width,
                            size_t height, unsigned flags)
{
    return cudaMalloc3DArray(created, channels, (struct cudaExtent){width, height, 0}, flags);
}

// Between the host and the start of an array.
cudaError_t cudaMemcpy3D(const struct cudaMemcpy3DParms *given)
{
    cudaArray_t array = given->srcArray ?: given->dstArray;
    CUDA_MEMCPY3D copy = {.srcMemoryType = given->srcArray ? CU_MEMORYTYPE_ARRAY : CU_MEMORYTYPE_HOST,
                          .srcHost = given->srcPtr.ptr,
                          .srcArray = (CUarray)given->srcArray,
                          .srcPitch = given->srcPtr.pitch,
                          .srcHeight = given->srcPtr.ysize,
                          .dstMemoryType = given->dstArray ? CU_MEMORYTYPE_ARRAY : CU_MEMORYTYPE_HOST,
                          .dstHost = given->dstPtr.ptr,
                          .dstArray = (CUarray)given->dstArray,
                          .dstPitch = given->dstPtr.pitch,
                          .dstHeight = given->dstPtr.ysize,
                          .WidthInBytes = array ? given->extent.width * element_size(array) : 0,
                          .Height = given->extent.height,
                          .Depth = given->extent.depth};
    bool is_known = array && !(given->srcPos.x | given->srcPos.y | given->srcPos.z | given->dstPos.x | given->dstPos.y |
                               given->dstPos.z);
    return THROUGH_DRIVER(is_known ? cuMemcpy3D(&copy) : CUDA_ERROR_NOT_SUPPORTED);
}

cudaError_t cudaMemcpy2DToArray(cudaArray_t to, size_t x, size_t y, const void *from, size_t pitch, size_t width,
                                size_t height, enum cudaMemcpyKind kind)
{
    return cudaMemcpy3D(&(struct cudaMemcpy3DParms){.srcPtr = {(void *)from, pitch, width, height},
                                                    .dstArray = to,
                                                    .dstPos = {x, y, 0},
                                                    .extent = {width / element_size(to), height, 1},
                                                    .kind = kind});
}
