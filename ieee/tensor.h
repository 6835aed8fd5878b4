// A dot product as a tensor core makes it, bit for bit. docs/arithmetic.md describes the model.
#pragma once
#include "ieee/type.h"

enum { TENSOR_TERMS = 32 }; // at most

// Every term is cut to some bits below the largest exponent, which is never taken as less than the lowest. A product
// that is deeper than a block is a chain of blocks.
struct tensor_unit {
    unsigned block_bits;        // of the factors on one side
    int kept, kept_of_bytes;    // for factors of 16 bits or more, and of 8
    int lowest, lowest_of_half; // for sums in f32, and in f16
};

// Hopper's is held to a GPU (tests/conformance, tests/hopper), and all three to published results (tests/targets).
extern const struct tensor_unit tensor_ampere, tensor_hopper, tensor_blackwell;
// For fp4 with block scales, whose terms are exact sums of 16 products. It follows Microsoft's MMA-Sim alone.
extern const struct tensor_unit tensor_of_fp4;

static inline int tensor_kept_bits(const struct tensor_unit *unit, enum type factors)
{
    return type_bits(factors) == 8 ? unit->kept_of_bytes : unit->kept;
}

static inline int tensor_lowest_exponent(const struct tensor_unit *unit, enum type sums)
{
    return sums == TYPE_F16 ? unit->lowest_of_half : unit->lowest;
}

static inline unsigned tensor_block_terms(const struct tensor_unit *unit, enum type factors)
{
    return unit->block_bits / type_bits(factors);
}

struct tensor_factor {
    double value;
    int exponent; // as encoded, so that of the smallest normal number for a subnormal one
};

struct tensor_factor tensor_unpack(enum type type, uint64_t bits);

// a[0] * b[0] + ... + c, in the type of c. The terms are in the order of their depth.
uint64_t tensor_dot(const struct tensor_unit *unit, enum type factors, const struct tensor_factor *a,
                    const struct tensor_factor *b, unsigned count, struct value c);
// The term that says most about the result: one with a NaN, else one that makes a NaN, else the largest.
unsigned tensor_decisive_term(const struct tensor_factor *a, const struct tensor_factor *b, unsigned count);
// A factor in the type of the sums, which holds it exactly.
uint64_t tensor_factor_as(enum type sums, struct tensor_factor factor);
