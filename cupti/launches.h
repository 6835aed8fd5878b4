// Watches each launch, from just before it is made until just after.
#pragma once
#include "cupti/calls.h"
#include "cupti/watched.h"

struct attempt {
    CUfunction function;
    CUstream stream;
    void **arguments, **extra; // as for cuLaunchKernel()
    struct wire_shape shape;
    enum problem afar; // why it is to be watched from afar, if it is
    bool only_counted; // the launch itself is made elsewhere
};

// launch_calls.c
struct attempt launch_attempt(const CUlaunchConfig *config, CUfunction function, void **arguments, void **extra);
// These bracket the launch, inside a call that uses the GPU.
void launch_begin(const struct call *call, const struct attempt *attempt);
void launch_end(const struct call *call, bool succeeded);
// Counts a launch that is not watched. A graph whose kernels are unknown has no function.
void launch_count(const struct call *call, CUfunction function, CUstream stream, enum problem reason);
