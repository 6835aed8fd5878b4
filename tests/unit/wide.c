// Wide numbers against MPFR.
#include "ieee/wide.h"
#include "base/memory.h"
#include "ieee/format.h"
#include "tests/support/seeded.h"

#include <criterion/criterion.h>
#include <mpfr.h>

enum { CASES = 3000, PRECISION = 400 };

static uint64_t seed = 1;
static mpfr_t first, second, expected, actual;

static void open_oracle(void)
{
    mpfr_inits2(PRECISION, first, second, expected, actual, (mpfr_ptr)NULL);
}

static void close_oracle(void)
{
    mpfr_clears(first, second, expected, actual, (mpfr_ptr)NULL);
    mpfr_free_cache();
}

TestSuite(wide, .init = open_oracle, .fini = close_oracle);

static mpfr_ptr exactly(mpfr_t out, struct wide number)
{
    mpfr_set_d(out, number.high, MPFR_RNDN);
    if (number.low != 0)
        mpfr_add_d(out, out, number.low, MPFR_RNDN);
    mpfr_mul_2si(out, out, number.exponent, MPFR_RNDN);
    return out;
}

// Special values, small whole numbers, and numbers near 1, near the end of a float's range and far beyond it.
static struct wide any_number(void)
{
    static const double specials[] = {0, -0.0, INFINITY, -INFINITY, NAN, 1, -1, 0.5, 0x1p-1074, 0x1.fffffffffffffp1023};
    static const unsigned reaches[] = {2, 8, 14, 140, 420, 1100, 4000};
    unsigned kind = seeded_below(&seed, COUNT_OF(reaches) + 2);
    if (kind >= COUNT_OF(reaches))
        return wide_from(kind % 2 ? specials[seeded_below(&seed, COUNT_OF(specials))]
                                  : seeded_below(&seed, 400) - 200.0);
    struct wide number = wide_exact_sum((double)(int64_t)seeded_next(&seed),
                                        seeded_below(&seed, 2) * ldexp((double)seeded_next(&seed), -60));
    return wide_scale(number, (int)seeded_below(&seed, 2 * reaches[kind]) - (int)reaches[kind] - 62);
}

static void expect_close(const char *name, struct wide result, int bits)
{
    if (mpfr_regular_p(expected) && mpfr_get_exp(expected) > WIDE_EXPONENT_MAX)
        mpfr_set_inf(expected, mpfr_sgn(expected));
    else if (mpfr_regular_p(expected) && mpfr_get_exp(expected) <= -WIDE_EXPONENT_MAX)
        mpfr_set_zero(expected, mpfr_sgn(expected));
    exactly(actual, result);
    bool close = mpfr_nan_p(expected) ? isnan(result.high) : mpfr_equal_p(actual, expected);
    if (!close && mpfr_regular_p(expected) && mpfr_regular_p(actual)) {
        mpfr_sub(actual, actual, expected, MPFR_RNDN);
        close = mpfr_get_exp(actual) <= mpfr_get_exp(expected) - bits;
    }
    char text[256];
    if (close)
        return;
    mpfr_snprintf(text, sizeof text, "%s(%.30Rg, %.30Rg) is %.30Rg, not %.30Rg", name, first, second, expected,
                  exactly(actual, result));
    cr_assert_fail("%s", text);
}

Test(wide, functions_of_two_numbers_agree_with_mpfr)
{
    static const struct {
        const char *name;
        struct wide (*own)(struct wide, struct wide);
        int (*oracle)(mpfr_ptr, mpfr_srcptr, mpfr_srcptr, mpfr_rnd_t);
        int bits;
    } functions[] = {{"add", wide_add, mpfr_add, 100},           {"subtract", wide_subtract, mpfr_sub, 100},
                     {"multiply", wide_multiply, mpfr_mul, 100}, {"divide", wide_divide, mpfr_div, 100},
                     {"hypot", wide_hypot, mpfr_hypot, 100},     {"pow", wide_pow, mpfr_pow, 64}};
    for (size_t i = 0; i < CASES * COUNT_OF(functions); i++) {
        __typeof__(*functions) function = functions[i / CASES];
        struct wide a = any_number(), b = i % 5 ? any_number() : wide_add(wide_negate(a), wide_scale(a, -70));
        function.oracle(expected, exactly(first, a), exactly(second, b), MPFR_RNDN);
        expect_close(function.name, function.own(a, b), function.bits);
        cr_assert_eq(wide_less(a, b), mpfr_less_p(first, second) != 0);
    }
}

