#include "replay/semantics/lane.h"

#include <math.h>

// Zero, or a normal number that no rounding or flush can have touched at either end of the range.
static inline bool is_plain(enum type type, uint64_t bits)
{
    uint64_t magnitude = format_magnitude(type, bits);
    return !magnitude || (magnitude > format_unit(type) && magnitude < format_beyond(type));
}

// The host's own arithmetic, which is the GPU's while every value is plain. False leaves the lane to the definition.
#define HOST_ARITHMETIC(name, host, type, from_bits, to_bits, fused, root) \
    static bool name(const struct instruction *instruction, const uint64_t *sources, uint64_t *result) \
    { \
        for (unsigned i = 0; i < op_facts[instruction->op].source_count; i++) \
            if (!is_plain(type, sources[i])) \
                return false; \
        host a = from_bits(sources[0]), b = from_bits(sources[1]), c = from_bits(sources[2]); \
        switch (instruction->op) { \
        case OP_ADD: *result = to_bits(a + b); break; \
        case OP_SUBTRACT: *result = to_bits(a - b); break; \
        case OP_MULTIPLY: *result = to_bits(a * b); break; \
        case OP_DIVIDE: *result = to_bits(a / b); break; \
        case OP_SQUARE_ROOT: *result = to_bits(root(a)); break; \
        case OP_MULTIPLY_ADD: \
            *result = to_bits(fused(a, b, c)); \
            return is_plain(type, *result) && (a * b != -c || format_is_zero(type, *result)); \
        default: return false; \
        } \
        return is_plain(type, *result); \
    }

HOST_ARITHMETIC(host_float, float, TYPE_F32, float_from_bits, float_bits, fmaf, sqrtf)
HOST_ARITHMETIC(host_double, double, TYPE_F64, double_from_bits, double_bits, fma, sqrt)

// A plain number keeps its layout in another format, and a carry out of its rounded fraction goes into its exponent.
static bool convert_plainly(enum type to, enum type from, uint64_t bits, uint64_t *result)
{
    if (!type_is_float(to) || !type_is_float(from) || type_bits(to) < 16 || type_bits(from) < 16 ||
        format_padding(to) || format_padding(from) || !is_plain(from, bits))
        return false;
    uint64_t magnitude = format_magnitude(from, bits), sign = bits & format_sign(from) ? format_sign(to) : 0;
    int dropped = type_facts[from].fraction_bits - type_facts[to].fraction_bits;
    int64_t exponent = (int64_t)(magnitude >> type_facts[from].fraction_bits) + format_bias(to) - format_bias(from);
    uint64_t fraction = magnitude & (format_unit(from) - 1);
    if (!magnitude || exponent < 1 || exponent > 2 * (int64_t)format_bias(to)) {
        *result = sign;
        return !magnitude;
    }
    fraction = dropped <= 0 ? fraction << -dropped
                            : (fraction + (UINT64_C(1) << (dropped - 1)) - 1 + (fraction >> dropped & 1)) >> dropped;
    *result = sign | (((uint64_t)exponent << type_facts[to].fraction_bits) + fraction);
    return is_plain(to, *result);
}

static bool host_arithmetic(const struct instruction *instruction, const uint64_t *sources, uint64_t *result)
{
    if (instruction->rounding != ROUND_NEAREST ||
        instruction->flags & (FLAG_SATURATE | FLAG_RELU | FLAG_APPROXIMATE | FLAG_INTEGRAL))
        return false;
    if (instruction->op == OP_CONVERT)
        return convert_plainly(instruction->type, instruction->source_type, sources[0], result);
    if (instruction->type == TYPE_F32)
        return host_float(instruction, sources, result);
    return instruction->type == TYPE_F64 && host_double(instruction, sources, result);
}

static uint64_t compute(struct lane *lane, bool floats, uint64_t *second_result)
{
    return type_extend(lane->instruction->type, floats ? evaluate_float(lane) : evaluate_integer(lane, second_result));
}

unsigned evaluate(const struct instruction *instruction, unsigned meanings, const uint64_t sources[MAX_SOURCES],
                  uint64_t results[MAX_RESULTS])
{
    results[1] = 0;
    if (op_has(instruction->op, IS_COPY)) {
        results[0] = compute(&(struct lane){instruction, sources, 0, 0, 0}, false, &results[1]);
        return 0;
    }
    bool floats = type_is_float(instruction->type) || type_is_float(instruction->source_type);
    if (floats && host_arithmetic(instruction, sources, results))
        return 0;
    struct lane compiled = {instruction, sources, 0, 0, 0};
    results[0] = compute(&compiled, floats, &results[1]);
    unsigned events = compiled.events;
    for (unsigned rest = compiled.consulted; rest; rest &= rest - 1) {
        struct lane switched = {instruction, sources, rest & -rest, 0, 0};
        if (compute(&switched, floats, &results[1]) != results[0])
            events |= switched.meanings;
    }
    if (meanings & compiled.consulted)
        results[0] = compute(&(struct lane){instruction, sources, meanings, 0, 0}, floats, &results[1]);
    return events;
}

uint64_t evaluate_atomic(const struct instruction *instruction, enum space space, unsigned meanings, uint64_t old,
                         uint64_t b, uint64_t c, unsigned *events)
{
    static const enum op ops[] = {[ATOMIC_ADD] = OP_ADD, [ATOMIC_MINIMUM] = OP_MINIMUM, [ATOMIC_MAXIMUM] = OP_MAXIMUM,
                                  [ATOMIC_AND] = OP_AND, [ATOMIC_OR] = OP_OR,           [ATOMIC_XOR] = OP_XOR};
    enum type type = instruction->type;
    old = type_extend(type, old);
    b = type_extend(type, b);
    switch (instruction->mode) {
    case ATOMIC_INCREMENT: return old >= b ? 0 : old + 1;
    case ATOMIC_DECREMENT: return old == 0 || old > b ? b : old - 1;
    case ATOMIC_EXCHANGE: return b;
    case ATOMIC_COMPARE_SWAP: return old == b ? type_extend(type, c) : old;
    default: break;
    }
    struct instruction step = {.op = ops[instruction->mode], .type = type, .source_type = type};
    // PTX ISA, "atom": add.f32 flushes subnormal inputs and results in global memory, and keeps them in shared memory.
    // A bulk reduction keeps them, unless its tensor map says otherwise (tests/hopper: copies).
    bool flushes = instruction->flags & FLAG_PART ? instruction->flags & FLAG_FLUSH : space != SPACE_SHARED;
    if (type == TYPE_F32 && step.op == OP_ADD && flushes)
        step.flags = FLAG_FLUSH;
    uint64_t results[MAX_RESULTS];
    *events |= evaluate(&step, meanings, (uint64_t[MAX_SOURCES]){old, b}, results);
    // The adder of doubles in global memory hands a NaN on as it is, even a signalling one (conformance: atom).
    if (type == TYPE_F64 && space != SPACE_SHARED && (format_is_nan(type, old) || format_is_nan(type, b)))
        return format_is_nan(type, b) ? b : old;
    return results[0];
}
