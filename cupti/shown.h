// Shows a launch to the engine, or only counts it where the engine has said that it need not see it.
#pragma once
#include "cupti/calls.h"
#include "cupti/watched.h"

// Whether the launch would be only counted, unless its screen has something to say. Sets its slot.
bool shown_only_if_flagged(struct watched_launch *watched);
// Sets the launch's tally. Where that is NULL, show() has to follow.
bool try_to_skip(struct watched_launch *watched, bool flagged);
// Notes where the launch was made. Only inside its call.
void describe_launch(const struct call *call, struct watched_launch *watched);
// Inside a call that uses the GPU. `call` may be NULL for a launch that has been described. Returns whether the engine
// waits for the launch's outcome.
bool show(const struct call *call, struct watched_launch *watched);
// Shows the engine what late scans have seen by now. Inside a call that uses the GPU, but not while an event is held.
void show_sightings(void);
// For a launch that is counted in some other way.
void shown_note_skip(void);
bool is_only_counted(const struct wire_launch *launch);
