// Wide numbers to and from MPFR's, for the few values that need more than 100 bits.
#pragma once
#include "ieee/wide.h"

#include <mpfr.h>

// Rounds to the precision of `deep`.
static inline void deep_set(mpfr_ptr deep, struct wide number)
{
    mpfr_set_d(deep, number.high, MPFR_RNDN);
    if (number.low != 0)
        mpfr_add_d(deep, deep, number.low, MPFR_RNDN);
    mpfr_mul_2si(deep, deep, number.exponent, MPFR_RNDN);
}

// Leaves `deep` changed.
static inline struct wide deep_take(mpfr_ptr deep)
{
    if (!mpfr_regular_p(deep))
        return wide_from(mpfr_get_d(deep, MPFR_RNDN));
    long exponent = mpfr_get_exp(deep), bound = 2L * WIDE_EXPONENT_MAX;
    mpfr_set_exp(deep, 0);
    double high = mpfr_get_d(deep, MPFR_RNDN);
    mpfr_sub_d(deep, deep, high, MPFR_RNDN);
    exponent = exponent < -bound ? -bound : exponent > bound ? bound : exponent;
    return wide_rescaled((struct wide){high, mpfr_get_d(deep, MPFR_RNDN), (int)exponent});
}
