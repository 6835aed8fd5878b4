// A line's operands and modifiers as values.
#include "ieee/format.h"
#include "kernel/sass/lowering.h"

#include <string.h>

bool sass_next_is(const struct lowering *lowering, enum sass_kind kind)
{
    return lowering->next < lowering->line.count && lowering->line.operands[lowering->next].kind == kind;
}

struct sass_operand *sass_next(struct lowering *lowering, enum sass_kind kind)
{
    if (lowering->next < lowering->line.count && (!kind || sass_next_is(lowering, kind)))
        return &lowering->line.operands[lowering->next++];
    sass_refuse(lowering, NULL);
    return arena_copy(&lowering->arena, &(struct sass_operand){.kind = SASS_REGISTER}, sizeof(struct sass_operand));
}

cell sass_target(struct lowering *lowering, enum sass_kind kind)
{
    return sass_next(lowering, kind)->cell;
}

cell sass_optional_target(struct lowering *lowering)
{
    return sass_next_is(lowering, SASS_PREDICATE) ? sass_target(lowering, SASS_PREDICATE) : CELL_ZERO;
}

// A modifier that has been dealt with is cleared. One that is left over refuses the line.
static bool take_flag(bool *flag)
{
    bool set = *flag;
    *flag = false;
    return set;
}

struct operand sass_predicate(struct lowering *lowering)
{
    struct sass_operand *operand = sass_next(lowering, SASS_PREDICATE);
    struct operand value = operand->cell ? (struct operand){operand->cell, CELL_ZERO} : sass_constant(lowering, 1);
    return take_flag(&operand->inverted) ? sass_not(lowering, value) : value;
}

struct operand sass_bits(struct lowering *lowering, const struct sass_operand *operand, enum type type)
{
    bool wide = type_bits(type) == 64;
    if (operand->kind == SASS_REGISTER)
        return (struct operand){operand->cell, operand->cell && wide ? operand->cell + 1 : CELL_ZERO};
    if (operand->kind == SASS_CONSTANT)
        return sass_read_constant(lowering, operand, wide ? TYPE_U64 : TYPE_U32);
    if (operand->kind != SASS_NUMBER ||
        (wide && !type_is_float(type) && (operand->number < 0 || operand->number > INT32_MAX)))
        sass_refuse(lowering, NULL);
    // A double's immediate is its high word.
    if (type_is_float(type))
        return sass_constant(lowering, (uint64_t)lowering->line.immediate << (wide ? 32 : 0));
    return sass_constant(lowering, (uint32_t)operand->number);
}

// Takes .H1, .B2 and the like, which name the part of a register that a narrow value starts at.
static struct operand named_part(struct lowering *lowering, struct sass_operand *operand, struct operand value)
{
    const char *word = operand->word;
    if ((word[0] != 'H' && word[0] != 'B') || word[1] < '0' || word[1] > '3' || word[2])
        return value;
    uint32_t byte = (uint32_t)(word[1] - '0') * (word[0] == 'H' ? 2 : 1);
    *operand->word = 0;
    return byte ? sass_permute(lowering, value, NONE, 0x3210 + 0x1111 * byte) : value;
}

struct operand sass_integer(struct lowering *lowering, enum type type)
{
    struct sass_operand *operand = sass_next(lowering, SASS_NONE);
    struct operand value = named_part(lowering, operand, sass_bits(lowering, operand, type));
    type = type_bits(type) == 64 ? TYPE_U64 : TYPE_U32;
    if (take_flag(&operand->inverted))
        value = COMPUTE(lowering, XOR, type, value, sass_constant(lowering, type_truncate(type, UINT64_MAX)));
    return take_flag(&operand->negated) ? COMPUTE(lowering, SUBTRACT, type, NONE, value) : value;
}

enum type sass_take_signedness(struct lowering *lowering)
{
    return sass_take(lowering, "U32") ? TYPE_U32 : TYPE_S32;
}

