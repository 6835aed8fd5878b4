// Builds a tensor map's bytes as the driver does. `hopper gpu` holds this to the driver, but for what only
// Blackwell has, which follows ptxv's docs/tensormap.md.
#pragma once
#include <stdbool.h>
#include <stdint.h>

enum { MAP_WORDS = 32, MAP_RANKS = 5 };
// CUtensorMapDataType.
enum map_type {
    MAP_U8,
    MAP_U16,
    MAP_U32,
    MAP_S32,
    MAP_U64,
    MAP_S64,
    MAP_F16,
    MAP_F32,
    MAP_F64,
    MAP_BF16,
    MAP_F32_FTZ,
    MAP_TF32,
    MAP_TF32_FTZ,
    MAP_TYPES, // that Hopper has
    MAP_FP4 = MAP_TYPES,
    MAP_PADDED_FP4,
    MAP_PADDED_FP6,
    MAP_ALL_TYPES
};

// The arguments of cuTensorMapEncodeTiled, or of cuTensorMapEncodeIm2col.
struct map_request {
    enum map_type type;
    unsigned rank, swizzle, promotion;
    bool im2col, fills_nan;
    uint64_t address, sizes[MAP_RANKS], strides[MAP_RANKS - 1];
    uint32_t box[MAP_RANKS], steps[MAP_RANKS]; // an im2col box is its channels and its pixels
    int lower[MAP_RANKS - 2], upper[MAP_RANKS - 2];
};

// 0 for the small floats.
static inline unsigned map_element_size(enum map_type type)
{
    static const uint8_t sizes[MAP_ALL_TYPES] = {1, 2, 4, 4, 8, 8, 2, 4, 8, 2, 4, 4, 4};
    return sizes[type];
}

void map_encode(const struct map_request *request, uint32_t words[MAP_WORDS]);
