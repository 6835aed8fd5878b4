#include "blame/digits/precise.h"

#include "ieee/format.h"

#include <string.h>

// An approximate instruction or a math function may be off by some roundings. More is not rounding.
enum { ROUNDINGS_OF_A_FUNCTION = 16 };
static const double LINEAR_UP_TO = 0.1; // the relative error up to which slopes tell what becomes of it
// Drifts are doubles. What a subtraction leaves of them below this share is their own rounding error.
static const double DRIFT_NOISE = 0x1p-46;

// The moves are a function of the magnitude, so equal inputs stay equal, and a difference of such stays 0.
static int16_t move_of(double value, unsigned index)
{
    uint64_t bits = double_bits(fabs(value));
    for (unsigned round = 0; round < 2; round++)
        bits = (bits ^ bits >> 32) * UINT64_C(0xd6e8feb86659fd93);
    return (int16_t)((bits ^ bits >> 32) >> 16 * index);
}

struct precise precise_input(enum type type, double value, enum type given_as)
{
    struct precise input = {
        wide_from(value),     value,     .origin = NO_SITE, .made_at = NO_SITE,
        .magnifier = NO_SITE, .gain = 1, .type = type,      .narrowest = given_as ? given_as : TYPE_F64};
    for (unsigned i = 0; i < INPUT_DRIFTS && given_as; i++)
        input.drifts[i] = move_of(value, i) * (value * rounding_of(given_as) / -INT16_MIN);
    return input;
}

// Every thread has the same constant, so a small move would not be made up for by chance. It is half a rounding or
// more.
struct precise precise_constant(enum type type, double value)
{
    struct precise constant = precise_input(type, value, TYPE_NONE);
    constant.narrowest = type;
    for (unsigned i = INPUT_DRIFTS; i < DRIFTS; i++) {
        double share = (double)move_of(value, i - INPUT_DRIFTS) / -INT16_MIN;
        constant.drifts[i] = (share + copysign(1, share)) / 2 * value * rounding_of(type);
    }
    return constant;
}

static void multiply_doubles(struct precise *value, double factor)
{
    value->computed *= factor;
    value->doubt *= fabs(factor);
    for (unsigned i = 0; i < VARIANT_COUNT; i++)
        value->errors[i] *= factor;
    for (unsigned i = 0; i < DRIFTS; i++)
        value->drifts[i] *= factor;
}

void precise_negate(struct precise *value)
{
    value->exact = wide_negate(value->exact);
    multiply_doubles(value, -1);
}

void precise_scale(struct precise *value, int exponent)
{
    value->exact = wide_scale(value->exact, exponent);
    multiply_doubles(value, ldexp(1, exponent));
}

static double largest_drift(const struct precise *value, unsigned first, unsigned end)
{
    double largest = 0;
    for (unsigned i = first; i < end; i++)
        largest = isnan(value->drifts[i]) ? INFINITY : MAX(largest, fabs(value->drifts[i]));
    return largest;
}

double precise_drift(const struct precise *value)
{
    return largest_drift(value, 0, INPUT_DRIFTS);
}

double precise_drift_by_constants(const struct precise *value)
{
    return largest_drift(value, INPUT_DRIFTS, DRIFTS);
}

// Whole quarters of a bit are as fine as anybody reads it, and need no logarithm of the host's.
double precise_digits(const struct precise *value, double error)
{
    const double digits_in_a_bit = 0.30102999566398120, most = type_facts[value->type].fraction_bits + 1;
    double ratio = fabs(precise_true(value) / error), square = ratio * ratio;
    if (error == 0 || ratio >= 1 / rounding_of(value->type))
        return most * digits_in_a_bit;
    return ratio > 1 ? ilogb(square * square) / 4.0 * digits_in_a_bit : 0;
}

// The error of a result that has this one before it is rounded.
static double after_rounding(const struct precise *result, enum type type, double error)
{
    double high = precise_true(result), low = result->exact.exponent ? 0 : result->exact.low;
    double value = high + (low + error);
    value = type == TYPE_F64 ? value : type == TYPE_F32 ? (float)value : number_value(type, number_from(type, value));
    return value - high - low;
}

static void add_operand(struct precise *result, const struct precise *operand, double slope)
{
    for (unsigned i = 0; i < VARIANT_COUNT; i++)
        result->errors[i] += operand->errors[i] == 0 ? 0 : slope * operand->errors[i];
    for (unsigned i = 0; i < DRIFTS; i++)
        result->drifts[i] += operand->drifts[i] == 0 ? 0 : slope * operand->drifts[i];
    result->doubt += operand->doubt == 0 ? 0 : fabs(slope) * operand->doubt;
    if (type_facts[operand->narrowest].fraction_bits < type_facts[result->narrowest].fraction_bits)
        result->narrowest = operand->narrowest;
    result->launches = MAX(result->launches, operand->launches);
}

static void drop_noise(struct precise *result, const struct precise_step *operation)
{
    for (unsigned i = 0; i < DRIFTS; i++)
        if (fabs(result->drifts[i]) < DRIFT_NOISE * fabs(operation->slopes[0] * operation->operands->drifts[i]))
            result->drifts[i] = 0;
}

