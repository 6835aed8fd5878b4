#include "ieee/number.h"

#include "ieee/soft.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

enum number_class number_classify(enum type type, uint64_t bits)
{
    if (!format_is_finite(type, bits))
        return format_is_nan(type, bits) ? NUMBER_NAN : NUMBER_INFINITE;
    if (format_is_zero(type, bits))
        return NUMBER_ZERO;
    return format_is_subnormal(type, bits) ? NUMBER_SUBNORMAL : NUMBER_NORMAL;
}

bool number_is_negative(enum type type, uint64_t bits)
{
    return (bits & format_sign(type)) != 0;
}

double number_value(enum type type, uint64_t bits)
{
    if (type == TYPE_F32)
        return float_from_bits(bits);
    if (type == TYPE_F64)
        return double_from_bits(bits);
    if (type == TYPE_BF16)
        return float_from_bits(bits << 16);
    double magnitude = format_is_nan(type, bits) ? NAN : INFINITY;
    if (format_is_finite(type, bits)) {
        struct unpacked number = soft_unpack(type, bits);
        magnitude = ldexp((double)(uint64_t)number.significand, number.exponent);
    }
    return number_is_negative(type, bits) ? -magnitude : magnitude;
}

uint64_t number_from(enum type type, double value)
{
    bool negative = signbit(value) != 0;
    if (isnan(value))
        return soft_nan(type) | (negative ? format_sign(type) : 0);
    if (isinf(value))
        return number_infinity(type, negative);
    int exponent;
    uint64_t significand = (uint64_t)(frexp(fabs(value), &exponent) * 0x1p64);
    return soft_round(&(struct soft){.type = type}, (struct unpacked){negative, exponent - 64, significand});
}

uint64_t number_infinity(enum type type, bool negative)
{
    return format_beyond(type) | (negative ? format_sign(type) : 0);
}

uint64_t number_largest(enum type type, bool negative)
{
    return number_infinity(type, negative) - (UINT64_C(1) << format_padding(type));
}

uint64_t number_smallest_normal(enum type type)
{
    return format_unit(type);
}

// The fp8 limits are left out: 448 and 1/64 are everyday values in wider types.
static const struct limit {
    enum type type;
    double value;
    const char *names[2];
} limits[] = {
    {TYPE_F64, 0x1.fffffffffffffp1023, {"DBL_MAX", "-DBL_MAX"}},
    {TYPE_F64, 0x1p-1022, {"DBL_MIN", "-DBL_MIN"}},
    {TYPE_F32, 0x1.fffffep127, {"FLT_MAX", "-FLT_MAX"}},
    {TYPE_BF16, 0x1p-126, {"FLT_MIN", "-FLT_MIN"}},
    {TYPE_BF16, 0x1.fep127, {"BF16_MAX", "-BF16_MAX"}},
    {TYPE_F16, 65504, {"HALF_MAX", "-HALF_MAX"}},
    {TYPE_F16, 0x1p-14, {"HALF_MIN", "-HALF_MIN"}},
};

const char *number_limit_name(enum type type, uint64_t bits)
{
    double magnitude = fabs(number_value(type, bits));
    for (size_t i = 0; i < sizeof limits / sizeof *limits; i++)
        if (magnitude == limits[i].value && (type == limits[i].type || type_bits(type) > type_bits(limits[i].type)))
            return limits[i].names[number_is_negative(type, bits)];
    return NULL;
}

bool number_is_limit(enum type type, uint64_t bits)
{
    uint64_t magnitude = format_magnitude(type, bits);
    return magnitude == number_largest(type, false) || magnitude == format_unit(type) || number_limit_name(type, bits);
}

uint64_t number_nan_tag(enum type type, uint64_t bits)
{
    if (!format_is_nan(type, bits))
        return 0;
    uint64_t all = format_quiet_bit(type) - 1, tag = bits & all;
    // The GPU's own NaN has every payload bit set, and keeps that run of ones when it is widened.
    static const enum type makers[] = {TYPE_F32, TYPE_F16, TYPE_BF16};
    for (size_t i = 0; i < sizeof makers / sizeof *makers; i++)
        if (tag == all - (all >> (type_facts[makers[i]].fraction_bits - 1)))
            return 0;
    // So does the one from an approximation on a double's high word.
    return tag == all || (type == TYPE_F64 && tag == all >> 32 << 32) ? 0 : tag;
}

static void float_text(struct value value, char text[VALUE_TEXT_SIZE])
{
    uint64_t tag = number_nan_tag(value.type, value.bits);
    // ceil(precision * log10(2)) + 1 digits tell any two values apart.
    int digits = (type_facts[value.type].fraction_bits + 1) * 30103 / 100000 + 2;
    digits = digits < 5 ? 5 : digits > DBL_DECIMAL_DIG ? DBL_DECIMAL_DIG : digits;
    if (tag)
        snprintf(text, VALUE_TEXT_SIZE, "nan(\"%" PRIu64 "\")", tag);
    else if (format_is_nan(value.type, value.bits))
        snprintf(text, VALUE_TEXT_SIZE, "nan");
    else
        snprintf(text, VALUE_TEXT_SIZE, "%.*g", digits, number_value(value.type, value.bits));
}

const char *value_text(struct value value, char text[VALUE_TEXT_SIZE])
{
    if (type_is_float(value.type))
        float_text(value, text);
    else if (value.type == TYPE_NONE)
        snprintf(text, VALUE_TEXT_SIZE, "none");
    else if (value.type == TYPE_PRED)
        snprintf(text, VALUE_TEXT_SIZE, "%s", value.bits & 1 ? "true" : "false");
    else if (type_facts[value.type].is_signed)
        snprintf(text, VALUE_TEXT_SIZE, "%" PRId64, (int64_t)type_extend(value.type, value.bits));
    else
        snprintf(text, VALUE_TEXT_SIZE, "%" PRIu64, type_truncate(value.type, value.bits));
    return text;
}
