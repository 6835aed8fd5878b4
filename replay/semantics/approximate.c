// Approximate instructions: the code that the assembler puts around the special function unit (ieee/approximate.h).
// Each .ftz form is the plain one between flushes, which the caller makes.
#include "ieee/approximate.h"
#include "replay/semantics/lane.h"

#include <float.h>
#include <math.h>

// The absolute error at which a sine or a cosine has left its accurate range. Angles up to 4096 stay below it.
static const double ANGLE_TOLERANCE = 1e-3;
static const float LARGEST_DIVISOR = 0x1p126F;

static double true_result(enum approximation function, double a)
{
    switch (function) {
    case APPROXIMATE_RECIPROCAL: return 1 / a;
    case APPROXIMATE_SQUARE_ROOT: return sqrt(a);
    case APPROXIMATE_RECIPROCAL_ROOT: return 1 / sqrt(a);
    case APPROXIMATE_EXP2: return exp2(a);
    case APPROXIMATE_LOG2: return log2(a);
    case APPROXIMATE_SINE: return sin(a);
    case APPROXIMATE_COSINE: return cos(a);
    default: return tanh(a);
    }
}

// The unit's answer, or the assembler's where that worked it out from a constant.
static float unit(const struct lane *lane, float a)
{
    enum approximation function = op_facts[lane->instruction->op].unit;
    if (lane->instruction->mode != APPROXIMATION_FOLDED)
        return float_from_bits(approximate(function, float_bits(a)));
    float result = (float)true_result(function, a);
    return fabsf(result) < FLT_MIN ? copysignf(0, result) : result;
}

// a / b + c, as a product with the reciprocal. Without an addend, c is -0.
static uint64_t quotient(struct lane *lane, struct soft *soft, float a, float b, float c)
{
    bool large = fabsf(b) > LARGEST_DIVISOR, bare = lane->instruction->mode == APPROXIMATION_BARE;
    if (bare && fabsf(b) < FLT_MIN && b != 0 && !lane_means(lane, MEANING_SUBNORMALS))
        b *= 0;
    float scale = fabsf(b) < FLT_MIN ? 0x1p24F : large && lane_has(lane, FLAG_FULL_RANGE) ? 0.25F : 1;
    float reciprocal = unit(lane, b * scale), rounded = a / b;
    bool whole = rounded != 0 && fabsf(rounded) <= 0x1p24F && rounded == (float)(int32_t)rounded;
    if ((large && scale == 1 && lane_means(lane, MEANING_ACCURATE)) ||
        (whole && (double)rounded * b == a && lane_means(lane, MEANING_EXACT_INTEGER)))
        return soft_add(soft, float_bits(rounded), float_bits(c));
    if (fabs((double)a * scale) < FLT_MIN && a != 0 && lane_has(lane, FLAG_FLUSH) &&
        !lane_means(lane, MEANING_SUBNORMALS))
        a *= 0;
    float result = fmaf(a * scale, reciprocal, c);
    if (fabsf(result) > FLT_MIN)
        return float_bits(result);
    return soft_multiply_add(soft, float_bits(a * scale), float_bits(reciprocal), float_bits(c));
}

static float square_root(struct lane *lane, float a)
{
    float rounded = sqrtf(a);
    bool whole = rounded >= 1 && rounded <= 0x1p24F && rounded == (float)(int32_t)rounded;
    if (whole && (double)rounded * rounded == a && lane_means(lane, MEANING_EXACT_INTEGER))
        return rounded;
    return fabsf(a) < FLT_MIN ? unit(lane, a * 0x1p24F) * 0x1p-12F : unit(lane, a);
}

static float logarithm(struct lane *lane, float a)
{
    int exponent;
    if (frexpf(a, &exponent) == 0.5F && lane_means(lane, MEANING_EXACT_INTEGER))
        return (float)(exponent - 1);
    return fabsf(a) < FLT_MIN ? unit(lane, a * 0x1p24F) - 24 : unit(lane, a);
}

static float circular(struct lane *lane, float a)
{
    if (lane->instruction->mode == APPROXIMATION_BARE)
        return float_from_bits(approximate_turns(op_facts[lane->instruction->op].unit, float_bits(a)));
    float result = unit(lane, a);
    if (fabsf(a) <= 4096)
        return result;
    double truth = true_result(op_facts[lane->instruction->op].unit, a);
    return fabs(result - truth) > ANGLE_TOLERANCE && lane_means(lane, MEANING_ACCURATE) ? (float)truth : result;
}

// The reciprocal, the reciprocal root and the power of two are exact wherever the true result is whole.
static float of_float(struct lane *lane, float a)
{
    switch (lane->instruction->op) {
    case OP_RECIPROCAL: {
        float scale = fabsf(a) < FLT_MIN ? 0x1p24F : fabsf(a) > LARGEST_DIVISOR ? 0.25F : 1;
        return unit(lane, a * scale) * scale;
    }
    case OP_RECIPROCAL_ROOT: return fabsf(a) < FLT_MIN ? unit(lane, a * 0x1p24F) * 0x1p12F : unit(lane, a);
    case OP_EXP2: return a < FLT_MIN_EXP - 1 ? unit(lane, a / 2) * unit(lane, a / 2) : unit(lane, a);
    case OP_SQUARE_ROOT: return square_root(lane, a);
    case OP_LOG2: return logarithm(lane, a);
    case OP_TANH: return unit(lane, a);
    default: return circular(lane, a);
    }
}

static uint64_t of_high_word(enum approximation function, uint64_t a)
{
    return (uint64_t)approximate_high_word(function, (uint32_t)(a >> 32)) << 32;
}

// rsqrt.approx.f64: the unit's guess, and one step of third order.
static double refined_reciprocal_root(double a)
{
    if (!(a > 0) || isinf(a))
        return 1 / sqrt(a);
    double scale = a < DBL_MIN ? 0x1p27 : 1;
    a *= scale * scale;
    double guess = double_from_bits(of_high_word(APPROXIMATE_RECIPROCAL_ROOT, double_bits(a)));
    double error = fma(a, -(guess * guess), 1);
    return fma(fma(error, 0.375, 0.5), guess * error, guess) * scale;
}

// The types in which the unit does it all, flushes included.
static uint64_t of_other_type(struct lane *lane, uint64_t a)
{
    enum type type = lane->instruction->type;
    enum approximation function = op_facts[lane->instruction->op].unit;
    uint64_t result = type == TYPE_F64 ? of_high_word(function, a) : approximate_half(function, type, (uint32_t)a);
    bool flushed = format_is_zero(type, result) || format_is_subnormal(type, a);
    if (flushed && lane_has(lane, FLAG_FLUSH) && !format_is_nan(type, a) && lane_means(lane, MEANING_SUBNORMALS))
        return number_from(type, true_result(function, number_value(type, a)));
    return result;
}

uint64_t evaluate_approximate(struct lane *lane, struct soft *soft, const uint64_t *operands)
{
    enum op op = lane->instruction->op;
    if (soft->type == TYPE_F64 && !lane_has(lane, FLAG_FLUSH))
        return double_bits(refined_reciprocal_root(double_from_bits(operands[0])));
    if (soft->type != TYPE_F32)
        return of_other_type(lane, operands[0]);
    float a = float_from_bits(operands[0]), b = float_from_bits(operands[1]);
    if (op_has(op, HAS_DIVISOR))
        return quotient(lane, soft, a, b, op == OP_DIVIDE ? -0.0F : float_from_bits(operands[2]));
    return float_bits(of_float(lane, a));
}
