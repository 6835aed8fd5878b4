// Machine code's integer and bit instructions. Each becomes operations that have SIMD paths, if it can.
#include "kernel/sass/lowering.h"

#include <string.h>

static void lower_move(struct lowering *lowering)
{
    enum type type = sass_take(lowering, "64") ? TYPE_U64 : TYPE_U32;
    sass_take(lowering, "SPILL"); // of a uniform register
    cell to = sass_target(lowering, SASS_REGISTER);
    sass_set_typed(lowering, to, type, next_integer(lowering, type));
}

// Replay does not know what the register holds before the code has set it.
static void lower_spare_move(struct lowering *lowering)
{
    static const char setting[] = "RPCMOV.32 Rpc.LO,";
    const char *start = lowering->texts[0];
    size_t size = (size_t)(lowering->line.text - start) + lowering->line.size;
    if (!sass_take(lowering, "32") || !memmem(start, size, setting, strlen(setting)))
        sass_refuse(lowering, NULL);
    lower_move(lowering);
}

// A sum with carries out is made in 64 bits, where the high word counts them.
struct sum {
    cell to, carries[2];
    enum type type;
    struct operand total;
    unsigned terms;
    struct operand subtracted[3];
    unsigned subtracted_count;
};

static struct sum begin_sum(struct lowering *lowering)
{
    struct sum sum = {.to = sass_target(lowering, SASS_REGISTER)};
    sum.carries[0] = sass_optional_target(lowering);
    sum.carries[1] = sass_optional_target(lowering);
    sum.type = sum.carries[0] || sum.carries[1] ? TYPE_U64 : TYPE_U32;
    return sum;
}

static void add_term(struct lowering *lowering, struct sum *sum, struct operand term, bool negated)
{
    if (negated && sum->type == TYPE_U32)
        sum->subtracted[sum->subtracted_count++] = term;
    else if (negated)
        term = COMPUTE(lowering, SUBTRACT, TYPE_U64, sass_constant(lowering, UINT64_C(1) << 32), term);
    if (!negated || sum->type == TYPE_U64)
        sum->total = COMPUTE(lowering, ADD, sum->type, sum->total, term);
    sum->terms += negated || term.low;
}

// Clears the next operand's minus sign, which the caller then applies.
static bool take_minus(struct lowering *lowering)
{
    struct sass_operand *operand = &lowering->line.operands[MIN(lowering->next, SASS_OPERANDS - 1)];
    bool negated = operand->negated;
    operand->negated = false;
    return negated;
}

static void add_operand(struct lowering *lowering, struct sum *sum)
{
    bool negated = take_minus(lowering);
    add_term(lowering, sum, next_word(lowering), negated);
}

static void end_sum(struct lowering *lowering, struct sum *sum)
{
    if (sass_take(lowering, "X"))
        while (sass_next_is(lowering, SASS_PREDICATE))
            add_term(lowering, sum, sass_predicate(lowering), false);
    for (unsigned i = 0; i < sum->subtracted_count; i++)
        sum->total = COMPUTE(lowering, SUBTRACT, TYPE_U32, sum->total, sum->subtracted[i]);
    sass_set(lowering, sum->to, low_word(sum->total));
    // Code only ever adds the two carries up, so it does not matter which of them holds a single one.
    for (unsigned i = 0; i < 2; i++)
        if (sum->carries[i])
            sass_set(lowering, sum->carries[i],
                     !i && sum->terms <= 2 && !sum->carries[1]
                         ? high_word(sum->total)
                         : sass_compare(lowering, TYPE_U32, RELATION_GREATER, high_word(sum->total),
                                        sass_constant(lowering, i)));
}

static struct operand part_of(struct lowering *lowering, struct operand value, unsigned byte)
{
    return byte ? sass_permute(lowering, value, NONE, byte == 2 ? HIGH_HALF : 0x1111 * byte) : value;
}

// On each half or byte of two words, as the instruction's type has it.
static struct operand on_parts(struct lowering *lowering, struct instruction instruction, struct operand a,
                               struct operand b)
{
    struct operand parts[4];
    unsigned size = type_size(instruction.type);
    for (unsigned byte = 0; byte < 4; byte += size) {
        instruction.sources[0] = part_of(lowering, a, byte);
        instruction.sources[1] = part_of(lowering, b, byte);
        parts[byte] = sass_value(lowering, instruction);
    }
    for (unsigned byte = 0; byte < 4 && size == 1; byte += 2)
        parts[byte] = sass_permute(lowering, parts[byte], parts[byte + 1], 0x0040);
    return sass_permute(lowering, parts[0], parts[2], PACK_HALVES);
}

