// The memory that a scan reads: all that lies behind a kernel's pointer arguments, to the end of each allocation, or
// of each block of PyTorch's pool.
#pragma once
#include "cupti/calls.h"
#include "cupti/scouts.h"

struct scan_extent {
    struct scan_range ranges[SCAN_RANGES];
    unsigned count;
    bool cut;            // some of it was left out, as when the run's allowance for scans is overdrawn
    bool in_pieces;      // a range goes on through other mappings than its pointer's, as in an expandable segment
    bool keeps_to_piece; // set by the caller, for a scan that stays in the queue while other pieces may be unmapped
    uint64_t remappings;
};

// False when the launch cannot be scanned. The kernel's context must be current. Any of `inputs` that have blocks to
// themselves are left out, and put in `aside`. Both may be NULL.
bool extent_find(struct scan_extent *extent, const struct scouted_launch *launch, const struct argument_set *inputs,
                 struct scan_extent *aside);

// The end of the range that holds the address, or 0.
uint64_t extent_end_behind(const struct scan_extent *extent, uint64_t address);

// The program may unmap a piece that its kernel does not use at any time. Between these two, it waits. Holding fails
// when any mapping may have changed since the ranges were found.
bool extent_hold(const struct scan_extent *extent);
void extent_let_go(void);
// These bracket a call that unmaps memory, or changes who may read it.
void extent_begin_remapping(struct call *call);
void extent_end_remapping(struct call *call);

// All of the block or allocation that holds an address; empty unless a scan can read it, and it is in one piece.
struct scan_range extent_around(uint64_t address, const struct scouted_launch *launch);
