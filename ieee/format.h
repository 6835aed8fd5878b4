// How a float type lays out its bits. Every function ignores bits above the type's width.
#pragma once
#include "ieee/number.h"

// tf32 sits in the top of a 32-bit word, like a float whose last 13 bits are zero.
static inline unsigned format_padding(enum type type)
{
    return type_bits(type) - 1U - type_facts[type].exponent_bits - type_facts[type].fraction_bits;
}

static inline int format_bias(enum type type)
{
    return (1 << type_facts[type].exponent_bits) / 2 - 1;
}

static inline uint64_t format_sign(enum type type)
{
    return UINT64_C(1) << ((type_bits(type) - 1) & 63);
}

static inline uint64_t format_magnitude(enum type type, uint64_t bits)
{
    return bits & (format_sign(type) - 1);
}

// The smallest normal number, which is also the exponent field's last bit.
static inline uint64_t format_unit(enum type type)
{
    return format_sign(type) >> type_facts[type].exponent_bits;
}

// The first magnitude that is not finite. e4m3 has no infinity, so there it is the one NaN.
static inline uint64_t format_beyond(enum type type)
{
    return format_sign(type) - (type == TYPE_E4M3 ? 1 : format_unit(type));
}

static inline uint64_t format_quiet_bit(enum type type)
{
    return format_unit(type) >> 1;
}

static inline uint64_t format_one(enum type type)
{
    return (uint64_t)format_bias(type) * format_unit(type);
}

static inline bool format_is_finite(enum type type, uint64_t bits)
{
    return format_magnitude(type, bits) < format_beyond(type);
}

static inline bool format_is_nan(enum type type, uint64_t bits)
{
    return format_magnitude(type, bits) >= format_beyond(type) + (type != TYPE_E4M3);
}

static inline bool format_is_infinite(enum type type, uint64_t bits)
{
    return type != TYPE_E4M3 && format_magnitude(type, bits) == format_beyond(type);
}

static inline bool format_is_zero(enum type type, uint64_t bits)
{
    return format_magnitude(type, bits) == 0;
}

static inline bool format_is_subnormal(enum type type, uint64_t bits)
{
    return format_magnitude(type, bits) - 1 < format_unit(type) - 1;
}

// A key that orders numbers as their values do, with -0 just below +0.
static inline int64_t format_order(enum type type, uint64_t bits)
{
    int64_t magnitude = (int64_t)format_magnitude(type, bits);
    return bits & format_sign(type) ? ~magnitude : magnitude;
}

union float_view {
    uint32_t bits;
    float value;
};

union double_view {
    uint64_t bits;
    double value;
};

static inline float float_from_bits(uint64_t bits)
{
    return (union float_view){.bits = (uint32_t)bits}.value;
}

static inline uint32_t float_bits(float value)
{
    return (union float_view){.value = value}.bits;
}

static inline double double_from_bits(uint64_t bits)
{
    return (union double_view){.bits = bits}.value;
}

static inline uint64_t double_bits(double value)
{
    return (union double_view){.value = value}.bits;
}
