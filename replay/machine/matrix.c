// One element of a matrix product for each lane. Four neighbouring lanes hold a row of A, and four a column of B.
#include "kernel/ir/matrix.h"
#include "ieee/format.h"
#include "ieee/tensor.h"
#include "kernel/target/target.h"
#include "replay/machine/block.h"
#include "replay/machine/narrow.h"

enum { QUAD = 4 };

struct fragments {
    unsigned each; // factors in a lane
    struct tensor_factor factors[2][WARP_SIZE * FP4_TERMS / QUAD];
};

static void read_fragments(const struct block *block, const struct instruction *instruction, uint32_t warp,
                           struct fragments *fragments)
{
    enum type type = (enum type)instruction->immediate;
    struct narrow_factors narrow = matrix_narrow_factors(instruction);
    unsigned width = narrow.in_nibbles ? 4 : type_bits(type);
    fragments->each = 64 / width;
    for (unsigned side = 0; side < 2; side++)
        for (unsigned lane = 0; lane < WARP_SIZE; lane++) {
            uint64_t bits = operand_read(block, instruction->sources[1 + side], warp * WARP_SIZE + lane);
            for (unsigned i = 0; i < fragments->each; i++)
                fragments->factors[side][lane * fragments->each + i] =
                    instruction->mode & MATRIX_NARROW ? narrow_unpack(narrow, side, bits >> i * width)
                                                      : tensor_unpack(type, bits >> i * width);
        }
}

static void order_by_depth(const struct tensor_factor *line, unsigned each, struct tensor_factor *ordered)
{
    for (unsigned term = 0; term < QUAD * each; term++)
        ordered[matrix_depth_of(term, each)] = line[term];
}

static void multiply(const struct tensor_unit *unit, const struct fragments *fragments, struct lane_step *step,
                     unsigned lane)
{
    const struct instruction *instruction = step->instruction;
    enum type sums = instruction->mode & MATRIX_HALF_SUMS ? TYPE_F16 : TYPE_F32;
    unsigned column = 2 * (lane % QUAD) + (instruction->mode & MATRIX_ODD_COLUMN), each = fragments->each;
    const unsigned first_lanes[2] = {lane - lane % QUAD, QUAD * column};
    struct narrow_factors narrow = matrix_narrow_factors(instruction);
    const struct tensor_factor *lines[2];
    struct tensor_factor ordered[2][FP4_TERMS];
    for (unsigned side = 0; side < 2; side++)
        order_by_depth(lines[side] = &fragments->factors[side][first_lanes[side] * each], each, ordered[side]);
    const uint32_t scales[2] = {(uint32_t)(step->sources[0] >> 32), (uint32_t)(step->sources[3] >> 32)};
    unsigned count = narrow_apply_scales(narrow, scales, ordered, QUAD * each);
    step->results[0] = tensor_dot(narrow.in_nibbles ? &tensor_of_fp4 : unit, (enum type)instruction->immediate,
                                  ordered[0], ordered[1], count, (struct value){sums, (uint32_t)step->sources[3]});
    for (unsigned side = 0; side < 2 && narrow.scales; side++)
        lines[side] = ordered[side];
    unsigned decisive = tensor_decisive_term(lines[0], lines[1], count);
    for (unsigned side = 0; side < 2; side++) {
        step->results[1] |= tensor_factor_as(sums, lines[side][decisive]) << 32 * side;
        step->members |= ((1U << QUAD) - 1) << first_lanes[side];
        step->factor_threads[side] = step->where.thread - lane + first_lanes[side] + decisive / each;
    }
    step->factor_unit = ((decisive % each + 1) * QUAD - 1) / each;
}

void step_matrix_warp(struct block *block, const struct instruction *instruction, uint32_t warp, bool observed)
{
    struct target target = target_of(block->plan->request->launch->device->architecture);
    bool lacks_it = type_bits((enum type)instruction->immediate) == 8 && !target.multiplies_fp8;
    const struct tensor_unit *known = lacks_it ? NULL : target.tensor_unit;
    struct fragments fragments;
    read_fragments(block, instruction, warp, &fragments);
    EACH_BIT(bit, block->active[warp]) {
        struct lane_step step = {.instruction = instruction};
        step_begin(&step, block, warp * WARP_SIZE + bit);
        multiply(known ? known : &tensor_hopper, &fragments, &step, bit);
        step.events = block->active[warp] == UINT32_MAX && known ? 0 : EVENT_UNSPECIFIED;
        step_end(block, &step, observed);
    }
}

void step_matrix(struct block *block, const struct instruction *instruction, bool observed)
{
    for (uint32_t warp = block->first_warp; warp < block->end_warp; warp++)
        if (block->active[warp]) {
            block->worker->part.cost += (uint64_t)MATRIX_COST * WARP_SIZE;
            step_matrix_warp(block, instruction, warp, observed);
        }
}
