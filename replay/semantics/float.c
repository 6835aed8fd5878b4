// The GPU's policy on top of IEEE arithmetic: flushing, NaNs, saturation. The conformance suite holds each rule to the
// hardware.
#include "replay/semantics/lane.h"

// What 0/0 gives in double. All narrower types have one NaN, with every bit but the sign set.
static const uint64_t DOUBLE_DEFAULT_NAN = 0xfff8000000000000;
// From the approximations that work on a double's high word.
static const uint64_t HIGH_WORD_NAN = 0x7fffffff00000000;

static uint64_t canonical_nan(enum type type)
{
    return type == TYPE_F64 ? DOUBLE_DEFAULT_NAN : format_sign(type) - (UINT64_C(1) << format_padding(type));
}

// .ftz on a conversion or a comparison of mixed types applies to the floats only.
static bool flushes(const struct lane *lane, enum type type)
{
    return lane_has(lane, FLAG_FLUSH) && (lane->instruction->op != OP_CONVERT || type == TYPE_F32);
}

static uint64_t operand(struct lane *lane, unsigned index)
{
    enum type type = lane->instruction->source_type;
    uint64_t bits = type_truncate(type, lane->sources[index]);
    if (!type_is_float(type))
        return bits;
    if (!format_is_finite(type, bits))
        lane->events |= EVENT_SPECIAL;
    if (flushes(lane, type) && format_is_subnormal(type, bits) && !lane_means(lane, MEANING_SUBNORMALS))
        return bits & format_sign(type);
    return bits;
}

// A quiet NaN with the sign and the leading payload bits of another, as x86 and the GPU's double unit convert it.
static uint64_t moved_nan(enum type to, enum type from, uint64_t nan)
{
    uint64_t payload = nan & (format_unit(from) - 1), source = format_unit(from), target = format_unit(to);
    payload = source > target ? payload / (source / target) : payload * (target / source);
    return soft_nan(to) | payload | (nan & format_sign(from) ? format_sign(to) : 0);
}

// The NaN that the GPU gives, where the operands include one.
static uint64_t propagated_nan(struct lane *lane, const uint64_t *operands, unsigned count)
{
    enum type type = lane->instruction->type, from = lane->instruction->source_type;
    bool through_double = type == TYPE_F64 || from == TYPE_F64;
    if (from == TYPE_BF16 && type == TYPE_F32 && !lane_has(lane, FLAG_FLUSH))
        return operands[0] << 16;
    // cvt.rna is integer code, which cuts a NaN short, and takes it for an infinity under .satfinite.
    if (lane->instruction->rounding == ROUND_NEAREST_AWAY)
        return ((operands[0] >> format_padding(type)) - lane_has(lane, FLAG_FINITE)) << format_padding(type);
    if (!through_double)
        return canonical_nan(type);
    // A flush before widening is float arithmetic.
    if (from == TYPE_F32 && lane_has(lane, FLAG_FLUSH))
        return moved_nan(type, from, canonical_nan(from));
    uint64_t result = 0;
    for (unsigned i = 0; i < count; i++) {
        if (!format_is_nan(from, operands[i]))
            continue;
        uint64_t nan = moved_nan(type, from, operands[i]);
        // Which of two NaNs survives depends on the order that the assembler gives the operands.
        if (result && nan != result)
            lane->events |= EVENT_UNSPECIFIED;
        result = nan;
    }
    return result;
}

static uint64_t nan_result(struct lane *lane, const uint64_t *operands, unsigned count)
{
    enum type type = lane->instruction->type, from = lane->instruction->source_type;
    bool inherited = false;
    uint64_t tagged = 0;
    for (unsigned i = count; i-- > 0;) {
        inherited |= format_is_nan(from, operands[i]);
        if (number_nan_tag(from, operands[i]))
            tagged = moved_nan(type, from, operands[i]);
    }
    if (!inherited)
        lane->events |= EVENT_INVALID;
    uint64_t nan = inherited ? propagated_nan(lane, operands, count) : canonical_nan(type);
    if (type == TYPE_F64 && lane_has(lane, FLAG_APPROXIMATE) && lane_has(lane, FLAG_FLUSH))
        nan = HIGH_WORD_NAN;
    bool lost = number_nan_tag(type, tagged) && !number_nan_tag(type, nan);
    return lost && lane_means(lane, MEANING_KEEP_PAYLOAD) ? tagged : nan;
}

