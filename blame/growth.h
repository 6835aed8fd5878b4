// How the largest magnitude that a finding's operator returns has grown over the steps before it.
#pragma once
#include "blame/trial.h"
#include "event/peaks.h"

struct growth {
    unsigned count;
    struct peak {
        uint64_t step;
        float magnitude;
    } peaks[PEAK_CELLS]; // by step
};

// Before the kernel runs, since nothing can be fetched afterwards.
void growth_prefetch(const struct launch *launch, struct snapshot *snapshot);
// NULL when no earlier step was measured.
const struct growth *growth_before(const struct trial *trial);
