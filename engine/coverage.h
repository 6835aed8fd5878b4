// Counts how far each kernel's launches were checked.
#pragma once
#include "blame/trial.h"
#include "engine/gpu_time.h"

// Set the first two, and zero the rest.
struct coverage {
    struct archive *archive;
    bool wants_digits;
    struct table by_name;
    coverage_list kernels;
    struct gpu_times times;
};

struct kernel_coverage *coverage_of(struct coverage *coverage, const char *kernel);
// Launches that have no verdict. Those that a scout found nothing in count as screened.
void coverage_count_unchecked(struct coverage *coverage, const struct launch *like, const char *reason, uint64_t count);
void coverage_count_replayed(struct coverage *coverage, const struct trial *trial, enum verdict verdict);
void coverage_release(struct coverage *coverage);
