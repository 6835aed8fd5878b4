// Tests for the lanes of floats that a shortcut has to leave to evaluate().
#pragma once
#define MAY_FLUSH true
#include "replay/simd/vector_loop.h"

static const uint32_t SIGN = 0x80000000;
// Magnitudes, as a float's bits or a double's high word.
enum { FLOAT_NORMAL = 0x00800000, FLOAT_ONE = 0x3f800000, FLOAT_LARGEST = 0x7f7fffff, DOUBLE_LARGEST = 0x7fefffff };
enum { FLOAT_2_TO_31 = 0x4f000000, FLOAT_2_TO_23 = 0x4b000000 };

INLINE words magnitude(words a)
{
    return a & ~SIGN;
}

INLINE lane_set beyond(words a, uint32_t largest)
{
    return where_negative(magnitude(a) + (INT32_MAX - largest));
}

// Subnormal, or the smallest normal number, which may have been rounded up from one.
INLINE lane_set tiny(words a)
{
    return where_above(broadcast(FLOAT_NORMAL), magnitude(a) - 1);
}

INLINE lane_set flushed(const struct variant *variant, words a, words b, words c)
{
    return variant->flush ? tiny(a) | tiny(b) | tiny(c) : NOWHERE;
}
