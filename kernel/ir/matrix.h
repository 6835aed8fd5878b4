// Tensor-core instructions in the instruction form. PTX and machine code lay their fragments out alike.
#pragma once
#include "kernel/ir/builder.h"

// A 16 x 8 product. Each is a thread's registers, in PTX's order; a narrower fragment leaves the last ones zero.
struct matrix_product {
    enum type factors; // f16, bf16 or tf32
    enum type sums;    // f32, in four registers, or f16, in two
    bool mixed;        // B has the other 8-bit type
    struct operand a[4], b[2], c[4];
};

// Four lanes hold a line of factors, `each` in a lane. Their first registers have the first half of its depth.
static inline unsigned matrix_depth_of(unsigned term, unsigned each)
{
    unsigned in_register = each / 2;
    return term % each / in_register * 4 * in_register + term / each * in_register + term % in_register;
}

// These put their results in new cells.
void matrix_multiply(const struct builder *builder, const struct matrix_product *product, struct operand results[4]);
// ldmatrix: `count` matrices of 8 x 8 halves, from the rows in shared memory that the lanes' `row` accesses name.
void matrix_load(const struct builder *builder, struct instruction row, unsigned count, bool transposed,
                 struct operand results[4]);
// stmatrix, likewise.
void matrix_store(const struct builder *builder, struct instruction row, unsigned count, bool transposed,
                  const struct operand values[4]);
// movmatrix.
struct operand matrix_transpose(const struct builder *builder, struct operand value);
