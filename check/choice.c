// Which blocks of a launch are replayed. Budgets count lane-instructions, so that the choice is the same on any host.
#include "check/trial.h"

#include <stdlib.h>

// A launch is replayed in full if it costs no more than this.
static const uint64_t FIRST_BUDGET = UINT64_C(1) << 28;    // as its kernel's first
static const uint64_t LATER_BUDGET = UINT64_C(1) << 25;    // as a later one that no scout screens
static const uint64_t SCREENED_BUDGET = UINT64_C(1) << 22; // or that one does
static const uint64_t CAUSE_BUDGET = UINT64_C(1) << 29;    // when there is cause
static const uint64_t SAMPLE_BUDGET = UINT64_C(1) << 34;   // one block may run this long
static const uint64_t SPARING_BUDGET = UINT64_C(1) << 25;  // or this long, when replay has to economise
static const uint64_t ASKED_BUDGET = UINT64_C(1) << 40;    // blocks=all
// A whole replay keeps a copy of what it stores, and one thread stores a few words.
enum { SAMPLE_BLOCKS = 8, MAX_WHOLE_THREADS = 1 << 26 };

// Adds the blocks that the scout named, and those in which marked values last went on, to a sample of `*count`.
static uint64_t *sample_blocks(const struct trial *trial, uint64_t *count)
{
    const struct launch *launch = trial->launch;
    const struct screening named[] = {launch->screening, trial->subject->changed};
    uint64_t total = launch_block_count(launch),
             *blocks = allocate(*count + COUNT_OF(named) * MAX_NOMINATED, sizeof *blocks);
    for (uint64_t i = 1; i < *count; i++)
        blocks[i] = i == 1 ? total - 1 : hash_pair(launch->ordinal, i) % total;
    for (unsigned list = 0; list <= trial->handed_marks; list++)
        for (unsigned i = 0; i < named[list].count; i++)
            blocks[(*count)++] = named[list].blocks[i] % total;
    return blocks;
}

uint64_t usual_budget(const struct launch *launch)
{
    if (launch->screening.economy || launch->screening.done)
        return SCREENED_BUDGET;
    return launch->ordinal == 1 ? FIRST_BUDGET : LATER_BUDGET;
}

// False, with the trial's scope as it was, when these blocks do not finish.
static bool try_blocks(struct trial *trial, uint64_t *blocks, uint64_t count, uint64_t budget)
{
    struct scope scope;
    scope_replay(trial, &scope, blocks, count, budget);
    // A fault in any block is worth more than a clean sample.
    bool faults = scope.replay.ending == ENDING_NO_MEMORY || scope.replay.ending == ENDING_FAULT;
    bool finished = !scope.replay.ending;
    // A capture may have been trimmed to fewer blocks than these.
    if (lacks_results(trial, &scope.replay) || (faults && scope.replay.lacks_input))
        finished = faults = false;
    if (finished || faults || !trial->all.count) {
        scope_release(&trial->all);
        trial->all = scope;
    } else {
        scope_release(&scope);
    }
    return finished;
}

static uint64_t budget_for_whole(const struct trial *trial)
{
    const struct launch *launch = trial->launch;
    if (trial->session->options.all_blocks)
        return ASKED_BUDGET;
    if (launch_block_count(launch) > MAX_WHOLE_THREADS / launch_block_threads(launch))
        return 0;
    if (in_flood(launch))
        return 0;
    if (trial->subject->doubted_in)
        return SAMPLE_BUDGET;
    // What atomics sum up or choose can only be judged from all the blocks.
    enum economy economy = launch->screening.economy;
    if (trial->all.replay.reduced_by_atomics && launch->ordinal == 1 && economy != ECONOMY_OVERHEAD)
        return economy ? 2 * CAUSE_BUDGET : SAMPLE_BUDGET;
    // Where a scout names the blocks that matter, a whole replay only adds to a finding's count.
    unsigned harmless = EVENT_SIGNED_ZEROS | EVENT_UNSPECIFIED | EVENT_SPECIAL;
    bool cause = is_handed_fresh_marks(trial->session, launch) ||
                 (!launch->screening.done && launch->ordinal <= FIRST_LAUNCHES && trial_raised(trial, ~harmless));
    if (cause && economy != ECONOMY_OVERHEAD)
        return CAUSE_BUDGET;
    return trial->all.replay.used_atomics && launch->ordinal == 1 && !economy ? FIRST_BUDGET : usual_budget(launch);
}

static bool try_whole(struct trial *trial)
{
    uint64_t total = launch_block_count(trial->launch), budget = budget_for_whole(trial);
    uint64_t each = trial->all.replay.cost / trial->all.count + 1;
    return total <= budget / each && try_blocks(trial, NULL, total, 2 * budget);
}

// A single warp's long loop is where a sum gets stuck, so it is worth its cost once.
bool is_first_serial_launch(const struct launch *launch)
{
    return launch->ordinal == 1 && launch->screening.economy != ECONOMY_OVERHEAD &&
           launch_block_threads(launch) <= WARP_SIZE;
}

static bool is_suspected(const struct trial *trial)
{
    return trial->launch->screening.count || trial->subject->doubted_in || trial->session->options.all_blocks;
}

static uint64_t sample_size(const struct launch *launch, uint64_t block_cost)
{
    return in_flood(launch) ? 1 : MIN(MAX(usual_budget(launch) / (block_cost + 1), 2), SAMPLE_BLOCKS);
}

// The first block tells what the others will cost. Blocks that wait for others get the blocks before them.
static void choose(struct trial *trial)
{
    uint64_t total = launch_block_count(trial->launch);
    const struct replay *replay = &trial->all.replay;
    bool sparing = trial->launch->screening.economy && !is_suspected(trial) && !is_first_serial_launch(trial->launch);
    uint64_t budget = sparing ? SPARING_BUDGET : SAMPLE_BUDGET;
    if (!try_blocks(trial, NULL, 1, budget)) {
        if (replay->ending == ENDING_STUCK && total > 1 && total <= MAX_WHOLE_THREADS / MAX_THREADS)
            try_blocks(trial, NULL, total, budget);
        return;
    }
    if (total == 1 || try_whole(trial) || replay->ending)
        return;
    // One long block is sample enough when the GPU has looked at the others.
    if (replay->cost > SPARING_BUDGET && is_watched_on_gpu(trial->launch) && !trial->launch->screening.count &&
        !trial->handed_marks)
        return;
    uint64_t count = MIN(total, sample_size(trial->launch, replay->cost)), named = count,
             earlier_budget = budget_for_whole(trial);
    uint64_t *blocks = sample_blocks(trial, &named);
    if (!try_blocks(trial, blocks, named, SAMPLE_BUDGET) && !replay->ending)
        try_blocks(trial, NULL, count, SAMPLE_BUDGET);
    if (!replay->ending && trial->all.count < total && budget_for_whole(trial) > earlier_budget)
        try_whole(trial);
}

const char *replay_first(struct trial *trial)
{
    const struct launch *launch = trial->launch;
    bool suspected = is_suspected(trial);
    trial->routine = in_flood(launch) || (!suspected && !is_handed_fresh_marks(trial->session, launch) &&
                                          (launch->ordinal > 2 || launch->screening.economy));
    trial->familiar = trial->routine || (!suspected && launch->ordinal > 2 && trial->subject->examined_in);
    choose(trial);
    trial->whole = trial->all.count == launch_block_count(trial->launch);
    return trial->all.replay.ending ? trial->all.replay.problem : NULL;
}
