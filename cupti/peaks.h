// Measures the largest magnitude that each operator of a model returns, in some steps of a training run. The figures
// stay on the GPU, where the engine reads those that a finding needs.
#pragma once
#include "cupti/launches.h"

// For a watched launch, inside its call. Its operator's results are measured in its stream.
void peaks_note_launch(const struct known_kernel *kernel, CUstream stream);
// Where the calling thread's operator has its struct peak_history on this launch's GPU; or 0.
uint64_t peaks_address(const struct known_kernel *kernel);