static void add_pairs(struct lowering *lowering, const struct sum *sum, unsigned count)
{
    bool carries_in = sass_take(lowering, "X");
    if (!carries_in && !sum->carries[0] && !sum->carries[1]) {
        struct operand total = NONE;
        while (count--)
            total = COMPUTE(lowering, ADD, TYPE_U64, total,
                            sass_next_is(lowering, SASS_NUMBER)
                                ? sass_constant(lowering, type_extend(TYPE_S32, next_number(lowering)))
                                : sass_integer(lowering, TYPE_U64));
        sass_set_typed(lowering, sum->to, TYPE_U64, total);
        return;
    }
    struct instruction add = {.op = OP_ADD_CARRY, .type = TYPE_U64};
    unsigned ones = carries_in;
    for (unsigned i = 0; i < 2; i++) {
        bool negated = take_minus(lowering);
        add.sources[i] = next_pair(lowering);
        if (negated)
            add.sources[i] = COMPUTE(lowering, XOR, TYPE_U64, add.sources[i], sass_constant(lowering, UINT64_MAX));
        ones += negated;
    }
    add.sources[2] = carries_in ? sass_predicate(lowering) : sass_constant(lowering, ones);
    if (ones > 1 || sum->carries[1])
        sass_refuse(lowering, NULL);
    add.results[0] = kernel_new_cells(lowering->kernel, TYPE_U64);
    add.results[1] = kernel_new_cells(lowering->kernel, TYPE_PRED);
    sass_emit(lowering, add);
    sass_set_typed(lowering, sum->to, TYPE_U64, add.results[0]);
    sass_set(lowering, sum->carries[0], add.results[1]);
}

// Of halves or bytes, or with saturation.
static void add_in_type(struct lowering *lowering, const struct sum *sum, enum type type)
{
    struct instruction add = {.op = OP_ADD, .type = type, .flags = sass_take(lowering, "ISAT") ? FLAG_SATURATE : 0};
    bool first_negated = take_minus(lowering);
    struct operand a = next_word(lowering);
    bool second_negated = take_minus(lowering);
    add.sources[first_negated] = a;
    add.sources[!first_negated] = next_word(lowering);
    add.op = first_negated || second_negated ? OP_SUBTRACT : OP_ADD;
    if ((first_negated && second_negated) || (add.flags && type != TYPE_S32) || sum->type != TYPE_U32)
        sass_refuse(lowering, NULL);
    sass_set(lowering, sum->to,
             type == TYPE_S32 ? sass_value(lowering, add) : on_parts(lowering, add, add.sources[0], add.sources[1]));
}

static void lower_add(struct lowering *lowering)
{
    static const enum type types[] = {TYPE_U16, TYPE_U8, TYPE_S32};
    unsigned count = lowering->variant;
    struct sum sum = begin_sum(lowering);
    int type = sass_take_one_of(lowering, WORDS("16x2", "U8x4", "S32"));
    if (type >= 0) {
        add_in_type(lowering, &sum, types[type]);
    } else if (sass_take(lowering, "64")) {
        add_pairs(lowering, &sum, count);
    } else {
        while (count--)
            add_operand(lowering, &sum);
        end_sum(lowering, &sum);
    }
}

// A shift by half a word widens a bfloat16, which has to be seen as a move of its bits.
static struct operand shift_left(struct lowering *lowering, struct operand value, struct operand count)
{
    return sass_is(lowering, count, 16) ? sass_permute(lowering, value, NONE, 0x1044)
                                        : COMPUTE(lowering, SHIFT_LEFT, TYPE_U32, value, count);
}

static void lower_wide_multiply(struct lowering *lowering, enum type type, bool high)
{
    cell to = sass_target(lowering, SASS_REGISTER), carry = sass_optional_target(lowering);
    struct instruction multiply = {
        .op = OP_MULTIPLY_WIDE, .type = type == TYPE_S32 ? TYPE_S64 : TYPE_U64, .source_type = type};
    multiply.sources[0] = next_word(lowering);
    multiply.sources[1] = next_word(lowering);
    struct operand addend = sass_integer(lowering, TYPE_U64), total;
    struct operand carry_in = sass_take(lowering, "X") ? sass_predicate(lowering) : NONE;
    if (carry) {
        struct instruction add = {
            .op = OP_ADD_CARRY, .type = TYPE_U64, .sources = {sass_value(lowering, multiply), addend, carry_in}};
        total = add.results[0] = kernel_new_cells(lowering->kernel, TYPE_U64);
        add.results[1] = kernel_new_cells(lowering->kernel, TYPE_PRED);
        sass_emit(lowering, add);
        sass_set(lowering, carry, add.results[1]);
    } else {
        multiply.sources[2] = addend;
        total = COMPUTE(lowering, ADD, TYPE_U64, sass_value(lowering, multiply), carry_in);
    }
    sass_set_typed(lowering, to, high ? TYPE_U32 : TYPE_U64, high ? high_word(total) : total);
}

