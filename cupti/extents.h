// The memory that a scan reads: all that lies behind a kernel's pointer arguments, to the end of each allocation.
#pragma once
#include "cupti/calls.h"
#include "cupti/scouts.h"

struct scan_extent {
    struct scan_range ranges[SCAN_RANGES];
    unsigned count;
    bool cut;       // the run's allowance for scans is overdrawn, so some of it was left out
    bool in_pieces; // a range goes on through other mappings than its pointer's, as in an expandable segment
    uint64_t remappings;
};

// False when the launch cannot be scanned. The kernel's context must be current.
bool extent_find(struct scan_extent *extent, const struct scouted_launch *launch);

// The program may unmap a piece that its kernel does not use at any time. Between these two, it waits. Holding fails
// when any mapping may have changed since the ranges were found.
bool extent_hold(const struct scan_extent *extent);
void extent_let_go(void);
// These bracket a call that unmaps memory, or changes who may read it.
void extent_begin_remapping(struct call *call);
void extent_end_remapping(struct call *call);
