// From the driver's descriptions of a texture or a surface to replay's. The simulated GPU uses it too.
#pragma once
#include "event/texture.h"

#include <cuda.h>
#include <string.h>

static inline bool texture_take_format(struct texture *texture, CUarray_format format, unsigned channels,
                                       unsigned flags)
{
    bool is_signed = format >= CU_AD_FORMAT_SIGNED_INT8 && format <= CU_AD_FORMAT_SIGNED_INT32;
    bool is_integer = is_signed || (format >= CU_AD_FORMAT_UNSIGNED_INT8 && format <= CU_AD_FORMAT_UNSIGNED_INT32);
    unsigned doublings = !is_integer ? 1U + (format == CU_AD_FORMAT_FLOAT)
                                     : format - (is_signed ? CU_AD_FORMAT_SIGNED_INT8 : CU_AD_FORMAT_UNSIGNED_INT8);
    bool is_fraction = is_integer && doublings < 2 && !(flags & CU_TRSF_READ_AS_INTEGER);
    texture->format = is_integer ? (unsigned)(is_fraction ? TEXEL_FRACTION : TEXEL_UNSIGNED) + is_signed : TEXEL_HALF;
    texture->channel_bytes = 1U << doublings;
    texture->channels = channels;
    texture->pitches[0] = (uint64_t)channels * texture->channel_bytes;
    texture->absent[3] = is_integer && !is_fraction ? 1 : 0x3f800000;
    return is_integer || format == CU_AD_FORMAT_HALF || format == CU_AD_FORMAT_FLOAT;
}

static inline bool texture_take_memory(struct texture *texture, const CUDA_RESOURCE_DESC *resource,
                                       const CUDA_ARRAY3D_DESCRIPTOR *array, unsigned flags, size_t sizes[3])
{
    if (resource->resType == CU_RESOURCE_TYPE_LINEAR) {
        bool known = texture_take_format(texture, resource->res.linear.format, resource->res.linear.numChannels, flags);
        texture->address = resource->res.linear.devPtr;
        sizes[0] = texture->pitches[0] ? resource->res.linear.sizeInBytes / texture->pitches[0] : 0;
        return known;
    }
    if (resource->resType == CU_RESOURCE_TYPE_PITCH2D) {
        texture->address = resource->res.pitch2D.devPtr;
        texture->pitches[1] = resource->res.pitch2D.pitchInBytes;
        sizes[0] = resource->res.pitch2D.width;
        sizes[1] = resource->res.pitch2D.height;
        return texture_take_format(texture, resource->res.pitch2D.format, resource->res.pitch2D.numChannels, flags);
    }
    bool known = texture_take_format(texture, array->Format, array->NumChannels, flags);
    memcpy(sizes, (size_t[]){array->Width, array->Height, array->Depth}, 3 * sizeof *sizes);
    texture->pitches[1] = texture->pitches[0] * array->Width;
    texture->pitches[2] = texture->pitches[1] * (array->Height ? array->Height : 1);
    return known && resource->resType == CU_RESOURCE_TYPE_ARRAY &&
           !(array->Flags & (CUDA_ARRAY3D_CUBEMAP | CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING));
}

// `array` is zero for another resource, and an array's address is the caller's to set. False for what replay does not
// know: mipmaps, cube maps, sparse arrays, sRGB, compressed formats, and a border's colour in any format but float.
static inline bool texture_describe(struct texture *texture, const CUDA_RESOURCE_DESC *resource,
                                    const CUDA_ARRAY3D_DESCRIPTOR *array, const CUDA_TEXTURE_DESC *sampling)
{
    size_t sizes[3] = {0};
    *texture = (struct texture){0};
    bool known = texture_take_memory(texture, resource, array, sampling->flags, sizes) && sizes[0];
    bool is_linear = resource->resType == CU_RESOURCE_TYPE_LINEAR, has_border = false;
    uint16_t scaled = !is_linear && sampling->flags & CU_TRSF_NORMALIZED_COORDINATES;
    for (unsigned i = 0; i < 3; i++) {
        // CUDA C++ Programming Guide, "Texture Memory": only scaled coordinates wrap or mirror.
        uint16_t edge = is_linear ? EDGE_BORDER : (uint16_t)sampling->addressMode[i];
        bool clamps = !sizes[i] || (!scaled && edge != EDGE_BORDER);
        texture->axes[i] = (struct texture_axis){sizes[i] ? (uint32_t)sizes[i] : 1, clamps ? EDGE_CLAMP : edge, scaled};
        has_border |= !is_linear && texture->axes[i].edge == EDGE_BORDER;
    }
    texture->filters = !is_linear && sampling->filterMode == CU_TR_FILTER_MODE_LINEAR;
    if (has_border)
        memcpy(texture->outside, sampling->borderColor, sizeof texture->outside);
    bool is_float = texture->format == TEXEL_HALF && texture->channel_bytes == sizeof(float);
    for (unsigned i = 0; i < 4; i++) {
        known &= is_float || !texture->outside[i];
        texture->outside[i] = i < texture->channels ? texture->outside[i] : texture->absent[i];
    }
    return known && !(sampling->flags & CU_TRSF_SRGB);
}
