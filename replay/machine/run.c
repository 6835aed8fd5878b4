// The loop that runs a block's lanes.
#include "replay/machine/script.h"

enum share { SHARE_NONE, SHARE_SOME, SHARE_ALL };

// How many of the active lanes the guard lets through. `chosen` is set for SHARE_SOME only.
static enum share apply_guard(struct block *block, const struct instruction *instruction, uint32_t *chosen)
{
    if (cell_is_uniform(block, instruction->guard))
        return !instruction->guard || (cell_read(block, instruction->guard, 0) & 1) != instruction->guard_negated
                   ? SHARE_ALL
                   : SHARE_NONE;
    memset(chosen, 0, MAX_WARPS * sizeof *chosen);
    block->plan->lanes_where(block, instruction->guard, instruction->guard_negated, chosen);
    uint32_t any = 0, missing = 0;
    for (uint32_t warp = block->first_warp; warp < block->end_warp; warp++) {
        any |= chosen[warp];
        missing |= chosen[warp] ^ block->active[warp];
    }
    return !any ? SHARE_NONE : missing ? SHARE_SOME : SHARE_ALL;
}

// Shows the observer the lanes that the guard holds back, and all lanes of an instruction that computes nothing.
static void observe_guard(struct block *block, const struct instruction *instruction)
{
    struct observer *observer = block->plan->request->observer;
    bool computes = op_facts[instruction->op].class != CLASS_CONTROL || instruction->op == OP_PRINT;
    struct lane_step step = {.instruction = instruction};
    EACH_LANE(lane, block) {
        bool skipped =
            instruction->guard && (cell_read(block, instruction->guard, lane) & 1) == instruction->guard_negated;
        if ((!skipped && computes) || (observer->threads && lane >= observer->threads))
            continue;
        step_begin(&step, block, lane);
        step.skipped = skipped;
        observer->step(observer, block->observed, &step);
    }
}

static void jump(struct block *block, const struct instruction *instruction, const uint32_t *lanes)
{
    const struct kernel *kernel = block->plan->kernel;
    for (uint32_t warp = 0; warp < block->plan->warps; warp++)
        EACH_BIT(bit, lanes[warp]) {
            uint64_t target = operand_read(block, instruction->sources[0], warp * WARP_SIZE + bit);
            if (instruction->mode == JUMP_CALL) {
                bool ours = target >> 32 == WINDOW_FUNCTION && (uint32_t)target < kernel->symbols.count;
                const struct symbol *function =
                    ours ? &kernel->symbols.items[(uint32_t)target] : table_get(&block->plan->functions, target);
                target = function ? function->entry : NO_SITE;
            }
            uint32_t one[MAX_WARPS] = {0};
            one[warp] = 1U << bit;
            if (target < kernel->code.count && kernel->sites.items[target].leads)
                lanes_park(block, one, (uint32_t)target, WAIT_NONE, 0);
            else
                block_stop(block, warp * WARP_SIZE + bit, ENDING_UNSUPPORTED,
                           "an indirect call goes to a function that no table in the PTX names");
        }
}

// Runs a control instruction for `lanes`. The lanes that stay active go on at the next site.
static void control(struct block *block, const struct instruction *instruction, const uint32_t *lanes)
{
    switch (instruction->op) {
    case OP_BRANCH: block_send(block, lanes, (uint32_t)instruction->immediate); break;
    case OP_JUMP: jump(block, instruction, lanes); break;
    case OP_EXIT: lanes_exit(block, lanes); break;
    default:
        block_stop(block, block->first_warp * WARP_SIZE,
                   instruction->mode == STOP_TRAP ? ENDING_FAULT : ENDING_UNSUPPORTED, "%s",
                   block->plan->kernel->sites.items[block->site].text);
    }
}

static void step_unobserved(struct block *block, const struct instruction *instruction)
{
    step_lanes(block, instruction, false);
}

static void compute(struct block *block, const struct instruction *instruction, bool observed)
{
    handler *shortcut = block->plan->shortcuts[block->site];
    if (block->recorded)
        script_note_computation(block->worker->script, block, shortcut ? shortcut : step_unobserved);
    else if (shortcut && !observed)
        shortcut(block, instruction);
    else
        step_lanes(block, instruction, observed);
}

static void compute_for(struct block *block, const struct instruction *instruction, const uint32_t *lanes,
                        bool observed)
{
    uint32_t running[MAX_WARPS];
    memcpy(running, block->active, sizeof running);
    memcpy(block->active, lanes, sizeof running);
    lanes_changed(block);
    compute(block, instruction, observed);
    memcpy(block->active, running, sizeof running);
    lanes_changed(block);
}

// For an observer that wants only some threads.
static void compute_apart(struct block *block, const struct instruction *instruction, const uint32_t *lanes)
{
    uint32_t parts[2][MAX_WARPS] = {0}, any[2] = {0};
    for (uint32_t warp = block->first_warp; warp < block->end_warp; warp++) {
        any[true] |= parts[true][warp] = lanes[warp] & observed_lanes(block->plan->request->observer, warp);
        any[false] |= parts[false][warp] = lanes[warp] ^ parts[true][warp];
    }
    for (int observed = true; observed >= false; observed--)
        if (any[observed])
            compute_for(block, instruction, parts[observed], observed);
}

