// Runs kernels by replay, one at a time; a kernel that waits for memory to change lets the others run. Its stores reach
// the host when it fences or waits, and other kernels when it waits or ends.
#pragma once
#include "tests/simulated/work.h"

// A kernel that faults, or that replay cannot run, sets the context's fault. The latter also says why on stderr.
void execute_kernel(const struct work *work);
// Prints what kernels have printed so far, on this thread.
void execute_flush_prints(void);
