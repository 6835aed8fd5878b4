// Machine code's conversions. Modifiers name the result's type before the source's, and leave out the usual ones.
#include "kernel/ir/small_floats.h"
#include "kernel/sass/lowering.h"

#include <string.h>
#include <strings.h>

// Takes the first type that the line names, among the floats or the integers.
static enum type take_type(struct lowering *lowering, bool floats, enum type usual)
{
    for (char *at = lowering->line.modifiers; (at = strchr(at, '.')); at++)
        for (enum type type = TYPE_U8; type != TYPE_COUNT; type++) {
            size_t size = strlen(type_facts[type].ptx_name);
            if (type_is_float(type) == floats && strcspn(at + 1, ". ") == size &&
                !strncasecmp(at + 1, type_facts[type].ptx_name, size)) {
                memset(at, ' ', size + 1);
                return type;
            }
        }
    return usual;
}

static struct operand converted(struct lowering *lowering, struct instruction conversion, struct operand source)
{
    conversion.sources[0] = source;
    return sass_value(lowering, conversion);
}

enum kind { FLOAT_TO_FLOAT, FLOAT_TO_WHOLE, FLOAT_TO_INTEGER, INTEGER_TO_FLOAT, INTEGER_TO_INTEGER };

static struct instruction take_conversion(struct lowering *lowering, enum kind kind)
{
    bool to_float = kind != FLOAT_TO_INTEGER && kind != INTEGER_TO_INTEGER, from_float = kind < INTEGER_TO_FLOAT;
    enum type type = take_type(lowering, to_float, to_float ? TYPE_F32 : TYPE_S32);
    struct instruction conversion = sass_float_instruction(lowering, OP_CONVERT, type);
    if (kind != FLOAT_TO_WHOLE)
        conversion.source_type = take_type(lowering, from_float, from_float ? TYPE_F32 : TYPE_S32);
    conversion.flags |= kind == FLOAT_TO_WHOLE || kind == FLOAT_TO_INTEGER ? FLAG_INTEGRAL : 0;
    // .NTZ turns a NaN into 0, which replay does exactly when neither type is 64 bits wide.
    bool narrow = type_bits(type) < 64 && conversion.source_type != TYPE_F64;
    if (kind == FLOAT_TO_INTEGER && sass_take(lowering, "NTZ") != narrow)
        sass_refuse(lowering, NULL);
    return conversion;
}

static struct operand source_of(struct lowering *lowering, const struct instruction *conversion)
{
    enum type type = conversion->source_type;
    return type_is_float(type) ? sass_real(lowering, type) : sass_integer(lowering, type);
}

static void lower_conversion(struct lowering *lowering)
{
    struct instruction conversion = take_conversion(lowering, (enum kind)lowering->variant);
    cell to = sass_target(lowering, SASS_REGISTER);
    struct operand result = converted(lowering, conversion, source_of(lowering, &conversion));
    sass_set_typed(lowering, to, conversion.type, result);
}

// b in the lowest bits, then a, then what fits of c.
static void pack(struct lowering *lowering, cell to, unsigned bits, struct operand a, struct operand b,
                 struct operand c)
{
    struct operand packed = sass_permute(lowering, b, a, bits == 16 ? PACK_HALVES : 0x0040);
    sass_set(lowering, to, bits == 16 ? packed : sass_permute(lowering, packed, c, PACK_HALVES));
}

// Their pair goes into the lowest bits, and then what fits of c.
static void lower_small_floats(struct lowering *lowering, const struct small_float *format)
{
    enum { TWO_FLOATS, TWO_HALVES, TO_HALVES };
    int form = sass_take_one_of(lowering, WORDS("PACK_AB_MERGE_C", "UNPACK_B_MERGE_C", "UNPACK_B"));
    enum type other = take_type(lowering, true, TYPE_NONE);
    bool relu = sass_take(lowering, "RELU");
    bool fits =
        form == TWO_FLOATS ? other == TYPE_F32 : other == TYPE_F16 || (other == TYPE_BF16 && form == TWO_HALVES);
    if (form < 0 || !fits || sass_take(lowering, "SATFINITE") == (form == TO_HALVES)) {
        sass_refuse(lowering, NULL);
        return;
    }
    cell to = sass_target(lowering, SASS_REGISTER);
    if (form == TO_HALVES) {
        struct operand pair = next_word(lowering);
        sass_set(lowering, to, small_floats_unpack(BUILDER(lowering), format, pair, relu));
        return;
    }
    struct operand first = sass_real(lowering, other);
    struct operand low = form == TWO_FLOATS ? sass_real(lowering, other) : first;
    struct operand high = form == TWO_FLOATS ? first : sass_permute(lowering, first, NONE, HIGH_HALF);
    struct operand pair = small_floats_pack(BUILDER(lowering), format, other, low, high, relu);
    sass_set(lowering, to, sass_permute(lowering, pair, next_word(lowering), format->room == 4 ? 0x6540 : PACK_HALVES));
}

