// Tensor-core instructions in the instruction form. PTX and machine code lay their fragments out alike.
#pragma once
#include "kernel/ir/builder.h"

// Factors of 8 bits or fewer. Those from NARROW_SMALL on are in the order of small_floats[].
enum narrow_format {
    NARROW_E4M3,
    NARROW_E5M2,
    NARROW_SMALL,
    NARROW_E2M1 = NARROW_SMALL,
    NARROW_E2M3,
    NARROW_E3M2,
    NARROW_FORMATS
};

// What a product on those has besides one fp8 type.
struct narrow_factors {
    uint8_t formats[2];
    uint8_t scales;       // along its depth, or 0
    bool has_e4m3_scales; // and not powers of two
    bool in_nibbles;      // two fp4 to a byte, so that it is 64 deep
};

static inline struct narrow_factors matrix_narrow_factors(const struct instruction *instruction)
{
    uint64_t bits = (uint64_t)instruction->immediate;
    return (struct narrow_factors){
        {(uint8_t)(bits >> 8), (uint8_t)(bits >> 16)}, (uint8_t)(bits >> 24), bits >> 32 & 1, bits >> 33 & 1};
}

// A 16 x 8 product. Each is a thread's registers, in PTX's order; a narrower fragment leaves the last ones zero.
struct matrix_product {
    enum type factors; // f16, bf16 or tf32; TYPE_NONE for narrow ones
    enum type sums;    // f32, in four registers, or f16, in two
    struct operand a[4], b[2], c[4];
    struct narrow_factors narrow;
    // For each side, the lane's word of scales, the first byte of it that counts, and which lanes of a quad have them.
    struct operand scales[2], first_bytes[2], holders[2];
};

// Four lanes hold a line of factors, `each` in a lane. Their first registers have the first half of its depth.
static inline unsigned matrix_depth_of(unsigned term, unsigned each)
{
    unsigned in_register = each / 2;
    return term % each / in_register * 4 * in_register + term / each * in_register + term % in_register;
}

// Whether a GPU has such a product, where B takes so many registers.
bool matrix_has_form(struct narrow_factors narrow, int registers);

// These put their results in new cells.
void matrix_multiply(const struct builder *builder, const struct matrix_product *product, struct operand results[4]);
// ldmatrix: `count` matrices of 8 x 8 halves, from the rows in shared memory that the lanes' `row` accesses name.
void matrix_load(const struct builder *builder, struct instruction row, unsigned count, bool transposed,
                 struct operand results[4]);
// stmatrix, likewise.
void matrix_store(const struct builder *builder, struct instruction row, unsigned count, bool transposed,
                  const struct operand values[4]);
// Blackwell's ldmatrix of `count` matrices with 16 elements of 4, 6 or 8 bits in a row, which each get a byte. A matrix
// has 8 rows and fills one register, or transposed 16 and two.
void matrix_load_bytes(const struct builder *builder, struct instruction row, unsigned count, bool transposed,
                       unsigned bits, struct operand results[4]);
// Its stmatrix, which always transposes, of matrices with 8 rows of 16 bytes.
void matrix_store_bytes(const struct builder *builder, struct instruction row, unsigned count,
                        const struct operand values[4]);
// movmatrix.
struct operand matrix_transpose(const struct builder *builder, struct operand value);
