#include "kernel/ir/small_floats.h"

#include "ieee/number.h"

enum { FLOAT_FRACTION = 23, FLOAT_BIAS = 127 };

const struct small_float small_floats[SMALL_FLOATS] = {
    {"e2m1x2", "E2M1", 2, 1, 4}, {"e2m3x2", "E2M3", 2, 3, 8}, {"e3m2x2", "E3M2", 3, 2, 8}};

#define VALUE(...) build_value(builder, OPERATION(__VA_ARGS__))
#define WITH(operation, value, number) build_with_number(builder, OP_##operation, value, number)

static unsigned bias_of(const struct small_float *format)
{
    return (1U << (format->exponent_bits - 1)) - 1;
}

static unsigned magnitude_bits(const struct small_float *format)
{
    return format->exponent_bits + format->fraction_bits;
}

// How many of the smallest subnormal make 1.
static unsigned steps_in_one(const struct small_float *format)
{
    return 1U << (bias_of(format) - 1 + format->fraction_bits);
}

static struct operand is_below(const struct builder *builder, struct operand word, uint32_t bound)
{
    return build_value(builder, COMPARISON(RELATION_LESS, TYPE_U32, word, build_constant(builder, bound)));
}

static struct operand convert(const struct builder *builder, enum type to, enum type from, struct operand value)
{
    return build_value(builder, (struct instruction){.op = OP_CONVERT,
                                                     .type = to,
                                                     .source_type = from,
                                                     .flags = type_is_float(to) ? 0 : FLAG_INTEGRAL,
                                                     .sources = {value}});
}

// PTX ISA, "cvt": what is beyond the largest number becomes that, with its sign, and a NaN the positive one.
static struct operand narrow(const struct builder *builder, const struct small_float *format, struct operand value,
                             bool relu)
{
    unsigned dropped = FLOAT_FRACTION - format->fraction_bits, all = (1U << magnitude_bits(format)) - 1;
    uint32_t rebias = (FLOAT_BIAS - bias_of(format)) << FLOAT_FRACTION, largest = rebias + (all << dropped);
    value = VALUE(MINIMUM, TYPE_F32, value, build_constant(builder, largest));
    value = VALUE(MAXIMUM, TYPE_F32, value, build_constant(builder, relu ? 0 : largest | 1U << 31));
    struct operand magnitude = WITH(AND, value, INT32_MAX);
    struct operand odd = WITH(AND, WITH(SHIFT_RIGHT, magnitude, dropped), 1);
    struct operand rounded = VALUE(ADD, TYPE_U32, WITH(ADD, magnitude, (1U << (dropped - 1)) - 1 - rebias), odd);
    struct operand steps =
        VALUE(MULTIPLY, TYPE_F32, magnitude, build_constant(builder, number_from(TYPE_F32, steps_in_one(format))));
    struct operand subnormal = convert(builder, TYPE_U32, TYPE_F32, steps);
    struct operand normal = WITH(AND, WITH(SHIFT_RIGHT, rounded, dropped), all);
    struct operand is_subnormal = is_below(builder, magnitude, rebias + (1U << FLOAT_FRACTION));
    struct operand code = VALUE(SELECT, TYPE_U32, subnormal, normal, is_subnormal);
    return VALUE(OR, TYPE_U32, code, WITH(SHIFT_LEFT, WITH(SHIFT_RIGHT, value, 31), magnitude_bits(format)));
}