static void lower_scales(struct lowering *lowering)
{
    enum { TWO_FLOATS, TWO_HALVES, TO_HALVES };
    int form = sass_take_one_of(lowering, WORDS("PACK_AB_MERGE_C", "UNPACK_B_MERGE_C", "UNPACK_B"));
    int rounding = form == TO_HALVES ? 0 : sass_take_one_of(lowering, WORDS("RZ", "RP"));
    enum type other = take_type(lowering, true, TYPE_NONE);
    if (form < 0 || rounding < 0 || other != (form == TWO_FLOATS ? TYPE_F32 : TYPE_BF16)) {
        sass_refuse(lowering, NULL);
        return;
    }
    cell to = sass_target(lowering, SASS_REGISTER);
    if (form == TO_HALVES) {
        struct operand pair = next_word(lowering);
        sass_set(lowering, to, scales_unpack(BUILDER(lowering), pair));
        return;
    }
    struct operand first = form == TWO_FLOATS ? sass_real(lowering, other) : next_word(lowering);
    struct operand low = form == TWO_FLOATS ? sass_real(lowering, other) : first;
    struct operand high = form == TWO_FLOATS ? first : sass_permute(lowering, first, NONE, HIGH_HALF);
    struct operand pair = scales_pack(BUILDER(lowering), other, low, high, rounding, sass_take(lowering, "SATFINITE"));
    sass_set(lowering, to, sass_permute(lowering, pair, next_word(lowering), PACK_HALVES));
}

static void lower_float_pack(struct lowering *lowering)
{
    if (sass_take(lowering, "E8")) {
        lower_scales(lowering);
        return;
    }
    for (const struct small_float *format = small_floats; format < small_floats + SMALL_FLOATS; format++)
        if (sass_take(lowering, format->machine_name)) {
            lower_small_floats(lowering, format);
            return;
        }
    enum { AB, AB_C, B, B_C, FROM_PAIR, FROM_PAIR_C };
    int form = sass_take_one_of(
        lowering, WORDS("PACK_AB", "PACK_AB_MERGE_C", "PACK_B", "MERGE_C", "UNPACK_B", "UNPACK_B_MERGE_C"));
    enum type type = take_type(lowering, true, TYPE_F16);
    struct instruction conversion = sass_float_instruction(lowering, OP_CONVERT, type);
    conversion.source_type = take_type(lowering, true, TYPE_F32);
    cell to = sass_target(lowering, SASS_REGISTER);
    struct operand a = NONE, b = source_of(lowering, &conversion);
    if (form == AB || form == AB_C) {
        a = b;
        b = source_of(lowering, &conversion);
    } else if (form >= FROM_PAIR) {
        a = sass_permute(lowering, b, NONE, type_bits(conversion.source_type) == 8 ? 0x4441 : HIGH_HALF);
    }
    a = a.low ? converted(lowering, conversion, a) : NONE;
    b = converted(lowering, conversion, b);
    struct operand c = form % 2 ? next_word(lowering) : NONE;
    if (form < 0 || (form == B) != (type == TYPE_TF32) || (form == B_C && c.low))
        sass_refuse(lowering, NULL);
    if (form == B)
        sass_set(lowering, to, b);
    else
        pack(lowering, to, type_bits(type), a, b, c);
}

// Integers of 2 or 4 bits.
static void lower_small_pack(struct lowering *lowering, bool is_signed, unsigned bits)
{
    cell to = sass_target(lowering, SASS_REGISTER);
    struct operand fields[2], mask = sass_constant(lowering, (1U << bits) - 1);
    uint32_t highest = (1U << (bits - is_signed)) - 1;
    for (unsigned i = 0; i < 2; i++) {
        struct operand field =
            COMPUTE(lowering, MINIMUM, TYPE_S32, sass_integer(lowering, TYPE_S32), sass_constant(lowering, highest));
        field = COMPUTE(lowering, MAXIMUM, TYPE_S32, field, sass_constant(lowering, is_signed ? ~highest : 0));
        fields[i] = COMPUTE(lowering, AND, TYPE_U32, field, mask);
    }
    *lowering->line.operands[lowering->next].word = 0; // how many bits of c are left
    struct operand packed = next_word(lowering);
    for (unsigned i = 0; i < 2; i++)
        packed = COMPUTE(lowering, OR, TYPE_U32,
                         COMPUTE(lowering, SHIFT_LEFT, TYPE_U32, packed, sass_constant(lowering, bits)), fields[i]);
    if (!sass_take(lowering, "S32") || !sass_take(lowering, "SAT"))
        sass_refuse(lowering, NULL);
    sass_set(lowering, to, packed);
}

static void lower_integer_pack(struct lowering *lowering)
{
    int small = sass_take_one_of(lowering, WORDS("U2", "S2", "U4", "S4"));
    if (small >= 0) {
        lower_small_pack(lowering, small % 2, small < 2 ? 2 : 4);
        return;
    }
    struct instruction conversion = take_conversion(lowering, (enum kind)lowering->variant);
    cell to = sass_target(lowering, SASS_REGISTER);
    struct operand a = converted(lowering, conversion, source_of(lowering, &conversion));
    struct operand b = converted(lowering, conversion, source_of(lowering, &conversion));
    pack(lowering, to, type_bits(conversion.type), a, b, next_word(lowering));
}

const struct opcode sass_conversion_opcodes[] = {
    {"F2F", lower_conversion, FLOAT_TO_FLOAT},
    {"FRND", lower_conversion, FLOAT_TO_WHOLE},
    {"F2I", lower_conversion, FLOAT_TO_INTEGER},
    {"I2F", lower_conversion, INTEGER_TO_FLOAT},
    {"I2FP", lower_conversion, INTEGER_TO_FLOAT},
    {"I2I", lower_conversion, INTEGER_TO_INTEGER},
    {"F2FP", lower_float_pack, 0},
    {"F2IP", lower_integer_pack, FLOAT_TO_INTEGER},
    {"I2IP", lower_integer_pack, INTEGER_TO_INTEGER},
    {0},
};
