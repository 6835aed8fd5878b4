// The opcodes that floats have, and the lowering of packed pairs.
#include "kernel/ptx/arithmetic.h"

#include "base/memory.h"

struct operand lower_value(struct statement *statement, struct instruction instruction)
{
    instruction.results[0] = statement_temporary(statement, instruction.type);
    statement_emit(statement, instruction);
    return instruction.results[0];
}

void lower_result(struct statement *statement, struct instruction instruction)
{
    instruction.results[0] = statement_result(statement, 0);
    statement_emit(statement, instruction);
}

enum type lower_take_type(struct statement *statement)
{
    enum type type = statement_take_type(statement, NULL);
    if (type != TYPE_NONE)
        return type;
    statement_refuse(statement);
    return TYPE_U32;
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
    if (element == 0)
        return pair;
    return lower_value(
        statement, OPERATION(PERMUTE, TYPE_U32, pair, pair, statement_constant(statement, bytes ? 0x1111 : 0x3232)));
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
    enum type type = instruction.source_type == TYPE_NONE ? instruction.type : instruction.source_type;
    lower_expect_operands(statement, source_count + 1);
    struct operand elements[2] = {0};
    for (unsigned element = 0; element < count; element++) {
        for (unsigned i = 0; i < source_count; i++)
            instruction.sources[i] = lower_element(statement, i + 1, type, count, element);
        if (count == 1)
            lower_result(statement, instruction);
        else
            elements[element] = lower_value(statement, instruction);
    }
    if (count == 2)
        lower_pair(statement, instruction.type, elements[0], elements[1]);
}

enum trait { INTEGERS = 1, FUSABLE = 2, ROUNDED = 4, APPROXIMATE = 8, EXTREME = 16 };

static const struct opcode {
    const char *name;
    enum op op;
    unsigned traits;
} opcodes[] = {
    {"add", OP_ADD, INTEGERS | FUSABLE | ROUNDED},
    {"sub", OP_SUBTRACT, INTEGERS | FUSABLE | ROUNDED},
    {"mul", OP_MULTIPLY, INTEGERS | FUSABLE | ROUNDED},
    {"mad", OP_MULTIPLY_ADD, INTEGERS | ROUNDED},
    {"fma", OP_MULTIPLY_ADD, ROUNDED},
    {"div", OP_DIVIDE, INTEGERS | ROUNDED | APPROXIMATE},
    {"rem", OP_REMAINDER, INTEGERS},
    {"neg", OP_NEGATE, INTEGERS},
    {"abs", OP_ABSOLUTE, INTEGERS},
    {"min", OP_MINIMUM, INTEGERS | EXTREME},
    {"max", OP_MAXIMUM, INTEGERS | EXTREME},
    {"copysign", OP_COPY_SIGN, 0},
    {"rcp", OP_RECIPROCAL, ROUNDED | APPROXIMATE},
    {"sqrt", OP_SQUARE_ROOT, ROUNDED | APPROXIMATE},
    {"rsqrt", OP_RECIPROCAL_ROOT, APPROXIMATE},
    {"ex2", OP_EXP2, APPROXIMATE},
    {"lg2", OP_LOG2, APPROXIMATE},
    {"sin", OP_SINE, APPROXIMATE},
    {"cos", OP_COSINE, APPROXIMATE},
    {"tanh", OP_TANH, APPROXIMATE},
};

static uint16_t take_float_flags(struct statement *statement, const struct opcode *opcode)
{
    uint16_t flags = lower_take_flags(statement);
    if (opcode->traits & APPROXIMATE && statement_take(statement, "approx"))
        flags |= FLAG_APPROXIMATE;
    if (opcode->op == OP_DIVIDE && statement_take(statement, "full"))
        flags |= FLAG_APPROXIMATE | FLAG_FULL_RANGE;
    if (opcode->traits & EXTREME && statement_take(statement, "NaN"))
        flags |= FLAG_KEEP_NAN;
    if (opcode->traits & EXTREME && statement_take(statement, "xorsign") && statement_take(statement, "abs"))
        flags |= FLAG_XOR_SIGN;
    return flags;
}

static void decode_float(struct statement *statement, const struct opcode *opcode, enum type type, unsigned count)
{
    struct instruction instruction = {.op = opcode->op, .type = type, .flags = take_float_flags(statement, opcode)};
    bool rounded = opcode->traits & ROUNDED && lower_take_rounding(statement, &instruction.rounding);
    if (opcode->traits & FUSABLE && !rounded)
        instruction.flags |= FLAG_FUSABLE;
    if (opcode->op == OP_REMAINDER ||
        (opcode->traits & APPROXIMATE && !rounded && !(instruction.flags & FLAG_APPROXIMATE)))
        statement_refuse(statement);
    if (opcode->traits & EXTREME && count == 1 && statement_operand_count(statement) == 4) {
        instruction.sources[0] = statement_source(statement, 1, type);
        instruction.sources[1] = statement_source(statement, 2, type);
        instruction.sources[0] = lower_value(statement, instruction);
        instruction.sources[1] = statement_source(statement, 3, type);
        lower_result(statement, instruction);
        return;
    }
    lower_elementwise(statement, instruction, count);
}

bool ptx_decode_arithmetic(struct statement *statement)
{
    for (const struct opcode *opcode = opcodes; opcode < opcodes + COUNT_OF(opcodes); opcode++) {
        if (!statement_is(statement, opcode->name))
            continue;
        unsigned count = 1;
        enum type type = statement_take_type(statement, &count);
        if (type_is_float(type))
            decode_float(statement, opcode, type, count);
        else if (opcode->traits & INTEGERS && type_bits(type) >= 16)
            ptx_decode_integer(statement, opcode->op, type, count);
        else
            statement_refuse(statement);
        return true;
    }
    return ptx_decode_conversion(statement) || ptx_decode_comparison(statement) || ptx_decode_bits(statement) ||
           ptx_decode_video(statement);
}
