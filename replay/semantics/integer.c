// Integer and bit operations: what the rows of kernel/ir/ops.h call.
#include "base/memory.h"
#include "replay/semantics/lane.h"

static int128 whole(enum type type, uint64_t bits)
{
    return type_facts[type].is_signed ? (int128)(int64_t)type_extend(type, bits) : (int128)type_truncate(type, bits);
}

static uint64_t ones(unsigned count)
{
    return count >= 64 ? UINT64_MAX : (UINT64_C(1) << count) - 1;
}

static uint64_t narrow(const struct lane *lane, int128 value)
{
    if (lane_has(lane, FLAG_RELU) && value < 0)
        return 0;
    return lane_has(lane, FLAG_SATURATE) ? integer_saturate(lane->instruction->type, value) : (uint64_t)value;
}

uint64_t integer_saturate(enum type type, int128 value)
{
    int128 highest = ones(type_bits(type) - type_facts[type].is_signed);
    int128 lowest = type_facts[type].is_signed ? -highest - 1 : 0;
    return (uint64_t)(value < lowest ? lowest : MIN(value, highest));
}

// PTX leaves division by zero unspecified. These are the results of the code that ptxas emits (conformance: div, rem).
static uint64_t divide(struct lane *lane, int128 a, int128 b)
{
    enum type type = lane->instruction->type;
    bool remainder = lane->instruction->op == OP_REMAINDER;
    bool overflow = b == -1 && a == whole(type, format_sign(type));
    if (b != 0 && !overflow) {
        if (type_facts[type].is_signed)
            return (uint64_t)(remainder ? (int64_t)a % (int64_t)b : (int64_t)a / (int64_t)b);
        return remainder ? (uint64_t)a % (uint64_t)b : (uint64_t)a / (uint64_t)b;
    }
    uint64_t result = overflow ? (remainder ? 0 : (uint64_t)a) : UINT64_MAX;
    return lane_means(lane, MEANING_OTHER_QUOTIENT) ? !type_truncate(type, result) : result;
}

static uint64_t permute(uint64_t bytes, uint64_t selector)
{
    uint64_t result = 0;
    for (unsigned i = 0; i < 4; i++, selector >>= 4) {
        uint64_t byte = bytes >> (selector & 7) * 8 & 0xff;
        result |= (selector & 8 ? (byte >> 7) * 0xff : byte) << 8 * i;
    }
    return result;
}

static unsigned width_of(uint64_t bits)
{
    return bits ? 64 - (unsigned)__builtin_clzll(bits) : 0;
}

static uint64_t find_bit(enum type type, int128 a, bool from_top)
{
    unsigned width = width_of((uint64_t)(a < 0 ? ~a : a));
    if (!width)
        return UINT32_MAX;
    return from_top ? type_bits(type) - width : width - 1;
}

static uint64_t find_nth_bit(uint32_t mask, uint32_t base, int32_t offset)
{
    if (offset == 0)
        return base < 32 && mask >> base & 1 ? base : UINT32_MAX;
    int32_t step = offset > 0 ? 1 : -1;
    for (uint32_t position = base; position < 32; position += (uint32_t)step)
        if (mask >> position & 1 && (offset -= step) == 0)
            return position;
    return UINT32_MAX;
}

static uint64_t reverse(uint64_t bits, unsigned width)
{
    uint64_t result = 0;
    for (unsigned i = 0; i < width; i++)
        result = result << 1 | (bits >> i & 1);
    return result;
}

// A field's position or length. PTX ISA, "bfe": only the last 8 bits count.
static unsigned field_count(enum type type, uint64_t bits)
{
    return type_bits(type) == 64 ? (uint32_t)MIN((uint32_t)bits, 255) : (uint8_t)bits;
}

static uint64_t extract(enum type type, int128 a, unsigned position, unsigned length)
{
    if (!length)
        return 0;
    uint64_t shifted = (uint64_t)(a >> MIN(position, 64)), mask = ones(length);
    bool negative = type_facts[type].is_signed && shifted >> (MIN(length, 64) - 1) & 1;
    return negative ? shifted | ~mask : shifted & mask;
}

static uint64_t insert(enum type type, const uint64_t *sources)
{
    uint64_t field = sources[0], into = sources[1];
    unsigned position = field_count(type, sources[2]), length = field_count(type, sources[3]);
    return position >= 64 ? into : into ^ ((into ^ field << position) & ones(length) << position);
}

static uint64_t logic(unsigned table, uint64_t a, uint64_t b, uint64_t c)
{
    uint64_t result = 0;
    for (unsigned row = 0; row < 8; row++)
        if (table >> row & 1)
            result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
    return result;
}

static uint64_t dot_product(unsigned mode, uint64_t a, uint64_t b, uint64_t sum)
{
    bool halves = mode & DOT_HALVES;
    enum type a_type = mode & DOT_SIGNED_A ? (halves ? TYPE_S16 : TYPE_S8) : (halves ? TYPE_U16 : TYPE_U8);
    if (mode & DOT_HIGH_BYTES)
        b >>= 16;
    for (unsigned position = 0; position < 32; position += type_bits(a_type), b >>= 8)
        sum += type_extend(a_type, a >> position) * type_extend(mode & DOT_SIGNED_B ? TYPE_S8 : TYPE_U8, b);
    return sum;
}

static uint64_t joined(const uint64_t *sources)
{
    return sources[1] << 32 | (uint32_t)sources[0];
}

static unsigned funnel_count(bool clamps, uint64_t count)
{
    return clamps ? MIN((uint32_t)count, 32) : count & 31;
}

static enum relation relation(int128 a, int128 b)
{
    return a < b ? RELATION_LESS : a == b ? RELATION_EQUAL : RELATION_GREATER;
}

static uint64_t add_with_carry(enum type type, const uint64_t *sources, uint64_t *carry)
{
    uint128 sum = (uint128)type_truncate(type, sources[0]) + type_truncate(type, sources[1]) + (sources[2] & 1);
    *carry = (uint64_t)(sum >> type_bits(type));
    return (uint64_t)sum;
}

// A row sees a and b as the numbers that they are in `type`, and c and `sources` as bits.
uint64_t evaluate_integer(struct lane *lane, uint64_t *second_result)
{
    const uint64_t *sources = lane->sources, c = sources[2];
    enum type type = lane->instruction->source_type;
    unsigned mode = lane->instruction->mode;
    int128 a = whole(type, sources[0]), b = whole(type, sources[1]);
    switch (lane->instruction->op) {
#define PURE(constant, name, shape, on_integers, ...) \
    case OP_##constant: \
        return (uint64_t)(on_integers);
#define MACHINE(...)
#include "kernel/ir/ops.h"
    default: return NONE;
    }
}
