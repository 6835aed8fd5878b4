// The driver's calls that build tensor maps.
#include "tests/support/tensor_maps.h"
#include "tests/simulated/device.h"

#include <cuda.h>

static CUresult encode(CUtensorMap *map, struct map_request request, const cuuint64_t *sizes, const cuuint64_t *strides,
                       const cuuint32_t *steps, CUtensorMapInterleave interleave)
{
    bool needs_blackwell = request.type >= MAP_TYPES || request.swizzle > CU_TENSOR_MAP_SWIZZLE_128B;
    if (interleave || request.type >= MAP_ALL_TYPES || (needs_blackwell && device_architecture() < 100))
        return CUDA_ERROR_NOT_SUPPORTED;
    bool valid = request.rank >= (request.im2col ? 3 : 1) && request.rank <= MAP_RANKS && request.address % 16 == 0 &&
                 request.box[0] * map_element_size(request.type) % 16 == 0;
    for (unsigned axis = 0; axis < request.rank && valid; axis++) {
        request.sizes[axis] = sizes[axis];
        request.steps[axis] = steps[axis];
        valid = sizes[axis] && steps[axis] && (!axis || (request.strides[axis - 1] = strides[axis - 1]) % 16 == 0);
    }
    if (valid)
        map_encode(&request, (uint32_t *)map);
    return valid ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuTensorMapEncodeTiled(CUtensorMap *map, CUtensorMapDataType type, cuuint32_t rank, void *address,
                                const cuuint64_t *sizes, const cuuint64_t *strides, const cuuint32_t *box,
                                const cuuint32_t *steps, CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill)
{
    struct map_request request = {(enum map_type)type,          rank, swizzle, promotion, false, fill,
                                  .address = (uintptr_t)address};
    for (unsigned axis = 0; axis < rank && axis < MAP_RANKS; axis++)
        request.box[axis] = box[axis];
    return encode(map, request, sizes, strides, steps, interleave);
}

CUresult cuTensorMapEncodeIm2col(CUtensorMap *map, CUtensorMapDataType type, cuuint32_t rank, void *address,
                                 const cuuint64_t *sizes, const cuuint64_t *strides, const int *lower, const int *upper,
                                 cuuint32_t channels, cuuint32_t pixels, const cuuint32_t *steps,
                                 CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                 CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill)
{
    struct map_request request = {(enum map_type)type,      rank, swizzle, promotion, true, fill, (uintptr_t)address,
                                  .box = {channels, pixels}};
    for (unsigned axis = 0; axis + 2 < rank && axis + 2 < MAP_RANKS; axis++) {
        request.lower[axis] = lower[axis];
        request.upper[axis] = upper[axis];
    }
    return encode(map, request, sizes, strides, steps, interleave);
}
