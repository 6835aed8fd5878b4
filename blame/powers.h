// Fast math makes powf(x, y) into exp2(y * log2(x)), which is a NaN where the power need not be.
#pragma once
#include "blame/changes.h"

struct fast_power {
    struct writer where; // of the logarithm
    struct value base, exponent, result, truth;
};

// What moves when each such NaN is the true power. `first` is set when anything does.
struct changes with_true_powers(struct trial *trial, struct fast_power *first);
