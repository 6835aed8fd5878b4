// The executor's inner loop: computations, and the branches, barriers and exits that need no scheduling.
#include "replay/simd/vector_loop.h"

// While some lanes run the body of an `if`, this is the state to come back to at its end.
struct detour {
    words active[MAX_WARPS / WIDTH];
    uint32_t end; // NO_SITE when there is no detour
    uint32_t first_warp, end_warp;
    bool all_active, dense;
};

// For each of the warps from `first` on, its lanes that lie below `end`.
INLINE words warp_lanes_below(uint32_t first, uint32_t end)
{
    words count = end - (lane_numbers() + first) * WARP_SIZE;
    return choose((integers)count >= WARP_SIZE, broadcast(UINT32_MAX),
                  choose((integers)count < 0, broadcast(0), (broadcast(1) << (count & 31)) - 1));
}

// Sets every vector of `lanes` that holds a warp below end_warp.
INLINE void lanes_where(struct block *block, cell predicate, bool negated, uint32_t *lanes)
{
    if (block->forms[predicate] & FORM_INTERVAL) {
        ramp interval = block->ramps[predicate];
        uint32_t flip = interval[INTERVAL_INSIDE] == negated ? UINT32_MAX : 0;
        for (uint32_t warp = 0; warp < block->end_warp; warp += WIDTH)
            *(loose_words *)(lanes + warp) =
                *(const words *)(block->active + warp) & (warp_lanes_below(warp, interval[INTERVAL_FROM]) ^
                                                          warp_lanes_below(warp, interval[INTERVAL_END]) ^ flip);
        return;
    }
    const uint32_t *values = cell_lanes(block, predicate);
    cell_fill(block, predicate);
    for (uint32_t warp = 0; warp < block->end_warp; warp += WIDTH)
        *(loose_words *)(lanes + warp) = broadcast(0);
    for (uint32_t warp = block->first_warp; warp < block->end_warp; warp++) {
        uint32_t bits = 0;
        for (unsigned lane = 0; lane < WARP_SIZE; lane += WIDTH)
            bits |= (uint32_t)mask_unequal(*(const words *)(values + (size_t)warp * WARP_SIZE + lane) & 1,
                                           broadcast(negated))
                    << lane;
        lanes[warp] = bits & block->active[warp];
    }
}

void SIMD_NAME(lanes_where)(struct block *block, cell predicate, bool negated, uint32_t *lanes)
{
    lanes_where(block, predicate, negated, lanes);
}

enum taken { TAKEN_BY_NONE, TAKEN_BY_SOME, TAKEN_BY_ALL };

// The warps that hold some of the lanes from `from` up to `end`, which is above it.
INLINE uint32_t warps_between(uint32_t from, uint32_t end)
{
    return UINT32_MAX << from / WARP_SIZE & UINT32_MAX >> (MAX_WARPS - 1 - (end - 1) / WARP_SIZE);
}

// When only some take the branch, `staying` has the others, `warps` their warps, and `dense` whether they fill them.
INLINE enum taken decide(struct block *block, const struct instruction *branch, words *staying, uint32_t *warps,
                         bool *dense)
{
    const ramp *guard = &block->ramps[branch->guard];
    if (cell_is_uniform(block, branch->guard))
        return !branch->guard || ((*guard)[RAMP_FIRST] & 1) != branch->guard_negated ? TAKEN_BY_ALL : TAKEN_BY_NONE;
    lanes_where(block, branch->guard, !branch->guard_negated, (uint32_t *)staying);
    // This gives the same as the loop below, without waiting for the vectors.
    if (block->forms[branch->guard] & FORM_INTERVAL && block->dense &&
        (*guard)[INTERVAL_INSIDE] == branch->guard_negated) {
        uint32_t first = block->first_warp * WARP_SIZE, last = block->end_warp * WARP_SIZE;
        uint32_t from = MAX((*guard)[INTERVAL_FROM], first), end = MIN((*guard)[INTERVAL_END], last);
        if (from >= end)
            return TAKEN_BY_ALL;
        *warps = warps_between(from, end);
        *dense = (from | end) % WARP_SIZE == 0;
        return end - from < last - first ? TAKEN_BY_SOME : TAKEN_BY_NONE;
    }
    uint32_t leaving = 0, full = 0;
    for (uint32_t warp = 0; warp < block->end_warp; warp += WIDTH) {
        *warps |= (uint32_t)mask_unequal(staying[warp / WIDTH], broadcast(0)) << warp;
        full |= (uint32_t)mask_of(where_equal(staying[warp / WIDTH], broadcast(UINT32_MAX))) << warp;
        leaving |= mask_unequal(staying[warp / WIDTH], *(const words *)(block->active + warp));
    }
    // Adding its lowest bit clears a mask that has no gaps.
    *dense = full == *warps && !(full & (full + (full & -full)));
    return !*warps ? TAKEN_BY_ALL : leaving ? TAKEN_BY_SOME : TAKEN_BY_NONE;
}

