// What reports draw beside a finding: its first launch's inputs, and where the outputs moved.
#pragma once
#include "ieee/number.h"

enum { NUMBER_CLASSES = NUMBER_NAN + 1, EXPONENT_BINS = 32, GRID_BINS = 64 };

struct picture {
    // The floats that the blamed block loaded from global memory; or, when it loaded none, the blamed line's operands.
    bool of_operands;
    uint64_t classes[NUMBER_CLASSES];
    // Those that are finite and not zero, by their power of two.
    int lowest_exponent, exponents_in_a_bin;
    uint64_t exponents[EXPONENT_BINS];

    // The launch's blocks, or the threads of its only block, in MIN(places, GRID_BINS) even bins.
    bool of_threads;
    uint64_t places;
    uint64_t moved[GRID_BINS];
};
