// Which blocks of a launch are replayed.
#include "engine/scheduler.h"

#include <stdlib.h>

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
        return WHOLE_IF_SCREENED;
    return launch->ordinal == 1 ? WHOLE_IF_FIRST : WHOLE_IF_LATER;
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

static uint64_t budget_for_whole(const struct trial *trial, const struct launch_plan *plan)
{
    const struct launch *launch = trial->launch;
    if (plan->all_blocks)
        return WHOLE_IF_ASKED;
    if (launch_block_count(launch) > WHOLE_THREADS / launch_block_threads(launch))
        return 0;
    if (in_flood(launch))
        return plan->may_catch ? WHOLE_IF_CAUSE : plan->stands_in ? WHOLE_IF_SCREENED : 0;
    if (trial->subject->doubted_in)
        return LONGEST_BLOCK;
    // What atomics sum up or choose can only be judged from all the blocks.
    enum economy economy = launch->screening.economy;
    if (trial->all.replay.reduced_by_atomics && launch->ordinal == 1 && economy != ECONOMY_OVERHEAD)
        return economy ? 2 * WHOLE_IF_CAUSE : LONGEST_BLOCK;
    // Where a scout names the blocks that matter, a whole replay only adds to a finding's count.
    unsigned harmless = EVENT_SIGNED_ZEROS | EVENT_UNSPECIFIED | EVENT_SPECIAL;
    bool unnamed = launch->screening.count == MAX_NOMINATED; // more were flagged than a scout can name
    bool cause = plan->fresh || (unnamed && !economy) ||
                 (!launch->screening.done && launch->ordinal <= FIRST_LAUNCHES && trial_raised(trial, ~harmless));
    if (cause && economy != ECONOMY_OVERHEAD)
        return WHOLE_IF_CAUSE;
    if (unnamed && economy == ECONOMY_ALLOWANCE)
        return WHOLE_IF_LATER;
    return trial->all.replay.used_atomics && launch->ordinal == 1 && !economy ? WHOLE_IF_FIRST : usual_budget(launch);
}

static bool try_whole(struct trial *trial, const struct launch_plan *plan)
{
    uint64_t total = launch_block_count(trial->launch), budget = budget_for_whole(trial, plan);
    uint64_t each = trial->all.replay.cost / trial->all.count + 1;
    return total <= budget / each && try_blocks(trial, NULL, total, 2 * budget);
}

// A single warp's long loop is where a sum gets stuck, so it is worth its cost once.
bool is_first_serial_launch(const struct launch *launch)
{
    return launch->ordinal == 1 && launch->screening.economy != ECONOMY_OVERHEAD &&
           launch_block_threads(launch) <= WARP_SIZE;
}

static uint64_t sample_size(const struct launch *launch, uint64_t block_cost)
{
    return in_flood(launch) ? 1 : MIN(MAX(usual_budget(launch) / (block_cost + 1), 2), SAMPLE_BLOCKS);
}

// The first block tells what the others will cost. Blocks that wait for others get the blocks before them.
static void choose(struct trial *trial, const struct launch_plan *plan)
{
    uint64_t total = launch_block_count(trial->launch);
    const struct replay *replay = &trial->all.replay;
    bool sparing = trial->launch->screening.economy && !plan->suspected && !is_first_serial_launch(trial->launch) &&
                   !(kernel_is_asynchronous(trial->kernel) && plan->number >= SPARSE_FROM);
    uint64_t longest = kernel_is_asynchronous(trial->kernel) && !plan->all_blocks ? LONGEST_PRODUCT_BLOCK
                       : plan->suspected || plan->handed                          ? LONGEST_BLOCK
                                                                                  : LONGEST_QUIET_BLOCK;
    uint64_t budget = sparing ? LONGEST_SPARING_BLOCK : longest;
    // Where a block is cut off depends on the schedule, which only the search for races in PTX changes.
    bool may_cut = trial->kernel->machine_code && !plan->all_blocks && total > MAX_CLUSTER_BLOCKS;
    trial->enough_products = may_cut ? ENOUGH_PRODUCTS : 0;
    bool finished = try_blocks(trial, NULL, 1, budget);
    if (replay->left_tiles)
        return;
    trial->enough_products = 0;
    if (!finished) {
        if (replay->ending == ENDING_STUCK && total > 1 && total <= WHOLE_THREADS / MAX_THREADS)
            try_blocks(trial, NULL, total, budget);
        return;
    }
    if (total == 1 || try_whole(trial, plan) || replay->ending)
        return;
    // One long block is sample enough when the GPU has looked at the others.
    if (replay->cost > LONGEST_SPARING_BLOCK && is_watched_on_gpu(trial->launch) && !trial->launch->screening.count &&
        !trial->handed_marks)
        return;
    uint64_t count = MIN(total, sample_size(trial->launch, replay->cost)), named = count,
             earlier_budget = budget_for_whole(trial, plan);
    uint64_t *blocks = sample_blocks(trial, &named);
    if (!try_blocks(trial, blocks, named, LONGEST_BLOCK) && !replay->ending)
        try_blocks(trial, NULL, count, LONGEST_BLOCK);
    if (!replay->ending && trial->all.count < total && budget_for_whole(trial, plan) > earlier_budget)
        try_whole(trial, plan);
}

const char *replay_first(struct trial *trial, const struct launch_plan *plan)
{
    trial->lists_reads = true;
    choose(trial, plan);
    trial->lists_reads = false;
    trial->whole = trial->all.count == launch_block_count(trial->launch);
    return trial->all.replay.ending ? trial->all.replay.problem : NULL;
}
