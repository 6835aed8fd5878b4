// Measures how long a sample of launches take on the GPU, with a pair of events that is read later. Nothing here waits.
// Launches are sampled by the slot of their shape: the first few, then ever more rarely, at irregular distances.
#pragma once
#include "cupti/driver.h"

struct timer;

// Whether the next launch is to be timed; and counts one that is not. These take no lock and ask the driver nothing.
bool timing_is_due(uint32_t slot);
void timing_pass_over(uint32_t slot);
// These bracket a launch that is to be timed. NULL when that cannot be done now, which timing_end() takes too.
struct timer *timing_begin(uint32_t slot, struct context_identity owner, CUstream stream);
void timing_end(struct timer *timer, bool launched);
// Adds the times that have come to their slots in the shared memory.
void timing_collect(void);
// Takes the slot's times out of there. When the slot goes to another shape, its sampling starts again.
struct time_sample timing_take(uint32_t slot, bool changes_hands);
// Before a context is destroyed, which would leave its events dangling.
void timing_drop_events(void);
// What the latest launch took that was timed in this slot, in nanoseconds; or 0.
uint64_t timing_latest(uint32_t slot);