static void round_variants(struct precise *result, const struct precise_step *operation, bool any_repaired)
{
    double *errors = result->errors;
    enum type at_least_float = operation->type == TYPE_F64 ? TYPE_F64 : TYPE_F32;
    errors[VARIANT_FLOAT] = after_rounding(result, at_least_float, errors[VARIANT_FLOAT]);
    errors[VARIANT_DOUBLE] = after_rounding(result, TYPE_F64, errors[VARIANT_DOUBLE]);
    // A conversion is repaired by leaving it out, and any other site by giving it its true result.
    if (!operation->repaired && !any_repaired)
        errors[VARIANT_REPAIRED] = precise_error(result);
    else if (!operation->repaired || !operation->converts)
        errors[VARIANT_REPAIRED] =
            after_rounding(result, operation->type, operation->repaired ? 0 : errors[VARIANT_REPAIRED]);
}

static struct magnification magnification_of(const struct precise_step *operation)
{
    struct magnification how = {operation->subtracts, .meets_square = operation->squares};
    for (unsigned i = 0; i < operation->count; i++) {
        const struct precise *term = &operation->operands[i];
        how.meets_input |= !operation->depths[i] && !term->source && largest_drift(term, 0, DRIFTS) > 0;
        how.meets_square |= term->is_square;
        how.of_inputs |= precise_drift(term) > 0;
        how.depth = MAX(how.depth, term->depth);
    }
    return how;
}

static void inherit(struct precise *result, const struct precise_step *operation, unsigned index)
{
    const struct precise *from = &operation->operands[index];
    result->source = from->source;
    result->earlier = from->earlier;
    result->origin = from->origin;
    result->rounded_to = from->rounded_to;
    double gain = MIN(fabs(operation->slopes[index] * precise_true(from) / precise_true(result)), MOST_GAIN);
    // The sine of a large angle magnifies too, but no input could tell the digits that it takes.
    if (gain > from->gain || (gain >= LEAST_GAIN && operation->subtracts && !from->how.subtracts)) {
        result->gain = (float)gain;
        result->magnifier = operation->site;
        result->how = magnification_of(operation);
    } else if (from->gain * MIN(gain, 1) > 1) {
        result->gain = (float)(from->gain * MIN(gain, 1));
        result->magnifier = from->magnifier;
        result->how = from->how;
        // One step may lie between, as in a relative error.
        result->how.compares |= (operation->drops_sign || (operation->squares && index < 2)) &&
                                from->how.steps_since <= 1 && !from->how.meets_square;
        result->how.steps_since = (uint8_t)MIN(from->how.steps_since + 1, UINT8_MAX);
    }
}

static enum source own_source(const struct precise_step *operation)
{
    if (!operation->converts)
        return SOURCE_ROUNDING;
    double before = operation->operands->computed, after = operation->computed;
    return after == 0 || is_saturated(operation->type, before, after) ? SOURCE_CLIPPING : SOURCE_CONVERSION;
}

// Puts the error down to the operand that brings most of it, or else to the operation's own rounding.
static void trace_error(struct precise *result, const struct precise_step *operation)
{
    double error = fabs(precise_error(result)), most = 0, all = 0, rest = precise_error(result);
    unsigned worst = 0;
    bool linear = true;
    for (unsigned i = 0; i < operation->count; i++) {
        const struct precise *operand = &operation->operands[i];
        double own = fabs(precise_error(operand)), brought = own == 0 ? 0 : own * fabs(operation->slopes[i]);
        linear &= own <= LINEAR_UP_TO * fabs(precise_true(operand));
        all += brought;
        rest -= own == 0 ? 0 : precise_error(operand) * operation->slopes[i];
        worst = brought > most ? i : worst;
        most = MAX(most, brought);
    }
    double own = operation->converts ? fabs(operation->computed - operation->operands->computed)
                                     : rounding_of(operation->type) * fabs(operation->computed);
    own = isfinite(own) ? own : 0;
    if (error == 0 || (linear && error > ROUNDINGS_OF_A_FUNCTION * (all + own)))
        return;
    // The step may have been exact.
    double made = fmin(own, fabs(rest));
    if (fabs(precise_true(result)) <= result->doubt) {
        result->source = SOURCE_EXTRACTED;
    } else if (most > made && error > made) {
        inherit(result, operation, worst);
    } else if (error <= ROUNDINGS_OF_A_FUNCTION * own) {
        result->source = own_source(operation);
        result->origin = operation->site;
        result->rounded_to = operation->type;
    }
}

struct precise precise_result(const struct precise_step *operation)
{
    struct precise result = {
        operation->value, operation->computed,     .origin = NO_SITE,           .magnifier = NO_SITE,
        .gain = 1,        .type = operation->type, .narrowest = operation->type};
    bool any_repaired = false;
    result.doubt = operation->doubt;
    result.made_at = operation->site;
    result.is_square = operation->count == 1 ? operation->operands->is_square && !operation->depths[0]
                                             : operation->squares && operation->count == 2;
    for (unsigned i = 0; i < operation->count; i++) {
        const struct precise *operand = &operation->operands[i];
        add_operand(&result, operand, operation->slopes[i]);
        any_repaired |= operand->errors[VARIANT_REPAIRED] != precise_error(operand);
        result.depth = (uint8_t)MAX(result.depth, MIN(operand->depth + operation->depths[i], UINT8_MAX));
    }
    if (operation->drifts)
        memcpy(result.drifts, operation->drifts, sizeof result.drifts);
    else if (operation->subtracts)
        drop_noise(&result, operation);
    round_variants(&result, operation, any_repaired);
    trace_error(&result, operation);
    return result;
}
