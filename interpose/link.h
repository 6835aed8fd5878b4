// The engine's process, and the sockets and memory shared with it. interpose/host.h has the calls that use them.
#pragma once
#include <stdbool.h>

enum { LOWEST_DESCRIPTOR = 64 }; // out of the way of the program's own numbering

// Starts the engine that belongs to the library at this path. Returns whether the program is to be watched; if not,
// that has been reported.
bool link_start(const char *library);

enum ending { ENDING_UNKNOWN, ENDING_PASSES, ENDING_FAILS };

// Waits until the reports are written.
enum ending link_finish(void);
// For a leader whose own engine is not there to conclude the job: starts one that does, and waits for it.
enum ending link_conclude(const char *library);
// For a forked child: the engine is its parent's.
void link_forget(void);
