// Conversions of the floats of 4 and 6 bits, which have no infinity and no NaN. They are made of other operations, so
// checks see a clamp where a NaN or an infinity is lost, and see such a float as an integer.
#pragma once
#include "kernel/ir/builder.h"

struct small_float {
    const char *ptx_pair, *machine_name;
    unsigned exponent_bits, fraction_bits;
    unsigned room; // the bits that each of a pair takes
};

enum { SMALL_FLOATS = 3, SCALE_BIAS = 127, SCALE_NAN = 255 };
extern const struct small_float small_floats[SMALL_FLOATS];

// Two floats, f32 or narrower, rounded to nearest and saturated. The result has zeros above the pair.
struct operand small_floats_pack(const struct builder *builder, const struct small_float *format, enum type from,
                                 struct operand low, struct operand high, bool relu);
// The pair in a word's lowest bits, as two halves.
struct operand small_floats_unpack(const struct builder *builder, const struct small_float *format, struct operand pair,
                                   bool relu);

// The same for ue8m0, a power of two with no sign, whose highest code is a NaN. It is made from f32 or bf16, rounded
// toward zero or up, and it becomes bf16.
struct operand scales_pack(const struct builder *builder, enum type from, struct operand low, struct operand high,
                           bool rounds_up, bool saturates);
struct operand scales_unpack(const struct builder *builder, struct operand pair);
