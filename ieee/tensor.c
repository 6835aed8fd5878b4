#include "ieee/tensor.h"

#include "ieee/soft.h"

#include <math.h>

enum { DOUBLE_BIAS = 1023, DOUBLE_FRACTION_BITS = 52 };

const struct tensor_unit tensor_ampere = {128, 24, 13, -132, -20};
const struct tensor_unit tensor_hopper = {256, 25, 13, -133, -21};
const struct tensor_unit tensor_blackwell = {256, 25, 25, -133, -21};
const struct tensor_unit tensor_of_fp4 = {256, 35, 35, -133, -21};

static double power_of_two(int exponent)
{
    return double_from_bits((uint64_t)(exponent + DOUBLE_BIAS) << DOUBLE_FRACTION_BITS);
}

struct tensor_factor tensor_unpack(enum type type, uint64_t bits)
{
    unsigned fraction_bits = type_facts[type].fraction_bits;
    uint64_t magnitude = format_magnitude(type, bits) >> format_padding(type), unit = UINT64_C(1) << fraction_bits;
    int field = (int)(magnitude >> fraction_bits), exponent = (field ? field : 1) - format_bias(type);
    double value = (double)(magnitude % unit + (field ? unit : 0)) * power_of_two(exponent - (int)fraction_bits);
    if (!format_is_finite(type, bits))
        value = magnitude % unit ? NAN : INFINITY;
    return (struct tensor_factor){bits & format_sign(type) ? -value : value, exponent};
}

uint64_t tensor_factor_as(enum type sums, struct tensor_factor factor)
{
    return sums == TYPE_F32 ? float_bits((float)factor.value) : number_from(sums, factor.value);
}

unsigned tensor_decisive_term(const struct tensor_factor *a, const struct tensor_factor *b, unsigned count)
{
    unsigned best = 0;
    for (unsigned i = 0; i < count; i++) {
        double product = a[i].value * b[i].value, rival = a[best].value * b[best].value;
        if (isnan(a[i].value) || isnan(b[i].value))
            return i;
        best = isnan(product) || fabs(product) > fabs(rival) ? i : best;
    }
    return best;
}

static uint64_t add_block(const struct tensor_unit *unit, enum type factors, const struct tensor_factor *a,
                          const struct tensor_factor *b, unsigned count, struct value c)
{
    struct tensor_factor addend = tensor_unpack(c.type, c.bits);
    double rough = addend.value;
    int kept = tensor_kept_bits(unit, factors);
    int top = addend.value != 0 ? addend.exponent : tensor_lowest_exponent(unit, c.type);
    for (unsigned i = 0; i < count; i++) {
        double product = a[i].value * b[i].value;
        rough += product;
        top = product != 0 && a[i].exponent + b[i].exponent > top ? a[i].exponent + b[i].exponent : top;
    }
    if (!isfinite(rough))
        return isnan(rough) ? format_sign(c.type) - 1 : number_infinity(c.type, rough < 0);
    double scale = power_of_two(kept - top);
    int64_t sum = (int64_t)(addend.value * scale);
    for (unsigned i = 0; i < count; i++)
        sum += (int64_t)(a[i].value * b[i].value * scale);
    struct soft soft = {c.type, c.type == TYPE_F32 ? ROUND_ZERO : ROUND_NEAREST, 0};
    uint64_t result =
        sum ? soft_round(&soft, (struct unpacked){sum < 0, top - kept, (uint128)(sum < 0 ? -sum : sum)}) : 0;
    if (soft.exceptions & EXCEPTION_OVERFLOW)
        return number_infinity(c.type, sum < 0);
    int lost = type_facts[c.type].fraction_bits - kept;
    result = lost > 0 ? result >> lost << lost : result;
    return format_is_zero(c.type, result) ? 0 : result;
}

uint64_t tensor_dot(const struct tensor_unit *unit, enum type factors, const struct tensor_factor *a,
                    const struct tensor_factor *b, unsigned count, struct value c)
{
    unsigned terms = tensor_block_terms(unit, factors);
    for (unsigned first = 0; first < count; first += terms)
        c.bits = add_block(unit, factors, a + first, b + first, count - first < terms ? count - first : terms, c);
    return c.bits;
}