static void note_zeros(struct lane *lane, uint64_t a, uint64_t b)
{
    if (a != b && format_is_zero(lane->instruction->source_type, a | b))
        lane->events |= EVENT_SIGNED_ZEROS;
}

static bool compare(struct lane *lane, uint64_t a, uint64_t b)
{
    enum type type = lane->instruction->source_type;
    unsigned mode = lane->instruction->mode, ordered = RELATION_LESS | RELATION_EQUAL | RELATION_GREATER;
    int64_t left = format_is_zero(type, a) ? 0 : format_order(type, a);
    int64_t right = format_is_zero(type, b) ? 0 : format_order(type, b);
    note_zeros(lane, a, b);
    if (format_is_nan(type, a) || format_is_nan(type, b)) {
        bool explicit = lane_has(lane, FLAG_EXPLICIT_TEST) || mode == ordered || mode == RELATION_UNORDERED;
        bool lowest = !explicit && lane_means(lane, MEANING_NAN_LOWEST);
        if (explicit || (!lowest && !lane_means(lane, MEANING_NAN_HIGHEST)))
            return mode & RELATION_UNORDERED;
        int64_t place = lowest ? INT64_MIN : INT64_MAX;
        left = format_is_nan(type, a) ? place : left;
        right = format_is_nan(type, b) ? place : right;
    }
    return mode & (left < right ? RELATION_LESS : left == right ? RELATION_EQUAL : RELATION_GREATER);
}

// PTX ISA, "min": one NaN operand yields the other operand, unless the instruction has .NaN. -0 is below +0.
static uint64_t extreme(struct lane *lane, uint64_t a, uint64_t b)
{
    enum type type = lane->instruction->type;
    uint64_t sign = 0;
    if (lane_has(lane, FLAG_XOR_SIGN)) {
        sign = (a ^ b) & format_sign(type);
        a = format_magnitude(type, a);
        b = format_magnitude(type, b);
    }
    note_zeros(lane, a, b);
    bool a_nan = format_is_nan(type, a), b_nan = format_is_nan(type, b);
    if (!a_nan && !b_nan)
        return sign |
               ((format_order(type, a) < format_order(type, b)) == (lane->instruction->op == OP_MINIMUM) ? a : b);
    if ((a_nan && b_nan) || lane_has(lane, FLAG_KEEP_NAN) || lane_means(lane, MEANING_KEEP_NAN))
        return soft_nan(type);
    return sign | (a_nan ? b : a);
}

// cvttss2si and its kin give the lowest value for whatever does not fit, and compilers build the other types on them.
static uint64_t host_integer(enum type type, bool nan, int128 value)
{
    enum type machine = type_bits(type) == 64 || type == TYPE_U32 ? TYPE_S64 : TYPE_S32;
    if (type == TYPE_U64 && !nan && value > 0)
        return 0;
    bool fits = !nan && (int64_t)integer_saturate(machine, value) == value;
    return fits ? (uint64_t)value : format_sign(machine);
}

// PTX ISA, "cvt": results saturate. NaN gives 0, or the top bit alone when either type is 64 bits wide.
static uint64_t to_integer(struct lane *lane, uint64_t a)
{
    enum type type = lane->instruction->type, from = lane->instruction->source_type;
    bool nan = format_is_nan(from, a);
    int128 value = nan ? 0 : soft_to_integer(from, lane->instruction->rounding, a);
    uint64_t result = integer_saturate(type, value);
    bool fits = type_facts[type].is_signed ? (int64_t)result == value : result == value;
    if (nan && (from == TYPE_F64 || type_bits(type) == 64))
        result = format_sign(type);
    bool invalid = nan || (!fits && !lane_has(lane, FLAG_SATURATE));
    if (!invalid || !lane_means(lane, MEANING_HOST_CONVERSION))
        return result;
    uint64_t host = host_integer(type, nan, value);
    return type_truncate(type, host ^ result) ? host : !result;
}

static uint64_t multiply_add(struct lane *lane, struct soft *soft, const uint64_t *operands)
{
    struct soft unfused = *soft;
    uint64_t product = soft_multiply(&unfused, operands[0], operands[1]);
    bool cancels = (product ^ operands[2]) == format_sign(soft->type) && format_is_finite(soft->type, product);
    uint64_t fused = soft_multiply_add(soft, operands[0], operands[1], operands[2]);
    return cancels && !format_is_zero(soft->type, fused) && lane_means(lane, MEANING_UNFUSED) ? 0 : fused;
}

