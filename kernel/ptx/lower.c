// Emitting for a statement, and the lowering of packed pairs.
#include "kernel/ptx/lower.h"

struct operand lower_permute(struct statement *statement, struct operand a, struct operand b, uint32_t selector)
{
    return statement_value(statement, OPERATION(PERMUTE, TYPE_U32, a, b, statement_constant(statement, selector)));
}

void lower_result(struct statement *statement, struct instruction instruction)
{
    statement_emit_into(statement, statement_result(statement, 0), instruction);
}

enum type lower_take_type(struct statement *statement)
{
    enum type type = statement_take_type(statement, NULL);
    if (type != TYPE_NONE)
        return type;
    statement_refuse(statement);
    return TYPE_U32;
}

enum type lower_take_integer_type(struct statement *statement)
{
    enum type type = lower_take_type(statement);
    if (type_is_float(type))
        statement_refuse(statement);
    return type;
}

uint16_t lower_take_flags(struct statement *statement)
{
    static const struct {
        const char *modifier;
        uint16_t flags;
    } rows[] = {{"ftz", FLAG_FLUSH}, {"sat", FLAG_SATURATE}, {"relu", FLAG_RELU}, {"satfinite", FLAG_FINITE}};
    uint16_t flags = 0;
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (statement_take(statement, rows[i].modifier))
            flags |= rows[i].flags;
    return flags;
}

bool lower_take_rounding(struct statement *statement, enum rounding *rounding)
{
    int index = statement_take_one_of(statement, MODIFIERS("rn", "rz", "rm", "rp", "rna"));
    *rounding = index < 0 ? ROUND_NEAREST : (enum rounding)index;
    return index >= 0;
}

void lower_require(struct statement *statement, const char *const *modifiers)
{
    for (; *modifiers; modifiers++)
        if (!statement_take(statement, *modifiers))
            statement_refuse(statement);
}

void lower_expect_operands(struct statement *statement, size_t count)
{
    if (statement_operand_count(statement) != count)
        statement_refuse(statement);
}

struct operand lower_element(struct statement *statement, size_t index, enum type type, unsigned count,
                             unsigned element)
{
    if (count == 1)
        return statement_source(statement, index, type);
    if (type_bits(type) == 32) {
        struct operand pair = statement_source(statement, index, TYPE_U64);
        return (struct operand){element ? pair.high : pair.low, CELL_ZERO};
    }
    bool bytes = type_bits(type) == 8;
    struct operand pair = statement_source(statement, index, bytes ? TYPE_U16 : TYPE_U32);
    return element ? lower_permute(statement, pair, pair, bytes ? 0x1111 : HIGH_HALF) : pair;
}

void lower_pair(struct statement *statement, enum type type, struct operand low, struct operand high)
{
    if (type_bits(type) == 32) {
        lower_result(statement, OPERATION(MOVE, TYPE_U64, {low.low, high.low}));
        return;
    }
    struct operand selector = statement_constant(statement, type_bits(type) == 8 ? 0x4040 : 0x5410);
    lower_result(statement, OPERATION(PERMUTE, TYPE_U32, low, high, selector));
}

void lower_elementwise(struct statement *statement, struct instruction instruction, unsigned count)
{
    unsigned source_count = op_facts[instruction.op].source_count;
    instruction.source_type = instruction.source_type ? instruction.source_type : instruction.type;
    lower_expect_operands(statement, source_count + 1);
    struct operand elements[2] = {0};
    for (unsigned element = 0; element < count; element++) {
        for (unsigned i = 0; i < source_count; i++)
            instruction.sources[i] =
                lower_element(statement, i + 1, instruction_source_type(&instruction, i), count, element);
        if (count == 1)
            lower_result(statement, instruction);
        else
            elements[element] = statement_value(statement, instruction);
    }
    if (count == 2)
        lower_pair(statement, instruction.type, elements[0], elements[1]);
}
