// Watches a kernel that has no scout from outside: scans the memory behind its pointers before and after a launch.
#pragma once
#include "cupti/extents.h"

struct scan {
    struct loaded_scout *scout; // NULL when no scan is under way
    struct mailbox mailbox;
    uint64_t kernel_key;
    CUfunction function;
    CUcontext context;
    CUstream stream;
    struct scan_orders orders;
    struct scan_extent extent;
    struct scan_extent inputs; // which are read only once something new has shown in the output
    enum watch watch;
    struct scout_run closing; // the second scan, if it has a ticket
};

// Queues the first scan. WATCH_NONE when the launch cannot be scanned.
enum watch scan_begin(struct scan *scan, const struct scouted_launch *launch, uint32_t scout);
// Once the launch has been made: queues the second. False when that cannot be left in the queue.
bool scan_close(struct scan *scan);
// Runs the second unless it has been queued, and waits for it until the deadline. Returns whether the engine has to be
// shown the sighting.
bool scan_read(struct scan *scan, struct wire_sighting *sighting);

// The parts of those two, for a scan that is read late. Aiming needs the mailbox, and queueing the function and extent.
void scan_aim(struct scan *scan, const struct scouted_launch *launch, uint32_t patterns);
bool scan_queue(struct scan *scan, bool after);
// Returns whether the engine has to see what is new.
bool scan_weigh(const struct scan *scan, const struct scan_answer *answer, struct wire_sighting *sighting);
