#include "ieee/soft.h"

#include <math.h>

// The number of bits up to the highest one that is set.
static int width_of(uint128 value)
{
    uint64_t high = (uint64_t)(value >> 64), low = (uint64_t)value;
    if (high)
        return 128 - __builtin_clzll(high);
    return low ? 64 - __builtin_clzll(low) : 0;
}

// Keeps, in the last bit, whether anything was shifted out.
static uint128 shift_sticky(uint128 value, int count)
{
    if (count <= 0)
        return value << -count;
    if (count >= 128)
        return value != 0;
    return value >> count | (value << (128 - count) != 0);
}

// The number's magnitude in units of 2^exponent, rounded.
static uint128 round_at(struct unpacked number, int exponent, enum rounding rounding, bool *inexact)
{
    enum { HALF = 2 };
    uint128 extended = shift_sticky(number.significand, exponent - number.exponent - 2);
    unsigned rest = (unsigned)extended & 3;
    uint128 whole = extended >> 2;
    *inexact = rest != 0;
    switch (rounding) {
    case ROUND_NEAREST: return whole + (rest > HALF || (rest == HALF && (whole & 1)));
    case ROUND_NEAREST_AWAY: return whole + (rest >= HALF);
    case ROUND_DOWN: return whole + (rest && number.negative);
    case ROUND_UP: return whole + (rest && !number.negative);
    default: return whole;
    }
}

static uint64_t sign_of(enum type type, bool negative)
{
    return negative ? format_sign(type) : 0;
}

static bool is_negative(enum type type, uint64_t bits)
{
    return (bits & format_sign(type)) != 0;
}

static uint64_t infinity_of(enum type type, bool negative)
{
    return sign_of(type, negative) | format_beyond(type);
}

uint64_t soft_nan(enum type type)
{
    return format_beyond(type) | format_quiet_bit(type);
}

struct unpacked soft_unpack(enum type type, uint64_t finite)
{
    int fraction_bits = type_facts[type].fraction_bits + (int)format_padding(type);
    int field = (int)(format_magnitude(type, finite) >> fraction_bits);
    uint64_t fraction = finite & (format_unit(type) - 1);
    return (struct unpacked){is_negative(type, finite), (field ? field : 1) - format_bias(type) - fraction_bits,
                             field ? fraction | format_unit(type) : fraction};
}

uint64_t soft_round(struct soft *soft, struct unpacked number)
{
    enum type type = soft->type;
    uint64_t sign = sign_of(type, number.negative);
    if (!number.significand)
        return sign;
    int fraction_bits = type_facts[type].fraction_bits, lowest = 1 - format_bias(type);
    int leading = number.exponent + width_of(number.significand) - 1;
    bool inexact;
    if (leading < lowest) {
        uint128 unlimited = round_at(number, leading - fraction_bits, soft->rounding, &inexact);
        if (leading + (int)(unlimited >> (fraction_bits + 1)) < lowest)
            soft->exceptions |= EXCEPTION_TINY;
        leading = lowest;
    }
    // The significand's leading bit, and any carry out of it, add themselves to the exponent field.
    uint128 magnitude = ((uint128)(leading - lowest) << fraction_bits) +
                        round_at(number, leading - fraction_bits, soft->rounding, &inexact);
    magnitude <<= format_padding(type);
    if (inexact)
        soft->exceptions |= EXCEPTION_INEXACT;
    if (magnitude < format_beyond(type))
        return sign | (uint64_t)magnitude;
    soft->exceptions |= EXCEPTION_OVERFLOW | EXCEPTION_INEXACT;
    bool inward = soft->rounding == ROUND_ZERO || soft->rounding == (number.negative ? ROUND_UP : ROUND_DOWN);
    return inward ? number_largest(type, number.negative) : infinity_of(type, number.negative);
}

static struct unpacked normalise(struct unpacked number, int width)
{
    int shift = width - width_of(number.significand);
    return (struct unpacked){number.negative, number.exponent - shift, number.significand << shift};
}

// Significands have at most 106 bits, so bits are lost only when the terms are too far apart to cancel.
static uint64_t round_sum(struct soft *soft, struct unpacked a, struct unpacked b)
{
    if (!a.significand != !b.significand)
        return soft_round(soft, a.significand ? a : b);
    a = normalise(a, 126);
    b = normalise(b, 126);
    bool swap = b.exponent > a.exponent || (b.exponent == a.exponent && b.significand > a.significand);
    struct unpacked sum = swap ? b : a, smaller = swap ? a : b;
    uint128 aligned = shift_sticky(smaller.significand, sum.exponent - smaller.exponent);
    sum.significand = a.negative == b.negative ? sum.significand + aligned : sum.significand - aligned;
    if (!sum.significand && a.negative != b.negative)
        sum.negative = soft->rounding == ROUND_DOWN;
    return soft_round(soft, sum);
}

static struct unpacked exact_product(enum type type, uint64_t a, uint64_t b)
{
    struct unpacked x = soft_unpack(type, a), y = soft_unpack(type, b);
    return (struct unpacked){x.negative != y.negative, x.exponent + y.exponent, x.significand * y.significand};
}

