// The bytes of global memory that an event touches.
#pragma once
#include "replay/replay.h"

typedef LIST(struct byte_run) run_list; // ascending, and apart

struct footprint {
    run_list reads, writes;
    bool is_cut; // there were more runs than these
};

struct footprint footprint_of_replay(const struct replay *replay);
// The host's end of a copy is no part of it.
struct footprint footprint_of_transfer(const struct transfer *transfer);
void footprint_release(struct footprint *footprint);

// The first run that ends after the address; or the list's end.
const struct byte_run *runs_from(const run_list *runs, uint64_t address);
#define RUNS_IN(run, runs, from, to) \
    for (const struct byte_run *run = runs_from(&(runs), from); \
         (runs).count && (run) < (runs).items + (runs).count && (run)->start < (to); (run)++)
bool footprint_touches(const struct footprint *footprint, uint64_t start, uint64_t end);
// Whether some of the bytes, on pages that the snapshot has, lie in no allocation.
bool footprint_leaves_allocations(const struct footprint *footprint, struct snapshot *snapshot);
bool footprint_overwrites_reads(const struct footprint *footprint);
// Whether all that it stores lies in allocations that the launch's arguments point into.
bool footprint_follows_arguments(const struct footprint *footprint, const struct launch *launch,
                                 struct snapshot *snapshot);
