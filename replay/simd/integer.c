// SIMD shortcuts for moves, integers and predicates.
#include "replay/simd/vector_loop.h"

#define SIMPLE(name, shape, expression) \
    HANDLER(name, shape) \
    { \
        out[0] = (words)(expression); \
        return NOWHERE; \
    }
#define SIMPLE_WIDE(name, shape, low, high) \
    HANDLER(name, (shape) | WIDE) \
    { \
        out[0] = (words)(low); \
        out[1] = (words)(high); \
        return NOWHERE; \
    }

INLINE words sign_of(words a)
{
    return (words)((integers)a >> 31);
}

// Widens a value of up to 32 bits to 32.
INLINE words extend(enum type type, words a)
{
    unsigned spare = 32 - MIN(type_bits(type), 32);
    return type_facts[type].is_signed ? (words)((integers)(a << spare) >> spare) : a << spare >> spare;
}

// The same, and such that signed comparison gives the type's order.
INLINE integers ordered(enum type type, words a)
{
    return (integers)(extend(type, a) ^ (type_facts[type].is_signed ? 0 : 1U << 31));
}

INLINE void multiply_words(words a, words b, words out[2])
{
    longs first[2], second[2];
    pair_up(a, a, first);
    pair_up(b, b, second);
    pair_split((longs[2]){multiply_low_words(first[0], second[0]), multiply_low_words(first[1], second[1])}, out);
}

INLINE void multiply_typed(enum type type, words a, words b, words out[2])
{
    multiply_words(a, b, out);
    if (type == TYPE_S32)
        out[1] -= (sign_of(a) & b) + (sign_of(b) & a);
}

INLINE void add_pair(words out[2], words low, words high)
{
    out[0] += low;
    out[1] += high - (words)(out[0] < low);
}

SIMPLE(move, A, in[0])
SIMPLE(select_32, A | B | C, choose((in[4] & 1) != 0, in[0], in[2]))
SIMPLE(add, A | B, in[0] + in[2])
SIMPLE(subtract, A | B, in[0] - in[2])
SIMPLE(multiply, A | B, in[0] * in[2])
SIMPLE(multiply_add, A | B | C, in[0] * in[2] + in[4])
SIMPLE(negate, A, -in[0])
SIMPLE(absolute, A, (in[0] ^ sign_of(in[0])) - sign_of(in[0]))
SIMPLE(and_32, A | B, in[0] & in[2])
SIMPLE(or_32, A | B, in[0] | in[2])
SIMPLE(xor_32, A | B, in[0] ^ in[2])
SIMPLE(shift_left, A | B, choose(in[2] < 32, in[0] << (in[2] & 31), broadcast(0)))
SIMPLE(shift_unsigned, A | B, choose(in[2] < 32, extend(variant->type, in[0]) >> (in[2] & 31), broadcast(0)))
SIMPLE(shift_signed, A | B,
       (integers)extend(variant->type, in[0]) >> (integers)choose(in[2] < 32, in[2], broadcast(31)))
SIMPLE(minimum, A | B, choose(ordered(variant->type, in[0]) < ordered(variant->type, in[2]), in[0], in[2]))
SIMPLE(maximum, A | B, choose(ordered(variant->type, in[0]) > ordered(variant->type, in[2]), in[0], in[2]))
SIMPLE(compare_signed, A | B, in_relation(variant, (integers)in[0] < (integers)in[2], in[0] == in[2]))
SIMPLE(compare_unsigned, A | B, in_relation(variant, in[0] < in[2], in[0] == in[2]))
SIMPLE(compare_narrow, A | B,
       in_relation(variant, ordered(variant->source_type, in[0]) < ordered(variant->source_type, in[2]),
                   ordered(variant->source_type, in[0]) == ordered(variant->source_type, in[2])))
SIMPLE(convert, A, extend(variant->type, extend(variant->source_type, in[0])))
SIMPLE_WIDE(move_64, A64, in[0], in[1])
SIMPLE_WIDE(select_64, A64 | B64 | C, choose((in[4] & 1) != 0, in[0], in[2]), choose((in[4] & 1) != 0, in[1], in[3]))
SIMPLE_WIDE(add_64, A64 | B64, in[0] + in[2], in[1] + in[3] - (words)(in[0] + in[2] < in[0]))
SIMPLE_WIDE(subtract_64, A64 | B64, in[0] - in[2], in[1] - in[3] + (words)(in[0] < in[2]))
SIMPLE_WIDE(and_64, A64 | B64, in[0] & in[2], in[1] & in[3])
SIMPLE_WIDE(or_64, A64 | B64, in[0] | in[2], in[1] | in[3])
SIMPLE_WIDE(xor_64, A64 | B64, in[0] ^ in[2], in[1] ^ in[3])
SIMPLE_WIDE(widen_signed, A, extend(variant->source_type, in[0]), sign_of(extend(variant->source_type, in[0])))
SIMPLE_WIDE(widen_unsigned, A, extend(variant->source_type, in[0]), broadcast(0))

