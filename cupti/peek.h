// Under an overhead budget, most launches go unwatched and the engine cannot search each download. But a program reads
// its loss or its residual anyway, so a short download is looked at on the host once it has arrived.
#pragma once
#include "event/event.h"

// Returns whether the download is to be looked at, which is after this thread's next wait.
bool peek_later(const struct transfer *download);
// The thread has waited. Gives its latest such download, if that brought a NaN that a GPU made.
bool peek_finds_nan(struct transfer *download);
