// Machine code's truth tables, integer comparisons, selections and predicates.
#include "kernel/sass/lowering.h"

#include <string.h>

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

static void lower_logic(struct lowering *lowering)
{
    sass_take(lowering, "LUT");
    cell any = sass_optional_target(lowering), to = sass_target(lowering, SASS_REGISTER);
    struct operand inputs[3];
    for (unsigned i = 0; i < 3; i++)
        inputs[i] = next_word(lowering);
    struct operand result = logic(lowering, TYPE_U32, next_number(lowering) & 0xff, inputs),
                   other = sass_predicate(lowering);
    sass_set(lowering, to, result);
    if (any)
        sass_set(lowering, any,
                 sass_combine(lowering, OP_OR,
                              sass_compare(lowering, TYPE_U32, RELATION_LESS | RELATION_GREATER, result, NONE), other));
}

static void lower_predicate_logic(struct lowering *lowering)
{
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
        inputs[i] = sign ? sass_compare(lowering, TYPE_S32, RELATION_LESS, next_word(lowering), NONE)
                         : sass_predicate(lowering);
    }
    sass_set(lowering, to, logic(lowering, TYPE_PRED, next_number(lowering) & 0xff, inputs));
    next_number(lowering);
}

// With .EX these are high words, and the last operand is the answer for the low ones.
static void lower_compare(struct lowering *lowering)
{
    enum type type = sass_take_integer_type(lowering);
    unsigned relations = sass_take_relations(lowering);
    enum op combination = sass_take_combination(lowering);
    cell to = sass_target(lowering, SASS_PREDICATE), opposite = sass_target(lowering, SASS_PREDICATE);
    struct operand a = next_integer(lowering, type), b = next_integer(lowering, type);
    struct operand other = sass_predicate(lowering);
    struct operand holds = sass_compare(lowering, type, relations, a, b);
    if (sass_take(lowering, "EX")) {
        struct operand lower = sass_predicate(lowering);
        holds = COMPUTE(lowering, SELECT, TYPE_PRED, lower, holds, sass_compare(lowering, type, RELATION_EQUAL, a, b));
    }
    if (opposite)
        sass_set(lowering, opposite, sass_combine(lowering, combination, sass_not(lowering, holds), other));
    sass_set(lowering, to, sass_combine(lowering, combination, holds, other));
}

static void lower_select(struct lowering *lowering)
{
    enum type type =
        lowering->variant == TYPE_U32 && sass_take(lowering, "64") ? TYPE_U64 : (enum type)lowering->variant;
    cell to = sass_target(lowering, SASS_REGISTER);
    struct operand choices[2];
    for (unsigned i = 0; i < 2; i++)
        choices[i] = type == TYPE_F32 ? sass_real(lowering, TYPE_F32) : next_integer(lowering, type);
    bool *inverted = &lowering->line.operands[lowering->next].inverted, exchanged = *inverted;
    *inverted = false;
    struct operand yes = choices[exchanged], no = choices[!exchanged], condition = sass_predicate(lowering);
    // FSEL also chooses the halves of doubles, so its type says nothing.
    sass_set(lowering, to, COMPUTE(lowering, SELECT, TYPE_U32, low_word(yes), low_word(no), condition));
    if (type == TYPE_U64 && to)
        sass_set(lowering, to + 1, COMPUTE(lowering, SELECT, TYPE_U32, high_word(yes), high_word(no), condition));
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

static void lower_pack_predicates(struct lowering *lowering)
{
    unsigned shift = 8 * (unsigned)(1 + sass_take_one_of(lowering, WORDS("B1", "B2", "B3")));
    cell to = sass_target(lowering, SASS_REGISTER), first = predicate_file(lowering);
    struct operand packed = next_word(lowering);
    uint32_t mask = next_number(lowering) & 0x7f;
    packed = packed.low ? COMPUTE(lowering, AND, TYPE_U32, packed, sass_constant(lowering, ~(mask << shift))) : NONE;
    for (unsigned bit = 0; bit < 7; bit++)
        if (mask >> bit & 1)
            packed = COMPUTE(lowering, OR, TYPE_U32, packed,
                             COMPUTE(lowering, SHIFT_LEFT, TYPE_U32, {first + bit, CELL_ZERO},
                                     sass_constant(lowering, bit + shift)));
    sass_set(lowering, to, packed);
}

static void lower_unpack_predicates(struct lowering *lowering)
{
    cell first = predicate_file(lowering);
    struct operand packed = next_word(lowering);
    uint32_t mask = lowering->next < lowering->line.count ? next_number(lowering) : UINT8_MAX;
    for (unsigned bit = 0; bit < 7; bit++)
        if (mask >> bit & 1)
            sass_set(lowering, first + bit,
                     COMPUTE(lowering, AND, TYPE_U32,
                             COMPUTE(lowering, SHIFT_RIGHT, TYPE_U32, packed, sass_constant(lowering, bit)),
                             sass_constant(lowering, 1)));
}

const struct opcode sass_logic_opcodes[] = {
    {"LOP3", lower_logic, 0},
    {"PLOP3", lower_predicate_logic, 0},
    {"ISETP", lower_compare, 0},
    {"SEL", lower_select, TYPE_U32},
    {"FSEL", lower_select, TYPE_F32},
    {"P2R", lower_pack_predicates, 0},
    {"UP2UR", lower_pack_predicates, 0},
    {"R2P", lower_unpack_predicates, 0},
    {"UR2UP", lower_unpack_predicates, 0},
    {0},
};
