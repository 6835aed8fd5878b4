// Integer arithmetic on ramps (replay/machine/block.h): one operation for the whole block, where the result is a ramp
// too.
#include "replay/simd/vector_loop.h"

static const uint32_t TOP_BIT = 0x80000000;

// A 64-bit ramp. Its lanes share the high word.
struct long_ramp {
    ramp low;
    uint32_t high;
};

INLINE ramp ramp_of(const struct block *block, const struct instruction *instruction, unsigned source)
{
    return block->ramps[instruction->sources[source].low];
}

INLINE struct long_ramp wide_of(const struct block *block, const struct instruction *instruction, unsigned source)
{
    return (struct long_ramp){ramp_of(block, instruction, source),
                              block->ramps[instruction->sources[source].high][RAMP_FIRST]};
}

INLINE uint64_t first_of(struct long_ramp value)
{
    return (uint64_t)value.high << 32 | value.low[RAMP_FIRST];
}

// Whether the lanes pass from the largest number of their type to the smallest.
INLINE bool wraps(ramp value, bool is_signed)
{
    return (value[RAMP_FIRST] ^ (is_signed ? TOP_BIT : 0)) > ~value[RAMP_RISE];
}

INLINE bool put(struct block *block, const struct instruction *instruction, ramp value)
{
    if (value[RAMP_RISE] >= TOP_BIT)
        return false;
    block->ramps[instruction->results[0].low] = value;
    block->forms[instruction->results[0].low] = value[RAMP_RISE] ? FORM_RAMP : FORM_RAMP | FORM_UNIFORM;
    return true;
}

INLINE bool put_wide(struct block *block, const struct instruction *instruction, ramp low, uint64_t first)
{
    if (wraps(low, false) || !put(block, instruction, low))
        return false;
    cell_set_uniform(block, instruction->results[0].high, (uint32_t)(first >> 32));
    return true;
}

INLINE bool scale(ramp *value, uint64_t factor)
{
    uint32_t rise = (*value)[RAMP_RISE];
    *value *= (uint32_t)factor;
    return !rise || (factor < TOP_BIT && rise * factor < TOP_BIT);
}

// Whether the source is a ramp, and for a 64-bit one, whether its words together are.
INLINE bool is_ramp(const struct block *block, const struct instruction *instruction, unsigned shape, unsigned source)
{
    struct operand operand = instruction->sources[source];
    return !(shape >> 2 * source & 1) || (block->forms[operand.low] & FORM_RAMP &&
                                          (!(shape >> 2 * source & 2) || (cell_is_uniform(block, operand.high) &&
                                                                          !wraps(block->ramps[operand.low], false))));
}

