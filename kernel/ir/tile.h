// A warpgroup's product (wgmma) in the instruction form.
//
// An OP_TILE makes all the sums at once. It is followed by one OP_MATRIX_SUM part for each sum that a thread holds,
// whose immediate is the sum's number. That part reads the addend, gets the result, and raises the events.
#pragma once
#include "kernel/ir/builder.h"

enum {
    TILE_THREADS = 128,
    TILE_ROWS = 64,
    TILE_COLUMNS = 256,  // at most
    TILE_ROW_BYTES = 32, // of A. A column of B has as many, or twice that in a sparse product
    TILE_SUMS = TILE_ROWS * TILE_COLUMNS / TILE_THREADS // in one thread, at most
};

// The mode of an OP_TILE.
enum tile_mode {
    TILE_TRANSPOSE_A = 1 << 0, // shifted by the side, like the next
    TILE_NEGATE_A = 1 << 2,
    TILE_A_IN_REGISTERS = 1 << 4,
    TILE_SPARSE = 1 << 5,
    TILE_UPPER_LANES = 1 << 6, // of each four, the last two hold the sparse places
    TILE_SATURATE = 1 << 7,
    TILE_A_IN_TENSOR_MEMORY = 1 << 8 // only for the tiles that replay cuts an OP_TENSOR_TILE into
};

// Its immediate.
union tile_form {
    struct {
        enum type factors[2]; // TYPE_U32 stands for 32 single bits
        enum type sums;
        uint16_t columns;
    };
    int64_t immediate;
};

// Its sources. The first holds the predicate that keeps the addends, then the sparse places. A is a descriptor, or four
// registers in two sources.
enum { TILE_CONTROLS, TILE_B, TILE_A };

struct tile_product {
    union tile_form form;
    unsigned mode, depth; // depth: the k of its shape
    struct operand adds, places, b, a[2];
    cell addends[TILE_SUMS], results[TILE_SUMS]; // f16 sums come two to a register
};

// How many of `addends` and `results` it has; 0 when no GPU has such a product.
unsigned tile_register_count(const struct tile_product *product);
// Writes the results in place, each after its own addend is read.
void tile_multiply(const struct builder *builder, const struct tile_product *product);
