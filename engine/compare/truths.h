// Which of two runs is nearer the exact result: the same path, followed in higher precision.
#pragma once
#include "engine/compare/stores.h"

// The launches that lead from the inputs which the runs share to one side's outputs, that side being the last. With
// none, the side starts from values that it has rounded already, and has no true values of its own.
struct launch_chain {
    struct run_side *sides[WORK_LAUNCHES];
    unsigned count;
};

// Gives each side's error as a share of the norm, over the blocks that stored the first differing element. Returns
// NULL, or why that is not known.
const char *measure_errors(const struct both_sides *both, const struct launch_chain chains[RUNS], double errors[RUNS]);
