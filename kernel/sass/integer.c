// Machine code's integer, bit and predicate instructions. Each becomes operations that have SIMD paths, if it can.
#include "kernel/sass/lowering.h"

#include <string.h>

static enum type take_signedness(struct lowering *lowering)
{
    return sass_take(lowering, "U32") ? TYPE_U32 : TYPE_S32;
}

static struct operand word(struct lowering *lowering)
{
    return sass_integer(lowering, TYPE_U32);
}

static uint32_t number(struct lowering *lowering)
{
    return (uint32_t)sass_next(lowering, SASS_NUMBER)->number;
}

static void lower_move(struct lowering *lowering, unsigned unused)
{
    (void)unused;
    cell to = sass_target(lowering, SASS_REGISTER);
    sass_set(lowering, to, word(lowering));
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
    add_term(lowering, sum, word(lowering), negated);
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

static struct operand half_of(struct lowering *lowering, struct operand value, unsigned half)
{
    return half ? sass_permute(lowering, value, NONE, HIGH_HALF) : value;
}

static struct operand on_halves(struct lowering *lowering, struct instruction instruction, struct operand a,
                                struct operand b)
{
    struct operand halves[2];
    for (unsigned half = 0; half < 2; half++) {
        instruction.sources[0] = half_of(lowering, a, half);
        instruction.sources[1] = half_of(lowering, b, half);
        halves[half] = sass_value(lowering, instruction);
    }
    return sass_permute(lowering, halves[0], halves[1], PACK_HALVES);
}

static void lower_add(struct lowering *lowering, unsigned count)
{
    struct sum sum = begin_sum(lowering);
    if (sass_take(lowering, "16x2")) {
        struct operand a = word(lowering);
        sum.total = on_halves(lowering, (struct instruction){.op = OP_ADD, .type = TYPE_U16}, a, word(lowering));
        count = 0;
    }
    while (count--)
        add_operand(lowering, &sum);
    end_sum(lowering, &sum);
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
    multiply.sources[0] = word(lowering);
    multiply.sources[1] = word(lowering);
    struct operand addend = sass_integer(lowering, TYPE_U64), total;
    struct operand carry_in = sass_take(lowering, "X") ? sass_predicate(lowering) : NONE;
    if (carry) {
        struct instruction add = {
            .op = OP_ADD_CARRY, .type = TYPE_U64, .sources = {sass_value(lowering, multiply), addend, carry_in}};
        total = add.results[0] = sass_temporary(lowering, TYPE_U64);
        add.results[1] = sass_temporary(lowering, TYPE_PRED);
        sass_emit(lowering, add);
        sass_set(lowering, carry, add.results[1]);
    } else {
        multiply.sources[2] = addend;
        total = COMPUTE(lowering, ADD, TYPE_U64, sass_value(lowering, multiply), carry_in);
    }
    if (high)
        sass_set(lowering, to, high_word(total));
    else
        sass_set_pair(lowering, to, total);
}

static void lower_multiply(struct lowering *lowering, unsigned unused)
{
    (void)unused;
    enum type type = take_signedness(lowering);
    // The first three only name what the operands make of it.
    int form = sass_take_one_of(lowering, WORDS("MOV", "IADD", "SHL", "WIDE", "HI"));
    if (form >= 3) {
        lower_wide_multiply(lowering, type, form == 4);
        return;
    }
    struct sum sum = begin_sum(lowering);
    struct operand a = word(lowering), b = word(lowering);
    bool negated = take_minus(lowering);
    struct operand c = word(lowering);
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
static void lower_shift_add(struct lowering *lowering, unsigned unused)
{
    (void)unused;
    struct sum sum = begin_sum(lowering);
    bool high = sass_take(lowering, "HI"), extended = sass_take(lowering, "SX32"), negated = take_minus(lowering);
    struct sass_operand *first = sass_next(lowering, SASS_REGISTER);
    struct operand a = sass_bits(lowering, first, TYPE_U32);
    add_operand(lowering, &sum);
    struct operand c = high && !extended ? word(lowering) : NONE;
    uint32_t shift = number(lowering) % 32;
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
static void lower_funnel(struct lowering *lowering, unsigned unused)
{
    (void)unused;
    bool left = sass_take_one_of(lowering, WORDS("R", "L")) == 1, wraps = sass_take(lowering, "W");
    bool high = sass_take(lowering, "HI");
    int type = sass_take_one_of(lowering, WORDS("U32", "S32", "U64", "S64"));
    bool is_signed = type % 2, wide = type >= 2;
    cell to = sass_target(lowering, SASS_REGISTER);
    struct operand low = word(lowering), count = word(lowering), upper = word(lowering), result;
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

// The truth table that is left when one input is fixed.
static unsigned table_given(unsigned table, unsigned input, bool value)
{
    static const unsigned rows_with[] = {0xf0, 0xcc, 0xaa};
    unsigned distance = 4 >> input, kept = table & (value ? rows_with[input] : ~rows_with[input]);
    return value ? kept | kept >> distance : kept | kept << distance;
}

static struct operand masked(struct lowering *lowering, enum type type, struct operand a, struct operand b)
{
    for (unsigned i = 0; i < 2; i++)
        if (sass_is(lowering, i ? a : b, 0xffff0000) || sass_is(lowering, i ? a : b, 0xffff))
            return sass_permute(lowering, i ? b : a, NONE, sass_is(lowering, i ? a : b, 0xffff) ? 0x4410 : 0x3244);
    return COMPUTE(lowering, AND, type, a, b);
}

// Builds a truth table from and, or and xor, by taking out one input at a time.
static struct operand logic(struct lowering *lowering, enum type type, unsigned table, const struct operand inputs[3])
{
    enum { ALWAYS = 0xff };
    uint64_t ones = type_truncate(type, UINT64_MAX);
    for (unsigned i = 0; i < 3; i++)
        if (sass_is(lowering, inputs[i], 0) || sass_is(lowering, inputs[i], ones))
            table = table_given(table, i, inputs[i].low);
    if (!table || table == ALWAYS)
        return sass_constant(lowering, table ? ones : 0);
    for (unsigned attempt = 0; attempt < 6; attempt++) {
        struct operand input = inputs[attempt % 3];
        unsigned without = table_given(table, attempt % 3, false), with = table_given(table, attempt % 3, true);
        if (attempt >= 3 && (!with || without == ALWAYS)) {
            input = COMPUTE(lowering, XOR, type, input, sass_constant(lowering, ones));
            return !with ? masked(lowering, type, input, logic(lowering, type, without, inputs))
                         : COMPUTE(lowering, OR, type, input, logic(lowering, type, with, inputs));
        }
        if (!without)
            return masked(lowering, type, input, logic(lowering, type, with, inputs));
        if (with == ALWAYS)
            return COMPUTE(lowering, OR, type, input, logic(lowering, type, without, inputs));
        if ((with ^ without) == ALWAYS)
            return COMPUTE(lowering, XOR, type, input, logic(lowering, type, without, inputs));
    }
    unsigned without = table_given(table, 0, false), difference = without ^ table_given(table, 0, true);
    struct operand change = COMPUTE(lowering, AND, type, inputs[0], logic(lowering, type, difference, inputs));
    return COMPUTE(lowering, XOR, type, change, logic(lowering, type, without, inputs));
}

static void lower_logic(struct lowering *lowering, unsigned unused)
{
    (void)unused;
    sass_take(lowering, "LUT");
    cell any = sass_optional_target(lowering), to = sass_target(lowering, SASS_REGISTER);
    struct operand inputs[3];
    for (unsigned i = 0; i < 3; i++)
        inputs[i] = word(lowering);
    struct operand result = logic(lowering, TYPE_U32, number(lowering) & 0xff, inputs),
                   other = sass_predicate(lowering);
    sass_set(lowering, to, result);
    if (any)
        sass_set(lowering, any,
                 sass_combine(lowering, OP_OR,
                              sass_compare(lowering, TYPE_U32, RELATION_LESS | RELATION_GREATER, result, NONE), other));
}

static void lower_predicate_logic(struct lowering *lowering, unsigned unused)
{
    (void)unused;
    sass_take(lowering, "LUT");
    cell to = sass_target(lowering, SASS_PREDICATE);
    if (sass_target(lowering, SASS_PREDICATE))
        sass_refuse(lowering, NULL);
    struct operand inputs[3];
    for (unsigned i = 0; i < 3; i++) {
        char *part = lowering->line.operands[lowering->next].word;
        bool sign = !strcmp(part, "SIGN");
        if (sign)
            *part = 0;
        inputs[i] =
            sign ? sass_compare(lowering, TYPE_S32, RELATION_LESS, word(lowering), NONE) : sass_predicate(lowering);
    }
    sass_set(lowering, to, logic(lowering, TYPE_PRED, number(lowering) & 0xff, inputs));
    number(lowering);
}

// With .EX these are high words, and the last operand is the answer for the low ones.
static void lower_compare(struct lowering *lowering, unsigned unused)
{
    (void)unused;
    enum type type = take_signedness(lowering);
    unsigned relations = sass_take_relations(lowering);
    enum op combination = sass_take_combination(lowering);
    cell to = sass_target(lowering, SASS_PREDICATE), opposite = sass_target(lowering, SASS_PREDICATE);
    struct operand a = word(lowering), b = word(lowering), other = sass_predicate(lowering);
    struct operand holds = sass_compare(lowering, type, relations, a, b);
    if (sass_take(lowering, "EX")) {
        struct operand lower = sass_predicate(lowering);
        holds = COMPUTE(lowering, SELECT, TYPE_PRED, lower, holds, sass_compare(lowering, type, RELATION_EQUAL, a, b));
    }
    if (opposite)
        sass_set(lowering, opposite, sass_combine(lowering, combination, sass_not(lowering, holds), other));
    sass_set(lowering, to, sass_combine(lowering, combination, holds, other));
}

static void lower_select(struct lowering *lowering, unsigned type)
{
    cell to = sass_target(lowering, SASS_REGISTER);
    struct operand choices[2];
    for (unsigned i = 0; i < 2; i++)
        choices[i] = type == TYPE_F32 ? sass_real(lowering, TYPE_F32) : word(lowering);
    bool *inverted = &lowering->line.operands[lowering->next].inverted, exchanged = *inverted;
    *inverted = false;
    // FSEL also chooses the halves of doubles, so its type says nothing.
    sass_set(lowering, to,
             COMPUTE(lowering, SELECT, TYPE_U32, choices[exchanged], choices[!exchanged], sass_predicate(lowering)));
}

enum extreme { OF_TWO, OF_THREE, OF_SUM };

// The last operand is true for the minimum.
static void lower_extreme(struct lowering *lowering, unsigned form)
{
    int halves = sass_take_one_of(lowering, WORDS("U16x2", "S16x2"));
    struct instruction extreme = {.type = halves < 0 ? take_signedness(lowering) : halves ? TYPE_S16 : TYPE_U16};
    cell to = sass_target(lowering, SASS_REGISTER);
    struct operand a = word(lowering), b = word(lowering), c = form == OF_TWO ? NONE : word(lowering);
    struct operand least = sass_predicate(lowering);
    extreme.op = least.low ? OP_MINIMUM : OP_MAXIMUM;
    if ((least.low && !sass_is(lowering, least, 1)) || (halves >= 0 && form != OF_TWO))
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
    sass_set(lowering, to, halves < 0 ? sass_value(lowering, extreme) : on_halves(lowering, extreme, a, b));
}

static void lower_unary(struct lowering *lowering, unsigned op)
{
    struct instruction unary = {.op = (enum op)op, .type = op == OP_ABSOLUTE ? TYPE_S32 : TYPE_U32};
    if (op == OP_FIND_BIT) {
        unary.source_type = take_signedness(lowering);
        unary.mode = sass_take(lowering, "SH");
    }
    cell to = sass_target(lowering, SASS_REGISTER);
    unary.sources[0] = word(lowering);
    sass_set(lowering, to, sass_value(lowering, unary));
}

static struct operand bit_count(struct lowering *lowering, bool wraps)
{
    struct operand count = word(lowering);
    return wraps ? COMPUTE(lowering, AND, TYPE_U32, count, sass_constant(lowering, 31))
                 : COMPUTE(lowering, MINIMUM, TYPE_U32, count, sass_constant(lowering, 32));
}

static void lower_mask(struct lowering *lowering, unsigned unused)
{
    (void)unused;
    bool wraps = sass_take(lowering, "W");
    cell to = sass_target(lowering, SASS_REGISTER);
    struct operand position = bit_count(lowering, wraps), length = bit_count(lowering, wraps);
    sass_set(lowering, to,
             COMPUTE(lowering, BIT_INSERT, TYPE_U32, sass_constant(lowering, UINT32_MAX), NONE, position, length));
}

static void lower_extend(struct lowering *lowering, unsigned unused)
{
    (void)unused;
    enum type type = take_signedness(lowering);
    cell to = sass_target(lowering, SASS_REGISTER);
    struct operand value = word(lowering), length = bit_count(lowering, sass_take(lowering, "W"));
    struct operand spare = COMPUTE(lowering, SUBTRACT, TYPE_U32, sass_constant(lowering, 32), length);
    sass_set(lowering, to,
             COMPUTE(lowering, SHIFT_RIGHT, type, COMPUTE(lowering, SHIFT_LEFT, type, value, spare), spare));
}

static void lower_permute(struct lowering *lowering, unsigned unused)
{
    (void)unused;
    int mode = sass_take_one_of(lowering, WORDS("F4E", "B4E", "RC8", "ECL", "ECR", "RC16"));
    cell to = sass_target(lowering, SASS_REGISTER);
    struct operand a = word(lowering), selector = word(lowering), b = word(lowering);
    if (mode >= 0) {
        selector = COMPUTE(lowering, AND, TYPE_U32, selector, sass_constant(lowering, 3));
        selector = COMPUTE(lowering, SHIFT_LEFT, TYPE_U32, selector, sass_constant(lowering, 4));
        selector = low_word(
            COMPUTE(lowering, SHIFT_RIGHT, TYPE_U64, sass_constant(lowering, permute_mode_selectors[mode]), selector));
    }
    sass_set(lowering, to, COMPUTE(lowering, PERMUTE, TYPE_U32, a, b, selector));
}

static void lower_dot_product(struct lowering *lowering, unsigned unused)
{
    (void)unused;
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
        product.sources[i] = word(lowering);
    sass_set(lowering, to, sass_value(lowering, product));
}

static struct operand distance(struct lowering *lowering, enum type type, struct operand a, struct operand b)
{
    struct operand greater = COMPUTE(lowering, MAXIMUM, type, a, b);
    return COMPUTE(lowering, SUBTRACT, type, greater, COMPUTE(lowering, MINIMUM, type, a, b));
}

static void lower_distance(struct lowering *lowering, unsigned of_bytes)
{
    cell to = sass_target(lowering, SASS_REGISTER);
    struct operand a = word(lowering), b = word(lowering), total = word(lowering);
    if (!of_bytes) {
        sass_set(lowering, to,
                 COMPUTE(lowering, ADD, TYPE_U32, distance(lowering, take_signedness(lowering), a, b), total));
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

// Takes PR or UPR, which stand for all the predicates, and returns the first.
static cell predicate_file(struct lowering *lowering)
{
    char *name = sass_next(lowering, SASS_NAME)->word;
    cell first = *name == 'U' ? FIRST_UNIFORM_PREDICATE : FIRST_PREDICATE;
    if (!strcmp(name + (*name == 'U'), "PR"))
        *name = 0;
    return first;
}

static void lower_pack_predicates(struct lowering *lowering, unsigned unused)
{
    (void)unused;
    unsigned shift = 8 * (unsigned)(1 + sass_take_one_of(lowering, WORDS("B1", "B2", "B3")));
    cell to = sass_target(lowering, SASS_REGISTER), first = predicate_file(lowering);
    struct operand packed = word(lowering);
    uint32_t mask = number(lowering) & 0x7f;
    packed = packed.low ? COMPUTE(lowering, AND, TYPE_U32, packed, sass_constant(lowering, ~(mask << shift))) : NONE;
    for (unsigned bit = 0; bit < 7; bit++)
        if (mask >> bit & 1)
            packed = COMPUTE(lowering, OR, TYPE_U32, packed,
                             COMPUTE(lowering, SHIFT_LEFT, TYPE_U32, {first + bit, CELL_ZERO},
                                     sass_constant(lowering, bit + shift)));
    sass_set(lowering, to, packed);
}

static void lower_unpack_predicates(struct lowering *lowering, unsigned unused)
{
    (void)unused;
    cell first = predicate_file(lowering);
    struct operand packed = word(lowering);
    uint32_t mask = lowering->next < lowering->line.count ? number(lowering) : UINT8_MAX;
    for (unsigned bit = 0; bit < 7; bit++)
        if (mask >> bit & 1)
            sass_set(lowering, first + bit,
                     COMPUTE(lowering, AND, TYPE_U32,
                             COMPUTE(lowering, SHIFT_RIGHT, TYPE_U32, packed, sass_constant(lowering, bit)),
                             sass_constant(lowering, 1)));
}

const struct opcode sass_integer_opcodes[] = {
    {"MOV", lower_move, 0},
    {"IADD3", lower_add, 3},
    {"VIADD", lower_add, 2},
    {"IMAD", lower_multiply, 0},
    {"LEA", lower_shift_add, 0},
    {"SHF", lower_funnel, 0},
    {"LOP3", lower_logic, 0},
    {"PLOP3", lower_predicate_logic, 0},
    {"ISETP", lower_compare, 0},
    {"SEL", lower_select, TYPE_U32},
    {"FSEL", lower_select, TYPE_F32},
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
    {"P2R", lower_pack_predicates, 0},
    {"UP2UR", lower_pack_predicates, 0},
    {"R2P", lower_unpack_predicates, 0},
    {"UR2UP", lower_unpack_predicates, 0},
    {0},
};