static void lower_multiply(struct lowering *lowering)
{
    enum type type = sass_take_signedness(lowering);
    // The first three only name what the operands make of it.
    int form = sass_take_one_of(lowering, WORDS("MOV", "IADD", "SHL", "WIDE", "HI"));
    if (form >= 3) {
        lower_wide_multiply(lowering, type, form == 4);
        return;
    }
    struct sum sum = begin_sum(lowering);
    struct operand a = next_word(lowering), b = next_word(lowering);
    bool negated = take_minus(lowering);
    struct operand c = next_word(lowering);
    if (sum.type != TYPE_U32)
        sass_refuse(lowering, NULL);
    if (a.low && c.low && !negated && !sass_is(lowering, b, 1) && b.low) {
        sum.total = COMPUTE(lowering, MULTIPLY_ADD, type, a, b, c);
    } else {
        if (a.low && b.low)
            sum.total = sass_is(lowering, b, 1 << 16) ? shift_left(lowering, a, sass_constant(lowering, 16))
                                                      : COMPUTE(lowering, MULTIPLY, type, a, b);
        add_term(lowering, &sum, c, negated);
    }
    end_sum(lowering, &sum);
}

// (a << shift) + b, or with .HI the high word of (c:a << shift), + b. A sign on a applies after the shift.
static void lower_shift_add(struct lowering *lowering)
{
    struct sum sum = begin_sum(lowering);
    bool high = sass_take(lowering, "HI"), extended = sass_take(lowering, "SX32"), negated = take_minus(lowering);
    struct sass_operand *first = sass_next(lowering, SASS_REGISTER);
    struct operand a = sass_bits(lowering, first, TYPE_U32);
    add_operand(lowering, &sum);
    struct operand c = high && !extended ? next_word(lowering) : NONE;
    uint32_t shift = next_number(lowering) % 32;
    if (!high)
        a = COMPUTE(lowering, SHIFT_LEFT, TYPE_U32, a, sass_constant(lowering, shift));
    else if (extended || !c.low)
        a = COMPUTE(lowering, SHIFT_RIGHT, extended ? TYPE_S32 : TYPE_U32, a, sass_constant(lowering, 32 - shift));
    else
        a = high_word(COMPUTE(lowering, SHIFT_LEFT, TYPE_U64, pair_of(a, c), sass_constant(lowering, shift)));
    if (first->inverted)
        a = COMPUTE(lowering, XOR, TYPE_U32, a, sass_constant(lowering, UINT32_MAX));
    first->inverted = false;
    add_term(lowering, &sum, a, negated);
    end_sum(lowering, &sum);
}

// One word of a pair that is shifted. The 32-bit types limit the count to 32.
static void lower_funnel(struct lowering *lowering)
{
    bool left = sass_take_one_of(lowering, WORDS("R", "L")) == 1, wraps = sass_take(lowering, "W");
    bool high = sass_take(lowering, "HI");
    int type = sass_take_one_of(lowering, WORDS("U32", "S32", "U64", "S64"));
    bool is_signed = type % 2, wide = type >= 2;
    cell to = sass_target(lowering, SASS_REGISTER);
    struct operand low = next_word(lowering), count = next_word(lowering), upper = next_word(lowering), result;
    uint64_t fixed;
    if (wraps)
        count = COMPUTE(lowering, AND, TYPE_U32, count, sass_constant(lowering, wide ? 63 : 31));
    if (left && !high) {
        result = shift_left(lowering, low, count);
    } else if (!left && high && !is_signed && sass_is(lowering, count, 16)) {
        result = sass_permute(lowering, upper, NONE, 0x4432);
    } else if (!left && high) {
        result = COMPUTE(lowering, SHIFT_RIGHT, is_signed ? TYPE_S32 : TYPE_U32, upper, count);
    } else {
        if (!wide && !wraps && !(kernel_constant(lowering->kernel, count, &fixed) && fixed <= 32))
            count = COMPUTE(lowering, MINIMUM, TYPE_U32, count, sass_constant(lowering, 32));
        result =
            left
                ? high_word(COMPUTE(lowering, SHIFT_LEFT, TYPE_U64, pair_of(low, upper), count))
                : low_word(COMPUTE(lowering, SHIFT_RIGHT, is_signed ? TYPE_S64 : TYPE_U64, pair_of(low, upper), count));
    }
    sass_set(lowering, to, result);
}