static struct operand widen(const struct builder *builder, const struct small_float *format, struct operand code,
                            bool relu)
{
    unsigned unit = 1U << format->fraction_bits;
    struct operand magnitude = WITH(AND, code, (1U << magnitude_bits(format)) - 1);
    struct operand doublings = WITH(SUBTRACT, WITH(MAXIMUM, WITH(SHIFT_RIGHT, magnitude, format->fraction_bits), 1), 1);
    struct operand significand = VALUE(SUBTRACT, TYPE_U32, magnitude, WITH(MULTIPLY, doublings, unit));
    struct operand steps = convert(builder, TYPE_F32, TYPE_U32, VALUE(SHIFT_LEFT, TYPE_U32, significand, doublings));
    struct operand value =
        VALUE(MULTIPLY, TYPE_F32, steps, build_constant(builder, number_from(TYPE_F32, 1.0 / steps_in_one(format))));
    struct operand sign = WITH(SHIFT_LEFT, WITH(SHIFT_RIGHT, code, magnitude_bits(format)), 31);
    struct instruction half = {.op = OP_CONVERT, .type = TYPE_F16, .source_type = TYPE_F32};
    half.flags = relu ? FLAG_RELU : 0;
    half.sources[0] = VALUE(OR, TYPE_U32, value, sign);
    return build_value(builder, half);
}

struct operand small_floats_pack(const struct builder *builder, const struct small_float *format, enum type from,
                                 struct operand low, struct operand high, bool relu)
{
    struct operand codes[2] = {low, high};
    for (unsigned i = 0; i < 2; i++)
        codes[i] =
            narrow(builder, format, from == TYPE_F32 ? codes[i] : convert(builder, TYPE_F32, from, codes[i]), relu);
    return VALUE(OR, TYPE_U32, codes[0], WITH(SHIFT_LEFT, codes[1], format->room));
}

struct operand small_floats_unpack(const struct builder *builder, const struct small_float *format, struct operand pair,
                                   bool relu)
{
    struct operand low = widen(builder, format, pair, relu);
    struct operand high = widen(builder, format, WITH(SHIFT_RIGHT, pair, format->room), relu);
    return VALUE(PERMUTE, TYPE_U32, low, high, build_constant(builder, PACK_HALVES));
}

// As NVIDIA's host code in cuda_fp8.hpp has it: the sign is dropped, and code 0 stands for 2^-127.
static struct operand narrow_to_scale(const struct builder *builder, struct operand value, bool rounds_up,
                                      bool saturates)
{
    const uint32_t unit = 1U << FLOAT_FRACTION, infinity = SCALE_NAN * unit;
    struct operand magnitude = WITH(AND, value, INT32_MAX);
    struct operand code = WITH(SHIFT_RIGHT, WITH(ADD, magnitude, rounds_up ? unit - 1 : 0), FLOAT_FRACTION);
    code = VALUE(SELECT, TYPE_U32, {0}, WITH(MINIMUM, code, SCALE_NAN - saturates),
                 is_below(builder, magnitude, unit / 2 + 1));
    return VALUE(SELECT, TYPE_U32, code, build_constant(builder, SCALE_NAN),
                 is_below(builder, magnitude, infinity + 1));
}

struct operand scales_pack(const struct builder *builder, enum type from, struct operand low, struct operand high,
                           bool rounds_up, bool saturates)
{
    struct operand codes[2] = {low, high};
    for (unsigned i = 0; i < 2; i++)
        codes[i] = narrow_to_scale(builder, from == TYPE_F32 ? codes[i] : WITH(SHIFT_LEFT, codes[i], 16), rounds_up,
                                   saturates);
    return VALUE(OR, TYPE_U32, codes[0], WITH(SHIFT_LEFT, codes[1], 8));
}

struct operand scales_unpack(const struct builder *builder, struct operand pair)
{
    enum { BF16_FRACTION = 7, BF16_NAN = 0x7fff };
    struct operand halves[2];
    for (unsigned i = 0; i < 2; i++) {
        struct operand code = WITH(AND, WITH(SHIFT_RIGHT, pair, 8 * i), UINT8_MAX);
        struct operand number = WITH(MAXIMUM, WITH(SHIFT_LEFT, code, BF16_FRACTION), 1U << (BF16_FRACTION - 1));
        halves[i] =
            VALUE(SELECT, TYPE_U32, number, build_constant(builder, BF16_NAN), is_below(builder, code, SCALE_NAN));
    }
    return VALUE(PERMUTE, TYPE_U32, halves[0], halves[1], build_constant(builder, PACK_HALVES));
}
