// Numbers with about 100 significant bits and exponents far beyond those of every GPU type. They are built from the
// exactly rounded operations on doubles alone, so every host gets the same bits.
#pragma once
#include "ieee/number.h"

#include <math.h>

// (high + low) * 2^exponent, where `high` is that sum rounded. A zeroed struct is 0. Zeros, infinities and NaNs are all
// in `high`, which therefore gives the sign and the class of any number, and they behave as in IEEE 754.
struct wide {
    double high, low;
    int exponent;
};

// From 2^WIDE_EXPONENT_MAX a magnitude is infinite, and below its reciprocal it is 0.
enum { WIDE_EXPONENT_MAX = 16384 };

// Brings `high` back to where products of two neither overflow nor lose bits.
struct wide wide_rescaled(struct wide number);

static inline bool wide_is_plain(double high)
{
    return fabs(high) < 0x1p400 && (fabs(high) > 0x1p-400 || high == 0);
}

static inline struct wide wide_settled(struct wide number)
{
    return !number.exponent && wide_is_plain(number.high) ? number : wide_rescaled(number);
}

static inline struct wide wide_from(double value)
{
    return wide_settled((struct wide){value, 0, 0});
}

// Of any type, integers too.
struct wide wide_value(enum type type, uint64_t bits);
// To nearest, once.
uint64_t wide_round(enum type type, struct wide number);
// Nine digits, as printf's %.9g has them. Returns `text`.
const char *wide_text(struct wide number, char text[VALUE_TEXT_SIZE]);

// Knuth's two-sum: the rounded sum, and exactly what it leaves out.
static inline struct wide wide_exact_sum(double a, double b)
{
    double sum = a + b, part = sum - a;
    return (struct wide){sum, (a - (sum - part)) + (b - part), 0};
}

struct wide wide_add(struct wide a, struct wide b);

// For long sums, where it is several times quicker than wide_add(). Its error is 2^-100 of the larger term, not of the
// result, and it may lose the sign of a zero. The term comes in parts so that they stay in registers.
static inline void wide_accumulate(struct wide *sum, double high, double low, int exponent)
{
    struct wide highs = wide_exact_sum(sum->high, high);
    double rest = highs.low + (sum->low + low), total = highs.high + rest;
    if (__builtin_expect(sum->exponent || exponent || !wide_is_plain(total), false)) {
        *sum = wide_add(*sum, wide_rescaled((struct wide){high, low, exponent}));
        return;
    }
    sum->low = rest - (total - highs.high);
    sum->high = total;
}

// To within an ulp.
static inline double wide_double(const struct wide *number)
{
    return number->exponent ? ldexp(number->high, number->exponent) : number->high;
}

static inline struct wide wide_negate(struct wide number)
{
    return (struct wide){-number.high, -number.low, number.exponent};
}

static inline struct wide wide_absolute(struct wide number)
{
    return signbit(number.high) ? wide_negate(number) : number;
}

static inline struct wide wide_copy_sign(struct wide number, double sign)
{
    return !signbit(number.high) == !signbit(sign) ? number : wide_negate(number);
}

static inline struct wide wide_subtract(struct wide a, struct wide b)
{
    return wide_add(a, wide_negate(b));
}

// False when either is a NaN.
static inline bool wide_less(struct wide a, struct wide b)
{
    return wide_subtract(a, b).high < 0;
}

struct wide wide_multiply(struct wide a, struct wide b);
struct wide wide_divide(struct wide a, struct wide b);
struct wide wide_square_root(struct wide number);
// number * 2^exponent
struct wide wide_scale(struct wide number, int exponent);
// floor(log2(|number|)), or one more just below a power of two. Only for a finite number that is not 0.
int wide_exponent(struct wide number);
struct wide wide_power_of_ten(int exponent);
// About floor(log10(|number|)): never more, and at most two less. Only for a finite number that is not 0.
int wide_decimal_exponent(struct wide number);

// wide_functions.c: these are right to about 64 bits or more.
struct wide wide_exp(struct wide x), wide_exp2(struct wide x), wide_exp10(struct wide x), wide_expm1(struct wide x);
struct wide wide_log(struct wide x), wide_log2(struct wide x), wide_log10(struct wide x), wide_log1p(struct wide x);
struct wide wide_sinh(struct wide x), wide_cosh(struct wide x), wide_cube_root(struct wide x);
struct wide wide_pow(struct wide x, struct wide y), wide_hypot(struct wide x, struct wide y);
// A NaN from -1 down, where it overflows only at its poles.
struct wide wide_gamma(struct wide x);

// wide_angles.c: likewise.
struct wide wide_sin(struct wide x), wide_cos(struct wide x), wide_tan(struct wide x);
struct wide wide_asin(struct wide x), wide_acos(struct wide x), wide_atan(struct wide x);
struct wide wide_atan2(struct wide y, struct wide x);
struct wide wide_tanh(struct wide x), wide_asinh(struct wide x), wide_acosh(struct wide x), wide_atanh(struct wide x);
struct wide wide_erf(struct wide x), wide_erfc(struct wide x);