enum extreme { OF_TWO, OF_THREE, OF_SUM };

// From sm_100 on, a min or max has room for predicates that say which operand it chose. Replay knows none in use.
static void take_unused_results(struct lowering *lowering)
{
    while (sass_next_is(lowering, SASS_PREDICATE))
        if (sass_target(lowering, SASS_PREDICATE))
            sass_refuse(lowering, NULL);
}

// The predicate after the operands is true for the minimum.
static void lower_extreme(struct lowering *lowering)
{
    static const enum type types[] = {TYPE_U16, TYPE_S16, TYPE_U8, TYPE_S8};
    unsigned form = lowering->variant;
    int parts = sass_take_one_of(lowering, WORDS("U16x2", "S16x2", "U8x4", "S8x4"));
    struct instruction extreme = {.type = parts < 0 ? sass_take_integer_type(lowering) : types[parts]};
    take_unused_results(lowering);
    cell to = sass_target(lowering, SASS_REGISTER);
    take_unused_results(lowering);
    struct operand a = next_integer(lowering, extreme.type), b = next_integer(lowering, extreme.type);
    struct operand c = form == OF_TWO ? NONE : next_word(lowering), least = sass_predicate(lowering);
    extreme.op = least.low ? OP_MINIMUM : OP_MAXIMUM;
    if ((least.low && !sass_is(lowering, least, 1)) || (type_bits(extreme.type) != 32 && form != OF_TWO) ||
        (sass_next_is(lowering, SASS_PREDICATE) && sass_predicate(lowering).low))
        sass_refuse(lowering, NULL);
    if (form != OF_TWO) {
        a = sass_value(
            lowering,
            (struct instruction){.op = form == OF_SUM ? OP_ADD : extreme.op, .type = extreme.type, .sources = {a, b}});
        b = c;
    }
    extreme.flags = sass_take(lowering, "RELU") ? FLAG_RELU : 0;
    extreme.sources[0] = a;
    extreme.sources[1] = b;
    sass_set_typed(lowering, to, extreme.type,
                   parts < 0 ? sass_value(lowering, extreme) : on_parts(lowering, extreme, a, b));
}

static void lower_unary(struct lowering *lowering)
{
    unsigned op = lowering->variant;
    struct instruction unary = {.op = (enum op)op, .type = op == OP_ABSOLUTE ? TYPE_S32 : TYPE_U32};
    if (op == OP_FIND_BIT) {
        unary.source_type = sass_take_signedness(lowering);
        unary.mode = sass_take(lowering, "SH");
    }
    cell to = sass_target(lowering, SASS_REGISTER);
    unary.sources[0] = next_word(lowering);
    sass_set(lowering, to, sass_value(lowering, unary));
}

static struct operand bit_count(struct lowering *lowering, bool wraps)
{
    struct operand count = next_word(lowering);
    return wraps ? COMPUTE(lowering, AND, TYPE_U32, count, sass_constant(lowering, 31))
                 : COMPUTE(lowering, MINIMUM, TYPE_U32, count, sass_constant(lowering, 32));
}

static void lower_mask(struct lowering *lowering)
{
    bool wraps = sass_take(lowering, "W");
    cell to = sass_target(lowering, SASS_REGISTER);
    struct operand position = bit_count(lowering, wraps), length = bit_count(lowering, wraps);
    sass_set(lowering, to,
             COMPUTE(lowering, BIT_INSERT, TYPE_U32, sass_constant(lowering, UINT32_MAX), NONE, position, length));
}

static void lower_extend(struct lowering *lowering)
{
    enum type type = sass_take_signedness(lowering);
    cell to = sass_target(lowering, SASS_REGISTER);
    struct operand value = next_word(lowering), length = bit_count(lowering, sass_take(lowering, "W"));
    struct operand spare = COMPUTE(lowering, SUBTRACT, TYPE_U32, sass_constant(lowering, 32), length);
    sass_set(lowering, to,
             COMPUTE(lowering, SHIFT_RIGHT, type, COMPUTE(lowering, SHIFT_LEFT, type, value, spare), spare));
}