HANDLER(compare_64, A64 | B64)
{
    integers same_high = in[1] == in[3];
    integers lower_high = variant->source_type == TYPE_S64 ? (integers)in[1] < (integers)in[3] : in[1] < in[3];
    out[0] = in_relation(variant, lower_high | (same_high & (in[0] < in[2])), same_high & (in[0] == in[2]));
    return NOWHERE;
}

HANDLER(multiply_high, A | B)
{
    multiply_typed(variant->type, in[0], in[2], out);
    out[0] = out[1];
    return NOWHERE;
}

HANDLER(multiply_wide, A | B | C64 | WIDE)
{
    multiply_typed(variant->source_type, in[0], in[2], out);
    add_pair(out, in[4], in[5]);
    return NOWHERE;
}

HANDLER(multiply_add_64, A64 | B64 | C64 | WIDE)
{
    multiply_words(in[0], in[2], out);
    add_pair(out, in[4], in[5] + in[0] * in[3] + in[1] * in[2]);
    return NOWHERE;
}

HANDLER(shift_64, A64 | B | WIDE)
{
    longs value[2], distance[2];
    pair_up(in[0], in[1], value);
    pair_up(in[2] & 63, broadcast(0), distance);
    for (unsigned i = 0; i < 2; i++) {
        longs sign = variant->type == TYPE_S64 ? -(value[i] >> 63) : (longs){0};
        value[i] = ((value[i] ^ sign) >> distance[i]) ^ sign;
    }
    pair_split(value, out);
    return where_above(in[2], broadcast(63));
}

HANDLER(shift_left_64, A64 | B | WIDE)
{
    longs value[2], distance[2];
    pair_up(in[0], in[1], value);
    pair_up(in[2] & 63, broadcast(0), distance);
    pair_split((longs[2]){value[0] << distance[0], value[1] << distance[1]}, out);
    return where_above(in[2], broadcast(63));
}

// A quotient of two numbers below 2^31 survives a division in doubles. Adding 2^52 leaves it in the low word.
INLINE lane_set divide_words(words a, words b, words *quotient)
{
    const uint32_t exponent_52 = 0x43300000;
    longs top[2], bottom[2];
    words halves[2];
    pair_up(a, broadcast(exponent_52), top);
    pair_up(b, broadcast(exponent_52), bottom);
    for (unsigned i = 0; i < 2; i++)
        top[i] = (longs)(((doubles)top[i] - 0x1p52) / ((doubles)bottom[i] - 0x1p52) + 0x1p52);
    pair_split(top, halves);
    *quotient = halves[0] + (words)(halves[0] * b > a);
    return where_above(a | b | (b - 1), broadcast(INT32_MAX));
}

HANDLER(divide, A | B)
{
    return divide_words(in[0], in[2], &out[0]);
}

HANDLER(modulo, A | B)
{
    lane_set redo = divide_words(in[0], in[2], &out[0]);
    out[0] = in[0] - out[0] * in[2];
    return redo;
}

HANDLER(permute, A | B | C)
{
    out[0] = broadcast(0);
    for (unsigned byte = 0; byte < 4; byte++) {
        words selector = in[4] >> 4 * byte;
        out[0] |= (choose((selector & 4) != 0, in[2], in[0]) >> (selector & 3) * 8 & 0xff) << 8 * byte;
    }
    return where_unequal(in[4] & 0x8888, broadcast(0));
}

static void special(struct block *block, const struct instruction *instruction)
{
    unsigned mode = instruction->mode;
    bool varies = mode == SPECIAL_LANE || mode < SPECIAL_BLOCK_SIZE;
    words value = broadcast(varies ? 0 : (uint32_t)special_value(block, instruction, 0));
    uint32_t *lanes = prepare_result(block, instruction, 0, instruction->results[0].low);
    for (uint32_t lane = block->first_warp * WARP_SIZE; lane < block->end_warp * WARP_SIZE; lane += WIDTH) {
        if (varies)
            value = lane_numbers() + lane % WARP_SIZE;
        if (varies && mode != SPECIAL_LANE)
            value = *(const words *)(block->plan->thread_positions[mode] + lane);
        store_masked(lanes + lane, value, active_at(block, lane));
    }
}