// Defines a handler around a body that returns false, with nothing changed, when the result is no ramp.
#define ON_RAMPS(name, shape) \
    INLINE bool name##_ramps(struct block *block, const struct instruction *instruction); \
    static void name(struct block *block, const struct instruction *instruction) \
    { \
        if (!(is_ramp(block, instruction, shape, 0) && is_ramp(block, instruction, shape, 1) && \
              is_ramp(block, instruction, shape, 2) && may_clobber(block, instruction) && \
              name##_ramps(block, instruction))) \
            block->plan->vectors[block->site](block, instruction); \
    } \
    INLINE bool name##_ramps(struct block *block, const struct instruction *instruction)

ON_RAMPS(special, 0)
{
    const uint32_t *size = block->plan->block_size;
    unsigned mode = instruction->mode;
    if (mode >= SPECIAL_BLOCK_SIZE)
        return mode != SPECIAL_LANE && put(block, instruction, (ramp){(uint32_t)special_value(block, instruction, 0)});
    uint32_t rise = size[mode] - 1;
    return (mode < 2 || !rise) && put(block, instruction, (ramp){0, mode == 0 && rise, mode == 1 && rise, rise});
}

ON_RAMPS(move, A)
{
    return put(block, instruction, ramp_of(block, instruction, 0));
}

ON_RAMPS(move_64, A64)
{
    struct long_ramp a = wide_of(block, instruction, 0);
    return put_wide(block, instruction, a.low, first_of(a));
}

ON_RAMPS(add, A | B)
{
    return put(block, instruction, ramp_of(block, instruction, 0) + ramp_of(block, instruction, 1));
}

ON_RAMPS(add_64, A64 | B64)
{
    struct long_ramp a = wide_of(block, instruction, 0), b = wide_of(block, instruction, 1);
    return put_wide(block, instruction, a.low + b.low, first_of(a) + first_of(b));
}

ON_RAMPS(subtract, A | B)
{
    ramp b = ramp_of(block, instruction, 1);
    return !b[RAMP_RISE] && put(block, instruction, ramp_of(block, instruction, 0) - b);
}

ON_RAMPS(subtract_64, A64 | B64)
{
    struct long_ramp a = wide_of(block, instruction, 0), b = wide_of(block, instruction, 1);
    return !b.low[RAMP_RISE] && put_wide(block, instruction, a.low - b.low, first_of(a) - first_of(b));
}

// One factor has to be uniform.
INLINE bool product(ramp *result, struct long_ramp a, struct long_ramp b)
{
    bool swapped = b.low[RAMP_RISE];
    *result = swapped ? b.low : a.low;
    return !(swapped && a.low[RAMP_RISE]) && scale(result, first_of(swapped ? a : b));
}

// A plain multiply has a third source of zero.
ON_RAMPS(multiply_add, A | B | C)
{
    ramp result;
    return product(&result, (struct long_ramp){ramp_of(block, instruction, 0), 0},
                   (struct long_ramp){ramp_of(block, instruction, 1), 0}) &&
           put(block, instruction, result + ramp_of(block, instruction, 2));
}

INLINE bool put_product(struct block *block, const struct instruction *instruction, struct long_ramp a,
                        struct long_ramp b)
{
    struct long_ramp c = wide_of(block, instruction, 2);
    ramp result;
    return product(&result, a, b) &&
           put_wide(block, instruction, result + c.low, first_of(a) * first_of(b) + first_of(c));
}

ON_RAMPS(multiply_add_64, A64 | B64 | C64)
{
    return put_product(block, instruction, wide_of(block, instruction, 0), wide_of(block, instruction, 1));
}

INLINE bool widened(const struct block *block, const struct instruction *instruction, unsigned source,
                    struct long_ramp *wide)
{
    bool is_signed = instruction->source_type == TYPE_S32;
    wide->low = ramp_of(block, instruction, source);
    wide->high = is_signed && wide->low[RAMP_FIRST] & TOP_BIT ? UINT32_MAX : 0;
    return !wraps(wide->low, is_signed);
}

ON_RAMPS(multiply_wide, A | B | C64)
{
    struct long_ramp a, b;
    return widened(block, instruction, 0, &a) && widened(block, instruction, 1, &b) &&
           put_product(block, instruction, a, b);
}

ON_RAMPS(widen, A)
{
    struct long_ramp a;
    return widened(block, instruction, 0, &a) && put_wide(block, instruction, a.low, first_of(a));
}

ON_RAMPS(shift_left, A | B)
{
    ramp a = ramp_of(block, instruction, 0), b = ramp_of(block, instruction, 1);
    return !b[RAMP_RISE] && b[RAMP_FIRST] < 32 && scale(&a, 1U << b[RAMP_FIRST]) && put(block, instruction, a);
}

ON_RAMPS(shift_left_64, A64 | B)
{
    struct long_ramp a = wide_of(block, instruction, 0);
    ramp b = ramp_of(block, instruction, 1), result = a.low;
    return !b[RAMP_RISE] && b[RAMP_FIRST] < 64 && scale(&result, UINT64_C(1) << b[RAMP_FIRST]) &&
           put_wide(block, instruction, result, first_of(a) << b[RAMP_FIRST]);
}

ON_RAMPS(shift_right, A | B)
{
    ramp a = ramp_of(block, instruction, 0), b = ramp_of(block, instruction, 1);
    return !(a[RAMP_RISE] | b[RAMP_RISE]) && b[RAMP_FIRST] < 32 && a[RAMP_FIRST] < TOP_BIT &&
           put(block, instruction, (ramp){a[RAMP_FIRST] >> b[RAMP_FIRST]});
}

// How many lanes of a ramp that rises by `step` from each lane to the next lie less than `gap` above its first.
INLINE uint32_t lanes_below(uint64_t gap, uint32_t step)
{
    return (uint32_t)MIN(step == 1 ? gap : (gap + step - 1) / step, MAX_THREADS);
}

// The lanes of `rising` are below, equal to and above the uniform `level` in turn. The firsts are in unsigned order.
INLINE bool put_comparison(struct block *block, const struct instruction *instruction, const ramp *rising,
                           uint64_t first, uint64_t level, unsigned set)
{
    bool below = set & RELATION_LESS, equal = set & RELATION_EQUAL, above = set & RELATION_GREATER;
    uint64_t gap = level - first;
    uint32_t rise = (*rising)[RAMP_RISE], step = (*rising)[RAMP_PER_X];
    if (level < first || (!gap && equal == above))
        return put(block, instruction, (ramp){above});
    if (gap > rise || (gap == rise && equal == below))
        return put(block, instruction, (ramp){below});
    if (!rise)
        return put(block, instruction, (ramp){equal});
    if (!step || !is_one_row(block->plan, *rising))
        return false;
    uint32_t first_equal = lanes_below(gap, step), first_above = lanes_below(gap + 1, step);
    block->ramps[instruction->results[0].low] =
        (ramp){below == above ? first_equal : 0, equal == above ? first_equal : first_above, !above};
    block->forms[instruction->results[0].low] = FORM_INTERVAL;
    return true;
}

INLINE bool compare_ordered(struct block *block, const struct instruction *instruction, const ramp *a, uint64_t left,
                            const ramp *b, uint64_t right)
{
    unsigned set = instruction->mode;
    unsigned mirrored = (set & RELATION_EQUAL) | (set & RELATION_LESS) << 2 | (set & RELATION_GREATER) >> 2;
    if (!(*b)[RAMP_RISE])
        return put_comparison(block, instruction, a, left, right, set);
    return !(*a)[RAMP_RISE] && put_comparison(block, instruction, b, right, left, mirrored);
}

ON_RAMPS(compare, A | B)
{
    const ramp *a = &block->ramps[instruction->sources[0].low], *b = &block->ramps[instruction->sources[1].low];
    uint32_t bias = instruction->source_type == TYPE_S32 ? TOP_BIT : 0;
    uint32_t left = (*a)[RAMP_FIRST] ^ bias, right = (*b)[RAMP_FIRST] ^ bias;
    if (!((*a)[RAMP_RISE] | (*b)[RAMP_RISE]))
        return put(block, instruction, (ramp){instruction->mode >> ((left >= right) + (left > right)) & 1U});
    return left <= ~(*a)[RAMP_RISE] && right <= ~(*b)[RAMP_RISE] &&
           compare_ordered(block, instruction, a, left, b, right);
}

ON_RAMPS(compare_64, A64 | B64)
{
    struct long_ramp a = wide_of(block, instruction, 0), b = wide_of(block, instruction, 1);
    a.high ^= instruction->source_type == TYPE_S64 ? TOP_BIT : 0;
    b.high ^= instruction->source_type == TYPE_S64 ? TOP_BIT : 0;
    return compare_ordered(block, instruction, &a.low, first_of(a), &b.low, first_of(b));
}

handler *SIMD_NAME(ramp_shortcut)(const struct instruction *instruction)
{
    static handler *const handlers[OP_COUNT][2] = {[OP_MOVE] = {move, move_64},
                                                   [OP_ADD] = {add, add_64},
                                                   [OP_SUBTRACT] = {subtract, subtract_64},
                                                   [OP_MULTIPLY] = {multiply_add, multiply_add_64},
                                                   [OP_MULTIPLY_ADD] = {multiply_add, multiply_add_64},
                                                   [OP_MULTIPLY_WIDE] = {multiply_wide, NULL},
                                                   [OP_SHIFT_LEFT] = {shift_left, shift_left_64},
                                                   [OP_SHIFT_RIGHT] = {shift_right, NULL},
                                                   [OP_COMPARE] = {compare, compare_64}};
    enum op op = instruction->op;
    unsigned bits = type_bits(instruction->type), source_bits = type_bits(instruction->source_type);
    if (!has_plain_result(instruction) || (op == OP_MULTIPLY && instruction->sources[2].low))
        return NULL;
    if (op == OP_SPECIAL)
        return special;
    if (op == OP_MOVE)
        return handlers[op][bits == 64];
    if (type_is_float(instruction->type) || type_is_float(instruction->source_type) || source_bits < 32)
        return NULL;
    if (op == OP_CONVERT)
        return bits == 32 ? move : bits < 32 ? NULL : source_bits == 32 ? widen : move_64;
    return handlers[op][source_bits == 64];
}

void SIMD_NAME(fill_lanes)(struct block *block, cell name)
{
    ramp value = block->ramps[name];
    uint32_t *lanes = cell_lanes(block, name), stride = block->stride;
    const uint32_t *x = block->plan->thread_positions[0], *y = block->plan->thread_positions[1];
    unsigned forms = block->forms[name];
    for (uint32_t lane = 0; lane < stride; lane += WIDTH) {
        words filled = broadcast(value[RAMP_FIRST]);
        if (forms & FORM_INTERVAL)
            filled = choose(lane_numbers() + (lane - value[INTERVAL_FROM]) < value[INTERVAL_END] - value[INTERVAL_FROM],
                            broadcast(value[INTERVAL_INSIDE]), broadcast(!value[INTERVAL_INSIDE]));
        else if (!(forms & FORM_UNIFORM))
            filled += *(const words *)(x + lane) * value[RAMP_PER_X] + *(const words *)(y + lane) * value[RAMP_PER_Y];
        *(words *)(lanes + lane) = filled;
    }
    block->forms[name] |= FORM_LANES;
}
