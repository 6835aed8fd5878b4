#include "replay/shadow/exact.h"

#include "replay/shadow/functions.h"

// Arithmetic errs only in the low parts of its numbers, so 1 + 1e-40 has no doubt to speak of.
static const double LOW_PARTS_DOUBT = 0x1p-48, SERIES_DOUBT = 0x1p-98, FUNCTION_DOUBT = 0x1p-72;
static const double NEAR_ONE = 0x1p-8, NEAR_ZERO = 0x1p-8;
// A function's slope is a difference quotient, over this share of the argument.
enum { STEP_BITS = 40 };

static const struct wide ONE = {1, 0, 0};

struct wide exact_value(const struct exact_function *function, const struct wide *arguments)
{
    return function->of_one ? function->of_one(arguments[0]) : function->of_two(arguments[0], arguments[1]);
}

static double slope_of(const struct exact_function *function, const struct wide *arguments, unsigned index,
                       struct wide value)
{
    if (function->slope)
        return function->slope(arguments[0]).high;
    struct wide moved[] = {arguments[0], arguments[function->of_two != NULL]};
    struct wide step = moved[index].high == 0 ? wide_from(-0x1p-200) : wide_scale(moved[index], -STEP_BITS);
    // Next to 1 the slope may have a pole, which a longer step would pass over.
    struct wide to_one = wide_subtract(ONE, wide_absolute(moved[index]));
    if (function->steep_at_one && function->of_one && to_one.high != 0 && fabs(to_one.high) < fabs(step.high))
        step = wide_copy_sign(to_one, to_one.high * moved[index].high);
    moved[index] = wide_subtract(moved[index], step);
    struct wide slope = wide_divide(wide_subtract(value, exact_value(function, moved)), step);
    // A power of a negative base has no neighbours.
    return isnan(slope.high) && index ? 0 : wide_double(&slope);
}

static double low_part(struct wide number)
{
    return fabs(number.exponent ? ldexp(number.low, number.exponent) : number.low);
}

static double doubt_of_call(const struct exact_function *function, struct wide argument, const struct exact *result)
{
    double value = wide_double(&result->value), x = wide_double(&argument);
    if (!function->is_series || fabs(x) > NEAR_ZERO)
        return FUNCTION_DOUBT * fabs(value);
    double rest = MIN(fabs(value - 1), fabs(value - x));
    return FUNCTION_DOUBT * rest + MIN(SERIES_DOUBT * fabs(value), LOW_PARTS_DOUBT * rest) +
           LOW_PARTS_DOUBT * (low_part(result->value) + fabs(result->slopes[0]) * low_part(argument));
}

bool exact_call(const struct exact_function *function, const struct wide *arguments, struct exact *result)
{
    *result = (struct exact){exact_value(function, arguments), .depths = {1, 1}};
    double value = wide_double(&result->value);
    result->subtracts = function->steep_at_one && fabs(fabs(wide_double(arguments)) - 1) < NEAR_ONE;
    result->squares = function->of_two == wide_pow && wide_double(&arguments[1]) == 2;
    for (unsigned i = 0; i < (function->of_one ? 1U : 2U) && isfinite(value); i++)
        result->slopes[i] =
            function->growth != 0 ? function->growth * value : slope_of(function, arguments, i, result->value);
    result->doubt = doubt_of_call(function, arguments[0], result);
    return isfinite(value);
}

static struct exact plain(struct wide value, double first, double second)
{
    return (struct exact){value, {first, second}, .doubt = 0};
}

static struct exact rounded(struct wide value, double first, double second, unsigned depth)
{
    return (struct exact){
        value, {first, second}, LOW_PARTS_DOUBT * low_part(value), .subtracts = !depth, {depth, depth}};
}

static struct exact plus(struct exact term, struct wide addend)
{
    term.value = wide_add(term.value, addend);
    term.doubt += LOW_PARTS_DOUBT * low_part(term.value);
    term.slopes[2] = 1;
    term.subtracts = true;
    return term;
}

