// Runs a recorded launch on a GPU, with its memory at the recorded addresses so that pointers stay valid.
// This is part of `fpwatch`, not of the library. It releases nothing, so it wants a process of its own.
#pragma once
#include "cupti/driver.h"
#include "event/snapshot_parts.h"

struct relaunch {
    const struct launch *launch;
    struct image cubin;      // tried first, when it has a size
    const struct image *ptx; // units to link, each followed by a NUL
    size_t ptx_count;
    // Gives the inputs. Its pages after the launch are replaced with this GPU's.
    struct snapshot *snapshot;
    bool address_taken; // set when the failure may pass in a process with another layout
    const char *fault;  // set when the kernel ran and faulted
};

// These return NULL, or why not.
const char *relaunch_count_devices(unsigned *count);
const char *relaunch_run(struct relaunch *relaunch, unsigned ordinal);
