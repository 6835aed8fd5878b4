// A product of 64 rows, as it is being made: a warpgroup's, or a tile of one whose sums lie in tensor memory.
#pragma once
#include "ieee/tensor.h"
#include "kernel/ir/matrix.h"
#include "kernel/ir/tensor_memory.h"
#include "kernel/ir/tile.h"
#include "replay/machine/block.h"
#include "replay/machine/tensor_map.h"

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
    bool transposed, has_wide_atoms;
    const struct block *owner;
    unsigned first_line; // of the tile
};

// Where a tile lies in tensor memory. Each 16 of its rows are in neighbouring lanes.
struct tile_home {
    struct block *holder; // NULL for a warpgroup's product
    uint32_t first_lane, lanes_apart;
    uint32_t sums, a; // their first columns
};

struct tile {
    // The factors' bits, with any negation. An integer is widened, and a small float has a byte as in an mma.
    _Alignas(64) uint32_t a[TENSOR_TERMS][TILE_ROWS];
    uint32_t b[TILE_STRANDS][TILE_DEPTH][TILE_QUAD];
    uint32_t places[TENSOR_TERMS][TILE_ROWS]; // in a sparse product: the depth in B that each of `a` meets
    uint32_t sums[TILE_SUMS][TILE_THREADS];
    uint32_t held[TILE_SUMS][TILE_THREADS]; // addends from tensor memory
    uint32_t row_scales[TILE_ROWS], column_scales[TILE_STRANDS][TILE_QUAD];
    const uint32_t *addends[TILE_SUMS];
    uint32_t left[TILE_SUMS][TILE_WARPS]; // the lanes whose sums the fast path leaves to tensor_dot()

    const struct instruction *instruction;
    union tile_form form;
    unsigned mode;
    const struct tensor_unit *unit;
    struct narrow_factors narrow; // zeros, unless the factors are floats of 8 bits or fewer, for tensor memory
    uint32_t first_lane;          // of the warpgroup, or the one thread that asked
    unsigned terms;               // fp4 in nibbles count in pairs
    struct tile_layout layouts[2];
    struct tile_home home;
    bool keeps_addends;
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

static inline uint32_t *tile_scales_of(struct tile *tile, unsigned side, unsigned line)
{
    return side ? &tile->column_scales[tile_strand_of(line)][line % 8 / 2] : &tile->row_scales[line];
}

// The number of a word of tensor memory, in the lane of one of the tile's rows.
static inline uint32_t tile_word_of(const struct tile *tile, unsigned row, uint32_t column)
{
    return column * TENSOR_LANES + tile->home.first_lane + row / 16 * tile->home.lanes_apart + row % 16;
}

enum { DESCRIPTOR_FIELD = 0x3fff };

// PTX ISA, "Shared Memory Matrix Layout". `across` counts lines of the layout, and `along` the bytes within one. A core
// matrix has eight lines of one unit each, or with wide atoms four.
static inline uint32_t tile_address_in(const struct tile_layout *layout, uint32_t across, uint32_t along)
{
    bool swapped = layout->transposed && layout->swizzle == BULK_UNIT;
    unsigned core_bits = layout->has_wide_atoms ? 2 : 3;
    uint32_t address = layout->start + (across >> core_bits) * (swapped ? layout->leading : layout->stride) +
                       (across & ((1U << core_bits) - 1)) * layout->swizzle +
                       (along >> __builtin_ctz(layout->swizzle)) * (swapped ? layout->stride : layout->leading) +
                       (along & (layout->swizzle - 1));
    return swizzled(address, layout->swizzle, layout->phase, layout->has_wide_atoms) %
           ((DESCRIPTOR_FIELD + 1) * BULK_UNIT);
}

struct tile_factor {
    uint32_t bits;
    struct factor_place place;
};

// One factor of one of the terms that a part adds, while an observer is shown its step.
struct tile_factor tile_factor_of(const struct lane_step *step, unsigned side, unsigned term);

// The block's scratch, for this instruction. NULL when the replay leaves the product out.
struct tile *tile_start(struct block *block, const struct instruction *instruction);
// Makes the ordinary sums, from the factors and `addends`.
void tile_make_sums(struct block *block, struct tile *tile);
// Makes the rest of the threads' sums of one number, as steps of the part at the block's site. An observer sees all.
void tile_settle_sums(struct block *block, struct tile *tile, const struct instruction *part, unsigned sum,
                      bool observed);

// tile_factors.c
// The fields that the descriptors of Hopper and Blackwell have in common.
void tile_layout_read(uint64_t descriptor, struct tile_layout *layout);
// Fills in the factors and `places`, and for a warpgroup `layouts`. False when that ends the replay.
bool tile_fetch(struct block *block, struct tile *tile);
// Of a row of A, for side 0, or of a column of B.
struct factor_place tile_place_of(const struct tile *tile, unsigned side, unsigned line, unsigned index);
