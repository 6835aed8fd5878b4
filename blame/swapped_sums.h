// Sums that a loop around a compare-and-swap makes, which is how machine code adds 16-bit floats atomically.
#pragma once
#include "blame/trial.h"

// Of struct atomic_sum, by address; they live in the trial. It is empty unless every replayed block was followed.
struct table find_swapped_sums(struct trial *trial);