// False when the scheduler has to run it. Otherwise *site is where the active lanes go on.
INLINE bool branch(struct block *block, const struct instruction *instruction, uint32_t *site, uint32_t meeting,
                   struct detour *detour)
{
    words staying[MAX_WARPS / WIDTH];
    uint32_t target = (uint32_t)instruction->immediate, warps = 0;
    bool dense = false, on_detour = detour->end != NO_SITE, forward = target > *site;
    if (target > MIN(meeting, detour->end) && !cell_is_uniform(block, instruction->guard))
        return false;
    enum taken taken = decide(block, instruction, staying, &warps, &dense);
    if (taken == TAKEN_BY_NONE) {
        ++*site;
        return true;
    }
    if (target > MIN(meeting, detour->end) || block->spins || (on_detour && !forward))
        return false;
    if (taken == TAKEN_BY_ALL) {
        *site = target;
        return true;
    }
    if (on_detour || !forward)
        return false;
    for (uint32_t i = 0; i * WIDTH < block->end_warp; i++) {
        detour->active[i] = ((words *)block->active)[i];
        ((words *)block->active)[i] = staying[i];
    }
    detour->end = target;
    detour->first_warp = block->first_warp;
    detour->end_warp = block->end_warp;
    detour->all_active = block->all_active;
    detour->dense = block->dense;
    block->first_warp = (uint32_t)__builtin_ctz(warps);
    block->end_warp = 32 - (uint32_t)__builtin_clz(warps);
    block->all_active = false;
    block->dense = dense;
    ++*site;
    return true;
}

INLINE void come_back(struct block *block, struct detour *detour)
{
    for (uint32_t i = 0; i * WIDTH < detour->end_warp; i++)
        ((words *)block->active)[i] = detour->active[i];
    block->first_warp = detour->first_warp;
    block->end_warp = detour->end_warp;
    block->all_active = detour->all_active;
    block->dense = detour->dense;
    detour->end = NO_SITE;
}

// Gives the scheduler the lanes that skipped the detour.
INLINE void hand_over(struct block *block, struct detour *detour)
{
    words skipped[MAX_WARPS / WIDTH] = {0};
    uint32_t end = detour->end;
    for (uint32_t i = 0; i * WIDTH < detour->end_warp; i++)
        skipped[i] = detour->active[i] ^ ((words *)block->active)[i];
    come_back(block, detour);
    block_send(block, (const uint32_t *)skipped, end);
    lanes_changed(block);
}

// See barrier_arrive().
INLINE bool passes_barrier(const struct block *block, const struct instruction *instruction)
{
    return block->all_active && instruction->mode == BARRIER_SYNC && !instruction->guard &&
           cell_is_uniform(block, instruction->sources[0].low) && !block->barriers_in_use &&
           block->plan->request->schedule == SCHEDULE_TOGETHER;
}

bool SIMD_NAME(run_ahead)(struct block *block, uint32_t meeting)
{
    const struct instruction *code = block->plan->kernel->code.items;
    handler *const *straight = block->plan->straight;
    struct replay *part = &block->worker->part;
    struct detour detour = {.end = NO_SITE};
    uint32_t site = block->site;
    for (bool going = true; going && !part->ending;) {
        uint32_t start = site, stop = MIN(meeting, detour.end),
                 lanes = (block->end_warp - block->first_warp) * WARP_SIZE;
        const struct instruction *instruction = &code[site];
        for (handler *run; site != stop && (run = straight[site]) && !part->ending; site++, instruction++) {
            block->site = site;
            run(block, instruction);
        }
        part->cost += (uint64_t)(site - start) * lanes;
        if (site == detour.end) {
            come_back(block, &detour);
            continue;
        }
        if (site == meeting || part->cost + lanes > block->worker->budget || part->ending)
            break;
        if (instruction->op == OP_EXIT && !instruction->guard && block->all_active && !block->barriers_in_use) {
            part->cost += lanes;
            memset(block->active, 0, sizeof block->active);
            block->first_warp = block->end_warp = 0;
            break;
        }
        if (instruction->op == OP_BRANCH)
            going = branch(block, instruction, &site, meeting, &detour);
        else
            site += going = instruction->op == OP_BARRIER && passes_barrier(block, instruction);
        part->cost += going ? lanes : 0;
    }
    block->site = site;
    if (detour.end == NO_SITE)
        return false;
    hand_over(block, &detour);
    return true;
}