uint64_t soft_add(struct soft *soft, uint64_t a, uint64_t b)
{
    enum type type = soft->type;
    if (format_is_finite(type, a) && format_is_finite(type, b))
        return round_sum(soft, soft_unpack(type, a), soft_unpack(type, b));
    if (format_is_nan(type, a) || format_is_nan(type, b) || type_truncate(type, a ^ b) == format_sign(type))
        return soft_nan(type);
    return type_truncate(type, format_is_finite(type, a) ? b : a);
}

uint64_t soft_multiply(struct soft *soft, uint64_t a, uint64_t b)
{
    enum type type = soft->type;
    if (format_is_finite(type, a) && format_is_finite(type, b))
        return soft_round(soft, exact_product(type, a, b));
    if (format_is_nan(type, a) || format_is_nan(type, b) || format_is_zero(type, a) || format_is_zero(type, b))
        return soft_nan(type);
    return infinity_of(type, is_negative(type, a ^ b));
}

uint64_t soft_multiply_add(struct soft *soft, uint64_t a, uint64_t b, uint64_t c)
{
    enum type type = soft->type;
    if (!format_is_finite(type, a) || !format_is_finite(type, b))
        return soft_add(soft, soft_multiply(soft, a, b), c);
    if (!format_is_finite(type, c))
        return soft_add(soft, 0, c);
    return round_sum(soft, exact_product(type, a, b), soft_unpack(type, c));
}

uint64_t soft_divide(struct soft *soft, uint64_t a, uint64_t b)
{
    enum type type = soft->type;
    bool negative = is_negative(type, a ^ b);
    if (format_is_nan(type, a) || format_is_nan(type, b))
        return soft_nan(type);
    if (format_is_infinite(type, a))
        return format_is_infinite(type, b) ? soft_nan(type) : infinity_of(type, negative);
    if (format_is_zero(type, a))
        return format_is_zero(type, b) ? soft_nan(type) : sign_of(type, negative);
    if (format_is_infinite(type, b))
        return sign_of(type, negative);
    if (format_is_zero(type, b)) {
        soft->exceptions |= EXCEPTION_POLE;
        return infinity_of(type, negative);
    }
    struct unpacked x = normalise(soft_unpack(type, a), 126), y = normalise(soft_unpack(type, b), 64);
    // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): b is not zero
    uint128 quotient = x.significand / y.significand;
    quotient |= quotient * y.significand != x.significand;
    return soft_round(soft, (struct unpacked){negative, x.exponent - y.exponent, quotient});
}

uint64_t soft_square_root(struct soft *soft, uint64_t a)
{
    enum type type = soft->type;
    if (format_is_zero(type, a) || type_truncate(type, a) == infinity_of(type, false))
        return type_truncate(type, a);
    if (format_is_nan(type, a) || is_negative(type, a))
        return soft_nan(type);
    struct unpacked x = normalise(soft_unpack(type, a), 120);
    if (x.exponent & 1)
        x = normalise(x, 121);
    // The host's root is only a first guess. One step of Newton's method brings it to just above the whole root.
    uint128 root = (uint64_t)sqrt((double)x.significand);
    int64_t step = (int64_t)((double)(int128)(x.significand - root * root) / (2 * (double)(uint64_t)root));
    root = (uint64_t)((int64_t)root + step + 1);
    while (root * root > x.significand)
        root--;
    return soft_round(soft, (struct unpacked){false, x.exponent / 2, root | (root * root != x.significand)});
}

uint64_t soft_convert(struct soft *soft, enum type from, uint64_t a)
{
    if (!type_is_float(from)) {
        uint64_t whole = type_extend(from, a);
        bool negative = type_facts[from].is_signed && (int64_t)whole < 0;
        return soft_round(soft, (struct unpacked){negative, 0, negative ? 0 - whole : whole});
    }
    if (format_is_finite(from, a))
        return soft_round(soft, soft_unpack(from, a));
    return format_is_nan(from, a) ? soft_nan(soft->type) : infinity_of(soft->type, is_negative(from, a));
}

uint64_t soft_round_to_integral(struct soft *soft, uint64_t a)
{
    if (!format_is_finite(soft->type, a))
        return soft_convert(soft, soft->type, a);
    struct unpacked number = soft_unpack(soft->type, a);
    bool inexact;
    if (number.exponent < 0)
        number = (struct unpacked){number.negative, 0, round_at(number, 0, soft->rounding, &inexact)};
    return soft_round(soft, number);
}

int128 soft_to_integer(enum type from, enum rounding rounding, uint64_t a)
{
    enum { LIMIT = 100 };
    struct unpacked number = soft_unpack(from, a);
    bool inexact, huge = !format_is_finite(from, a) || number.exponent + width_of(number.significand) > LIMIT;
    int128 magnitude = huge ? (int128)1 << LIMIT : (int128)round_at(number, 0, rounding, &inexact);
    return number.negative ? -magnitude : magnitude;
}