Test(wide, functions_of_one_number_agree_with_mpfr)
{
    static const struct {
        const char *name;
        struct wide (*own)(struct wide);
        int (*oracle)(mpfr_ptr, mpfr_srcptr, mpfr_rnd_t);
    } functions[] = {
        {"sqrt", wide_square_root, mpfr_sqrt}, {"cbrt", wide_cube_root, mpfr_cbrt}, {"exp", wide_exp, mpfr_exp},
        {"exp2", wide_exp2, mpfr_exp2},        {"exp10", wide_exp10, mpfr_exp10},   {"expm1", wide_expm1, mpfr_expm1},
        {"log", wide_log, mpfr_log},           {"log2", wide_log2, mpfr_log2},      {"log10", wide_log10, mpfr_log10},
        {"log1p", wide_log1p, mpfr_log1p},     {"sinh", wide_sinh, mpfr_sinh},      {"cosh", wide_cosh, mpfr_cosh},
        {"gamma", wide_gamma, mpfr_gamma}};
    for (size_t i = 0; i < CASES * COUNT_OF(functions); i++) {
        __typeof__(*functions) function = functions[i / CASES];
        struct wide x = any_number();
        if (function.own == wide_gamma && x.high <= -1 && x.exponent >= 0)
            continue;
        function.oracle(expected, exactly(first, x), MPFR_RNDN);
        expect_close(function.name, function.own(x), 64);
    }
}

Test(wide, angles_and_the_error_function_agree_with_mpfr)
{
    static const struct {
        const char *name;
        struct wide (*own)(struct wide);
        int (*oracle)(mpfr_ptr, mpfr_srcptr, mpfr_rnd_t);
        double largest;
    } functions[] = {{"sin", wide_sin, mpfr_sin, 1e300},       {"cos", wide_cos, mpfr_cos, 1e300},
                     {"tan", wide_tan, mpfr_tan, 1e300},       {"asin", wide_asin, mpfr_asin, 2},
                     {"acos", wide_acos, mpfr_acos, 2},        {"atan", wide_atan, mpfr_atan, 1e300},
                     {"tanh", wide_tanh, mpfr_tanh, 1e300},    {"asinh", wide_asinh, mpfr_asinh, 1e300},
                     {"acosh", wide_acosh, mpfr_acosh, 1e300}, {"atanh", wide_atanh, mpfr_atanh, 1},
                     {"erf", wide_erf, mpfr_erf, 30},          {"erfc", wide_erfc, mpfr_erfc, 30}};
    for (size_t i = 0; i < CASES * COUNT_OF(functions); i++) {
        __typeof__(*functions) function = functions[i / CASES];
        struct wide x = any_number();
        if (!(fabs(wide_double(&x)) < function.largest))
            continue;
        function.oracle(expected, exactly(first, x), MPFR_RNDN);
        expect_close(function.name, function.own(x), 72);
    }
    for (size_t i = 0; i < CASES; i++) {
        struct wide y = any_number(), x = any_number();
        if (!isfinite(x.high) || !isfinite(y.high))
            continue;
        mpfr_atan2(expected, exactly(first, y), exactly(second, x), MPFR_RNDN);
        expect_close("atan2", wide_atan2(y, x), 72);
    }
}

Test(wide, rounding_and_printing_agree_with_mpfr)
{
    for (unsigned i = 0; i < 10 * CASES; i++) {
        struct wide number = any_number();
        // Halfway between two floats, but for a trace.
        if (i % 4 == 0)
            number = wide_exact_sum(1 + (2 * i + 1) * 0x1p-24, (seeded_below(&seed, 3) - 1.0) * 0x1p-200);
        char own[VALUE_TEXT_SIZE], text[VALUE_TEXT_SIZE];
        if (isnan(number.high))
            continue;
        cr_assert_eq(wide_round(TYPE_F64, number), double_bits(mpfr_get_d(exactly(first, number), MPFR_RNDN)));
        cr_assert_eq(wide_round(TYPE_F32, number), float_bits(mpfr_get_flt(first, MPFR_RNDN)));
        mpfr_snprintf(text, sizeof text, "%.9Rg", first);
        cr_assert_str_eq(wide_text(number, own), text, "%s, not %s", text, own);
    }
}

Test(wide, integers_and_sums_of_doubles_lose_nothing)
{
    cr_expect_eq(wide_subtract(wide_value(TYPE_U64, UINT64_MAX), wide_from(0x1p64)).high, -1);
    cr_expect_eq(wide_add(wide_value(TYPE_S64, (uint64_t)INT64_MIN + 1), wide_from(0x1p63)).high, 1);
    cr_expect_eq(wide_value(TYPE_S16, 0xffff).high, -1);
    struct wide largest = wide_value(TYPE_F64, number_largest(TYPE_F64, false));
    cr_expect_eq(wide_round(TYPE_F64, wide_subtract(wide_add(largest, largest), largest)),
                 number_largest(TYPE_F64, false));
    cr_expect_eq(wide_subtract(wide_add(wide_from(1e30), wide_from(1)), wide_from(1e30)).high, 1);
}

Test(wide, a_long_sum_is_right_to_a_share_of_its_magnitude)
{
    static const int scales[] = {0, 330, 955, -470, -1100};
    for (size_t i = 0; i < COUNT_OF(scales); i++) {
        struct wide sum = {0};
        mpfr_set_zero(expected, 1);
        for (unsigned count = 0; count < CASES; count++) {
            double term = ldexp((double)(int64_t)seeded_next(&seed), scales[i] + 5 - (int)seeded_below(&seed, 70));
            wide_accumulate(&sum, term, 0, 0);
            mpfr_add_d(expected, expected, term, MPFR_RNDN);
        }
        expect_close("sum", sum, 85);
        wide_accumulate(&sum, INFINITY, 0, 0);
        cr_expect_eq(wide_double(&sum), INFINITY);
    }
}
