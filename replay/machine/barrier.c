// Waiting for other threads: a block's and a cluster's barriers, and the meeting that comes before each warp
// instruction.
#include "kernel/ir/tile.h"
#include "replay/machine/block.h"

void tell_observer(struct block *block, const uint32_t *threads, bool within_warps)
{
    struct observer *observer = block->plan->request->observer;
    if (observer && observer->synchronize)
        observer->synchronize(observer, block->observed, threads, within_warps);
}

// PTX ISA, "bar": arrivals count in whole warps.
static bool is_complete(const struct block *block, const struct barrier_state *barrier)
{
    uint32_t arrived = 0;
    bool everyone = true;
    for (uint32_t warp = 0; warp < block->plan->warps; warp++) {
        bool whole = !(block->live[warp] & ~barrier->arrived[warp]);
        arrived += whole && barrier->arrived[warp] ? WARP_SIZE : 0;
        everyone &= whole;
    }
    return everyone || (barrier->expected && arrived >= barrier->expected);
}

static void release(struct block *block, unsigned number)
{
    const struct barrier_state *barrier = &block->barriers[number];
    block->barriers_in_use &= ~(1U << number);
    tell_observer(block, barrier->arrived, false);
    LIST_EACH(group, block->waiting) {
        if (group->wait != WAIT_BARRIER || group->barrier != number)
            continue;
        group->wait = WAIT_NONE;
        const struct instruction *instruction = &block->plan->kernel->code.items[group->site - 1];
        uint32_t result = instruction->mode == BARRIER_COUNT ? barrier->true_count
                          : instruction->mode == BARRIER_ALL ? barrier->true_count == barrier->arrivals
                                                             : barrier->true_count != 0;
        for (uint32_t warp = 0; instruction->results[0].low && warp < block->plan->warps; warp++)
            EACH_BIT(bit, group->lanes[warp])
                operand_write(block, instruction->results[0], warp * WARP_SIZE + bit, result);
    }
}

void barriers_recheck(struct block *block)
{
    EACH_BIT(number, block->barriers_in_use)
        if (is_complete(block, &block->barriers[number]))
            release(block, number);
}

bool barrier_arrive(struct block *block, const struct instruction *instruction)
{
    if (block->all_active && instruction->mode == BARRIER_SYNC && cell_is_uniform(block, instruction->sources[0].low) &&
        !block->barriers_in_use && block->plan->request->schedule == SCHEDULE_TOGETHER) {
        tell_observer(block, block->active, false);
        return true;
    }
    EACH_LANE(lane, block) {
        uint32_t number = cell_read(block, instruction->sources[0].low, lane) % BARRIER_COUNT_LIMIT;
        struct barrier_state *barrier = &block->barriers[number];
        if (!(block->barriers_in_use >> number & 1))
            *barrier = (struct barrier_state){.expected = cell_read(block, instruction->sources[1].low, lane)};
        block->barriers_in_use |= 1U << number;
        barrier->arrived[lane / WARP_SIZE] |= 1U << lane % WARP_SIZE;
        barrier->arrivals++;
        barrier->true_count += cell_read(block, instruction->sources[2].low, lane) & 1;
    }
    EACH_BIT(number, block->barriers_in_use) {
        uint32_t lanes[MAX_WARPS] = {0};
        EACH_LANE(lane, block)
            if (cell_read(block, instruction->sources[0].low, lane) % BARRIER_COUNT_LIMIT == number)
                lanes[lane / WARP_SIZE] |= 1U << lane % WARP_SIZE;
        lanes_park(block, lanes, block->site + 1, instruction->mode == BARRIER_ARRIVE ? WAIT_NONE : WAIT_BARRIER,
                   number);
    }
    barriers_recheck(block);
    return false;
}

// The lanes of `candidates` whose live partners are all `present`.
static uint32_t lanes_with_partners(const struct block *block, cell members, uint32_t warp, uint32_t candidates,
                                    uint32_t present)
{
    uint32_t absent = block->live[warp] & ~present, ready = 0;
    if (!absent)
        return candidates;
    EACH_BIT(bit, candidates)
        ready |= (uint32_t) !(cell_read(block, members, warp * WARP_SIZE + bit) & absent) << bit;
    return ready;
}

