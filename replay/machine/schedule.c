// Which lanes of a block run next. Always running the lowest site brings diverged lanes back together.
#include "replay/machine/block.h"

bool lanes_changed(struct block *block)
{
    uint32_t first = block->plan->warps, end = 0, left_out = 0, full = 0;
    for (uint32_t warp = 0; warp < block->plan->warps; warp++) {
        left_out |= block->active[warp] ^ block->live[warp];
        full += block->active[warp] == UINT32_MAX;
        if (block->active[warp]) {
            first = MIN(first, warp);
            end = warp + 1;
        }
    }
    block->first_warp = MIN(first, end);
    block->end_warp = end;
    block->all_active = !left_out;
    block->dense = full == end - block->first_warp;
    return end != 0;
}

static struct waiting *find_or_add(struct block *block, uint32_t site, enum wait wait, unsigned barrier)
{
    LIST_EACH(group, block->waiting)
        if (group->site == site && group->wait == wait && group->barrier == barrier)
            return group;
    LIST_ADD(block->waiting, (struct waiting){site, wait, barrier, {0}});
    return &block->waiting.items[block->waiting.count - 1];
}

void lanes_park(struct block *block, const uint32_t *lanes, uint32_t site, enum wait wait, unsigned barrier)
{
    struct waiting *group = NULL;
    for (uint32_t warp = 0; warp < block->plan->warps; warp++) {
        uint32_t leaving = lanes[warp] & block->active[warp];
        if (!leaving)
            continue;
        group = group ? group : find_or_add(block, site, wait, barrier);
        group->lanes[warp] |= leaving;
        block->active[warp] &= ~leaving;
    }
}

static void remove_group(struct block *block, size_t index)
{
    if (index != --block->waiting.count)
        block->waiting.items[index] = block->waiting.items[block->waiting.count];
}

// Machine code relies on a warp's lanes being in step: the assembler drops a __syncwarp() where it knows that they are.
static bool runs_by_warps(const struct block *block)
{
    return block->plan->request->schedule != SCHEDULE_TOGETHER && block->plan->kernel->machine_code;
}

static bool can_join(const struct block *block, const struct waiting *group)
{
    if (group->wait != WAIT_NONE)
        return group->wait == WAIT_WARP;
    return block->plan->request->schedule == SCHEDULE_TOGETHER ||
           (runs_by_warps(block) && group->lanes[block->picked_warp]);
}

static void remove_if_empty(struct block *block, size_t index)
{
    if (!memcmp(block->waiting.items[index].lanes, (uint32_t[MAX_WARPS]){0}, sizeof block->active))
        remove_group(block, index);
}

void lanes_gather(struct block *block)
{
    for (size_t index = block->waiting.count; index--;) {
        struct waiting *group = &block->waiting.items[index];
        if (group->site != block->site || !can_join(block, group))
            continue;
        if (runs_by_warps(block) && group->wait == WAIT_NONE) {
            block->active[block->picked_warp] |= group->lanes[block->picked_warp];
            group->lanes[block->picked_warp] = 0;
            remove_if_empty(block, index);
            continue;
        }
        for (uint32_t warp = 0; warp < block->plan->warps; warp++)
            block->active[warp] |= group->lanes[warp];
        remove_group(block, index);
    }
    lanes_changed(block);
}

uint32_t lanes_next_meeting(const struct block *block, uint32_t site)
{
    uint32_t lowest = NO_SITE;
    LIST_EACH(group, block->waiting)
        if (group->wait == WAIT_NONE && can_join(block, group) && group->site >= site)
            lowest = MIN(lowest, group->site);
    return lowest;
}

// Returns the lanes of the picked warp that are ready, or 0 when no warp has any.
static uint32_t pick_warp(struct block *block, bool backward)
{
    uint32_t ready = 0;
    for (uint32_t i = 0; i < block->plan->warps && !ready; i++) {
        block->picked_warp = backward ? block->plan->warps - 1 - i : i;
        LIST_EACH(group, block->waiting)
            ready |= group->wait == WAIT_NONE ? group->lanes[block->picked_warp] : 0;
    }
    return ready;
}

static bool pick_lane(struct block *block, uint32_t ready, bool backward)
{
    uint32_t warp = block->picked_warp;
    block->active[warp] = 1U << (backward ? 31 - __builtin_clz(ready) : __builtin_ctz(ready));
    size_t index = 0;
    while (!(block->waiting.items[index].lanes[warp] & block->active[warp]))
        index++;
    block->site = block->waiting.items[index].site;
    block->waiting.items[index].lanes[warp] &= ~block->active[warp];
    remove_if_empty(block, index);
    return lanes_changed(block);
}

bool lanes_pick(struct block *block)
{
    enum schedule schedule = block->plan->request->schedule;
    if (schedule != SCHEDULE_TOGETHER) {
        uint32_t ready = pick_warp(block, schedule == SCHEDULE_BACKWARD);
        if (ready && !runs_by_warps(block))
            return pick_lane(block, ready, schedule == SCHEDULE_BACKWARD);
    }
    uint32_t lowest = lanes_next_meeting(block, 0);
    if (lowest == NO_SITE)
        return false;
    block->site = lowest;
    lanes_gather(block);
    return true;
}

bool lanes_wake(struct block *block, enum wait wait)
{
    bool any = false;
    LIST_EACH(group, block->waiting)
        if (group->wait == wait) {
            group->wait = WAIT_NONE;
            any = true;
        }
    return any;
}

// Threads that have exited count as arrived, wherever others wait for them.
void lanes_exit(struct block *block, const uint32_t *lanes)
{
    for (uint32_t warp = 0; warp < block->plan->warps; warp++) {
        uint32_t leaving = lanes[warp];
        block->live[warp] &= ~leaving;
        block->active[warp] &= ~leaving;
    }
    lanes_wake(block, WAIT_WARP);
    barriers_recheck(block);
    cluster_recheck(block->cluster);
}

// Lanes that would only exit there do so now, which leaves the others "all active".
void block_send(struct block *block, const uint32_t *lanes, uint32_t target)
{
    const struct instruction *there = &block->plan->kernel->code.items[target];
    bool yields = block->spins && target <= block->site;
    if (there->op == OP_EXIT && !there->guard)
        lanes_exit(block, lanes);
    else
        lanes_park(block, lanes, target, yields ? WAIT_POLL : WAIT_NONE, 0);
    block->spins &= !yields;
}
