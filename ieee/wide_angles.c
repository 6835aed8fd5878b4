// The circular functions, the hyperbolic ones that stay in range, and the error function. Arguments are finite.
#include "ieee/deep.h"

// Enough for 80 bits on the reduced arguments.
enum { SINE_TERMS = 11, ARC_HALVINGS = 3, ARC_TERMS = 13, ERF_TERMS = 64, ERFC_TERMS = 80 };
static const double LARGEST_ANGLE = 0x1p24, ERFC_FROM = 2.5, TANH_IS_ONE = 64;

static const struct wide ONE = {1, 0, 0}, HALF_PI = {0x1.921fb54442d18p+0, 0x1.1a62633145c07p-54, 0};
static const double HALF_PI_REST = -0x1.f1976b7ed8fbcp-110;

static struct wide squared(struct wide x)
{
    return wide_multiply(x, x);
}

static struct wide over(struct wide x, double divisor)
{
    return wide_divide(x, wide_from(divisor));
}

// Taylor's series of the cosine, or with `odd` of sin(x) / x, for |x| up to pi / 4.
static struct wide small_wave(struct wide x, int odd)
{
    struct wide square = squared(x), sum = ONE;
    for (int power = 2 * SINE_TERMS + odd; power > 1; power -= 2)
        sum = wide_subtract(ONE, wide_multiply(sum, over(square, power * (power - 1))));
    return sum;
}

// x less its nearest multiple of 2 pi, which takes as many more bits of pi as x has before its point.
static struct wide within_a_turn(struct wide x)
{
    enum { BITS_AFTER_POINT = 256 };
    mpfr_t angle, turn;
    mpfr_inits2(wide_exponent(x) + BITS_AFTER_POINT, angle, turn, (mpfr_ptr)NULL);
    deep_set(angle, x);
    mpfr_const_pi(turn, MPFR_RNDN);
    mpfr_mul_2ui(turn, turn, 1, MPFR_RNDN);
    mpfr_remainder(angle, angle, turn, MPFR_RNDN);
    x = deep_take(angle);
    mpfr_clears(angle, turn, (mpfr_ptr)NULL);
    return x;
}

// sin(x + quarters * pi / 2)
static struct wide wave(struct wide x, int quarters)
{
    if (!isfinite(x.high))
        return wide_from(NAN);
    x = fabs(wide_double(&x)) < LARGEST_ANGLE ? x : within_a_turn(x);
    double turns = round(wide_double(&x) / HALF_PI.high);
    const double parts[] = {HALF_PI.high, HALF_PI.low, HALF_PI_REST};
    for (size_t i = 0; i < sizeof parts / sizeof *parts && turns != 0; i++)
        x = wide_subtract(x, wide_multiply(wide_from(turns), wide_from(parts[i])));
    unsigned quadrant = (unsigned)((int)turns + quarters) % 4;
    struct wide size = quadrant % 2 ? small_wave(x, 0) : wide_multiply(x, small_wave(x, 1));
    return quadrant < 2 ? size : wide_negate(size);
}

struct wide wide_sin(struct wide x)
{
    return wave(x, 0);
}

struct wide wide_cos(struct wide x)
{
    return wave(x, 1);
}

struct wide wide_tan(struct wide x)
{
    return wide_divide(wave(x, 0), wave(x, 1));
}

// Gregory's series, after the angle has been halved a few times.
struct wide wide_atan(struct wide x)
{
    if (wide_less(ONE, wide_absolute(x)))
        return wide_subtract(wide_copy_sign(HALF_PI, x.high), wide_atan(wide_divide(ONE, x)));
    for (int i = 0; i < ARC_HALVINGS; i++)
        x = wide_divide(x, wide_add(ONE, wide_hypot(ONE, x)));
    struct wide square = squared(x), sum = {0};
    for (int term = ARC_TERMS; term--;)
        sum = wide_subtract(over(ONE, 2 * term + 1), wide_multiply(sum, square));
    return wide_scale(wide_multiply(sum, x), ARC_HALVINGS);
}

struct wide wide_atan2(struct wide y, struct wide x)
{
    struct wide angle = wide_atan(y.high == 0 ? y : wide_divide(y, x));
    return signbit(x.high) ? wide_add(angle, wide_copy_sign(wide_scale(HALF_PI, 1), y.high)) : angle;
}

// sqrt(1 - x^2)
static struct wide other_leg(struct wide x)
{
    return wide_square_root(wide_multiply(wide_subtract(ONE, x), wide_add(ONE, x)));
}

struct wide wide_asin(struct wide x)
{
    return wide_atan2(x, other_leg(x));
}

struct wide wide_acos(struct wide x)
{
    return wide_atan2(other_leg(x), x);
}

struct wide wide_tanh(struct wide x)
{
    if (fabs(wide_double(&x)) > TANH_IS_ONE)
        return wide_copy_sign(ONE, x.high);
    struct wide growth = wide_expm1(wide_scale(x, 1));
    return wide_divide(growth, wide_add(growth, wide_from(2)));
}

struct wide wide_asinh(struct wide x)
{
    struct wide rest = wide_divide(squared(x), wide_add(ONE, wide_hypot(ONE, x)));
    return wide_copy_sign(wide_log1p(wide_add(wide_absolute(x), rest)), x.high);
}

struct wide wide_acosh(struct wide x)
{
    struct wide above = wide_subtract(x, ONE);
    if (above.high < 0)
        return wide_from(NAN);
    return wide_log1p(wide_add(above, wide_square_root(wide_multiply(above, wide_add(x, ONE)))));
}

struct wide wide_atanh(struct wide x)
{
    struct wide size = wide_absolute(x);
    return wide_copy_sign(wide_scale(wide_log1p(wide_divide(wide_scale(size, 1), wide_subtract(ONE, size))), -1),
                          x.high);
}

// exp(-x^2) / sqrt(pi)
static struct wide bell(struct wide x)
{
    return wide_divide(wide_exp(wide_negate(squared(x))), wide_square_root(wide_scale(HALF_PI, 1)));
}

// A series whose terms all have one sign, up to ERFC_FROM.
static struct wide small_erf(struct wide x)
{
    struct wide twice_square = wide_scale(squared(x), 1), sum = ONE;
    for (int term = ERF_TERMS; term; term--)
        sum = wide_add(ONE, wide_multiply(sum, over(twice_square, 2 * term + 1)));
    return wide_multiply(wide_multiply(sum, wide_scale(x, 1)), bell(x));
}

// Laplace's continued fraction, from ERFC_FROM.
static struct wide large_erfc(struct wide x)
{
    struct wide fraction = x;
    for (int term = 2 * ERFC_TERMS; term; term--)
        fraction = wide_add(x, wide_divide(wide_from(term / 2.0), fraction));
    return wide_divide(bell(x), fraction);
}

struct wide wide_erf(struct wide x)
{
    if (fabs(wide_double(&x)) < ERFC_FROM)
        return small_erf(x);
    return wide_copy_sign(wide_subtract(ONE, large_erfc(wide_absolute(x))), x.high);
}

struct wide wide_erfc(struct wide x)
{
    return wide_double(&x) < ERFC_FROM ? wide_subtract(ONE, wide_erf(x)) : large_erfc(x);
}
