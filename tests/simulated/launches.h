#pragma once
#include "tests/simulated/work.h"

// Checks a launch, and packs its arguments into bytes that the work owns.
CUresult launch_describe(const CUlaunchConfig *config, CUfunction handle, void **arguments, void **extra,
                         struct work *described);
