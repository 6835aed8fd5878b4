// The math functions that have a true value, for exact.c and deep.c.
#pragma once
#include "ieee/deep.h"

struct exact_function {
    const char *name; // of the form for doubles
    struct wide (*of_one)(struct wide);
    int (*deep_of_one)(mpfr_ptr, mpfr_srcptr, mpfr_rnd_t);
    struct wide (*of_two)(struct wide, struct wide);
    int (*deep_of_two)(mpfr_ptr, mpfr_srcptr, mpfr_srcptr, mpfr_rnd_t);
    bool steep_at_one;
    bool is_series;                    // near 0 it is made as 1 or x plus a small rest, and only that rest is in doubt
    double growth;                     // the slope over the value, of an exponential
    struct wide (*slope)(struct wide); // of a periodic function, whose argument may be too large for a small step
};

struct instruction;
// The function that an approximate instruction stands for, or NULL.
const struct exact_function *exact_function_at(const struct instruction *instruction);