// A power of two only scales.
static struct exact product(struct wide a, struct wide b)
{
    int exponent;
    bool scales = fabs(frexp(a.high, &exponent)) == 0.5 || fabs(frexp(b.high, &exponent)) == 0.5;
    struct exact result = rounded(wide_multiply(a, b), wide_double(&b), wide_double(&a), 1);
    result.depths[0] = result.depths[1] = !scales;
    result.squares = fabs(a.high) == fabs(b.high) && fabs(a.low) == fabs(b.low) && a.exponent == b.exponent;
    return result;
}

static struct exact quotient(struct wide a, struct wide b)
{
    struct wide value = wide_divide(a, b);
    return rounded(value, 1 / wide_double(&b), -wide_double(&value) / wide_double(&b), 2);
}

// a^power
static struct exact power_of(struct wide value, struct wide a, double power)
{
    return rounded(value, power * wide_double(&value) / wide_double(&a), 0, 2);
}

static struct exact reciprocal_root(struct wide a)
{
    struct exact result = power_of(wide_divide(ONE, wide_square_root(a)), a, -0.5);
    result.doubt += SERIES_DOUBT * wide_double(&result.value);
    return result;
}

static struct exact function_result(const struct exact_function *function, const struct wide *operands)
{
    struct exact result = plain(wide_from(NAN), 0, 0);
    if (function)
        exact_call(function, operands, &result);
    return result;
}

static struct exact unclamped(const struct instruction *instruction, const struct wide *operands)
{
    struct wide a = operands[0], b = operands[1];
    switch (instruction->op) {
    case OP_ADD: return rounded(wide_add(a, b), 1, 1, 0);
    case OP_SUBTRACT: return rounded(wide_subtract(a, b), 1, -1, 0);
    case OP_MULTIPLY: return product(a, b);
    case OP_MULTIPLY_ADD: return plus(product(a, b), operands[2]);
    case OP_DIVIDE: return quotient(a, b);
    case OP_DIVIDE_ADD: return plus(quotient(a, b), operands[2]);
    case OP_NEGATE: return plain(wide_negate(a), -1, 0);
    case OP_ABSOLUTE: return (struct exact){wide_absolute(a), {copysign(1, a.high)}, .drops_sign = true};
    case OP_MINIMUM: return wide_less(b, a) ? plain(b, 0, 1) : plain(a, 1, 0);
    case OP_MAXIMUM: return wide_less(a, b) ? plain(b, 0, 1) : plain(a, 1, 0);
    case OP_COPY_SIGN: return plain(wide_copy_sign(b, a.high), 0, copysign(1, a.high) * copysign(1, b.high));
    case OP_CONVERT: return plain(a, 1, 0);
    case OP_RECIPROCAL: return power_of(wide_divide(ONE, a), a, -1);
    case OP_SQUARE_ROOT: return power_of(wide_square_root(a), a, 0.5);
    case OP_RECIPROCAL_ROOT: return reciprocal_root(a);
    default: return function_result(exact_function_at(instruction), operands);
    }
}

bool exact_operation(const struct instruction *instruction, const struct wide *operands, struct exact *result)
{
    *result = unclamped(instruction, operands);
    for (unsigned i = 0; i < EXACT_OPERANDS && !op_has(instruction->op, IS_EXTREME | SETS_SIGN); i++)
        result->doubt += operands[i].low == 0 ? 0 : LOW_PARTS_DOUBT * fabs(result->slopes[i]) * low_part(operands[i]);
    if (instruction->flags & (FLAG_SATURATE | FLAG_RELU) && result->value.high < 0)
        *result = plain(wide_from(0), 0, 0);
    if (instruction->flags & FLAG_SATURATE && wide_less(ONE, result->value))
        *result = plain(ONE, 0, 0);
    return isfinite(wide_double(&result->value)) && !(instruction->flags & (FLAG_XOR_SIGN | FLAG_INTEGRAL));
}