// For whole warps whose operands are the same in every lane. See shuffle() in warp.c.
static void shuffle(struct block *block, const struct instruction *instruction)
{
    const struct operand *sources = instruction->sources;
    if (!block->dense || !cell_is_uniform(block, sources[0].low) || cell_read(block, sources[0].low, 0) != UINT32_MAX ||
        !cell_is_uniform(block, sources[2].low) || !cell_is_uniform(block, sources[3].low)) {
        step_warps(block, instruction, false);
        return;
    }
    uint32_t distance = cell_read(block, sources[2].low, 0) & 31, clamp = cell_read(block, sources[3].low, 0),
             segment = clamp >> 8 & 31;
    words from[WARP_SIZE / WIDTH], in_range[WARP_SIZE / WIDTH];
    for (unsigned i = 0; i < WARP_SIZE / WIDTH; i++) {
        words lane = lane_numbers() + i * WIDTH, first = lane & segment;
        integers bound = (integers)(first | (clamp & 31 & ~segment));
        unsigned mode = instruction->mode;
        words wanted = mode == SHUFFLE_UP          ? lane - distance
                       : mode == SHUFFLE_DOWN      ? lane + distance
                       : mode == SHUFFLE_BUTTERFLY ? lane ^ distance
                                                   : first | (distance & ~segment);
        integers valid = mode == SHUFFLE_UP ? (integers)wanted >= bound : (integers)wanted <= bound;
        from[i] = choose(valid, wanted, lane);
        in_range[i] = (words)valid & 1;
    }
    cell_fill(block, sources[1].low);
    const uint32_t *values = cell_lanes(block, sources[1].low);
    uint32_t *results = prepare_result(block, instruction, 0, instruction->results[0].low);
    uint32_t *flags =
        instruction->results[1].low ? prepare_result(block, instruction, 0, instruction->results[1].low) : NULL;
    for (uint32_t lane = block->first_warp * WARP_SIZE; lane < block->end_warp * WARP_SIZE; lane += WARP_SIZE) {
        words moved[WARP_SIZE / WIDTH];
        for (unsigned i = 0; i < WARP_SIZE / WIDTH; i++)
            moved[i] = permute_warp(values + lane, from[i]);
        for (unsigned i = 0; i < WARP_SIZE / WIDTH; i++) {
            ((words *)(results + lane))[i] = moved[i];
            if (flags)
                ((words *)(flags + lane))[i] = in_range[i];
        }
    }
}

static void do_nothing(struct block *block, const struct instruction *instruction)
{
    (void)block;
    (void)instruction;
}

static handler *by_width(enum type type, handler *narrow, handler *wide)
{
    return type_bits(type) == 64 ? wide : narrow;
}

static handler *integer_arithmetic(const struct instruction *instruction)
{
    enum type type = instruction->type, source = instruction->source_type;
    bool is_32 = type_bits(type) == 32, is_signed = type_facts[source].is_signed;
    switch (instruction->op) {
    case OP_PERMUTE: return instruction->mode ? NULL : permute;
    case OP_ADD: return by_width(type, add, add_64);
    case OP_SUBTRACT: return by_width(type, subtract, subtract_64);
    case OP_MULTIPLY: return by_width(type, multiply, instruction->sources[2].low ? NULL : multiply_add_64);
    case OP_MULTIPLY_ADD: return by_width(type, multiply_add, multiply_add_64);
    case OP_MULTIPLY_HIGH: return is_32 ? multiply_high : NULL;
    case OP_MULTIPLY_WIDE: return by_width(type, NULL, multiply_wide);
    case OP_DIVIDE: return is_32 ? divide : NULL;
    case OP_REMAINDER: return is_32 ? modulo : NULL;
    case OP_NEGATE: return by_width(type, negate, NULL);
    case OP_ABSOLUTE: return type == TYPE_S32 ? absolute : NULL;
    case OP_MINIMUM: return by_width(type, minimum, NULL);
    case OP_MAXIMUM: return by_width(type, maximum, NULL);
    case OP_AND: return by_width(type, and_32, and_64);
    case OP_OR: return by_width(type, or_32, or_64);
    case OP_XOR: return by_width(type, xor_32, xor_64);
    case OP_SHIFT_LEFT: return by_width(type, shift_left, shift_left_64);
    case OP_SHIFT_RIGHT: return by_width(type, is_signed ? shift_signed : shift_unsigned, shift_64);
    case OP_COMPARE:
        return by_width(source,
                        type_bits(source) < 32 ? compare_narrow
                        : is_signed            ? compare_signed
                                               : compare_unsigned,
                        compare_64);
    case OP_CONVERT:
        return by_width(type, convert, by_width(source, is_signed ? widen_signed : widen_unsigned, move_64));
    default: return NULL;
    }
}

handler *SIMD_NAME(integer_shortcut)(const struct instruction *instruction)
{
    unsigned mode = instruction->mode;
    if (instruction->op == OP_SHUFFLE && instruction->results[0].low && instruction->sources[1].low)
        return shuffle;
    if (instruction->op == OP_MOVE && !instruction->results[0].low)
        return do_nothing;
    if (!has_plain_result(instruction) || instruction->flags & ~(FLAG_TEMPORARY | FLAG_LAYOUT))
        return NULL;
    if (instruction->op == OP_SPECIAL)
        return mode <= SPECIAL_LANE || mode == SPECIAL_DYNAMIC_SHARED_SIZE ||
                       (mode >= SPECIAL_CLUSTER && mode < SPECIAL_WARP)
                   ? special
                   : NULL;
    if (instruction->op == OP_MOVE)
        return by_width(instruction->type, move, move_64);
    if (instruction->op == OP_SELECT)
        return by_width(instruction->type, select_32, select_64);
    return type_is_float(instruction->type) || type_is_float(instruction->source_type)
               ? NULL
               : integer_arithmetic(instruction);
}
