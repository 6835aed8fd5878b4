// From a launch to its kernel's code. A module is opened, and a kernel parsed, when a launch first needs it.
#pragma once
#include "blame/trial.h"
#include "scout/scout.h"

// A kernel of one module, on one architecture.
struct known_code {
    struct subject subject;
    uint64_t module_id;
    struct kernel *kernel; // NULL until it is needed
    // The scheduler's.
    struct table shapes;   // the count of its launches in each
    unsigned fresh_starts; // launches that were replayed as the first of their shape
    unsigned catch_tries;
    uint64_t block_cost;    // in its latest replay, if that finished; else 0
    uint64_t stand_in_work; // of the latest replay that took the place of a screen
    const void *discarded;  // the latest finding whose values it discarded; only to compare with
    bool asked_ending, ends_alone;
    bool asked_scan;
    struct scan_needs scan;
    uint64_t settled_ordinal; // the latest launch that was replayed in full, or had a finding
};

// A zeroed struct is empty.
struct codes {
    struct table modules, kernels;
    bool machine_code; // replay it even where there is PTX
};

struct known_code *code_of(struct codes *codes, const struct launch *launch);
// Parses the kernel. NULL, or why there is no code to replay. The snapshot, which may be NULL, keeps any disassembly.
const char *code_load(struct codes *codes, const struct launch *launch, struct snapshot *snapshot);
// The launch as the GPU runs it: a kernel with __block_size__ is launched with a block of one thread.
struct launch code_shape(const struct known_code *known, const struct launch *launch);
// Every module, for UINT64_MAX.
void code_unload(struct codes *codes, uint64_t module_id);
