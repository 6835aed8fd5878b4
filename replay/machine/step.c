// Instructions, one lane at a time.
#include "replay/machine/block.h"

// Time passes quickly in a replay, so that a kernel which waits for the clock does not use up the budget.
enum { CLOCK_STEP = 1 << 16 };

uint64_t special_value(const struct block *block, const struct instruction *instruction, uint32_t lane)
{
    const struct launch *launch = block->plan->request->launch;
    unsigned special = instruction->mode, axis = special % 3;
    uint32_t bit = 1U << lane % WARP_SIZE;
    if (special >= SPECIAL_CLUSTER && special < SPECIAL_WARP)
        return cluster_special(block, special);
    switch (special < SPECIAL_LANE ? special - axis : special) {
    case SPECIAL_THREAD: return block->plan->thread_positions[axis][lane];
    case SPECIAL_BLOCK_SIZE: return launch->block[axis];
    case SPECIAL_BLOCK: return block->position[axis];
    case SPECIAL_GRID_SIZE: return launch->grid[axis];
    case SPECIAL_LANE: return lane % WARP_SIZE;
    case SPECIAL_LANES_EQUAL: return bit;
    case SPECIAL_LANES_BELOW: return bit - 1;
    case SPECIAL_LANES_UP_TO: return bit | (bit - 1);
    case SPECIAL_LANES_ABOVE: return ~(bit | (bit - 1));
    case SPECIAL_LANES_FROM: return ~(bit - 1);
    case SPECIAL_DYNAMIC_SHARED_SIZE: return launch->dynamic_shared_size;
    case SPECIAL_SITE: return (uint64_t)instruction->immediate;
    case SPECIAL_GRID_WORKSPACE_HIGH: return launch->cooperative ? WINDOW_VARIABLES : 0;
    case SPECIAL_WARP: return lane / WARP_SIZE;
    case SPECIAL_CLOCK: return block->worker->clock;
    default: return 0;
    }
}

static uint32_t find_leader(const struct block *block, const struct instruction *instruction, uint32_t warp)
{
    EACH_BIT(bit, block->active[warp])
        if (!(cell_read(block, instruction->sources[0].low, warp * WARP_SIZE + bit) & 1))
            return bit;
    return WARP_SIZE;
}

static void step_state(struct block *block, struct lane_step *step)
{
    const struct instruction *instruction = step->instruction;
    uint32_t warp = step->where.thread / WARP_SIZE;
    if (instruction->op == OP_SYMBOL) {
        step->results[0] = block->plan->symbol_addresses[instruction->immediate];
    } else if (instruction->op == OP_LEADER) {
        step->results[0] = find_leader(block, instruction, warp);
    } else if (instruction->op == OP_ACTIVE_MASK) {
        // Which lanes happen to run together is the scheduler's choice.
        step->results[0] = block->active[warp];
        step->events = EVENT_UNSPECIFIED;
    } else {
        step->results[0] = special_value(block, instruction, step->where.thread);
        step->events = instruction->mode >= SPECIAL_WARP ? EVENT_UNSPECIFIED : 0;
    }
}

static void step_pure(struct block *block, struct lane_step *step)
{
    const struct replay_request *request = block->plan->request;
    const struct instruction *instruction = step->instruction;
    step->events =
        evaluate(instruction, request->meanings ? request->meanings[block->site] : 0, step->sources, step->results);
    if (!request->count_decisions || !type_is_float(instruction->source_type) ||
        request->kernel->sites.items[block->site].routine)
        return;
    if (instruction->op == OP_COMPARE ||
        (instruction->op == OP_CONVERT && (instruction->flags & FLAG_INTEGRAL || !type_is_float(instruction->type))))
        block->worker->part.decisions +=
            hash_pair(step->results[0], (block->index * MAX_THREADS + step->where.thread) * MAX_SITES + block->site);
}

static void step_lane(struct block *block, struct lane_step *step, uint32_t lane, bool observed)
{
    step_begin(step, block, lane);
    switch (op_facts[step->instruction->op].class) {
    case CLASS_PURE: step_pure(block, step); break;
    case CLASS_STATE: step_state(block, step); break;
    case CLASS_MEMORY: step_access(block, step, observed); return;
    default: step_print(block, step); break;
    }
    step_end(block, step, observed);
}

void step_lanes(struct block *block, const struct instruction *instruction, bool observed)
{
    switch (instruction->op) {
    case OP_TILE: step_tiles(block, instruction); return;
    case OP_GROUP_BARRIER: return;
    case OP_BULK: step_bulk(block, instruction); return;
    case OP_SIGNAL: step_signals(block, instruction); return;
    case OP_COLUMNS: step_columns(block, instruction); return;
    case OP_TENSOR_COPY: step_tensor_copies(block, instruction); return;
    case OP_TENSOR_TILE: step_tensor_tiles(block, instruction); return;
    default: break;
    }
    if (op_facts[instruction->op].class == CLASS_WARP) {
        (instruction->op == OP_MATRIX ? step_matrix : step_warps)(block, instruction, observed);
        return;
    }
    if (instruction->op == OP_SPECIAL && instruction->mode == SPECIAL_CLOCK)
        block->worker->clock += CLOCK_STEP;
    struct lane_step step = {.instruction = instruction};
    EACH_LANE(lane, block)
        if (!block_stopped(block))
            step_lane(block, &step, lane, observed);
}

// Those of the lanes whose sources are all the first one's.
static uint32_t lanes_alike(const struct block *block, const struct instruction *instruction, uint32_t first_lane,
                            uint32_t lanes)
{
    uint32_t leader = first_lane + (uint32_t)__builtin_ctz(lanes);
    EACH_CELL(name, instruction->sources, op_facts[instruction->op].source_count) {
        uint32_t bits = cell_read(block, name, leader);
        EACH_BIT(bit, cell_is_uniform(block, name) ? 0 : lanes)
            lanes &= ~((uint32_t)(cell_read(block, name, first_lane + bit) != bits) << bit);
    }
    return lanes;
}

// In a flood of NaNs, neighbours compute the same and raise the same events. Returns the lanes that are left.
static uint32_t step_alike(struct block *block, struct lane_step *step, uint32_t first_lane, uint32_t lanes)
{
    const struct instruction *instruction = step->instruction;
    uint32_t alike = lanes_alike(block, instruction, first_lane, lanes);
    uint32_t leader = first_lane + (uint32_t)__builtin_ctz(lanes);
    step_lane(block, step, leader, false);
    EACH_CELL(name, instruction->results, MAX_RESULTS)
        EACH_BIT(bit, name ? alike : 0)
            cell_lanes(block, name)[first_lane + bit] = cell_lanes(block, name)[leader];
    return lanes & ~alike;
}

void step_some(struct block *block, const struct instruction *instruction, uint32_t first_lane, uint32_t lanes)
{
    struct lane_step step = {.instruction = instruction};
    if (lanes & (lanes - 1) && op_facts[instruction->op].class == CLASS_PURE && !block_stopped(block) &&
        !block->plan->request->count_decisions)
        lanes = step_alike(block, &step, first_lane, lanes);
    EACH_BIT(bit, lanes)
        if (!block_stopped(block))
            step_lane(block, &step, first_lane + bit, false);
}
