#include "ieee/wide.h"

#include "ieee/soft.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// A term this many powers of two below another leaves no trace in their sum.
enum { NEGLIGIBLE = 300, PLAIN_EXPONENT_MAX = 400 };

static bool is_regular(struct wide number)
{
    return isfinite(number.high) && number.high != 0;
}

int wide_exponent(struct wide number)
{
    return ilogb(number.high) + number.exponent;
}

static struct wide with_exponent(struct wide number, int exponent)
{
    int shift = number.exponent - exponent;
    return (struct wide){ldexp(number.high, shift), ldexp(number.low, shift), exponent};
}

struct wide wide_rescaled(struct wide number)
{
    if (!is_regular(number))
        return (struct wide){number.high, 0, 0};
    int exponent = wide_exponent(number);
    if (exponent >= WIDE_EXPONENT_MAX || exponent < -WIDE_EXPONENT_MAX)
        return (struct wide){copysign(exponent > 0 ? INFINITY : 0, number.high), 0, 0};
    return with_exponent(number, abs(exponent) < PLAIN_EXPONENT_MAX ? 0 : exponent);
}

struct wide wide_scale(struct wide number, int exponent)
{
    number.exponent += exponent;
    return wide_settled(number);
}

// For two numbers that have the same exponent, and are finite.
static struct wide add_aligned(struct wide a, struct wide b)
{
    struct wide highs = wide_exact_sum(a.high, b.high);
    if (a.low != 0 || b.low != 0) {
        struct wide lows = wide_exact_sum(a.low, b.low);
        highs = wide_exact_sum(highs.high, highs.low + lows.high);
        highs = wide_exact_sum(highs.high, highs.low + lows.low);
    }
    return wide_settled((struct wide){highs.high, highs.low, a.exponent});
}

struct wide wide_add(struct wide a, struct wide b)
{
    if (!isfinite(a.high + b.high))
        return (struct wide){a.high + b.high, 0, 0};
    if (a.exponent == b.exponent)
        return add_aligned(a, b);
    if (a.high == 0 || b.high == 0)
        return a.high == 0 ? b : a;
    int exponent = wide_exponent(a), lead = exponent - wide_exponent(b);
    if (abs(lead) > NEGLIGIBLE)
        return lead > 0 ? a : b;
    return add_aligned(with_exponent(a, exponent), with_exponent(b, exponent));
}

static struct wide joined(double high, double low, int exponent)
{
    struct wide sum = wide_exact_sum(high, low);
    return wide_settled((struct wide){sum.high, sum.low, exponent});
}

struct wide wide_multiply(struct wide a, struct wide b)
{
    double product = a.high * b.high;
    if (!is_regular(a) || !is_regular(b))
        return (struct wide){product, 0, 0};
    return joined(product, fma(a.high, b.high, -product) + (a.high * b.low + a.low * b.high), a.exponent + b.exponent);
}

struct wide wide_divide(struct wide a, struct wide b)
{
    double quotient = a.high / b.high;
    if (!is_regular(a) || !is_regular(b))
        return (struct wide){quotient, 0, 0};
    double rest = fma(-quotient, b.high, a.high) + (a.low - quotient * b.low);
    return joined(quotient, rest / b.high, a.exponent - b.exponent);
}

struct wide wide_square_root(struct wide number)
{
    if (!is_regular(number) || number.high < 0)
        return (struct wide){number.high < 0 ? NAN : number.high, 0, 0};
    number = with_exponent(number, number.exponent / 2 * 2);
    double root = sqrt(number.high);
    return joined(root, (fma(-root, root, number.high) + number.low) / (2 * root), number.exponent / 2);
}

struct wide wide_value(enum type type, uint64_t bits)
{
    if (type_is_float(type))
        return wide_from(number_value(type, bits));
    uint64_t whole = type_extend(type, bits), upper = whole & ~(uint64_t)UINT32_MAX;
    return wide_exact_sum(type_facts[type].is_signed ? (double)(int64_t)upper : (double)upper, (double)(whole - upper));
}

uint64_t wide_round(enum type type, struct wide number)
{
    enum { MORE_BITS = 60 };
    if (!is_regular(number))
        return number_from(type, number.high);
    struct unpacked whole = soft_unpack(TYPE_F64, double_bits(number.high));
    double low = ldexp(whole.negative ? -number.low : number.low, MORE_BITS - whole.exponent), below = floor(low);
    whole.significand = (uint128)((int128)(whole.significand << MORE_BITS) + (int64_t)below);
    whole.significand |= below != low;
    whole.exponent += number.exponent - MORE_BITS;
    return soft_round(&(struct soft){.type = type}, whole);
}

struct wide wide_power_of_ten(int exponent)
{
    struct wide power = wide_from(1), square = wide_from(10);
    for (int rest = abs(exponent); rest; rest /= 2, square = wide_multiply(square, square))
        power = rest % 2 ? wide_multiply(power, square) : power;
    return exponent < 0 ? wide_divide(wide_from(1), power) : power;
}

int wide_decimal_exponent(struct wide number)
{
    const double digits_in_a_bit = 0.30102999566398120;
    return (int)floor((wide_exponent(number) - 1) * digits_in_a_bit);
}

const char *wide_text(struct wide number, char text[VALUE_TEXT_SIZE])
{
    // Far enough from 1 for printf to write an exponent, which the shift is then added to.
    enum { PRINTED_EXPONENT = 50 };
    int shift = number.exponent ? wide_decimal_exponent(number) : 0;
    shift -= !shift ? 0 : shift > 0 ? PRINTED_EXPONENT : -PRINTED_EXPONENT;
    snprintf(text, VALUE_TEXT_SIZE, "%.9g", wide_divide(number, wide_power_of_ten(shift)).high);
    char *exponent = shift ? strchr(text, 'e') : NULL;
    if (exponent)
        snprintf(exponent, VALUE_TEXT_SIZE - (size_t)(exponent - text), "e%+ld",
                 strtol(exponent + 1, NULL, 10) + shift);
    return text;
}
