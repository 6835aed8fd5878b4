// What running the commands once more has shown of one pair of works.
#pragma once
#include "engine/compare/runs.h"
#include "engine/compare/stores.h"

// One run's process, run again.
struct second_run {
    struct recorded_run run;
    const struct recorded_process *process; // NULL for a file, or when the process did not come again
    struct alignment alignment;             // of the first time with the second
};

// It points into itself. A zeroed struct may be released.
struct evidence {
    uint32_t launches[RUNS];               // of each work, the one that tells most
    const struct work_record *again[RUNS]; // or NULL
    bool is_captured[RUNS];
    bool comes_again[RUNS]; // all before it wrote what it had the first time
    bool repeats[RUNS];     // and so did the work itself
    struct run_side sides[RUNS];
    bool has_both; // replays
    struct both_sides both;
};

// Runs the command again, and captures the launches of these pairs' works. Returns what run_record() does.
bool run_again(struct second_run *second, char **command, const char *folder, const struct recorded_process *first,
               unsigned run, const struct pair *const *pairs, size_t count);
// As side_open(), for a launch of the first time.
bool second_run_open(const struct second_run *second, struct turn_at_site launch, struct run_side *side);
void second_run_release(struct second_run *second);
// The work of the first time that had last written the address the second time, before `again`; or NULL.
const struct work_record *second_run_writer(const struct second_run *second, const struct work_record *again,
                                            uint64_t address);

void evidence_gather(struct evidence *evidence, const struct alignment *alignment, const struct pair *pair,
                     const struct second_run seconds[RUNS]);
// Whether it proves that the two works wrote the same, so that their digests differ in bytes that neither wrote.
bool evidence_clears(const struct evidence *evidence, const struct pair *pair);
void evidence_release(struct evidence *evidence);
