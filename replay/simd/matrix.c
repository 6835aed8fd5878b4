// SIMD shortcuts for the two halves of an mma's element, in warps that meet only ordinary numbers.
#include "kernel/ir/matrix.h"
#include "kernel/target/target.h"
#include "replay/simd/tensor.h"
#include "replay/simd/vector_loop.h"

enum { QUAD = 4, MOST_TERMS = 16, WARP_VECTORS = WARP_SIZE / WIDTH };

// See multiply() in replay/machine/matrix.c. Each side has two registers in each lane.
INLINE words fragment_bits(const struct block *block, const struct instruction *instruction, uint32_t lane,
                           unsigned side, unsigned term, unsigned each)
{
    words own = lane_numbers() + lane % WARP_SIZE;
    words first = side ? QUAD * (own % QUAD * 2 + (instruction->mode & MATRIX_ODD_COLUMN)) : own - own % QUAD;
    struct operand pair = instruction->sources[1 + side];
    const uint32_t *warp = cell_lanes(block, term % each < each / 2 ? pair.low : pair.high) + lane - lane % WARP_SIZE;
    return permute_warp(warp, first + term / each) >> (each == QUAD ? term % 2 * 16 : 0);
}

// The sums, then the two factors of a term with the largest exponent. False when some lane is left.
INLINE bool multiply_vector(const struct block *block, const struct instruction *instruction, const struct rule *rule,
                            uint32_t lane, unsigned each, words out[3])
{
    struct factor factors[2][MOST_TERMS];
    integers top = (integers)broadcast((uint32_t)INT32_MIN);
    out[1] = out[2] = broadcast(0);
#pragma GCC unroll 16
    for (unsigned term = 0; term < QUAD * each; term++) {
        words bits[2];
        unsigned depth = matrix_depth_of(term, each);
        for (unsigned side = 0; side < 2; side++)
            factors[side][depth] =
                unpack(&rule->factors[0], bits[side] = fragment_bits(block, instruction, lane, side, term, each));
        integers exponent = factors[0][depth].exponent + factors[1][depth].exponent;
        for (unsigned side = 0; side < 2; side++)
            out[1 + side] = choose(exponent > top, bits[side], out[1 + side]);
        top = most_of(top, exponent);
    }
    for (unsigned side = 0; side < 2 && !rule->halves; side++) {
        struct factor factor = unpack(&rule->factors[0], out[1 + side]);
        out[1 + side] = (words)(factor.significand *
                                power_of_two(most_of(factor.exponent, (integers)broadcast((uint32_t)-FLOAT_BIAS))));
    }
    lane_mask left, later = 0;
    unsigned half = QUAD * each / 2;
    words addend = *(const words *)(cell_lanes(block, instruction->sources[3].low) + lane);
    if (rule->block_terms > half) {
        out[0] = float_sums(rule, factors[0], factors[1], 2 * half, addend, &left);
    } else {
        addend = float_sums(rule, factors[0], factors[1], half, addend, &left);
        out[0] = float_sums(rule, factors[0] + half, factors[1] + half, half, addend, &later);
    }
    return !left && !later;
}

static bool multiply_warp(struct block *block, const struct instruction *instruction, const struct rule *rule,
                          uint32_t warp)
{
    const cell results[] = {instruction->results[0].low, instruction->results[1].low, instruction->results[1].high};
    words out[WARP_VECTORS][COUNT_OF(results)];
    for (unsigned i = 0, lane = warp * WARP_SIZE; i < WARP_VECTORS; i++, lane += WIDTH)
        if (!(instruction->immediate == TYPE_TF32 ? multiply_vector(block, instruction, rule, lane, 2, out[i])
                                                  : multiply_vector(block, instruction, rule, lane, QUAD, out[i])))
            return false;
    for (size_t k = 0; k < COUNT_OF(results); k++) {
        cell_spread(block, results[k]);
        for (unsigned i = 0; i < WARP_VECTORS; i++)
            ((words *)cell_lanes(block, results[k]))[warp * WARP_VECTORS + i] = out[i][k];
    }
    return true;
}

static void multiply(struct block *block, const struct instruction *instruction)
{
    enum type factors = (enum type)instruction->immediate;
    const struct tensor_unit *known = target_of(block->plan->request->launch->device->architecture).tensor_unit;
    const struct rule rule = rule_of(known ? known : &tensor_hopper, factors, factors,
                                     instruction->mode & MATRIX_HALF_SUMS ? TYPE_F16 : TYPE_F32);
    EACH_CELL(name, instruction->sources + 1, 3)
        cell_fill(block, name);
    for (uint32_t warp = block->first_warp; warp < block->end_warp; warp++) {
        if (!block->active[warp])
            continue;
        bool done = known && block->active[warp] == UINT32_MAX && multiply_warp(block, instruction, &rule, warp);
        block->worker->part.cost += (uint64_t)(done ? MATRIX_COST : SLOW_MATRIX_COST) * WARP_SIZE;
        if (!done)
            step_matrix_warp(block, instruction, warp, false);
    }
}

// A sum is finite only if its factors and its addend are, and then it raises no event.
static void pass_sums(struct block *block, const struct instruction *instruction)
{
    uint32_t beyond = (uint32_t)format_beyond(instruction->type);
    cell_spread(block, instruction->results[0].low);
    uint32_t *results = cell_lanes(block, instruction->results[0].low);
    struct cursor sums = cursor_of(block, instruction->sources[3].low);
    for (uint32_t lane = block->first_warp * WARP_SIZE; lane < block->end_warp * WARP_SIZE; lane += WIDTH) {
        words sum = cursor_read(sums, lane);
        uint32_t active = active_at(block, lane), redo = mask_of(where_equal(sum & beyond, broadcast(beyond))) & active;
        store_masked(results + lane, sum, active & ~redo);
        if (redo)
            step_some(block, instruction, lane, redo);
    }
}

handler *SIMD_NAME(matrix_shortcut)(const struct instruction *instruction)
{
    if (instruction->op == OP_MATRIX && type_bits((enum type)instruction->immediate) > 8)
        return instruction->results[0].low && instruction->results[1].low && instruction->results[1].high ? multiply
                                                                                                          : NULL;
    bool passes = instruction->op == OP_MATRIX_SUM && !(instruction->flags & FLAG_PART) &&
                  type_bits(instruction->type) <= 32 && type_is_float(instruction->type);
    return passes && has_plain_result(instruction) ? pass_sums : NULL;
}
