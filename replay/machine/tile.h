// One warpgroup's product, as it is being made.
#pragma once
#include "ieee/tensor.h"
#include "kernel/ir/tile.h"
#include "replay/machine/block.h"

// A thread's four neighbours hold a row between them. A strand is the four columns in which they have their nth sums.
enum {
    TILE_QUAD = 4,
    TILE_STRANDS = TILE_COLUMNS / TILE_QUAD,
    TILE_DEPTH = 2 * TENSOR_TERMS,
    TILE_WARPS = TILE_THREADS / WARP_SIZE
};

// A matrix in shared memory, as its descriptor has it.
struct tile_layout {
    uint32_t start, leading, stride, swizzle, phase;
    bool transposed;
};

struct tile {
    // The factors' bits, with any negation. An integer is widened.
    _Alignas(64) uint32_t a[TENSOR_TERMS][TILE_ROWS];
    uint32_t b[TILE_STRANDS][TILE_DEPTH][TILE_QUAD];
    uint32_t places[TENSOR_TERMS][TILE_ROWS]; // in a sparse product: the depth in B that each of `a` meets
    uint32_t sums[TILE_SUMS][TILE_THREADS];
    const uint32_t *addends[TILE_SUMS];
    uint32_t left[TILE_SUMS][TILE_WARPS]; // the lanes whose sums the fast path leaves to tensor_dot()

    const struct instruction *instruction;
    union tile_form form;
    uint32_t first_lane;
    unsigned terms;
    struct tile_layout layouts[2];
    // Rows of A and columns of B, unpacked when a lane first needs them.
    bool unpacked[TILE_ROWS + TILE_COLUMNS];
    struct tensor_factor lines[TILE_ROWS + TILE_COLUMNS][TILE_DEPTH];
};

// PTX ISA, "Register fragment for accumulator D".
static inline unsigned tile_row_of(unsigned thread, unsigned sum)
{
    return thread / WARP_SIZE * 16 + thread % WARP_SIZE / TILE_QUAD + sum / 2 % 2 * 8;
}

static inline unsigned tile_column_of(unsigned thread, unsigned sum)
{
    return sum / 4 * 8 + thread % TILE_QUAD * 2 + sum % 2;
}

static inline unsigned tile_strand_of(unsigned column)
{
    return column / 8 * 2 + column % 2;
}

struct tile_factor {
    uint32_t bits;
    struct factor_place place;
};

// One factor of one of the terms that a part adds, while an observer is shown its step.
struct tile_factor tile_factor_of(const struct lane_step *step, unsigned side, unsigned term);

// tile_factors.c
// Fills in the factors and `places`. False when that ends the replay.
bool tile_fetch(struct block *block, struct tile *tile);
// Of a row of A, for side 0, or of a column of B.
struct factor_place tile_place_of(const struct tile *tile, unsigned side, unsigned line, unsigned index);
