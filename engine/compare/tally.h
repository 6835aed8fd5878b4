// How much of two runs was compared, and whether that is enough to say that they agree.
#pragma once
#include "engine/compare/align.h"
#include "report/report.h"

// Adds to the counts.
void tally_counts(struct compared_runs *compared, const struct alignment *alignment, bool differ);
void tally_curve(struct compared_runs *compared, const struct alignment *alignment);
// For runs in which no difference was found: NULL, or why they may differ all the same.
const char *what_is_open(struct arena *arena, const struct alignment *alignment);
