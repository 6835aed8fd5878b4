#include "tests/support/tensor_maps.h"

#include <string.h>

enum { LARGE_BYTES = 128 << 10 };

// The swizzles after that of 128 bytes have its span, and other atoms.
static uint32_t span_of(const struct map_request *request)
{
    return request->swizzle < 3 ? request->swizzle : 3;
}

static uint32_t format_of(const struct map_request *request)
{
    static const uint32_t codes[MAP_ALL_TYPES] = {0, 1, 2, 3, 4, 5, 6, 7, 9, 10, 8, 7, 8, 11, 12, 13};
    bool is_tf32 = request->type == MAP_TF32 || request->type == MAP_TF32_FTZ;
    uint32_t atoms = request->swizzle - span_of(request);
    uint64_t bytes = map_element_size(request->type);
    for (unsigned axis = 0; axis < request->rank; axis++)
        bytes *= request->sizes[axis];
    return request->im2col | (request->rank - 1) << 4 | codes[request->type] << 7 | span_of(request) << 13 |
           atoms << 19 | (uint32_t)request->fills_nan << 15 | (uint32_t)is_tf32 << 16 | request->promotion << 17 |
           (uint32_t)(bytes >= LARGE_BYTES) << 21;
}

static void put_box(const struct map_request *request, uint32_t *words)
{
    words[13] |= (request->box[0] - 1) << 24;
    words[16] = map_element_size(request->type);
    for (unsigned axis = 0; axis < request->rank && !request->im2col; axis++) {
        words[14] |= axis ? (request->box[axis] - 1) << 8 * (axis - 1) : 0;
        words[16] *= request->box[axis] / request->steps[axis];
    }
    if (!request->im2col)
        return;
    for (unsigned axis = 0; axis + 2 < request->rank; axis++) {
        unsigned bits = 16 / (request->rank - 2), mask = (1U << bits) - 1;
        words[14] |= (((uint32_t)request->lower[axis] & mask) | ((uint32_t)request->upper[axis] & mask) << 16)
                     << bits * axis;
    }
    words[15] = request->box[1] - 1;
    words[16] *= request->box[0] * request->box[1];
}

void map_encode(const struct map_request *request, uint32_t words[MAP_WORDS])
{
    memset(words, 0, MAP_WORDS * sizeof *words);
    memcpy(words, &request->address, sizeof request->address);
    words[2] = format_of(request);
    for (unsigned axis = 0; axis < request->rank; axis++) {
        words[8 + axis] = (uint32_t)(request->sizes[axis] - 1);
        words[13] |= (request->steps[axis] - 1) << 3 * axis;
    }
    for (unsigned axis = 0; axis + 1 < request->rank; axis++) {
        words[3 + axis] = (uint32_t)(request->strides[axis] >> 4);
        words[7] |= (uint32_t)(request->strides[axis] >> 36) << 4 * axis;
    }
    put_box(request, words);
    words[18] = request->swizzle ? 128U << span_of(request) : 16;
}
