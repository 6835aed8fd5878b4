// The GPU's special function unit, bit for bit. docs/arithmetic.md describes the model and how it was measured;
// replay/probe.h checks it against the GPU at hand.
#pragma once
#include "ieee/type.h"

#include <stddef.h>

enum approximation {
    APPROXIMATE_RECIPROCAL,
    APPROXIMATE_SQUARE_ROOT,
    APPROXIMATE_RECIPROCAL_ROOT,
    APPROXIMATE_EXP2,
    APPROXIMATE_LOG2,
    APPROXIMATE_SINE,
    APPROXIMATE_COSINE,
    APPROXIMATE_TANH,
    APPROXIMATION_COUNT
};

// What rcp.approx.ftz.f32 and its kin give for any input. tanh.approx.f32 has no .ftz, and keeps subnormals.
uint32_t approximate(enum approximation function, uint32_t input);
// The same for many inputs, with vectors of at most `width` bits. `in` and `out` may be the same array.
void approximate_with(unsigned width, enum approximation function, const uint32_t *in, uint32_t *out, size_t count);
// The unit's own sine or cosine (MUFU.SIN, MUFU.COS), which takes turns and not radians. For the other functions,
// approximate() is the unit itself.
uint32_t approximate_turns(enum approximation function, uint32_t turns);
// rcp.approx.ftz.f64 and rsqrt.approx.ftz.f64, from high word to high word.
uint32_t approximate_high_word(enum approximation function, uint32_t input);
// ex2 and tanh in TYPE_F16 or TYPE_BF16.
uint32_t approximate_half(enum approximation function, enum type type, uint32_t input);
