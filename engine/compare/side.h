// One run's side of a launch that is being compared: its replay, live while it is captured and again from the capture.
#pragma once
#include "blame/judge.h"
#include "capture/file.h"
#include "check/examine.h"
#include "engine/code.h"

// It points into itself, so it stays where it was started. A zeroed struct may be released.
struct run_side {
    struct launch launch;
    struct trial trial;
    const char *problem; // why it has no replay that the GPU's results can be held against; or NULL
    enum verdict verdict;
    uint64_t fingerprint; // of its kernel, before the verdict chose its fusions
    struct judge judge;   // has what the verdict found
    struct archive archive;
    struct memory_map map;
    struct effort effort;
    // For one that was opened.
    struct image file;
    struct capture_reader *reader;
    struct codes codes;
};

// Replays the launch, and lets it run. Returns the side's problem.
const char *side_replay(struct run_side *side, struct codes *codes, const struct launch *launch,
                        struct snapshot *snapshot);
// False when there is no such capture. The side is to be released either way.
bool side_open(struct run_side *side, const char *path);
void side_release(struct run_side *side);

// A hash of a kernel's instructions, which its lines and its addresses are no part of.
uint64_t kernel_fingerprint(const struct kernel *kernel);
// The first atomic whose result can depend on its turn, or NO_SITE. One that adds floats comes before any other.
uint32_t ordered_atomic_in(const struct kernel *kernel);
