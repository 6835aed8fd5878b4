// The opcodes that a row of kernel/ir/ops.h describes.
#include "kernel/ptx/parser.h"

static uint16_t take_float_flags(struct statement *statement, enum op op)
{
    uint16_t flags = lower_take_flags(statement);
    if (op_has(op, HAS_UNIT) && statement_take(statement, "approx"))
        flags |= FLAG_APPROXIMATE;
    if (op == OP_DIVIDE && statement_take(statement, "full"))
        flags |= FLAG_APPROXIMATE | FLAG_FULL_RANGE;
    if (op_has(op, IS_EXTREME) && statement_take(statement, "NaN"))
        flags |= FLAG_KEEP_NAN;
    if (op_has(op, IS_EXTREME) && statement_take(statement, "xorsign") && statement_take(statement, "abs"))
        flags |= FLAG_XOR_SIGN;
    return flags;
}

// PTX ISA, "Mixed Precision Floating Point Instructions": all operands but the last are widened from 16 bits.
static void decode_mixed(struct statement *statement, struct instruction instruction, enum type narrow)
{
    unsigned last = op_facts[instruction.op].source_count - 1;
    struct instruction widening = {.op = OP_CONVERT, .type = TYPE_F32, .source_type = narrow};
    if ((narrow != TYPE_F16 && narrow != TYPE_BF16) || instruction.flags & FLAG_FLUSH)
        statement_refuse(statement);
    lower_expect_operands(statement, last + 2);
    for (unsigned i = 0; i < last; i++) {
        widening.sources[0] = statement_source(statement, i + 1, narrow);
        instruction.sources[i] = statement_value(statement, widening);
    }
    instruction.sources[last] = statement_source(statement, last + 1, TYPE_F32);
    lower_result(statement, instruction);
}

static void decode_float(struct statement *statement, enum op op, enum type type, unsigned count)
{
    struct instruction instruction = {.op = op, .type = type, .flags = take_float_flags(statement, op)};
    bool rounded = op_has(op, IS_ROUNDED) && lower_take_rounding(statement, &instruction.rounding);
    if (op_has(op, IS_FUSABLE) && !rounded)
        instruction.flags |= FLAG_FUSABLE;
    if (op_has(op, HAS_UNIT) && !rounded && !(instruction.flags & FLAG_APPROXIMATE))
        statement_refuse(statement);
    bool may_mix = type == TYPE_F32 && count == 1 && (op == OP_ADD || op == OP_SUBTRACT || op == OP_MULTIPLY_ADD);
    enum type narrow = may_mix ? statement_take_type(statement, NULL) : TYPE_NONE;
    if (narrow) {
        decode_mixed(statement, instruction, narrow);
        return;
    }
    if (op_has(op, IS_EXTREME) && count == 1 && statement_operand_count(statement) == 4) {
        instruction.sources[0] = statement_source(statement, 1, type);
        instruction.sources[1] = statement_source(statement, 2, type);
        instruction.sources[0] = statement_value(statement, instruction);
        instruction.sources[1] = statement_source(statement, 3, type);
        lower_result(statement, instruction);
        return;
    }
    lower_elementwise(statement, instruction, count);
}

static bool is_word_size(struct statement *statement, size_t index)
{
    uint64_t bits;
    return kernel_constant(statement->parser->kernel, statement_source(statement, index, TYPE_U32), &bits) &&
           bits == 32;
}

// nvcc 13.4 puts a shuffled double together again with bfi. As a move, that keeps what is known about the value.
static void join_words(struct statement *statement)
{
    lower_expect_operands(statement, 5);
    struct operand words = {statement_source(statement, 2, TYPE_U64).low, statement_source(statement, 1, TYPE_U64).low};
    lower_result(statement, OPERATION(MOVE, TYPE_U64, statement_value(statement, OPERATION(MOVE, TYPE_U64, words))));
}

void ptx_decode_operation(struct statement *statement, enum op op, unsigned traits)
{
    unsigned count = 1;
    enum type type = statement_take_type(statement, traits & ON_BITS ? NULL : &count);
    if (type_is_float(type) && traits & ON_FLOATS) {
        decode_float(statement, op, type, count);
    } else if (!type_is_float(type) && traits & ON_INTEGERS && type_bits(type) >= 16) {
        ptx_decode_integer(statement, op, type, count);
    } else if (op == OP_BIT_INSERT && type == TYPE_U64 && is_word_size(statement, 3) && is_word_size(statement, 4)) {
        join_words(statement);
    } else if (!type_is_float(type) && traits & ON_BITS && type) {
        struct instruction instruction = {
            .op = op, .type = traits & GIVES_COUNT ? TYPE_U32 : type, .source_type = type};
        const char *const *modes = op_facts[op].ptx_modes;
        instruction.mode = modes[1] && statement_take(statement, modes[1]);
        if (!instruction.mode && modes[0] && !statement_take(statement, modes[0]))
            statement_refuse(statement);
        lower_elementwise(statement, instruction, 1);
    } else {
        statement_refuse(statement);
    }
}
