// Where a scout could only raise a flag for what its kernel stores, reading the output afterwards is often cheaper than
// repeating the arithmetic. The scout then runs only if the output's allocations hold a float that is not finite.
#pragma once
#include "cupti/scouts.h"

enum { SIEVED_RANGES = 8 };

struct sieve {
    CUfunction function;
    unsigned count;
    struct sieve_orders {
        uint64_t note;      // the address of the word that it sets
        uint64_t exponents; // see struct hindsight
        struct scan_range ranges[SIEVED_RANGES];
    } orders;
};

// Before the launch, inside its call. False, and no function, when the scout is likely to be cheaper.
bool sieve_plan(struct sieve *sieve, const struct scouted_launch *launch, struct loaded_scout *scout, uint32_t slot);
// After it. The run has no ticket when that failed.
void sieve_queue(struct sieve *sieve, const struct scouted_launch *launch, const struct loaded_scout *scout,
                 struct scout_run *run);
// Waits for it. SCOUTING_FAILED when the scout has to look.
enum scouting sieve_read(const struct scouted_launch *launch, struct loaded_scout *scout, struct scout_run *run);
