// A healthy launch does not wait for its screen. The answer is read at the program's next driver call, before that can
// touch the launch's inputs, so a flagged launch is still replayed. One launch at a time is deferred.
#pragma once
#include "cupti/calls.h"
#include "cupti/watched.h"

// Just before the launch: queues its scout, or plans a sieve. False when it has to be screened at once.
bool deferred_begin(struct watched_launch *watched);
// Just after it, inside its call. Takes a scan that has been begun too. False when it has left that to the caller.
bool deferred_end(const struct call *call, struct watched_launch *watched, bool launched);
// Reads the answer, and shows the launch to the engine if it has to. Not for a thread whose turn it is.
void deferred_settle(void);
// For a process that is ending, and may call no driver and take no lock: counts the launch if its screen saw nothing.
// Otherwise it stays a gap.
void deferred_abandon(void);
