// A dot product as Hopper's tensor cores make it, bit for bit. docs/arithmetic.md describes the model.
#pragma once
#include "ieee/type.h"

enum { TENSOR_TERMS = 32 }; // at most

// Every term is cut to some bits below the largest exponent, which is never taken as less than the lowest.
static inline int tensor_kept_bits(enum type factors)
{
    return type_bits(factors) == 8 ? 13 : 25;
}

static inline int tensor_lowest_exponent(enum type sums)
{
    return sums == TYPE_F16 ? -21 : -133;
}

struct tensor_factor {
    double value;
    int exponent; // as encoded, so that of the smallest normal number for a subnormal one
};

struct tensor_factor tensor_unpack(enum type type, uint64_t bits);

// a[0] * b[0] + ... + c, in the type of c.
uint64_t tensor_dot(enum type factors, const struct tensor_factor *a, const struct tensor_factor *b, unsigned count,
                    struct value c);
// The term that says most about the result: one with a NaN, else one that makes a NaN, else the largest.
unsigned tensor_decisive_term(const struct tensor_factor *a, const struct tensor_factor *b, unsigned count);
// A factor in the type of the sums, which holds it exactly.
uint64_t tensor_factor_as(enum type sums, struct tensor_factor factor);
