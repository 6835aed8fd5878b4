// A tensor core's factors of 8 bits or fewer, and their block scales.
#pragma once
#include "ieee/tensor.h"
#include "kernel/ir/matrix.h"
#include "kernel/ir/small_floats.h"

enum { FP4_TERMS = 64, FP4_GROUP = 16 };

// Of the lowest byte, or with `in_nibbles` of the lowest four bits.
struct tensor_factor narrow_unpack(struct narrow_factors narrow, unsigned side, uint64_t bits);
// Each side has a word with a byte for each scale. Returns how many of the `count` terms are left: each 16 products of
// fp4 in nibbles are summed exactly, and become one.
unsigned narrow_apply_scales(struct narrow_factors narrow, const uint32_t scales[2],
                             struct tensor_factor lines[2][FP4_TERMS], unsigned count);
