// mbarriers: words in shared memory that count arrivals and bytes, and the waits for their phases.
#include "kernel/ir/async.h"
#include "replay/machine/block.h"

enum { FIELD_MASK = (2 << MBARRIER_COUNT_BITS) - 1, COUNT_LIMIT = 1 << MBARRIER_COUNT_BITS };
// After so many, the lanes that a waiting one holds back may be what it waits for.
enum { STALLS_WITH_PARTNERS = 2 };

// NULL when there is none, which ends the replay.
static uint8_t *word_at(struct block *block, uint32_t lane, struct block *owner, uint32_t offset)
{
    if (owner && offset % sizeof(uint64_t) == 0 && offset + sizeof(uint64_t) <= block->plan->shared_size)
        return owner->shared + offset;
    block_stop(block, lane, ENDING_UNSUPPORTED, "an mbarrier is misaligned, or lies outside shared memory");
    return NULL;
}

// What is still to come.
static uint32_t field_of(uint64_t word, unsigned shift)
{
    return (uint32_t) - (word >> shift) & FIELD_MASK;
}

static uint32_t arrivals_in(uint64_t word, unsigned shift)
{
    return (uint32_t) - (word >> (shift + 1)) % COUNT_LIMIT;
}

static uint64_t with_arrivals(uint32_t count, unsigned shift)
{
    return (uint64_t)(-count % COUNT_LIMIT) << (shift + 1);
}

// PTX ISA, "mbarrier": a phase ends when no arrival and no byte is still to come. Returns the word before.
static uint64_t change(struct block *block, uint32_t lane, struct block *owner, uint32_t offset, enum signal mode,
                       uint64_t arrivals, uint32_t more_bytes)
{
    uint8_t *place = word_at(block, lane, owner, offset);
    uint64_t before = 0, after = arrivals;
    if (!place)
        return 0;
    memcpy(&before, place, sizeof before);
    if (mode != SIGNAL_SET) {
        uint32_t expected = arrivals_in(before, MBARRIER_EXPECTED), pending = arrivals_in(before, MBARRIER_PENDING);
        uint32_t bytes = (field_of(before, MBARRIER_BYTES) + more_bytes) & FIELD_MASK;
        if ((uint32_t)arrivals > pending)
            block_stop(block, lane, ENDING_UNSUPPORTED, "more threads arrive at an mbarrier than it expects");
        pending -= (uint32_t)arrivals;
        expected -= mode == SIGNAL_DROP ? (uint32_t)arrivals : 0;
        bool ends = !pending && !bytes;
        after = with_arrivals(expected, MBARRIER_EXPECTED) |
                with_arrivals(ends ? expected : pending, MBARRIER_PENDING) |
                (uint64_t)(-bytes & FIELD_MASK) << MBARRIER_BYTES | (before >> MBARRIER_PHASE ^ ends) << MBARRIER_PHASE;
        if (ends) {
            tell_observer(owner, owner->live, false);
            lanes_wake(owner, WAIT_PHASE);
            lanes_wake(owner, WAIT_PARTNER);
        }
    }
    memcpy(place, &after, sizeof after);
    block->worker->progress += after != before;
    return before;
}

void step_signals(struct block *block, const struct instruction *instruction)
{
    EACH_LANE(lane, block) {
        uint32_t address = cell_read(block, instruction->sources[0].low, lane);
        if (instruction->mode == SIGNAL_MULTICAST) {
            EACH_BIT(rank, (uint16_t)cell_read(block, instruction->sources[2].low, lane))
                change(block, lane, shared_owner(block, shared_address(block, rank, 0)), shared_offset(address),
                       SIGNAL_ARRIVE, cell_read(block, instruction->sources[1].low, lane), 0);
            continue;
        }
        operand_write(block, instruction->results[0], lane,
                      change(block, lane, shared_owner(block, address), shared_offset(address), instruction->mode,
                             operand_read(block, instruction->sources[1], lane),
                             cell_read(block, instruction->sources[2].low, lane)));
    }
}

void signal_bytes(struct block *block, uint32_t lane, struct block *owner, uint32_t offset, uint32_t bytes)
{
    change(block, lane, owner, offset, SIGNAL_ARRIVE, 0, -bytes);
}

// Machine code counts on a warp's lanes meeting again after a branch, with no instruction that replay would wait at.
static void hold_partners(struct block *block, const uint32_t *waiting)
{
    for (size_t index = block->waiting.count; index--;) {
        struct waiting *group = &block->waiting.items[index];
        uint32_t site = group->site, remaining = 0;
        if (group->wait != WAIT_NONE)
            continue;
        for (uint32_t warp = 0; warp < block->plan->warps; warp++) {
            block->active[warp] = waiting[warp] ? group->lanes[warp] : 0;
            remaining |= group->lanes[warp] &= ~block->active[warp];
        }
        if (!remaining)
            *group = block->waiting.items[--block->waiting.count];
        lanes_park(block, block->active, site, WAIT_PARTNER, 0);
    }
}

// A thread may be held up for any time, so even one that only tests a phase waits for as long as others can run.
bool phases_await(struct block *block, const struct instruction *instruction)
{
    uint32_t waiting[MAX_WARPS] = {0}, any = 0;
    EACH_LANE(lane, block) {
        uint32_t address = cell_read(block, instruction->sources[0].low, lane);
        const uint8_t *word = word_at(block, lane, shared_owner(block, address), shared_offset(address));
        bool over = word && word[MBARRIER_PHASE / 8] >> 7 != cell_read(block, instruction->sources[1].low, lane) >> 31;
        if (over)
            operand_write(block, instruction->results[0], lane, true);
        any |= waiting[lane / WARP_SIZE] |= (uint32_t)!over << lane % WARP_SIZE;
    }
    if (!any)
        return true;
    lanes_park(block, waiting, block->site, WAIT_PHASE, 0);
    lanes_park(block, block->active, block->site + 1, WAIT_NONE, 0);
    if (block->plan->kernel->machine_code && block->cluster->stalls < STALLS_WITH_PARTNERS)
        hold_partners(block, waiting);
    return false;
}

void phases_give_up(struct block *block)
{
    LIST_EACH(group, block->waiting) {
        if (group->wait != WAIT_PHASE)
            continue;
        struct operand result = block->plan->kernel->code.items[group->site++].results[0];
        group->wait = WAIT_NONE;
        for (uint32_t warp = 0; warp < block->plan->warps; warp++)
            EACH_BIT(bit, group->lanes[warp])
                operand_write(block, result, warp * WARP_SIZE + bit, false);
    }
    lanes_wake(block, WAIT_PARTNER);
}
