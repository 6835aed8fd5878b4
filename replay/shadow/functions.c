#include "replay/shadow/functions.h"

#include "replay/shadow/exact.h"

#include <string.h>

static const struct wide ONE = {1, 0, 0}, TWO_PI = {0x1.921fb54442d18p+2, 0x1.1a62633145c07p-52, 0};

static struct wide reciprocal_cube_root(struct wide x)
{
    return wide_divide(ONE, wide_cube_root(x));
}

static int deep_reciprocal_cube_root(mpfr_ptr result, mpfr_srcptr x, mpfr_rnd_t rounding)
{
    mpfr_cbrt(result, x, rounding);
    return mpfr_ui_div(result, 1, result, rounding);
}

static struct wide reciprocal_hypot(struct wide x, struct wide y)
{
    return wide_divide(ONE, wide_hypot(x, y));
}

static int deep_reciprocal_hypot(mpfr_ptr result, mpfr_srcptr x, mpfr_srcptr y, mpfr_rnd_t rounding)
{
    mpfr_hypot(result, x, y, rounding);
    return mpfr_ui_div(result, 1, result, rounding);
}

static struct wide sine_of_turns(struct wide x)
{
    return wide_sin(wide_multiply(x, TWO_PI));
}

static struct wide cosine_of_turns(struct wide x)
{
    return wide_cos(wide_multiply(x, TWO_PI));
}

static mpfr_ptr angle_of(mpfr_ptr angle, mpfr_srcptr turns)
{
    mpfr_const_pi(angle, MPFR_RNDN);
    mpfr_mul(angle, angle, turns, MPFR_RNDN);
    mpfr_mul_2ui(angle, angle, 1, MPFR_RNDN);
    return angle;
}

static int deep_sine_of_turns(mpfr_ptr result, mpfr_srcptr x, mpfr_rnd_t rounding)
{
    return mpfr_sin(result, angle_of(result, x), rounding);
}

static int deep_cosine_of_turns(mpfr_ptr result, mpfr_srcptr x, mpfr_rnd_t rounding)
{
    return mpfr_cos(result, angle_of(result, x), rounding);
}

static struct wide slope_of_cosine(struct wide x)
{
    return wide_negate(wide_sin(x));
}

static struct wide slope_of_tangent(struct wide x)
{
    struct wide cosine = wide_cos(x);
    return wide_divide(ONE, wide_multiply(cosine, cosine));
}

enum { EXP2, LOG2, SINE, COSINE, TANH, SINE_OF_TURNS, COSINE_OF_TURNS };

static const struct exact_function functions[] = {
    [EXP2] = {"exp2", wide_exp2, mpfr_exp2, .is_series = true, .growth = M_LN2},
    [LOG2] = {"log2", wide_log2, mpfr_log2, .steep_at_one = true},
    [SINE] = {"sin", wide_sin, mpfr_sin, .is_series = true, .slope = wide_cos},
    [COSINE] = {"cos", wide_cos, mpfr_cos, .is_series = true, .slope = slope_of_cosine},
    [TANH] = {"tanh", wide_tanh, .deep_of_one = mpfr_tanh},
    [SINE_OF_TURNS] = {"", sine_of_turns, .deep_of_one = deep_sine_of_turns},
    [COSINE_OF_TURNS] = {"", cosine_of_turns, .deep_of_one = deep_cosine_of_turns},
    {"exp", wide_exp, mpfr_exp, .is_series = true, .growth = 1},
    {"exp10", wide_exp10, mpfr_exp10, .is_series = true, .growth = M_LN10},
    {"expm1", wide_expm1, mpfr_expm1, .is_series = true},
    {"log", wide_log, mpfr_log, .steep_at_one = true},
    {"log10", wide_log10, mpfr_log10, .steep_at_one = true},
    {"log1p", wide_log1p, mpfr_log1p, .steep_at_one = true, .is_series = true},
    {"tan", wide_tan, mpfr_tan, .is_series = true, .slope = slope_of_tangent},
    {"asin", wide_asin, mpfr_asin, .steep_at_one = true},
    {"acos", wide_acos, mpfr_acos, .steep_at_one = true},
    {"atan", wide_atan, .deep_of_one = mpfr_atan},
    {"atan2", .of_two = wide_atan2, mpfr_atan2},
    {"sinh", wide_sinh, .deep_of_one = mpfr_sinh},
    {"cosh", wide_cosh, .deep_of_one = mpfr_cosh},
    {"asinh", wide_asinh, .deep_of_one = mpfr_asinh},
    {"acosh", wide_acosh, mpfr_acosh, .steep_at_one = true},
    {"atanh", wide_atanh, mpfr_atanh, .steep_at_one = true},
    {"pow", .of_two = wide_pow, mpfr_pow, .steep_at_one = true},
    {"cbrt", wide_cube_root, .deep_of_one = mpfr_cbrt},
    {"rcbrt", reciprocal_cube_root, .deep_of_one = deep_reciprocal_cube_root},
    {"hypot", .of_two = wide_hypot, mpfr_hypot},
    {"rhypot", .of_two = reciprocal_hypot, deep_reciprocal_hypot},
    {"erf", wide_erf, .deep_of_one = mpfr_erf},
    {"erfc", wide_erfc, .deep_of_one = mpfr_erfc},
    {"tgamma", wide_gamma, .deep_of_one = mpfr_gamma},
};

const struct exact_function *exact_function_of(const struct routine *routine)
{
    // The forms for halves start with an h, and those for floats end with an f.
    const char *name = routine->name + (routine->type == TYPE_F16);
    size_t size = strlen(name) - (routine->type == TYPE_F32);
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        if (strlen(functions[i].name) == size && !strncmp(functions[i].name, name, size) &&
            routine->argument_count == (functions[i].of_one ? 1 : 2))
            return &functions[i];
    return NULL;
}

const struct exact_function *exact_function_at(const struct instruction *instruction)
{
    bool in_turns = instruction->mode == APPROXIMATION_BARE;
    switch (instruction->op) {
    case OP_EXP2: return &functions[EXP2];
    case OP_LOG2: return &functions[LOG2];
    case OP_SINE: return &functions[in_turns ? SINE_OF_TURNS : SINE];
    case OP_COSINE: return &functions[in_turns ? COSINE_OF_TURNS : COSINE];
    case OP_TANH: return &functions[TANH];
    default: return NULL;
    }
}
