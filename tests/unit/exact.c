// The third meaning's values and slopes against MPFR.
#include "replay/shadow/exact.h"
#include "tests/support/seeded.h"

#include <criterion/criterion.h>
#include <mpfr.h>

enum { CASES = 200, PRECISION = 600, STEP_BITS = 100 };

typedef int oracle(mpfr_ptr, mpfr_srcptr, mpfr_rnd_t);

static void expect_agreement(const char *name, oracle *function, double argument, const struct exact *result)
{
    mpfr_t x, step, value, other;
    mpfr_inits2(PRECISION, x, step, value, other, (mpfr_ptr)NULL);
    mpfr_set_d(x, argument, MPFR_RNDN);
    function(value, x, MPFR_RNDN);
    mpfr_div_2ui(step, x, STEP_BITS, MPFR_RNDN);
    mpfr_add(x, x, step, MPFR_RNDN);
    function(other, x, MPFR_RNDN);
    mpfr_sub(other, other, value, MPFR_RNDN);
    mpfr_div(other, other, step, MPFR_RNDN);
    double slope = mpfr_get_d(other, MPFR_RNDN), size = fabs(mpfr_get_d(value, MPFR_RNDN));
    mpfr_sub_d(value, value, result->value.high, MPFR_RNDN);
    mpfr_sub_d(value, value, result->value.low, MPFR_RNDN);
    cr_assert_leq(fabs(mpfr_get_d(value, MPFR_RNDN)), result->doubt, "%s(%a)", name, argument);
    cr_assert_leq(fabs(result->slopes[0] - slope), 1e-6 * (fabs(slope) + size / argument), "slope of %s(%a)", name,
                  argument);
    mpfr_clears(x, step, value, other, (mpfr_ptr)NULL);
    mpfr_free_cache();
}

static double below_one(uint64_t *seed)
{
    return ldexp(0.5 + seeded_below(seed, 1 << 30) * 0x1p-31, -(int)seeded_below(seed, 70));
}

Test(exact, a_call_is_within_its_doubt_and_has_the_true_slope)
{
    static const struct {
        const char *name;
        enum type type;
        oracle *function;
        double scale;
    } calls[] = {
        {"expf", TYPE_F32, mpfr_exp, 50},  {"exp10", TYPE_F64, mpfr_exp10, 9},  {"expm1", TYPE_F64, mpfr_expm1, 9},
        {"hlog", TYPE_F16, mpfr_log, 100}, {"log1pf", TYPE_F32, mpfr_log1p, 9}, {"cos", TYPE_F64, mpfr_cos, 100},
        {"tanf", TYPE_F32, mpfr_tan, 1},   {"acosf", TYPE_F32, mpfr_acos, 1},   {"sinh", TYPE_F64, mpfr_sinh, 9},
        {"erf", TYPE_F64, mpfr_erf, 5},    {"erff", TYPE_F32, mpfr_erf, 5},     {"cbrt", TYPE_F64, mpfr_cbrt, 1e9},
        {"sin", TYPE_F64, mpfr_sin, 100},  {"tgamma", TYPE_F64, mpfr_gamma, 9}};
    uint64_t seed = 1;
    for (size_t i = 0; i < CASES * COUNT_OF(calls); i++) {
        __typeof__(*calls) call = calls[i / CASES];
        const struct exact_function *function =
            exact_function_of(&(struct routine){call.name, call.type, .argument_count = 1});
        double argument = call.scale * below_one(&seed);
        struct exact result;
        cr_assert(function && exact_call(function, (struct wide[]){wide_from(argument)}, &result), "%s", call.name);
        expect_agreement(call.name, call.function, argument, &result);
    }
    cr_expect_null(exact_function_of(&(struct routine){"j0f", TYPE_F32, .argument_count = 1}));
}

Test(exact, an_instruction_is_too)
{
    static const struct {
        enum op op;
        oracle *function;
    } rows[] = {{OP_SQUARE_ROOT, mpfr_sqrt}, {OP_RECIPROCAL_ROOT, mpfr_rec_sqrt},
                {OP_EXP2, mpfr_exp2},        {OP_LOG2, mpfr_log2},
                {OP_SINE, mpfr_sin},         {OP_TANH, mpfr_tanh},
                {OP_NEGATE, mpfr_neg}};
    uint64_t seed = 2;
    for (size_t i = 0; i < CASES * COUNT_OF(rows); i++) {
        enum op op = rows[i / CASES].op;
        double argument = 20 * below_one(&seed);
        struct exact result;
        cr_assert(exact_operation(&(struct instruction){op, TYPE_F32, .source_type = TYPE_F32},
                                  (struct wide[EXACT_OPERANDS]){wide_from(argument)}, &result));
        expect_agreement(op_facts[op].name, rows[i / CASES].function, argument, &result);
    }
}

Test(exact, a_clamp_has_no_slope_and_an_invalid_operation_no_value)
{
    struct wide operands[] = {wide_from(3), wide_from(5), wide_from(-7)};
    struct instruction fused = {OP_MULTIPLY_ADD, TYPE_F32, .source_type = TYPE_F32};
    struct exact result;
    cr_assert(exact_operation(&fused, operands, &result));
    cr_expect(result.value.high == 8 && result.slopes[0] == 5 && result.slopes[1] == 3 && result.slopes[2] == 1);
    fused.flags = FLAG_SATURATE;
    cr_assert(exact_operation(&fused, operands, &result));
    cr_expect(result.value.high == 1 && result.slopes[0] == 0 && result.slopes[2] == 0);
    cr_expect_not(exact_operation(&(struct instruction){OP_SQUARE_ROOT, TYPE_F32, .source_type = TYPE_F32},
                                  (struct wide[EXACT_OPERANDS]){operands[2]}, &result));
}
