// The math functions that can overflow, and those that bring an overflowed value back into range. The host's own are
// asked only about zeros, infinities and NaNs, where the C standard fixes the answer.
#include "ieee/wide.h"

// Enough for 80 bits on the reduced arguments.
enum { EXP_TERMS = 19, LOG_TERMS = 17, STIRLING_FROM = 32 };

static const struct wide ONE = {1, 0, 0}, LN_2 = {0x1.62e42fefa39efp-1, 0x1.abc9e3b39803fp-56, 0},
                         LN_10 = {0x1.26bb1bbb55516p+1, -0x1.f48ad494ea3e9p-53, 0},
                         TWO_PI = {0x1.921fb54442d18p+2, 0x1.1a62633145c07p-52, 0};

static bool is_within(struct wide x, double bound)
{
    return wide_less(wide_absolute(x), wide_from(bound));
}

// Taylor's series, for |x| up to ln(2) / 2.
static struct wide small_expm1(struct wide x)
{
    struct wide sum = ONE;
    for (int term = EXP_TERMS; term > 1; term--)
        sum = wide_add(ONE, wide_multiply(sum, wide_divide(x, wide_from(term))));
    return wide_multiply(sum, x);
}

struct wide wide_exp2(struct wide x)
{
    if (!is_within(x, 2 * WIDE_EXPONENT_MAX))
        return wide_from(exp2(x.high * INFINITY));
    double whole = x.exponent ? 0 : round(x.high);
    struct wide rest = wide_multiply(wide_subtract(x, wide_from(whole)), LN_2);
    return wide_scale(wide_add(ONE, small_expm1(rest)), (int)whole);
}

struct wide wide_exp(struct wide x)
{
    return wide_exp2(wide_divide(x, LN_2));
}

struct wide wide_exp10(struct wide x)
{
    return wide_exp(wide_multiply(x, LN_10));
}

struct wide wide_expm1(struct wide x)
{
    return is_within(x, 0.25) ? small_expm1(x) : wide_subtract(wide_exp(x), ONE);
}

// 2 atanh(x / (2 + x)), for 1 + x between the roots of 1/2 and of 2.
static struct wide small_log1p(struct wide x)
{
    struct wide ratio = wide_divide(x, wide_add(wide_from(2), x)), square = wide_multiply(ratio, ratio), sum = {0};
    for (int term = LOG_TERMS; term--;)
        sum = wide_add(wide_divide(wide_from(2), wide_from(2 * term + 1)), wide_multiply(sum, square));
    return wide_multiply(sum, ratio);
}

struct wide wide_log2(struct wide x)
{
    if (!isfinite(x.high) || x.high <= 0)
        return wide_from(log2(x.high));
    int whole = wide_exponent((struct wide){x.high * M_SQRT2, 0, x.exponent});
    return wide_add(wide_from(whole), wide_divide(small_log1p(wide_subtract(wide_scale(x, -whole), ONE)), LN_2));
}

struct wide wide_log(struct wide x)
{
    return wide_multiply(wide_log2(x), LN_2);
}

struct wide wide_log10(struct wide x)
{
    return wide_divide(wide_log(x), LN_10);
}

struct wide wide_log1p(struct wide x)
{
    return is_within(x, 0.25) ? small_log1p(x) : wide_log(wide_add(ONE, x));
}

struct wide wide_sinh(struct wide x)
{
    return wide_scale(wide_subtract(wide_expm1(x), wide_expm1(wide_negate(x))), -1);
}

struct wide wide_cosh(struct wide x)
{
    return wide_scale(wide_add(wide_exp(x), wide_exp(wide_negate(x))), -1);
}

struct wide wide_cube_root(struct wide x)
{
    return wide_copy_sign(wide_exp2(wide_divide(wide_log2(wide_absolute(x)), wide_from(3))), x.high);
}

// A double that has the same sign and class, and lies on the same side of 1.
static double stand_in(struct wide x)
{
    return x.exponent ? copysign(x.exponent > 0 ? 0x1p400 : 0x1p-400, x.high) : x.high;
}

struct wide wide_pow(struct wide x, struct wide y)
{
    if (!isfinite(x.high) || !isfinite(y.high) || x.high == 0 || y.high == 0)
        return wide_from(pow(stand_in(x), stand_in(y)));
    double parity = fabs(fmod(stand_in(y), 2)), low_parity = y.exponent ? 0 : fabs(fmod(y.low, 2));
    if (x.high < 0 && (parity != floor(parity) || low_parity != floor(low_parity)))
        return wide_from(NAN);
    struct wide size = wide_exp2(wide_multiply(y, wide_log2(wide_absolute(x))));
    return x.high < 0 && parity != low_parity ? wide_negate(size) : size;
}

struct wide wide_hypot(struct wide x, struct wide y)
{
    if (isinf(x.high) || isinf(y.high))
        return wide_from(INFINITY);
    return wide_square_root(wide_add(wide_multiply(x, x), wide_multiply(y, y)));
}

// Stirling's series, after the recurrence has made x large. Its terms are Bernoulli numbers over 2k (2k - 1).
struct wide wide_gamma(struct wide x)
{
    static const double terms[][2] = {{1, 156}, {-691, 360360}, {1, 1188}, {-1, 1680}, {1, 1260}, {-1, 360}, {1, 12}};
    if (!wide_less(wide_negate(ONE), x) || !is_within(x, WIDE_EXPONENT_MAX))
        return wide_from(x.high > 0 ? INFINITY : NAN);
    struct wide divisor = ONE, series = {0};
    for (; is_within(x, STIRLING_FROM); x = wide_add(x, ONE))
        divisor = wide_multiply(divisor, x);
    for (size_t i = 0; i < sizeof terms / sizeof *terms; i++)
        series = wide_add(wide_divide(wide_from(terms[i][0]), wide_from(terms[i][1])),
                          wide_divide(series, wide_multiply(x, x)));
    struct wide logarithm = wide_add(wide_multiply(x, wide_subtract(wide_log(x), ONE)), wide_divide(series, x));
    return wide_divide(wide_multiply(wide_exp(logarithm), wide_square_root(wide_divide(TWO_PI, x))), divisor);
}
