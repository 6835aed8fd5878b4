// What every lane's step does first and last: read its sources, and record its events and results.
#include "replay/machine/block.h"

void replay_note_events(struct replay *replay, const struct occurrence *occurrence)
{
    uint16_t *seen = &replay->events[occurrence->where.site];
    if (!(occurrence->events & ~*seen))
        return;
    *seen |= (uint16_t)occurrence->events;
    replay->all_events |= occurrence->events;
    LIST_ADD(replay->occurrences, *occurrence);
}

void observer_charge(struct block *block, uint64_t steps)
{
    struct observer *observer = block->plan->request->observer;
    observer->steps_left -= MIN(observer->steps_left, steps);
    if (!observer->steps_left)
        block_stop(block, 0, ENDING_BUDGET, "budget");
}

bool observer_enters(struct block *block, const uint32_t *lanes)
{
    struct observer *observer = block->plan->request->observer;
    if (!observer || !observer->enter(observer, block->observed, block->site, lanes))
        return false;
    uint64_t steps = 0;
    for (uint32_t warp = block->first_warp; warp < block->end_warp; warp++)
        steps += (uint64_t)__builtin_popcount(lanes[warp] & observed_lanes(observer, warp));
    observer_charge(block, steps);
    return true;
}

void step_begin(struct lane_step *step, const struct block *block, uint32_t lane)
{
    const struct instruction *instruction = step->instruction;
    step->where = (struct writer){block->index, block->site, lane};
    step->events = 0;
    step->results[0] = step->results[1] = 0;
    step->owner = NULL;
    for (unsigned i = 0; i < op_facts[instruction->op].source_count; i++)
        step->sources[i] = operand_read(block, instruction->sources[i], lane);
}

void step_end(struct block *block, struct lane_step *step, bool observed)
{
    struct replay *part = &block->worker->part;
    if (step->events && !block->plan->kernel->sites.items[block->site].routine)
        block->events |= step->events;
    if (step->events & ~part->events[block->site]) {
        struct occurrence occurrence = {step->where, step->events, {0}, step->results[0]};
        memcpy(occurrence.sources, step->sources, sizeof occurrence.sources);
        replay_note_events(part, &occurrence);
    }
    if (observed)
        block->plan->request->observer->step(block->plan->request->observer, block->observed, step);
    for (unsigned i = 0; i < MAX_RESULTS; i++)
        operand_write(block, step->instruction->results[i], step->where.thread, step->results[i]);
}
