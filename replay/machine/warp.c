// Shuffles, votes, matches and reductions, for lanes that have met.
#include "replay/machine/block.h"

// PTX ISA, "shfl.sync": the last operand holds a segment mask in bits 8 to 12, and a bound in bits 0 to 4.
static void shuffle(struct lane_step *step, int lane)
{
    int distance = (int)(step->sources[2] & 31), segment = (int)(step->sources[3] >> 8 & 31);
    int first = lane & segment, bound = first | ((int)(step->sources[3] & 31) & ~segment), from;
    switch (step->instruction->mode) {
    case SHUFFLE_UP: from = lane - distance; break;
    case SHUFFLE_DOWN: from = lane + distance; break;
    case SHUFFLE_BUTTERFLY: from = lane ^ distance; break;
    default: from = first | (distance & ~segment); break;
    }
    step->results[1] = step->instruction->mode == SHUFFLE_UP ? from >= bound : from <= bound;
    from = step->results[1] ? from : lane;
    step->peer = step->where.thread - (unsigned)lane + (unsigned)from;
    step->results[0] = step->warp_values[from];
    step->events = step->members >> from & 1 ? 0 : EVENT_UNSPECIFIED;
}

static uint32_t members_with(const struct lane_step *step, uint64_t value)
{
    uint32_t lanes = 0;
    EACH_BIT(bit, step->members)
        lanes |= (uint32_t)(step->warp_values[bit] == value) << bit;
    return lanes;
}

static void vote(struct lane_step *step)
{
    uint32_t yes = members_with(step, 1);
    switch (step->instruction->mode) {
    case VOTE_ALL: step->results[0] = yes == step->members; break;
    case VOTE_ANY: step->results[0] = yes != 0; break;
    case VOTE_UNIFORM: step->results[0] = !yes || yes == step->members; break;
    default: step->results[0] = yes; break;
    }
}

static void match(struct lane_step *step, uint64_t own)
{
    uint32_t equal = members_with(step, own);
    step->results[1] = equal == step->members;
    step->results[0] = step->instruction->mode == VOTE_ANY || step->results[1] ? equal : 0;
}

static void reduce(struct lane_step *step, uint32_t lane)
{
    step->results[0] = step->warp_values[lane];
    EACH_BIT(bit, step->members & ~(1U << lane))
        step->results[0] = evaluate_atomic(step->instruction, SPACE_SHARED, 0, step->results[0], step->warp_values[bit],
                                           0, &step->events);
}

void step_warps(struct block *block, const struct instruction *instruction, bool observed)
{
    for (uint32_t warp = block->first_warp; warp < block->end_warp && instruction->op != OP_WARP_BARRIER; warp++) {
        uint64_t values[WARP_SIZE] = {0};
        EACH_BIT(bit, block->active[warp])
            values[bit] = type_truncate(instruction->source_type,
                                        operand_read(block, instruction->sources[1], warp * WARP_SIZE + bit));
        struct lane_step step = {.instruction = instruction, .warp_values = values};
        EACH_BIT(bit, block->active[warp]) {
            step_begin(&step, block, warp * WARP_SIZE + bit);
            step.members = (uint32_t)step.sources[0] & block->active[warp];
            switch (instruction->op) {
            case OP_SHUFFLE: shuffle(&step, (int)bit); break;
            case OP_VOTE: vote(&step); break;
            case OP_MATCH: match(&step, values[bit]); break;
            default: reduce(&step, bit); break;
            }
            step_end(block, &step, observed);
        }
    }
}
