// A tensor core's dot products, a vector of them at a time. ieee/tensor.c is the definition.
#pragma once
#include "ieee/format.h"
#include "ieee/tensor.h"
#include "replay/simd/vector.h"

enum { FLOAT_FRACTION = 23, FLOAT_BIAS = 127 };
// Exponents that no number has. A zero's term never decides the alignment, and a NaN or infinity's always does.
enum { OF_ZERO = -1000, OF_SPECIAL = 4000, SPECIAL_FROM = 1000 };

// significand * 2^exponent. Of an integer, only its bits, in `exponent`.
struct factor {
    floats significand;
    integers exponent;
};

INLINE integers most_of(integers a, integers b)
{
    for (unsigned i = 0; i < WIDTH; i++)
        a[i] = MAX(a[i], b[i]);
    return a;
}

INLINE floats power_of_two(integers exponent)
{
    return (floats)((words)(exponent + FLOAT_BIAS) << FLOAT_FRACTION);
}

// What unpacking needs to know of a type.
struct encoding {
    unsigned sign_shift, padding, fraction_bits;
    uint32_t magnitude_mask, beyond;
    int bias;
    float last_bit;
};

static inline struct encoding encoding_of(enum type type)
{
    unsigned fraction_bits = type_facts[type].fraction_bits;
    return (struct encoding){32 - type_bits(type),
                             format_padding(type) % 32,
                             fraction_bits,
                             (uint32_t)format_sign(type) - 1,
                             (uint32_t)format_beyond(type),
                             format_bias(type),
                             1.0F / (float)(1U << fraction_bits)};
}

INLINE struct factor unpack(const struct encoding *encoding, words bits)
{
    if (!encoding->fraction_bits)
        return (struct factor){.exponent = (integers)bits};
    integers magnitude = (integers)((bits & encoding->magnitude_mask) >> encoding->padding);
    integers field = most_of(magnitude >> encoding->fraction_bits, (integers)broadcast(1));
    floats significand =
        __builtin_convertvector(magnitude - ((field - 1) << encoding->fraction_bits), floats) * encoding->last_bit;
    words exponent = choose(magnitude == 0, broadcast((uint32_t)OF_ZERO), (words)(field - encoding->bias));
    exponent = choose(magnitude >= (int32_t)(encoding->beyond >> encoding->padding), broadcast(OF_SPECIAL), exponent);
    return (struct factor){(floats)((words)significand | (bits << encoding->sign_shift & 1U << 31)),
                           (integers)exponent};
}

// The term in units of 2^unit, cut toward zero. Its significand is below 4, so nothing is left of one far below.
INLINE integers cut(floats significand, integers exponent, integers unit)
{
    return __builtin_convertvector(
        significand * power_of_two(most_of(exponent - unit, (integers)broadcast((uint32_t)-3))), integers);
}

// From a float that was cut toward zero, and whether that lost anything.
INLINE words nearest_half(words bits, integers inexact)
{
    enum { LOST = FLOAT_FRACTION - 10 };
    return (bits + (1U << (LOST - 1)) - 1 + ((bits >> LOST | (words)inexact) & 1)) >> LOST;
}

struct rule {
    struct encoding factors[2], sums;
    int kept, lowest;
    unsigned block_terms;
    bool halves;
};

static inline struct rule rule_of(const struct tensor_unit *unit, enum type a, enum type b, enum type sums)
{
    return (struct rule){{encoding_of(a), encoding_of(b)},   encoding_of(sums),           tensor_kept_bits(unit, a),
                         tensor_lowest_exponent(unit, sums), tensor_block_terms(unit, a), sums == TYPE_F16};
}

// `*left` becomes the lanes that are left to the definition: those whose sum is no normal number and no zero.
INLINE words float_sums(const struct rule *rule, const struct factor *a, const struct factor *b, unsigned terms,
                        words addend, lane_mask *left)
{
    struct factor c = unpack(&rule->sums, addend);
    integers top = most_of(c.exponent, (integers)broadcast((uint32_t)rule->lowest)), products = {0};
#pragma GCC unroll 16
    for (unsigned i = 0; i < terms; i++)
        top = most_of(top, a[i].exponent + b[i].exponent);
    integers unit = top - rule->kept;
#pragma GCC unroll 16
    for (unsigned i = 0; i < terms; i++)
        products += cut(a[i].significand * b[i].significand, a[i].exponent + b[i].exponent, unit);
    words last = (words)cut(c.significand, c.exponent, unit), sum = (words)products + last;
    words sign = (words)((integers)sum >> 31), magnitude = (sum ^ sign) - sign;
    words wrapped = (((words)products ^ sum) & (last ^ sum)) | magnitude;
    // With the first bit that does not fit cleared, the conversion rounds toward zero.
    floats rough =
        __builtin_convertvector((integers)(magnitude & INT32_MAX & ~(magnitude >> (FLOAT_FRACTION + 1))), floats);
    words bits = (words)rough;
    if (rule->halves)
        bits = nearest_half(bits, __builtin_convertvector(rough, integers) != (integers)magnitude);
    else
        bits &= UINT32_MAX << MAX(FLOAT_FRACTION - rule->kept, 0);
    integers shift = unit + rule->sums.bias - FLOAT_BIAS, field = (integers)(bits >> rule->sums.fraction_bits) + shift;
    integers unusual = ((field < 1) | (field > 2 * rule->sums.bias)) & (sum != 0);
    *left = mask_unequal((words)(unusual | (top > SPECIAL_FROM) | ((integers)wrapped < 0)), broadcast(0));
    return choose(sum == 0, sum,
                  (bits + ((words)shift << rule->sums.fraction_bits)) | (sign & (rule->sums.magnitude_mask + 1)));
}

// The same for floats whose terms keep more bits than a word has. The terms are multiplied out, and below 2^16.
INLINE words long_sums(const struct rule *rule, const struct factor *terms, unsigned count, lane_mask *left)
{
    enum { DROPPED = 52 - FLOAT_FRACTION, FAR_BELOW = -16 };
    integers top = (integers)broadcast((uint32_t)rule->lowest), special = {0};
    for (unsigned i = 0; i < count; i++) {
        top = most_of(top, (integers)choose(terms[i].significand == 0, (words)top, (words)terms[i].exponent));
        special |= terms[i].exponent > SPECIAL_FROM;
    }
    integers unit = top - rule->kept;
    int64_t sums[WIDTH] = {0};
    for (unsigned i = 0; i < count; i++) {
        integers shift = most_of(terms[i].exponent - unit, (integers)broadcast((uint32_t)FAR_BELOW));
        floats scaled = terms[i].significand * power_of_two(shift & (terms[i].significand != 0));
        for (unsigned lane = 0; lane < WIDTH; lane++)
            sums[lane] += (int64_t)scaled[lane];
    }
    floats rough;
    for (unsigned lane = 0; lane < WIDTH; lane++)
        rough[lane] = (float)double_from_bits(double_bits((double)sums[lane]) >> DROPPED << DROPPED);
    integers field = (integers)((words)rough << 1 >> (FLOAT_FRACTION + 1)) + unit;
    *left = mask_unequal((words)(special | (((field < 1) | (field > 2 * FLOAT_BIAS)) & (rough != 0))), broadcast(0));
    return choose(rough == 0, broadcast(0), (words)rough + ((words)unit << FLOAT_FRACTION));
}