// Where any warp of a group is not there in full, all its lanes.
static uint32_t lanes_before_warpgroup(const struct block *block, uint32_t warp)
{
    enum { GROUP = TILE_THREADS / WARP_SIZE };
    for (uint32_t other = warp - warp % GROUP; other < warp - warp % GROUP + GROUP; other++)
        if (block->live[other] & ~block->active[other])
            return UINT32_MAX;
    return 0;
}

bool warps_meet(struct block *block, const struct instruction *instruction)
{
    if (!block->all_active) {
        uint32_t early[MAX_WARPS] = {0};
        for (uint32_t warp = block->first_warp; warp < block->end_warp; warp++)
            early[warp] = op_joins_warpgroup(instruction->op)
                              ? lanes_before_warpgroup(block, warp)
                              : ~lanes_with_partners(block, instruction->sources[0].low, warp, block->active[warp],
                                                     block->active[warp]);
        lanes_park(block, early, block->site, WAIT_WARP, 0);
        if (!lanes_changed(block))
            return false;
    }
    tell_observer(block, block->active, !op_joins_warpgroup(instruction->op));
    return true;
}

bool warps_meet_apart(struct block *block)
{
    const struct instruction *code = block->plan->kernel->code.items;
    uint32_t present[MAX_WARPS] = {0}, released[MAX_WARPS] = {0};
    LIST_EACH(group, block->waiting)
        for (uint32_t warp = 0;
             group->wait == WAIT_WARP && code[group->site].op == OP_WARP_BARRIER && warp < block->plan->warps; warp++)
            present[warp] |= group->lanes[warp];
    bool any = false;
    for (size_t index = block->waiting.count; index--;) {
        struct waiting *group = &block->waiting.items[index];
        uint32_t site = group->site, remaining = 0;
        if (group->wait != WAIT_WARP || code[site].op != OP_WARP_BARRIER)
            continue;
        for (uint32_t warp = 0; warp < block->plan->warps; warp++) {
            block->active[warp] =
                lanes_with_partners(block, code[site].sources[0].low, warp, group->lanes[warp], present[warp]);
            released[warp] |= block->active[warp];
            remaining |= group->lanes[warp] &= ~block->active[warp];
            any |= block->active[warp] != 0;
        }
        if (!remaining)
            *group = block->waiting.items[--block->waiting.count];
        lanes_park(block, block->active, site + 1, WAIT_NONE, 0);
    }
    tell_observer(block, released, true);
    return any;
}

// PTX ISA, "barrier.cluster": a round is over when every thread that has not exited has arrived.
void cluster_recheck(struct cluster *cluster)
{
    uint32_t any = 0;
    if (!cluster->has_met)
        return;
    EACH_MEMBER(member, cluster)
        for (uint32_t warp = 0; warp < (*member)->plan->warps && !(*member)->over; warp++) {
            if ((*member)->live[warp] & ~(*member)->arrived[warp])
                return;
            any |= (*member)->arrived[warp];
        }
    if (!any)
        return;
    EACH_MEMBER(member, cluster) {
        struct block *block = *member;
        tell_observer(block, block->arrived, false);
        memcpy(block->released, block->arrived, sizeof block->released);
        memset(block->arrived, 0, sizeof block->arrived);
        lanes_wake(block, WAIT_CLUSTER);
        block->worker->progress++;
    }
}

void cluster_meet(struct block *block, const struct instruction *instruction)
{
    bool arrives = instruction->mode == BARRIER_ARRIVE;
    uint32_t passing[MAX_WARPS] = {0};
    if (!block->cluster->has_met)
        EACH_MEMBER(member, block->cluster) {
            memset((*member)->arrived, 0, sizeof block->arrived);
            memset((*member)->released, 0, sizeof block->released);
        }
    block->cluster->has_met = true;
    for (uint32_t warp = block->first_warp; warp < block->end_warp; warp++) {
        passing[warp] = block->active[warp] & (arrives ? UINT32_MAX : block->released[warp]);
        block->released[warp] &= ~passing[warp];
        block->arrived[warp] |= arrives ? passing[warp] : 0;
    }
    lanes_park(block, passing, block->site + 1, WAIT_NONE, 0);
    lanes_park(block, block->active, block->site, WAIT_CLUSTER, 0);
    cluster_recheck(block->cluster);
}
