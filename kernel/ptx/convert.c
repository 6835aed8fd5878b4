// cvt.
#include "kernel/ir/small_floats.h"
#include "kernel/ptx/parser.h"

// cvt.pack.sat: a and b are clamped and shifted into c from below.
static void decode_pack(struct statement *statement)
{
    int narrow = statement_take_one_of(statement, MODIFIERS("u2", "s2", "u4", "s4", "u8", "s8", "u16", "s16"));
    if (narrow < 0 || !statement_take(statement, "sat") || !statement_take(statement, "s32")) {
        statement_refuse(statement);
        return;
    }
    unsigned bits = 2U << (narrow / 2);
    uint32_t lowest = narrow % 2 ? UINT32_MAX << (bits - 1) : 0, highest = lowest + (1U << bits) - 1;
    struct operand packed = {0}, width = statement_constant(statement, bits);
    if (statement_take(statement, "b32"))
        packed = statement_source(statement, 3, TYPE_U32);
    for (size_t i = 1; i <= 2; i++) {
        struct operand value = statement_source(statement, i, TYPE_S32);
        value = statement_value(statement, OPERATION(MAXIMUM, TYPE_S32, value, statement_constant(statement, lowest)));
        value = statement_value(statement, OPERATION(MINIMUM, TYPE_S32, value, statement_constant(statement, highest)));
        packed = statement_value(statement, OPERATION(SHIFT_LEFT, TYPE_U32, packed, width));
        packed = statement_value(statement, OPERATION(BIT_INSERT, TYPE_U32, value, packed, {0}, width));
    }
    lower_result(statement, OPERATION(MOVE, TYPE_U32, packed));
}

// The first source becomes the upper half.
static void convert_two(struct statement *statement, struct instruction convert)
{
    lower_expect_operands(statement, 3);
    convert.sources[0] = statement_source(statement, 2, convert.source_type);
    struct operand low = statement_value(statement, convert);
    convert.sources[0] = statement_source(statement, 1, convert.source_type);
    lower_pair(statement, convert.type, low, statement_value(statement, convert));
}

// Only the narrowing forms have .satfinite.
static void convert_small_floats(struct statement *statement, const struct small_float *format)
{
    unsigned count;
    enum type other = statement_take_type(statement, &count);
    bool narrows = statement_take(statement, "satfinite"), relu = statement_take(statement, "relu");
    bool known = count == 2 ? other == TYPE_F16 || (other == TYPE_BF16 && narrows) : other == TYPE_F32 && narrows;
    if (!statement_take(statement, "rn") || !known) {
        statement_refuse(statement);
        return;
    }
    lower_expect_operands(statement, count == 2 ? 2 : 3);
    enum type packed = format->room == 4 ? TYPE_U8 : TYPE_U16;
    struct operand value;
    if (narrows) {
        struct operand low = lower_element(statement, count == 2 ? 1 : 2, other, count, 0);
        struct operand high = lower_element(statement, 1, other, count, 1);
        value = small_floats_pack(BUILDER(statement), format, other, low, high, relu);
    } else {
        value = small_floats_unpack(BUILDER(statement), format, statement_source(statement, 1, packed), relu);
    }
    lower_result(statement, OPERATION(MOVE, narrows ? packed : TYPE_U32, value));
}

// Only the widening form rounds to nearest.
static void convert_scales(struct statement *statement)
{
    unsigned count;
    enum type other = statement_take_type(statement, &count);
    int rounding = statement_take_one_of(statement, MODIFIERS("rz", "rp", "rn"));
    bool widens = rounding == 2;
    if (rounding < 0 || (count == 2 ? other != TYPE_BF16 : other != TYPE_F32 || widens)) {
        statement_refuse(statement);
        return;
    }
    lower_expect_operands(statement, count == 2 ? 2 : 3);
    struct operand value;
    if (widens) {
        value = scales_unpack(BUILDER(statement), statement_source(statement, 1, TYPE_U16));
    } else {
        struct operand low = lower_element(statement, count == 2 ? 1 : 2, other, count, 0);
        struct operand high = lower_element(statement, 1, other, count, 1);
        value = scales_pack(BUILDER(statement), other, low, high, rounding, statement_take(statement, "satfinite"));
    }
    lower_result(statement, OPERATION(MOVE, widens ? TYPE_U32 : TYPE_U16, value));
}

static void decode_conversion(struct statement *statement)
{
    if (statement_take(statement, "ue8m0x2")) {
        convert_scales(statement);
        return;
    }
    for (const struct small_float *format = small_floats; format < small_floats + SMALL_FLOATS; format++)
        if (statement_take(statement, format->ptx_pair)) {
            convert_small_floats(statement, format);
            return;
        }
    if (statement_take(statement, "pack")) {
        decode_pack(statement);
        return;
    }
    unsigned count = 1, source_count = 1;
    struct instruction convert = {.op = OP_CONVERT, .flags = lower_take_flags(statement)};
    convert.type = statement_take_type(statement, &count);
    convert.source_type = statement_take_type(statement, &source_count);
    int whole = statement_take_one_of(statement, MODIFIERS("rni", "rzi", "rmi", "rpi"));
    if (whole >= 0) {
        convert.rounding = (enum rounding)whole;
        convert.flags |= FLAG_INTEGRAL;
    } else {
        lower_take_rounding(statement, &convert.rounding);
    }
    // GCC copies registers this way. A signed one still converts, since a wider register gets its sign.
    if (convert.type == convert.source_type && !convert.flags &&
        (convert.type == TYPE_U32 || convert.type == TYPE_F32 || type_bits(convert.type) == 64))
        convert.op = OP_MOVE;
    // The hardware's conversion to a half has no flush, which shows when it rounds away from zero.
    if (convert.type == TYPE_F16)
        convert.flags &= (uint16_t)~FLAG_FLUSH;
    if (type_bits(convert.type) < 8 || type_bits(convert.source_type) < 8 || source_count > count)
        statement_refuse(statement);
    else if (count > source_count)
        convert_two(statement, convert);
    else
        lower_elementwise(statement, convert, count);
}

const struct decoder ptx_conversion_decoders[] = {{"cvt", decode_conversion, 0}, {0}};
