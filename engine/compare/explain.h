// From a pair of works that differ to a finding.
#pragma once
#include "engine/compare/evidence.h"
#include "report/report.h"

// Set the first seven. What it gives lasts as long as the arena and the evidence.
struct inquiry {
    struct arena *arena;
    const struct alignment *alignment;
    const struct second_run *seconds; // one for each run
    struct pair pair;
    struct evidence *evidence;
    bool has_command[RUNS];
    bool inherits; // its inputs are known to differ, by less than the tolerance

    // find_cause() sets these. It may move the blame to earlier work, of which one run may have none.
    enum difference_cause cause;
    const char *reason, *fix;
    bool has_moved;
    unsigned lead;               // the run whose line the finding stands at
    uint32_t site;               // in that run's kernel, or NO_SITE
    const struct finding *found; // by that run's verdict, if the cause is such a finding's; else NULL
    struct parting partings[RUNS];
};

// cause.c
void find_cause(struct inquiry *inquiry);
// After that. Its lists are the caller's to free.
struct finding *describe_difference(const struct inquiry *inquiry);

// Of the launch that tells most. The run must have the work.
static inline const struct launch_site *inquired_site(const struct inquiry *inquiry, unsigned run)
{
    const struct work_record *work = inquiry->pair.works[run];
    return site_of_launch(
        inquiry->alignment->runs[run],
        work->launches[inquiry->has_moved ? work->launch_count - 1 : inquiry->evidence->launches[run]]);
}

// NULL unless its capture has code.
static inline struct run_side *inquired_side(const struct inquiry *inquiry, unsigned run)
{
    struct run_side *side = &inquiry->evidence->sides[run];
    return !inquiry->has_moved && inquiry->evidence->is_captured[run] && side->trial.kernel &&
                   !side->trial.kernel->problem
               ? side
               : NULL;
}

// Whether the two replays were given what the two launches had been.
static inline bool has_true_replays(const struct inquiry *inquiry)
{
    const struct evidence *evidence = inquiry->evidence;
    return !inquiry->has_moved && evidence->has_both && evidence->comes_again[0] && evidence->comes_again[1];
}

// Among all the launches of its process. An operator's are taken to follow each other.
static inline uint64_t launch_number(const struct inquiry *inquiry, unsigned run)
{
    const struct work_record *work = inquiry->pair.works[run];
    uint64_t number = work->number;
    for (uint32_t i = inquiry->evidence->launches[run] + 1; !inquiry->has_moved && i < work->launch_count; i++)
        number -= number && site_of_launch(inquiry->alignment->runs[run], work->launches[i])->deed == DEED_LAUNCH;
    return number;
}

// Whether the two take different kernels, and one of them several, so that the last do not start from the same inputs.
static inline bool is_split(const struct inquiry *inquiry)
{
    const struct work_record *const *works = inquiry->pair.works;
    for (unsigned run = 0; run < RUNS; run++)
        for (uint32_t i = 0; i + 1 < works[run]->launch_count; i++)
            if (site_of_launch(inquiry->alignment->runs[run], works[run]->launches[i])->deed == DEED_LAUNCH)
                return !launch_alike(inquiry->alignment->runs, works);
    return false;
}