enum type sass_take_integer_type(struct lowering *lowering)
{
    static const enum type types[] = {TYPE_S32, TYPE_S32, TYPE_U32, TYPE_S64, TYPE_U64};
    return types[1 + sass_take_one_of(lowering, WORDS("S32", "U32", "S64", "U64"))];
}

static struct operand change_sign(struct lowering *lowering, enum op op, enum type type, struct operand value)
{
    uint64_t bits;
    if (kernel_constant(lowering->kernel, value, &bits))
        return sass_constant(lowering, op == OP_NEGATE ? type_truncate(type, bits) ^ format_sign(type)
                                                       : format_magnitude(type, bits));
    // The double unit leaves a NaN's sign alone (conformance: neg.f64).
    uint8_t mode = type == TYPE_F64 ? 0 : SIGN_ONLY;
    return sass_value(lowering, (struct instruction){.op = op, .type = type, .mode = mode, .sources = {value}});
}

struct operand sass_real_of(struct lowering *lowering, struct sass_operand *operand, enum type type, unsigned half)
{
    struct operand value = named_part(lowering, operand, sass_bits(lowering, operand, type));
    uint64_t bits;
    if (type_bits(type) == 16 && operand->word[0] == 'H' && strlen(operand->word) == strlen("H1_H0")) {
        half = operand->word[half ? 1 : 4] == '1';
        *operand->word = 0;
    }
    if (type_bits(type) == 16 && kernel_constant(lowering->kernel, value, &bits))
        value = sass_constant(lowering, (uint16_t)(bits >> 16 * half));
    else if (half)
        value = sass_permute(lowering, value, NONE, HIGH_HALF);
    if (take_flag(&operand->absolute))
        value = change_sign(lowering, OP_ABSOLUTE, type, value);
    return take_flag(&operand->negated) ? change_sign(lowering, OP_NEGATE, type, value) : value;
}

struct operand sass_real(struct lowering *lowering, enum type type)
{
    return sass_real_of(lowering, sass_next(lowering, SASS_NONE), type, 0);
}

struct instruction sass_float_instruction(struct lowering *lowering, enum op op, enum type type)
{
    static const struct {
        const char *modifier;
        uint16_t flag;
    } flags[] = {{"FTZ", FLAG_FLUSH},        {"SAT", FLAG_SATURATE}, {"RELU", FLAG_RELU},
                 {"SATFINITE", FLAG_FINITE}, {"NAN", FLAG_KEEP_NAN}, {"XORSIGN", FLAG_XOR_SIGN}};
    struct instruction instruction = {.op = op, .type = type, .source_type = type};
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        instruction.flags |= sass_take(lowering, flags[i].modifier) ? flags[i].flag : 0;
    int rounding = sass_take_one_of(lowering, WORDS("RN", "RZ", "RM", "RP", "ROUND", "TRUNC", "FLOOR", "CEIL"));
    instruction.rounding = rounding < 0 ? ROUND_NEAREST : (enum rounding)(rounding % 4);
    return instruction;
}

unsigned sass_take_relations(struct lowering *lowering)
{
    int relations = sass_take_one_of(lowering, WORDS("F", "LT", "EQ", "LE", "GT", "NE", "GE", "NUM", "NAN", "LTU",
                                                     "EQU", "LEU", "GTU", "NEU", "GEU", "T"));
    if (relations < 0)
        sass_refuse(lowering, NULL);
    return (unsigned)MAX(relations, 0);
}

enum op sass_take_combination(struct lowering *lowering)
{
    return sass_take(lowering, "OR")    ? OP_OR
           : sass_take(lowering, "XOR") ? OP_XOR
                                        : (sass_take(lowering, "AND"), OP_AND);
}

struct operand sass_combine(struct lowering *lowering, enum op op, struct operand a, struct operand b)
{
    return sass_value(lowering, (struct instruction){.op = op, .type = TYPE_PRED, .sources = {a, b}});
}
