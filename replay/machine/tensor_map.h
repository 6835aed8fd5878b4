// A tensor map, read from its bytes, and the rows of the box that a copy moves. Libraries build and edit maps without
// the driver, so the bytes are all there is to go by.
#pragma once
#include "kernel/ir/async.h"

enum { TENSOR_MAP_WORDS = 16 }; // that the GPU reads

struct tensor_map {
    uint64_t address;
    unsigned rank;
    enum type type; // TYPE_TF32 is a float that a load rounds
    bool im2col, fills_nan, flushes, has_wide_atoms;
    // Of small floats, the first axis counts bytes of shared memory. Where padding fills each unit there, only so many
    // of its bytes come from the tensor; else BULK_UNIT.
    unsigned filled;
    bool counts_nibbles;                                 // in the coordinates of a copy
    uint32_t swizzle;                                    // the bytes that it spans; BULK_UNIT for none
    uint64_t sizes[TENSOR_RANKS], strides[TENSOR_RANKS]; // in elements; in bytes
    uint32_t steps[TENSOR_RANKS], box[TENSOR_RANKS];
    int32_t lower[TENSOR_RANKS], upper[TENSOR_RANKS]; // im2col: added to 0 and to the size, they bound the pixels
    uint32_t rows;                                    // of the box, each of box[0] elements
};

// NULL, or what replay does not know about it.
const char *tensor_map_read(const uint32_t words[TENSOR_MAP_WORDS], struct tensor_map *map);

struct tensor_walk {
    const struct tensor_map *map;
    int64_t start[TENSOR_RANKS], at[TENSOR_RANKS], offsets[TENSOR_RANKS];
};

// The row's bytes in shared memory from `first` up to `end` lie within the tensor.
struct tensor_row {
    uint64_t address;
    uint32_t first, end;
};

// NULL, or what replay does not know about such a copy.
const char *tensor_walk_start(struct tensor_walk *walk, const struct tensor_map *map, const uint32_t cells[BULK_CELLS],
                              bool loads);
struct tensor_row tensor_walk_next(struct tensor_walk *walk);

// Where a swizzle of this span puts the byte at a shared address. It takes the bits that count rows of 128 bytes from
// `phase` on. It moves units, or with wide atoms pairs of them.
static inline uint32_t swizzled(uint32_t address, uint32_t span, uint32_t phase, bool has_wide_atoms)
{
    return address ^ (((address >> 7) - phase) << (4 + has_wide_atoms) & (span - 1));
}
