// With the option digests=, launches and transfers come here in place of being checked. See docs/compare.md.
#pragma once
#include "cupti/digest_queue.h"
#include "cupti/launches.h"

static inline bool digests_are_on(void)
{
    return *watch_options->digests;
}

// These bracket a launch that is not being captured into a graph.
void digests_begin_launch(const struct call *call, const struct attempt *attempt, struct watched_launch *watched);
void digests_end_launch(bool succeeded);
// As transfers_report().
void digests_take_transfer(const struct call *call, const struct transfer *transfer, const struct order *order);
