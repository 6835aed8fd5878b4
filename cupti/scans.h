// Watches a kernel that has no scout from outside: scans the memory behind its pointers before and after a launch.
#pragma once
#include "cupti/extents.h"

struct scan {
    struct loaded_scout *scout; // NULL when no scan is under way
    struct mailbox mailbox;
    CUcontext context;
    CUstream stream;
    struct scan_orders orders;
    struct scan_extent extent;
    enum watch watch;
};

// Queues the first scan. WATCH_NONE when the launch cannot be scanned.
enum watch scan_begin(struct scan *scan, const struct scouted_launch *launch, uint32_t scout);
// Once the launch has been made: runs the second, and waits for it until the deadline. Returns whether the engine has
// to be shown the sighting.
bool scan_end(struct scan *scan, struct wire_sighting *sighting);
