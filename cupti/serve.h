// Answers the engine's questions about device memory while an event is held. Only for the thread whose turn it is.
#pragma once
#include "cupti/watched.h"

// Whether the engine may be following values, or may come to when it has finished with the launches it was sent.
bool engine_wants_downloads(void);
bool engine_wants_launches(void);
// Whether it would search what the host reads after this download or wait, and the budget allows that.
bool engine_wants_to_search(enum transfer_kind kind);
// Counts a launch that is about to be sent.
void engine_expect_launch(void);

// Serves the event that was just sent; the launch is NULL for a transfer. Returns true when the engine asks for the
// launch to run, which serve_outcome() then completes. Otherwise the turn has been given back.
bool serve_event(CUcontext context, struct watched_launch *launch);
void serve_outcome(bool launched);

// The allocation that holds an address; its size is 0 when there is none.
struct allocation find_allocation(uint64_t address);
bool is_device_memory(uint64_t address);
bool is_pinned_memory(uint64_t address, uint64_t size);
