// SIMD shortcuts for the approximate instructions, on inputs that the special function unit takes as they are.
// replay/semantics/approximate.c has the other inputs, and the events that the tests below stay clear of.
#include "ieee/approximate.h"
#include "replay/simd/vector_float.h"

enum { FLOAT_BELOW_2_TO_126 = 0x7e7fffff, FLOAT_125 = 0x42fa0000, FLOAT_160 = 0x43200000, FLOAT_4096 = 0x45800000 };

// Leaves the unit's answers in the scratch cell.
static void ask_unit(struct block *block, enum approximation function, cell input)
{
    cell scratch = block->plan->kernel->cell_count;
    if (cell_is_uniform(block, input)) {
        cell_set_uniform(block, scratch, approximate(function, cell_read(block, input, 0)));
        return;
    }
    uint32_t first = block->first_warp * WARP_SIZE;
    cell_fill(block, input);
    approximate_with(WIDTH * 32, function, cell_lanes(block, input) + first, cell_lanes(block, scratch) + first,
                     block->end_warp * WARP_SIZE - first);
    block->forms[scratch] = FORM_LANES;
}

#define APPROXIMATION(name, function, source, shape) \
    static handler name##_answered; \
    static void name(struct block *block, const struct instruction *instruction) \
    { \
        ask_unit(block, function, instruction->sources[source].low); \
        name##_answered(block, instruction); \
    } \
    HANDLER(name##_answered, (shape) | SCRATCH)

// Lanes whose bits are not those of a normal number up to `largest`.
INLINE lane_set outside(words a, uint32_t largest)
{
    return where_above(a - FLOAT_NORMAL, broadcast(largest - FLOAT_NORMAL));
}

// Lanes that hold a whole number other than 0.
INLINE lane_set is_whole(floats a)
{
    words size = magnitude((words)a);
    words rounded = choose(size < FLOAT_2_TO_23, (words)((floats)size + 0x1p23F - 0x1p23F), size);
    return where_equal(rounded, size) & where_above(size, broadcast(0));
}

APPROXIMATION(reciprocal, APPROXIMATE_RECIPROCAL, 0, A)
{
    out[0] = in[SCRATCH_INPUT];
    return outside(magnitude(in[0]), FLOAT_BELOW_2_TO_126);
}

APPROXIMATION(reciprocal_root, APPROXIMATE_RECIPROCAL_ROOT, 0, A)
{
    out[0] = in[SCRATCH_INPUT];
    return outside(in[0], FLOAT_LARGEST);
}

APPROXIMATION(root, APPROXIMATE_SQUARE_ROOT, 0, A)
{
    floats rounded = root_floats((floats)in[0]);
    out[0] = in[SCRATCH_INPUT];
    return (outside(in[0], FLOAT_LARGEST) & where_unequal(in[0], broadcast(0))) |
           (is_whole(rounded) & where_unequal((words)rounded, out[0]));
}

// Far below the subnormals, the result is 0 under every meaning.
APPROXIMATION(power_of_two, APPROXIMATE_EXP2, 0, A)
{
    lane_set vanishes = where_above(broadcast(FLOAT_LARGEST - FLOAT_160), in[0] - (SIGN | FLOAT_160));
    out[0] = in[SCRATCH_INPUT];
    return (beyond(in[0], FLOAT_125) & ~vanishes) | tiny(in[0]);
}

APPROXIMATION(logarithm, APPROXIMATE_LOG2, 0, A)
{
    out[0] = in[SCRATCH_INPUT];
    return outside(in[0], FLOAT_LARGEST) | where_above(broadcast(1), in[0] & (FLOAT_NORMAL - 1));
}

#define BOUNDED(name, function, largest) \
    APPROXIMATION(name, function, 0, A) \
    { \
        out[0] = in[SCRATCH_INPUT]; \
        return beyond(in[0], largest) | tiny(in[0]) | tiny(out[0]); \
    }
BOUNDED(sine, APPROXIMATE_SINE, FLOAT_4096)
BOUNDED(cosine, APPROXIMATE_COSINE, FLOAT_4096)
BOUNDED(hyperbolic_tangent, APPROXIMATE_TANH, FLOAT_LARGEST)

INLINE lane_set quotient(const words in[SOURCE_CELLS], words addend, words *result)
{
    floats a = (floats)in[0], rounded = a / (floats)in[2];
    *result = (words)fused_floats(a, (floats)in[SCRATCH_INPUT], (floats)addend);
    lane_set vanished = where_above(broadcast(1), magnitude(*result)) & where_above(magnitude(in[0]), broadcast(0));
    return outside(magnitude(in[2]), FLOAT_BELOW_2_TO_126) | beyond(*result, FLOAT_LARGEST) | tiny(*result) | vanished |
           tiny(in[0]) | tiny(addend) | (is_whole(rounded) & where_unequal((words)(rounded + (floats)addend), *result));
}

APPROXIMATION(divide, APPROXIMATE_RECIPROCAL, 1, A | B)
{
    return quotient(in, broadcast(SIGN), &out[0]);
}

APPROXIMATION(divide_add, APPROXIMATE_RECIPROCAL, 1, A | B | C)
{
    return quotient(in, in[4], &out[0]);
}

handler *SIMD_NAME(approximate_shortcut)(const struct instruction *instruction)
{
    static handler *const handlers[OP_COUNT] = {[OP_RECIPROCAL] = reciprocal, [OP_RECIPROCAL_ROOT] = reciprocal_root,
                                                [OP_SQUARE_ROOT] = root,      [OP_EXP2] = power_of_two,
                                                [OP_LOG2] = logarithm,        [OP_SINE] = sine,
                                                [OP_COSINE] = cosine,         [OP_TANH] = hyperbolic_tangent,
                                                [OP_DIVIDE] = divide,         [OP_DIVIDE_ADD] = divide_add};
    unsigned flags = instruction->flags & ~(unsigned)(FLAG_TEMPORARY | FLAG_FUSABLE | FLAG_FLUSH | FLAG_FULL_RANGE);
    bool covered = flags == FLAG_APPROXIMATE && instruction->type == TYPE_F32 && has_plain_result(instruction) &&
                   instruction->mode != APPROXIMATION_FOLDED &&
                   !(instruction->mode && op_has(instruction->op, TAKES_ANGLE)) &&
                   instruction->rounding == ROUND_NEAREST;
    return covered ? handlers[instruction->op] : NULL;
}
