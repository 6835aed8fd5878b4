// Conversions of the floats of 4 and 6 bits, which have no infinity and no NaN. They are made of other operations, so
// checks see a clamp where a NaN or an infinity is lost, and see such a float as an integer.
#pragma once
#include "kernel/ir/builder.h"

struct small_float {
    const char *ptx_pair, *machine_name;
    unsigned exponent_bits, fraction_bits;
    unsigned room; // the bits that each of a pair takes
};

enum { SMALL_FLOATS = 3 };
extern const struct small_float small_floats[SMALL_FLOATS];

// Two floats, f32 or narrower, rounded to nearest and saturated. The result has zeros above the pair.
struct operand small_floats_pack(const struct builder *builder, const struct small_float *format, enum type from,
                                 struct operand low, struct operand high, bool relu);
// The pair in a word's lowest bits, as two halves.
struct operand small_floats_unpack(const struct builder *builder, const struct small_float *format, struct operand pair,
                                   bool relu);
