// Kernels that ask whether values are finite, and leave word of it. Mixed-precision training lets half precision
// overflow on purpose, tests the gradients with such a kernel, and skips the step.
#pragma once
#include "blame/trial.h"

// Whether the code has a test for a NaN or an infinity, outside math functions.
bool may_test_values(const struct kernel *kernel);
// From the first replay alone. A conversion to bf16 tests for a NaN too, but only to pass it on.
bool looks_like_a_test(const struct trial *trial);
// In a replayed launch. Sets `caught` in the trial, and learns where the kernel leaves its answer.
void search_for_catch(struct trial *trial);
// The page on which this launch will leave its answer; 0 when that is not known.
uint64_t page_of_answer(const struct trial *trial);
// Sets `caught` from that page as the GPU left it, which takes no replay.
void read_answer(struct trial *trial);