static void lower_permute(struct lowering *lowering)
{
    int mode = sass_take_one_of(lowering, WORDS("F4E", "B4E", "RC8", "ECL", "ECR", "RC16"));
    cell to = sass_target(lowering, SASS_REGISTER);
    struct operand a = next_word(lowering), selector = next_word(lowering), b = next_word(lowering);
    if (mode >= 0)
        selector = build_selector(BUILDER(lowering), (unsigned)mode, selector);
    sass_set(lowering, to, COMPUTE(lowering, PERMUTE, TYPE_U32, a, b, selector));
}

static void lower_dot_product(struct lowering *lowering)
{
    const char *modifiers = lowering->line.modifiers, *last = strrchr(modifiers, '.');
    const char *first = last ? memrchr(modifiers, '.', (size_t)(last - modifiers)) : NULL;
    struct instruction product = {.op = OP_DOT_PRODUCT, .type = TYPE_U32};
    product.mode = first ? (first[1] == 'S' ? DOT_SIGNED_A : 0) | (last[1] == 'S' ? DOT_SIGNED_B : 0) : 0;
    product.mode |= sass_take_one_of(lowering, WORDS("4A", "2A")) == 1 ? DOT_HALVES : 0;
    product.mode |= sass_take_one_of(lowering, WORDS("LO", "HI")) == 1 ? DOT_HIGH_BYTES : 0;
    for (unsigned i = 0; i < 2; i++)
        sass_take_one_of(lowering, WORDS("U8", "S8", "U16", "S16"));
    cell to = sass_target(lowering, SASS_REGISTER);
    for (unsigned i = 0; i < 3; i++)
        product.sources[i] = next_word(lowering);
    sass_set(lowering, to, sass_value(lowering, product));
}

static struct operand distance(struct lowering *lowering, enum type type, struct operand a, struct operand b)
{
    struct operand greater = COMPUTE(lowering, MAXIMUM, type, a, b);
    return COMPUTE(lowering, SUBTRACT, type, greater, COMPUTE(lowering, MINIMUM, type, a, b));
}

static void lower_distance(struct lowering *lowering)
{
    unsigned of_bytes = lowering->variant;
    cell to = sass_target(lowering, SASS_REGISTER);
    struct operand a = next_word(lowering), b = next_word(lowering), total = next_word(lowering);
    if (!of_bytes) {
        sass_set(lowering, to,
                 COMPUTE(lowering, ADD, TYPE_U32, distance(lowering, sass_take_signedness(lowering), a, b), total));
        return;
    }
    bool accumulates = sass_take(lowering, "ACC");
    if (!sass_take(lowering, "U8"))
        sass_refuse(lowering, NULL);
    total = accumulates ? total : NONE;
    for (uint32_t byte = 0; byte < 4; byte++) {
        struct operand left = sass_permute(lowering, a, NONE, 0x4440 + byte);
        struct operand term = distance(lowering, TYPE_U32, left, sass_permute(lowering, b, NONE, 0x4440 + byte));
        term = COMPUTE(lowering, SHIFT_LEFT, TYPE_U32, term, sass_constant(lowering, accumulates ? 0 : 8 * byte));
        total = COMPUTE(lowering, ADD, TYPE_U32, total, term);
    }
    sass_set(lowering, to, total);
}

const struct opcode sass_integer_opcodes[] = {
    {"MOV", lower_move, 0},
    {"RPCMOV", lower_spare_move, 0},
    {"IADD3", lower_add, 3},
    {"IADD", lower_add, 2},
    {"VIADD", lower_add, 2},
    {"IMAD", lower_multiply, 0},
    {"LEA", lower_shift_add, 0},
    {"SHF", lower_funnel, 0},
    {"IMNMX", lower_extreme, OF_TWO},
    {"VIMNMX", lower_extreme, OF_TWO},
    {"VIMNMX3", lower_extreme, OF_THREE},
    {"VIADDMNMX", lower_extreme, OF_SUM},
    {"IABS", lower_unary, OP_ABSOLUTE},
    {"POPC", lower_unary, OP_POPULATION_COUNT},
    {"BREV", lower_unary, OP_BIT_REVERSE},
    {"FLO", lower_unary, OP_FIND_BIT},
    {"BMSK", lower_mask, 0},
    {"SGXT", lower_extend, 0},
    {"PRMT", lower_permute, 0},
    {"IDP", lower_dot_product, 0},
    {"VABSDIFF", lower_distance, false},
    {"VABSDIFF4", lower_distance, true},
    {0},
};
