// The largest finite magnitude that one operator, at one line of one layer, has returned in recent steps.
#pragma once
#include <stdbool.h>
#include <stdint.h>

// Each of the first steps is measured, and then one in PEAK_PERIOD.
enum { PEAK_CELLS = 64, PEAK_FIRST_STEPS = 16, PEAK_PERIOD = 8, PEAK_SITES = 1 << 13, PEAK_STEP_SHIFT = 32 };

// A cell has 1 + its step above the bits of a float, so an atomic maximum also replaces an earlier step. 0 is empty.
struct peak_history {
    uint64_t cells[PEAK_CELLS];
};

static inline bool is_peak_step(uint64_t step)
{
    return step < PEAK_FIRST_STEPS || step % PEAK_PERIOD == 0;
}

static inline uint64_t peak_cell(uint64_t step)
{
    return (step < PEAK_FIRST_STEPS ? step : PEAK_FIRST_STEPS + (step - PEAK_FIRST_STEPS) / PEAK_PERIOD) % PEAK_CELLS;
}