// For an instruction at which lanes wait for each other. False when the active lanes have to be picked anew.
static bool meet(struct block *block, const struct instruction *instruction, bool observed)
{
    if (instruction->op == OP_BARRIER)
        return barrier_arrive(block, instruction);
    if (instruction->op == OP_AWAIT)
        return phases_await(block, instruction);
    if (instruction->op == OP_CLUSTER_BARRIER)
        return cluster_meet(block, instruction), false;
    if (!warps_meet(block, instruction))
        return false;
    compute(block, instruction, observed);
    if (block->plan->request->schedule == SCHEDULE_TOGETHER)
        return true;
    lanes_park(block, block->active, kernel_site_after(block->plan->kernel, block->site), WAIT_NONE, 0);
    return false;
}

// Runs any one instruction. False when the active lanes have to be picked anew.
static bool run_carefully(struct block *block, const struct instruction *instruction, uint32_t *meeting)
{
    enum op op = instruction->op;
    uint32_t next = kernel_site_after(block->plan->kernel, block->site);
    bool meets = op_facts[op].class == CLASS_WARP || op == OP_BARRIER || op == OP_AWAIT || op == OP_CLUSTER_BARRIER;
    if (op_facts[op].class == CLASS_WARP && block->waiting.count)
        lanes_gather(block);
    bool observed = observer_enters(block, block->active);
    if (observed && (instruction->guard || op_facts[op].class == CLASS_CONTROL))
        observe_guard(block, instruction);
    if (block->recorded)
        script_note_control(block->worker->script, block, instruction);
    uint32_t chosen[MAX_WARPS], target = (uint32_t)instruction->immediate;
    enum share share = apply_guard(block, instruction, chosen);
    if (share != SHARE_NONE && op == OP_FENCE && instruction->mode == FENCE_MEMORY && block->plan->request->live)
        block->plan->request->live->fence(&block->worker->part.written);
    if (share == SHARE_NONE || op == OP_FENCE) {
        block->site = next;
        return true;
    }
    if (op == OP_BRANCH && share == SHARE_ALL && target <= *meeting && !block->spins) {
        block->site = target;
        return true;
    }
    if (meets) {
        for (uint32_t warp = 0; share == SHARE_SOME && warp < block->plan->warps; warp++)
            chosen[warp] ^= block->active[warp];
        if (share == SHARE_SOME) {
            lanes_park(block, chosen, next, WAIT_NONE, 0);
            lanes_changed(block);
        }
        if (!meet(block, instruction, observed))
            return false;
        *meeting = block->waiting.count ? lanes_next_meeting(block, next) : NO_SITE;
    } else if (op_facts[op].class == CLASS_CONTROL && op != OP_PRINT && !op_is_asynchronous(op)) {
        control(block, instruction, share == SHARE_ALL ? block->active : chosen);
        lanes_park(block, block->active, block->site + 1, WAIT_NONE, 0);
        return false;
    } else if (observed && block->plan->request->observer->threads && op_facts[op].class != CLASS_CONTROL) {
        compute_apart(block, instruction, share == SHARE_ALL ? block->active : chosen);
    } else if (share == SHARE_ALL) {
        compute(block, instruction, observed);
    } else {
        compute_for(block, instruction, chosen, observed);
    }
    block->site = next;
    return true;
}

static void run_active(struct block *block)
{
    const struct plan *plan = block->plan;
    struct replay *part = &block->worker->part;
    for (uint32_t meeting = lanes_next_meeting(block, block->site + 1); !part->ending;) {
        if (!plan->request->observer && !block->recorded && plan->run_ahead(block, meeting))
            meeting = lanes_next_meeting(block, block->site);
        if (part->ending || !block->end_warp)
            return;
        if (block->site == meeting) {
            lanes_gather(block);
            meeting = lanes_next_meeting(block, block->site + 1);
            continue;
        }
        part->cost += (uint64_t)(block->end_warp - block->first_warp) * WARP_SIZE;
        if (part->cost > block->worker->budget)
            block_stop(block, 0, ENDING_BUDGET, "budget");
        else if (!run_carefully(block, &plan->kernel->code.items[block->site], &meeting))
            return;
    }
}

static bool waits_for_signal(const struct block *block)
{
    LIST_EACH(group, block->waiting)
        if (group->wait == WAIT_PHASE || group->wait == WAIT_CLUSTER)
            return true;
    return false;
}

bool block_run(struct block *block)
{
    if (block->fresh && block->worker->script && script_perform(block->worker->script, block))
        return true;
    while (!block_stopped(block)) {
        bool running = block->fresh || lanes_pick(block);
        block->fresh = false;
        if (running)
            run_active(block);
        else if (!block->waiting.count)
            return true;
        else if (warps_meet_apart(block))
            continue;
        else if (lanes_wake(block, WAIT_POLL) || waits_for_signal(block))
            return false;
        else
            block_stop(block, 0, ENDING_STUCK,
                       "threads wait for each other at different barriers or warp instructions");
    }
    return true;
}

void block_finish(struct block *block)
{
    struct observer *observer = block->plan->request->observer;
    if (observer && observer->end_block)
        observer->end_block(observer, block->observed);
    if (block->recorded && !block_stopped(block))
        script_note_end(block->worker->script, block);
    if (block->events)
        LIST_ADD(block->worker->part.flagged, (struct flagged_block){block->index, block->events});
    block->next_spare = block->worker->spare;
    block->worker->spare = block;
}