static uint64_t convert(const struct lane *lane, struct soft *soft, uint64_t a)
{
    uint64_t converted = soft_convert(soft, lane->instruction->source_type, a);
    return lane_has(lane, FLAG_INTEGRAL) ? soft_round_to_integral(soft, converted) : converted;
}

static bool is_of_class(const struct lane *lane, uint64_t a)
{
    return lane->instruction->mode >> number_classify(lane->instruction->source_type, a) & 1U;
}

static void note_infinity(struct lane *lane, const uint64_t *operands, unsigned count)
{
    enum op op = lane->instruction->op;
    enum type from = lane->instruction->source_type;
    for (unsigned i = 0; i < count; i++)
        if (type_is_float(from) && !format_is_finite(from, operands[i]))
            return;
    bool divides = op_has(op, HAS_DIVISOR), has_pole = divides || op_has(op, HAS_POLE);
    lane->events |= has_pole && format_is_zero(from, operands[divides]) ? EVENT_POLE : EVENT_OVERFLOW;
}

// The last operand is the result, which the tensor core has made already.
static uint64_t matrix_sum(struct lane *lane, const uint64_t *operands)
{
    enum { TERMS = 3 };
    if (format_is_nan(lane->instruction->type, operands[TERMS]))
        return nan_result(lane, operands, TERMS);
    if (format_is_infinite(lane->instruction->type, operands[TERMS]))
        note_infinity(lane, operands, TERMS);
    return operands[TERMS];
}

// A row sees its operands after any flush, and `type` is the result's.
static uint64_t arithmetic(struct lane *lane, struct soft *soft, const uint64_t *operands)
{
    enum type type = soft->type;
    uint64_t a = operands[0], b = operands[1];
    if (lane_has(lane, FLAG_APPROXIMATE))
        return evaluate_approximate(lane, soft, operands);
    switch (lane->instruction->op) {
#define PURE(constant, name, shape, on_integers, on_floats, ...) \
    case OP_##constant: \
        return on_floats;
#define MACHINE(...)
#include "kernel/ir/ops.h"
    default: return NONE;
    }
}

// PTX ISA, "add": .sat clamps to [+0, 1] and turns NaN into +0. .relu keeps a NaN.
static uint64_t clamp(struct lane *lane, uint64_t result)
{
    enum type type = lane->instruction->type;
    if (format_is_nan(type, result))
        return lane_has(lane, FLAG_SATURATE) && !lane_means(lane, MEANING_KEEP_NAN) ? 0 : result;
    if (result & format_sign(type))
        return 0;
    return lane_has(lane, FLAG_SATURATE) && result > format_one(type) ? format_one(type) : result;
}

static uint64_t float_result(struct lane *lane, const uint64_t *operands, unsigned count)
{
    enum type type = lane->instruction->type, from = lane->instruction->source_type;
    struct soft soft = {type, lane->instruction->rounding, 0};
    uint64_t result = arithmetic(lane, &soft, operands);
    bool from_nan = lane->instruction->op == OP_CONVERT && type_is_float(from) && format_is_nan(from, operands[0]);
    if (lane_has(lane, FLAG_FINITE) && !from_nan && !format_is_finite(type, result))
        result = number_largest(type, number_is_negative(type, result));
    if (!format_is_finite(type, result))
        lane->events |= EVENT_SPECIAL;
    if (format_is_nan(type, result))
        result = nan_result(lane, operands, count);
    else if (format_is_infinite(type, result))
        note_infinity(lane, operands, count);
    bool tiny = soft.exceptions & EXCEPTION_TINY || format_is_subnormal(type, result);
    if (tiny && flushes(lane, type) && !lane_means(lane, MEANING_SUBNORMALS))
        result &= format_sign(type);
    return lane_has(lane, FLAG_SATURATE | FLAG_RELU) ? clamp(lane, result) : result;
}

uint64_t evaluate_float(struct lane *lane)
{
    const struct instruction *instruction = lane->instruction;
    enum type type = instruction->type;
    unsigned count = op_facts[instruction->op].source_count;
    uint64_t operands[MAX_SOURCES] = {0};
    for (unsigned i = 0; i < count; i++)
        operands[i] = operand(lane, i);
    if (op_has(instruction->op, IS_FINAL) || (op_has(instruction->op, SETS_SIGN) && instruction->mode == SIGN_ONLY))
        return arithmetic(lane, &(struct soft){.type = type}, operands);
    return type_is_float(type) ? float_result(lane, operands, count) : to_integer(lane, operands[0]);
}
