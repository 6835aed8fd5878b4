// A status line on standard error, while that is a terminal and the work in hand has taken more than two seconds.
#pragma once
#include "event/event.h"

// Names the launch in hand. The clock starts with the first call since progress_end().
void progress_show(const struct launch *launch);
// Takes the line away, so that other text can be written.
void progress_end(void);
