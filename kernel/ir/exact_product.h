// Tensor-core products of doubles, bytes and bits. They have no rounding rule of their own, so they become shuffles and
// ordinary arithmetic.
#pragma once
#include "kernel/ir/builder.h"

enum { MOST_CHUNKS = 4 };

// A product with 8 columns. A *chunk* is what one register holds of a row or a column: a double, or a word.
struct exact_product {
    enum exact_factors { FACTORS_DOUBLES, FACTORS_BYTES, FACTORS_BITS } factors;
    unsigned rows, depth;                                       // m and k
    unsigned dot;                                               // of bytes: a set of enum dot
    bool saturates;                                             // of bytes
    enum op joins_bits;                                         // OP_AND or OP_XOR
    enum rounding rounding;                                     // of doubles
    struct operand a[2 * MOST_CHUNKS], b[MOST_CHUNKS], sums[4]; // a thread's registers, in PTX's order
};

// The type of a register, and how many of them a thread has.
struct exact_layout {
    enum type type;
    unsigned a, b, sums;
};

// All zero for a shape that does not exist.
struct exact_layout exact_layout_of(const struct exact_product *product);
// Replaces the sums with the results, which are in new cells.
void exact_multiply(const struct builder *builder, struct exact_product *product);
