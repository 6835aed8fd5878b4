// Estimates each kernel's time on the GPU from a sample of its launches. A shape's launches take the mean of its own
// sample, or without one the mean of the kernel's other launches.
#pragma once
#include "base/table.h"
#include "blame/finding.h"

// A zeroed struct is empty.
struct gpu_times {
    struct table kernels, shapes;
    struct arena arena;
};

// Both bring the kernel's `time` up to date.
void gpu_time_count(struct gpu_times *times, struct kernel_coverage *kernel, const struct launch *like, uint64_t count,
                    bool watched);
void gpu_time_sample(struct gpu_times *times, struct kernel_coverage *kernel, const struct launch *like,
                     struct time_sample sample);
void gpu_times_release(struct gpu_times *times);
